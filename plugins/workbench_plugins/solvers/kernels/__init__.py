"""The compiled core: an active-set method for any piecewise-quadratic penalty."""

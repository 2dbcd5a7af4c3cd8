"""Penalties on whole blocks of columns, such as the indicators of a factor."""

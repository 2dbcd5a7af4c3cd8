"""R functions as methods."""

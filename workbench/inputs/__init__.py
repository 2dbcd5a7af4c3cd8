"""From what a caller passes, such as lists and data frames, to checked arrays."""

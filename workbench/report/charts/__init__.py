"""Charts of a study's results."""

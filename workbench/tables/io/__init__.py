"""From a file or a data frame to a sheet of named columns."""

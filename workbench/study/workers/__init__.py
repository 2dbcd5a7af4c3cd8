"""One batch's work, and the places where it runs. Workers import these modules, so they avoid polars."""

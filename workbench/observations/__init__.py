"""The work behind a ``Data``: its rows, their splits and missing cells, and the scoring of held-out ones."""

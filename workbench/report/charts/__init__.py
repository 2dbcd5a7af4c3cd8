"""The report's Altair charts.

Each ``*_chart`` function prepares a frame and returns a ``Figure``. The function after it builds the Altair
chart, which holds no data and so is shared by all figures with the same layout. Users' text goes only into
data, scale domains and axis titles, never into field names or expressions.
"""

"""Users' files and data frames, read into ``Data``.

A source becomes a ``Sheet`` of cells (``io``), whose text is read as numbers (``numerals``) and whose columns
become variables (``columns``), and at last a ``Table`` (``reading``). A step that finds two plausible
readings asks, and the ``questions`` are raised together. Only ``options``, ``coding``, ``table``, ``outer``
and ``leaks`` are needed once a file is read, and they import no table library.
"""

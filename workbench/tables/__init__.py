"""Users' files and data frames, read into ``Data``.

A source becomes ``Cells`` (``sources``), then a ``Sheet`` with named columns (``layout``), then numbers
(``numerals``, ``columns``) and at last a ``Table`` (``reading``). Only ``options``, ``table`` and ``outer``
are needed once a file is read, and they import no table library.
"""

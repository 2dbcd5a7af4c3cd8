"""Rows that describe the columns: units, question texts, and the names again."""

from collections.abc import Collection

import numpy as np

from workbench.tables.sheet import HEADER_SEARCH, SAMPLE_COLUMNS, Sheet


def without_subheadings(sheet: Sheet, factors: Collection[int]) -> Sheet:
    """In the columns of ``factors``, a word among numbers is a level."""
    again = np.arange(len(sheet))
    for column, name in enumerate(sheet.names[:SAMPLE_COLUMNS]):
        if len(again) and not sheet.columns[column].unnamed:
            again = again[sheet.cells.at[again, column] > 0]
            again = again[(sheet.cells[again, column].text() == name).to_numpy()]
    if len(again) < len(sheet):
        sheet = sheet.skipping(np.isin(np.arange(len(sheet)), again), "the column names again")

    top = sheet.take(slice(HEADER_SEARCH))
    cells, word = top.cells[:, :SAMPLE_COLUMNS], top.non_numeric(slice(SAMPLE_COLUMNS))
    number = ~np.isnan(cells.values)
    start = int(number[:, number.sum(axis=0) > word.sum(axis=0)].any(axis=1).argmax())
    numeric = (
        number[start:].any(axis=0)
        & ~word[start:].any(axis=0)
        & ~np.isin(np.arange(word.shape[1]), list(factors))
    )
    # A row that shares a label with the data is data, whatever it has in place of its numbers.
    rows = np.zeros(len(sheet), dtype=bool)
    for row in range(start):
        rows[row] = word[row, numeric].any() and not (word[row] & (cells.at[start:] == cells.at[row])).any()
    return sheet.skipping(rows, "units or descriptions, with no numbers")

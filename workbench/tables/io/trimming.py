"""Rows of a table that are not observations: units, repeated names and totals."""

import re

import numpy as np

from workbench.contracts.arrays import BoolArray
from workbench.tables.cells import BLANK, HEADER_SEARCH, SAMPLE_COLUMNS, Sheet
from workbench.tables.numerals import MISSING_NUMBER, number_like
from workbench.tables.wording import places, quoted

MOST_SUMMARY_ROWS = 10
SUMMARY = re.compile(
    r"((grand|sub)[ -]?)?totals?|sum|mean|average|avg|median|min|max|sd|std|stdev|count|summe"
    r"|gesamt|insgesamt|mittelwert|somme|moyenne|totale|totaal|suma|итого|всего|合计|总计|小计|总和|平均值?|均值|标准差|合計|總計|합계",
    re.IGNORECASE,
)
SUBTOTAL = r"(?i)^(sub[ -]?total|zwischensumme|小计|小計)$"


def observations(sheet: Sheet) -> Sheet:
    return _without_summaries(_without_annotations(sheet))


def _skipping(sheet: Sheet, rows: BoolArray, what: str) -> Sheet:
    if not rows.any():
        return sheet
    return sheet.take(~rows).noting(
        f"Skipped {places(sheet.unit, sheet.lines[rows])} of {sheet.source}: {what}."
    )


def _without_annotations(sheet: Sheet) -> Sheet:
    """Drop repeated header rows, and leading rows that have text in numeric columns."""
    first = sheet.at[:, :SAMPLE_COLUMNS]
    again = np.ones(len(first), dtype=bool)
    for column, name in enumerate(sheet.names[:SAMPLE_COLUMNS]):
        if name not in sheet.unnamed:
            again[again] = (sheet.store.text.gather(first[again, column]) == name).to_numpy()
    if not again.all():
        sheet = _skipping(sheet, again, "the column names again")

    top = sheet.at[:HEADER_SEARCH, :SAMPLE_COLUMNS]
    number = number_like(sheet.store, top)
    absent = sheet.store.text.gather(top.ravel()).str.contains(MISSING_NUMBER).to_numpy().reshape(top.shape)
    word = ~number & ~absent
    start = int(number[:, number.sum(axis=0) > word.sum(axis=0)].any(axis=1).argmax())
    numeric = number[start:].any(axis=0) & ~word[start:].any(axis=0)
    rows = np.zeros(len(sheet.at), dtype=bool)
    rows[:start] = word[:start, numeric].any(axis=1)
    # A row that shares a label with the data is data, whatever it has in place of its numbers.
    text = np.array(sheet.store.words(top.ravel()), dtype=object).reshape(top.shape) if start else top
    for row in rows.nonzero()[0]:
        rows[row] = not (word[row] & (text[start:] == text[row]).any(axis=0)).any()
    return _skipping(sheet, rows, "units or descriptions, with no numbers")


def _without_summaries(sheet: Sheet) -> Sheet:
    """Drop rows of totals and means, which would be observations of enormous influence."""
    rows = np.zeros(len(sheet.at), dtype=bool)
    label = ""
    for row in range(len(rows) - 1, max(len(rows) - 1 - MOST_SUMMARY_ROWS, 1), -1):
        column = int((sheet.at[row] != BLANK).argmax())
        text = sheet.text(column)
        # A label that also occurs among the data is a category, such as "average" or "total".
        if not SUMMARY.fullmatch(text[row].rstrip(":： ")) or (text == text[row]).sum() > 1:
            break
        rows[row], label = True, text[row]
    # A lone "Max" or "Min" in a text column is probably a person's name.
    if rows.sum() == 1 and label in ("Max", "Min") and np.isnan(sheet.store.plain[sheet.at[0, 0]]):
        rows[-1] = False
    if not rows.any() and len(rows) > 5:
        rows[-1] = _is_sum(sheet)
    if np.isnan(sheet.store.plain[sheet.at[:, 0]]).any():
        rows |= sheet.text(0).str.contains(SUBTOTAL).to_numpy()
    return _skipping(sheet, rows, "a summary of other rows" + (f" ({quoted(label)})" if label else ""))


def _is_sum(sheet: Sheet) -> bool:
    last = sheet.store.plain[sheet.at[-1]]
    columns = (np.abs(last) > 0).nonzero()[0][:20]
    above = sheet.store.plain[sheet.at[:-1, columns]]
    # Two columns of rare ones could add up by chance; sums of three or more values do not.
    agree = np.isclose(np.nansum(above, axis=0), last[columns], rtol=1e-4, atol=0) & (
        (np.abs(above) > 0).sum(axis=0) > 2
    )
    return bool(agree.sum() >= max(2, len(columns) / 2))

"""What a row's labels say of it: that it is one of a series, or that it is unlike the other rows."""

from typing import NamedTuple

import numpy as np

from workbench.arrays import BoolArray
from workbench.tables.sheet import SAMPLE_COLUMNS, Sheet

ROWS_AT_EACH_END, MOST_COLUMNS, MOST_LEVELS = 2_500, 12, 12
TOTAL = "(grand |sub.?)?totals?|sum|mean|average|median|summe|gesamt|mittelwert|moyenne|[合总小]计|平均值?"
STATISTIC = f"{TOTAL}|n|count|sd|se|sem|std|min|max|minimum|maximum"


class RowLabels(NamedTuple):
    in_series: BoolArray
    """Its label follows the others, as P41 follows P40."""
    odd: BoolArray
    """It breaks a series, has text among numbers, or has no level of a factor or one of its own."""
    says_total: BoolArray
    """It is a word such as "Total", or "Max" beside "Min", and is no level. That alone never drops a row."""
    levels: list[BoolArray]
    """The rows of each level of the first factors."""
    columns: list[int]
    """Those whose numbers are labels, not quantities."""


def row_labels(sheet: Sheet) -> RowLabels:
    rows = np.r_[
        : min(len(sheet), ROWS_AT_EACH_END), max(len(sheet) - ROWS_AT_EACH_END, ROWS_AT_EACH_END) : len(sheet)
    ]
    cells = sheet.cells[rows, :SAMPLE_COLUMNS]
    number = np.isfinite(cells.values)
    word = ~number & (sheet.absence[cells.at] == 0)
    follows = np.diff(cells.values, axis=0) == 1
    counting = follows.mean(axis=0) > 0.7
    in_series = np.zeros(len(rows), dtype=bool)
    for side in (slice(1, None), slice(-1)):
        in_series[side] |= follows[:, counting].any(axis=1)
    odd = np.asarray(~number[:, counting].all(axis=1))
    says_total = np.zeros(len(rows), dtype=bool)
    levels: list[BoolArray] = []
    for column in np.flatnonzero(word.any(axis=0))[:MOST_COLUMNS]:
        text = cells[:, column].text()
        unique, form = text.is_unique().to_numpy(), text.str.replace_all(r"\d+", "0")
        usual = ((form == form.mode().sort()[0]) & form.str.contains("0")).to_numpy()
        said = text.str.contains(rf"(?i)^({STATISTIC})\W*$").to_numpy()
        if said.any() and text.filter(said).unique_counts().to_numpy().max() <= max(2, len(rows) / 10):
            odd |= said
            beside = np.convolve(said, [1, 0, 1], "same") > 0
            beside &= text.filter(said).n_unique() > 1
            says_total |= text.str.contains(rf"(?i)^({TOTAL})\W*$").to_numpy() | (said & beside)
        if number[:, column].mean() > 0.5:
            odd |= word[:, column] & unique
        elif (usual & unique).mean() > 0.5:
            in_series |= usual
            odd |= ~usual
        elif word[:, column].mean() > 0.7:
            is_factor = unique.mean() < 0.5
            odd |= ~word[:, column] | (unique & is_factor)
            if is_factor and len(levels) + len(found := np.unique(cells.at[~unique, column])) <= MOST_LEVELS:
                levels += [sheet.cells.at[:, column] == level for level in found]
    flags = np.zeros((3, len(sheet)), dtype=bool)
    flags[:, rows] = in_series, odd & ~in_series, says_total
    coded = [about.categorical for about in sheet.columns[:SAMPLE_COLUMNS]]
    return RowLabels(flags[0], flags[1], flags[2], levels, np.flatnonzero(counting | coded).tolist())

"""A fit's ``Selection`` in the fields of its row, and back."""

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.selection import Selection
from workbench.study.workers.job import ResultRow

INFINITY = 1e308
"""Rows travel as JSON, which has no infinity. NaN travels as null."""
PER_COLUMN = ("variable_scores", "p_values", "lower", "upper")


def add_selection(row: ResultRow, selection: Selection) -> None:
    row.support = None if selection.support is None else selection.support.tolist()
    row.bound = selection.bound
    lower, upper = (None, None) if selection.intervals is None else selection.intervals.T
    for name, values in zip(PER_COLUMN, (selection.scores, selection.p_values, lower, upper), strict=True):
        setattr(row, name, None if values is None else np.clip(values, -INFINITY, INFINITY).tolist())


def selection_of(row: ResultRow) -> Selection:
    scores, p_values, lower, upper = (_array(getattr(row, name)) for name in PER_COLUMN)
    return Selection(
        support=None if row.support is None else np.array(row.support, dtype=np.intp),
        scores=scores,
        p_values=p_values,
        intervals=None if lower is None or upper is None else np.column_stack([lower, upper]),
        bound=row.bound,
    )


def _array(stored: list[float | None] | None) -> FloatArray | None:
    if stored is None:
        return None
    values = np.array(stored, dtype=float)
    return np.where(np.abs(values) >= INFINITY, np.copysign(np.inf, values), values)

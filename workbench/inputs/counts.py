"""Rows that stand for several people. They are repeated, so that every result is that of the long table."""

import numpy as np
from numpy.typing import ArrayLike

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.errors import UsageError
from workbench.inputs import checks, limits


def is_no_count(values: FloatArray) -> BoolArray:
    """NaN passes, since a table's missing cells have their own rule."""
    return (values < 0) | (values % 1 > 0)


def copies(
    y: FloatArray, counts: ArrayLike | None, trials: ArrayLike | None, p: int
) -> tuple[IntArray, FloatArray, IntArray]:
    """Rows, their outcomes, and how many people have each. A row of ``trials`` gives two: 1, and then 0."""
    rows = np.arange(len(y))
    people = np.ones(len(y)) if counts is None else _whole(counts, len(y), "counts")
    if trials is not None:
        successes = _whole(y, len(y), "y, the number of successes,")
        failures = _whole(trials, len(y), "trials") - successes
        if failures.min() < 0:
            row = failures.argmin()
            raise UsageError(f"row {row} has {y[row]:g} successes in {y[row] + failures[row]:g} trials")
        people = (np.column_stack([successes, failures]) * people[:, None]).ravel()
        rows, y = rows.repeat(2), np.tile([1.0, 0.0], len(y))
    if not people.any():
        raise UsageError("the rows stand for nobody: every one has a count of 0, or no trials")
    limits.check_shape("the table, with a row for each person counted,", int(people.sum()), p)
    return rows, y, people.astype(np.intp)


def _whole(values: ArrayLike, n: int, what: str) -> FloatArray:
    array = checks.finite_vector(values, n, what)
    if (wrong := is_no_count(array)).any():
        row = wrong.argmax()
        raise UsageError(f"{what} must hold whole numbers, 0 or more, but row {row} has {array[row]:g}")
    return array

"""Joining stretches of a path into one solution."""

from collections.abc import Sequence

import numpy as np

import workbench as wb


def stack(parts: Sequence[wb.Solution]) -> wb.Solution:
    """Each part's columns begin with those of the part before. Columns that stayed zero are dropped."""
    columns = parts[-1].columns
    values = np.zeros((sum(len(part.values) for part in parts), len(columns)))
    row = 0
    for part in parts:
        values[row : row + len(part.values), : len(part.columns)] = part.values
        row += len(part.values)
    used = np.flatnonzero(values.any(axis=0))
    used = used[columns[used].argsort()]
    intercepts = [part.intercepts for part in parts if part.intercepts is not None]
    return wb.Solution(
        columns[used],
        values.take(used, axis=1),
        np.concatenate([part.converged for part in parts]),
        np.concatenate(intercepts) if intercepts else None,
    )

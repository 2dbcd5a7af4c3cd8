"""The paths of several folds in a few arrays. On small data, a numpy call costs more than its arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray, indices
from workbench.contracts.path import Grid, Path

MOST_CELLS = 100_000
"""Beyond this many numbers in one array, folds are taken one at a time."""


@dataclass(eq=False)
class StackedPaths(Iterator[Path]):
    """Each array has the folds along its first axis. A fold's ``Path`` is made only if it is asked for."""

    coefs: FloatArray
    """Folds x candidates x p."""
    intercepts: FloatArray
    converged: BoolArray
    params: Grid
    taken: int = 0

    @staticmethod
    def of(paths: Sequence[Path]) -> StackedPaths:
        """They must be equally long."""
        return StackedPaths(
            dense([path.columns for path in paths], [path.values for path in paths], paths[0].p),
            np.array([path.intercepts for path in paths]),
            np.array([path.converged for path in paths]),
            paths[0].params,
        )

    def __next__(self) -> Path:
        if self.taken == len(self.coefs):
            raise StopIteration
        fold, self.taken = self.taken, self.taken + 1
        return Path(self.coefs[fold], self.intercepts[fold], self.params, converged=self.converged[fold])


def dense(columns: Sequence[IntArray], values: Sequence[FloatArray], p: int) -> FloatArray:
    """Folds x candidates x p, from each fold's coefficients over its own columns."""
    every = indices(p).tobytes()
    if all(np.asarray(own).tobytes() == every for own in columns):
        return np.array(values, dtype=float)
    stacked = np.zeros((len(values), len(values[0]), p))
    for target, own, part in zip(stacked, columns, values, strict=True):
        target[:, own] = part
    return stacked

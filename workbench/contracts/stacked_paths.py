"""The paths of several folds in a few arrays. On small data, a numpy call costs more than its arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray, indices
from workbench.contracts.path import Path

MOST_CELLS = 100_000
"""Beyond this many numbers in one array, folds are taken one at a time."""


@dataclass(eq=False)
class StackedPaths:
    """An iterator of paths that can also predict for all of them at once, without making any.

    Each array has the folds along its first axis.
    """

    paths: Iterator[Path]
    values: FloatArray
    """Folds x candidates x p: the coefficients of ``(X - centres) * factors``."""
    levels: FloatArray
    """The linear predictor at the centre: for each candidate, or one for all."""
    converged: BoolArray
    centres: FloatArray | float = 0.0
    factors: FloatArray | float = 1.0
    is_whole: bool = True
    """False once a path has been taken."""

    @staticmethod
    def of(paths: Sequence[Path]) -> StackedPaths:
        """They must be equally long."""
        return StackedPaths(
            iter(paths),
            dense([path.columns for path in paths], [path.values for path in paths], paths[0].p),
            np.array([path.intercepts for path in paths]),
            np.array([path.converged for path in paths]),
        )

    def __iter__(self) -> StackedPaths:
        return self

    def __next__(self) -> Path:
        self.is_whole = False
        return next(self.paths)

    def linear_predictor(self, cells: FloatArray) -> FloatArray:
        """Folds x rows x candidates, from folds x rows x p."""
        eta: FloatArray = ((cells - self.centres) * self.factors) @ self.values.mT
        eta += self.levels[:, None]
        return eta


def dense(columns: Sequence[IntArray], values: Sequence[FloatArray], p: int) -> FloatArray:
    """Folds x candidates x p, from each fold's coefficients over its own columns."""
    every = indices(p).tobytes()
    if {np.asarray(own).tobytes() for own in columns} == {every}:
        return np.array(values, dtype=float)
    stacked = np.zeros((len(values), len(values[0]), p))
    for target, own, part in zip(stacked, columns, values, strict=True):
        target[:, own] = part
    return stacked

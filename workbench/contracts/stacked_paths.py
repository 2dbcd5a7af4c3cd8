"""The paths of several folds in a few arrays. On small data, a numpy call costs more than its arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray, indices
from workbench.contracts.path import Path

MOST_CELLS = 200_000
"""Beyond this many numbers in one array, folds are taken one at a time."""


@dataclass(eq=False)
class StackedPaths:
    """An iterator of paths that can also predict for all of them at once, without making any.

    All its other fields have the folds along their first axis.
    """

    paths: Iterator[Path]
    columns: Sequence[IntArray]
    values: Sequence[FloatArray]
    """Candidates x columns: the coefficients of ``(X - centres) * factors``."""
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
            [path.columns for path in paths],
            [path.values for path in paths],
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
        cells, every = (cells - self.centres) * self.factors, indices(cells.shape[2]).tobytes()
        eta, known = np.empty((*cells.shape[:2], self.converged.shape[1])), None
        for own, columns, values, out in zip(cells, self.columns, self.values, eta, strict=True):
            if columns is not known:
                known, has_all = columns, np.asarray(columns, np.intp).tobytes() == every
            (own if has_all else own.take(np.asarray(columns, np.intp), axis=1)).dot(values.T, out)
        eta += self.levels[:, None]
        return eta

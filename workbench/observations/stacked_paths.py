"""The paths of several folds in a few arrays. On small data, a numpy call costs more than its arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray, indices, is_finite
from workbench.observations.scored import Candidates, RowDeviance

Path = TypeVar("Path", bound=Candidates)
MOST_CELLS = 200_000
"""Beyond this many numbers in one array, folds are taken one at a time."""


class HeldOut(NamedTuple):
    """The test rows of all folds, as folds x rows. A smaller fold is padded with rows of weight 0."""

    cells: FloatArray
    """With the columns along a third axis."""
    y: FloatArray
    offset: FloatArray | None
    weights: FloatArray
    padding: BoolArray | None


@dataclass(eq=False)
class StackedPaths(Generic[Path]):
    """An iterator of paths that can also predict for all of them at once, without making any.

    All its other fields have the folds along their first axis.
    """

    paths: Iterator[Path]
    columns: Sequence[IntArray]
    values: Sequence[FloatArray]
    """Candidates x columns: the coefficients of the ``scaled`` cells."""
    levels: FloatArray
    """The linear predictor where those are 0: for each candidate, or one for all."""
    converged: BoolArray
    is_whole: bool = field(default=True, kw_only=True)
    """False once a path has been taken."""

    @staticmethod
    def of(paths: Sequence[Path]) -> StackedPaths[Path]:
        """They must be equally long."""
        return StackedPaths(
            iter(paths),
            [path.columns for path in paths],
            [path.values for path in paths],
            np.array([path.intercepts for path in paths]),
            np.array([path.converged for path in paths]),
        )

    def __iter__(self) -> StackedPaths[Path]:
        return self

    def __next__(self) -> Path:
        self.is_whole = False
        return next(self.paths)

    def deviances(self, deviance: RowDeviance, held_out: HeldOut) -> FloatArray | None:
        """Folds x candidates, the total of each. None if a prediction is not finite."""
        _, y, offset, weights, padding = held_out
        eta = self.products(held_out.cells)
        eta += self.levels[:, None]
        if not is_finite(eta):
            return None
        if offset is not None:
            eta += offset[..., None]
        each = deviance(y.ravel(), eta.reshape(y.size, -1).T).T.reshape(eta.shape)
        if padding is not None:
            each[padding] = 0
        totals: FloatArray = weights[:, None] @ each
        return totals[:, 0]

    def products(self, cells: FloatArray) -> FloatArray:
        """Folds x rows x candidates: the linear predictor less its level."""
        count, rows, p = cells.shape
        products, every, known = np.empty((count, rows, self.converged.shape[1])), indices(p).tobytes(), None
        for own, columns, values, out in zip(
            self.scaled(cells), self.columns, self.values, products, strict=True
        ):
            if columns is not known:
                known, chosen = columns, np.asarray(columns, np.intp)
                has_all = chosen.tobytes() == every
            (own if has_all else own.take(chosen, axis=1)).dot(values.T, out)
        return products

    def scaled(self, cells: FloatArray) -> FloatArray:
        """Folds x rows x p, as the ``values`` take them."""
        return cells

"""The observations behind a ``Data``, and the work on them that all methods share."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from workbench.contracts import shared_work
from workbench.contracts.arrays import FloatArray, IntArray, ones, read_only
from workbench.contracts.loss import BoundLoss, Loss

T = TypeVar("T")


@dataclass(eq=False)
class Rows:
    """Some rows of ``source``. Subsets refer to the same matrix, and copy from it only when asked."""

    source: FloatArray
    index: IntArray | None
    y: FloatArray
    family: Loss
    weights: FloatArray | None
    groups: NDArray[Any] | None
    time: NDArray[Any] | None
    fold_numbers: NDArray[Any] | None
    seed: int
    incomplete: bool
    status: FloatArray | None = None
    offset: FloatArray | None = None
    # Weak, because the whole keeps its folds: a cycle would hold X until the collector next ran.
    whole: weakref.ref[Rows] | None = None
    siblings: Sequence[weakref.ref[Rows]] = ()
    """For the training rows of a fold: those of all the folds that were drawn with it, and itself."""
    cache: shared_work.Cache = field(default_factory=dict)
    left_out: Sequence[Rows] = ()
    """The rest of the whole, in parts that other subsets leave out too. Each part is summed once for all."""

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "whole": None, "siblings": (), "cache": {}}

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        return shared_work.shared(self.cache, key, build)

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def strata(self) -> FloatArray | None:
        """The values whose shares a split keeps."""
        return self.y if self.family.stratify else self.status

    def loss(self) -> BoundLoss:
        return self.shared("loss", self._bind)

    def _bind(self) -> BoundLoss:
        shares = (ones(len(self.y)) if self.weights is None else self.weights) / (self.total_weight or 1)
        return self.family.bind(self.y, shares, self.status, self.offset)

    def cells(self) -> FloatArray:
        """These rows as given, with NaN for a missing cell."""
        return self.source if self.index is None else read_only(self.source[self.index])

    def fill_values(self) -> FloatArray:
        """The weighted mean of each column's known cells, or 0 where it has none."""
        return self.shared("fill", self._known_means)

    def _known_means(self) -> FloatArray:
        cells = self.cells()
        known = ~np.isnan(cells)
        weights = np.ones(len(cells)) if self.weights is None else self.weights
        # Measured from a known cell, so that a constant column is filled with exactly its value.
        origin = np.nan_to_num(cells[known.argmax(axis=0), np.arange(cells.shape[1])])
        total = weights @ known
        means: FloatArray = origin + weights @ np.where(known, cells - origin, 0) / np.where(total, total, 1)
        return means

    def fill(self, cells: FloatArray) -> FloatArray:
        return read_only(np.where(np.isnan(cells), self.fill_values(), cells))

    def subset(self, rows: IntArray, seed: int) -> Rows:
        weights, groups, time, fold_numbers = self.weights, self.groups, self.time, self.fold_numbers
        return Rows(
            self.source,
            rows if self.index is None else self.index[rows],
            _taken(self.y, rows),
            self.family,
            None if weights is None else _taken(weights, rows),
            None if groups is None else _taken(groups, rows),
            None if time is None else _taken(time, rows),
            None if fold_numbers is None else _taken(fold_numbers, rows),
            seed,
            self.incomplete,
            None if self.status is None else _taken(self.status, rows),
            None if self.offset is None else _taken(self.offset, rows),
            weakref.ref(self) if self.index is None else self.whole,
        )


def _taken(values: NDArray[Any], rows: IntArray) -> NDArray[Any]:
    taken = values[rows]
    taken.setflags(write=False)
    return taken

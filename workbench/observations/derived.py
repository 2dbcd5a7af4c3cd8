"""Columns that are computed from others, as a formula's are."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from workbench.arrays import FloatArray, IntArray, read_only

if TYPE_CHECKING:
    from workbench.observations.rows import Rows


class Derived(NamedTuple):
    """Filled one by one, x, its square and its products would contradict one another. So x alone is."""

    inputs: Rows
    """The same rows, with the columns that X is computed from."""
    compute: Callable[[FloatArray], FloatArray]
    columns: IntArray
    """Those of the result that X has."""

    def filled(self, other: Derived, index: IntArray | None) -> FloatArray:
        X = self._of(self.inputs.filled(other.inputs, index))
        if (undefined := ~np.isfinite(X)).any():
            # A filled cell can make log(a - b) undefined, though no known one does.
            means = np.ma.masked_invalid(self._of(self.inputs.filled())).mean(axis=0).filled(0)
            X = np.where(undefined, means, X)
        return read_only(X)

    def _of(self, cells: FloatArray) -> FloatArray:
        return self.compute(cells).take(self.columns, axis=1)

    def subset(self, rows: IntArray) -> Derived:
        return self._replace(inputs=self.inputs.subset(rows, 0))

    def copied(self, columns: IntArray | None) -> Derived:
        return Derived(
            self.inputs.copied(), self.compute, self.columns if columns is None else self.columns[columns]
        )

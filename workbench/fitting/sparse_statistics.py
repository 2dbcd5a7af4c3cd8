"""The statistics of one set of rows of a sparse matrix, from its non-zeros alone."""

from functools import lru_cache
from typing import Any

import numpy as np

from workbench.arrays import FloatArray, IntArray, read_only
from workbench.fitting.column_kernels import SPREAD, TWIN_WITHIN
from workbench.fitting.statistics import Statistics

PROBES = 3
MOSTLY_FILLED = 0.9
"""The share of the weight on a column's non-zeros beyond which its mean may dwarf its spread."""


class SparseStatistics(Statistics):
    """Its ``source`` has these rows alone. Once measured, that is stored by column, and less ``origins``.

    Those are 0 but for mostly filled columns, whose products would otherwise lose digits.
    """

    source: Any

    def _afresh(self, source: Any) -> tuple[FloatArray, FloatArray]:
        cells, weights = source.tocsc(), self.weights
        is_filled = weights @ _with_values(cells, np.ones(cells.nnz)) > MOSTLY_FILLED
        self.origins: FloatArray = source[self._anchors].toarray()[0] * is_filled
        self.source = cells = _plus(cells, -self.origins)
        sums = np.zeros((4, cells.shape[1] + 1))
        for row, vector in ((0, weights), (2, weights * self.y_centred)):
            sums[row] = np.append(vector @ cells, vector.sum())
        sums[1, :-1] = weights @ _with_values(cells, np.square(cells.data))
        return read_only(self.origins[None]), sums[None]

    def uncentred(self, cells: Any, columns: IntArray) -> Any:
        """From some columns of ``source``, those of X."""
        return _plus(cells, self.origins[columns])

    def _first_twins(self) -> IntArray:
        """Two columns' covariances with a normal probe differ by about as much as their cells do."""
        weights, spread = self.weights, self.stats[0, SPREAD]
        twins, alike = np.arange(len(spread)), spread.nonzero()[0]
        group = np.zeros(len(alike), np.intp)
        for probe in _probes(len(weights)) * np.sqrt(weights):
            sizes = np.abs((probe - weights * probe.sum()) @ self.source)[alike] / spread[alike]
            order = sizes.argsort()
            order = order[group[order].argsort(kind="stable")]
            is_first = np.diff(group[order], prepend=-1) > 0
            is_first[1:] |= np.diff(sizes[order]) > TWIN_WITHIN
            has_company = ~(is_first & np.append(is_first[1:], True))
            alike, group = alike[order][has_company], is_first.cumsum()[has_company]
        firsts = np.full(len(twins) + 1, len(twins))
        np.minimum.at(firsts, group, alike)
        twins[alike] = firsts[group]
        return twins[None]


def _with_values(cells: Any, values: FloatArray) -> Any:
    return type(cells)((values, cells.indices, cells.indptr), shape=cells.shape)


def _plus(cells: Any, levels: FloatArray) -> Any:
    """With a number added to all the cells of each column. Few may be other than 0."""
    sparse = type(cells)
    return cells + sparse(np.ones((cells.shape[0], 1))) @ sparse(levels[None]) if levels.any() else cells


@lru_cache(maxsize=3)
def _probes(n: int) -> FloatArray:
    return read_only(np.random.default_rng(0).standard_normal((PROBES, n)))

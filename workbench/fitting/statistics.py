"""Means, scales and covariances of one set of rows, or of all the folds of a small matrix at once."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from workbench.arrays import FloatArray, IntArray, ones, read_only
from workbench.fitting import column_kernels as kernels
from workbench.fitting.column_kernels import SPREAD, WITH_PROBE, Y_SPREAD

# Subtraction is trusted while it leaves this share of a sum of squares: it then costs four digits at most.
SAFE_SHARE = 1e-4


class Statistics:
    """Of some sets of rows of ``source``. Call ``measure`` or ``subtract_from``, and then ``finish``.

    Vectors over rows hold the sets end to end. Other arrays have the sets along their first axis.
    """

    def __init__(
        self,
        source: FloatArray,
        indices: Sequence[IntArray],
        outcomes: Sequence[FloatArray],
        weights: Sequence[FloatArray] | None,
        scale_y: bool,
    ) -> None:
        self.source, self.count = source, len(indices)
        self.index = indices[0] if self.count == 1 else np.concatenate(indices)
        self.starts = np.array([0, *accumulate(map(len, indices))])
        self._given = ones(len(self.index)) if weights is None else _joined(weights)
        self.weights, self._anchors = np.empty(len(self.index)), np.empty(self.count, np.intp)
        self.y_centred, self.summary = np.empty(len(self.index)), np.empty((self.count, 5))
        self._centre(outcomes, scale_y, self.summary)

    def _centre(self, vectors: Sequence[FloatArray], scale: bool, summary: FloatArray) -> None:
        given, starts = self._given, self.starts
        kernels.centre(
            _joined(vectors), given, starts, scale, self._anchors, self.weights, self.y_centred, summary
        )

    def use_residuals(self, residuals: Sequence[FloatArray]) -> None:
        """From now on ``y_centred``, its spread and the covariances are those of these, and not of y."""
        summary = np.empty_like(self.summary)
        self._centre(residuals, False, summary)
        self.summary[:, Y_SPREAD] = summary[:, Y_SPREAD]

    def measure(self) -> None:
        self._origins, self._sums = self._afresh(self.source)
        self.stats = _moments(self._sums, self._origins)

    def _afresh(self, source: FloatArray) -> tuple[FloatArray, FloatArray]:
        origins = source.take(self.index.take(self._anchors), axis=0)
        return origins, _sums(source, self.index, self.starts, self.weights, self.y_centred, origins)

    def keeps_most_of(self, whole: "Statistics") -> bool:
        own, all_rows = self.summary[0, Y_SPREAD], whole.summary[0, Y_SPREAD]
        return bool(whole.weights[self.index].sum() > 0.45 and own**2 > SAFE_SHARE * all_rows**2)

    def sums_of(self, rows: IntArray) -> FloatArray:
        """The share of some rows in the sums of a whole matrix."""
        starts = np.array([0, len(rows)])
        return _sums(self.source, rows, starts, self.weights[rows], self.y_centred[rows], self._origins)

    def subtract_from(self, whole: "Statistics", left_out: FloatArray) -> bool:
        """For one set, given ``sums_of`` the other rows. Returns whether that served for every column."""
        self.stats = _moments(whole._sums - left_out, whole._origins)
        # A column whose variation lies mostly in the rows left out is measured afresh.
        imprecise = (self.stats[0, SPREAD] ** 2 < SAFE_SHARE * whole._sums[0, 1, :-1]).nonzero()[0]
        if len(imprecise):
            origins, sums = self._afresh(read_only(np.ascontiguousarray(self.source[:, imprecise])))
            self.stats[:, :, imprecise] = _moments(sums, origins)
        return not self.stats[0, SPREAD, imprecise].any()

    def finish(self, scale_x: bool) -> None:
        self.twins = self._first_twins()
        kernels.scales(self.stats, self.twins, scale_x, self.summary)

    def _first_twins(self) -> IntArray:
        order = self.stats[:, WITH_PROBE].argsort()
        twins = np.empty(order.shape, np.intp)
        kernels.first_twins(self.source, self.index, self.starts, self.weights, self.stats, order, twins)
        return twins

    def grams(self, longest: int) -> FloatArray:
        """Z'WZ of each set. None has more than ``longest`` rows."""
        rows = np.zeros((self.count, longest, self.source.shape[1]))
        kernels.standardized_rows(self.source, self.index, self.starts, self.weights, self.stats, rows)
        return rows.mT @ rows


def _joined(vectors: Sequence[FloatArray]) -> FloatArray:
    """Read-only like a single one, or kernels would be compiled twice."""
    return vectors[0] if len(vectors) == 1 else read_only(np.concatenate(vectors))


def _sums(
    X: FloatArray, index: IntArray, starts: IntArray, weights: FloatArray, y: FloatArray, origins: FloatArray
) -> FloatArray:
    sums = np.zeros((len(origins), 4, X.shape[1] + 1))
    kernels.column_sums(X, index, starts, weights, y, origins, sums)
    return sums


def _moments(sums: FloatArray, origins: FloatArray) -> FloatArray:
    stats = np.zeros((len(origins), 8, origins.shape[1]))
    kernels.moments(sums, origins, stats)
    return stats

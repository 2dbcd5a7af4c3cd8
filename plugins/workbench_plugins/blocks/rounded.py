"""A copy of wide data in 16 bits, which its folds share for screening."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.blocks.kernels.vectors import aligned
from workbench_plugins.solvers.kernels.lanes import INTEGER_LANES

LARGEST = 2**15 - 1
COLUMNS_AT_ONCE = 64


class Rounded(NamedTuple):
    """Each centred column as a row of whole numbers of its unit."""

    cells: NDArray[np.int16]
    units: wb.FloatArray

    @classmethod
    def of(cls, whole: wb.Problem) -> Self:
        n, p = whole.source.shape
        rounded = cls(aligned(p, -(-n // INTEGER_LANES) * INTEGER_LANES, np.int16), np.zeros(p))
        _round_columns(whole.source, whole.weights, whole.x_mean, *rounded)
        return rounded


@wb.kernel
def _round_columns(
    X: wb.FloatArray,
    weights: wb.FloatArray,
    mean: wb.FloatArray,
    out: NDArray[np.int16],
    units: wb.FloatArray,
) -> None:
    """A row of weight 0 may hold anything."""
    n, p = X.shape
    for first in range(0, p, COLUMNS_AT_ONCE):
        end = min(first + COLUMNS_AT_ONCE, p)
        own, centres = units[first:end], mean[first:]
        for i in range(n):
            cells = X[i, first:]
            for j in range(len(own) if weights[i] else 0):
                own[j] = max(own[j], abs(cells[j] - centres[j]) * (1 / LARGEST))
        for j in range(first, end):
            row, centre, factor = out[j], mean[j], 1 / units[j] if units[j] else 0.0
            for i in range(len(row)):
                row[i] = np.rint((X[i, j] - centre) * factor) if i < n and weights[i] else 0.0

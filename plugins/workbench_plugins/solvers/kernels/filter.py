"""Passes over all columns of a wide problem, to find those that a working set may be missing."""

import math

import numpy as np
from numpy.typing import NDArray

import workbench as wb


@wb.kernel
def place_residuals(
    residuals: wb.FloatArray,
    weights: wb.FloatArray,
    index: wb.IntArray,
    is_centred: bool,
    rounding: float,
    out: NDArray[np.float32],
    margins: wb.FloatArray,
) -> None:
    """Put each fit's weighted residuals among all rows, of which ``index`` repeats none.

    Its margin is ``rounding`` times their spread.
    """
    for fit in range(len(residuals)):
        own, total, squares = residuals[fit], 0.0, 0.0
        for i in range(len(own) if is_centred else 0):
            total += own[i]
        # Centred, they give the same product with the shared matrix as with this fold's own columns.
        for i in range(len(own)):
            out[fit, index[i]] = centred = own[i] - weights[i] * total
            squares += centred * centred / weights[i] if weights[i] else 0.0
        margins[fit] = rounding * math.sqrt(squares)


@wb.kernel
def first_possible_violation(
    neg_gradients: NDArray[np.float32],
    margins: wb.FloatArray,
    levels: wb.FloatArray,
    rescale: wb.FloatArray,
    spread: wb.FloatArray,
    weights: wb.FloatArray,
    tolerance: float,
    priority: wb.FloatArray,
) -> int:
    """The first lambda at which a column may violate stationarity. The sooner, the higher its priority."""
    first = len(neg_gradients)
    # Most columns are cleared at once, by their largest gradient relative to its lambda's level.
    peaks, margin, top = np.zeros(len(weights), np.float32), 0.0, levels[0]
    for row in range(len(neg_gradients)):
        neg_gradient, scale = neg_gradients[row], np.float32(top / levels[row] * (1 + 1e-6))
        margin += margins[row] * scale
        for j in range(len(peaks)):
            size = abs(neg_gradient[j]) * scale
            peaks[j] = size if (size > peaks[j]) | (size != size) else peaks[j]
    for j in range(len(weights)):
        # Written so that an overflow to NaN counts as a possible violation.
        if weights[j] == np.inf or (peaks[j] + margin * spread[j]) * rescale[j] < top * weights[j]:
            continue
        for row in range(len(neg_gradients)):
            largest = (abs(neg_gradients[row, j]) + margins[row] * spread[j]) * rescale[j]
            if not largest <= levels[row] * weights[j] + tolerance:
                priority[j], first = 1e300 / (row + 1), min(first, row)
                break
    return first


@wb.kernel
def forecast(
    latest: NDArray[np.float32],
    rescale: wb.FloatArray,
    weights: wb.FloatArray,
    step_ratio: float,
    neg_gradient: wb.FloatArray,
    priority: wb.FloatArray,
) -> None:
    """Carry each gradient ``step_ratio`` times its last change, and set priority to that over the weight."""
    for j in range(len(weights)):
        now = latest[j] * rescale[j]
        expected = abs(now + step_ratio * (now - neg_gradient[j])) / weights[j]
        priority[j] = expected if expected > priority[j] else priority[j]
        neg_gradient[j] = now

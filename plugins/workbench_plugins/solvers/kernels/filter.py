"""Passes over all columns of a wide problem, to find those that a working set may be missing."""

import numpy as np
from numpy.typing import NDArray

import workbench as wb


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
    for row in range(len(neg_gradients) - 1, -1, -1):
        found, margin, level, neg_gradient = 0, margins[row], levels[row], neg_gradients[row]
        row_priority = 1e300 / (row + 1)
        for j in range(len(weights)):
            largest = (abs(neg_gradient[j]) + margin * spread[j]) * rescale[j]
            # Written so that an overflow to NaN counts as a possible violation.
            possible = (weights[j] < np.inf) & ~(largest <= level * weights[j] + tolerance)
            priority[j] = row_priority if possible else priority[j]
            found += possible
        if found:
            first = row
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

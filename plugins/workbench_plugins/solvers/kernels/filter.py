"""Passes over all columns of a wide problem, to find those that a working set may be missing."""

import numpy as np
from numpy.typing import NDArray

import workbench as wb


@wb.kernel
def first_doubt(
    pulls: NDArray[np.float32],
    margins: wb.FloatArray,
    levels: wb.FloatArray,
    rescale: wb.FloatArray,
    spread: wb.FloatArray,
    weights: wb.FloatArray,
    tolerance: float,
    urgency: wb.FloatArray,
) -> int:
    """The first lambda at which a column may violate stationarity. The sooner, the more urgent it is."""
    first = len(pulls)
    for row in range(len(pulls) - 1, -1, -1):
        found, margin, level, pull = 0, margins[row], levels[row], pulls[row]
        pressing = 1e300 / (row + 1)
        for j in range(len(weights)):
            largest = (abs(pull[j]) + margin * spread[j]) * rescale[j]
            # Written so that an overflow to NaN counts as doubt.
            doubt = (weights[j] < np.inf) & ~(largest <= level * weights[j] + tolerance)
            urgency[j] = pressing if doubt else urgency[j]
            found += doubt
        if found:
            first = row
    return first


@wb.kernel
def forecast(
    latest: NDArray[np.float32],
    rescale: wb.FloatArray,
    weights: wb.FloatArray,
    onward: float,
    pull: wb.FloatArray,
    urgency: wb.FloatArray,
) -> None:
    """Carry each gradient ``onward`` times its last change, and set urgency to that over the weight."""
    for j in range(len(weights)):
        now = latest[j] * rescale[j]
        expected = abs(now + onward * (now - pull[j])) / weights[j]
        urgency[j] = expected if expected > urgency[j] else urgency[j]
        pull[j] = now

"""Products of vectors, in single or double precision.

Loops take four rows at a time, because memory traffic costs more here than arithmetic.
"""

from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

import workbench as wb

Reals = NDArray[np.floating[Any]]
Single = NDArray[np.float32]
FourRows = tuple[Reals, Reals, Reals, Reals]
Four = tuple[float, float, float, float]

ZERO = cast(int, np.intp(0))
"""To start a count from. For a literal 0, numba would compile a subroutine a second time."""

pasted = partial(wb.subroutine, pasted=True)
"""For one that is given a large named tuple, which takes longer to pass than to use."""
summing = partial(wb.subroutine, reorder_sums=True)


@wb.subroutine
def at_least(value: float, floor: float) -> float:
    """Unlike ``max``, it is sure to keep a NaN."""
    return floor if value < floor else value


@summing
def dot(a: Reals, b: Reals) -> float:
    """Over the length of a."""
    total: float = a.dtype.type(0)  # type: ignore[assignment]
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@summing
def total(values: Reals) -> float:
    found = 0.0
    for i in range(len(values)):
        found += values[i]
    return found


@summing
def four_dots(x: Reals, rows: FourRows) -> Four:
    """Over the length of x."""
    a, b, c, d = rows
    first = second = third = fourth = x.dtype.type(0)
    for i in range(len(x)):
        first += a[i] * x[i]
        second += b[i] * x[i]
        third += c[i] * x[i]
        fourth += d[i] * x[i]
    return first, second, third, fourth  # type: ignore[return-value]


@summing
def subtract_row(target: Reals, factor: float, row: Reals) -> None:
    rounded = target.dtype.type(factor)
    for i in range(len(target)):
        target[i] -= rounded * row[i]


@summing
def subtract_four(target: Reals, factors: Four, rows: FourRows) -> None:
    a, b, c, d = rows
    for i in range(len(target)):
        target[i] = target[i] - factors[0] * a[i] - factors[1] * b[i] - factors[2] * c[i] - factors[3] * d[i]


@wb.subroutine
def subtract_rows(target: Reals, factors: Reals, rows: Reals, chosen: wb.IntArray) -> None:
    """target -= sum of factors[j] * rows[j] over the chosen j."""
    whole = len(chosen) - len(chosen) % 4
    for at in range(0, whole, 4):
        a, b, c, d = chosen[at], chosen[at + 1], chosen[at + 2], chosen[at + 3]
        four = factors[a], factors[b], factors[c], factors[d]
        subtract_four(target, four, (rows[a], rows[b], rows[c], rows[d]))
    for j in chosen[whole:]:
        subtract_row(target, factors[j], rows[j])


@wb.subroutine
def assign(target: Reals, source: Reals) -> None:
    """Over the length of the target. numba's own slice assignment is slow to compile."""
    for i in range(len(target)):
        target[i] = source[i]


@wb.subroutine
def clear(target: Reals) -> None:
    for i in range(len(target)):
        target[i] = 0


@summing
def weighted_squares(weights: Reals, values: Reals) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * values[i] * values[i]
    return total


@wb.subroutine
def products(rows: Reals, vector: Reals, out: Reals) -> None:
    """out = rows @ vector"""
    whole = len(rows) - len(rows) % 4
    for j in range(0, whole, 4):
        out[j], out[j + 1], out[j + 2], out[j + 3] = four_dots(
            vector, (rows[j], rows[j + 1], rows[j + 2], rows[j + 3])
        )
    for j in range(whole, len(rows)):
        out[j] = dot(vector, rows[j])


@wb.subroutine
def subtract(target: Reals, factors: Reals, rows: Reals) -> None:
    """target -= factors @ rows"""
    whole = len(rows) - len(rows) % 4
    for j in range(0, whole, 4):
        four = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        if four[0] or four[1] or four[2] or four[3]:
            subtract_four(target, four, (rows[j], rows[j + 1], rows[j + 2], rows[j + 3]))
    for j in range(whole, len(rows)):
        if factors[j]:
            subtract_row(target, factors[j], rows[j])


@summing
def clipped_along(
    weights: Reals, residuals: Reals, move: Reals, length: float, low: float, high: float
) -> tuple[float, float, float]:
    """A clipped loss's fall, its rate and its curvature, once residuals are ``length`` along ``move``."""
    fallen = fall = curvature = 0.0
    for i in range(len(residuals)):
        old, new = residuals[i], residuals[i] + length * move[i]
        before, after = min(max(old, low), high), min(max(new, low), high)
        # No difference of two values of the loss, in which an outlier would leave few digits.
        fallen -= weights[i] * (after * length * move[i] + (after - before) * (old - (before + after) / 2))
        fall -= weights[i] * move[i] * after
        curvature += weights[i] * move[i] * move[i] * (after == new)
    return fallen, fall, curvature

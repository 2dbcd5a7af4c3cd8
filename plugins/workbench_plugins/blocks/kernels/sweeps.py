"""Block coordinate descent on a quadratic model of the loss, with Anderson's extrapolation.

The model is known by its exact gradient at one point and by ``roots``, whose Gram matrix is its Hessian.
The roots are in single precision, which halves the work. They only ever multiply the move away from that
point, so their rounding is relative to the move, and a second call from the result removes it.

Block k has the coefficients ``starts[k]:starts[k + 1]``. ``P`` holds the pieces of a penalty whose
threshold is continuous.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import dots
from workbench_plugins.solvers.kernels.linear_algebra import (
    backward,
    dot,
    forward,
    subtract_row,
)
from workbench_plugins.solvers.kernels.pieces import derivative_in, slope_of, start_of, value_between

Single = NDArray[np.float32]

DEPTH = 3
"""Sweeps between extrapolations."""
PADDED_TO = 32
"""Rows of this length leave vectorised loops no remainder."""
FEWEST_SWEEPS = 200
"""With one more for each coefficient, about what a few Newton steps cost."""
ROUNDING = 1e-6
NEAR_ENTRY = 0.9


@wb.kernel
def hessian_roots(rows: wb.FloatArray, curvature: wb.FloatArray) -> Single:
    """Each row times the square root of the curvature, padded with zeros."""
    n = len(curvature)
    roots, factors = np.zeros((len(rows), -(-n // PADDED_TO) * PADDED_TO), np.float32), np.zeros(n)
    for i in range(n):
        factors[i] = math.sqrt(curvature[i])
    for j in range(len(rows)):
        for i in range(n):
            roots[j, i] = rows[j, i] * factors[i]
    return roots


@wb.kernel
def curvature_bounds(roots: Single, starts: wb.IntArray) -> wb.FloatArray:
    """Gershgorin's bound on the model's curvature within each block."""
    bounds, sums = np.zeros(len(starts) - 1), np.zeros(len(roots))
    for block in range(len(bounds)):
        for a in range(starts[block], starts[block + 1]):
            for b in range(a, starts[block + 1]):
                entry = abs(dot(roots[a], roots[b]))
                sums[a] += entry
                sums[b] += entry if b > a else 0.0
            bounds[block] = max(bounds[block], sums[a])
    return bounds


@wb.subroutine
def length(values: wb.FloatArray, first: int, end: int) -> float:
    total = 0.0
    for value in values[first:end]:
        total += value * value
    return math.sqrt(total)


@wb.subroutine
def _shrinkage(P: wb.FloatArray, lam: float, curvature: float, neg_gradient: float) -> float:
    """t / neg_gradient, for the t > 0 that minimises curvature t^2 / 2 - neg_gradient t + p(t)."""
    piece = 0
    while piece + 1 < P.shape[1]:
        end = start_of(P, piece + 1, lam)
        if curvature * end + derivative_in(P, piece, lam, end) > neg_gradient:
            break
        piece += 1
    return (neg_gradient - derivative_in(P, piece, lam, 0.0)) / (
        (curvature + slope_of(P, piece, lam)) * neg_gradient
    )


class Model(NamedTuple):
    roots: Single
    starts: wb.IntArray
    bounds: wb.FloatArray  # on the curvature within each block
    lams: wb.FloatArray
    P: wb.FloatArray
    neg_gradient: wb.FloatArray  # at the origin


@wb.kernel
def descend(model: Model, origin: wb.FloatArray, coefs: wb.FloatArray, tolerance: float) -> bool:
    """Move ``coefs`` to the minimum, and say whether they settled."""
    count, n = model.roots.shape
    # The latest sweeps' coefficients, and what they have added to the residuals since the origin.
    past, past_changes = np.empty((DEPTH + 1, count)), np.empty((DEPTH + 1, n), np.float32)
    change, targets, selected = np.zeros(n, np.float32), np.empty(count), np.empty(count, np.intp)
    steps, R, shares = np.empty((DEPTH, count)), np.empty((DEPTH, DEPTH)), np.empty(DEPTH)
    for j in range(count):
        targets[j] = coefs[j] - origin[j]
    subtract(change, targets, model.roots)
    candidates = np.empty(len(model.lams), np.intp)
    most = size = _candidates(model, coefs, candidates)
    for sweep in range(FEWEST_SWEEPS + count):
        stage = sweep % (DEPTH + 1)
        # Blocks at zero are looked at once for each extrapolation.
        if not stage:
            size = most
            for at in range(size):
                selected[at] = candidates[at]
        size, largest_move = _sweep(model, selected, size, coefs, change, targets, tolerance)
        if largest_move <= tolerance:
            return True
        for j in range(count):
            past[stage, j] = coefs[j]
        for i in range(n):
            past_changes[stage, i] = change[i]
        if stage == DEPTH and _combination(past, steps, R, shares):
            _extrapolate(model, past, past_changes, shares, coefs, change)
    return False


@wb.subroutine
def _candidates(model: Model, coefs: wb.FloatArray, out: wb.IntArray) -> int:
    """List the blocks that are selected or near it. Callers check all others against the exact gradient."""
    count = 0
    for block, lam in enumerate(model.lams):
        first, end = model.starts[block], model.starts[block + 1]
        near = length(model.neg_gradient, first, end) >= NEAR_ENTRY * derivative_in(model.P, 0, lam, 0.0)
        out[count] = block
        count += near or length(coefs, first, end) > 0
    return count


@wb.subroutine
def _sweep(
    model: Model,
    selected: wb.IntArray,
    count: int,
    coefs: wb.FloatArray,
    change: Single,
    spare: wb.FloatArray,
    tolerance: float,
) -> tuple[int, float]:
    """Update the first ``count`` selected blocks, and keep those that are not zero."""
    roots, starts, bounds, lams, P, neg_gradient = model
    kept, largest = 0, 0.0
    for block in selected[:count]:
        first, end, bound, lam = starts[block], starts[block + 1], bounds[block], lams[block]
        rows, own, gradient, targets = (
            roots[first:end],
            coefs[first:end],
            neg_gradient[first:end],
            spare[first:end],
        )
        products(rows, change, targets)
        size = factor = moved = 0.0
        for j in range(len(own)):
            targets[j] += gradient[j] + bound * own[j]
            size += targets[j] * targets[j]
        size = math.sqrt(size)
        # Rounding alone must not select a block.
        if size > derivative_in(P, 0, lam, 0.0) + (tolerance / 4 if lam else 0.0):
            factor = _shrinkage(P, lam, bound, size)
            selected[kept] = block
            kept += 1
        for j in range(len(own)):
            new = factor * targets[j]
            own[j], targets[j] = new, new - own[j]
            moved += targets[j] * targets[j]
        if moved:
            subtract(change, targets, rows)
            largest = max(largest, moved * bound * bound)
    return kept, math.sqrt(largest)


@wb.inlined
def products(rows: NDArray[Any], vector: NDArray[Any], out: wb.FloatArray) -> None:
    """out = rows @ vector, in their precision."""
    for quarter in range(len(rows) // 4):
        j = 4 * quarter
        out[j], out[j + 1], out[j + 2], out[j + 3] = dots(
            (rows[j], rows[j + 1], rows[j + 2], rows[j + 3]), vector
        )
    for j in range(len(rows) - len(rows) % 4, len(rows)):
        out[j] = dots((rows[j],), vector)[0]


@wb.inlined
def subtract(target: NDArray[Any], factors: wb.FloatArray, rows: NDArray[Any]) -> None:
    """target -= factors @ rows, in the precision of the rows."""
    real = rows.dtype.type
    for quarter in range(len(rows) // 4):
        j = 4 * quarter
        f0, f1, f2, f3 = real(factors[j]), real(factors[j + 1]), real(factors[j + 2]), real(factors[j + 3])
        if f0 or f1 or f2 or f3:
            r0, r1, r2, r3 = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            for i in range(len(target)):
                target[i] -= (f0 * r0[i] + f1 * r1[i]) + (f2 * r2[i] + f3 * r3[i])
    for j in range(len(rows) - len(rows) % 4, len(rows)):
        subtract_row(target, real(factors[j]), rows[j])


@wb.subroutine
def _combination(past: wb.FloatArray, steps: wb.FloatArray, R: wb.FloatArray, shares: wb.FloatArray) -> bool:
    """Find the shares, summing to 1, under which the latest steps most nearly cancel."""
    for a in range(DEPTH):
        for j in range(past.shape[1]):
            steps[a, j] = past[a + 1, j] - past[a, j]
        products(steps[: a + 1], steps[a], shares)
        forward(R, a, shares)
        pivot = shares[a] * (1 + ROUNDING**2)
        for b in range(a):
            R[b, a] = shares[b]
            pivot -= shares[b] * shares[b]
        if not pivot > 0:
            return False
        R[a, a] = math.sqrt(pivot)
    for a in range(DEPTH):
        shares[a] = 1.0
    forward(R, DEPTH, shares)
    total = dot(shares, shares)
    backward(R, DEPTH, shares, shares)
    for a in range(DEPTH):
        shares[a] /= total
    return True


@wb.subroutine
def _extrapolate(
    model: Model,
    past: wb.FloatArray,
    past_changes: Single,
    shares: wb.FloatArray,
    coefs: wb.FloatArray,
    change: Single,
) -> None:
    """Move to that combination of the latest sweeps, unless the objective rises by more than rounding."""
    _, starts, _, lams, P, neg_gradient = model
    trial, trial_change = past[0], past_changes[0]
    for j in range(len(coefs)):
        trial[j] = coefs[j]
    for i in range(len(change)):
        trial_change[i] = change[i]
    for a in range(DEPTH - 1):
        share, rounded = shares[a], np.float32(shares[a])
        for j in range(len(coefs)):
            trial[j] += share * (past[a + 1, j] - coefs[j])
        for i in range(len(change)):
            trial_change[i] += rounded * (past_changes[a + 1, i] - change[i])
    before = dots((change,), change)[0]
    rise = (dots((trial_change,), trial_change)[0] - before) / 2 - (
        dot(trial, neg_gradient) - dot(coefs, neg_gradient)
    )
    for block in range(len(lams)):
        first, end = starts[block], starts[block + 1]
        old, new = length(coefs, first, end), length(trial, first, end)
        if old or new:
            rise += value_between(P, lams[block], old, new)
    if rise <= ROUNDING * before:
        for j in range(len(coefs)):
            coefs[j] = trial[j]
        for i in range(len(change)):
            change[i] = trial_change[i]

"""Block coordinate descent on a quadratic model of the loss, with Anderson's extrapolation.

The model is known by its exact gradient at one point and by ``roots``, whose Gram matrix is its Hessian.
The roots are in single precision, which halves the work. They only ever multiply the move away from that
point, so their rounding is relative to the move, and a second call from the result removes it.

Block k has the coefficients ``starts[k]:starts[k + 1]``. ``P`` holds the pieces of a penalty whose
threshold is continuous.
"""

import math

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import dots
from workbench_plugins.solvers.kernels.linear_algebra import (
    backward,
    dot,
    forward,
    subtract_row,
    subtract_rows,
)
from workbench_plugins.solvers.kernels.pieces import derivative_in, slope_of, start_of, value_between

Single = NDArray[np.float32]

DEPTH = 5
"""Sweeps between extrapolations."""
PADDED_TO = 32
"""Rows of this length leave vectorised loops no remainder."""
FEWEST_SWEEPS = 200
"""With one more for each coefficient, about what a few Newton steps cost."""
ROUNDING = 1e-6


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
    for j in range(first, end):
        total += values[j] * values[j]
    return math.sqrt(total)


@wb.subroutine
def _best_length(P: wb.FloatArray, lam: float, curvature: float, neg_gradient: float) -> float:
    """The t that minimises curvature t^2 / 2 - neg_gradient t + p(t), given that it is above 0."""
    piece = 0
    while piece + 1 < P.shape[1]:
        end = start_of(P, piece + 1, lam)
        if curvature * end + derivative_in(P, piece, lam, end) > neg_gradient:
            break
        piece += 1
    return (neg_gradient - derivative_in(P, piece, lam, 0.0)) / (curvature + slope_of(P, piece, lam))


@wb.kernel
def descend(
    roots: Single,
    starts: wb.IntArray,
    bounds: wb.FloatArray,
    lams: wb.FloatArray,
    P: wb.FloatArray,
    neg_gradient: wb.FloatArray,
    origin: wb.FloatArray,
    coefs: wb.FloatArray,
    tolerance: float,
) -> bool:
    """Move ``coefs`` to the minimum, and say whether they settled. ``neg_gradient`` is that at ``origin``."""
    count, n = roots.shape
    every, moves, targets = np.arange(count), np.zeros(count, np.float32), np.zeros(count)
    # The latest sweeps' coefficients, and what they have added to the residuals since the origin.
    past, past_changes = np.zeros((DEPTH + 1, count)), np.zeros((DEPTH + 1, n), np.float32)
    change, selected = np.zeros(n, np.float32), np.zeros(len(lams), np.intp)
    steps, R, shares = np.zeros((DEPTH, count)), np.zeros((DEPTH, DEPTH)), np.zeros(DEPTH)
    for j in range(count):
        if coefs[j] != origin[j]:
            subtract_row(change, np.float32(coefs[j] - origin[j]), roots[j])

    for sweep in range(FEWEST_SWEEPS + count):
        stage, worst = sweep % (DEPTH + 1), 0.0
        for block in range(len(lams)):
            # Blocks at zero are looked at once for each extrapolation.
            if stage and not selected[block]:
                continue
            first, end, bound, lam = starts[block], starts[block + 1], bounds[block], lams[block]
            products(roots, first, end, change, targets)
            for j in range(first, end):
                targets[j] += neg_gradient[j] + bound * coefs[j]
            size, factor = length(targets, first, end), 0.0
            # Rounding alone must not select a block.
            if size > derivative_in(P, 0, lam, 0.0) + (tolerance / 4 if lam else 0.0):
                factor = _best_length(P, lam, bound, size) / size
            selected[block] = factor > 0
            moved = 0.0
            for j in range(first, end):
                move = factor * targets[j] - coefs[j]
                coefs[j], moves[j] = factor * targets[j], move
                moved += move * move
            if moved:
                subtract_rows(change, moves, roots, every[first:end])
                worst = max(worst, moved * bound * bound)
        if worst <= tolerance * tolerance:
            return True
        for j in range(count):
            past[stage, j] = coefs[j]
        for i in range(n):
            past_changes[stage, i] = change[i]
        if stage == DEPTH and _combination(past, steps, R, shares):
            _extrapolate(starts, lams, P, neg_gradient, past, past_changes, shares, coefs, change)
    return False


@wb.subroutine
def products(rows: Single, first: int, end: int, vector: Single, out: wb.FloatArray) -> None:
    """Of some rows with a vector, in either precision."""
    j = first
    while j + 4 <= end:
        out[j], out[j + 1], out[j + 2], out[j + 3] = dots(
            (rows[j], rows[j + 1], rows[j + 2], rows[j + 3]), vector
        )
        j += 4
    for rest in range(j, end):
        out[rest] = dot(vector, rows[rest])


@wb.subroutine
def _combination(past: wb.FloatArray, steps: wb.FloatArray, R: wb.FloatArray, shares: wb.FloatArray) -> bool:
    """Find the shares, summing to 1, under which the latest steps most nearly cancel."""
    for a in range(DEPTH):
        for j in range(past.shape[1]):
            steps[a, j] = past[a + 1, j] - past[a, j]
        products(steps, 0, a + 1, steps[a], shares)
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
    starts: wb.IntArray,
    lams: wb.FloatArray,
    P: wb.FloatArray,
    neg_gradient: wb.FloatArray,
    past: wb.FloatArray,
    past_changes: Single,
    shares: wb.FloatArray,
    coefs: wb.FloatArray,
    change: Single,
) -> None:
    """Move to that combination of the latest sweeps, unless the objective rises by more than rounding."""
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
    before = dot(change, change)
    rise = (dot(trial_change, trial_change) - before) / 2
    for block in range(len(lams)):
        first, end = starts[block], starts[block + 1]
        old, new = length(coefs, first, end), length(trial, first, end)
        if old or new:
            rise += value_between(P, lams[block], old, new)
            for j in range(first, end):
                rise -= neg_gradient[j] * (trial[j] - coefs[j])
    if rise <= ROUNDING * before:
        for j in range(len(coefs)):
            coefs[j] = trial[j]
        for i in range(len(change)):
            change[i] = trial_change[i]

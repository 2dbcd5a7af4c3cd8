"""The least-squares group lasso by Newton's method in the space of the rows.

With weighted residuals r, a selected block's coefficients are gamma Q'r, for some gamma > 0. So the n + k
equations ``y - r / w - sum(gamma Q Q'r) = 0`` and ``|Q'r| = lam`` settle a fit of k blocks, however many
columns they have. Their Jacobian is ``[[M, A], [A', 0]]``, where ``M = 1 / w + sum(gamma Q Q')``, and A has
a column Qu for each block, u being the direction of its coefficients.

M grows along the path almost in proportion to its trace, and A turns slowly. So one inverse, in single
precision, serves many lambdas. The equations themselves are evaluated exactly.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.vectors import Single, assign, length, products, subtract
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.lanes import add_multiples, dots
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY

MOST_STEPS, USUAL_STEPS = 24, 4
SMALLEST_PIVOT = 1e-5
SIZE, STALENESS = range(2)


class Inverse(NamedTuple):
    """Of the Jacobian. After the first n, each of its rows belongs to a selected block."""

    K: Single
    owners: wb.IntArray  # by row of K
    counts: wb.IntArray  # rows of K; steps that a fresh inverse would have saved
    trace: float  # M's, relative to that at the empty model


@wb.subroutine
def _add_outer(K: Single, v: Single, factor: float) -> None:
    for i in range(len(v)):
        add_multiples(K[i, : len(v)], (np.float32(factor * v[i]),), (v,))  # type: ignore[arg-type]


@wb.subroutine
def _add_block(inverse: Inverse, block: int, a: Single, spare: Single) -> bool:
    """With its column ``a`` of A. False if that depends on the others."""
    K, size = inverse.K, inverse.counts[SIZE]
    v = spare[:size]
    products(K[:size], a, v)
    pivot = dots((v,), a)[0]
    if size == len(K) or not pivot * inverse.trace > SMALLEST_PIVOT:
        return False
    _add_outer(K, v, -1 / np.float64(pivot))
    for i in range(size):
        K[size, i] = K[i, size] = v[i] / pivot
    K[size, size], inverse.owners[size], inverse.counts[SIZE] = -1 / pivot, block, size + 1
    return True


@wb.subroutine
def _remove_row(inverse: Inverse, row: int, spare: Single) -> None:
    """The last row takes its place."""
    K, last = inverse.K, inverse.counts[SIZE] - 1
    v = spare[: last + 1]
    assign(v, K[row])
    _add_outer(K, v, -1 / np.float64(v[row]))
    for i in range(last):
        K[row, i] = K[i, row] = K[last, last if i == row else i]
    inverse.owners[row], inverse.counts[SIZE] = inverse.owners[last], last


@wb.kernel
def row_space_path(
    rows: wb.FloatArray,
    y: wb.FloatArray,
    inverse_weights: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    inverse: Inverse,
    tolerance: float,
    values: wb.FloatArray,
    done: int,
) -> int:
    """As ``least_squares_path``, for the lasso on blocks that all have a positive weight but the first."""
    n, count = len(y), len(weights)
    # A fit is r, then each block's gamma times lambda.
    fits, by_block, by_row = np.zeros((HISTORY + 1, 1, n + count)), np.zeros((3, count)), np.zeros((2, n))
    past, fit, singles = fits[1:], fits[0], np.zeros((2, len(inverse.K)), np.float32)
    r, sizes, error, earlier = fit[0, :n], fit[0, n:], by_row[0], by_row[1]
    # ``bounds`` has each block's |Q'r|, or for one that stays at zero an upper bound on it.
    bounds, selected, last_sizes, right, step = by_block[0], by_block[1], by_block[2], singles[0], singles[1]
    for block in range(count):
        bounds[block] = math.inf
    for at in range(n, inverse.counts[SIZE]):
        selected[inverse.owners[at]] = 1
    known = done - done

    for row in range(len(lambdas)):
        coefs, lam, changed = values[row], lambdas[row], False
        if row < done:
            assign(error, y)
            subtract(error, coefs, rows)
            for i in range(n):
                r[i] = error[i] / inverse_weights[i]
            for block in range(1, count):
                sizes[block] = length(coefs, starts[block], starts[block + 1]) / weights[block]
        else:
            extrapolate(lambdas, row, known, past, fit)
            for block in range(count):
                sizes[block] = sizes[block] if last_sizes[block] else 0.0

        for steps in range(1, MOST_STEPS + 1 if row >= done else 0):
            for at in range(inverse.counts[SIZE] - 1, n - 1, -1):
                if sizes[inverse.owners[at]] < 0:
                    selected[inverse.owners[at]], changed = 0, True
                    _remove_row(inverse, at, step)
            moved = worst = unexplained = 0.0
            for i in range(n):
                moved += (r[i] - earlier[i]) * (r[i] - earlier[i]) * inverse_weights[i]
                earlier[i], error[i] = r[i], y[i] - r[i] * inverse_weights[i]
            moved, trace = math.sqrt(moved), 1.0
            for block in range(1, count):
                level, leaving = lam * weights[block], sizes[block] < 0
                bounds[block] += moved
                if not (selected[block] or sizes[block] or bounds[block] > level):
                    continue
                own, Q = coefs[starts[block] : starts[block + 1]], rows[starts[block] : starts[block + 1]]
                products(Q, r, own)
                bounds[block] = gradient = length(coefs, starts[block], starts[block + 1])
                sizes[block] = max(sizes[block], 0.0)
                worst = max(worst, abs(gradient - level) if sizes[block] else gradient - level)
                if not (selected[block] or leaving) and (
                    sizes[block] > 0 or gradient > level + tolerance / 4
                ):
                    for i in range(n):
                        right[i] = 0.0
                    for j in range(len(own)):
                        for i in range(n):
                            right[i] += own[j] / gradient * Q[j, i]
                    if not _add_block(inverse, block, right[:n], step):
                        return row
                    selected[block], changed = 1, True
                gamma = sizes[block] / lam
                trace += gamma * len(own) / n
                for j in range(len(own)):
                    own[j] = gamma * own[j] if gamma else 0.0
                subtract(error, own, Q)
            for i in range(n):
                unexplained += error[i] * error[i] / inverse_weights[i]
            # The blocks are orthonormal, so the error in the first equations adds at most its length.
            if worst + math.sqrt(unexplained) <= tolerance:
                break
            if steps == MOST_STEPS:
                return row

            size, growth = inverse.counts[SIZE], trace / inverse.trace
            for i in range(n):
                right[i] = error[i] / growth
            for at in range(n, size):
                right[at] = lam * weights[inverse.owners[at]] - bounds[inverse.owners[at]]
            products(inverse.K[:size], right[:size], step)
            for i in range(n):
                r[i] += step[i]
            for at in range(n, size):
                sizes[inverse.owners[at]] += growth * step[at] / weights[inverse.owners[at]]
            inverse.counts[STALENESS] += steps >= USUAL_STEPS
        # The path has a corner where a block enters or leaves.
        known = min(known + 1, 2 if changed else HISTORY)
        assign(past[row % HISTORY, 0], fit[0])
        assign(last_sizes, sizes)
    return len(lambdas)

"""The least-squares group lasso by Newton's method in the space of the rows.

With weighted residuals r, a selected block's coefficients are gamma Q'r, for some gamma > 0. So the n + k
equations ``y - r / w - sum(gamma Q Q'r) = 0`` and ``|Q'r| = lam`` settle a fit of k blocks, however many
columns they have. Their Jacobian is ``[[M, A'], [A, 0]]``, where ``M = 1 / w + sum(gamma Q Q')``, and A has
a row Qu for each block, u being the direction of its coefficients.

M grows along the path almost in proportion to its trace, and A turns slowly. So one factorisation, in single
precision, serves many lambdas. The equations are evaluated exactly at the last step of each lambda, which is
then the origin. Other steps need only their move from there, in single precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.blocks.kernels.factors import (
    PATIENCE,
    SELECTED,
    Factors,
    copy_rows,
    deselect,
    fill_direction,
    select,
    solve,
)
from workbench_plugins.blocks.kernels.outside import Outside, admit, set_size
from workbench_plugins.blocks.kernels.vectors import Single, assign, length, padded, products, subtract
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.lanes import dots
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY

MOST_STEPS, USUAL_STEPS = 24, 4
CELLS_AT_ONCE = 2_500
"""So many are still in the nearest cache when they are needed again."""
COEFS, NEG_GRADIENT = range(2)


class Blocks(NamedTuple):
    starts: wb.IntArray
    sizes: wb.FloatArray  # the length of the coefficients, over the block's weight
    lengths: wb.FloatArray  # of the gradient


@wb.subroutine
def _evaluate(
    rows: NDArray[Any],
    blocks: Blocks,
    lam: float,
    origin: wb.FloatArray,
    move: NDArray[Any],
    fit: wb.FloatArray,
    residuals: NDArray[Any],
    spare: NDArray[Any],
) -> None:
    """The ``fit`` after r's ``move`` from the origin, whose effect is added to the plain ``residuals``.

    It goes once through the rows, in their precision.
    """
    starts, sizes, lengths = blocks
    old_coefs, old_gradient, coefs, gradient = (
        origin[COEFS],
        origin[NEG_GRADIENT],
        fit[COEFS],
        fit[NEG_GRADIENT],
    )
    block, least = 1, CELLS_AT_ONCE // len(move)
    while block < len(starts) - 1:
        first, end = starts[block], block + 1
        while end < len(starts) - 1 and starts[end] - first < least:
            end += 1
        some, own = rows[first : starts[end]], spare[first:]
        products(some, move, own)
        for each in range(block, end):
            gamma, squares = sizes[each] / lam, 0.0
            for j in range(np.uintp(starts[each]), np.uintp(starts[each + 1])):
                gradient[j] = entry = old_gradient[j] + spare[j]
                coefs[j] = gamma * entry
                spare[j] = gamma * entry - old_coefs[j]
                squares += entry * entry
            lengths[each] = math.sqrt(squares)
        subtract(residuals, own, some)
        block = end


@wb.kernel
def row_space_path(
    rows: wb.FloatArray,
    single: Single,
    y: wb.FloatArray,
    inverse_weights: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    factors: Factors,
    tolerance: float,
    outside: Outside,
    values: wb.FloatArray,
    done: int,
) -> int:
    """As ``least_squares_path``, for the lasso on blocks that all have a positive weight but the first.

    ``single`` is room for the rows, padded. It returns how many fits are done, and stops early
    when new factors are due.
    """
    n, room, used = len(y), len(weights), set_size(outside, weights)
    # A point of the path is r over lambda, then the sizes.
    points, by_block, by_row = np.zeros((HISTORY + 1, 1, n + room)), np.zeros((3, room)), np.zeros((6, n))
    copy_rows(rows[: starts[used]], 1.0, single)
    fits, singles = np.zeros((4, 2, len(rows))), np.zeros((5, padded(max(single.shape))), np.float32)
    past, point, fit, origin, nothing = points[1:], points[0], fits[0], fits[1], fits[2]
    r, old_r, residuals, error = by_row[0], by_row[1], by_row[2], by_row[3]
    weighted, row_weights = by_row[4], by_row[5]
    for i in range(n):
        row_weights[i] = 1 / inverse_weights[i]
    sizes, lengths, selected, last_sizes = point[0, n:], by_block[0], by_block[1], by_block[2]
    # The first two are padded with zeros, as the rows of ``single`` are.
    move, change, step, spare = (
        singles[0, : single.shape[1]],
        singles[1, : single.shape[1]],
        singles[2],
        singles[3],
    )
    for at in range(factors.counts[SELECTED]):
        selected[factors.owners[at]] = 1
    known = done - done

    for row in range(len(lambdas)):
        lam, changed, exact, violation = lambdas[row], False, False, 0.0
        if row < done:
            assign(residuals, y)
            subtract(residuals, values[row], rows[: starts[used]])
            for i in range(n):
                old_r[i] = r[i] = residuals[i] * row_weights[i]
            for block in range(1, used):
                sizes[block] = length(values[row], starts[block], starts[block + 1]) / weights[block]
            assign(origin[COEFS], values[row])
            products(rows[: starts[used] if row == done - 1 else 0], r, origin[NEG_GRADIENT])
        else:
            if factors.counts[PATIENCE] < 0 and row > done:
                return row
            extrapolate(lambdas, row, known, past, point)
            for i in range(n):
                r[i] = lam * point[0, i]
            for block in range(used):
                sizes[block] = sizes[block] if last_sizes[block] else 0.0

        for steps in range(1, MOST_STEPS + 1 if row >= done else 0):
            end = starts[used]
            # Only the first step moves far.
            grown = (steps <= 2 or exact) and admit(outside, rows, starts, weights, r, row)
            used = set_size(outside, weights)
            copy_rows(rows[end : starts[used]], 1.0, single[end:])
            products(rows[end : starts[used]], old_r, origin[NEG_GRADIENT, end:])
            for at in range(factors.counts[SELECTED] - 1, -1, -1):
                if sizes[factors.owners[at]] < 0:
                    # It may not return before the next step.
                    selected[factors.owners[at]], changed = -steps, True
                    deselect(factors, at, singles[3:])
            trace = 0.0
            for block in range(1, used):
                sizes[block] = max(sizes[block], 0.0)
                trace += sizes[block] * (starts[block + 1] - starts[block])

            blocks = Blocks(starts[: used + 1], sizes, lengths)
            if exact:
                assign(residuals, y)
                assign(old_r, r)
                _evaluate(rows, blocks, lam, nothing, r, origin, residuals, fits[3, 0])
            else:
                for i in range(n):
                    move[i], change[i] = r[i] - old_r[i], 0.0
                _evaluate(single, blocks, lam, origin, move, fit, change, spare)
            worst, count, gradient = 0.0, factors.counts[SELECTED], (origin if exact else fit)[NEG_GRADIENT]
            for i in range(n):
                error[i] = residuals[i] - r[i] * inverse_weights[i] + (0.0 if exact else change[i])
                weighted[i] = error[i] * row_weights[i]
            for block in range(1, used):
                excess = lengths[block] - lam * weights[block]
                worst = max(worst, abs(excess) if sizes[block] else excess)
                if selected[block] > 0 or selected[block] == -steps:
                    continue
                selected[block] = sizes[block] > 0 or excess > tolerance / 4
                if selected[block]:
                    if count + 1 == n:
                        return row
                    own = rows[starts[block] : starts[block + 1]]
                    fill_direction(own, gradient[starts[block] :], factors.B[count])
                    factors.owners[count], count, changed = block, count + 1, True
            if count > factors.counts[SELECTED] and not select(factors, count, spare):
                return row
            # The blocks are orthonormal, so the error in the first equations adds at most its length.
            before, violation = violation, worst + math.sqrt(dots((error,), weighted)[0])
            if violation <= tolerance and exact and not grown:
                assign(values[row, : starts[used]], origin[COEFS])
                break
            if steps == MOST_STEPS or not violation < math.inf:
                return row
            exact = violation * min(violation / before, 0.1 if steps == 1 else 1.0) <= tolerance

            growth = (1 + trace / (lam * n)) / factors.trace
            for i in range(n):
                move[i] = error[i] / growth
            for at in range(count):
                step[at] = lam * weights[factors.owners[at]] - lengths[factors.owners[at]]
            solve(factors, move[:n], step, spare)
            for i in range(n):
                r[i] += move[i]
            for at in range(count):
                sizes[factors.owners[at]] += growth * step[at] / weights[factors.owners[at]]
            factors.counts[PATIENCE] -= steps >= USUAL_STEPS
        # The path has a corner where a block enters or leaves.
        known = min(known + 1, 2 if changed else HISTORY)
        for i in range(n):
            point[0, i] = r[i] / lam
        assign(past[row % HISTORY, 0], point[0])
        assign(last_sizes, sizes)
    return len(lambdas)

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
from functools import partial
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.factors import (
    PATIENCE,
    SELECTED,
    Factors,
    deselect,
    fill_direction,
    select,
    solve,
)
from workbench_plugins.solvers.kernels.design import size_of, span
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.vectors import (
    ZERO,
    Reals,
    Single,
    assign,
    clear,
    dot,
    pasted,
    products,
    subtract,
    weighted_squares,
)
from workbench_plugins.solvers.padding import padded_zeros

MOST_STEPS, USUAL_STEPS, HISTORY = 24, 4, 3
PRESENT, ORIGIN, ZEROS, UNUSED = range(4)
"""The ``fits``, each of which has the two rows below."""
COEFS, NEG_GRADIENT = range(2)
MOVE, CHANGE, STEP, SPARE = range(4)
"""The rows of ``singles``. Two go by observation and are padded with zeros, and the last two are spare."""


class GroupLasso(NamedTuple):
    """The first block is the intercept's, and stays at zero. All others have a positive weight."""

    rows: wb.FloatArray  # padded
    single: Single  # their copy
    y: wb.FloatArray
    row_weights: wb.FloatArray
    starts: wb.IntArray
    weights: wb.FloatArray
    tolerance: float


class Work(NamedTuple):
    r: wb.FloatArray
    sizes: wb.FloatArray  # by block: the length of its coefficients, over its weight
    lengths: wb.FloatArray  # by block: that of its gradient. If it is not selected, an upper bound
    selected: wb.IntArray  # by block: 1 if the factors have it; minus the step at which it left; or 0
    fits: wb.FloatArray
    origin_r: wb.FloatArray
    origin_residuals: wb.FloatArray  # y less the fit
    bounded_r: wb.FloatArray  # at which the bounds hold
    error: wb.FloatArray  # of the first n equations
    singles: Single
    points: wb.FloatArray  # r over lambda, then the sizes: a guess, then the latest fits


def new_work(problem: GroupLasso) -> Work:
    count, n, blocks = len(problem.rows), len(problem.y), len(problem.weights)
    r, origin_r, origin_residuals, bounded_r, error = padded_zeros(5, n)[:, :n]
    (sizes, lengths), selected, fits = (
        np.zeros((2, blocks)),
        np.zeros(blocks, np.intp),
        np.zeros((4, 2, count)),
    )
    singles, points = padded_zeros(5, max(count, n), np.float32), np.zeros((HISTORY + 1, n + blocks))
    return Work(
        r, sizes, lengths, selected, fits, origin_r, origin_residuals, bounded_r, error, singles, points
    )


@partial(wb.kernel, makes_arrays=False)
def row_space_path(
    problem: GroupLasso,
    factors: Factors,
    work: Work,
    lambdas: wb.FloatArray,
    values: wb.FloatArray,
    residuals: wb.FloatArray,
    given: int,
) -> int:
    """Fill the ``values`` after those given, and their r, until new factors are due. Returns its end."""
    n, guess, past, known = len(problem.y), work.points[0], work.points[1:], ZERO
    for block in range(len(work.selected)):
        work.selected[block] = 0
    for block in factors.owners[: factors.counts[SELECTED]]:
        work.selected[block] = 1
    for row, lam in enumerate(lambdas):
        has_corner = False
        if row < given:
            _start_from(problem, work, values[row], residuals[row], row == given - 1)
        elif factors.counts[PATIENCE] < 0 and row > given:
            return row
        else:
            extrapolate(lambdas, row, known, past, guess)
            for i in range(n):
                work.r[i] = lam * guess[i]
            for block in range(len(work.sizes)):
                work.sizes[block] = guess[n + block] if work.sizes[block] else 0.0
            converged, has_corner = _solve(problem, factors, work, lam)
            if not converged:
                return row
            assign(values[row], work.fits[ORIGIN, COEFS])
            assign(residuals[row], work.r)
            for block in range(len(work.sizes)):
                work.selected[block] = max(work.selected[block], 0)
        known, point = min(known + 1, 2 if has_corner else HISTORY), past[row % HISTORY]
        for i in range(n):
            point[i] = work.r[i] / lam
        assign(point[n:], work.sizes)
    return len(lambdas)


@wb.subroutine
def _start_from(
    problem: GroupLasso, work: Work, coefs: wb.FloatArray, r: wb.FloatArray, as_origin: bool
) -> None:
    for i in range(len(r)):
        work.origin_r[i] = work.r[i] = r[i]
        work.origin_residuals[i] = r[i] / problem.row_weights[i]
    for block in range(1, len(work.sizes)):
        work.sizes[block] = size_of(problem.starts, block, coefs) / problem.weights[block]
    if as_origin:
        assign(work.fits[ORIGIN, COEFS], coefs)
        assign(work.bounded_r, work.r)
        products(problem.rows, work.r, work.fits[ORIGIN, NEG_GRADIENT])
        for block in range(1, len(work.sizes)):
            work.lengths[block] = size_of(problem.starts, block, work.fits[ORIGIN, NEG_GRADIENT])


@wb.inlined
def _solve(problem: GroupLasso, factors: Factors, work: Work, lam: float) -> tuple[bool, bool]:
    """Whether the steps converged, and whether a block entered or left."""
    has_corner, exact, violation = False, False, 0.0
    for steps in range(1, MOST_STEPS + 1):
        has_corner |= _drop_negative(factors, work, steps)
        if steps <= 2 or exact:
            count = _list_joining(problem, factors, work, lam, steps)
            has_corner |= count > factors.counts[SELECTED]
            if count == len(work.r) or not select(factors, count, work.singles[SPARE]):
                break
        before, violation = violation, _evaluate(problem, work, lam, exact)
        if not violation < math.inf:
            break
        if exact and violation <= problem.tolerance:
            return True, has_corner
        # The next evaluation is exact if it is likely to be the last.
        exact = violation * min(violation / before, 0.1 if steps == 1 else 1.0) <= problem.tolerance
        _newton_step(problem, factors, work, lam)
        factors.counts[PATIENCE] -= steps >= USUAL_STEPS
    return False, has_corner


@wb.subroutine
def _drop_negative(factors: Factors, work: Work, step: int) -> bool:
    """Take the blocks of negative size out of the factors. They may not return before the next step."""
    count = factors.counts[SELECTED]
    for at in range(count - 1, -1, -1):
        if work.sizes[factors.owners[at]] < 0:
            work.selected[factors.owners[at]], work.lengths[factors.owners[at]] = -step, math.inf
            deselect(factors, at, work.singles[SPARE:])
    for block in range(len(work.sizes)):
        work.sizes[block] = max(work.sizes[block], 0.0)
    return bool(factors.counts[SELECTED] < count)


@wb.subroutine
def _evaluate(problem: GroupLasso, work: Work, lam: float, exact: bool) -> float:
    """The violation at the present r and sizes, which become the origin if ``exact``."""
    r, width, (fit, origin) = work.r, problem.single.shape[1], (work.fits[PRESENT], work.fits[ORIGIN])
    move, change = work.singles[MOVE, :width], work.singles[CHANGE, :width]
    clear(change)
    if exact:
        assign(work.origin_residuals, problem.y)
        assign(work.origin_r, r)
        _pass(
            problem.rows,
            problem.starts,
            work,
            lam,
            work.fits[ZEROS],
            r,
            origin,
            work.origin_residuals,
            work.fits[UNUSED, COEFS],
        )
    else:
        for i in range(len(r)):
            move[i] = r[i] - work.origin_r[i]
        _pass(problem.single, problem.starts, work, lam, origin, move, fit, change, work.singles[SPARE])
    for i in range(len(r)):
        work.error[i] = work.origin_residuals[i] + change[i] - r[i] / problem.row_weights[i]
    worst = 0.0
    for block in range(1, len(work.sizes)):
        excess = work.lengths[block] - lam * problem.weights[block]
        if exact or work.selected[block] > 0:
            worst = max(worst, abs(excess) if work.sizes[block] else excess)
    # The blocks are orthonormal, so the error in the first equations adds at most its length.
    return worst + math.sqrt(weighted_squares(problem.row_weights, work.error))


@pasted
def _pass(
    rows: Reals,
    starts: wb.IntArray,
    work: Work,
    lam: float,
    origin: wb.FloatArray,
    move: Reals,
    fit: wb.FloatArray,
    residuals: Reals,
    spare: Reals,
) -> None:
    """The ``fit`` after r's ``move`` from the origin, whose effect is added to the plain ``residuals``.

    It goes once through the rows of the blocks that are selected or were at the origin, in their precision.
    """
    for block in range(1, len(starts) - 1):
        first, end = span(starts, block)
        if work.selected[block] <= 0 and not size_of(starts, block, origin[COEFS]):
            for j in range(first, end):
                fit[COEFS, j] = 0.0
            continue
        gamma, squares = work.sizes[block] / lam, 0.0
        products(rows[first:end], move, spare[first:])
        for j in range(first, end):
            fit[NEG_GRADIENT, j] = entry = origin[NEG_GRADIENT, j] + spare[j]
            fit[COEFS, j] = gamma * entry
            spare[j] = gamma * entry - origin[COEFS, j]
            squares += entry * entry
        if work.selected[block] > 0:
            work.lengths[block] = math.sqrt(squares)
        subtract(residuals, spare[first:], rows[first:end])


@wb.subroutine
def _list_joining(problem: GroupLasso, factors: Factors, work: Work, lam: float, step: int) -> int:
    """Put the rows of A of the blocks that should enter after those of B. Returns how many there are in all.

    A block is orthonormal, so its gradient moves no further than r does. Most need not be looked at.
    """
    count: int = factors.counts[SELECTED]
    factor, distance = _move_since_bounds(problem, work)
    gradient = work.fits[PRESENT, NEG_GRADIENT]
    for block in range(1, len(work.sizes)):
        if work.selected[block] > 0:
            continue
        (first, end), level = span(problem.starts, block), lam * problem.weights[block]
        work.lengths[block] = factor * work.lengths[block] + distance
        if work.lengths[block] > level or work.sizes[block]:
            products(problem.rows[first:end], work.r, gradient[first:])
            work.lengths[block] = size_of(problem.starts, block, gradient)
        is_wanted = work.sizes[block] > 0 or work.lengths[block] > level + problem.tolerance / 4
        if is_wanted and work.selected[block] != -step and count < len(work.r):
            products(problem.rows[first:end], work.origin_r, work.fits[ORIGIN, NEG_GRADIENT, first:])
            fill_direction(problem.rows[first:end], gradient[first:], factors.B[count])
            work.selected[block], factors.owners[count] = 1, block
            count += 1
    return count


@wb.subroutine
def _move_since_bounds(problem: GroupLasso, work: Work) -> tuple[float, float]:
    """r is this multiple of ``bounded_r``, plus a rest of this length. It then takes that one's place."""
    r, old = work.r, work.bounded_r
    factor = max(dot(r, old) / (dot(old, old) + 1e-300), 1e-9)
    for i in range(len(r)):
        work.error[i], old[i] = (r[i] - factor * old[i]) / problem.row_weights[i], r[i]
    return factor, math.sqrt(weighted_squares(problem.row_weights, work.error))


@wb.subroutine
def _newton_step(problem: GroupLasso, factors: Factors, work: Work, lam: float) -> None:
    n, owners, trace = len(work.r), factors.owners[: factors.counts[SELECTED]], 0.0
    move, step = work.singles[MOVE, :n], work.singles[STEP]
    for at, block in enumerate(owners):
        trace += work.sizes[block] * (problem.starts[block + 1] - problem.starts[block])
        step[at] = lam * problem.weights[block] - work.lengths[block]
    growth = (1 + trace / (lam * n)) / factors.trace
    for i in range(n):
        move[i] = work.error[i] / growth
    solve(factors, move, step, work.singles[SPARE])
    for i in range(n):
        work.r[i] += move[i]
    for at, block in enumerate(owners):
        work.sizes[block] += growth * step[at] / problem.weights[block]

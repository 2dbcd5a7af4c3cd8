"""A logistic, Poisson or Cox path over orthonormal blocks, by proximal Newton steps.

A non-convex penalty gives each step its tangents, the "slopes". Rescaled by the curvature it has no
objective, so steps are judged by their "gain": the unbalanced gradient times the step.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.fits import largest_violation, predict, remember
from workbench_plugins.blocks.kernels.model import MEMBERS, Hessian, drop_members, new_model
from workbench_plugins.blocks.kernels.outside import (
    Outside,
    admit,
    admit_in_advance,
    extend_past,
    remember_residuals,
    set_size,
)
from workbench_plugins.blocks.kernels.penalty import entry_size, slope_at
from workbench_plugins.blocks.kernels.sweeps import minimise
from workbench_plugins.blocks.kernels.vectors import (
    assign,
    fill_mean_squares,
    inner,
    length,
    products,
    subtract,
)
from workbench_plugins.solvers.kernels.anderson import DEPTH, accelerate
from workbench_plugins.solvers.kernels.likelihood import CoxWork, Likelihood, evaluate, row_curvatures
from workbench_plugins.solvers.kernels.linear_algebra import dot
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY, SMOOTH_STEPS
from workbench_plugins.solvers.kernels.rescaled import COX_STEPS, REACH

MOST_STEPS, MOST_TRIALS = 2000, 30
REDUCTION, COSTLY_REDUCTION = 0.003, 0.02
"""Of the violation, by a step's sweeps: with a Gram matrix, and without. The model is seldom truer."""
PLACES_PER_STEP = 16
"""A Gram matrix costs a step for this many of its rows."""
LEAST_DAMPING = 1e-5
DRIFT = 0.3
"""The Hessian is renewed once the rows' curvatures have changed by this share of their sum."""
COEFS, NEG_GRADIENT, V, SLOPES = range(4)
"""The rows of a fit. The last two go by block."""
ETA, RESIDUAL, CURVATURE = 0, 2, 3
"""The rows of a point, which go by observation. The last two are weighted."""


class Blocks(NamedTuple):
    starts: wb.IntArray
    lams: wb.FloatArray
    P: wb.FloatArray
    mean_squares: wb.FloatArray  # with no rows unless the curvature rescales the penalty


@wb.subroutine
def _set_slopes(blocks: Blocks, fit: wb.FloatArray, coefs: wb.FloatArray) -> None:
    for block, lam in enumerate(blocks.lams):
        size = length(coefs, blocks.starts[block], blocks.starts[block + 1])
        fit[SLOPES, block] = slope_at(blocks.P, lam, max(fit[V, block], 0.0) * size)


@wb.subroutine
def _evaluate(
    loss: Likelihood, cox: CoxWork | None, blocks: Blocks, fit: wb.FloatArray, point: wb.FloatArray
) -> None:
    """Complete a fit from its coefficients, and fill its ``point``."""
    starts, coefs, curvature = blocks.starts, fit[COEFS], point[CURVATURE]
    # The blocks at zero are passed over, so their sum with the offset is made here.
    rows = loss.Z[: starts[-1]]
    for j in range(len(rows)):
        fit[NEG_GRADIENT, j] = -coefs[j]
    assign(curvature, loss.offset)
    subtract(curvature, fit[NEG_GRADIENT], rows)
    summed = Likelihood(loss.Z, loss.y, loss.weights, curvature, loss.logit)
    evaluate(summed, cox, starts[:0], coefs, point, coefs)
    products(rows, point[RESIDUAL], fit[NEG_GRADIENT])
    row_curvatures(loss, cox, point, curvature)
    for block in range(len(blocks.lams)):
        rescaled = len(blocks.mean_squares) > 0 and length(coefs, starts[block], starts[block + 1]) > 0
        fit[V, block] = dot(curvature, blocks.mean_squares[block]) if rescaled else 1.0
    _set_slopes(blocks, fit, coefs)


@wb.subroutine
def _take_hessian(
    hessian: Hessian, weights: wb.FloatArray, events: wb.FloatArray, point: wb.FloatArray, damping: float
) -> None:
    """``damping`` is added to each row's curvature.

    Cox's Hessian is a sum of covariances within nested risk sets.

    Welford's recurrence makes each of those a sum of squares about running means, so that one root serves
    them all. With Efron's ties it is only close.
    """
    for i in range(len(weights)):
        hessian.scale[i] = math.sqrt(point[CURVATURE, i] + damping * weights[i])
    top, total = -math.inf, 0.0
    for at, i in enumerate(hessian.order):
        eta, expected = point[ETA, i], max(events[i] - point[RESIDUAL, i], 0.0)
        # Risks are relative to the largest so far.
        ratio, rises = math.exp(-abs(eta - top)), eta > top
        before, risk = (total * ratio, weights[i]) if rises else (total, weights[i] * ratio)
        top, total = max(top, eta), before + risk
        hessian.shares[at], hessian.scale[at] = (
            risk / total,
            math.sqrt(expected * before / total + damping * weights[i]),
        )


@wb.subroutine
def _has_drifted(old: wb.FloatArray, new: wb.FloatArray) -> bool:
    excess = 0.0
    for i in range(len(old)):
        excess += abs(new[i] - old[i]) - DRIFT * new[i]
    return excess > 0


@wb.subroutine
def _gain(starts: wb.IntArray, fit: wb.FloatArray, step: wb.FloatArray, side: float) -> float:
    """At zero, ``side`` is 1 when leaving and -1 when arriving."""
    total = dot(step, fit[NEG_GRADIENT])
    for block in range(len(starts) - 1):
        first, end = starts[block], starts[block + 1]
        size = length(fit[COEFS], first, end)
        growth = inner(fit[COEFS], step, first, end) / size if size else side * length(step, first, end)
        total -= fit[SLOPES, block] * growth
    return total


@wb.subroutine
def _same_blocks(starts: wb.IntArray, coefs: wb.FloatArray, target: wb.FloatArray) -> bool:
    """Whether no block enters, leaves or turns round."""
    for block in range(len(starts) - 1):
        first, end = starts[block], starts[block + 1]
        used = length(coefs, first, end) + length(target, first, end) > 0
        if used and block and not inner(coefs, target, first, end) > 0:
            return False
    return True


@wb.subroutine
def _stop_at_zero(blocks: Blocks, coefs: wb.FloatArray, step: wb.FloatArray) -> bool:
    """Shorten the step to where the first block reaches zero, and say whether one does."""
    starts, share, blocker = blocks.starts, 1.0, -1
    for block in range(len(blocks.lams)):
        first, end = starts[block], starts[block + 1]
        squares, inward = inner(coefs, coefs, first, end), -inner(coefs, step, first, end)
        if blocks.lams[block] and share * inward > squares:
            share, blocker = squares / inward, block
    for j in range(len(step) if blocker >= 0 else 0):
        step[j] = -coefs[j] if starts[blocker] <= j < starts[blocker + 1] else share * step[j]
    return blocker >= 0


@wb.subroutine
def _offer_jump(blocks: Blocks, fit: wb.FloatArray, offered: wb.FloatArray, tolerance: float) -> bool:
    """Give the block that would jump furthest from zero the slope that it would have there.

    A jump can change the curvature that called for it, so each block is ``offered`` one for each lambda.
    """
    chosen, furthest = -1, 0.0
    for block, lam in enumerate(blocks.lams):
        first, end = blocks.starts[block], blocks.starts[block + 1]
        if offered[block] != lam and not length(fit[COEFS], first, end):
            size = entry_size(blocks.P, lam, length(fit[NEG_GRADIENT], first, end) - tolerance)
            if size > furthest:
                chosen, furthest = block, size
    if chosen >= 0:
        offered[chosen] = blocks.lams[chosen]
        fit[SLOPES, chosen] = slope_at(blocks.P, blocks.lams[chosen], furthest)
    return chosen >= 0


@wb.subroutine
def _in_reach(old: wb.FloatArray, new: wb.FloatArray) -> bool:
    """Where classes separate, the loss cannot stop a wild step."""
    widest, near = 0.0, True
    for eta in old:
        widest = max(widest, abs(eta))
    for i in range(len(old)):
        near &= abs(new[i] - old[i]) <= REACH * (1 + (abs(old[i]) + widest / 5) / 30)
    return near


@wb.subroutine
def _search(
    loss: Likelihood,
    cox: CoxWork | None,
    blocks: Blocks,
    fit: wb.FloatArray,
    point: wb.FloatArray,
    step: wb.FloatArray,
    first: float,
    trial: wb.FloatArray,
    moved: wb.FloatArray,
) -> float:
    """The share of the step that ``trial`` and ``moved`` are left at, or 0 if none will do.

    It is the secant method, from the ``first`` gain to where that vanishes. Only gross misses are corrected.
    """
    share, low, high, at_low, at_high = 1.0, 0.0, math.inf, abs(first), 0.0
    for tried in range(MOST_TRIALS):
        for j in range(len(step)):
            trial[COEFS, j] = fit[COEFS, j] + share * step[j]
        _evaluate(loss, cox, blocks, trial, moved)
        gain = _gain(blocks.starts, trial, step, -1.0)
        if not _in_reach(point[ETA], moved[ETA]):
            share /= 4
            continue
        if not gain >= -abs(first) / 2:
            high, at_high = share, gain
        elif high < math.inf and gain > 0.9 * abs(first) and tried < MOST_TRIALS / 2:
            low, at_low = share, gain
        else:
            return share
        share = low + (high - low) * min(0.9, max(0.25, at_low / (at_low - at_high)))
    return 0.0


@wb.kernel
def likelihood_path(
    rows: wb.FloatArray,
    y: wb.FloatArray,
    row_weights: wb.FloatArray,
    offset: wb.FloatArray,
    logit: bool,
    cox: CoxWork | None,
    events: wb.FloatArray,
    mean_squares: wb.FloatArray,
    all_starts: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    P: wb.FloatArray,
    convex: bool,
    jumps: bool,
    lasso: wb.FloatArray,
    tolerance: float,
    outside: Outside,
    values: wb.FloatArray,
    done: int,
) -> int:
    """As ``least_squares_path``. It returns how many fits are done, which is all unless the steps stall.

    ``events`` is Cox's status times the weights, and ``lasso`` has the lasso's pieces.
    """
    count, n = rows.shape
    loss, order = Likelihood(rows, y, row_weights, offset, logit), all_starts[:0]
    if cox is not None:
        order = np.empty(len(cox.sets.order), np.intp)
        for at in range(len(order)):
            order[at] = cox.sets.order[at]
    hessian, model, work = new_model(rows, all_starts, order)
    fits, points, vectors = np.zeros((HISTORY + 3, 4, count)), np.empty((3, 4, n)), np.zeros((5, count))
    fit, trial, guess, past, point, moved = fits[0], fits[1], fits[2], fits[3:], points[0], points[1]
    scale, offered, at_hessian = vectors[2], vectors[4], points[2, CURVATURE]
    starts, memory = all_starts[:1], np.zeros((DEPTH + 1, 2, count))
    for j in range(count):
        scale[j] = 1.0
    # ``staleness`` is the number of steps lost to an old Hessian.
    staleness, damping, known = math.inf, 0.0, done - done

    for row in range(len(lambdas)):
        if row < done:
            assign(fit[COEFS], values[row])
        elif known:
            admit_in_advance(outside, rows, all_starts, weights, lambdas, row, known if convex else 1)
        steps, remembered, stretch, renewed = 0, done - done, 1.0, True
        while steps < MOST_STEPS:
            if renewed:
                # Lambda has changed, or the set has grown.
                old, used, renewed = len(starts) - 1, set_size(outside, weights), False
                starts, lams, count = all_starts[: used + 1], vectors[3, :used], all_starts[used]
                target, step = vectors[0, :count], vectors[1, :count]
                blocks = Blocks(starts, lams, P, mean_squares)
                for block in range(used):
                    lams[block] = lambdas[row] * weights[block]
                if used > old and len(mean_squares):
                    fill_mean_squares(rows, starts[old:], row_weights, mean_squares[old:used])
                if used > old and old:
                    extend_past(outside, rows[starts[old] : count], starts[old], past)
                if used > old or row < done:
                    _evaluate(loss, cox, blocks, fit, point)
                _set_slopes(blocks, fit, fit[COEFS])
                worst = largest_violation(starts, fit[SLOPES], lasso, fit)
            if row < done:
                break
            offering = worst <= tolerance
            if offering and admit(outside, rows, all_starts, weights, point[RESIDUAL], row):
                renewed, remembered = True, 0
                continue
            if offering and not (jumps and _offer_jump(blocks, fit, offered, tolerance)):
                break
            places = model.starts[model.counts[MEMBERS]]
            has_gram = places <= len(model.gram)
            price, reduction = (
                (1 + places / PLACES_PER_STEP, REDUCTION) if has_gram else (1.0, COSTLY_REDUCTION)
            )
            if staleness == math.inf or (steps == 0 and staleness > price):
                _take_hessian(hessian, row_weights, events, point, damping)
                assign(at_hessian, point[CURVATURE])
                drop_members(model)
                staleness, remembered = 0.0, 0
            guessing, origin = steps == 0 and known > 1 and not offering, fit
            assign(target, fit[COEFS])
            if guessing:
                predict(starts, lambdas, row, known, past, guess, target)
                _set_slopes(blocks, guess, target)
                origin = guess
            if convex:
                minimise(hessian, model, work, lams, P, convex, origin, target, tolerance / 2, reduction)
            else:
                slopes = origin[SLOPES, : len(lams)]
                minimise(
                    hessian, model, work, slopes, lasso, not convex, origin, target, tolerance / 2, reduction
                )
            steps += 1

            for j in range(count):
                step[j] = target[j] - fit[COEFS, j]
            if guessing or not _same_blocks(starts, fit[COEFS], target):
                remembered = 0
            else:
                remembered = accelerate(target, step, scale, memory, remembered)
                for j in range(count):
                    target[j] -= fit[COEFS, j]
                # Acceleration also leads back to unstable fits, or to a zero that a block is leaving.
                # Plain steps go on from those, and need stretching.
                forward = remembered > 1 and _gain(starts, fit, target, 1.0) > 0
                forward = forward and not _stop_at_zero(blocks, fit[COEFS], target)
                for j in range(count):
                    step[j] = target[j] if forward else stretch * step[j]
                _stop_at_zero(blocks, fit[COEFS], step)
            first = _gain(starts, fit, step, 1.0)
            if (guessing or offering) and not first > 0:
                _set_slopes(blocks, fit, fit[COEFS])
                continue

            share = _search(loss, cox, blocks, fit, point, step, first, trial, moved)
            if not share:
                # The Hessian is too near singular for its precision.
                damping, staleness = max(100 * damping, LEAST_DAMPING), math.inf
                if damping > 1:
                    break
                continue
            damping /= 4
            short = share == 1 and not guessing and _gain(starts, trial, step, -1.0) > first / 2
            stretch = 2 * stretch if short else 1.0
            fit, trial, point, moved = trial, fit, moved, point
            before, worst = worst, largest_violation(starts, fit[SLOPES], lasso, fit)
            staleness += 1.0 if steps > 2 else 0.01
            slow = convex and worst > before / 2 and not guessing
            stale = staleness > (max(price, SMOOTH_STEPS) if cox is None else COX_STEPS)
            if slow or stale or _has_drifted(at_hessian, point[CURVATURE]):
                staleness = math.inf
        assign(values[row], fit[COEFS])
        if row >= done and not (worst <= tolerance and steps < MOST_STEPS):
            return row
        remember_residuals(outside, row, point[RESIDUAL])
        known = remember(
            starts, lambdas, row, known if convex or steps <= SMOOTH_STEPS else 0, convex, fit, past
        )
    return len(lambdas)

"""A likelihood's path with ``g_j = sgn(b_j) p'(v_j |b_j|)``, v being the loss's curvature at b itself.

Since v moves with b, no objective is minimised, and holding v fixed for a step cycles where classes nearly
separate. So each step is a Newton step of the weighted lasso whose weights, the "slopes", are the penalty's
present derivatives. The steps are accelerated, and a search along each one undoes any overshoot.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.anderson import DEPTH, accelerate
from workbench_plugins.solvers.kernels.descent import unpack
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.forms import best_size, derivative_at
from workbench_plugins.solvers.kernels.lanes import moments
from workbench_plugins.solvers.kernels.likelihood import (
    CoxWork,
    Likelihood,
    fill_point,
    loss_change,
    row_curvatures,
)
from workbench_plugins.solvers.kernels.quadratic_model import (
    HISTORY,
    SMOOTH_STEPS,
    Model,
    add_violators,
    complete_gradient,
    model_step,
    renew,
    unpack_model,
    worst_violation,
)

MOST_STEPS, MOST_TRIALS = 3000, 20
REACH = 4.0
DRIFT = 1.3
"""The Hessian is renewed once its diagonal is off by this factor."""
COX_STEPS = 4
"""Or after this many steps: where events are nearly in order, Cox's changes while its diagonal does not."""


class Trial(NamedTuple):
    """A point whose coefficients and gradient are in ``model.b`` and ``model.g``, by position."""

    step: wb.FloatArray
    diagonal: wb.FloatArray  # of the Hessian there; 0 for a variable at zero
    slopes: wb.FloatArray
    curvature: wb.FloatArray  # by row


@wb.subroutine
def _slope(P: wb.FloatArray, lam: float, w: float, t: float) -> float:
    return w if w == 0 or w == math.inf else derivative_at(P, lam * w, t)


@wb.subroutine
def _gain(b: float, g: float, slope: float, step: float, side: float) -> float:
    """The unbalanced gradient times the step. At zero, ``side`` is 1 when leaving and -1 when arriving."""
    return (g - math.copysign(slope, b if b != 0 else side * step)) * step if step != 0 else 0.0


@wb.subroutine
def _gain_at_start(now: wb.FloatArray, members: wb.IntArray, step: wb.FloatArray) -> float:
    total = 0.0
    for at, j in enumerate(members):
        total += _gain(now[0, j], now[1, j], now[2, j], step[at], 1.0)
    return total


@wb.subroutine
def _try(
    loss: Likelihood,
    cox: CoxWork | None,
    spread: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    model: Model,
    trial: Trial,
    point: wb.FloatArray,
) -> float:
    """Evaluate the trial, filling ``point`` with its rows' values. Returns the gain along its step there."""
    Z, members, last = loss.Z, model.members[: model.counts[0]], model.counts[0] - 1
    fill_point(loss, cox, members, model.b, point, last - last, len(loss.y))
    row_curvatures(loss, cox, point, trial.curvature)
    for at in range(last - last % 4, -1, -4):
        j1, j2, j3 = members[min(at + 1, last)], members[min(at + 2, last)], members[min(at + 3, last)]
        found = moments((Z[members[at]], Z[j1], Z[j2], Z[j3]), (point[2], trial.curvature))
        for k in range(4):
            if at + k <= last:
                model.g[at + k], trial.diagonal[at + k] = found[k], found[4 + k] if model.b[at + k] else 0.0
    total = 0.0
    for at, j in enumerate(members):
        trial.slopes[at] = _slope(P, lam, w[j], trial.diagonal[at] / spread[j] ** 2 * abs(model.b[at]))
        total += _gain(model.b[at], model.g[at], trial.slopes[at], trial.step[at], -1.0)
    return total


@wb.subroutine
def _choose_step(
    now: wb.FloatArray, model: Model, trial: Trial, memory: wb.FloatArray, remembered: int, stretch: float
) -> int:
    """From the model's minimiser to ``trial.step``. Returns how many rows of ``memory`` are now in use."""
    count, step = model.counts[0], trial.step
    members, same_signs = model.members[:count], True
    for at, j in enumerate(members):
        step[at] = model.b[at] - now[0, j]
        same_signs &= model.w[at] == 0 or np.sign(model.b[at]) == np.sign(now[0, j])
    if not same_signs:
        return 0
    remembered = accelerate(model.b[:count], step, model.diagonal, memory, remembered)
    for at, j in enumerate(members):
        model.b[at] -= now[0, j]
    # Acceleration also leads back to unstable solutions. Plain steps leave those, and need stretching.
    forward = remembered > 1 and _gain_at_start(now, members, model.b) > 0
    length, blocker = 1.0, -1
    for at, j in enumerate(members):
        step[at] = model.b[at] if forward else stretch * step[at]
        if model.w[at] > 0 and -length * step[at] * now[0, j] > now[0, j] ** 2:
            length, blocker = -now[0, j] / step[at], at
    for at, j in enumerate(members):
        step[at] = -now[0, j] if at == blocker else length * step[at]
    return remembered


@wb.subroutine
def _offer_jump(
    now: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    spread: wb.FloatArray,
    offered: wb.FloatArray,
) -> bool:
    """Give the variable at zero that would jump furthest the slope of where it would land.

    A jump changes the curvature that called for it, so each variable gets one offer at each lambda.
    """
    chosen, furthest = -1, 0.0
    for j in range(len(w)):
        if now[0, j] == 0 and 0 < w[j] < math.inf and offered[j] != lam:
            size = best_size(P, lam * w[j], spread[j] ** 2, abs(now[1, j]), 0.0)
            if size * spread[j] > furthest:
                chosen, furthest = j, size * spread[j]
    if chosen >= 0:
        offered[chosen], now[2, chosen] = lam, _slope(P, lam, w[chosen], furthest / spread[chosen])
    return chosen >= 0


@wb.kernel
def rescaled_path(
    Z: wb.FloatArray,
    y: wb.FloatArray,
    weights: wb.FloatArray,
    offset: wb.FloatArray,
    logit: bool,
    cox: CoxWork | None,
    start: wb.FloatArray,
    w: wb.FloatArray,
    lambdas: wb.FloatArray,
    P: wb.FloatArray,
    tolerance: float,
    strictness: wb.FloatArray,
    H: wb.FloatArray,
    model_reals: wb.FloatArray,
    model_integers: wb.IntArray,
    curvature: wb.FloatArray,
    R: wb.FloatArray,
    reals: wb.FloatArray,
    integers: wb.IntArray,
    spread: wb.FloatArray,
    jumps: bool,
) -> tuple[wb.FloatArray, wb.BoolArray]:
    """Coefficients (intercept first) and convergence at each lambda. ``spread`` takes the units out of v."""
    m, n = len(start), len(y)
    loss, state, model = (
        Likelihood(Z, y, weights, offset, logit),
        unpack(R, reals, integers),
        unpack_model(H, model_reals, model_integers, curvature, strictness),
    )
    members, counts = model.members, model.counts
    lasso, work = np.zeros((2, 1, 3)), np.zeros((5, m))
    lasso[1, 0, 1] = 1.0
    trial, v = Trial(work[0], work[1], work[2], np.empty(n)), work[3]
    now, guess, past = np.empty((3, m)), np.empty((3, m)), np.empty((HISTORY, 3, m))
    point, moved, memory = np.empty((3, n)), np.empty((3, n)), np.zeros((DEPTH + 1, 2, m))
    values, converged = np.empty((len(lambdas), m)), np.empty(len(lambdas), np.bool_)
    b, g, slopes = now[0], now[1], now[2]
    counts[0] = m
    for j in range(m):
        model.b[j] = b[j] = start[j]
    _try(loss, cox, spread, w, 1.0, P, model, trial, point)
    for j in range(m):
        g[j], v[j] = model.g[j], trial.diagonal[j] / spread[j] ** 2
    staleness, known = math.inf, int(np.intp(0))

    for row in range(len(lambdas)):
        lam = lambdas[row]
        for j in range(m):
            slopes[j] = _slope(P, lam, w[j], v[j] * abs(b[j]))
        worst = worst_violation(b, g, slopes, 1.0, lasso, strictness, members)
        steps, remembered, stretch, complete = 0, int(np.intp(0)), 1.0, True
        while steps < MOST_STEPS:
            if worst <= tolerance:
                if not (jumps and _offer_jump(now, w, lam, P, spread, work[4])):
                    break
                remembered, stretch, known = 0, 1.0, 0
            if staleness == math.inf or (steps == 0 and staleness > 1 + counts[0] / 6):
                renew(loss, cox, point, model, state)
                staleness, remembered = 0.0, 0
            guessing = steps == 0 and known > 1
            if guessing:
                extrapolate(lambdas, row, known, past, guess)
                for j in range(m):
                    guess[2, j] = slopes[j] if b[j] == 0 or slopes[j] == 0 else max(guess[2, j], 0.0)
            around, earlier = guess if guessing else now, counts[0]
            add_violators(b, around[1], around[2], 1.0, lasso, model)
            model_step(Z, cox, None, b, around, around[2], 1.0, lasso, 0.0, tolerance / 100, model, state)
            count, steps = counts[0], steps + 1
            if guessing:
                for at in range(count):
                    trial.step[at] = model.b[at] - b[members[at]]
            else:
                remembered = _choose_step(now, model, trial, memory, remembered * (count == earlier), stretch)

            # The secant method, on the length at which the gain vanishes. Only gross misses are corrected.
            first = _gain_at_start(now, members[:count], trial.step)
            length, low, high, at_low, at_high, accepted = 1.0, 0.0, math.inf, first, 0.0, False
            for _ in range(1 if guessing else MOST_TRIALS):
                for at in range(count):
                    model.b[at] = b[members[at]] + length * trial.step[at]
                gain = _try(loss, cox, spread, w, lam, P, model, trial, moved)
                accepted = loss_change(loss, cox, point, moved, REACH) < math.inf
                if not accepted:
                    length /= 4
                    continue
                if gain < -abs(first) / 2:
                    high, at_high = length, gain
                elif high < math.inf and gain > 0.9 * first:
                    low, at_low = length, gain
                else:
                    stretch = 2 * stretch if length == 1 and gain > first / 2 else 1.0
                    break
                length = low + (high - low) * min(0.9, max(0.1, at_low / (at_low - at_high)))
            if guessing and not (accepted and first > 0 and high == math.inf):
                continue
            if not accepted:
                break
            point, moved = moved, point
            staleness += 1.0 if steps > 2 else 0.01
            if cox is not None and staleness > COX_STEPS:
                staleness = math.inf
            for at in range(count):
                j, diagonal = members[at], trial.diagonal[at]
                b[j], g[j], slopes[j], v[j] = (
                    model.b[at],
                    model.g[at],
                    trial.slopes[at],
                    diagonal / spread[j] ** 2,
                )
                earlier_diagonal = model.diagonal[at]
                if cox is not None:
                    # Its Hessian is not made of the rows' curvatures alone, as v is.
                    earlier_diagonal = moments((Z[j],), (model.curvature, model.curvature))[1]
                if diagonal and not 1 / DRIFT < diagonal / earlier_diagonal < DRIFT:
                    staleness = math.inf
            worst, complete = worst_violation(b, g, slopes, 1.0, lasso, strictness, members[:count]), False
            if worst <= tolerance or steps % SMOOTH_STEPS == 1 or staleness == math.inf:
                complete_gradient(Z, point[2], g, model)
                worst, complete = worst_violation(b, g, slopes, 1.0, lasso, strictness, members), True
        converged[row] = worst <= tolerance and complete
        if not complete:
            complete_gradient(Z, point[2], g, model)
        known = min(known + 1, HISTORY) if 0 < steps <= SMOOTH_STEPS else 1
        for j in range(m):
            values[row, j] = b[j]
            for side in range(3):
                past[row % HISTORY, side, j] = now[side, j]
    return values, converged

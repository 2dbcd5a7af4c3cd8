"""A logistic, Poisson or Cox path by proximal Newton steps.

Each lambda starts from an extrapolation of the last few. The least-squares kernel takes the steps in which
variables enter or leave, and L-BFGS the others. A Hessian is reused until the extra steps have cost as much
as a new one. The gradient is always exact, so the answer is too.
"""

import math
from functools import partial

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.anchored import Anchor, complete_anchored, evaluate_anchored
from workbench_plugins.solvers.kernels.descent import unpack
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.forms import value_between
from workbench_plugins.solvers.kernels.likelihood import (
    SMALLEST_VARIANCE,
    CoxWork,
    Likelihood,
    evaluate,
    loss_change,
)
from workbench_plugins.solvers.kernels.quadratic_model import (
    Model,
    add_violators,
    complete_gradient,
    model_step,
    renew,
    unpack_model,
    worst_violation,
)
from workbench_plugins.solvers.kernels.quasi_newton import MEMORY, quasi_newton_step
from workbench_plugins.solvers.kernels.shared_rows import SharedRows, hold

MOST_STEPS, SMOOTH_STEPS = 500, 16
USUAL_STEPS = 6
AHEAD = 1.5
"""A Hessian serves longer if it is taken where the path should be this many lambdas on."""
ROUNDING = 1e-7
REACH, GUESS_REACH = 30.0, 2.0
NEAR = 0.5
"""While no row's eta moves further, the trapezoid rule gives a change in the loss to a few percent."""
PATIENCE = 12
"""A Hessian costs about a step for each this many members."""
FORESIGHT = 0.85
"""On large data, when a variable joins the members, so do those that would at this share of lambda."""
MOST_SCALING = 16.0
# What ``age`` says of the Hessian: the work lost to its age; the fewest steps that a lambda has taken with
# it, beyond which steps count as lost; and the lambda and total curvature at which it was taken.
STALENESS, FEWEST, LAMBDA, CURVATURE = range(4)
NO_HESSIAN = (math.inf, MOST_STEPS, 0.0, 1.0)


@wb.subroutine
def _objective_change(
    loss: Likelihood,
    cox: CoxWork | None,
    now: wb.FloatArray,
    point: wb.FloatArray,
    trial: wb.FloatArray,
    w: wb.FloatArray,
    ridge: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    model: Model,
    reach: float,
) -> float:
    """From ``now`` to model.b. It also takes the ridge term's gradient from model.g."""
    far, penalty, shrinkage, trapezoid = 0, 0.0, 0.0, 0.0
    before, after = point[0], trial[0]
    for i in range(len(before)):
        far += 0 if abs(after[i] - before[i]) < NEAR else 1
    for at in range(model.counts[0]):
        j = model.members[at]
        old, new = now[0, j], model.b[at]
        model.g[at] -= lam * ridge[j] * new
        trapezoid -= (new - old) * (now[1, j] + model.g[at]) / 2
        shrinkage += lam * ridge[j] * (new - old) * (new + old) / 2
        if w[j] < math.inf:
            penalty += value_between(P, lam * w[j], abs(old), abs(new))
    return penalty + (loss_change(loss, cox, point, trial, reach) + shrinkage if far else trapezoid)


@wb.inlined
def _evaluate(
    loss: Likelihood,
    cox: CoxWork | None,
    shared: SharedRows | None,
    anchor: Anchor | None,
    members: wb.IntArray,
    b: wb.FloatArray,
    point: wb.FloatArray,
    g: wb.FloatArray,
) -> bool:
    """Returns whether the rest of the gradient is at hand too."""
    if shared is not None and anchor is not None:
        return evaluate_anchored(loss, cox, shared, anchor, members, b, point, g)
    evaluate(loss, cox, members, b, point, g)
    return False


@wb.subroutine
def _total_curvature(loss: Likelihood, point: wb.FloatArray) -> float:
    """Of a logistic loss. Where classes separate, its Hessian shrinks as a whole and keeps its shape."""
    total, weights, mean = SMALLEST_VARIANCE, loss.weights, point[1]
    for i in range(len(weights)):
        total += weights[i] * mean[i] * (1 - mean[i])
    return total


def new_scratch(
    m: int, n: int, history: int
) -> tuple[wb.IntArray, wb.FloatArray, wb.FloatArray, wb.FloatArray]:
    return np.arange(m), np.empty((3 + history, 2, m)), np.empty((2, 3, n)), np.empty((MEMORY, 3, m + 1))


@partial(wb.kernel, makes_arrays=False)
def newton_path(
    Z: wb.FloatArray,
    y: wb.FloatArray,
    weights: wb.FloatArray,
    offset: wb.FloatArray,
    logit: bool,
    cox: CoxWork | None,
    shared: SharedRows | None,
    anchor: Anchor | None,
    penalty_weights: wb.FloatArray,
    ridge: wb.FloatArray,
    lambdas: wb.FloatArray,
    P: wb.FloatArray,
    tolerance: float,
    strictness: wb.FloatArray,
    abscissae: wb.FloatArray,
    history: int,
    scalable: bool,
    H: wb.FloatArray,
    model_reals: wb.FloatArray,
    model_integers: wb.IntArray,
    curvature: wb.FloatArray,
    R: wb.FloatArray,
    reals: wb.FloatArray,
    integers: wb.IntArray,
    age: wb.FloatArray,
    every: wb.IntArray,
    fits: wb.FloatArray,
    points: wb.FloatArray,
    memory: wb.FloatArray,
    values: wb.FloatArray,
    converged: wb.BoolArray,
    residuals: wb.FloatArray,
) -> int:
    """Fill the last rows of ``values`` (intercept first), one for each of ``converged``.

    Returns how many of them it filled, which is all unless the members outgrow H.

    The rows before them are earlier fits, or a start. ``residuals`` has a row for each new fit, or none.
    Lambda times ``ridge`` is the curvature of a ridge term beside P. As part of the loss, it may grow old
    with the Hessian. The path is extrapolated by a polynomial in ``abscissae``, through ``history`` fits.
    ``penalty_weights`` has one row, or one for each new fit if no variable in use is ever removed.
    If ``scalable``, P is a lasso, and an old Hessian is scaled to the loss's total curvature.
    """
    m, n, first = values.shape[1], len(y), len(values) - len(converged)
    loss, state = Likelihood(Z, y, weights, offset, logit), unpack(R, reals, integers)
    model = unpack_model(H, model_reals, model_integers, curvature, strictness)
    members, counts = model.members, model.counts
    now, guess, scaled = fits[0], fits[1], fits[2]
    past, point, trial = fits[3:], points[0], points[1]
    b, g = now[0], now[1]
    for j in range(m):
        model.ridge[j] = age[LAMBDA] * ridge[j]
    if shared is not None and len(shared.single) == m:
        hold(shared, every)
    # ``known`` counts the fits to extrapolate from.
    known, at_hand, total, expected = int(np.intp(0)), False, 1.0, 1.0

    for row in range(len(lambdas)):
        lam, w = lambdas[row], penalty_weights[min(max(row - first, 0), len(penalty_weights) - 1)]
        steps, damping, complete, taken, worst = 0, 0.0, row >= first, int(np.intp(0)), 0.0
        if row < first:
            for j in range(m):
                b[j] = values[row, j]
        else:
            for j in range(m):
                g[j] -= lam * ridge[j] * b[j]
            worst = worst_violation(b, g, w, lam, P, strictness, members[: counts[0]])
            if worst <= tolerance:
                worst = worst_violation(b, g, w, lam, P, strictness, members)
        while worst > tolerance and steps < MOST_STEPS and damping < 1e12:
            if shared is not None and shared.rough[0] and (steps >= 2 * USUAL_STEPS or damping > 0):
                # Rounding may be what holds the steps back.
                shared.rough[0], age[STALENESS] = False, math.inf
            guessing, stale = steps == 0 and known > 1, age[STALENESS] > 1 + counts[0] / PATIENCE
            fresh = stale and (not 0 < steps <= USUAL_STEPS or age[STALENESS] == math.inf)
            if fresh:
                where = point
                if guessing:
                    for at, j in enumerate(members[: counts[0]]):
                        model.b[at] = b[j] + AHEAD * (b[j] - values[row - 2, j])
                    _evaluate(loss, cox, shared, anchor, members[: counts[0]], model.b, trial, model.g)
                    if counts[0] and loss_change(loss, cox, point, trial, GUESS_REACH) < math.inf:
                        where = trial
                renew(loss, cox, where, model, state)
                for j in range(m):
                    model.ridge[j] = lam * ridge[j]
                age[STALENESS], age[FEWEST], age[LAMBDA] = 0.0, MOST_STEPS, lam
                age[CURVATURE] = _total_curvature(loss, where) if scalable else 1.0
                expected = expected if guessing else age[CURVATURE]
            if guessing:
                extrapolate(abscissae, row, known, past, guess)
                for j in range(m):
                    guess[1, j] -= lam * ridge[j] * guess[0, j]
            around = guess if guessing else now
            if complete or fresh:
                add_violators(around[0], around[1], w, lam, P, model)
                if shared is not None and counts[0] > counts[1]:
                    # Without the copy, members cost nothing to evaluate, and much to add.
                    add_violators(around[0], around[1], w, lam * FORESIGHT ** (4 if at_hand else 1), P, model)
            if fresh and guessing:
                add_violators(b, around[1], w, lam, P, model)
            if counts[0] > len(H):
                return row - first
            # Dividing the gradient and the penalty by a number is multiplying the Hessian by it.
            count, factor = counts[0], min(max(age[CURVATURE] / expected, 1 / MOST_SCALING), MOST_SCALING)
            if factor != 1:
                for j in members[:count]:
                    scaled[0, j], scaled[1, j] = around[0, j], around[1, j] * factor
                around = scaled
            taken %= MEMORY
            factored = count == counts[1] and damping == 0
            if factored and quasi_newton_step(b, around, w, lam * factor, P, model, state, memory, taken):
                taken += not guessing
            else:
                aim = tolerance / 100 * factor
                model_step(Z, cox, shared, b, around, w, lam * factor, P, damping, aim, model, state)
                taken = 0
            at_hand = _evaluate(loss, cox, shared, anchor, members[:count], model.b, trial, model.g)
            reach = GUESS_REACH if guessing else REACH
            change = _objective_change(loss, cox, now, point, trial, w, ridge, lam, P, model, reach)
            steps += 1
            if not change <= ROUNDING * tolerance / strictness[0]:
                taken = 0
                if not guessing:
                    if fresh or age[STALENESS] == 0:
                        damping = max(10 * damping, 1e-6)
                    else:
                        age[STALENESS] = math.inf
                continue
            point, trial = trial, point
            for at in range(count):
                b[members[at]], g[members[at]] = model.b[at], model.g[at]
            if guessing:
                # Until the gradient is completed, the others' must not call for them to enter.
                for j in members[count:]:
                    g[j] = guess[1, j]
            before, worst = worst, worst_violation(b, g, w, lam, P, strictness, members[:count])
            damping = damping / 10 if damping > 1e-6 else 0.0
            if steps > 1 and not worst < before / 2:
                age[STALENESS] += 3
            else:
                age[STALENESS] += 1.0 if steps > min(age[FEWEST], USUAL_STEPS) else 0.01
            complete = worst <= tolerance or (steps == 1 and not guessing) or steps % SMOOTH_STEPS == 0
            if shared is not None and anchor is not None:
                complete |= at_hand
                room = 1 - worst / tolerance if worst <= tolerance else math.inf
                if complete and complete_anchored(
                    loss, cox, shared, anchor, members, count, now, point, room
                ):
                    for j in range(m):
                        g[j] -= lam * ridge[j] * b[j]
                    worst, count = 0.0, 0
            elif complete:
                complete_gradient(Z, point[2], g, model)
            if complete:
                worst = max(worst, worst_violation(b, g, w, lam, P, strictness, members[count:]))
        if complete:
            for j in range(m):
                g[j] += lam * ridge[j] * b[j]
        else:
            _evaluate(loss, cox, shared, anchor, every, b, point, g)
        for j in range(m):
            values[row, j] = past[row % history, 0, j] = b[j]
            past[row % history, 1, j] = g[j]
        if scalable:
            earlier, total = total, _total_curvature(loss, point)
            expected = total * total / earlier if known else total
        if row < first:
            known += first > 1
            continue
        age[FEWEST] = min(age[FEWEST], max(steps, 2))
        converged[row - first] = worst <= tolerance and complete
        known = min(known + 1, history) if 0 < steps <= SMOOTH_STEPS else 1
        if len(residuals):
            for i in range(n):
                residuals[row - first, i] = point[2, i] / weights[i] if weights[i] > 0 else 0.0
    return len(converged)

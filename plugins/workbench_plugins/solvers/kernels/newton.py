"""A logistic, Poisson or Cox path by proximal Newton steps.

Each lambda starts from an extrapolation of the last few. The least-squares kernel takes the steps in which
variables enter or leave, and L-BFGS the others. A Hessian is reused until the extra steps have cost as much
as a new one. The gradient is always exact, so the answer is too.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.anchored import Anchor, complete_anchored, evaluate_anchored
from workbench_plugins.solvers.kernels.descent import unpack
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.forms import value_between
from workbench_plugins.solvers.kernels.likelihood import CoxWork, Likelihood, evaluate, loss_change
from workbench_plugins.solvers.kernels.quadratic_model import (
    Model,
    add_violators,
    complete_gradient,
    model_step,
    new_model,
    renew,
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


@wb.subroutine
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
    if shared is not None:
        return evaluate_anchored(loss, cox, shared, anchor, members, b, point, g)
    evaluate(loss, cox, members, b, point, g)
    return False


@wb.kernel
def newton_path(
    Z: wb.FloatArray,
    y: wb.FloatArray,
    weights: wb.FloatArray,
    offset: wb.FloatArray,
    logit: bool,
    cox: CoxWork | None,
    start: wb.FloatArray,
    penalty_weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    P: wb.FloatArray,
    tolerance: float,
    strictness: wb.FloatArray,
    R: wb.FloatArray,
    reals: wb.FloatArray,
    integers: wb.IntArray,
    ridge: wb.FloatArray,
    abscissae: wb.FloatArray,
    history: int,
    foresight: float,
    shared: SharedRows | None,
    anchor: Anchor | None,
) -> tuple[wb.FloatArray, wb.BoolArray]:
    """Coefficients (intercept first) and convergence at each lambda.

    Lambda times ``ridge`` is the curvature of a ridge term beside P. As part of the loss, it may grow old
    with the Hessian. The path is extrapolated by a polynomial in ``abscissae``, through ``history`` fits.
    ``penalty_weights`` has one row, or one for each lambda if no variable in use is ever removed.
    When a variable joins the members, so do those that would at ``foresight`` times lambda.
    """
    m, n = len(start), len(y)
    loss, state = Likelihood(Z, y, weights, offset, logit), unpack(R, reals, integers)
    model = new_model(m, n, strictness)
    members, counts = model.members, model.counts
    now, guess, past = np.empty((2, m)), np.empty((2, m)), np.empty((history, 2, m))
    point, trial, memory = np.empty((3, n)), np.empty((3, n)), np.empty((MEMORY, 3, m + 1))
    values, converged = np.empty((len(lambdas), m)), np.empty(len(lambdas), np.bool_)
    b, g = now[0], now[1]
    every = np.empty(m, np.intp)
    for j in range(m):
        b[j], every[j] = start[j], j
    if shared is not None and len(shared.single) == m:
        hold(shared, every)
    _evaluate(loss, cox, shared, anchor, members, b, point, g)
    # ``staleness`` is the work lost to an old Hessian; ``known`` counts the fits to extrapolate from.
    # Steps count as lost beyond the ``fewest`` that a lambda has taken with this Hessian.
    staleness, known, fewest, at_hand = math.inf, int(np.intp(0)), MOST_STEPS, False

    for row in range(len(lambdas)):
        lam, w = lambdas[row], penalty_weights[min(row, len(penalty_weights) - 1)]
        for j in range(m):
            g[j] -= lam * ridge[j] * b[j]
        worst = worst_violation(b, g, w, lam, P, strictness, members)
        steps, damping, complete, taken = 0, 0.0, True, int(np.intp(0))
        while worst > tolerance and steps < MOST_STEPS and damping < 1e12:
            guessing = steps == 0 and known > 1
            fresh = staleness > 1 + counts[0] / 12 and (not 0 < steps <= USUAL_STEPS or staleness == math.inf)
            if fresh:
                where = point
                if guessing:
                    for at, j in enumerate(members[: counts[0]]):
                        model.b[at] = b[j] + AHEAD * (b[j] - values[row - 2, j])
                    _evaluate(loss, cox, shared, anchor, members[: counts[0]], model.b, trial, model.g)
                    if loss_change(loss, cox, point, trial, GUESS_REACH) < math.inf:
                        where = trial
                renew(loss, cox, where, model, state)
                for j in range(m):
                    model.ridge[j] = lam * ridge[j]
                staleness, fewest = 0.0, MOST_STEPS
            if guessing:
                extrapolate(abscissae, row, known, past, guess)
                for j in range(m):
                    guess[1, j] -= lam * ridge[j] * guess[0, j]
            around = guess if guessing else now
            if complete or fresh:
                add_violators(around[0], around[1], w, lam, P, model)
                if counts[0] > counts[1] and foresight < 1:
                    # Without the copy, members cost nothing to evaluate, and much to add.
                    add_violators(around[0], around[1], w, lam * foresight ** (4 if at_hand else 1), P, model)
            taken %= MEMORY
            factored = counts[0] == counts[1] and damping == 0
            if factored and quasi_newton_step(b, around, w, lam, P, model, state, memory, taken):
                taken += not guessing
            else:
                if fresh and guessing:
                    add_violators(b, around[1], w, lam, P, model)
                model_step(Z, cox, shared, b, around, w, lam, P, damping, tolerance / 100, model, state)
                taken = 0
            count = counts[0]
            at_hand = _evaluate(loss, cox, shared, anchor, members[:count], model.b, trial, model.g)
            reach = GUESS_REACH if guessing else REACH
            change = _objective_change(loss, cox, now, point, trial, w, ridge, lam, P, model, reach)
            steps += 1
            if not change <= ROUNDING * tolerance / strictness[0]:
                taken = 0
                if not guessing:
                    if fresh or staleness == 0:
                        damping = max(10 * damping, 1e-6)
                    else:
                        staleness = math.inf
                continue
            point, trial = trial, point
            for at in range(count):
                b[members[at]], g[members[at]] = model.b[at], model.g[at]
            if guessing:
                # Until the gradient is completed, the others' must not call for them to enter.
                for j in members[count:]:
                    g[j] = guess[1, j]
            before = worst
            worst = worst_violation(b, g, w, lam, P, strictness, members[:count])
            damping = damping / 10 if damping > 1e-6 else 0.0
            if steps > 1 and not worst < before / 2:
                staleness += 3
            else:
                staleness += 1.0 if steps > min(fewest, USUAL_STEPS) else 0.01
            complete = worst <= tolerance or (steps == 1 and not guessing) or steps % SMOOTH_STEPS == 0
            if shared is not None:
                complete |= at_hand
                room = 1 - worst / tolerance if worst <= tolerance else math.inf
                if complete and complete_anchored(loss, cox, shared, anchor, members, count, now, point, room):
                    for j in range(m):
                        g[j] -= lam * ridge[j] * b[j]
                    worst, count = 0.0, 0
            elif complete:
                complete_gradient(Z, point[2], g, model)
            if complete:
                worst = max(worst, worst_violation(b, g, w, lam, P, strictness, members[count:]))
        if not complete:
            _evaluate(loss, cox, shared, anchor, every, b, point, g)
            for j in range(m):
                g[j] -= lam * ridge[j] * b[j]
        fewest = min(fewest, max(steps, 2))
        converged[row] = worst <= tolerance and complete
        known = min(known + 1, history) if 0 < steps <= SMOOTH_STEPS else 1
        latest = row % history
        for j in range(m):
            values[row, j] = past[latest, 0, j] = b[j]
            past[latest, 1, j] = g[j] = g[j] + lam * ridge[j] * b[j]
    return values, converged

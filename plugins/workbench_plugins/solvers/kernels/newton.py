"""A logistic, Poisson or Cox path by proximal Newton steps.

Each lambda starts from an extrapolation of the last few. The least-squares kernel takes the steps in which
variables enter or leave, and L-BFGS the others. A Hessian is reused until the extra steps have cost as much as
a new one. The gradient is always exact, so the answer is too.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import unpack
from workbench_plugins.solvers.kernels.forms import value_between
from workbench_plugins.solvers.kernels.likelihood import CoxWork, Likelihood, evaluate, loss_change
from workbench_plugins.solvers.kernels.quadratic_model import (
    Model,
    add_violators,
    complete_gradient,
    extrapolate,
    model_step,
    new_model,
    renew,
    worst_violation,
)
from workbench_plugins.solvers.kernels.quasi_newton import MEMORY, quasi_newton_step

MOST_STEPS, SMOOTH_STEPS = 500, 16
ROUNDING = 1e-7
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
    for i in range(point.shape[1]):
        far += not abs(trial[0, i] - point[0, i]) < NEAR
    for at in range(model.counts[0]):
        j = model.members[at]
        old, new = now[0, j], model.b[at]
        model.g[at] -= lam * ridge[j] * new
        trapezoid -= (new - old) * (now[1, j] + model.g[at]) / 2
        shrinkage += lam * ridge[j] * (new - old) * (new + old) / 2
        if 0 < w[j] < math.inf:
            penalty += value_between(P, lam * w[j], abs(old), abs(new))
    return penalty + (loss_change(loss, cox, point, trial, reach) + shrinkage if far else trapezoid)


@wb.kernel
def newton_path(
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
    R: wb.FloatArray,
    reals: wb.FloatArray,
    integers: wb.IntArray,
    ridge: wb.FloatArray,
    abscissae: wb.FloatArray,
    history: int,
    T, S,
) -> tuple[wb.FloatArray, wb.BoolArray]:
    """Coefficients (intercept first) and convergence at each lambda.

    Lambda times ``ridge`` is the curvature of a ridge term beside P. As part of the loss, it may grow old with
    the Hessian. The path is extrapolated by a polynomial in ``abscissae``, through up to ``history`` fits.
    """
    m, n = len(start), len(y)
    loss, state = Likelihood(Z, y, weights, offset, logit), unpack(R, reals, integers)
    model = new_model(m, n, strictness)
    members, counts = model.members, model.counts
    now, guess, past = np.empty((2, m)), np.empty((2, m)), np.empty((history, 2, m))
    point, trial, memory = np.empty((3, n)), np.empty((3, n)), np.empty((MEMORY, 3, m + 1))
    values, converged = np.empty((len(lambdas), m)), np.empty(len(lambdas), np.bool_)
    b, g = now[0], now[1]
    for j in range(m):
        b[j] = start[j]
    evaluate(loss, cox, members, b, point, g)
    # ``staleness`` is the work lost to an old Hessian; ``known`` counts the fits to extrapolate from.
    staleness, known, renewed = math.inf, int(np.intp(0)), 0
    fewest = 0

    for row in range(len(lambdas)):
        lam = lambdas[row]
        for j in range(m):
            g[j] -= lam * ridge[j] * b[j]
        worst = worst_violation(b, g, w, lam, P, strictness, members)
        steps, damping, complete, taken = 0, 0.0, True, int(np.intp(0))
        while worst > tolerance and steps < MOST_STEPS and damping < 1e12:
            guessing = steps == 0 and known > 1
            fresh = staleness == math.inf or (staleness > T[0] + counts[0] * T[1] and (steps == 0 or steps > T[2]))
            if fresh:
                # The Hessian serves longest if it is taken where the path will be in the middle of its use.
                ahead, at_point = min(T[3] * (row - renewed) + T[4], T[5], (len(lambdas) - row + 1) / 2) if guessing else 0.0, point
                if guessing:
                    for at in range(counts[0]):
                        j = members[at]
                        model.b[at] = b[j] + ahead * (b[j] - values[row - 2, j])
                    evaluate(loss, cox, members[: counts[0]], model.b, trial, model.g)
                    if loss_change(loss, cox, point, trial, T[6]) < math.inf:
                        at_point = trial
                renew(loss, cox, at_point, model, state)
                shrunk = lambdas[min(row + int(ahead) - guessing, len(lambdas) - 1)]
                for j in range(m):
                    model.ridge[j] = shrunk * ridge[j]
                staleness, renewed, fewest = 0.0, row, MOST_STEPS
                S[0] += 1
            if guessing:
                extrapolate(abscissae, row, known, past, guess)
                for j in range(m):
                    guess[1, j] -= lam * ridge[j] * guess[0, j]
            around = guess if guessing else now
            if complete or fresh:
                add_violators(around[0], around[1], w, lam, P, model)
            taken %= MEMORY
            factored = counts[0] == counts[1] and damping == 0
            if factored and quasi_newton_step(b, around, w, lam, P, model, state, memory, taken):
                taken += not guessing
                S[1] += 1
            else:
                if fresh and guessing:
                    add_violators(b, around[1], w, lam, P, model)
                model_step(Z, cox, b, around, w, lam, P, damping, tolerance / 100, model, state)
                taken = 0
                S[2] += 1
                S[5] += not guessing
            count = counts[0]
            S[6] += count
            evaluate(loss, cox, members[:count], model.b, trial, model.g)
            reach = 2.0 if guessing else 30.0
            change = _objective_change(loss, cox, now, point, trial, w, ridge, lam, P, model, reach)
            steps += 1
            if not change <= ROUNDING * tolerance / strictness[0]:
                taken = 0
                S[3] += 1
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
                for j in members[count:]:
                    g[j] = guess[1, j]
            before, complete = worst, False
            worst = worst_violation(b, g, w, lam, P, strictness, members[:count])
            damping = damping / 10 if damping > 1e-6 else 0.0
            slow = worst > before * T[7] and not guessing
            staleness += T[8] if slow else 1.0 if steps > fewest else 0.01
            if worst <= tolerance or (steps == 1 and (T[9] > 0 or not guessing)):
                complete_gradient(Z, point[2], g, model)
                S[4] += 1
                worst, complete = max(worst, worst_violation(b, g, w, lam, P, strictness, members[count:])), True
            if steps > T[11]:
                staleness += 1
        fewest = min(fewest, max(steps, int(T[10])))
        S[7] += counts[0]
        converged[row] = worst <= tolerance and complete
        known = min(known + 1, history) if 0 < steps <= SMOOTH_STEPS else 1
        for j in range(m):
            g[j] += lam * ridge[j] * b[j]
            values[row, j] = past[row % history, 0, j] = b[j]
            past[row % history, 1, j] = g[j]
    return values, converged

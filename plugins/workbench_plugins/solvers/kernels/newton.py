"""A logistic, Poisson or Cox path by proximal Newton steps, each solved by the least-squares kernel.

A Hessian is reused until the extra steps have cost as much as a new one. The gradient is always exact, so
the answer is too.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import unpack
from workbench_plugins.solvers.kernels.forms import value_between
from workbench_plugins.solvers.kernels.likelihood import CoxWork, Likelihood, evaluate, loss_change
from workbench_plugins.solvers.kernels.quadratic_model import (
    HISTORY,
    SMOOTH_STEPS,
    add_violators,
    complete_gradient,
    extrapolate,
    model_step,
    new_model,
    renew,
    worst_violation,
)

MOST_STEPS = 500
ROUNDING = 1e-7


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
) -> tuple[wb.FloatArray, wb.BoolArray]:
    """Coefficients (intercept first) and convergence at each lambda."""
    m, n = len(start), len(y)
    loss, state = Likelihood(Z, y, weights, offset, logit), unpack(R, reals, integers)
    model = new_model(m, n, strictness)
    members, counts = model.members, model.counts
    now, guess, past = np.empty((2, m)), np.empty((2, m)), np.empty((HISTORY, 2, m))
    point, trial = np.empty((3, n)), np.empty((3, n))
    values, converged = np.empty((len(lambdas), m)), np.empty(len(lambdas), np.bool_)
    b, g = now[0], now[1]
    for j in range(m):
        b[j] = start[j]
    evaluate(loss, cox, members, b, point, g)
    # ``staleness`` is the work lost to an old Hessian; ``known`` counts the fits to extrapolate from.
    staleness, known = math.inf, int(np.intp(0))

    for row in range(len(lambdas)):
        lam = lambdas[row]
        worst = worst_violation(b, g, w, lam, P, strictness, members)
        steps, damping, complete = 0, 0.0, True
        while worst > tolerance and steps < MOST_STEPS and damping < 1e12:
            fresh = staleness > 1 + counts[0] / 6
            if fresh:
                renew(loss, cox, point, model, state)
                staleness = 0.0
            guessing = steps == 0 and known > 1
            if guessing:
                extrapolate(lambdas, row, known, past, guess)
            around = guess if guessing else now
            add_violators(around[0], around[1], w, lam, P, model)
            add_violators(b, around[1], w, lam, P, model)
            model_step(Z, cox, b, around, w, lam, P, damping, tolerance / 100, model, state)
            count = counts[0]
            evaluate(loss, cox, members[:count], model.b, trial, model.g)
            change = loss_change(loss, cox, point, trial, 2.0 if guessing else 30.0)
            for at in range(count):
                if model.w[at] < math.inf:
                    change += value_between(P, lam * model.w[at], abs(b[members[at]]), abs(model.b[at]))
            steps += 1
            if not change <= ROUNDING * tolerance / strictness[0]:
                if not guessing:
                    if fresh or staleness == 0:
                        damping = max(10 * damping, 1e-6)
                    else:
                        staleness = math.inf
                continue
            point, trial = trial, point
            for at in range(count):
                b[members[at]], g[members[at]] = model.b[at], model.g[at]
            before, worst, complete = (
                worst,
                worst_violation(b, g, w, lam, P, strictness, members[:count]),
                False,
            )
            damping = damping / 10 if damping > 1e-6 else 0.0
            staleness += math.inf if worst > before / 2 and not guessing else 1.0 if steps > 2 else 0.01
            if worst <= tolerance or steps == 1:
                complete_gradient(Z, point[2], g, model)
                worst, complete = (
                    max(worst, worst_violation(b, g, w, lam, P, strictness, members[count:])),
                    True,
                )
        converged[row] = worst <= tolerance and complete
        known = min(known + 1, HISTORY) if 0 < steps <= SMOOTH_STEPS else 1
        for j in range(m):
            values[row, j] = past[row % HISTORY, 0, j] = b[j]
            past[row % HISTORY, 1, j] = g[j]
    return values, converged

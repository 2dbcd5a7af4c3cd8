"""A logistic or Poisson path by proximal Newton steps, each solved by the least-squares kernel.

The Hessian covers only the "members": variables that are active or about to be. It is reused until the
extra steps have cost as much as a new one. The gradient is always exact, so the answer is too.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import State, descend, refresh_gradient, unpack
from workbench_plugins.solvers.kernels.likelihood import (
    CHUNK,
    add_products,
    evaluate,
    extend_hessian,
    loss_change,
    variance_at,
)
from workbench_plugins.solvers.kernels.linear_algebra import dot
from workbench_plugins.solvers.kernels.pieces import urge_at, value_between

MOST_STEPS = 500
SMOOTH_STEPS = 8
HISTORY = 3
ROUNDING = 1e-7


class Model(NamedTuple):
    """The quadratic model. Its arrays are indexed by position among the members."""

    H: wb.FloatArray
    members: wb.IntArray  # the members, then all other variables
    counts: wb.IntArray  # how many members there are, and how many of them H covers
    curvature: wb.FloatArray  # the row weights behind H
    diagonal: wb.FloatArray  # of H, before damping
    w: wb.FloatArray
    c: wb.FloatArray
    b: wb.FloatArray
    g: wb.FloatArray
    spare: wb.FloatArray
    strictness: wb.FloatArray  # by variable, not by position


@wb.subroutine
def _violation(
    b: wb.FloatArray,
    g: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    strictness: wb.FloatArray,
    chosen: wb.IntArray,
) -> float:
    worst = 0.0
    for j in chosen:
        if w[j] < math.inf:
            worst = max(worst, abs(urge_at(P, lam * w[j], b[j], g[j])[1]) * strictness[j])
    return worst


@wb.subroutine
def _recruit(
    b: wb.FloatArray, g: wb.FloatArray, w: wb.FloatArray, lam: float, P: wb.FloatArray, model: Model
) -> None:
    members = model.members
    for at in range(model.counts[0], len(b)):
        j = members[at]
        if j == 0 or b[j] != 0 or (w[j] < math.inf and urge_at(P, lam * w[j], 0.0, g[j])[1] > 0):
            members[at], members[model.counts[0]] = members[model.counts[0]], j
            model.counts[0] += 1


@wb.inlined
def _model_step(
    Z: wb.FloatArray,
    b: wb.FloatArray,
    around: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    damping: float,
    tolerance: float,
    model: Model,
    state: State,
) -> None:
    """Minimise, from b, the model that has gradient ``around[1]`` at ``around[0]``. Leaves it in model.b."""
    H, count, covered = model.H, model.counts[0], model.counts[1]
    extend_hessian(Z, model.members[:count], covered, model.curvature, H, model.spare)
    model.counts[1] = count
    for at in range(count):
        j = model.members[at]
        if at >= covered:
            model.diagonal[at] = H[at, at]
        elif H[at, at] != model.diagonal[at] * (1 + damping):
            state.size[0] = 0
        H[at, at] = model.diagonal[at] * (1 + damping)
        model.w[at], model.b[at], model.c[at] = w[j], b[j], around[0, j]
        state.strictness[at] = model.strictness[j]
    moved = False
    for at in range(count):
        model.c[at] -= model.b[at]
        moved |= model.c[at] != 0
    for at in range(count):
        state.forecast[at] = around[1, model.members[at]]
        model.g[at] = state.forecast[at] + (dot(model.c[:count], H[at]) if moved else 0.0)
    # The kernel's own product gives -Hb, from which the linear term follows.
    for at in range(count):
        model.c[at] = 0.0
    refresh_gradient(H, model.c, model.b[:count], model.c[:count], state)
    for at in range(count):
        model.c[at] = model.g[at] - model.c[at]
    descend(H, model.c, model.b[:count], model.g[:count], model.w, lam, P, lam < 0, tolerance, state)


@wb.inlined
def _extrapolate(
    lambdas: wb.FloatArray, row: int, known: int, past: wb.FloatArray, out: wb.FloatArray
) -> None:
    """Coefficients and gradients at this row's lambda, by a polynomial through the last ``known``."""
    for side in range(2):
        for j in range(out.shape[1]):
            out[side, j] = 0.0
    for one in range(row - known, row):
        factor = 1.0
        for other in range(row - known, row):
            if other != one:
                factor *= (lambdas[row] - lambdas[other]) / (lambdas[one] - lambdas[other])
        for side in range(2):
            source = past[one % HISTORY, side]
            for j in range(out.shape[1]):
                out[side, j] += factor * source[j]


@wb.kernel
def newton_path(
    Z: wb.FloatArray,
    y: wb.FloatArray,
    weights: wb.FloatArray,
    logit: bool,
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
    state = unpack(R, reals, integers)
    work = np.empty((5, m))
    members, counts = np.empty(m, np.intp), np.empty(2, np.intp)
    model = Model(
        np.empty((m, m)),
        members,
        counts,
        np.empty(n),
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        np.empty(CHUNK),
        strictness,
    )
    now, guess, past = np.empty((2, m)), np.empty((2, m)), np.empty((HISTORY, 2, m))
    point, trial = np.empty((3, n)), np.empty((3, n))
    values, converged = np.empty((len(lambdas), m)), np.empty(len(lambdas), np.bool_)
    b, g = now[0], now[1]
    for j in range(m):
        members[j], b[j] = j, start[j]
    evaluate(Z, y, weights, logit, members, b, point, g)
    counts[0] = counts[1] = 0
    debt, known = math.inf, int(np.intp(0))

    for row in range(len(lambdas)):
        lam = lambdas[row]
        worst = _violation(b, g, w, lam, P, strictness, members)
        steps, damping, complete = 0, 0.0, True
        while worst > tolerance and steps < MOST_STEPS and damping < 1e12:
            fresh = debt > 1 + counts[0] / 6
            if fresh:
                # Variables at zero drop out, and return if their gradient still calls for it.
                counts[0] = counts[1] = state.size[0] = 0
                debt = 0.0
                for i in range(n):
                    model.curvature[i] = weights[i] * max(variance_at(logit, point[1, i]), 1e-14)
            guessing = steps == 0 and known > 1
            if guessing:
                _extrapolate(lambdas, row, known, past, guess)
            around = guess if guessing else now
            _recruit(around[0], around[1], w, lam, P, model)
            _recruit(b, around[1], w, lam, P, model)
            _model_step(Z, b, around, w, lam, P, damping, tolerance / 100, model, state)
            count = counts[0]
            evaluate(Z, y, weights, logit, members[:count], model.b, trial, model.g)
            change = loss_change(y, weights, logit, point, trial, 2.0 if guessing else 30.0)
            for at in range(count):
                if model.w[at] < math.inf:
                    change += value_between(P, lam * model.w[at], abs(b[members[at]]), abs(model.b[at]))
            steps += 1
            if not change <= ROUNDING * tolerance / strictness[0]:
                if not guessing:
                    if fresh or debt == 0:
                        damping = max(10 * damping, 1e-6)
                    else:
                        debt = math.inf
                continue
            point, trial = trial, point
            for at in range(count):
                b[members[at]], g[members[at]] = model.b[at], model.g[at]
            before, worst, complete = worst, _violation(b, g, w, lam, P, strictness, members[:count]), False
            damping = damping / 10 if damping > 1e-6 else 0.0
            debt += math.inf if worst > before / 2 and not guessing else 1.0 if steps > 2 else 0.01
            if worst <= tolerance or steps == 1:
                for at in range(count, m):
                    model.g[at] = 0.0
                add_products(Z, members[count:], count - count, point[2], model.g[count:])
                for at in range(count, m):
                    g[members[at]] = model.g[at]
                worst, complete = max(worst, _violation(b, g, w, lam, P, strictness, members[count:])), True
        converged[row] = worst <= tolerance and complete
        known = min(known + 1, HISTORY) if 0 < steps <= SMOOTH_STEPS else 1
        for j in range(m):
            values[row, j] = past[row % HISTORY, 0, j] = b[j]
            past[row % HISTORY, 1, j] = g[j]
    return values, converged

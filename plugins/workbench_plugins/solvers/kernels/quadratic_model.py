"""The quadratic model of a likelihood, which the least-squares kernel minimises.

Its Hessian covers only the "members": variables that are active or about to be.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.families.risk_sets import differentiate, sum_risks
from workbench_plugins.solvers.kernels.descent import SMALLEST_PIVOT, State
from workbench_plugins.solvers.kernels.forms import descend, kkt_violation_at
from workbench_plugins.solvers.kernels.lanes import dots
from workbench_plugins.solvers.kernels.likelihood import (
    CHUNK,
    CoxWork,
    Likelihood,
    add_products,
    extend_hessian,
    row_curvatures,
)
from workbench_plugins.solvers.kernels.linear_algebra import cholesky
from workbench_plugins.solvers.kernels.shared_rows import SharedRows

SMOOTH_STEPS = 8
HISTORY = 3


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
    ridge: wb.FloatArray  # by variable: what a ridge term adds to the diagonal


@wb.subroutine
def worst_violation(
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
            worst = max(worst, abs(kkt_violation_at(P, lam * w[j], b[j], g[j])[1]) * strictness[j])
    return worst


@wb.subroutine
def add_violators(
    b: wb.FloatArray, g: wb.FloatArray, w: wb.FloatArray, lam: float, P: wb.FloatArray, model: Model
) -> None:
    members = model.members
    for at in range(model.counts[0], len(b)):
        j = members[at]
        if j == 0 or b[j] != 0 or (w[j] < math.inf and kkt_violation_at(P, lam * w[j], 0.0, g[j])[1] > 0):
            members[at], members[model.counts[0]] = members[model.counts[0]], j
            model.counts[0] += 1


@wb.inlined
def model_step(
    Z: wb.FloatArray,
    cox: CoxWork | None,
    shared: SharedRows | None,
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
    count = model.counts[0]
    extend_hessian(
        Z, cox, shared, model.members[:count], model.counts[1], model.curvature, model.H, model.spare
    )
    _place(b, around, w, damping, model, state)
    descend(model.H, model.c, model.b[:count], model.g[:count], model.w, lam, P, lam < 0, tolerance, state)


@wb.subroutine
def _place(
    b: wb.FloatArray, around: wb.FloatArray, w: wb.FloatArray, damping: float, model: Model, state: State
) -> None:
    """Give the model its diagonal, its linear term and its gradient at b, and a factor if it has none."""
    H, count, covered = model.H, model.counts[0], model.counts[1]
    model.counts[1] = count
    for at in range(count):
        j = model.members[at]
        if at >= covered:
            model.diagonal[at] = H[at, at] + model.ridge[j]
        elif H[at, at] != model.diagonal[at] * (1 + damping):
            state.size[0] = 0
        H[at, at] = model.diagonal[at] * (1 + damping)
        model.w[at], model.b[at], state.step[at] = w[j], b[j], around[0, j]
        state.strictness[at], state.forecast[at] = model.strictness[j], around[1, j]
    last, both = count - 1, (state.step[:count], model.b[:count])
    for at in range(0, count, 4):
        found = dots((H[at], H[min(at + 1, last)], H[min(at + 2, last)], H[min(at + 3, last)]), both)
        for k in range(4):
            if at + k <= last:
                model.c[at + k] = state.forecast[at + k] + found[k]
                model.g[at + k] = state.forecast[at + k] + (found[k] - found[4 + k])
    if state.size[0] == 0:
        size = 0
        for at in range(count):
            state.order[size], state.shift[size] = at, 0.0
            size += model.b[at] != 0
        state.size[0] = cholesky(H, state.order[:size], state.shift, SMALLEST_PIVOT, state.R)


def new_model(
    capacity: int, most_members: int, n: int
) -> tuple[wb.FloatArray, wb.FloatArray, wb.IntArray, wb.FloatArray]:
    """With no members yet, as the arrays that ``unpack_model`` takes."""
    integers = np.arange(-2, capacity)
    integers[:2] = 0
    return np.empty((most_members, most_members)), np.zeros((9, max(capacity, CHUNK))), integers, np.empty(n)


@wb.inlined
def unpack_model(
    H: wb.FloatArray,
    reals: wb.FloatArray,
    integers: wb.IntArray,
    curvature: wb.FloatArray,
    strictness: wb.FloatArray,
) -> Model:
    members, counts = integers[2 : 2 + len(strictness)], integers[:2]
    return Model(
        H,
        members,
        counts,
        curvature,
        reals[0],
        reals[1],
        reals[2],
        reals[3],
        reals[4],
        reals[6:],
        strictness,
        reals[5],
    )


@wb.subroutine
def renew(loss: Likelihood, cox: CoxWork | None, point: wb.FloatArray, model: Model, state: State) -> None:
    """Take the Hessian at this point. Variables at zero drop out until their gradient calls for them."""
    model.counts[0] = model.counts[1] = state.size[0] = 0
    if cox is not None:
        for sums in (cox.latest, cox.at_hessian):
            sum_risks(cox.sets, point[0], sums, len(point) < 0)
            differentiate(cox.sets, sums, point[2])
    row_curvatures(loss, cox, point, model.curvature)


@wb.subroutine
def complete_gradient(Z: wb.FloatArray, residuals: wb.FloatArray, g: wb.FloatArray, model: Model) -> None:
    """Bring g up to date for the variables that are not members."""
    count = model.counts[0]
    for at in range(count, len(g)):
        model.g[at] = 0.0
    add_products(Z, model.members[count:], count - count, residuals, model.g[count:])
    for at in range(count, len(g)):
        g[model.members[at]] = model.g[at]

"""The quadratic model of a loss on columns, minimised by the least-squares kernels."""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels import descent, table_descent
from workbench_plugins.solvers.kernels.cholesky import backward, forward
from workbench_plugins.solvers.kernels.descent import State, new_state
from workbench_plugins.solvers.kernels.design import ROWS_TOGETHER, extend_hessian
from workbench_plugins.solvers.kernels.fit import COEFS, NEG_GRADIENT, Objective
from workbench_plugins.solvers.kernels.loss import Loss
from workbench_plugins.solvers.kernels.members import COVERED, VARIABLES, Members
from workbench_plugins.solvers.kernels.penalty import Form, slope_at
from workbench_plugins.solvers.kernels.pieces import Pieces, one_piece
from workbench_plugins.solvers.kernels.table import Table
from workbench_plugins.solvers.kernels.vectors import assign, at_least, pasted, subtract_rows
from workbench_plugins.solvers.padding import padded_zeros

MOST_SWEEPS = 40
"""A model that needs more is nearly singular, and not worth minimising."""

descend = wb.by_type({Pieces: descent.descend, Table: table_descent.descend})


class ColumnModel(NamedTuple):
    """``b'Gb / 2 - c'b`` and a penalty. Its arrays go by position among the members."""

    form: Form
    is_linear: bool  # whether that is a lasso
    ridge: float  # times lambda. As part of G, it may grow old with it, and so leaves the factor as it is
    gram: wb.FloatArray
    c: wb.FloatArray
    b: wb.FloatArray
    g: wb.FloatArray
    lams: wb.FloatArray
    products: wb.FloatArray
    state: State


def new_column_model(form: Form, capacity: int, n: int) -> ColumnModel:
    rates = form.rates if isinstance(form, Pieces) else None
    c, b, g, lams = np.empty((4, capacity))
    return ColumnModel(
        form if rates is None or not rates.slope else one_piece(rates.intercept),
        rates is not None,
        rates.slope if rates else 0.0,
        np.empty((capacity, capacity + 3)),
        c,
        b,
        g,
        lams,
        padded_zeros(ROWS_TOGETHER, n),
        new_state(capacity),
    )


@wb.subroutine
def minimise(
    model: ColumnModel,
    objective: Objective,
    loss: Loss,
    members: Members,
    lams: wb.FloatArray,
    origin: wb.FloatArray,
    target: wb.FloatArray,
) -> bool:
    chosen, covered, state = (
        members.variables[: members.counts[VARIABLES]],
        members.counts[COVERED],
        model.state,
    )
    extend_hessian(objective.design, loss, chosen, covered, model.products, model.gram)
    b, g, c = model.b[: len(chosen)], model.g[: len(chosen)], model.c[: len(chosen)]
    for at, j in enumerate(chosen):
        ridge = model.ridge * lams[j] if lams[j] < math.inf else 0.0
        model.gram[at, at] += ridge if at >= covered else 0.0
        b[at], g[at] = target[j], origin[NEG_GRADIENT, j] - ridge * origin[COEFS, j]
        model.lams[at], state.strictness[at] = lams[j], objective.design.strictness[j]
        state.floor[at] = objective.design.floors[j]
    if covered == 0:
        descent.factorise(model.gram, b, model.lams, 1.0, 0.0, state)
    settled = model.is_linear and _step_within_factor(model, chosen, origin)
    if not settled:
        assign(state.forecast[: len(chosen)], g)
        for at, j in enumerate(chosen):
            c[at] = -origin[COEFS, j]
            state.queue[at] = at
        subtract_rows(g, c, model.gram, state.queue[: len(chosen)])
        assign(c, g)
        descent.refresh_gradient(model.gram, c, b, g, state)
        aim = objective.tolerance / 100
        settled = (
            descend(model.form, model.gram, c, b, g, model.lams, 1.0, aim, MOST_SWEEPS, state) <= 100 * aim
        )
    for at, j in enumerate(chosen):
        target[j] = b[at]
    return bool(settled)


@pasted
def _step_within_factor(model: ColumnModel, chosen: wb.IntArray, origin: wb.FloatArray) -> bool:
    """Most steps change no sign, and are one solve. False if a variable should enter or leave."""
    state, b = model.state, model.b
    size, selected, inside, outside = state.size[0], 0, 0.0, 0.0
    for at, j in enumerate(chosen):
        if b[at] != origin[COEFS, j]:
            return False
        slope = slope_at(model.form, model.lams[at], 0.0)
        if b[at] == 0:
            outside = max(
                outside, (abs(at_least(model.g[at], state.floor[at])) - slope) * state.strictness[at]
            )
        else:
            state.kkt_violation[at] = unbalanced = model.g[at] - math.copysign(slope, b[at])
            selected, inside = selected + 1, max(inside, abs(unbalanced) * state.strictness[at])
    # A violation that is small beside those of the selected variables may vanish with them.
    if selected != size or outside > inside / 4:
        return False
    for position, at in enumerate(state.order[:size]):
        if b[at] == 0:
            return False
        state.solved[position] = state.kkt_violation[at]
    forward(state.R, size, state.solved)
    backward(state.R, size, state.solved, state.step)
    for position, at in enumerate(state.order[:size]):
        has_kink = (model.form.sparse and model.lams[at] > 0) or state.floor[at] == 0
        if has_kink and not (b[at] + state.step[position]) * b[at] > 0:
            return False
    for position, at in enumerate(state.order[:size]):
        b[at] += state.step[position]
    return True

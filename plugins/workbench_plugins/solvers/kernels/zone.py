"""An active-set method over both the columns and the rows, for a loss that is quadratic within a zone.

The Hessian is that of the selected columns on the rows whose residuals are in the zone. Its factor follows
both sets, one change at a time. Each step goes to the minimum along its line, or to where a coefficient
reaches zero. So where there are too few rows for the columns, a step ends as another row comes inside.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.cholesky import add_outer, backward, delete, forward
from workbench_plugins.solvers.kernels.design import Design, cross
from workbench_plugins.solvers.kernels.penalty import Form, derivatives, slope_at, value_between
from workbench_plugins.solvers.kernels.vectors import (
    ZERO,
    assign,
    at_least,
    clear,
    clipped_along,
    dot,
    pasted,
    subtract_rows,
)

RIDGE = 1e-10
"""Keeps the Hessian definite. It is no part of the objective."""
MOST_TRIALS, FLAT = 100, 1e-6
"""A line is searched until this share of its first slope is left."""
STEPS_PER_FACTOR, MOST_FACTORS = 500, 20
"""A fit gets a new factor after so many steps, and is given up after so many. The next then gets one."""


class Zone(NamedTuple):
    y: wb.FloatArray
    weights: wb.FloatArray  # times the loss's curvature inside the zone
    low: float
    high: float


class State(NamedTuple):
    # By observation
    residuals: wb.FloatArray
    inside: wb.FloatArray  # its weight in the factor
    pulls: wb.FloatArray  # minus the gradient in eta
    move: wb.FloatArray  # of the residuals, in a whole step
    # By variable
    coefs: wb.FloatArray
    signs: wb.FloatArray  # 0 unless it is in the factor
    neg_gradient: wb.FloatArray
    step: wb.FloatArray
    outside: wb.IntArray  # a list of those at zero
    # By position in the factor
    order: wb.IntArray
    unbalanced: wb.FloatArray
    newton: wb.FloatArray
    spare: wb.FloatArray
    R: wb.FloatArray


def new_state(start: wb.FloatArray, n: int) -> State:
    count = len(start)
    residuals, inside, pulls, move = np.zeros((4, n))
    neg_gradient, step, unbalanced, newton, spare = np.zeros((5, count))
    by_variable = start.copy(), np.sign(start), neg_gradient, step, np.arange(count)
    by_position = np.empty(count, np.intp), unbalanced, newton, spare, np.empty((count, count))
    return State(residuals, inside, pulls, move, *by_variable, *by_position)


@partial(wb.kernel, makes_arrays=False)
def zone_path(
    design: Design,
    form: Form,
    zone: Zone,
    state: State,
    lams: wb.FloatArray,
    tolerance: float,
    values: wb.FloatArray,
    converged: wb.BoolArray,
) -> None:
    """``lams``, ``values`` and ``converged`` have a row for each fit."""
    size = ZERO
    for row in range(len(lams)):
        for attempt in range(1 if row and not converged[row - 1] else MOST_FACTORS):
            if attempt or not (row and converged[row - 1]):
                size = _factorise(design, zone, state)
            size, converged[row] = _descend(design, form, zone, state, lams[row], tolerance, size)
            if converged[row]:
                break
        assign(values[row], state.coefs)


@pasted
def _factorise(design: Design, zone: Zone, state: State) -> int:
    """From scratch, with the residuals. Returns how many variables the factor holds."""
    size = ZERO
    for j in range(len(state.coefs)):
        state.order[size] = j
        size += state.signs[j] != 0
    assign(state.residuals, zone.y)
    subtract_rows(state.residuals, state.coefs, design.rows, state.order[:size])
    for i, residual in enumerate(state.residuals):
        state.inside[i] = zone.weights[i] * (zone.low <= residual <= zone.high)
    for position in range(size):
        _append(design, state, position)
    _differentiate(design, zone, state, size)
    return size


@pasted
def _differentiate(design: Design, zone: Zone, state: State, size: int) -> None:
    """In the selected variables."""
    for i, residual in enumerate(state.residuals):
        state.pulls[i] = zone.weights[i] * min(max(residual, zone.low), zone.high)
    cross(design, state.order[:size], state.pulls, state.neg_gradient)


@pasted
def _descend(
    design: Design, form: Form, zone: Zone, state: State, lams: wb.FloatArray, tolerance: float, size: int
) -> tuple[int, bool]:
    """Returns the factor's size, and whether the fit converged. If not, the factor may be spoilt."""
    last_gain = 0.0
    for _ in range(STEPS_PER_FACTOR):
        if _unbalance(design, form, state, lams, size) <= tolerance:
            entering = _worst_outside(design, form, state, lams, tolerance)
            if entering < 0:
                return size, True
            state.order[size], state.signs[entering] = (
                entering,
                math.copysign(1, state.neg_gradient[entering]),
            )
            _append(design, state, size)
            size, last_gain = size + 1, 0.0
            _unbalance(design, form, state, lams, size)
        last_gain = _aim(design, state, size, last_gain)
        leaving = _move(design, form, zone, state, lams, size)
        if leaving >= 0:
            state.coefs[state.order[leaving]] = state.signs[state.order[leaving]] = 0.0
            delete(state.R, size, leaving, state.newton, state.spare)
            size, last_gain = size - 1, 0.0
            for position in range(leaving, size):
                state.order[position] = state.order[position + 1]
        _differentiate(design, zone, state, size)
        # Rows join first, so that the Hessian is never smaller than it ends up.
        for sign in (1.0, -1.0):
            for i, residual in enumerate(state.residuals):
                change = zone.weights[i] * (zone.low <= residual <= zone.high) - state.inside[i]
                if change * sign > 0:
                    state.inside[i], root, last_gain = state.inside[i] + change, math.sqrt(abs(change)), 0.0
                    for position, j in enumerate(state.order[:size]):
                        state.spare[position] = root * design.rows[j, i]
                    if not add_outer(state.R, size, state.spare, sign):
                        return size, False
    return size, False


@pasted
def _append(design: Design, state: State, position: int) -> None:
    """Extend the factor to the variable at this position."""
    j, column = state.order[position], state.spare
    for i in range(len(state.move)):
        state.move[i] = state.inside[i] * design.rows[j, i]
    cross(design, state.order[: position + 1], state.move, state.step)
    for at in range(position):
        column[at] = state.step[state.order[at]]
    forward(state.R, position, column)
    for at in range(position):
        state.R[at, position] = column[at]
    left = max(state.step[j] - dot(column[:position], column), 0.0)
    state.R[position, position] = math.sqrt(left + RIDGE * design.spreads[j] ** 2)


@pasted
def _unbalance(design: Design, form: Form, state: State, lams: wb.FloatArray, size: int) -> float:
    """Set what the penalty leaves of each selected variable's gradient, and return the largest violation."""
    worst = 0.0
    for position, j in enumerate(state.order[:size]):
        slope = slope_at(form, lams[j], abs(state.coefs[j]))
        state.unbalanced[position] = state.neg_gradient[j] - state.signs[j] * slope
        worst = max(worst, abs(state.unbalanced[position]) * design.strictness[j])
    return worst


@pasted
def _worst_outside(design: Design, form: Form, state: State, lams: wb.FloatArray, tolerance: float) -> int:
    """The variable at zero that violates its condition most, or -1."""
    count, chosen, worst = ZERO, -1, tolerance
    for j in range(len(lams)):
        state.outside[count] = j
        count += state.signs[j] == 0
    cross(design, state.outside[:count], state.pulls, state.neg_gradient)
    for j in state.outside[:count]:
        pull = abs(at_least(state.neg_gradient[j], design.floors[j]))
        violation = (pull - slope_at(form, lams[j], 0.0)) * design.strictness[j]
        if violation > worst:
            chosen, worst = j, violation
    return chosen


@pasted
def _aim(design: Design, state: State, size: int, last_gain: float) -> float:
    """Set the step, and return the gain of Newton's.

    The factor lacks the penalty's curvature. While it stays the same, conjugate steps make up for that.
    """
    unbalanced, stale = state.unbalanced[:size], 0.0
    if last_gain:
        stale = dot(unbalanced, state.newton)
    assign(state.spare[:size], unbalanced)
    forward(state.R, size, state.spare)
    backward(state.R, size, state.spare, state.newton)
    gain = dot(unbalanced, state.newton)
    carried = max(gain - stale, 0.0) / last_gain if last_gain else 0.0
    for position, j in enumerate(state.order[:size]):
        state.step[j] = state.newton[position] + carried * state.step[j]
    clear(state.move)
    subtract_rows(state.move, state.step, design.rows, state.order[:size])
    return gain


@pasted
def _move(design: Design, form: Form, zone: Zone, state: State, lams: wb.FloatArray, size: int) -> int:
    """To a minimum along the step. Returns the position of a variable that reaches zero first, or -1."""
    limit, leaving, first = math.inf, -1, 0.0
    for position, j in enumerate(state.order[:size]):
        first += state.unbalanced[position] * state.step[j]
        inward = -state.signs[j] * state.step[j]
        if (lams[j] > 0 or design.floors[j] == 0) and inward > 0 and abs(state.coefs[j]) < limit * inward:
            limit, leaving = abs(state.coefs[j]) / inward, position
    length, low, high = min(1.0, limit), 0.0, math.inf
    for _ in range(MOST_TRIALS):
        fallen, fall, curvature = _along(form, zone, state, lams, size, length)
        if fallen < 0:
            # A concave penalty can make the objective fall again, beyond a rise.
            fall = min(fall, -first)
        elif abs(fall) <= FLAT * first or (fall > 0 and length == limit):
            break
        low, high = (length, high) if fall > 0 else (low, length)
        guess = length + fall / curvature if curvature > 0 else math.inf
        length = min(guess if low < guess < high else min((low + high) / 2, 2 * length), limit)
    for j in state.order[:size]:
        state.coefs[j] = at_least(state.coefs[j] + length * state.step[j], design.floors[j])
    for i in range(len(state.residuals)):
        state.residuals[i] += length * state.move[i]
    return leaving if length == limit else -1


@pasted
def _along(
    form: Form, zone: Zone, state: State, lams: wb.FloatArray, size: int, length: float
) -> tuple[float, float, float]:
    """How far the objective has fallen at this length of the step, how fast it falls, and its curvature."""
    weights, residuals, move = zone.weights, state.residuals, state.move
    fallen, fall, curvature = clipped_along(weights, residuals, move, length, zone.low, zone.high)
    for j in state.order[:size]:
        old, growth = abs(state.coefs[j]), state.signs[j] * state.step[j]
        new = max(old + length * growth, 0.0)
        slope, bend = derivatives(form, lams[j], new)
        # Times the exact move over the rounded one, or rounding would outweigh the gain of a last step.
        fallen -= (
            length * growth * (value_between(form, lams[j], old, new) / (new - old) if new != old else slope)
        )
        fall, curvature = fall - slope * growth, curvature + bend * growth * growth
    return fallen, fall, curvature

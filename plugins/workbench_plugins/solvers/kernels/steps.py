"""From a model's minimum to the next fit: choosing a step, and how much of it to take.

A rescaled penalty has no objective, so all steps are judged by their gain, which needs only gradients.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.anderson import DEPTH, accelerate
from workbench_plugins.solvers.kernels.design import (
    Design,
    cross,
    mean_curvature,
    overlap,
    predict,
    size_of,
    span,
)
from workbench_plugins.solvers.kernels.fit import (
    COEFS,
    NEG_GRADIENT,
    SLOPES,
    Objective,
    V,
    gain,
    has_kink,
    set_slopes,
)
from workbench_plugins.solvers.kernels.loss import (
    CURVATURES,
    DIAGONAL,
    ETA,
    GRADIENT,
    RESIDUALS,
    Loss,
    ask,
    times_hessian,
)
from workbench_plugins.solvers.kernels.members import COEFFICIENTS, VARIABLES, Members
from workbench_plugins.solvers.kernels.vectors import assign, at_least, pasted, total

MOST_TRIALS = 30
CONVEX_REACH, REACH = 30.0, 4.0
"""How far a step may move eta, in the loss's units. Where classes separate, no gradient stops a wild one."""
FIT_ETA, FIT_RESIDUALS, MOVE, CHANGE, SPARE = range(5)
"""The rows that go by observation. The last step added the third and fourth to the first two."""


class Work(NamedTuple):
    """Between steps, the loss's table is that of ``fit``."""

    fit: wb.FloatArray
    trial: wb.FloatArray
    guess: wb.FloatArray
    past: wb.FloatArray  # for each row of a fit but v, the latest few
    target: wb.FloatArray  # a model's minimum
    step: wb.FloatArray
    earlier_steps: wb.FloatArray  # as Anderson's acceleration keeps them
    offered: wb.FloatArray  # by variable: the lambda at which it was last offered a jump
    rows: wb.FloatArray
    spare: wb.IntArray


def new_work(size: int, n: int, history: int) -> Work:
    fits, vectors = np.zeros((3, 4, size)), np.zeros((3, size))
    fits[:, V] = 1.0
    return Work(
        fit=fits[0],
        trial=fits[1],
        guess=fits[2],
        past=np.empty((V, history, size)),
        target=vectors[0],
        step=vectors[1],
        earlier_steps=np.zeros((DEPTH + 1, 2, size)),
        offered=vectors[2],
        rows=np.zeros((5, n)),
        spare=np.empty(size + 1, np.intp),
    )


@pasted
def evaluate(
    objective: Objective, loss: Loss, members: Members, lams: wb.FloatArray, fit: wb.FloatArray
) -> None:
    """Complete the members' part of a fit, whose linear predictor is in the loss's table."""
    design, variables, n = objective.design, members.variables[: members.counts[VARIABLES]], len(loss.fixed)
    ask(loss, float(GRADIENT))
    chosen = members.coefficients[: members.counts[COEFFICIENTS]]
    cross(design, chosen, loss.table[RESIDUALS, :n], fit[NEG_GRADIENT])
    if objective.rescaled:
        ask(loss, float(DIAGONAL))
        curvatures = loss.table[CURVATURES, :n]
        whole = total(curvatures)
        for variable in variables:
            if size_of(design.starts, variable, fit[COEFS]):
                fit[V, variable] = max(mean_curvature(design, variable, curvatures, whole), 0.0)
    set_slopes(objective, lams, variables, fit)


@pasted
def complete_gradient(design: Design, loss: Loss, members: Members, work: Work) -> None:
    """For the variables that are not members."""
    listed = 0
    for variable in members.variables[members.counts[VARIABLES] : len(design.ranks)]:
        first, end = span(design.starts, variable)
        for j in range(first, end):
            work.spare[listed] = j
            listed += 1
    cross(design, work.spare[:listed], loss.table[RESIDUALS, : len(loss.fixed)], work.fit[NEG_GRADIENT])


@pasted
def accept(loss: Loss, work: Work) -> None:
    for row in range(len(work.fit)):
        assign(work.fit[row], work.trial[row])
    for new, old, difference in ((ETA, FIT_ETA, MOVE), (RESIDUALS, FIT_RESIDUALS, CHANGE)):
        now, before, change = loss.table[new], work.rows[old], work.rows[difference]
        for i in range(len(before)):
            change[i], before[i] = now[i] - before[i], now[i]


@pasted
def hessian_error(loss: Loss, work: Work) -> float:
    """The share of the last step's effect on the residuals that the model's Hessian got wrong."""
    move, change, expected = work.rows[MOVE], work.rows[CHANGE], work.rows[SPARE]
    times_hessian(loss, move, expected)
    error = total = 0.0
    for i in range(len(move)):
        error += abs(move[i] * (change[i] + expected[i]))
        total += abs(move[i] * change[i])
    return error / total


@pasted
def set_out(objective: Objective, everyone: wb.IntArray, work: Work, guessing: bool) -> None:
    """Put the target at the fit, or at the guess for those variables that it does not carry past zero."""
    starts, fit, guess = objective.design.starts, work.fit, work.guess
    assign(work.target, guess[COEFS] if guessing else fit[COEFS])
    for variable in everyone[: len(everyone) if guessing else 0]:
        is_kinked = has_kink(objective, variable, fit)
        stays = overlap(starts, variable, guess[COEFS], fit[COEFS]) > 0
        guess[SLOPES, variable] = (
            max(guess[SLOPES, variable], 0.0) if is_kinked and stays else fit[SLOPES, variable]
        )
        if is_kinked and not stays:
            first, end = span(starts, variable)
            for j in range(first, end):
                work.target[j] = 0.0


@pasted
def accelerated_step(
    objective: Objective, variables: wb.IntArray, work: Work, remembered: int, stretch: float, is_plain: bool
) -> int:
    """Step to the target, improved by the ``remembered`` steps before. Returns how many there are now."""
    starts, fit, target, step = objective.design.starts, work.fit, work.target, work.step
    for j in range(len(step)):
        step[j] = target[j] - fit[COEFS, j]
    if is_plain or _changes_support(objective, variables, fit, target):
        return 0
    remembered = accelerate(target, step, objective.design.spreads, work.earlier_steps, remembered)
    for j in range(len(step)):
        target[j] = (
            target[j] - fit[COEFS, j] if fit[COEFS, j] else at_least(target[j], objective.design.floors[j])
        )
    # Acceleration also leads back to unstable fits. Plain steps leave those, and need stretching.
    is_forward = remembered > 1 and gain(starts, variables, fit, target, 1.0) > 0
    for j in range(len(step)):
        step[j] = target[j] if is_forward else stretch * step[j]
    _stop_at_zero(objective, variables, fit, step)
    return remembered if is_forward else 1


@pasted
def _changes_support(
    objective: Objective, variables: wb.IntArray, fit: wb.FloatArray, target: wb.FloatArray
) -> bool:
    """Whether a variable with a kink enters, leaves or turns round."""
    starts = objective.design.starts
    for variable in variables:
        is_used = size_of(starts, variable, fit[COEFS]) + size_of(starts, variable, target) > 0
        if (
            is_used
            and has_kink(objective, variable, fit)
            and not overlap(starts, variable, fit[COEFS], target) > 0
        ):
            return True
    return False


@pasted
def _stop_at_zero(
    objective: Objective, variables: wb.IntArray, fit: wb.FloatArray, step: wb.FloatArray
) -> None:
    starts, coefs, share, blocker = objective.design.starts, fit[COEFS], 1.0, -1
    for variable in variables:
        squares, inward = overlap(starts, variable, coefs, coefs), -overlap(starts, variable, coefs, step)
        if share * inward > squares and has_kink(objective, variable, fit):
            share, blocker = squares / inward, variable
    if blocker >= 0:
        for j in range(len(step)):
            step[j] *= share
        first, end = span(starts, blocker)
        for j in range(first, end):
            step[j] = -coefs[j]


@wb.subroutine
def _overreach(old: wb.FloatArray, new: wb.FloatArray, unit: float) -> float:
    """The largest move of eta, in units that grow where it is far from 0."""
    far = 0
    for i in range(len(old)):
        far += not abs(new[i] - old[i]) <= REACH * unit
    widest = largest = 0.0
    for i in range(len(old) if far else 0):
        widest = max(widest, abs(old[i]))
    for i in range(len(old) if far else 0):
        # Only differences of eta may matter, so an observation near 0 gets a part of the others' reach.
        largest = max(largest, abs(new[i] - old[i]) / (unit + (abs(old[i]) + widest / 5) / 30))
    return largest


@pasted
def search(
    objective: Objective, loss: Loss, members: Members, lams: wb.FloatArray, work: Work, trials: int
) -> tuple[float, float]:
    """Take a share of the step. Returns that, or 0, and the share of the first gain that is left there.

    It is the secant method on the length at which the gain vanishes. Only gross misses are corrected.
    """
    design, convex = objective.design, objective.penalty.convex
    variables, fit, trial = members.variables[: members.counts[VARIABLES]], work.fit, work.trial
    chosen, eta = members.coefficients[: members.counts[COEFFICIENTS]], loss.table[ETA, : len(loss.fixed)]
    first = gain(design.starts, variables, fit, work.step, 1.0)
    # The model is then the objective itself, and its minimum may lie beyond a rise.
    is_exact = loss.is_quadratic and not convex
    reach = math.inf if loss.is_quadratic else CONVEX_REACH if convex else REACH
    for row in range(len(fit)):
        assign(trial[row], fit[row])
    share, low, high, at_low, at_high = 1.0, 0.0, math.inf, 1.0, 0.0
    for tried in range(trials if first > 0 or is_exact else 0):
        for j in range(len(work.step)):
            trial[COEFS, j] = at_least(fit[COEFS, j] + share * work.step[j], design.floors[j])
        predict(design, chosen, trial[COEFS], work.spare, eta)
        moved = _overreach(work.rows[FIT_ETA], eta, loss.unit)
        if moved > reach:
            share *= 0.9 * reach / moved
            continue
        evaluate(objective, loss, members, lams, trial)
        left = 0.0 if is_exact else gain(design.starts, variables, trial, work.step, -1.0) / first
        if not left >= -0.5:
            high, at_high = share, left if left < 0 else -math.inf
        elif high < math.inf and left > 0.9 and tried < trials / 2:
            low, at_low = share, left
        else:
            accept(loss, work)
            return share, left
        share = low + (high - low) * min(0.9, max(0.1, at_low / (at_low - at_high)))
    assign(eta, work.rows[FIT_ETA])
    ask(loss, float(GRADIENT))
    # An offered jump, if that is what failed, has left its slope.
    set_slopes(objective, lams, variables, fit)
    return 0.0, 1.0

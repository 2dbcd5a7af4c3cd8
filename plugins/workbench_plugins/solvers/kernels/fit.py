"""A fit of the general solver: how it is evaluated, and how far it is from stationary.

A fit is stationary where each variable's gradient balances its slope: the penalty's derivative at v times
its size. v is 1, unless the loss's curvature rescales the penalty.
"""

import math
from typing import NamedTuple

import workbench as wb
from workbench_plugins.solvers.kernels.design import Design, overlap, pull_on, size_of, span
from workbench_plugins.solvers.kernels.penalty import Form, best_size, slope_at
from workbench_plugins.solvers.kernels.vectors import pasted

COEFS, NEG_GRADIENT, SLOPES, V = range(4)
"""The rows of a fit. The first two go by coefficient, and the others by variable."""


class Objective(NamedTuple):
    """All of it but the loss, which numba passes far more quickly on its own."""

    design: Design
    penalty: Form
    rescaled: bool
    by_tangents: bool  # whether each step takes the penalty for the lasso whose weights are the slopes
    tolerance: float


@pasted
def set_slopes(objective: Objective, lams: wb.FloatArray, variables: wb.IntArray, fit: wb.FloatArray) -> None:
    for variable in variables:
        size = fit[V, variable] * size_of(objective.design.starts, variable, fit[COEFS])
        fit[SLOPES, variable] = slope_at(objective.penalty, lams[variable], size)


@pasted
def has_kink(objective: Objective, variable: int, fit: wb.FloatArray) -> bool:
    """Whether a step must stop where the variable reaches zero."""
    is_held = objective.penalty.sparse and fit[SLOPES, variable] > 0
    return bool(is_held or objective.design.floors[variable] == 0)


@pasted
def largest_violation(design: Design, variables: wb.IntArray, fit: wb.FloatArray) -> float:
    """Infinite if the fit has a NaN."""
    worst = 0.0
    for variable in variables:
        violation = _violation(design.starts, design.floors, variable, fit) * design.strictness[variable]
        worst = max(worst, violation) if violation < math.inf else math.inf
    return worst


@pasted
def _violation(starts: wb.IntArray | None, floors: wb.FloatArray, variable: int, fit: wb.FloatArray) -> float:
    size, slope = size_of(starts, variable, fit[COEFS]), fit[SLOPES, variable]
    if size == 0:
        return pull_on(starts, floors, variable, fit[NEG_GRADIENT]) - slope  # type: ignore[no-any-return]
    if starts is None:
        return abs(fit[NEG_GRADIENT, variable] - math.copysign(slope, fit[COEFS, variable]))  # type: ignore[no-any-return]
    squares, (first, end) = 0.0, span(starts, variable)
    for j in range(first, end):
        squares += (fit[NEG_GRADIENT, j] - slope / size * fit[COEFS, j]) ** 2
    return math.sqrt(squares)


@pasted
def gain(
    starts: wb.IntArray | None, variables: wb.IntArray, fit: wb.FloatArray, step: wb.FloatArray, side: float
) -> float:
    """The unbalanced gradient times a step: how fast the objective falls, if there is one.

    For a variable at zero, ``side`` is 1 if the step leaves the fit, and -1 if it arrives there.
    """
    total = 0.0
    for variable in variables:
        size = size_of(starts, variable, fit[COEFS])
        if size:
            growth = overlap(starts, variable, fit[COEFS], step) / size
        else:
            growth = side * size_of(starts, variable, step)
        total += overlap(starts, variable, fit[NEG_GRADIENT], step) - fit[SLOPES, variable] * growth
    return total


@pasted
def offer_jump(objective: Objective, lams: wb.FloatArray, fit: wb.FloatArray, offered: wb.FloatArray) -> bool:
    """Give the variable at zero that would jump furthest the slope of where it would land, if one would.

    A jump changes the curvature that called for it, so each variable gets one offer at each lambda.
    """
    starts, chosen, furthest, landing = objective.design.starts, -1, 0.0, 0.0
    for variable in range(len(lams) if objective.penalty.jumps else 0):
        lam = lams[variable]
        if 0 < lam < math.inf and offered[variable] != lam and not size_of(starts, variable, fit[COEFS]):
            spread = objective.design.spreads[span(starts, variable)[0]]
            pull = pull_on(starts, objective.design.floors, variable, fit[NEG_GRADIENT])
            size = best_size(objective.penalty, lam, spread**2, pull, 0.0)
            if size * spread > furthest:
                chosen, furthest, landing = variable, size * spread, size
    if chosen >= 0:
        offered[chosen], fit[SLOPES, chosen] = (
            lams[chosen],
            slope_at(objective.penalty, lams[chosen], landing),
        )
    return chosen >= 0

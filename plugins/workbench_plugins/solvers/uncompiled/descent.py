"""Rounds of Newton steps and thresholding, until a fit is stationary or makes no more progress."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.uncompiled.kinks import hold_at_kinks
from workbench_plugins.solvers.uncompiled.newton import in_model, newton_step
from workbench_plugins.solvers.uncompiled.objective import Design, Objective, Point
from workbench_plugins.solvers.uncompiled.thresholding import jumps, sweep

MOST_NEWTON_STEPS = 30
PATIENCE, FINISHING_PATIENCE = 10, 3
"""A fit is given up after so many rounds that neither halve its violation nor find a larger model."""


# A formula may divide by zero at t = 0 or lam = 0; those entries are never used.
@np.errstate(all="ignore")
def descend(
    penalty: wb.Penalty,
    design: Design,
    lams: wb.FloatArray,
    start: wb.FloatArray,
    tolerance: float,
    patience: int = FINISHING_PATIENCE,
    earlier: wb.FloatArray | None = None,
) -> tuple[wb.FloatArray, bool]:
    """Stationary coefficients and True, or else those that came nearest and False.

    ``lams`` has each block's lambda, and 0 for the intercept. The tolerance is on the scale of the gradient.
    A kernel may have diverged before it stalled, so an ``earlier`` fit replaces a start that is worse.
    """
    objective = Objective(penalty, design, lams)
    point = objective.at(start)
    if (
        earlier is not None
        and not design.by_curvature
        and not objective.is_lower(point, objective.at(earlier))
    ):
        point = objective.at(earlier)
    nearest = point
    supports: set[bytes] = set()
    goal, largest, idle = np.inf, 0, 0
    while idle < patience:
        point = _settle(objective, point, tolerance)
        violation, size = point.violations.max(), np.count_nonzero(point.sizes)
        if violation <= max(nearest.violations.max(), tolerance):
            nearest = point
        idle = 0 if violation < goal or size > largest else idle + 1
        goal, largest = min(goal, violation / 2), max(largest, size)

        urgency = point.violations
        if penalty.shape.jumps and not design.by_curvature:
            urgency = np.maximum(urgency, jumps(objective, point))
        elif penalty.shape.jumps and (support := (point.sizes > 0).tobytes()) not in supports:
            # A jump changes the curvature that called for it, so jumps back and forth would never end.
            supports.add(support)
            urgency = np.maximum(urgency, jumps(objective, point) * (point.sizes == 0))
        before, point = point, sweep(objective, point, urgency, tolerance)
        if point is before:
            break
    return nearest.coefs, bool(nearest.violations.max() <= tolerance)


def _settle(objective: Objective, point: Point, tolerance: float) -> Point:
    """Make the blocks in the model stationary, if Newton's method can."""
    for _ in range(MOST_NEWTON_STEPS):
        if point.violations[in_model(objective, point)].max() <= tolerance / 4:
            return point
        if (moved := newton_step(objective, point)) is None:
            break
        point = moved
    return hold_at_kinks(objective, point, tolerance) or point

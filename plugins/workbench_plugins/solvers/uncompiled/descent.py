"""Rounds of Newton steps and thresholding, until a fit is stationary or makes no more progress."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.uncompiled.kinks import hold_at_kinks
from workbench_plugins.solvers.uncompiled.newton import in_model, newton_step
from workbench_plugins.solvers.uncompiled.objective import Design, Objective, Point
from workbench_plugins.solvers.uncompiled.thresholding import jumps, sweep

PATIENCE, FINISHING_PATIENCE = 10, 3
"""How many rounds without progress end a fit: in general, and where a kernel has already tried."""
IDLE_NEWTON_STEPS = 6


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
    if earlier is not None and not design.by_curvature:
        other = objective.at(earlier)
        point = point if objective.is_lower(point, other) else other
    nearest = point
    supports: set[bytes] = set()
    best_violation, best_value, largest, idle = np.inf, np.inf, 0, 0
    while idle < patience:
        # Full Newton steps can overshoot and cycle, so every other idle round is cautious.
        point = _settle(objective, point, tolerance, on_tangents=idle % 2 == 1)
        violation, size = point.violations.max(), int(np.count_nonzero(point.sizes))
        if violation <= max(nearest.violations.max(), tolerance):
            nearest = point
        value = np.inf if design.by_curvature else objective.value(point, point.v)
        is_progress = violation < best_violation / 2 or value < 0.999 * best_value or size > largest
        idle = 0 if is_progress else idle + 1
        best_violation, best_value = min(best_violation, violation), min(best_value, value)
        largest = max(largest, size)

        urgency = point.violations
        if penalty.shape.jumps and not design.by_curvature:
            urgency = np.maximum(urgency, jumps(objective, point))
        elif penalty.shape.jumps and (support := (point.sizes > 0).tobytes()) not in supports:
            # A jump changes the curvature that called for it, so jumps back and forth would never end.
            supports.add(support)
            urgency = np.maximum(urgency, jumps(objective, point) * (point.sizes == 0))
        before, point = point, sweep(objective, point, urgency, tolerance)
        if point is before and violation <= tolerance:
            break
    return nearest.coefs, bool(nearest.violations.max() <= tolerance)


def _settle(objective: Objective, point: Point, tolerance: float, on_tangents: bool) -> Point:
    """Make the blocks in the model stationary, if Newton's method can."""
    goal, idle = np.inf, 0
    while idle < IDLE_NEWTON_STEPS:
        violation = point.violations[in_model(objective, point)].max(initial=0)
        if violation <= tolerance / 4:
            return point
        if (moved := newton_step(objective, point, on_tangents)) is None:
            break
        if violation < goal:
            goal, idle = violation / 2, 0
        # A step that takes a block out of the model is progress, however short.
        idle += int(np.count_nonzero(moved.sizes) >= np.count_nonzero(point.sizes))
        point = moved
    return hold_at_kinks(objective, point, tolerance) or point

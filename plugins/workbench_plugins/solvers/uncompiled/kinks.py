"""Where the derivative changes at a stroke, a block can be pushed back from either side.

It is then stationary only at the kink, which Newton's method solves for in place of its gradient.
"""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.uncompiled.newton import in_model, linearise, share_in_reach, shares_to_zero
from workbench_plugins.solvers.uncompiled.objective import Objective, Point

NEAR = 0.02
MOST_STEPS = 8


def hold_at_kinks(objective: Objective, point: Point, tolerance: float) -> Point | None:
    """The point at which the model is stationary with the blocks near a kink held there, if there is one."""
    kinks = _kinks_near(objective, point.v * point.sizes)
    for _ in range(MOST_STEPS if kinks.any() else 0):
        system, step = linearise(objective, point), np.zeros(len(point.coefs))
        held = (point.directions * (kinks > 0)[objective.block_of])[system.chosen]
        gaps = (kinks / point.v - point.sizes)[objective.block_of[system.chosen]]
        # Along a held block, the equation for its gradient gives way to one for its size.
        swap = system.outward + system.through_v - system.outward @ system.jacobian
        unbalanced = point.unbalanced[system.chosen]
        step[system.chosen] = np.linalg.lstsq(
            system.jacobian + held[:, None] * swap, unbalanced + held * (gaps - system.outward @ unbalanced)
        )[0]
        if share_in_reach(objective, point, step) < 1:
            break
        zero_at = shares_to_zero(objective, point, step)
        share = min(zero_at.min(), 1.0)
        point = objective.at((point.coefs + share * step) * (share < zero_at))
        if point.violations[in_model(objective, point)].max(initial=0) <= tolerance:
            return point
    return None


def _kinks_near(objective: Objective, sizes: wb.FloatArray) -> wb.FloatArray:
    """For each size a kink nearby, found by bisection, or else 0."""
    low, high = sizes * (1 - NEAR), sizes * (1 + NEAR)
    for _ in range(50):
        middle = (low + high) / 2
        left, centre, right = objective.derivative(np.array([low, middle, high]))
        is_below = np.abs(left - centre) > np.abs(centre - right)
        low, high = np.where(is_below, low, middle), np.where(is_below, middle, high)
    left, right = objective.derivative(np.array([low, high]))
    return np.where(np.abs(left - right) > 1e-6 * left, high, 0.0)

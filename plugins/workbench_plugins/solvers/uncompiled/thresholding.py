"""Moving one block at a time to its own minimum. This is what brings blocks into the model."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.uncompiled.objective import Objective, Point

MOST_UPDATES = 32
LEAST_JUMP = 1e-4
"""As a share of the block's size."""
SHORTENINGS = 0.5 ** np.arange(30)


def jumps(objective: Objective, point: Point) -> wb.FloatArray:
    """For each block that has a better minimum elsewhere, the distance to it on the scale of a violation."""
    z = point.coefs + point.neg_gradient / point.curvatures[objective.block_of]
    moves, _ = objective.polar(objective.threshold(z, point.curvatures, point.v) - point.coefs)
    return np.asarray(moves * (moves > LEAST_JUMP * point.sizes) * point.curvatures * objective.strictness)


def sweep(objective: Objective, point: Point, urgency: wb.FloatArray, tolerance: float) -> Point:
    """Update the blocks whose urgency exceeds the tolerance, the most urgent first."""
    movers = np.argsort(-urgency)[: np.count_nonzero(urgency > tolerance)]
    for block in movers[:MOST_UPDATES]:
        point = _update(objective, point, block, tolerance)
    return point


def _update(objective: Objective, point: Point, block: int, tolerance: float) -> Point:
    own = objective.block_of == block
    # A stationary block moves only to jump.
    least = point.sizes[block] * (LEAST_JUMP if point.violations[block] <= tolerance else 1e-12)
    # A parabola may understate the loss, so take ever steeper ones until the objective falls.
    for share in SHORTENINGS:
        curvatures = point.curvatures / share
        z = point.coefs + point.neg_gradient / curvatures[block]
        best = objective.threshold(z, curvatures, point.v, slice(block, block + 1))
        if np.abs(best - point.coefs)[own].max() <= least:
            break
        trial = objective.at(np.where(own, best, point.coefs))
        if objective.is_lower(trial, point):
            return trial
    return point

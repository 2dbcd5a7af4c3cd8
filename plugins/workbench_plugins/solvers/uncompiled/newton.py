"""Newton's method on the blocks that are in the model."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.uncompiled.objective import SMALLEST_SIZE, Objective, Point

HALVINGS = 0.5 ** np.arange(12)
REACH = 4.0
"""How far one step may move a row's linear predictor, beyond least squares."""


class Linearised(NamedTuple):
    """Derivatives in the ``chosen`` coefficients."""

    chosen: wb.IntArray
    of_loss: wb.FloatArray
    of_penalty: wb.FloatArray
    """The two Hessians, with v held fixed."""
    jacobian: wb.FloatArray
    """Of minus the unbalanced gradient, as v moves too."""
    outward: wb.FloatArray
    """Of the size of each row's block."""
    through_v: wb.FloatArray
    """What v adds to that, in the derivative of ``v * size`` over v."""


def in_model(objective: Objective, point: Point) -> wb.BoolArray:
    return (point.sizes > 0) | ~_has_kink(objective)


def _has_kink(objective: Objective) -> wb.BoolArray:
    return np.asarray((objective.penalised & objective.penalty.shape.sparse) | objective.is_floored)


def newton_step(objective: Objective, point: Point, on_tangents: bool) -> Point | None:
    """The first of ever shorter shares of Newton's step that is progress, if any is."""
    system, shape = linearise(objective, point, on_tangents), objective.penalty.shape
    moving = in_model(objective, point)[objective.block_of]
    step, change = np.zeros((2, len(point.coefs)))
    step[system.chosen] = _direction(system, point.unbalanced[system.chosen], objective.by_curvature)
    change[system.chosen] = system.of_penalty @ step[system.chosen]
    zero_at = shares_to_zero(objective, point, step)
    for share in min(zero_at.min(), share_in_reach(objective, point, step)) * HALVINGS:
        coefs = point.coefs + share * step
        if shape.convex or not shape.sparse:
            # The penalty's curvature can be unbounded, as at a kink, so step in the threshold's argument.
            pull = point.neg_gradient - point.unbalanced + share * change
            z = coefs + pull / point.curvatures[objective.block_of]
            coefs = objective.threshold(z, point.curvatures, point.v)
        trial = objective.at(coefs * moving * (share < zero_at))
        if _is_short(objective, trial, point) if objective.by_curvature else objective.is_lower(trial, point):
            return trial
    return None


def linearise(objective: Objective, point: Point, on_tangents: bool = False) -> Linearised:
    """``on_tangents`` takes the penalty as straight where it is concave, which shortens the step."""
    chosen = in_model(objective, point)[objective.block_of].nonzero()[0]
    blocks, rows, u = objective.block_of[chosen], objective.rows[chosen], point.directions[chosen]
    sizes = np.maximum(point.sizes, SMALLEST_SIZE)
    behind, ahead = objective.derivative(point.v * sizes * np.array([[1 - 1e-6], [1 + 1e-6]]))
    # The penalty's curvature along each block's coefficients, and across them.
    radial = ((ahead - behind) / (2e-6 * sizes))[blocks]
    if on_tangents:
        radial = np.maximum(radial, 0.0)
    tangential = (np.where(point.sizes > 0, point.slopes, ahead) / sizes)[blocks]
    outward = (blocks[:, None] == blocks) * u
    along = u[:, None] * outward
    of_penalty = radial[:, None] * along + tangential[:, None] * (np.eye(len(u)) - along)
    # A singular block has coefficients that nothing depends on.
    of_loss = objective.problem.hessian(point.eta, rows.T) + np.diag(objective.variances[chosen] == 0)
    through_v = np.zeros((len(u), 1))
    if objective.by_curvature:
        through_v = ((sizes / point.v) * _v_gradient(objective, point, chosen)).T[blocks]
    jacobian = of_loss + of_penalty + (radial * u)[:, None] * through_v
    return Linearised(chosen, of_loss, of_penalty, jacobian, outward, through_v)


def _v_gradient(objective: Objective, point: Point, chosen: wb.IntArray) -> wb.FloatArray:
    """By differences: how each block's v changes with each chosen coefficient, which has a row."""
    curvature, variances = objective.problem.curvature, objective.variances
    nudges = 1e-5 / np.sqrt(np.where(variances > 0, variances, 1.0))[chosen, None]
    change = (curvature(point.eta + nudges * objective.rows[chosen]) - curvature(point.eta)) / nudges
    return np.asarray(change @ objective.squares.T)


def _direction(system: Linearised, unbalanced: wb.FloatArray, by_curvature: bool) -> wb.FloatArray:
    from scipy.linalg.lapack import dposv

    if by_curvature:
        with suppress(np.linalg.LinAlgError):
            # Uphill, this step would lead back to an unstable fit.
            if (step := np.linalg.solve(system.jacobian, unbalanced)) @ unbalanced > 0:
                return np.asarray(step)
    hessian = system.of_loss + system.of_penalty
    _, step, failed = dposv(hessian, unbalanced)
    if not failed:
        return np.asarray(step)
    # With its eigenvalues made positive, the Hessian leads downhill.
    eigenvalues, vectors = np.linalg.eigh(hessian)
    positive = np.maximum(np.abs(eigenvalues), 1e-10 * np.abs(eigenvalues).max())
    return np.asarray(vectors @ (unbalanced @ vectors / positive))


def shares_to_zero(objective: Objective, point: Point, step: wb.FloatArray) -> wb.FloatArray:
    """For each coefficient, the share of the step at which its block reaches zero and must stop."""
    inward = -objective.sums(step * point.directions)
    return np.where(_has_kink(objective) & (inward > 0), point.sizes / inward, np.inf)[objective.block_of]


def share_in_reach(objective: Objective, point: Point, step: wb.FloatArray) -> float:
    if objective.problem.family.is_least_squares:
        return 1.0
    # Far out, a likelihood is nearly linear.
    moves = np.abs(step @ objective.rows) / (1 + np.abs(point.eta) / 30)
    return float(REACH / moves.max(initial=REACH, where=objective.problem.weights > 0))


def _is_short(objective: Objective, trial: Point, point: Point) -> bool:
    """As v moves there is no objective to lower. A move is too long if the gradient then points well back."""
    move = trial.coefs - point.coefs
    # A block that has just reached zero is judged as it arrives.
    slopes = objective.derivative(np.maximum(trial.v * trial.sizes, SMALLEST_SIZE))
    directions = np.where(trial.sizes[objective.block_of] > 0, trial.directions, point.directions)
    unbalanced = trial.neg_gradient - slopes[objective.block_of] * directions
    return bool(unbalanced @ move >= -abs(point.unbalanced @ move) / 2)

"""Putting data under a method's own loss and constraints, and finishing the fits that are made there."""

import math

import numpy as np

from workbench.arrays import linear_predictor
from workbench.contracts.data import Data
from workbench.contracts.loss import Loss
from workbench.contracts.path import Path
from workbench.contracts.scaled_loss import ScaledLoss, is_of_residuals
from workbench.sparse import take_columns

CELLS_AT_ONCE = 1_000_000


def why_not_posed(data: Data, loss: Loss) -> str | None:
    outcome = data.with_loss(None).family
    if not outcome.is_least_squares:
        return (
            f"loss={loss.name} takes the place of least squares, for a numeric outcome; "
            f"the {outcome.name} family has a loss of its own"
        )
    if not is_of_residuals(loss):
        return (
            f"loss= needs a loss of the residual y - eta, and {loss.name} is not one: give it as the family"
        )
    return None


def posed(data: Data, loss: Loss | None, scaled: bool = True) -> Data:
    """The same object if nothing changes. Unless ``scaled``, it is quick, and only shows what applies."""
    if loss is None or (isinstance(data.family, ScaledLoss) and data.family.written == loss):
        return data
    plain = data.with_loss(None)
    if loss.is_least_squares:
        return plain
    if not scaled:
        return plain.with_loss(ScaledLoss(loss, plain.family, loss))
    noise = loss.noise(plain.with_constraints(()))
    if "no_intercept" in data.constraints:
        # The level of y is then part of what there is to explain.
        noise = noise._replace(spread=math.hypot(noise.spread, noise.centre))
    return plain.with_loss(ScaledLoss.to_noise(loss, plain.family, noise))


def constrained(data: Data, constraints: frozenset[str]) -> Data:
    """Under these too. The same object if nothing changes."""
    return data.with_constraints(data.constraints | constraints) if constraints else data


def broken_constraint(path: Path, data: Data) -> str | None:
    if "positive" in data.constraints and (path.values < 0).any():
        return "a negative coefficient, despite positive=True"
    if "no_intercept" in data.constraints and path.intercepts.any():
        return "an intercept, despite fit_intercept=False"
    return None


def recentred(path: Path, data: Data) -> Path:
    """With the ``intercept_shifts`` of the loss that the data are under."""
    family = data.family
    if not (isinstance(family, ScaledLoss) and path.is_linear) or "no_intercept" in data.constraints:
        return path
    if type(family.loss).intercept_shifts is Loss.intercept_shifts:
        return path
    cells, y, weights = take_columns(data.matrix, path.columns), data.loss.y, data.loss.weights
    intercepts = path.intercepts.copy()
    for rows in np.array_split(np.arange(len(path)), min(len(path) * data.n // CELLS_AT_ONCE + 1, len(path))):
        residuals = y - linear_predictor(cells, path.values[rows], intercepts[rows])
        intercepts[rows] += family.scale * family.loss.intercept_shifts(residuals / family.scale, weights)
    return path.replace(intercepts=intercepts)

"""For methods that build on another method's fit."""

import numpy as np

import workbench as wb


def standardised(fit: wb.Fit, problem: wb.Problem) -> wb.FloatArray:
    """Its coefficients on the problem's scale, so that what follows does not depend on units."""
    return fit.coef * (problem.x_scale / problem.y_scale)


def resting_on(path: wb.Path, converged: bool) -> wb.Path:
    """A candidate has converged only if the stage before it did."""
    return path if converged else path.replace(converged=np.zeros(len(path), dtype=bool))


def adaptive_weights(first: wb.FloatArray, gamma: float, weights: wb.FloatArray | None) -> wb.FloatArray:
    """``weights * |first| ** -gamma``, in which a weight of 0 stays 0."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        adaptive: wb.FloatArray = np.abs(first) ** -gamma
        return adaptive if weights is None else np.where(weights == 0, 0.0, weights * adaptive)

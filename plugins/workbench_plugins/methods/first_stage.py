"""For methods that build on another method's fit."""

import numpy as np

import workbench as wb


def first_estimate(
    init: wb.Method, data: wb.Data, problem: wb.Problem, rng: np.random.Generator
) -> tuple[wb.FloatArray, bool]:
    """The coefficients of ``init`` on the problem's scale, which has no units, and whether it converged."""
    columns = np.arange(data.p)
    if (problem.twin != columns).any():
        # Ridge would share an effect among equal columns, of which the second stage sees only one.
        columns = columns[problem.usable_weights(data.penalty_weights) < np.inf]
        data = data.select(columns)
    fit, slopes = init.fit(data, rng), np.zeros(problem.p)
    slopes[columns] = fit.coef
    return slopes * (problem.x_scale / problem.y_scale), fit.converged


def resting_on(path: wb.Path, converged: bool) -> wb.Path:
    """A candidate has converged only if the stage before it did."""
    return path if converged else path.replace(converged=np.zeros(len(path), dtype=bool))


def adaptive_weights(first: wb.FloatArray, gamma: float, weights: wb.FloatArray | None) -> wb.FloatArray:
    """``weights * |first| ** -gamma``, in which a weight of 0 stays 0."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        adaptive: wb.FloatArray = np.abs(first) ** -gamma
        return adaptive if weights is None else np.where(weights == 0, 0.0, weights * adaptive)

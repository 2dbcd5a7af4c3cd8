"""Unpenalised fits of the columns of each candidate on a path."""

from itertools import pairwise

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.pieces import LASSO
from workbench_plugins.solvers.newton import NewtonSet
from workbench_plugins.solvers.variables import Fits, Variables


def refitted(path: wb.Path, problem: wb.Problem) -> wb.Path:
    """Neighbours with the same columns share one fit."""
    selected = path.values != 0
    changes = np.append(True, (selected[1:] != selected[:-1]).any(axis=1))
    supports, count = selected[changes], np.count_nonzero(changes)
    values, intercepts, converged = np.zeros(supports.shape), np.zeros(count), np.zeros(count, dtype=bool)
    if problem.gradient_scale and not problem.family.is_least_squares:
        used = supports.any(axis=0)
        values[:, used], intercepts, converged = _in_turn(path.take(changes.nonzero()[0]), used, problem)
    for row in (~converged).nonzero()[0]:
        fit = wb.refit(problem, path.columns[supports[row]])
        values[row, supports[row]], converged[row] = fit.values[0], fit.converged[0]
        intercepts[row] = 0.0 if fit.intercepts is None else fit.intercepts[0]
    rows = changes.cumsum() - 1
    return problem.to_path(path.columns, values[rows], intercepts=intercepts[rows], converged=converged[rows])


def _in_turn(
    path: wb.Path, used: wb.BoolArray, problem: wb.Problem
) -> tuple[wb.FloatArray, wb.FloatArray, wb.BoolArray]:
    """Maximum likelihood by the general solver, each fit starting from the one before.

    A candidate's own columns have the penalty weight 0, and the others infinity.
    """
    columns = path.columns[used]
    working = NewtonSet(Variables(wb.Task(problem, np.ones(1), np.zeros(problem.p))), LASSO)
    working.admit(columns)
    centre = path.values[:, used] @ problem.x_mean[columns]
    levels = (path.intercepts + centre) * problem.has_intercept - problem.eta_origin
    slopes, fits = path.values[:, used] * problem.x_scale[columns], []
    shrunken = np.column_stack([levels, slopes]) / problem.y_scale
    weights = np.where(shrunken == 0, np.inf, 0.0)
    weights[:, 0], latest = working.weights[0], shrunken[0]
    # While columns only join, one call keeps its Hessian from fit to fit.
    losing = np.flatnonzero((weights[1:] > weights[:-1]).any(axis=1)) + 1
    for first, end in pairwise([0, *losing, len(weights)]):
        starts = np.array([shrunken[first], np.where(weights[first] > 0, 0.0, latest)])
        # Near separation, the last fit without one of its columns can be far worse than the shrunken one.
        with np.errstate(all="ignore"):
            own, last = problem.loss(starts @ working.rows)
        fits.append(
            working.solve(np.ones(end - first), weights[first:end], Fits.start(starts[int(last < own)]))
        )
        latest = fits[-1].values[-1]
    _, values, converged, _ = Fits.join(fits)
    return values[:, 1:], values[:, 0], converged

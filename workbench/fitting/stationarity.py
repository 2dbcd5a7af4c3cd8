"""How far a solution is from satisfying the first-order conditions."""

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.penalty import Penalty
from workbench.contracts.solver import Solution, Task

TOLERANCE = 1e-7
"""A fit has converged when ``stationarity`` is at most this."""

EITHER_SIDE = 1e-12


def violation(penalty: Penalty, coefs: FloatArray, neg_gradient: FloatArray, lam: FloatArray) -> FloatArray:
    """Elementwise, how much of the loss's gradient the penalty leaves unbalanced.

    Args:
        penalty: the penalty.
        coefs: standardised coefficients.
        neg_gradient: minus the loss's gradient in each of them.
        lam: each one's lambda, its penalty weight included.

    Example:
        >>> wb.violation(penalty, np.zeros(2), np.array([0.5, 1.5]), np.ones(2))
        array([0. , 0.5])
    """
    at_zero = coefs == 0
    size = np.where(at_zero, 1.0, np.abs(coefs))
    outward = neg_gradient * np.sign(coefs)
    with np.errstate(all="ignore"):
        # At a kink any slope between the two sides will do.
        below = np.where(lam > 0, penalty.derivative(size * (1 - EITHER_SIDE), lam), 0.0)
        above = np.where(lam > 0, penalty.derivative(size * (1 + EITHER_SIDE), lam), 0.0)
    moving = np.maximum(outward - np.maximum(below, above), np.minimum(below, above) - outward)
    return np.maximum(np.where(at_zero, np.abs(neg_gradient) - penalty.slope_at_zero(lam), moving), 0.0)


def curvatures(task: Task, solution: Solution) -> FloatArray:
    """The factor v on each of ``solution.values`` in the penalty's derivative; 1 unless ``by_curvature``.

    It is the loss's second derivative along that column at that fit, per unit of the column's variance.

    Args:
        task: the task that was solved.
        solution: a row for each of its lambdas.

    Example:
        >>> rescaled = solution.values * wb.curvatures(task, solution)
    """
    if not task.by_curvature:
        return np.ones(solution.values.shape)
    problem = task.problem
    design, rows = problem.columns(solution.columns), problem.curvature(solution.linear_predictor(problem))
    spread = np.where(problem.varies, problem.spread, 1.0)[solution.columns]
    return np.asarray((rows * problem.weights) @ np.square(design / spread))


def stationarity(penalty: Penalty, task: Task, solution: Solution) -> FloatArray:
    """For each lambda the largest violation, relative to the largest gradient at the empty model.

    Each column's violation counts ``problem.strictness`` times, which is 1 if columns are standardised.
    It is infinite for a fit that breaks a constraint of the problem.

    Args:
        penalty: the penalty.
        task: the task that was solved.
        solution: a row for each of its lambdas.

    Example:
        >>> converged = wb.stationarity(penalty, task, solution) <= wb.TOLERANCE
    """
    problem = task.problem
    residuals = problem.neg_gradient(solution.linear_predictor(problem)).T
    neg_gradients = problem.cross(residuals).T
    usable, rescaled = np.isfinite(task.weights), solution.values * curvatures(task, solution)
    worst = np.abs(problem.weights @ residuals) * problem.intercept_strictness
    step = max(200_000 // max(problem.p, 1), 1)
    for start in range(0, len(task.lambdas), step):
        rows = slice(start, start + step)
        coefs = np.zeros((len(task.lambdas[rows]), problem.p))
        coefs[:, solution.columns] = rescaled[rows]
        lam = task.lambdas[rows, None] * task.weights[usable]
        pulls = neg_gradients[rows]
        if problem.positive:
            pulls = np.where(coefs == 0, pulls.clip(min=0), pulls)
        each = violation(penalty, coefs[:, usable], pulls[:, usable], lam)
        found = (each * problem.strictness[usable]).max(axis=1, initial=0)
        worst[rows] = np.where(coefs[:, ~usable].any(axis=1), np.inf, np.maximum(worst[rows], found))
    if problem.positive:
        worst[(solution.values < 0).any(axis=1)] = np.inf
    if not problem.is_centred and solution.intercepts is not None:
        worst[solution.intercepts != 0] = np.inf
    return np.asarray(worst / (problem.gradient_scale or 1.0))

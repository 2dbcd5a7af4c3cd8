"""Unpenalised fits on chosen columns."""

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.loss import falling_root
from workbench.contracts.problem import Problem
from workbench.contracts.scaled_loss import ScaledLoss
from workbench.contracts.solver import Solution
from workbench.fitting.stationarity import TOLERANCE

# The normal equations square the condition number, so they are used only while pivots stay above this.
SAFE_PIVOT = 1e-6
RANK_CUTOFF = 1e-10
NEWTON_STEPS, STEPS_PER_COLUMN = 200, 10
LEAST_CURVATURE = 1e-9
"""Of a scaled loss, which may be straight in all but a few rows."""


def refit(problem: Problem, columns: IntArray) -> Solution:
    """Maximum likelihood, as a solution of one row. Of minimum norm if singular, and finite if separable.

    It keeps to the problem's constraints.

    Args:
        problem: from ``wb.prepare``.
        columns: the indices of the columns to fit on.

    Example:
        >>> problem = wb.prepare(data)
        >>> solution = wb.refit(problem, fit.support)
        >>> problem.to_path(solution.columns, solution.values, intercepts=solution.intercepts).coef(0)
    """
    columns = np.asarray(columns, dtype=np.intp)
    fit = _of_any_sign(problem, columns)
    return _non_negative(problem, fit) if problem.positive and (fit.values < 0).any() else fit


def _non_negative(problem: Problem, free: Solution) -> Solution:
    """Lawson and Hanson's active-set method, which serves any convex loss."""
    columns, values = free.columns, np.zeros(len(free.columns))
    chosen, design = free.values[0] > 0, problem.columns(columns)
    for _ in range(STEPS_PER_COLUMN * len(columns)):
        fit, target = _of_any_sign(problem, columns[chosen]), np.zeros(len(columns))
        target[chosen] = fit.values[0]
        if (crossing := target < 0).any():
            # Go as far towards it as the signs allow. What reaches zero there leaves.
            shares = np.divide(values, values - target, out=np.ones(len(values)), where=crossing)
            values = np.maximum(values + shares.min() * (target - values), 0.0) * (shares > shares.min())
            chosen &= shares > shares.min()
            continue
        values, eta = target, design @ target + (0.0 if fit.intercepts is None else fit.intercepts[0])
        pulls = (problem.weights * problem.neg_gradient(eta)) @ design * problem.strictness[columns] * ~chosen
        if pulls.max() <= TOLERANCE / 10 * problem.gradient_scale:
            return fit._replace(columns=columns, values=values[None])
        chosen[pulls.argmax()] = True
    return fit._replace(columns=columns, values=values[None], converged=np.array([False]))


def _of_any_sign(problem: Problem, columns: IntArray) -> Solution:
    if not len(columns) or not problem.gradient_scale:
        intercepts = None if problem.family.is_least_squares else np.array([problem.null_intercept])
        return Solution(columns, np.zeros((1, len(columns))), np.array([True]), intercepts)
    if not problem.family.is_least_squares:
        return _newton(problem, columns)
    values = None
    if len(columns) < problem.n:
        values = _solve_if_well_posed(problem.gram(columns), problem.correlations[columns])
    if values is None:
        root = np.sqrt(problem.weights)
        values = _least_squares(problem.columns(columns) * root[:, None], problem.y * root)
    return Solution(columns, values[None, :], np.array([True]))


def _solve_if_well_posed(gram: FloatArray, right: FloatArray) -> FloatArray | None:
    from scipy.linalg.lapack import dposv

    factor, solution, failed = dposv(gram, right)
    if failed or (factor.diagonal() ** 2 < SAFE_PIVOT * gram.diagonal()).any():
        return None
    return np.asarray(solution)


def _least_squares(design: FloatArray, target: FloatArray) -> FloatArray:
    # Equal column norms keep the rank decision independent of units.
    norms = np.linalg.norm(design, axis=0)
    norms[norms == 0] = 1.0
    return np.asarray(np.linalg.lstsq(design / norms, target, rcond=RANK_CUTOFF)[0] / norms)


def _newton(problem: Problem, columns: IntArray) -> Solution:
    weights = problem.weights
    ones = int(problem.is_centred)
    design = np.column_stack([np.ones((problem.n, ones)), problem.columns(columns)])
    coefs = np.zeros(design.shape[1])
    coefs[:ones] = problem.null_intercept
    eta = problem.null_eta
    loss = problem.loss(eta)
    worst, is_scaled = np.inf, isinstance(problem.family, ScaledLoss)
    strictness = np.concatenate([[problem.intercept_strictness] * ones, problem.strictness[columns]])
    for _ in range(NEWTON_STEPS):
        neg_gradient = (weights * problem.neg_gradient(eta)) @ design
        # Separable classes have no maximum, but the gradient vanishes at finite coefficients.
        worst = np.abs(neg_gradient * strictness).max() / problem.gradient_scale
        if worst <= TOLERANCE / 10:
            break
        hessian = problem.hessian(eta, design)
        if is_scaled:
            hessian += LEAST_CURVATURE * np.diag(weights @ np.square(design))
        step = _solve_if_well_posed(hessian, neg_gradient)
        if step is None:
            balanced = hessian * strictness * strictness[:, None]
            step = np.linalg.lstsq(balanced, neg_gradient * strictness, rcond=1e-14)[0] * strictness
        change = design @ step
        if is_scaled:
            # Only the exact minimum along a step brings another row into the loss's bend.
            length = _best_length(problem, eta, change)
            coefs, eta = coefs + length * step, eta + length * change
            continue
        for fraction in 0.5 ** np.arange(40):
            trial = problem.loss(eta + fraction * change)
            if trial <= loss + 1e-12 * abs(loss):
                coefs, eta, loss = coefs + fraction * step, eta + fraction * change, trial
                break
        else:
            break
    return Solution(
        columns, coefs[None, ones:], np.array([worst <= TOLERANCE]), coefs[:ones].sum(keepdims=True)
    )


def _best_length(problem: Problem, eta: FloatArray, change: FloatArray) -> float:
    unit = min(1 / np.abs(change).max(), 1.0)
    along = problem.weights * change
    return float(
        unit * falling_root(lambda t: float(along @ problem.neg_gradient(eta + t * unit * change)), 0.0)
    )

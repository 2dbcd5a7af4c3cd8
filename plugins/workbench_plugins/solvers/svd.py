from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.forms import form_of, rates_of
from workbench_plugins.solvers.kernels.ridge import ridge_path
from workbench_plugins.solvers.likelihood_ridge import rotated_ridge
from workbench_plugins.solvers.routes import Route

RANK_CUTOFF = 1e-13
KERNEL_UP_TO = 200
"""Columns. Beyond this, LAPACK's blocked decomposition is quicker."""


@dataclass(frozen=True)
class Svd(ActiveSet):
    """A whole ridge path from one decomposition, of the smaller of X'X and XX'."""

    name = "svd"
    supports = frozenset({"loss", "positive", "no_intercept", "offset", "status", "entry", "strata"})
    default_order = 10

    def refuses(self, penalty: wb.Penalty) -> str | None:
        rates = rates_of(form_of(penalty)) if isinstance(penalty, wb.PiecewisePenalty) else None
        return None if rates and rates.slope and not rates.intercept else "it takes only a pure ridge penalty"

    def route(self, penalty: wb.Penalty, task: wb.Task, start: wb.Solution | None) -> Route | wb.Solution:
        if task.problem.positive and not task.problem.is_sparse:
            route = super().route(penalty, task, start)
            # About half of the columns are in every fit, so screening would spare nothing.
            return route.solve_unscreened(start) if isinstance(route, Route) else route
        if task.problem.positive or (task.problem.is_sparse and not task.problem.has_full_gram):
            return super().route(penalty, task, start)
        rates = rates_of(form_of(penalty))
        assert rates is not None
        # These need no earlier fit.
        rest = task.at(task.lambdas[len(start.values) :]) if start else task
        # Weights or scales that span many orders of magnitude defeat a decomposition, which then declines.
        for accelerator in (_tridiagonal_ridge, _decomposed_ridge, rotated_ridge):
            if solution := accelerator(rates.slope, rest):
                return solution
        return super().route(penalty, task, start)


def _tridiagonal_ridge(slope: float, task: wb.Task) -> wb.Solution | None:
    problem, p, lambdas = task.problem, task.problem.p, task.lambdas
    is_small = problem.has_full_gram and p <= min(problem.n, KERNEL_UP_TO)
    if not (is_small and problem.family.is_least_squares and np.count_nonzero(task.weights) == p):
        return None
    values, tolerance = np.empty((p, len(lambdas))), wb.TOLERANCE * problem.gradient_scale
    given = (
        problem.full_gram,
        problem.correlations,
        task.weights,
        lambdas,
        slope,
        tolerance,
        problem.strictness,
    )
    if not ridge_path(*given, np.empty((p + 4, p)), np.empty((p + 1, len(lambdas))), values):
        return None
    return wb.Solution(np.arange(p), values.T, np.ones(len(lambdas), dtype=bool))


def _decomposed_ridge(slope: float, task: wb.Task) -> wb.Solution | None:
    problem, lambdas = task.problem, task.lambdas
    if not problem.family.is_least_squares:
        return None
    columns = (task.weights < np.inf).nonzero()[0]
    solve = _tall if len(columns) <= problem.n else _wide
    values, worst = solve(problem, columns, task.weights[columns], slope * lambdas)
    converged = worst <= wb.TOLERANCE * problem.gradient_scale
    return wb.Solution(columns, values, converged) if converged.all() else None


def _filtered(matrix: wb.FloatArray, right: wb.FloatArray, ridge: wb.FloatArray) -> wb.FloatArray:
    """(matrix + ridge I)^-1 right within the matrix's range, a row for each ridge."""
    eigenvalues, vectors = np.linalg.eigh(matrix)
    eigenvalues[eigenvalues <= RANK_CUTOFF * eigenvalues[-1:]] = np.inf
    return np.asarray(right @ vectors / (eigenvalues + ridge[:, None]) @ vectors.T)


def _worst(problem: wb.Problem, columns: wb.IntArray, left: wb.FloatArray) -> wb.FloatArray:
    return np.asarray((np.abs(left) * problem.strictness[columns]).max(axis=1, initial=0))


def _tall(
    problem: wb.Problem, columns: wb.IntArray, weights: wb.FloatArray, ridge: wb.FloatArray
) -> tuple[wb.FloatArray, wb.FloatArray]:
    gram, neg_gradient = problem.gram(columns), problem.correlations[columns]
    free, shrunk = weights == 0, weights > 0
    scale = weights[shrunk] ** -0.5
    inverse, mixed = np.linalg.pinv(gram[free][:, free], hermitian=True), gram[free][:, shrunk]
    rest = gram[shrunk][:, shrunk] - mixed.T @ inverse @ mixed
    right = neg_gradient[shrunk] - neg_gradient[free] @ inverse @ mixed
    values = np.empty((len(ridge), len(columns)))
    values[:, shrunk] = _filtered(rest * scale * scale[:, None], right * scale, ridge) * scale
    values[:, free] = (neg_gradient[free] - values[:, shrunk] @ mixed.T) @ inverse
    left = neg_gradient - values @ gram - ridge[:, None] * weights * values
    return values, _worst(problem, columns, left)


def _wide(
    problem: wb.Problem, columns: wb.IntArray, weights: wb.FloatArray, ridge: wb.FloatArray
) -> tuple[wb.FloatArray, wb.FloatArray]:
    root, free = np.sqrt(problem.weights), weights == 0
    scale = np.where(free, 0.0, 1 / np.sqrt(np.where(free, 1.0, weights)))
    design = problem.columns(columns)
    design *= root[:, None]
    fixed, target = design[:, free], problem.y * root
    if (scale != 1).any():
        design *= scale
    kernel = design @ design.T
    inverse = np.linalg.pinv(fixed)
    outside = np.eye(problem.n) - fixed @ inverse if free.any() else None
    if outside is None:
        dual = _filtered(kernel, target, ridge)
    else:
        dual = _filtered(outside @ kernel @ outside, outside @ target, ridge) @ outside
    values = dual @ design
    values *= scale
    left = target - dual @ kernel
    values[:, free] = left @ inverse.T
    # At the optimum, the residual is ridge * dual plus a part that no column can see.
    mismatch = left - values[:, free] @ fixed.T - ridge[:, None] * dual
    reach = (problem.spread * problem.strictness).max()
    if np.linalg.norm(mismatch, axis=1).max() * reach < wb.TOLERANCE * problem.gradient_scale:
        return values, np.zeros(len(ridge))
    return values, _worst(problem, columns, mismatch @ design * np.sqrt(weights))

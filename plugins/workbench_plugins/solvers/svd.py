from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.dual import has_ridge_term
from workbench_plugins.solvers.kernels.ridge import ridge_path
from workbench_plugins.solvers.likelihood_ridge import likelihood_ridge
from workbench_plugins.solvers.working_set import is_compiled

RANK_CUTOFF = 1e-13
KERNEL_UP_TO = 200
"""Columns. Beyond this, LAPACK's blocked decomposition is quicker."""


@dataclass(frozen=True)
class Svd(wb.Solver):
    """A whole ridge path from one decomposition, of the smaller of X'X and XX'."""

    name = "svd"
    supports = frozenset({"loss", "offset", "status"})
    default_order = 10

    def refuses(self, penalty: wb.Penalty) -> str | None:
        pieces = penalty.affine_pieces if isinstance(penalty, wb.PiecewisePenalty) else None
        if pieces is None or not has_ridge_term(pieces) or pieces[1, 0, 1]:
            return "it takes only a pure ridge penalty"
        return None

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        return next(self.solve_all(penalty, [task]))

    def solve_all(self, penalty: wb.Penalty, tasks: Sequence[wb.Task]) -> Iterator[wb.Solution]:
        assert isinstance(penalty, wb.PiecewisePenalty)
        assert penalty.affine_pieces is not None
        slope, shape = penalty.affine_pieces.item(1, 0, 2), None
        for task in tasks:
            problem, lambdas, weights = task
            if not _suits_kernel(task):
                yield self._solve_alone(penalty, task)
                continue
            if shape != (problem.p, len(lambdas)):
                shape = p, count = problem.p, len(lambdas)
                matrix, work = np.empty((p + 4, p)), np.empty((p + 1, count))
                columns, converged = np.arange(p), np.ones(count, dtype=bool)
            values, tolerance = np.empty((p, count)), wb.TOLERANCE * problem.gradient_scale
            given = problem.full_gram, problem.correlations, weights, lambdas, slope, tolerance
            if ridge_path(*given, problem.strictness, matrix, work, values):
                yield wb.Solution(columns, values.T, converged)
            else:
                yield self._solve_alone(penalty, task)

    def _solve_alone(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        assert isinstance(penalty, wb.PiecewisePenalty)
        pieces, problem = penalty.affine_pieces, task.problem
        assert pieces is not None
        if not is_compiled(problem.family):
            return ActiveSet().solve(penalty, task)
        columns = (task.weights < np.inf).nonzero()[0]
        weights = task.weights[columns]
        if problem.family.is_least_squares:
            solve, intercepts = _tall if len(columns) <= problem.n else _wide, None
            values, worst = solve(problem, columns, weights, pieces[1, 0, 2] * task.lambdas)
        else:
            values, intercepts, worst = likelihood_ridge(problem, columns, weights, task.lambdas, pieces)
        converged = worst <= wb.TOLERANCE * problem.gradient_scale
        if converged.all():
            return wb.Solution(columns, values, converged, intercepts)
        # Weights or scales that span many orders of magnitude defeat a decomposition.
        return ActiveSet().solve(penalty, task)


def _filtered(matrix: wb.FloatArray, right: wb.FloatArray, ridge: wb.FloatArray) -> wb.FloatArray:
    """(matrix + ridge I)^-1 right within the matrix's range, a row for each ridge."""
    eigenvalues, vectors = np.linalg.eigh(matrix)
    eigenvalues[eigenvalues <= RANK_CUTOFF * eigenvalues[-1:]] = np.inf
    return np.asarray(right @ vectors / (eigenvalues + ridge[:, None]) @ vectors.T)


def _suits_kernel(task: wb.Task) -> bool:
    problem = task.problem
    is_small = problem.has_full_gram and problem.p <= min(problem.n, KERNEL_UP_TO)
    return is_small and problem.family.is_least_squares and np.count_nonzero(task.weights) == problem.p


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

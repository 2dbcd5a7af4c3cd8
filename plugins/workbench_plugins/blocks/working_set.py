"""The blocks that the solver is looking at, and its state on them."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.least_squares import least_squares_path
from workbench_plugins.blocks.kernels.sweeps import hessian_roots
from workbench_plugins.blocks.steps import Design, Steps, mean_squares
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.working_set import WorkingSet

ACTIVE_SET = ActiveSet()
NO_PIECES = np.zeros(0)
SPARE_ROWS = 200


class BlockSet(WorkingSet):
    """Its rows, coefficients and solutions are in the blocks' bases."""

    def __init__(self, penalty: wb.Penalty, task: BlockTask) -> None:
        problem, pieces = task.problem, None
        if not (penalty.shape.jumps or ACTIVE_SET.refuses(penalty)):
            assert isinstance(penalty, wb.PiecewisePenalty)
            pieces = penalty.affine_pieces
        tall = problem.has_full_gram and problem.n > 2 * problem.p + SPARE_ROWS
        if tall and problem.family.is_least_squares and task.bases.well_conditioned:
            problem = _compressed(problem)
        super().__init__(problem, NO_PIECES if pieces is None else pieces)
        self.tolerance = wb.TOLERANCE * task.problem.gradient_scale
        self._penalty, self._task = penalty, task
        self._starts, self._weights = np.arange(2), np.zeros(1)
        self._trend, self._last_lambda = np.zeros(1), 0.0

    def admit(self, columns: wb.IntArray, cells: wb.FloatArray | None = None) -> None:
        """Add the blocks that these columns lead."""
        if not len(columns):
            return
        bases = self._task.bases
        blocks = bases.block_of[columns]
        members = bases.members(blocks)
        super().admit(members, bases.orthonormal(blocks, self.problem.columns(members).T).T)
        self._starts = np.concatenate([self._starts, self._starts[-1] + bases.sizes[blocks].cumsum()])
        self._weights = np.concatenate([self._weights, bases.weights[blocks]])
        self._trend = np.concatenate([self._trend, np.zeros(len(members))])
        if not self.coefs.any():
            self.rewind(None)

    def rewind(self, earlier: wb.Solution | None) -> None:
        """The path starts from the exact fit of the kept columns, as its grid does."""
        bases = self._task.bases
        if earlier is None and not bases.weights[0]:
            earlier = bases.to_bases(wb.refit(self._task.problem, bases.columns[: bases.starts[1]]))
        super().rewind(earlier)
        self._trend[:], self._last_lambda = 0, 0.0

    def residuals(self, solution: wb.Solution) -> wb.FloatArray:
        """Most of the set is selected, so its rows are not picked out first."""
        intercepts = 0.0 if solution.intercepts is None else solution.intercepts[:, None]
        return self.problem.neg_gradient(solution.values @ self.rows[1 : self._starts[-1]] + intercepts)

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        """The blocks have their own weights."""
        return self._solve_by_kernel(lambdas, self._weights)

    def _solve_by_kernel(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        problem, penalty, starts = self.problem, self._penalty, self._starts
        rows, coefs = self.rows[: starts[-1]], np.concatenate([[self.intercept], self.coefs])
        squares = mean_squares(rows, starts, problem.weights) if self._task.by_curvature else None
        compiled = problem.family.is_least_squares and len(self.pieces)
        roots = hessian_roots(rows, problem.weights) if compiled else None
        convex_pieces = self.pieces if len(self.pieces) and penalty.shape.convex else None
        # A little inside the tolerance, so that a check with other rounding agrees.
        tolerance = 0.95 * self.tolerance
        values, converged = np.empty((len(lambdas), len(coefs))), np.ones(len(lambdas), dtype=bool)
        done = 0
        while done < len(lambdas):
            if roots is not None:
                done += least_squares_path(
                    rows,
                    roots,
                    problem.y,
                    problem.weights,
                    starts,
                    weights,
                    lambdas[done:],
                    self.pieces,
                    penalty.shape.convex,
                    tolerance,
                    coefs,
                    self._trend,
                    self._last_lambda,
                    values[done:],
                )
                if done < len(lambdas):
                    self._trend[:] = 0
            if done < len(lambdas):
                lam, start = lambdas[done], coefs + self._trend * (lambdas[done] - self._last_lambda)
                start *= (np.add.reduceat(start * coefs, starts[:-1]) > 0).repeat(starts[1:] - starts[:-1])
                design = Design(problem, rows, starts, squares)
                # A formula may divide by zero at t = 0 or lam = 0; those entries are never used.
                with np.errstate(all="ignore"):
                    point = Steps(design, penalty, convex_pieces, lam * weights, tolerance).solve(start)
                follow = roots is None and penalty.shape.convex and lam < self._last_lambda
                self._trend[:] = (point.coefs - coefs) / (lam - self._last_lambda) if follow else 0
                values[done] = coefs = point.coefs
                converged[done] = point.violation <= tolerance
                done += 1
            self._last_lambda = float(lambdas[done - 1])
        self.intercept, self.coefs = coefs[0], coefs[1:]
        intercepts = None if problem.family.is_least_squares else values[:, 0]
        return wb.Solution(self.columns, values[:, 1:], converged, intercepts)


def _compressed(problem: wb.Problem) -> wb.Problem:
    """A least-squares problem with the same gradient everywhere, and at most p + 1 rows."""
    from scipy.linalg import lapack, solve_triangular

    factor, pivots, rank, _ = lapack.dpstrf(problem.full_gram)
    factor, order = np.triu(factor[:rank]), pivots - 1
    y = solve_triangular(factor[:, :rank], problem.correlations[order[:rank]], trans="T")
    root = np.column_stack([factor[:, order.argsort()], y])
    # A reflection into one more row centres the columns, and keeps their products.
    sums, scale = root.sum(axis=0), math.sqrt(rank + 1)
    cells = np.vstack([scale * root - sums * (scale - 1) / rank, -sums])
    return wb.prepare(wb.Data(cells[:, :-1], cells[:, -1]), standardize=False)

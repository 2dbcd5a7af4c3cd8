"""The blocks that the solver is looking at, and its state on them."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.compiled import CompiledPath, block_form, suits_kernels
from workbench_plugins.blocks.steps import Design, Steps, mean_squares
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.solvers.working_set import WorkingSet

NO_PIECES = np.zeros(0)
SPARE_ROWS = 200
KEPT_FITS = 2


class BlockSet(WorkingSet):
    """Its rows, coefficients and solutions are in the blocks' bases."""

    def __init__(self, penalty: wb.Penalty, task: BlockTask) -> None:
        problem, form = task.problem, penalty.derived(block_form)
        tall = problem.has_full_gram and problem.n > 2 * problem.p + SPARE_ROWS
        if tall and problem.family.is_least_squares and task.bases.well_conditioned:
            problem = _compressed(problem)
        super().__init__(problem, form.pieces if form else NO_PIECES)
        self.tolerance = wb.TOLERANCE * task.problem.gradient_scale
        self._penalty, self._task = penalty, task
        self._starts, self._weights = np.arange(2), np.zeros(1)
        self._recent = np.zeros(0), np.zeros((0, 0))
        # A little inside the tolerance, so that a check with other rounding agrees.
        self._tolerance, self._compiled = 0.95 * self.tolerance, None
        if form and suits_kernels(penalty, form, problem.family, task.by_curvature):
            self._compiled = CompiledPath(penalty, form, problem, self._tolerance)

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
        if not self.coefs.any():
            self.rewind(None)

    def rewind(self, earlier: wb.Solution | None) -> None:
        """The path starts from the exact fit of the kept columns, as its grid does."""
        bases = self._task.bases
        if earlier is None and not bases.weights[0]:
            earlier = bases.to_bases(wb.refit(self._task.problem, bases.columns[: bases.starts[1]]))
        super().rewind(earlier)

    def residuals(self, solution: wb.Solution) -> wb.FloatArray:
        """Most of the set is selected, so its rows are not picked out first."""
        intercepts = 0.0 if solution.intercepts is None else solution.intercepts[:, None]
        return self.problem.neg_gradient(solution.values @ self.rows[1 : self._starts[-1]] + intercepts)

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        """The blocks have their own weights."""
        return self._solve_by_kernel(lambdas, self._weights)

    def _solve_by_kernel(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        problem, penalty, starts = self.problem, self._penalty, self._starts
        rows = self.rows[: starts[-1]]
        squares = mean_squares(rows, starts, problem.weights) if self._task.by_curvature else None
        design, (lambdas, values, first) = Design(problem, rows, starts, squares), self._continued(lambdas)
        convex_pieces = self.pieces if len(self.pieces) and penalty.shape.convex else None
        tolerance, converged, done = self._tolerance, np.ones(len(lambdas), dtype=bool), first
        while done < len(lambdas):
            if self._compiled is None:
                values[done] = self._start(lambdas, values, done)
            else:
                since = max(done - KEPT_FITS, 0)
                done = since + self._compiled.extend(design, weights, lambdas[since:], values[since:], done - since)
            if done < len(lambdas):
                steps = Steps(design, penalty, convex_pieces, lambdas[done] * weights, tolerance)
                # A formula may divide by zero at t = 0 or lam = 0; those entries are never used.
                with np.errstate(all="ignore"):
                    point = steps.solve(values[done].copy())
                values[done], converged[done] = point.coefs, point.violation <= tolerance
                done += 1
        self._recent = lambdas, values
        self.intercept, self.coefs = values[-1, 0], values[-1, 1:].copy()
        intercepts = None if problem.family.is_least_squares else values[first:, 0]
        return wb.Solution(self.columns, values[first:, 1:], converged[first:], intercepts)

    def _continued(self, lambdas: wb.FloatArray) -> tuple[wb.FloatArray, wb.FloatArray, int]:
        """These lambdas after a few earlier ones, a row of coefficients for each, and how many are filled."""
        earlier, fits = self._recent
        end = np.count_nonzero(earlier > lambdas[0])
        earlier, fits = earlier[:end][-KEPT_FITS:], fits[:end][-KEPT_FITS:]
        if not end:
            earlier, fits = lambdas[:1], np.concatenate([[self.intercept], self.coefs])[None]
        values = np.zeros((len(earlier) + len(lambdas), len(self.columns) + 1))
        values[: len(fits), : fits.shape[1]] = fits
        return np.concatenate([earlier, lambdas]), values, len(earlier)

    def _start(self, lambdas: wb.FloatArray, values: wb.FloatArray, row: int) -> wb.FloatArray:
        """On the line through the last two fits, unless that could lead to another local minimum."""
        last, starts = values[row - 1], self._starts
        if row < 2 or not self._penalty.shape.convex or lambdas[row - 2] == lambdas[row - 1]:
            return np.asarray(last)
        onward = (lambdas[row] - lambdas[row - 1]) / (lambdas[row - 1] - lambdas[row - 2])
        start = last + onward * (last - values[row - 2])
        return np.asarray(start * (np.add.reduceat(start * last, starts[:-1]) > 0).repeat(np.diff(starts)))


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

"""The blocks of wide data that the solver is looking at, and its latest fits on them."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.continuation import KEPT_FITS, Continuation, kept_fit
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.solvers.working_set import WorkingSet

NO_PIECES = np.zeros(0)


class BlockSet(WorkingSet):
    """Its rows, coefficients and solutions are in the blocks' bases."""

    def __init__(self, penalty: wb.Penalty, task: BlockTask) -> None:
        super().__init__(task.problem, NO_PIECES)
        self._task, self._continuation = task, Continuation(penalty, task, task.problem)
        self._starts, self._weights = np.arange(2), np.zeros(1)
        self._recent = np.zeros(0), np.zeros((0, 0))

    def admit(self, columns: wb.IntArray, cells: wb.FloatArray | None = None) -> None:
        """Add the blocks that these columns lead."""
        if not len(columns):
            return
        bases, layout = self._task.bases, self._task.bases.layout
        blocks = layout.block_of[columns]
        members = layout.members(blocks)
        super().admit(members, bases.orthonormal(self.problem.columns(members).T, blocks).T)
        self._starts = np.concatenate([self._starts, self._starts[-1] + layout.sizes[blocks].cumsum()])
        self._weights = np.concatenate([self._weights, bases.weights[blocks]])
        if not self.coefs.any():
            self.rewind(None)

    def rewind(self, earlier: wb.Solution | None) -> None:
        super().rewind(earlier or kept_fit(self._task))

    def residuals(self, solution: wb.Solution) -> wb.FloatArray:
        """Most of the set is selected, so its rows are not picked out first."""
        intercepts = 0.0 if solution.intercepts is None else solution.intercepts[:, None]
        return self.problem.neg_gradient(solution.values @ self.rows[1 : self._starts[-1]] + intercepts)

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        """The blocks have their own weights."""
        return self._solve_by_kernel(lambdas, self._weights)

    def _solve_by_kernel(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        lambdas, values, first = self._continued(lambdas)
        rows = self.rows[: self._starts[-1]]
        converged = self._continuation.fill(rows, self._starts, weights, lambdas, values, first)
        self._recent = lambdas, values
        self.intercept, self.coefs = values[-1, 0], values[-1, 1:].copy()
        intercepts = None if self.problem.family.is_least_squares else values[first:, 0]
        return wb.Solution(self.columns, values[first:, 1:], converged, intercepts)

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

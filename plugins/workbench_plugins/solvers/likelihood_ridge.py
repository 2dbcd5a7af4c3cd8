"""Accelerator for a likelihood's ridge on wide data.

The penalty is the same in any rotation, so the columns are first rotated into the span of their rows.
"""

from collections.abc import Callable

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.pieces import one_piece
from workbench_plugins.solvers.newton import NewtonSet
from workbench_plugins.solvers.variables import Variables

LEAST_PIVOT = 1e-9
MOST_COLUMNS = 1_000
ROTATE_ABOVE = 1.25
"""Columns per row."""


class _Rotated(Variables):
    """The penalised columns' scores, then the unpenalised columns."""

    def __init__(self, task: wb.Task, scores: wb.FloatArray, free: wb.FloatArray) -> None:
        super().__init__(task)
        self._rows, self.weights = (
            np.hstack([scores, free]).T,
            np.repeat([1.0, 0.0], [scores.shape[1], free.shape[1]]),
        )

    def scales(self, chosen: wb.IntArray) -> tuple[wb.FloatArray, wb.FloatArray, wb.FloatArray]:
        spreads = np.sqrt(np.square(self._rows[chosen]) @ self.problem.weights)
        return spreads, np.ones(len(chosen)), np.ones(len(chosen))

    def read(self, chosen: wb.IntArray, out: wb.FloatArray) -> None:
        out[:, : self.problem.n] = self._rows[chosen]


def _rotation(cells: wb.FloatArray) -> tuple[wb.FloatArray, Callable[[wb.FloatArray], wb.FloatArray]]:
    """The rows in an orthonormal basis of their span, and what takes coefficients back to the columns."""
    from scipy.linalg import lapack, qr, solve_triangular

    products = cells @ cells.T
    factor, pivots, rank, _ = lapack.dpstrf(products, tol=LEAST_PIVOT * products.diagonal().max(), lower=True)
    # Centring takes one dimension. The products have lost the digits of any others that seem to be missing.
    if rank < len(cells) - 1:
        basis, triangle = qr(cells.T, mode="economic", check_finite=False)
        return triangle.T, lambda coefs: coefs @ basis.T
    factor, order = np.tril(factor[:, :rank]), pivots - 1

    def back(coefs: wb.FloatArray) -> wb.FloatArray:
        by_row = solve_triangular(factor[:rank], coefs.T, trans="T", lower=True, check_finite=False)
        return np.asarray(by_row.T @ cells[order[:rank]])

    return factor[order.argsort()], back


def rotated_ridge(slope: float, task: wb.Task) -> wb.Solution | None:
    problem, columns = task.problem, (task.weights < np.inf).nonzero()[0]
    weights, lambdas = task.weights[columns], task.lambdas
    if problem.family.is_least_squares or np.count_nonzero(weights) <= ROTATE_ABOVE * problem.n:
        return None
    free, design, present = weights == 0, problem.columns(columns), problem.weights > 0
    # A row of weight 0 may hold anything.
    design[~present], scale = 0, weights[~free] ** -0.5
    own_scores, back = _rotation(design[present].compress(~free, axis=1) * scale)
    rank = own_scores.shape[1]
    scores = np.zeros((problem.n, rank))
    scores[present] = own_scores
    working = NewtonSet(_Rotated(task, scores, design[:, free]), one_piece(0.0, slope))
    working.tolerance /= np.sqrt(max(rank, 1) * weights.max(initial=1))
    earlier = working.begin(lambdas, None)
    working.admit(np.arange(rank + free.sum()))
    fits = working.solve(lambdas, working.weights, earlier)
    intercepts, scored, unpenalised = np.split(fits.values, [1, rank + 1], axis=1)
    values = np.empty((len(lambdas), len(columns)))
    values[:, ~free], values[:, free] = back(scored) * scale, unpenalised
    # Rotating back rounds too, so convergence is judged on the columns themselves.
    residuals = working.residuals(fits)
    left = residuals @ design - slope * lambdas[:, None] * weights * values
    worst = (np.abs(left) * problem.strictness[columns]).max(axis=1, initial=0)
    off_centre = np.abs(residuals.sum(axis=1)) * problem.intercept_strictness
    converged = np.maximum(worst, off_centre) <= wb.TOLERANCE * problem.gradient_scale
    # Only a canonical loss has another route that does not need a Hessian of all the columns.
    is_last_resort = len(columns) > MOST_COLUMNS and not problem.family.is_canonical
    return (
        wb.Solution(columns, values, converged, intercepts[:, 0])
        if converged.all() or is_last_resort
        else None
    )

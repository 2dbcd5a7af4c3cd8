"""A ridge path of a logistic, Poisson or Cox loss."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.large import fixed_set
from workbench_plugins.solvers.working_set import NewtonSet

RANK_CUTOFF = 1e-13
# Columns per row.
ROTATE_ABOVE = 1.25


def likelihood_ridge(
    problem: wb.Problem,
    columns: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    pieces: wb.FloatArray,
) -> tuple[wb.FloatArray, wb.FloatArray, wb.FloatArray]:
    """The penalty is the same in any rotation, so wide data are first rotated into the span of their rows."""
    from scipy.linalg import lapack, solve_triangular

    if np.count_nonzero(weights) <= ROTATE_ABOVE * problem.n:
        _, values, converged, intercepts = fixed_set(problem, pieces, columns).solve(lambdas, weights)
        assert intercepts is not None
        return values, intercepts, np.where(converged, 0.0, np.inf)
    free, design = weights == 0, problem.columns(columns)
    scale = weights[~free] ** -0.5
    shrunk = design[:, ~free] * scale
    products = shrunk @ shrunk.T
    factor, pivots, count, _ = lapack.dpstrf(
        products, tol=RANK_CUTOFF * products.diagonal().max(), lower=True
    )
    factor, order = np.tril(factor[:, :count]), pivots - 1
    scores = factor[order.argsort()]
    working = NewtonSet(problem, pieces)
    working.tolerance /= np.sqrt(max(count, 1) * weights.max(initial=1))
    working.admit(np.arange(count + free.sum()), np.hstack([scores, design[:, free]]))
    solution = working.solve(lambdas, (working.columns < count).astype(float))
    rotated, intercepts = solution.values, solution.intercepts
    assert intercepts is not None
    values = np.empty((len(lambdas), len(columns)))
    by_row = solve_triangular(factor[:count], rotated[:, :count].T, trans="T", lower=True, check_finite=False)
    values[:, ~free], values[:, free] = by_row.T @ shrunk[order[:count]] * scale, rotated[:, count:]
    # The rotation leaves out the faintest directions, so convergence is judged on the columns themselves.
    residuals = working.residuals(solution) * problem.weights
    left = residuals @ design - pieces[1, 0, 2] * lambdas[:, None] * weights * values
    off_centre = np.abs(residuals.sum(axis=1)) * problem.intercept_strictness
    worst = (np.abs(left) * problem.strictness[columns]).max(axis=1, initial=0)
    return values, intercepts, np.maximum(worst, off_centre)

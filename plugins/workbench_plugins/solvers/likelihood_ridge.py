"""A ridge path of a logistic, Poisson or Cox loss."""

import numpy as np

import workbench as wb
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
    """The penalty is the same in any rotation, so wide data are first reduced to principal components."""
    if np.count_nonzero(weights) <= ROTATE_ABOVE * problem.n:
        working = NewtonSet(problem, pieces)
        working.admit(columns)
        _, values, converged, intercepts = working.solve(lambdas, weights)
        assert intercepts is not None
        return values, intercepts, np.where(converged, 0.0, np.inf)
    free, design = weights == 0, problem.columns(columns)
    scale = weights[~free] ** -0.5
    shrunk = design[:, ~free] * scale
    eigenvalues, vectors = np.linalg.eigh(shrunk @ shrunk.T)
    seen = eigenvalues > RANK_CUTOFF * eigenvalues[-1]
    sizes, vectors = np.sqrt(eigenvalues[seen]), vectors[:, seen]
    scores, rotation = vectors * sizes, (vectors / sizes).T @ shrunk
    count = len(rotation)
    working = NewtonSet(problem, pieces)
    working.tolerance /= np.sqrt(max(count, 1) * weights.max(initial=1))
    working.admit(np.arange(count + free.sum()), np.hstack([scores, design[:, free]]))
    solution = working.solve(lambdas, (working.columns < count).astype(float))
    rotated, intercepts = solution.values, solution.intercepts
    assert intercepts is not None
    values = np.empty((len(lambdas), len(columns)))
    values[:, ~free], values[:, free] = rotated[:, :count] @ rotation * scale, rotated[:, count:]
    # The rotation leaves out the faintest directions, so convergence is judged on the columns themselves.
    residuals = working.residuals(solution) * problem.weights
    left = residuals @ design - pieces[1, 0, 2] * lambdas[:, None] * weights * values
    off_centre = np.abs(residuals.sum(axis=1)) * problem.intercept_strictness
    worst = (np.abs(left) * problem.strictness[columns]).max(axis=1, initial=0)
    return values, intercepts, np.maximum(worst, off_centre)

"""Robust standard errors for a loss that is no sum over rows, from the loss's own derivatives."""

from dataclasses import replace

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.data import Data
from workbench.fitting.problem import prepare
from workbench.fitting.refit import refit

MOST_CLUSTERS = 400
"""Each costs a pass over all the rows, so more are merged into this many."""
FLAT = 1e-6
"""A direction with less than this share of the empty model's curvature has no finite estimate."""


def by_newton_steps(
    design: FloatArray, rows: Data, clusters: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray] | None:
    """The coefficients, their change on leaving out each cluster, and the directions that have no estimate.

    Each change is one Newton step on the other rows. ``design`` is orthonormal and spans the constant.
    """
    family, columns = rows.family, np.arange(design.shape[1])
    data = Data(design, rows.y, family=family, weights=rows.weights, **rows.beside_y)
    problem = prepare(data, standardize=False)
    solution = refit(problem, columns)
    eta, centred = solution.linear_predictor(problem)[0], problem.columns(columns)
    scale = np.linalg.norm(problem.hessian(problem.null_eta, centred), 2)
    curvatures, directions = np.linalg.eigh(problem.hessian(eta, centred))
    curved = curvatures > FLAT * scale
    if not (curved.any() and solution.converged.all()):
        return None
    basis, changes, flat = centred @ directions[:, curved], [], [directions[:, ~curved]]
    for cluster in np.unique(clusters):
        loss = replace(rows.rows, weights=problem.weights * (clusters != cluster)).bound(family.bind)
        values, vectors = np.linalg.eigh(loss.hessian(eta, basis))
        known, gradient = values > FLAT * scale, (loss.weights * loss.neg_gradient(eta)) @ basis
        changes.append(
            directions[:, curved] @ vectors[:, known] @ (gradient @ vectors[:, known] / values[known])
        )
        flat.append(directions[:, curved] @ vectors[:, ~known])
    return solution.values[0], np.column_stack(changes), np.hstack(flat)

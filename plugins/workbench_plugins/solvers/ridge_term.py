"""The quick way to an elastic net's least-squares path, where there are few columns."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.dual import has_ridge_term
from workbench_plugins.solvers.kernels.ridge_term import ridge_term_path

MOST_COLUMNS = 40
"""Beyond this, the active-set kernel's vectorised factor is quicker."""


def by_guessing_signs(task: wb.Task, pieces: wb.FloatArray) -> wb.Solution | None:
    """None if it does not apply, or if the guesses do not settle."""
    problem, lambdas, weights = task
    p = problem.p
    if p > MOST_COLUMNS or not (has_ridge_term(pieces) and pieces.item(1, 0, 1) > 0):
        return None
    values, scratch = np.empty((len(lambdas), p)), np.empty((p, p + 1))
    settled = ridge_term_path(
        problem.full_gram,
        problem.correlations,
        weights,
        lambdas,
        pieces.item(1, 0, 1),
        pieces.item(1, 0, 2),
        # Exact solves cost no more for aiming well inside the tolerance.
        wb.TOLERANCE * problem.gradient_scale / 1000,
        problem.strictness,
        scratch,
        np.zeros(p, np.intp),
        np.empty(p, np.intp),
        values,
    )
    return wb.Solution(np.arange(p), values, np.ones(len(lambdas), bool)) if settled else None

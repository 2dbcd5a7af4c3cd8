"""A path on all blocks at once, for data with few enough columns."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.continuation import Continuation, kept_fit
from workbench_plugins.blocks.task import BlockTask

SPARE_ROWS = 200


def solve_directly(penalty: wb.Penalty, task: BlockTask) -> wb.Solution:
    problem, bases, layout = task.problem, task.bases, task.bases.layout
    least_squares = problem.family.is_least_squares
    tall = problem.has_full_gram and problem.n > 2 * problem.p + SPARE_ROWS
    if tall and least_squares and bases.well_conditioned:
        problem = _compressed(problem)
    rows = bases.design(problem)
    values = np.zeros((len(task.lambdas) + 1, len(rows)))
    values[0, 0] = problem.null_intercept
    if kept := kept_fit(task):
        values[0, 0] = 0.0 if kept.intercepts is None else kept.intercepts[0]
        values[0, 1 : 1 + len(kept.columns)] = kept.values[0]
    starts, weights = np.concatenate([[0], layout.starts + 1]), np.concatenate([[0.0], bases.weights])
    lambdas = np.concatenate([task.lambdas[:1], task.lambdas])
    converged = Continuation(penalty, task, problem).fill(rows, starts, weights, lambdas, values, 1)
    coefs = bases.coefficients(values[1:, 1:].T)
    used = layout.column_order[np.any(coefs[layout.column_order], axis=1)]
    return wb.Solution(
        layout.columns[used], coefs[used].T, converged, None if least_squares else values[1:, 0]
    )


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

"""Tall least-squares data as a few rows."""

import math

import numpy as np

import workbench as wb


def compressed(problem: wb.Problem) -> wb.Problem:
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

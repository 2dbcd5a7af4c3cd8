"""Each block's Gram matrix."""

from typing import cast
from weakref import WeakKeyDictionary

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.matrices import block_products
from workbench_plugins.blocks.layout import Layout

LEAST_SHARE, LARGEST_RESCALE = 0.6, 3.0
"""A fold's share of the weight, and a column's spread in all rows over that in the fold.

Beyond them, a subtraction would lose digits.
"""

_of_wholes: WeakKeyDictionary[wb.Problem, tuple[Layout, wb.FloatArray]] = WeakKeyDictionary()


def block_grams(problem: wb.Problem, layout: Layout) -> wb.FloatArray:
    """Of Z, one after another. Only their upper triangles are right."""
    whole, (a, b) = problem.whole, layout.pairs
    if problem.has_full_gram and problem.family.is_least_squares:
        return problem.full_gram[a, b]
    if problem.is_sparse:
        Z = cast(wb.SparseColumns, problem.matrix(np.arange(problem.p)))
        return np.asarray(problem.weights @ Z.cells[:, a].multiply(Z.cells[:, b]) - Z.shifts[a] * Z.shifts[b])
    rescale = whole.x_scale * problem.inverse_scale
    known_layout, known = _of_wholes.get(whole, (None, None))
    most = problem is not whole and whole.weights[problem.index].sum() > LEAST_SHARE
    if known is None or known_layout is not layout or not most or rescale.max() > LARGEST_RESCALE:
        grams = _products(problem, layout, problem.index.copy(), problem.weights.copy())
        if problem is whole:
            _of_wholes[whole] = layout, grams.copy()
        return grams
    # The products of all rows about this fold's means, less those of the rows left out.
    left_out = np.delete(np.arange(whole.n), problem.index)
    shift, weights = (whole.x_mean - problem.x_mean) * whole.inverse_scale, whole.weights[left_out]
    grams = (known + shift[a] * shift[b]) * (rescale[a] * rescale[b])
    return np.asarray((grams - _products(problem, layout, left_out, weights)) / (1 - weights.sum()))


def _products(
    problem: wb.Problem, layout: Layout, rows: wb.IntArray, weights: wb.FloatArray
) -> wb.FloatArray:
    grams, columns = np.zeros(layout.offsets[-1]), layout.columns
    scales = problem.x_mean[columns], problem.inverse_scale[columns]
    block_products(problem.source, rows, weights, columns, *scales, layout.starts, grams)
    return grams

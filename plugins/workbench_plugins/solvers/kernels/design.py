"""What a kernel asks of the predictors. No other part of the general solver reads their cells.

A variable is a column, or a block of orthonormal columns. The first is the intercept's ones.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels import sparse_rows
from workbench_plugins.solvers.kernels.loss import Loss, times_hessian
from workbench_plugins.solvers.kernels.sparse_rows import SparseRows
from workbench_plugins.solvers.kernels.vectors import (
    at_least,
    clear,
    four_dots,
    pasted,
    subtract_rows,
    weighted_squares,
)

ROWS_TOGETHER, CHUNK = 12, 256
"""A Hessian is summed for this many of its rows and of the observations at once, which fit in the cache."""


class Design(NamedTuple):
    rows: Any  # by coefficient: its column's cells, padded with observations of weight 0. Or ``SparseRows``
    starts: wb.IntArray | None  # by variable: its first coefficient. None if each has one
    spreads: wb.FloatArray  # by coefficient: its column's standard deviation
    ranks: wb.FloatArray  # by variable
    strictness: wb.FloatArray  # by variable: a factor on its violation
    floors: wb.FloatArray  # by coefficient: 0 for a column that may not be negative; else minus infinity


@wb.kernel
def read_columns(
    X: wb.FloatArray,
    index: wb.IntArray,
    mean: wb.FloatArray,
    scale: wb.FloatArray,
    columns: wb.IntArray,
    out: wb.FloatArray,
) -> None:
    """Fill each row of ``out`` with a standardised column, a few cache lines at a time."""
    for start in range(0, len(index), 16):
        observations = index[start : start + 16]
        for at, j in enumerate(columns):
            cells, column, centre, factor = out[at, start:], np.uintp(j), mean[j], scale[j]
            for i in range(len(observations)):
                cells[i] = (X[np.uintp(observations[i]), column] - centre) * factor


@wb.subroutine
def span(starts: wb.IntArray | None, variable: int) -> tuple[np.uintp, np.uintp]:
    """Its first coefficient, and their end. Unsigned, so that indexing need not test for negatives."""
    if starts is None:
        return np.uintp(variable), np.uintp(variable + 1)
    return np.uintp(starts[variable]), np.uintp(starts[variable + 1])


@wb.subroutine
def overlap(starts: wb.IntArray | None, variable: int, a: wb.FloatArray, b: wb.FloatArray) -> float:
    """The inner product within one variable."""
    if starts is None:
        return a[np.uintp(variable)] * b[np.uintp(variable)]  # type: ignore[no-any-return]
    total, (first, end) = 0.0, span(starts, variable)
    for j in range(first, end):
        total += a[j] * b[j]
    return total


@wb.subroutine
def size_of(starts: wb.IntArray | None, variable: int, values: wb.FloatArray) -> float:
    if starts is None:
        return abs(values[np.uintp(variable)])  # type: ignore[no-any-return]
    return math.sqrt(overlap(starts, variable, values, values))


@wb.subroutine
def pull_on(
    starts: wb.IntArray | None, floors: wb.FloatArray, variable: int, neg_gradient: wb.FloatArray
) -> float:
    """The size of the gradient of a variable at zero, or 0 if that points where it may not go."""
    if starts is None:
        return abs(at_least(neg_gradient[np.uintp(variable)], floors[np.uintp(variable)]))
    return size_of(starts, variable, neg_gradient)


@wb.subroutine
def _dense_combine(
    rows: wb.FloatArray, chosen: wb.IntArray, coefs: wb.FloatArray, eta: wb.FloatArray
) -> None:
    clear(eta)
    subtract_rows(eta, coefs, rows, chosen)
    for i in range(len(eta)):
        eta[i] = -eta[i]


@wb.subroutine
def _dense_cross(rows: wb.FloatArray, chosen: wb.IntArray, vector: wb.FloatArray, out: wb.FloatArray) -> None:
    # Backwards, since a cache still has the rows that ``predict`` read last. The first may be taken twice.
    for at in range(len(chosen) - 1, -1, -4):
        a, b, c, d = chosen[at], chosen[max(at - 1, 0)], chosen[max(at - 2, 0)], chosen[max(at - 3, 0)]
        out[a], out[b], out[c], out[d] = four_dots(vector, (rows[a], rows[b], rows[c], rows[d]))


@wb.subroutine
def _dense_squares(rows: wb.FloatArray, j: int, weights: wb.FloatArray, whole: float) -> float:
    return weighted_squares(weights, rows[j])


_combine = wb.by_type({np.ndarray: _dense_combine, SparseRows: sparse_rows.combine})
_cross = wb.by_type({np.ndarray: _dense_cross, SparseRows: sparse_rows.cross})
_squares = wb.by_type({np.ndarray: _dense_squares, SparseRows: sparse_rows.squares})


@pasted
def predict(
    design: Design, chosen: wb.IntArray, coefs: wb.FloatArray, spare: wb.IntArray, eta: wb.FloatArray
) -> None:
    """The linear predictor, if all but the chosen coefficients are zero."""
    count = 0
    for j in chosen:
        spare[count] = j
        count += coefs[j] != 0
    _combine(design.rows, spare[:count], coefs, eta)


@wb.subroutine
def cross(design: Design, chosen: wb.IntArray, vector: wb.FloatArray, out: wb.FloatArray) -> None:
    """The chosen columns' products with a vector, each at its own place in ``out``."""
    _cross(design.rows, chosen, vector, out)


@wb.subroutine
def mean_curvature(design: Design, variable: int, curvatures: wb.FloatArray, whole: float) -> float:
    """Along its columns, per unit of their variance. ``whole`` is the sum of the curvatures."""
    total, (first, end) = 0.0, span(design.starts, variable)
    for j in range(first, end):
        total += _squares(design.rows, j, curvatures, whole)
    return total / (design.spreads[first] ** 2 * design.ranks[variable])  # type: ignore[no-any-return]


@wb.subroutine
def extend_hessian(
    design: Design, loss: Loss, chosen: wb.IntArray, known: int, products: wb.FloatArray, H: wb.FloatArray
) -> None:
    """The Hessian in the chosen coefficients, from that in the first ``known``. ``products`` is spare."""
    n = design.rows.shape[1]
    for first in range(known, len(chosen), ROWS_TOGETHER):
        end = min(first + ROWS_TOGETHER, len(chosen))
        for at in range(first, end):
            times_hessian(loss, design.rows[chosen[at]], products[at - first])
        for other in range(end):
            clear(H[other, first : end + 3])
        for start in range(0, n, CHUNK):
            for other in range(end):
                cells = design.rows[chosen[other], start : start + CHUNK]
                for k in range(0, end - first, 4):
                    four = products[k, start:], products[k + 1, start:], products[k + 2, start:]
                    sums = four_dots(cells, (*four, products[k + 3, start:]))
                    for each in range(4):
                        H[other, first + k + each] += sums[each]
        for at in range(first, end):
            for other in range(at):
                H[at, other] = H[other, at]

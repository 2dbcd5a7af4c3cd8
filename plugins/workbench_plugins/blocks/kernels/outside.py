"""The blocks of wide data that are outside the working set, and how they join it.

A block is orthonormal, so its gradient moves no further than the residuals do. Each has an upper bound on
its gradient, which grows by that distance. Only a block whose bound passes its entry level is evaluated
again, in single precision, with a rigorous margin for the rounding. Along a path that is one in five or ten.

Residuals are weighted here. The set is ``rows``, ``starts`` and ``weights``, which have room for more.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.vectors import Single, assign, products
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.lanes import add_multiples, dots
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY

FEWEST_ADMITTED = 16
"""So many blocks may join at once, or half as many as the set has. The rest may turn out not to be needed."""
TILE = 16
SPARE, OVERFLOWED = range(2)
BOUND, WEIGHT = range(2)
MEAN, INVERSE_SCALE, RESCALE = range(3)
ROW_WEIGHT, INVERSE_WEIGHT, LAST, EXPECTED = range(4)


class Outside(NamedTuple):
    """Block k has the ``columns`` ``starts[k]:starts[k + 1]``, and its basis from ``T[offsets[k]]`` on."""

    X: wb.FloatArray
    index: wb.IntArray
    single: Single  # X's columns as rows, standardised on all of X
    rounding: float  # of a product with one of them, relative to the length of the residuals
    columns: wb.IntArray
    starts: wb.IntArray
    offsets: wb.IntArray
    T: wb.FloatArray
    by_column: wb.FloatArray  # RESCALE turns a product with ``single`` into one with this problem's column
    by_block: wb.FloatArray  # WEIGHT is infinite in the set
    by_row: wb.FloatArray  # LAST has the residuals at which the bounds hold
    past: wb.FloatArray  # the residuals of the latest fits
    levels: wb.FloatArray  # by lambda: a block stays out while its gradient is within this times its weight
    admitted: wb.IntArray  # the set's blocks, then room to list others
    counts: wb.IntArray  # the set's spare blocks; whether one found no room
    scattered: Single  # residuals, by row of X
    gradients: Single


@wb.kernel
def single_columns(X: wb.FloatArray, mean: wb.FloatArray, inverse_scale: wb.FloatArray, out: Single) -> None:
    n, p = X.shape
    for first in range(0, p, TILE):
        for i in range(n):
            for j in range(np.uintp(first), np.uintp(min(first + TILE, p))):
                out[j, i] = (X[i, j] - mean[j]) * inverse_scale[j]


@wb.subroutine
def set_size(outside: Outside, weights: wb.FloatArray) -> int:
    """In blocks, with the intercept's."""
    return int(len(weights) - outside.counts[SPARE])


@wb.subroutine
def _raise_bounds(outside: Outside, residuals: wb.FloatArray) -> bool:
    """The residuals are a multiple of the last ones, and a rest. False if they are not finite."""
    inverse_weights, last = outside.by_row[INVERSE_WEIGHT], outside.by_row[LAST]
    overlap = squares = rest = 0.0
    for i in range(len(last)):
        overlap += residuals[i] * last[i] * inverse_weights[i]
        squares += last[i] * last[i] * inverse_weights[i]
    factor = max(overlap / squares, 1e-9) if squares else 1.0
    for i in range(len(last)):
        rest += (residuals[i] - factor * last[i]) ** 2 * inverse_weights[i]
    if not rest < math.inf:
        return False
    assign(last, residuals)
    bounds, rest = outside.by_block[BOUND], math.sqrt(rest)
    for block in range(len(bounds)):
        bounds[block] = factor * bounds[block] + rest
    return True


@wb.subroutine
def _scatter(outside: Outside, residuals: wb.FloatArray) -> float:
    """Returns the most by which a product with them is in error."""
    weights, total, squares = outside.by_row[ROW_WEIGHT], 0.0, 0.0
    for residual in residuals:
        total += residual
    for i in range(len(residuals)):
        # Centred, they give the same product with the shared matrix as with this fold's own columns.
        outside.scattered[outside.index[i]] = centred = residuals[i] - total * weights[i]
        squares += centred * centred * outside.by_row[INVERSE_WEIGHT, i]
    return outside.rounding * math.sqrt(squares)


@wb.subroutine
def _evaluate(outside: Outside, block: int, margin: float) -> float:
    """The most that the length of the block's gradient can be."""
    single, vector, gradients = outside.single, outside.scattered, outside.gradients
    own = outside.columns[outside.starts[block] : outside.starts[block + 1]]
    size, matrix = np.uintp(len(own)), outside.T[outside.offsets[block] :]
    for j in range(0, len(own) - 3, 4):
        gradients[j], gradients[j + 1], gradients[j + 2], gradients[j + 3] = dots(
            (single[own[j]], single[own[j + 1]], single[own[j + 2]], single[own[j + 3]]), vector
        )
    for j in range(len(own) - len(own) % 4, len(own)):
        gradients[j] = dots((single[own[j]],), vector)[0]
    squares = reach = 0.0
    for a in range(size):
        entry = 0.0
        for b in range(size):
            factor = matrix[a * size + b] * outside.by_column[RESCALE, np.uintp(own[b])]
            entry += factor * gradients[b]
            reach += factor * factor
        squares += entry * entry
    bound = math.sqrt(squares) + margin * math.sqrt(reach * size)
    return bound if bound < math.inf else math.inf


@wb.subroutine
def _add(outside: Outside, rows: wb.FloatArray, starts: wb.IntArray, weights: wb.FloatArray, block: int) -> None:
    own = outside.columns[outside.starts[block] : outside.starts[block + 1]]
    member, size = set_size(outside, weights), len(own)
    first, matrix = starts[member], outside.T[outside.offsets[block] :]
    # The last rows hold the block's columns for a while.
    if not outside.counts[SPARE] or first + 2 * size > len(rows):
        outside.counts[OVERFLOWED] = 1
        return
    Z, mean, inverse_scale = rows[-size:], outside.by_column[MEAN], outside.by_column[INVERSE_SCALE]
    for i, row in enumerate(outside.index):
        # A row of weight 0 may hold anything, which must not overflow or hold back a step.
        cells, present = outside.X[row], outside.by_row[ROW_WEIGHT, i] > 0
        for b, column in enumerate(own):
            Z[b, i] = (cells[column] - mean[column]) * inverse_scale[column] if present else 0.0
    for a in range(size):
        target = rows[first + a]
        for i in range(len(target)):
            target[i] = 0.0
        for b in range(size):
            if matrix[a * size + b]:
                add_multiples(target, (matrix[a * size + b],), (Z[b],))
    starts[member + 1], weights[member] = first + size, outside.by_block[WEIGHT, block]
    outside.admitted[member - 1], outside.by_block[WEIGHT, block] = block, math.inf
    outside.counts[SPARE] -= 1


@wb.subroutine
def admit(
    outside: Outside,
    rows: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    residuals: wb.FloatArray,
    row: int,
) -> bool:
    """Add the blocks most likely to be selected at these residuals and this row's lambda. True if any are."""
    if not len(outside.X) or outside.counts[OVERFLOWED] or not _raise_bounds(outside, residuals):
        return False
    used, margin, level = set_size(outside, weights), _scatter(outside, residuals), outside.levels[row]
    bounds, own_weights, listed = outside.by_block[BOUND], outside.by_block[WEIGHT], outside.admitted[used - 1 :]
    count = found = 0
    # Without a branch, which could not be predicted.
    for block in range(len(bounds)):
        listed[np.uintp(count)] = block
        count += bounds[block] > level * own_weights[block]
    for block in listed[:count]:
        bounds[block] = _evaluate(outside, block, margin)
        if bounds[block] > level * own_weights[block]:
            listed[found] = block
            found += 1
    for at in range(min(found, max(FEWEST_ADMITTED, used // 2))):
        best = at
        for other in range(at + 1, found):
            a, b = listed[other], listed[best]
            best = other if bounds[a] * own_weights[b] > bounds[b] * own_weights[a] else best
        listed[at], listed[best] = listed[best], listed[at]
        _add(outside, rows, starts, weights, listed[at])
        if outside.counts[OVERFLOWED]:
            return False
    return found > 0


@wb.kernel
def admit_at(
    outside: Outside,
    rows: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    residuals: wb.FloatArray,
    row: int,
) -> bool:
    """``admit``, for Python."""
    return admit(outside, rows, starts, weights, residuals, row)


@wb.subroutine
def extend_past(outside: Outside, new_rows: wb.FloatArray, first: int, past: wb.FloatArray) -> None:
    """Give the ``past`` fits their gradients in rows that have joined, from place ``first`` on."""
    for slot in range(HISTORY):
        products(new_rows, outside.past[slot, 0], past[slot, 1, first:])


@wb.subroutine
def admit_in_advance(
    outside: Outside,
    rows: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    row: int,
    known: int,
) -> bool:
    """At residuals extrapolated from the last ``known``, so that a lambda is seldom solved twice."""
    extrapolate(lambdas, row, known, outside.past, outside.by_row[EXPECTED:])
    return admit(outside, rows, starts, weights, outside.by_row[EXPECTED], row)


@wb.subroutine
def remember_residuals(outside: Outside, row: int, residuals: wb.FloatArray) -> None:
    assign(outside.past[row % HISTORY, 0], residuals)

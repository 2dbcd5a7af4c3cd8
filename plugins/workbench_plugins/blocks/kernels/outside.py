"""The blocks of wide data that are outside the working set, and how they join it.

A block is orthonormal, so its gradient moves no further than the residuals do. Each has an upper bound on
its gradient, which grows by that distance. Only a block whose bound passes its entry level is evaluated
again, from a 16-bit copy of X, with a rigorous margin for the rounding. That is a tenth to a third of the
blocks for each lambda of a default grid.

Residuals are weighted here. The set is ``rows``, ``starts`` and ``weights``, which have room for more.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.blocks.kernels.vectors import Single, assign, products
from workbench_plugins.blocks.rounded import LARGEST
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.lanes import INTEGER_LANES, add_multiples, dots, integer_dots
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY
from workbench_plugins.solvers.kernels.shared_rows import read_columns
from workbench_plugins.solvers.screening import SINGLE_EPSILON

FEWEST_ADMITTED = 16
"""So many blocks may join at once, or half as many as the set has. The rest may turn out not to be needed."""
SPARE, OVERFLOWED = range(2)
BOUND, WEIGHT, REACH = range(3)
"""By block. The weight is infinite in the set. The reach is the effect of a unit error in each product."""
ROW_WEIGHT, INVERSE_WEIGHT, LAST, REST, WEIGHTED, EXPECTED = range(6)
"""By row. The bounds hold at the last residuals. What follows those is room to work in."""


class Outside(NamedTuple):
    """Block k has the ``columns`` ``starts[k]:starts[k + 1]``, and its basis from ``T[offsets[k]]`` on."""

    X: wb.FloatArray
    own_rows: wb.IntArray
    mean: wb.FloatArray
    inverse_scale: wb.FloatArray
    rounded: NDArray[np.int16]
    columns: wb.IntArray
    starts: wb.IntArray
    offsets: wb.IntArray
    T: wb.FloatArray
    scaled: wb.FloatArray  # T for the rounded columns
    by_block: wb.FloatArray
    by_row: wb.FloatArray
    past: wb.FloatArray  # the residuals of the latest fits
    levels: wb.FloatArray  # by lambda: a block stays out while its gradient is within this times its weight
    admitted: wb.IntArray  # the set's blocks, then room to list others
    counts: wb.IntArray  # the set's spare blocks; whether one found no room
    listed: wb.IntArray  # columns to be evaluated
    scattered: Single  # residuals, by row of X
    gradients: Single


@wb.kernel
def scale_bases(outside: Outside, factors: wb.FloatArray) -> None:
    """Fill ``scaled`` with T times each column's factor, and each block's REACH."""
    for block in range(len(outside.starts) - 1):
        own, at, squares = _columns(outside, block), outside.offsets[block], 0.0
        for _ in own:
            total = 0.0
            for column in own:
                outside.scaled[at] = entry = outside.T[at] * factors[column]
                total, at = total + abs(entry), at + 1
            squares += total * total
        outside.by_block[REACH, block] = math.sqrt(squares)


@wb.inlined
def _columns(outside: Outside, block: int) -> wb.IntArray:
    return outside.columns[outside.starts[block] : outside.starts[block + 1]]


@wb.subroutine
def set_size(outside: Outside, weights: wb.FloatArray) -> int:
    """In blocks, with the intercept's."""
    return int(len(weights) - outside.counts[SPARE])


@wb.subroutine
def _split(outside: Outside, residuals: wb.FloatArray) -> tuple[float, float]:
    """The residuals are a multiple of the last ones, and a rest of this length."""
    inverse_weights, last, spare = (
        outside.by_row[INVERSE_WEIGHT],
        outside.by_row[LAST],
        outside.by_row[WEIGHTED],
    )
    for i in range(len(last)):
        spare[i] = last[i] * inverse_weights[i]
    overlap, squares = dots((residuals, last), spare)
    factor, rest = max(overlap / squares, 1e-9) if squares else 1.0, outside.by_row[REST]
    for i in range(len(last)):
        rest[i] = residuals[i] - factor * last[i]
        spare[i] = rest[i] * inverse_weights[i]
    return factor, math.sqrt(dots((rest,), spare)[0])


@wb.subroutine
def _scatter(outside: Outside, residuals: wb.FloatArray) -> float:
    """Returns the most by which their product with a rounded column is in error."""
    weights, total, sizes = outside.by_row[ROW_WEIGHT], 0.0, 0.0
    for residual in residuals:
        total += residual
    for i in range(len(residuals)):
        # Centred, they give the same product with the shared matrix as with this fold's own columns.
        outside.scattered[np.uintp(outside.own_rows[i])] = centred = residuals[i] - total * weights[i]
        sizes += abs(centred)
    # Half a unit, and the rounding of each lane's sum.
    return sizes * (0.5 + (len(outside.scattered) / INTEGER_LANES + 8) * SINGLE_EPSILON * LARGEST)


@wb.inlined
def _multiply(outside: Outside, blocks: wb.IntArray) -> None:
    """Fill ``gradients`` with the products of these blocks' rounded columns, one after another."""
    cells, own, out, count = outside.rounded, outside.listed, outside.gradients, 0
    for block in blocks:
        for column in _columns(outside, block):
            own[count] = column
            count += 1
    # What lies beyond them in the list is some column too.
    for j in range(0, count, 4):
        now = cells[own[j]], cells[own[j + 1]], cells[own[j + 2]], cells[own[j + 3]]
        later = cells[own[j + 4]], cells[own[j + 5]], cells[own[j + 6]], cells[own[j + 7]]
        out[j], out[j + 1], out[j + 2], out[j + 3] = integer_dots(now, outside.scattered, later)


@wb.inlined
def _gradient_length(outside: Outside, block: int, gradients: Single) -> float:
    size = np.uintp(outside.starts[block + 1] - outside.starts[block])
    matrix, squares = outside.scaled[outside.offsets[block] :], 0.0
    for a in range(size):
        entry = 0.0
        for b in range(size):
            entry += matrix[a * size + b] * gradients[b]
        squares += entry * entry
    return math.sqrt(squares)


@wb.subroutine
def _add(
    outside: Outside, rows: wb.FloatArray, starts: wb.IntArray, weights: wb.FloatArray, block: int
) -> None:
    own = _columns(outside, block)
    member, size = set_size(outside, weights), len(own)
    first, matrix = starts[member], outside.T[outside.offsets[block] :]
    # The last rows hold the block's columns for a while.
    if not outside.counts[SPARE] or first + 2 * size > len(rows):
        outside.counts[OVERFLOWED] = 1
        return
    Z, row_weights = rows[-size:], outside.by_row[ROW_WEIGHT]
    read_columns(outside.X, outside.own_rows, outside.mean, outside.inverse_scale, own, Z)
    for a in range(size):
        target = rows[first + a]
        for i in range(len(target)):
            target[i] = 0.0
        for b in range(size):
            if matrix[a * size + b]:
                add_multiples(target, (matrix[a * size + b],), (Z[b],))
        for i in range(len(target)):
            # A row of weight 0 may hold anything, which must not overflow or hold back a step.
            target[i] = target[i] if row_weights[i] > 0 else 0.0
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
    if not len(outside.X) or outside.counts[OVERFLOWED]:
        return False
    factor, rest = _split(outside, residuals)
    if not rest < math.inf:
        return False
    used, level = set_size(outside, weights), outside.levels[row]
    bounds, own_weights, listed = (
        outside.by_block[BOUND],
        outside.by_block[WEIGHT],
        outside.admitted[used - 1 :],
    )
    assign(outside.by_row[LAST], residuals)
    count = found = doubtful = 0
    for block in range(len(bounds)):
        bounds[block] = factor * bounds[block] + rest
        doubtful += bounds[block] > level * own_weights[block]
    if not doubtful:
        return False
    # Without a branch, which could not be predicted.
    for block in range(len(bounds)):
        listed[np.uintp(count)] = block
        count += bounds[block] > level * own_weights[block]
    margin = _scatter(outside, residuals)
    _multiply(outside, listed[:count])
    gradients = outside.gradients
    for block in listed[:count]:
        bound = _gradient_length(outside, block, gradients) + margin * outside.by_block[REACH, block]
        gradients = gradients[outside.starts[block + 1] - outside.starts[block] :]
        bounds[block] = bound if bound < math.inf else math.inf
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

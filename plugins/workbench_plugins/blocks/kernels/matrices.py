"""A small square matrix for each block.

Block k covers the places ``starts[k]:starts[k + 1]``, and its matrix lies row by row from ``offsets[k]``.
"""

import math

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.vectors import assign, clear, subtract_row

COLUMNS_AT_ONCE = 256


@wb.subroutine
def _read_row(
    cells: wb.FloatArray,
    columns: wb.IntArray,
    in_order: bool,
    mean: wb.FloatArray,
    weight: float,
    out: wb.FloatArray,
) -> None:
    """Centred, and times the root of the weight. A row of weight 0 may hold anything."""
    root, run = math.sqrt(weight), cells[columns[0] :]
    if in_order and weight:
        for j in range(len(columns)):
            out[j] = (run[j] - mean[j]) * root
    else:
        for j in range(len(columns)):
            out[j] = (cells[np.uintp(columns[j])] - mean[j]) * root if weight else 0.0


@wb.subroutine
def _add_lagged_products(four: wb.FloatArray, diagonals: wb.FloatArray) -> None:
    a, b, c, d = four[0], four[1], four[2], four[3]
    for lag in range(len(diagonals)):
        total, e, f, g, h = diagonals[lag], a[lag:], b[lag:], c[lag:], d[lag:]
        for j in range(len(e)):
            total[j] += (a[j] * e[j] + b[j] * f[j]) + (c[j] * g[j] + d[j] * h[j])


@wb.kernel
def block_products(
    X: wb.FloatArray,
    index: wb.IntArray,
    weights: wb.FloatArray,
    columns: wb.IntArray,
    mean: wb.FloatArray,
    inverse_scale: wb.FloatArray,
    starts: wb.IntArray,
    out: wb.FloatArray,
) -> None:
    """The upper triangle of Z'WZ within each block. ``mean`` and ``inverse_scale`` go by place."""
    block = offset = 0
    while block < len(starts) - 1:
        first, end, widest, in_order = starts[block], block, 0, True
        while end < len(starts) - 1 and starts[end] - first < COLUMNS_AT_ONCE:
            widest, end = max(widest, starts[end + 1] - starts[end]), end + 1
        own = columns[first : starts[end]]
        for j in range(len(own)):
            in_order &= own[j] == own[0] + j
        # Diagonal by diagonal, so that the inner loop is long however small the blocks are.
        diagonals, four = np.zeros((widest, len(own))), np.zeros((4, len(own)))
        for i in range(0, len(index), 4):
            for k in range(4):
                weight = weights[i + k] if i + k < len(index) else 0.0
                _read_row(X[index[min(i + k, len(index) - 1)]], own, in_order, mean[first:], weight, four[k])
            _add_lagged_products(four, diagonals)
        for each in range(block, end):
            size = starts[each + 1] - starts[each]
            for a in range(size):
                for b in range(a, size):
                    scales = inverse_scale[starts[each] + a] * inverse_scale[starts[each] + b]
                    out[offset + a * size + b] = diagonals[b - a, starts[each] - first + a] * scales
            offset += size * size
        block = end


@wb.kernel
def factorise(R: wb.FloatArray, sizes: wb.IntArray) -> tuple[wb.FloatArray, wb.FloatArray]:
    """Turn upper triangles of Gram matrices into Cholesky factors, in place.

    Returns the transposes of their inverses, and each one's sum of squares: NaN or infinite if singular.
    """
    T, squares = np.zeros(len(R)), np.zeros(len(sizes))
    offset = 0
    for block, size in enumerate(sizes):
        for a in range(size):
            row = offset + a * size
            T[row + a] = 1.0
            for b in range(a):
                above = offset + b * size
                for c in range(a, size):
                    R[row + c] -= R[above + a] * R[above + c]
                for c in range(b + 1):
                    T[row + c] -= R[above + a] * T[above + c]
                R[row + b] = 0.0
            pivot = math.sqrt(max(R[row + a], 0.0))
            for c in range(size):
                R[row + c] /= pivot
                T[row + c] /= pivot
                squares[block] += T[row + c] * T[row + c]
        offset += size * size
    return T, squares


@wb.kernel
def multiply(matrices: wb.FloatArray, offsets: wb.IntArray, sizes: wb.IntArray, rows: wb.FloatArray) -> None:
    """Multiply each run of ``sizes`` rows from the left by its matrix, in place."""
    first, widest = 0, 0
    for size in sizes:
        widest = max(widest, size)
    old = np.empty((widest, rows.shape[1]))
    for block, size in enumerate(sizes):
        for a in range(size):
            assign(old[a], rows[first + a])
        for a in range(size):
            clear(rows[first + a])
            for b in range(size):
                factor = matrices[offsets[block] + a * size + b]
                if factor:
                    subtract_row(rows[first + a], -factor, old[b])
        first += size


@wb.kernel
def gradient_lengths(
    matrices: wb.FloatArray, starts: wb.IntArray, columns: wb.IntArray, gradients: NDArray[np.float32]
) -> NDArray[np.float32]:
    """For each row of gradients, the length of each block's matrix times its part of them, rounded up."""
    lengths, offset = np.empty((len(gradients), len(starts) - 1), np.float32), 0
    entries, squares = np.zeros(len(gradients)), np.zeros(len(gradients))
    for block in range(len(starts) - 1):
        own = columns[starts[block] : starts[block + 1]]
        for _ in own:
            for column in own:
                factor, offset = matrices[offset], offset + 1
                for fit in range(len(gradients) if factor else 0):
                    entries[fit] += factor * gradients[fit, np.uintp(column)]
            for fit in range(len(gradients)):
                squares[fit], entries[fit] = squares[fit] + entries[fit] * entries[fit], 0.0
        for fit in range(len(gradients)):
            lengths[fit, block], squares[fit] = math.sqrt(squares[fit]) * (1 + 1e-7), 0.0
    return lengths


@wb.kernel
def multiply_fits(
    matrices: wb.FloatArray,
    offsets: wb.IntArray,
    sizes: wb.IntArray,
    fits: wb.FloatArray,
    places: wb.IntArray,
) -> wb.FloatArray:
    """After the intercept, each run of ``sizes`` coefficients times its matrix, put in these ``places``."""
    out = np.zeros((len(fits), len(places)))
    for fit in range(len(fits)):
        coefs, target, first = fits[fit, 1:], out[fit], np.uintp(0)
        for block in range(len(sizes)):
            size, offset = np.uintp(sizes[block]), np.uintp(offsets[block])
            for a in range(size):
                total = 0.0
                for b in range(size):
                    total += coefs[first + b] * matrices[offset + b * size + a]
                target[np.uintp(places[first + a])] = total
            first += size
    return out

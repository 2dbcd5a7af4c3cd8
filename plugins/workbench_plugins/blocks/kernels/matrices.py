"""A small square matrix for each block.

Block k covers the places ``starts[k]:starts[k + 1]``, and its matrix lies row by row from ``offsets[k]``.
"""

import math

import numpy as np
from numpy.typing import NDArray

import workbench as wb

LANES = 4


@wb.kernel
def block_grams(Z: wb.FloatArray, weights: wb.FloatArray, sizes: wb.IntArray, out: wb.FloatArray) -> None:
    """The upper triangle of Z'WZ within each run of ``sizes`` columns."""
    widest = 0
    for size in sizes:
        widest = max(widest, size)
    # Diagonal by diagonal, so that the inner loop is long however small the blocks are.
    diagonals = np.zeros((widest, Z.shape[1]))
    for i in range(len(Z)):
        row, weight = Z[i], weights[i]
        for lag in range(widest):
            total, later = diagonals[lag], row[lag:]
            for j in range(len(later)):
                total[j] += weight * row[j] * later[j]
    first = offset = 0
    for size in sizes:
        for a in range(size):
            for b in range(a, size):
                out[offset + a * size + b] = diagonals[b - a, first + a]
        first += size
        offset += size * size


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
def multiply(
    matrices: wb.FloatArray, offsets: wb.IntArray, sizes: wb.IntArray, rows: wb.FloatArray, transpose: bool
) -> wb.FloatArray:
    """Each run of ``sizes`` rows, multiplied from the left by its matrix."""
    out = np.zeros(rows.shape)
    first = 0
    for block, size in enumerate(sizes):
        for a in range(size):
            target = out[first + a]
            for b in range(size):
                factor = matrices[offsets[block] + (b * size + a if transpose else a * size + b)]
                source = rows[first + b]
                if factor:
                    for i in range(len(target)):
                        target[i] += factor * source[i]
        first += size
    return out


@wb.kernel
def gradient_lengths(
    neg_gradients: NDArray[np.float32],
    rescale: wb.FloatArray,
    margins: wb.FloatArray,
    matrices: wb.FloatArray,
    offsets: wb.IntArray,
    starts: wb.IntArray,
    columns: wb.IntArray,
) -> None:
    """Replace each block's first gradient by the most that the length of its orthonormal gradient can be.

    A gradient is in error by at most its row's margin, and is multiplied by its column's ``rescale``.
    """
    count, widest = len(neg_gradients), 0
    for block in range(len(starts) - 1):
        widest = max(widest, starts[block + 1] - starts[block])
    # A block's gradients are gathered once, so that the arithmetic runs along the lambdas.
    width = np.uintp(-(-count // LANES) * LANES)
    gathered, squares = np.zeros((widest, np.intp(width))), np.zeros(width)
    for block in range(len(starts) - 1):
        first, size, reach = starts[block], starts[block + 1] - starts[block], 0.0
        matrix, own = matrices[offsets[block] :], columns[first:]
        for b in range(size):
            column = np.uintp(own[b])
            for row in range(count):
                gathered[b, row] = neg_gradients[row, column] * rescale[column]
            for a in range(size):
                reach += (matrix[np.uintp(a * size + b)] * rescale[column]) ** 2
        for row in range(0, count, LANES):
            s0 = s1 = s2 = s3 = 0.0
            for a in range(size):
                e0 = e1 = e2 = e3 = 0.0
                for b in range(size):
                    factor, four = matrix[np.uintp(a * size + b)], gathered[b, row:]
                    e0, e1 = e0 + factor * four[0], e1 + factor * four[1]
                    e2, e3 = e2 + factor * four[2], e3 + factor * four[3]
                s0, s1, s2, s3 = s0 + e0 * e0, s1 + e1 * e1, s2 + e2 * e2, s3 + e3 * e3
            squares[row], squares[row + 1], squares[row + 2], squares[row + 3] = s0, s1, s2, s3
        reach, leader = math.sqrt(reach * size), np.uintp(own[0])
        for row in range(count):
            neg_gradients[row, leader] = math.sqrt(squares[row]) + reach * margins[row]

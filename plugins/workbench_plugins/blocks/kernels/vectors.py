"""Products with the rows of a matrix, in their precision, and the lengths of blocks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import add_multiples, dots

Single = NDArray[np.float32]

PADDED_TO = 32
CACHE_LINE = 64


def aligned(rows: int, columns: int, dtype: type[np.generic]) -> NDArray[Any]:
    """An empty matrix that starts at a cache line. A vector that straddles two takes longer to load."""
    cells = np.empty(rows * columns + CACHE_LINE, dtype)
    skipped = -cells.__array_interface__["data"][0] % CACHE_LINE // cells.itemsize
    return cells[skipped : skipped + rows * columns].reshape(rows, columns)


@wb.subroutine
def padded(count: int) -> int:
    """A length that leaves vectorised loops no remainder."""
    return -(-count // PADDED_TO) * PADDED_TO


@wb.subroutine
def inner(a: wb.FloatArray, b: wb.FloatArray, first: int, end: int) -> float:
    """Within one block."""
    total = 0.0
    for j in range(np.uintp(first), np.uintp(end)):
        total += a[j] * b[j]
    return total


@wb.subroutine
def length(values: wb.FloatArray, first: int, end: int) -> float:
    return math.sqrt(inner(values, values, first, end))


@wb.subroutine
def assign(target: NDArray[Any], source: NDArray[Any]) -> None:
    for j in range(len(target)):
        target[j] = source[j]


@wb.subroutine
def products(rows: NDArray[Any], vector: NDArray[Any], out: NDArray[Any]) -> None:
    """out = rows @ vector"""
    for quarter in range(len(rows) // 4):
        j = 4 * quarter
        out[j], out[j + 1], out[j + 2], out[j + 3] = dots(
            (rows[j], rows[j + 1], rows[j + 2], rows[j + 3]), vector
        )
    for j in range(len(rows) - len(rows) % 4, len(rows)):
        out[j] = dots((rows[j],), vector)[0]


@wb.subroutine
def subtract(target: NDArray[Any], factors: NDArray[Any], rows: NDArray[Any]) -> None:
    """target -= factors @ rows"""
    for quarter in range(len(rows) // 4):
        j = 4 * quarter
        f0, f1, f2, f3 = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        if f0 or f1 or f2 or f3:
            add_multiples(target, (-f0, -f1, -f2, -f3), (rows[j], rows[j + 1], rows[j + 2], rows[j + 3]))
    for j in range(len(rows) - len(rows) % 4, len(rows)):
        if factors[j]:
            add_multiples(target, (-factors[j],), (rows[j],))


@wb.kernel
def fill_mean_squares(
    rows: wb.FloatArray, starts: wb.IntArray, row_weights: wb.FloatArray, out: wb.FloatArray
) -> None:
    for block in range(len(out)):
        squares = out[block]
        for i in range(len(squares)):
            squares[i] = 0.0
        for j in range(starts[block], starts[block + 1]):
            for i in range(len(squares)):
                squares[i] += rows[j, i] * rows[j, i]
        total = dots((squares,), row_weights)[0]
        for i in range(len(squares)):
            squares[i] /= total

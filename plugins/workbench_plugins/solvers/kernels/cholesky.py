"""An upper Cholesky factor R that follows the active set as variables enter and leave."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.vectors import Reals, four_dots, subtract_four, subtract_row

PANEL = 4
"""Rows of the factor that are made together, so that those above are read once for all."""


@wb.subroutine
def forward(R: Reals, size: int, v: Reals) -> None:
    """Solve R'x = v in place."""
    whole = size - size % 4
    for i in range(0, whole, 4):
        r0, r1, r2, r3, x = R[i, i:], R[i + 1, i:], R[i + 2, i:], R[i + 3, i:], v[i:]
        # Reciprocals, so that no division waits for the one before it.
        x[0] = x[0] * (1 / r0[0])
        x[1] = (x[1] - x[0] * r0[1]) * (1 / r1[1])
        x[2] = (x[2] - x[0] * r0[2] - x[1] * r1[2]) * (1 / r2[2])
        x[3] = (x[3] - x[0] * r0[3] - x[1] * r1[3] - x[2] * r2[3]) * (1 / r3[3])
        subtract_four(v[i + 4 : size], (x[0], x[1], x[2], x[3]), (r0[4:], r1[4:], r2[4:], r3[4:]))
    for row in range(whole, size):
        v[row] /= R[row, row]
        for j in range(row + 1, size):
            v[j] -= v[row] * R[row, j]


@wb.subroutine
def backward(R: Reals, size: int, v: Reals, out: Reals) -> None:
    """Solve R out = v."""
    whole = size - size % 4
    for row in range(size - 1, whole - 1, -1):
        total = v[row]
        for j in range(row + 1, size):
            total -= R[row, j] * out[j]
        out[row] = total / R[row, row]
    for i in range(whole - 4, -1, -4):
        r0, r1, r2, r3, x = R[i, i:], R[i + 1, i:], R[i + 2, i:], R[i + 3, i:], out[i:]
        s0, s1, s2, s3 = four_dots(out[i + 4 : size], (r0[4:], r1[4:], r2[4:], r3[4:]))
        x3 = (v[i + 3] - s3) * (1 / r3[3])
        x2 = (v[i + 2] - s2 - r2[3] * x3) * (1 / r2[2])
        x1 = (v[i + 1] - s1 - r1[3] * x3 - r1[2] * x2) * (1 / r1[1])
        x[0] = (v[i] - s0 - r0[3] * x3 - r0[2] * x2 - r0[1] * x1) * (1 / r0[0])
        x[1], x[2], x[3] = x1, x2, x3


@wb.subroutine
def cholesky(
    G: wb.FloatArray, order: wb.IntArray, shift: wb.FloatArray, smallest: float, R: wb.FloatArray
) -> int:
    """Factor G over these variables, with ``shift`` added to the diagonal.

    It stops at the first whose relative pivot is ``smallest`` or less, and returns how many it took.
    """
    size = len(order)
    for first in range(0, size, PANEL):
        end = min(first + PANEL, size)
        for i in range(first, end):
            row, source, chosen = R[i, first:size], G[order[i]], order[first:]
            for j in range(len(row)):
                row[j] = source[np.uintp(chosen[j])]
            R[i, i] += shift[i]
        for above in range(0, first, 4):
            a, b, c, d = R[above, first:], R[above + 1, first:], R[above + 2, first:], R[above + 3, first:]
            for k in range(end - first):
                subtract_four(R[first + k, first:size], (a[k], b[k], c[k], d[k]), (a, b, c, d))
        for i in range(first, end):
            row = R[i, i:size]
            for above in range(first, i):
                subtract_row(row, R[above, i], R[above, i:])
            if not row[0] > smallest * G[order[i], order[i]]:
                return i
            scale = 1 / math.sqrt(row[0])
            for j in range(len(row)):
                row[j] *= scale
    return size


@wb.subroutine
def delete(R: Reals, size: int, position: int, solved: Reals, spare: Reals) -> None:
    """Take one variable out of the factor, and out of ``solved``, a vector that ``forward`` produced."""
    last = size - 1
    for j in range(position, last):
        spare[j] = R[position, j + 1]
    for row in range(position):
        tail = R[row, position:]
        for j in range(last - position):
            tail[j] = tail[j + 1]
    # The deleted row is rotated into those below it, each of which moves up and to the left.
    carried = solved[position]
    for row in range(position, last):
        old, new, rest = R[row + 1, row + 1 :], R[row, row:], spare[row:]
        radius = math.sqrt(old[0] * old[0] + rest[0] * rest[0])
        cos, sin = old[0] / radius, rest[0] / radius
        for j in range(last - row):
            kept, moving = old[j], rest[j]
            new[j] = cos * kept + sin * moving
            rest[j] = cos * moving - sin * kept
        solved[row] = cos * solved[row + 1] + sin * carried
        carried = cos * carried - sin * solved[row + 1]


@wb.subroutine
def add_outer(R: Reals, size: int, v: Reals, sign: float) -> bool:
    """Make it the factor of R'R + sign v v', using up v. False, with R spoilt, if that is not definite."""
    for at in range(size):
        row, rest = R[at, at:size], v[at:size]
        square = row[0] * row[0] + sign * rest[0] * rest[0]
        if not square > 0:
            return False
        grown, share = math.sqrt(square) / row[0], rest[0] / row[0]
        shrunk = 1 / grown
        for j in range(len(row)):
            row[j] = (row[j] + sign * share * rest[j]) * shrunk
            rest[j] = grown * rest[j] - share * row[j]
    return True

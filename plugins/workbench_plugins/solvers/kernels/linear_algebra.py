"""Products, and an upper Cholesky factor R that follows the active set as variables enter and leave.

Loops take four rows at a time, because memory traffic costs more here than arithmetic.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import PANEL, add_multiples, dots, eliminate

Reals = NDArray[np.floating[Any]]
"""In either precision."""


@wb.subroutine
def dot(a: wb.FloatArray, b: wb.FloatArray) -> float:
    """Over the length of a."""
    return dots((b,), a)[0]


@wb.subroutine
def subtract_row(target: Reals, factor: float, row: Reals) -> None:
    add_multiples(target, (-factor,), (row,))


@wb.subroutine
def subtract_rows(
    target: wb.FloatArray, factors: wb.FloatArray, rows: wb.FloatArray, chosen: wb.IntArray
) -> None:
    """target -= sum of factors[j] * rows[j] over the chosen j."""
    whole = len(chosen) - len(chosen) % 4
    for at in range(0, whole, 4):
        j0, j1, j2, j3 = chosen[at], chosen[at + 1], chosen[at + 2], chosen[at + 3]
        negated = -factors[j0], -factors[j1], -factors[j2], -factors[j3]
        add_multiples(target, negated, (rows[j0], rows[j1], rows[j2], rows[j3]))
    for at in range(whole, len(chosen)):
        subtract_row(target, factors[chosen[at]], rows[chosen[at]])


@wb.subroutine
def forward(R: Reals, size: int, v: Reals) -> None:
    """Solve R'x = v in place."""
    forward_between(R, 0, size, size, v)


@wb.inlined
def forward_between(R: Reals, first: int, end: int, size: int, v: Reals) -> None:
    """The part of ``forward`` that reads these rows of R."""
    i = first
    while i + 4 <= end:
        r0, r1, r2, r3, x = R[i, i:], R[i + 1, i:], R[i + 2, i:], R[i + 3, i:], v[i:]
        # Reciprocals, so that no division waits for the one before it.
        x0 = x[0] * (1 / r0[0])
        x1 = (x[1] - x0 * r0[1]) * (1 / r1[1])
        x2 = (x[2] - x0 * r0[2] - x1 * r1[2]) * (1 / r2[2])
        x3 = (x[3] - x0 * r0[3] - x1 * r1[3] - x2 * r2[3]) * (1 / r3[3])
        x[0], x[1], x[2], x[3] = x0, x1, x2, x3
        add_multiples(v[i + 4 : size], (-x0, -x1, -x2, -x3), (r0[4:], r1[4:], r2[4:], r3[4:]))
        i += 4
    for row in range(i, end):
        v[row] /= R[row, row]
        for j in range(row + 1, size):
            v[j] -= v[row] * R[row, j]


@wb.subroutine
def backward(R: Reals, size: int, v: Reals, out: Reals) -> None:
    """Solve R out = v."""
    i = size - size % 4
    for row in range(size - 1, i - 1, -1):
        total = v[row]
        for j in range(row + 1, size):
            total -= R[row, j] * out[j]
        out[row] = total / R[row, row]
    while i > 0:
        i -= 4
        r0, r1, r2, r3, x = R[i, i:], R[i + 1, i:], R[i + 2, i:], R[i + 3, i:], out[i:]
        s0, s1, s2, s3 = dots((r0[4:], r1[4:], r2[4:], r3[4:]), out[i + 4 : size])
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
    first, size = 0, len(order)
    while first < size:
        # The first panel is the short one, since it has no rows above it.
        end, chosen = first + ((size - first) % PANEL or PANEL), order[first:]
        for i in range(first, end):
            source, row = G[order[i]], R[i, first:]
            for j in range(len(chosen)):
                row[j] = source[np.uintp(chosen[j])]
            R[i, i] += shift[i]
        if first:
            eliminate(R, first, size)
        for i in range(first, end):
            row = R[i, i:size]
            for above in range(first, i):
                subtract_row(row, R[above, i], R[above, i:])
            if not row[0] > smallest * G[order[i], order[i]]:
                return i
            scale = 1 / math.sqrt(row[0])
            for j in range(len(row)):
                row[j] *= scale
        first = end
    return size


@wb.inlined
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

"""Products, and an upper Cholesky factor R that follows the active set as variables enter and leave.

Loops take four rows at a time, because memory traffic costs more here than arithmetic.
"""

import math

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import dots


@wb.subroutine
def dot(a: wb.FloatArray, b: wb.FloatArray) -> float:
    """Over the length of a."""
    return dots((b,), a)[0]


@wb.subroutine
def subtract_row(target: wb.FloatArray, factor: float, row: wb.FloatArray) -> None:
    for i in range(len(target)):
        target[i] -= factor * row[i]


@wb.subroutine
def subtract_rows(
    target: wb.FloatArray, factors: wb.FloatArray, rows: wb.FloatArray, chosen: wb.IntArray
) -> None:
    """target -= sum of factors[j] * rows[j] over the chosen j."""
    whole = len(chosen) - len(chosen) % 4
    for at in range(0, whole, 4):
        j0, j1, j2, j3 = chosen[at], chosen[at + 1], chosen[at + 2], chosen[at + 3]
        f0, f1, f2, f3 = factors[j0], factors[j1], factors[j2], factors[j3]
        for i in range(len(target)):
            target[i] -= f0 * rows[j0, i] + f1 * rows[j1, i] + f2 * rows[j2, i] + f3 * rows[j3, i]
    for at in range(whole, len(chosen)):
        subtract_row(target, factors[chosen[at]], rows[chosen[at]])


@wb.subroutine
def forward(R: wb.FloatArray, size: int, v: wb.FloatArray) -> None:
    """Solve R'x = v in place."""
    i = 0
    while i + 4 <= size:
        r0, r1, r2, r3, x = R[i, i:], R[i + 1, i:], R[i + 2, i:], R[i + 3, i:], v[i:]
        x0 = x[0] / r0[0]
        x1 = (x[1] - x0 * r0[1]) / r1[1]
        x2 = (x[2] - x0 * r0[2] - x1 * r1[2]) / r2[2]
        x3 = (x[3] - x0 * r0[3] - x1 * r1[3] - x2 * r2[3]) / r3[3]
        x[0], x[1], x[2], x[3] = x0, x1, x2, x3
        for j in range(size - i - 4):
            x[j + 4] -= x0 * r0[j + 4] + x1 * r1[j + 4] + x2 * r2[j + 4] + x3 * r3[j + 4]
        i += 4
    for row in range(i, size):
        v[row] /= R[row, row]
        for j in range(row + 1, size):
            v[j] -= v[row] * R[row, j]


@wb.subroutine
def backward(R: wb.FloatArray, size: int, v: wb.FloatArray, out: wb.FloatArray) -> None:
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
        x[3] = (v[i + 3] - s3) / r3[3]
        x[2] = (v[i + 2] - s2 - r2[3] * x[3]) / r2[2]
        x[1] = (v[i + 1] - s1 - r1[3] * x[3] - r1[2] * x[2]) / r1[1]
        x[0] = (v[i] - s0 - r0[3] * x[3] - r0[2] * x[2] - r0[1] * x[1]) / r0[0]


@wb.subroutine
def delete(R: wb.FloatArray, size: int, position: int, solved: wb.FloatArray, spare: wb.FloatArray) -> None:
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

"""The Jacobian ``[[M, A'], [A, 0]]`` of ``row_space.py``, as factors that follow the selected blocks."""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.cholesky import backward, delete, forward
from workbench_plugins.solvers.kernels.design import size_of
from workbench_plugins.solvers.kernels.vectors import Single, assign, clear, dot, products, subtract

SMALLEST_PIVOT = 1e-5
SELECTED, PATIENCE = range(2)


class Factors(NamedTuple):
    """``R'R = M``, ``B R = A`` and ``S'S = B B'``."""

    R: Single
    B: Single
    S: Single
    owners: wb.IntArray  # the block of each row of B
    counts: wb.IntArray  # rows of B; further steps that may be lost before new factors would have paid
    trace: float  # M's, relative to that at the empty model


@wb.subroutine
def fill_direction(rows: wb.FloatArray, direction: wb.FloatArray, out: Single) -> None:
    """A block's row of A."""
    size = math.sqrt(dot(direction[: len(rows)], direction))
    clear(out)
    for j in range(len(rows)):
        row, factor = rows[j], direction[j] / size
        for i in range(len(out)):
            out[i] += factor * row[i]


@wb.kernel
def jacobian(
    rows: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    fits: wb.FloatArray,
    A: Single,
    owners: wb.IntArray,
    roots: Single,
) -> tuple[int, int, float]:
    """For the blocks of the second of two ``fits``, carried on to the last of the ``lambdas``.

    Fills A, its rows' blocks, and the ``roots`` whose products make up M. Returns the number of rows of each,
    and M's trace. With as many blocks as A has room for, it stops.
    """
    onward = (lambdas[-1] - lambdas[1]) / (lambdas[1] - lambdas[0])
    count, place, trace, direction = 0, 0, 1.0, np.empty(len(rows))
    for block in range(1, len(starts) - 1):
        first, end = starts[block], starts[block + 1]
        earlier, size = size_of(starts, block, fits[0]), size_of(starts, block, fits[1])
        if not size or count == len(A):
            continue
        for j in range(first, end):
            turn = fits[1, j] / size - fits[0, j] / earlier if earlier else 0.0
            direction[j] = fits[1, j] / size + onward * turn
        gamma = max(size + onward * (size - earlier), 0.0) / (lambdas[-1] * weights[block])
        fill_direction(rows[first:end], direction[first:], A[count])
        for j in range(first, end):
            for i in range(A.shape[1]):
                roots[place + j - first, i] = math.sqrt(gamma) * rows[j, i]
        owners[count], trace = block, trace + gamma * (end - first) / A.shape[1]
        count, place = count + 1, place + end - first
    return count, place, trace


@wb.subroutine
def select(factors: Factors, end: int, spare: Single) -> bool:
    """New rows of A lie in B up to ``end``. False if one depends on the others."""
    R, B, S, _, counts, _ = factors
    for new in range(counts[SELECTED], end):
        forward(R, len(R), B[new])
        products(B[: new + 1], B[new], spare)
        forward(S, new, spare)
        pivot = spare[new] - dot(spare[:new], spare)
        if not pivot > SMALLEST_PIVOT * spare[new]:
            return False
        for at in range(new):
            S[at, new] = spare[at]
        S[new, new] = math.sqrt(pivot)
    counts[SELECTED] = end
    return True


@wb.subroutine
def deselect(factors: Factors, at: int, spares: Single) -> None:
    _, B, S, owners, counts, _ = factors
    delete(S, counts[SELECTED], at, spares[0], spares[1])
    counts[SELECTED] -= 1
    for later in range(at, counts[SELECTED]):
        assign(B[later], B[later + 1])
        owners[later] = owners[later + 1]


@wb.subroutine
def solve(factors: Factors, by_row: Single, by_block: Single, spare: Single) -> None:
    """The Jacobian's equations, in place."""
    R, B, S, _, counts, _ = factors
    count = counts[SELECTED]
    forward(R, len(R), by_row)
    products(B[:count], by_row, spare)
    for at in range(count):
        by_block[at] = spare[at] - by_block[at]
    forward(S, count, by_block)
    backward(S, count, by_block, by_block)
    subtract(by_row, by_block, B[:count])
    backward(R, len(R), by_row, by_row)

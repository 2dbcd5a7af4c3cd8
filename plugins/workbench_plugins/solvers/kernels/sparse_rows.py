"""The rows of a design whose X is sparse. Each is its stored cells, less a shift in every observation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.vectors import total


class SparseRows(NamedTuple):
    """Its indices are unsigned, so that they need no test for negatives."""

    starts: NDArray[np.uintp]  # by row: its first cell
    observations: NDArray[np.uint32]  # by cell
    cells: wb.FloatArray
    shifts: wb.FloatArray  # by row


@wb.subroutine
def gather(rows: SparseRows, j: int, vector: wb.FloatArray) -> float:
    """The product of a row's stored cells with a vector."""
    # In two sums, since each addition waits for the one before.
    first = second = 0.0
    at, end, one = rows.starts[j], rows.starts[j + 1], np.uintp(1)
    while at + one < end:
        first += rows.cells[at] * vector[rows.observations[at]]
        second += rows.cells[at + one] * vector[rows.observations[at + one]]
        at += one + one
    if at < end:
        first += rows.cells[at] * vector[rows.observations[at]]
    return first + second


@wb.subroutine
def scatter(rows: SparseRows, j: int, factor: float, vector: wb.FloatArray) -> None:
    """Add a multiple of a row's stored cells to a vector."""
    for at in range(rows.starts[j], rows.starts[j + 1]):
        vector[rows.observations[at]] += factor * rows.cells[at]


@wb.subroutine
def combine(rows: SparseRows, chosen: wb.IntArray, coefs: wb.FloatArray, eta: wb.FloatArray) -> None:
    level = 0.0
    for j in chosen:
        level -= coefs[j] * rows.shifts[j]
    for i in range(len(eta)):
        eta[i] = level
    for j in chosen:
        scatter(rows, j, coefs[j], eta)


@wb.subroutine
def cross(rows: SparseRows, chosen: wb.IntArray, vector: wb.FloatArray, out: wb.FloatArray) -> None:
    whole = total(vector)
    for j in chosen:
        out[j] = gather(rows, j, vector) - rows.shifts[j] * whole


@wb.subroutine
def squares(rows: SparseRows, j: int, weights: wb.FloatArray, whole: float) -> float:
    shift: float = rows.shifts[j]
    found = whole * shift * shift
    for at in range(rows.starts[j], rows.starts[j + 1]):
        found += weights[rows.observations[at]] * rows.cells[at] * (rows.cells[at] - 2 * shift)
    return found


class Quadratic(NamedTuple):
    """A model on some variables, whose vectors go by place among their coefficients.

    Its Hessian is the products of the roots' cells, less those of their shifts. Its ``point`` holds the
    coefficients, and then their move from the origin times the shifts, and times the cells.
    """

    roots: SparseRows
    neg_gradient: wb.FloatArray  # at the origin
    curvatures: wb.FloatArray  # the Hessian's diagonal, or a bound within each block
    lams: wb.FloatArray
    floors: wb.FloatArray
    strictness: wb.FloatArray
    point: wb.FloatArray
    starts: wb.IntArray | None  # as in the design
    variables: wb.IntArray

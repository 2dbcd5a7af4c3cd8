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
def gather(rows: SparseRows, cells: wb.FloatArray, j: int, vector: wb.FloatArray) -> float:
    """The product of a vector with some cells that lie where those of row j do."""
    product = 0.0
    for at in range(rows.starts[j], rows.starts[j + 1]):
        product += cells[at] * vector[rows.observations[at]]
    return product


@wb.subroutine
def scatter(rows: SparseRows, cells: wb.FloatArray, j: int, factor: float, vector: wb.FloatArray) -> None:
    """Add a multiple of such cells to a vector."""
    for at in range(rows.starts[j], rows.starts[j + 1]):
        vector[rows.observations[at]] += factor * cells[at]


@wb.subroutine
def combine(rows: SparseRows, chosen: wb.IntArray, coefs: wb.FloatArray, eta: wb.FloatArray) -> None:
    level = 0.0
    for j in chosen:
        level -= coefs[j] * rows.shifts[j]
    for i in range(len(eta)):
        eta[i] = level
    for j in chosen:
        scatter(rows, rows.cells, j, coefs[j], eta)


@wb.subroutine
def cross(rows: SparseRows, chosen: wb.IntArray, vector: wb.FloatArray, out: wb.FloatArray) -> None:
    whole = total(vector)
    for j in chosen:
        out[j] = gather(rows, rows.cells, j, vector) - rows.shifts[j] * whole


@wb.subroutine
def squares(rows: SparseRows, j: int, weights: wb.FloatArray, whole: float) -> float:
    shift: float = rows.shifts[j]
    found = whole * shift * shift
    for at in range(rows.starts[j], rows.starts[j + 1]):
        found += weights[rows.observations[at]] * rows.cells[at] * (rows.cells[at] - 2 * shift)
    return found

"""What a kernel asks of a loss.

A loss is a C function of one table of numbers, in which it finds a request and leaves its answer. So the
solver is compiled once for all losses, and a loss may as well be a Python function.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import carray  # type: ignore[attr-defined]

import workbench as wb
from workbench_plugins.solvers.kernels.vectors import assign, pasted

# The table's rows. All but the header have a cell for each observation. Later rows are the loss's own.
HEADER, ETA, RESIDUALS, CURVATURES, VECTOR, WEIGHTS, FIRST_OWN = range(7)
# The header's cells.
REQUEST, OBSERVATIONS, HEIGHT, WIDTH, FIRST_OWN_COUNT = range(5)

# The requests. Derivatives are in eta, and include the observations' weights.
GRADIENT = 0  # from ETA, fill RESIDUALS with minus the gradient
DIAGONAL = 1  # fill CURVATURES with the diagonal of the Hessian there
FIX_HESSIAN = 2  # remember the Hessian there. A diagonal one is asked neither this nor the next
PRODUCT = 3  # multiply VECTOR by the remembered Hessian

SMALLEST_CURVATURE = 1e-14
"""Relative to the loss's usual one."""


class Loss(NamedTuple):
    answer: Callable[[Any], int]
    table: wb.FloatArray
    is_diagonal: bool  # whether the Hessian in eta is
    is_quadratic: bool
    unit: float  # a change in eta over which the curvature may change by much
    usual_curvature: float
    fixed: wb.FloatArray  # the remembered Hessian if it is diagonal; otherwise what is added to it


@wb.inlined
def table_at(address: Any) -> tuple[wb.FloatArray, int, int]:
    """For a compiled loss: its table, the request, and the number of observations."""
    header = carray(address, FIRST_OWN_COUNT)
    table = carray(address, (int(header[HEIGHT]), int(header[WIDTH])))
    return table, int(header[REQUEST]), int(header[OBSERVATIONS])


@pasted
def ask(loss: Loss, request: float) -> None:
    loss.table[HEADER, REQUEST] = request
    if not loss.answer(loss.table.ctypes):
        raise InterruptedError


@wb.subroutine
def fix_hessian(loss: Loss, damping: float) -> None:
    """At the latest eta, with ``damping`` times the usual curvature added to each observation's."""
    ask(loss, float(DIAGONAL if loss.is_diagonal else FIX_HESSIAN))
    weights, curvatures = loss.table[WEIGHTS], loss.table[CURVATURES]
    least = (SMALLEST_CURVATURE + damping) * loss.usual_curvature
    for i in range(len(loss.fixed)):
        loss.fixed[i] = least * weights[i] + (max(curvatures[i], 0.0) if loss.is_diagonal else 0.0)


@wb.subroutine
def times_hessian(loss: Loss, vector: wb.FloatArray, out: wb.FloatArray) -> None:
    """By the one that was last fixed."""
    for i in range(len(loss.fixed)):
        out[i] = loss.fixed[i] * vector[i]
    if not loss.is_diagonal:
        product = loss.table[VECTOR, : len(loss.fixed)]
        assign(product, vector)
        ask(loss, float(PRODUCT))
        for i in range(len(product)):
            out[i] += product[i]

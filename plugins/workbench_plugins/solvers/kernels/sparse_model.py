"""The quadratic model of a loss on a sparse design.

Thousands of variables may be selected, and a pass over their cells costs less than one solve with a factor of
their Gram matrix. So the model is minimised by conjugate gradients if its penalty is a lasso and a ridge, and
otherwise by sweeps. Its Hessian in eta is the loss's diagonal. The intercept follows each move, which centres
the columns and yet touches no empty cell.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels import conjugate, sparse_sweeps
from workbench_plugins.solvers.kernels.design import Design, span
from workbench_plugins.solvers.kernels.fit import COEFS, NEG_GRADIENT, Objective
from workbench_plugins.solvers.kernels.loss import (
    CURVATURES,
    DIAGONAL,
    SMALLEST_CURVATURE,
    WEIGHTS,
    Loss,
    ask,
)
from workbench_plugins.solvers.kernels.members import COEFFICIENTS, VARIABLES, Members
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.pieces import Pieces
from workbench_plugins.solvers.kernels.sparse_rows import Quadratic, SparseRows, scatter
from workbench_plugins.solvers.kernels.vectors import clear

REDUCTION = 0.02
"""Of the violation, unless the loss is quadratic. A model is seldom truer."""

descend = wb.by_type({conjugate.Directions: conjugate.descend, sparse_sweeps.Sweeps: sparse_sweeps.descend})
"""``(state, model, aim, reduction)``: move the model's point until its violation is at most ``aim``, or that
share of the first. False if it did not get there."""


class SparseModel(NamedTuple):
    state: conjugate.Directions | sparse_sweeps.Sweeps
    is_centred: bool  # whether the level of eta is free, or does not matter
    gram: wb.FloatArray  # has room for no member
    roots: SparseRows  # room for those of a ``Quadratic``
    by_place: wb.FloatArray  # and for its vectors
    point: wb.FloatArray
    by_row: wb.FloatArray  # the roots of the observations' curvatures


def new_sparse_model(form: Form, design: Design, is_centred: bool, n: int) -> SparseModel:
    count, rates = len(design.rows.shifts), form.rates if isinstance(form, Pieces) else None
    return SparseModel(
        conjugate.new_state(rates, count, n)
        if rates and design.starts is None
        else sparse_sweeps.new_state(form, count, n),
        is_centred,
        np.empty((0, 0)),
        SparseRows(*map(np.zeros_like, design.rows)),
        np.empty((5, count)),
        np.empty(count + 1 + n),
        np.empty(n),
    )


@wb.inlined
def _take_curvatures(by_row: wb.FloatArray, loss: Loss) -> tuple[float, float]:
    """Returns their sum, and the largest for a unit of weight."""
    ask(loss, float(DIAGONAL))
    weights, whole, largest = loss.table[WEIGHTS], 0.0, 0.0
    for i in range(len(by_row)):
        # The latest cost nothing here. The fixed ones hold any damping.
        curvature = max(loss.table[CURVATURES, i], loss.fixed[i] / 2)
        by_row[i], whole = math.sqrt(curvature), whole + curvature
        largest = curvature / weights[i] if curvature > largest * weights[i] else largest
    return whole, largest


@wb.inlined
def _add_root(
    roots: SparseRows, place: int, rows: SparseRows, j: int, by_row: wb.FloatArray
) -> tuple[float, float]:
    """Returns the sums of the column's cells and of their squares, times the curvatures."""
    plain, squares, end = 0.0, 0.0, roots.starts[place]
    for at in range(rows.starts[j], rows.starts[j + 1]):
        roots.observations[end] = i = rows.observations[at]
        roots.cells[end] = root = by_row[i] * rows.cells[at]
        plain, squares, end = plain + by_row[i] * root, squares + root * root, end + np.uintp(1)
    roots.starts[place + 1] = end
    return plain, squares


@wb.subroutine
def minimise(
    model: SparseModel,
    objective: Objective,
    loss: Loss,
    members: Members,
    lams: wb.FloatArray,
    origin: wb.FloatArray,
    target: wb.FloatArray,
) -> bool:
    design, rows, roots, count = (
        objective.design,
        objective.design.rows,
        model.roots,
        members.counts[COEFFICIENTS],
    )
    point, vectors = model.point[: count + 1 + len(model.by_row)], model.by_place
    coefs, change = point[:count], point[count:]
    quadratic = Quadratic(
        roots,
        vectors[0, :count],
        vectors[1, :count],
        vectors[2, :count],
        vectors[3, :count],
        vectors[4, :count],
        point,
        design.starts,
        members.variables[: members.counts[VARIABLES]],
    )
    whole, steepest = _take_curvatures(model.by_row, loss)
    inverse_root, unbalanced = model.is_centred / math.sqrt(whole), origin[NEG_GRADIENT, 0] * (lams[0] == 0)
    clear(change)
    place = 0
    for variable in quadratic.variables:
        (first, end), trace = span(design.starts, variable), SMALLEST_CURVATURE * loss.usual_curvature
        for j in range(first, end):
            plain, squares = _add_root(roots, place, rows, j, model.by_row)
            roots.shifts[place] = along_ones = plain * inverse_root
            quadratic.neg_gradient[place] = (
                origin[NEG_GRADIENT, j] + (rows.shifts[j] - plain / whole) * unbalanced
            )
            quadratic.lams[place], quadratic.floors[place] = lams[variable], design.floors[j]
            quadratic.strictness[place], coefs[place] = design.strictness[variable], target[j]
            move = target[j] - origin[COEFS, j]
            if move:
                change[0] += move * along_ones
                scatter(roots, place, move, change[1:])
            trace, place = trace + squares - along_ones * along_ones, place + 1
        for at in range(place - np.intp(end - first), place):
            # Either bounds a block's largest curvature.
            quadratic.curvatures[at] = trace if end - first == 1 else min(trace, steepest)

    reduction = 0.0 if loss.is_quadratic else REDUCTION
    settled: bool = descend(model.state, quadratic, 0.9 * objective.tolerance, reduction)

    level, has_intercept = (unbalanced * inverse_root - change[0]) * inverse_root, False
    for place, j in enumerate(members.coefficients[:count]):
        target[j], has_intercept = coefs[place], has_intercept or j == 0
        level += (coefs[place] - origin[COEFS, j]) * rows.shifts[j]
    if has_intercept and lams[0] == 0:
        target[0] += level
    return settled

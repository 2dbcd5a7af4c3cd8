"""The quadratic model of a loss on a sparse design, minimised by sweeps with Anderson's acceleration.

Thousands of variables may be selected, and a sweep over their cells costs less than one solve with a factor
of their Gram matrix. The model's Hessian in eta is the loss's diagonal. Its intercept follows each move,
which centres the columns and yet touches no empty cell.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.anderson import accelerate
from workbench_plugins.solvers.kernels.design import span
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
from workbench_plugins.solvers.kernels.penalty import Form, threshold, value_between
from workbench_plugins.solvers.kernels.sparse_rows import SparseRows, gather, scatter
from workbench_plugins.solvers.kernels.vectors import ZERO, assign, at_least, clear, pasted

MOST_SWEEPS, TRUSTED_SWEEPS = 2000, 40
"""Up to the second, the extrapolations of a convex model are taken without a look at its value."""
REDUCTION = 0.02
"""Of the violation, unless the loss is quadratic. A model is seldom truer."""
DEPTH = 6


class SparseModel(NamedTuple):
    """Its vectors go by place among the members' coefficients.

    A *point* holds those coefficients, then what their move from the origin does to eta, times the roots of
    the curvatures: first the part along the ones, and then each observation's, before centring.
    """

    form: Form
    is_centred: bool  # whether the level of eta is free, or does not matter
    gram: wb.FloatArray  # has room for no member
    roots: wb.FloatArray  # the design's cells, times the roots of their observations' curvatures
    by_row: wb.FloatArray  # those roots
    along_ones: wb.FloatArray  # of each column's roots
    curvatures: wb.FloatArray  # what a sweep takes for that within the variable
    neg_gradient: wb.FloatArray  # at the origin
    pulls: wb.FloatArray
    step: wb.FloatArray
    point: wb.FloatArray
    earlier: wb.FloatArray  # as Anderson's acceleration keeps them


def new_sparse_model(form: Form, is_centred: bool, rows: SparseRows, n: int) -> SparseModel:
    count = len(rows.shifts)
    along_ones, curvatures, neg_gradient, pulls, step = np.empty((5, count))
    return SparseModel(
        form=form,
        is_centred=is_centred,
        gram=np.empty((0, 0)),
        roots=np.empty_like(rows.cells),
        by_row=np.empty(n),
        along_ones=along_ones,
        curvatures=curvatures,
        neg_gradient=neg_gradient,
        pulls=pulls,
        step=step,
        point=np.empty(count + 1 + n),
        earlier=np.empty((DEPTH + 1, 2, count + 1 + n)),
    )


@wb.inlined
def _take_curvatures(model: SparseModel, loss: Loss) -> tuple[float, float]:
    """Returns their sum, and the largest for a unit of weight."""
    if not loss.is_diagonal:
        ask(loss, float(DIAGONAL))
    weights, whole, largest = loss.table[WEIGHTS], 0.0, 0.0
    for i in range(len(model.by_row)):
        curvature = loss.fixed[i] + (0.0 if loss.is_diagonal else max(loss.table[CURVATURES, i], 0.0))
        model.by_row[i], whole = math.sqrt(curvature), whole + curvature
        largest = curvature / weights[i] if curvature > largest * weights[i] else largest
    return whole, largest


@wb.inlined
def _fill_roots(model: SparseModel, rows: SparseRows, j: int) -> tuple[float, float]:
    """Returns the sums of the cells and of their squares, times the curvatures."""
    plain = squares = 0.0
    for at in range(rows.starts[j], rows.starts[j + 1]):
        by_row = model.by_row[rows.observations[at]]
        model.roots[at] = root = by_row * rows.cells[at]
        plain, squares = plain + by_row * root, squares + root * root
    return plain, squares


@pasted
def _sweep(
    model: SparseModel,
    rows: SparseRows,
    starts: wb.IntArray | None,
    strictness: wb.FloatArray,
    floors: wb.FloatArray,
    variables: wb.IntArray,
    lams: wb.FloatArray,
    count: int,
    margin: float,
) -> float:
    """Update each variable in turn, and return the largest gradient that moved one."""
    coefs, level, change = model.point, model.point[count], model.point[count + 1 :]
    place, largest = np.uintp(0), 0.0
    for variable in variables:
        (first, end), curvature, lam = span(starts, variable), model.curvatures[place], lams[variable]
        size = old = 0.0
        for j in range(first, end):
            at = place + j - first
            pull = model.neg_gradient[at] + model.along_ones[at] * level + curvature * coefs[at]
            model.pulls[at] = pull = at_least(pull - gather(rows, model.roots, j, change), floors[j])
            size, old = size + pull * pull, old + coefs[at] * coefs[at]
        size, old = (abs(pull), abs(coefs[place])) if starts is None else (math.sqrt(size), math.sqrt(old))
        new = (
            threshold(model.form, lam, curvature, size, old, margin if lam else 0.0)
            if lam < math.inf
            else 0.0
        )
        for j in range(first, end):
            value = (
                math.copysign(new, pull)
                if starts is None
                else new / size * model.pulls[place]
                if new
                else 0.0
            )
            move = value - coefs[place]
            coefs[place], model.step[place] = value, move
            if move:
                scatter(rows, model.roots, j, move, change)
                level += move * model.along_ones[place]
                largest = max(largest, abs(move) * curvature * strictness[variable])
            place += np.uintp(1)
    model.point[count] = level
    return largest


@wb.subroutine
def _rise(
    model: SparseModel,
    starts: wb.IntArray | None,
    variables: wb.IntArray,
    lams: wb.FloatArray,
    count: int,
    old: wb.FloatArray,
    new: wb.FloatArray,
) -> float:
    """Of the model's value, from one point to another."""
    rise, place = (old[count] - new[count]) * (old[count] + new[count]) / 2, 0
    for i in range(count + 1, len(new)):
        rise += (new[i] - old[i]) * (new[i] + old[i]) / 2
    for variable in variables:
        (first, end), before, after = span(starts, variable), 0.0, 0.0
        for _ in range(first, end):
            rise -= model.neg_gradient[place] * (new[place] - old[place])
            before, after, place = before + old[place] ** 2, after + new[place] ** 2, place + 1
        if before != after:
            rise += value_between(model.form, lams[variable], math.sqrt(before), math.sqrt(after))
    return float(rise)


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
    design, rows = objective.design, objective.design.rows
    variables, chosen = (
        members.variables[: members.counts[VARIABLES]],
        members.coefficients[: members.counts[COEFFICIENTS]],
    )
    whole, steepest = _take_curvatures(model, loss)
    count, inverse_root = len(chosen), model.is_centred / math.sqrt(whole)
    unbalanced = origin[NEG_GRADIENT, 0] if lams[0] == 0 else 0.0
    point, place = model.point[: count + 1 + len(model.by_row)], 0
    clear(point)
    for variable in variables:
        (first, end), trace = span(design.starts, variable), SMALLEST_CURVATURE * loss.usual_curvature
        for j in range(first, end):
            plain, squares = _fill_roots(model, rows, j)
            model.along_ones[place] = along = plain * inverse_root
            model.neg_gradient[place] = (
                origin[NEG_GRADIENT, j] + (rows.shifts[j] - plain / whole) * unbalanced
            )
            point[place], move = target[j], target[j] - origin[COEFS, j]
            point[count] += move * along
            scatter(rows, model.roots, j, move, point[count + 1 :])
            trace, place = trace + squares - along * along, place + 1
        for at in range(place - np.intp(end - first), place):
            model.curvatures[at] = trace if end - first == 1 else min(trace, steepest)

    enough, known, settled = 0.9 * objective.tolerance, ZERO, False
    for sweep in range(MOST_SWEEPS):
        largest = _sweep(
            model,
            rows,
            design.starts,
            design.strictness,
            design.floors,
            variables,
            lams,
            count,
            objective.tolerance / 4,
        )
        if sweep == 0 and not loss.is_quadratic:
            enough = max(enough, REDUCTION * largest)
        settled = largest <= enough
        if settled or sweep == MOST_SWEEPS - 1:
            break
        known = accelerate(point, model.step[:count], model.curvatures, model.earlier, known)
        is_trusted = model.form.convex and sweep < TRUSTED_SWEEPS
        if (
            not is_trusted
            and _rise(model, design.starts, variables, lams, count, model.earlier[0, 1], point) > 0
        ):
            assign(point, model.earlier[0, 1])
            known = 1

    level, has_intercept = (unbalanced * inverse_root - point[count]) * inverse_root, False
    for place, j in enumerate(chosen):
        target[j], has_intercept = point[place], has_intercept or j == 0
        level += (point[place] - origin[COEFS, j]) * rows.shifts[j]
    if has_intercept and lams[0] == 0:
        target[0] += level
    return settled

"""Conjugate gradients on a sparse model of columns, under a lasso and a ridge term.

With the signs fixed, the objective is quadratic. Few of them change in a step, so the directions go on
regardless: a coefficient that would cross zero stops there, and one at zero leaves only down its gradient.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.penalty import STEEPEST
from workbench_plugins.solvers.kernels.sparse_rows import Quadratic, gather, scatter
from workbench_plugins.solvers.kernels.vectors import at_least, clear, dot, subtract_row, weighted_squares

MOST_STEPS, FLAT = 3000, 1e-12


class Directions(NamedTuple):
    lasso: float  # times lambda
    ridge: float
    vectors: wb.FloatArray  # seven, by place
    move: wb.FloatArray  # what the direction adds to the rest of a point


def new_state(rates: wb.Piece, count: int, n: int) -> Directions:
    return Directions(rates.intercept, rates.slope, np.empty((7, count)), np.empty(n + 1))


@wb.inlined
def _unbalanced(model: Quadratic, slopes: wb.FloatArray, ridges: wb.FloatArray, out: wb.FloatArray) -> None:
    """The objective's steepest way down."""
    coefs, level, change = model.point, model.point[len(out)], model.point[len(out) + 1 :]
    for j in range(len(out)):
        out[j] = gather(model.roots, j, change)
    for j in range(len(out)):
        pull = model.neg_gradient[j] + model.roots.shifts[j] * level - out[j] - ridges[j] * coefs[j]
        at_zero = at_least(pull - min(max(pull, -slopes[j]), slopes[j]), model.floors[j])
        out[j] = at_zero if coefs[j] == 0 else pull - math.copysign(slopes[j], coefs[j])


@wb.inlined
def _advance(
    model: Quadratic,
    slopes: wb.FloatArray,
    direction: wb.FloatArray,
    move: wb.FloatArray,
    gain: float,
    longest: float,
    beyond: wb.FloatArray,
) -> None:
    """Take the longest step, or a shorter if stopping at zero would cost half of what it gains."""
    coefs, change, length = model.point[: len(direction)], model.point[len(direction) :], 2 * longest
    cost = math.inf
    while cost > length * gain / 2:
        length /= 2
        for j in range(len(direction)):
            new, has_kink = coefs[j] + length * direction[j], (slopes[j] > 0) | (model.floors[j] == 0)
            beyond[j] = new if has_kink & (new * coefs[j] < 0) else 0.0
        cost = weighted_squares(model.curvatures, beyond)
    subtract_row(change, -length, move)
    subtract_row(coefs, -length, direction)
    for j in range(len(direction)):
        if beyond[j]:
            change[0] -= beyond[j] * model.roots.shifts[j]
            scatter(model.roots, j, -beyond[j], change[1:])
            coefs[j] = direction[j] = 0.0


@wb.subroutine
def descend(state: Directions, model: Quadratic, aim: float, reduction: float) -> bool:
    count, coefs, move, own = len(model.lams), model.point, state.move, state.vectors
    slopes, ridges, inverse, left = own[0, :count], own[1, :count], own[2, :count], own[3, :count]
    scaled, direction, spare = own[4, :count], own[5, :count], own[6, :count]
    for j in range(count):
        is_removed = model.lams[j] == math.inf
        slopes[j] = STEEPEST if is_removed else state.lasso * model.lams[j]
        ridges[j] = 0.0 if is_removed else state.ridge * model.lams[j]
        inverse[j], scaled[j], direction[j] = 1 / (model.curvatures[j] + ridges[j]), 0.0, 0.0
    enough, earlier = aim, math.inf
    for step in range(MOST_STEPS):
        _unbalanced(model, slopes, ridges, left)
        for j in range(0 if step else count):
            enough = max(enough, reduction * abs(left[j]) * model.strictness[j])
        far = 0
        for j in range(count):
            far += abs(left[j]) * model.strictness[j] > enough
        if not far:
            return True
        # Polak and Ribiere's share of the last direction, with each column scaled by its curvature.
        overlap = dot(left, scaled)
        for j in range(count):
            scaled[j] = left[j] * inverse[j]
        size = dot(left, scaled)
        share, earlier = max((size - overlap) / earlier, 0.0), size
        for j in range(count):
            along = scaled[j] + share * direction[j]
            direction[j] = along if (coefs[j] != 0) | (along * left[j] > 0) else 0.0
        clear(move)
        for j in range(count):
            scatter(model.roots, j, direction[j], move[1:])
        move[0], gain = dot(direction, model.roots.shifts), dot(direction, left)
        curvature = dot(move[1:], move[1:]) - move[0] ** 2 + weighted_squares(ridges, direction)
        if gain > 0:
            # Dependent columns leave directions that are flat, up to the first zero.
            least = FLAT * weighted_squares(model.curvatures, direction)
            _advance(model, slopes, direction, move, gain, gain / max(curvature, least), spare)
        else:
            earlier = math.inf
    return False

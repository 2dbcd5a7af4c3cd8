"""Coordinate descent on a sparse model, over columns or blocks, with Anderson's acceleration."""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.anderson import DEPTH, accelerate
from workbench_plugins.solvers.kernels.design import span
from workbench_plugins.solvers.kernels.penalty import Form, threshold, value_between
from workbench_plugins.solvers.kernels.sparse_rows import Quadratic, gather, scatter
from workbench_plugins.solvers.kernels.vectors import ZERO, assign, at_least

MOST_SWEEPS, TRUSTED_SWEEPS = 2000, 40
"""Up to the second, the extrapolations of a convex model are taken without a look at its value."""


class Sweeps(NamedTuple):
    form: Form
    step: wb.FloatArray
    earlier: wb.FloatArray  # as Anderson's acceleration keeps them


def new_state(form: Form, count: int, n: int) -> Sweeps:
    return Sweeps(form, np.empty(count), np.empty((DEPTH + 1, 2, count + 1 + n)))


@wb.inlined
def _sweep(form: Form, model: Quadratic, step: wb.FloatArray, margin: float) -> float:
    """Update each variable in turn, and return the largest gradient that moved one."""
    roots, coefs, change = model.roots, model.point, model.point[len(step) + 1 :]
    level, end, largest = model.point[len(step)], np.uintp(0), 0.0
    for variable in model.variables:
        bounds = span(model.starts, variable)
        first, end = end, end + bounds[1] - bounds[0]
        curvature, lam, size, old = model.curvatures[first], model.lams[first], 0.0, 0.0
        for at in range(first, end):
            pull = model.neg_gradient[at] + roots.shifts[at] * level - gather(roots, at, change)
            step[at] = pull = at_least(pull + curvature * coefs[at], model.floors[at])
            size, old = size + pull * pull, old + coefs[at] * coefs[at]
        size, old = math.sqrt(size), math.sqrt(old)
        new = threshold(form, lam, curvature, size, old, margin if lam else 0.0) if lam < math.inf else 0.0
        for at in range(first, end):
            value = step[at] / size * new if new else 0.0
            coefs[at], step[at] = value, value - coefs[at]
            if step[at]:
                scatter(roots, at, step[at], change)
                level += step[at] * roots.shifts[at]
                largest = max(largest, abs(step[at]) * curvature * model.strictness[at])
    model.point[len(step)] = level
    return largest


@wb.inlined
def _rise(form: Form, model: Quadratic, old: wb.FloatArray) -> float:
    """Of the model's value, since an earlier point."""
    new, count, end = model.point, len(model.lams), np.uintp(0)
    rise = (old[count] - new[count]) * (old[count] + new[count]) / 2
    for i in range(count + 1, len(new)):
        rise += (new[i] - old[i]) * (new[i] + old[i]) / 2
    for variable in model.variables:
        bounds, before, after = span(model.starts, variable), 0.0, 0.0
        first, end = end, end + bounds[1] - bounds[0]
        for at in range(first, end):
            rise -= model.neg_gradient[at] * (new[at] - old[at])
            before, after = before + old[at] ** 2, after + new[at] ** 2
        if before != after:
            rise += value_between(form, model.lams[first], math.sqrt(before), math.sqrt(after))
    return float(rise)


@wb.subroutine
def descend(state: Sweeps, model: Quadratic, aim: float, reduction: float) -> bool:
    step, before, known, enough = state.step[: len(model.lams)], state.earlier[0, 1], ZERO, aim
    for sweep in range(MOST_SWEEPS):
        if sweep:
            known = accelerate(model.point, step, model.curvatures, state.earlier, known)
            is_trusted = state.form.convex and sweep < TRUSTED_SWEEPS
            if not is_trusted and _rise(state.form, model, before) > 0:
                assign(model.point, before)
                known = 1
        largest = _sweep(state.form, model, step, aim / 4)
        enough = enough if sweep else max(aim, reduction * largest)
        if largest <= enough:
            return True
    return False

"""Block coordinate descent on a quadratic model.

``change`` is what the move from the origin has added to the residuals, in the space of the roots. While
the model has a Gram matrix, it is what the move has added to the negative gradient.
"""

import math

import workbench as wb
from workbench_plugins.solvers.kernels.block_jumps import anderson_jump, newton_jump, safe_share
from workbench_plugins.solvers.kernels.block_model import (
    DEPTH,
    MEMBERS,
    STALENESS,
    BlockModel,
    cover_members,
    padded,
)
from workbench_plugins.solvers.kernels.design import span
from workbench_plugins.solvers.kernels.fit import COEFS, NEG_GRADIENT, Objective
from workbench_plugins.solvers.kernels.loss import Loss
from workbench_plugins.solvers.kernels.members import COEFFICIENTS, VARIABLES, Members
from workbench_plugins.solvers.kernels.penalty import threshold
from workbench_plugins.solvers.kernels.vectors import ZERO, Reals, clear, products, subtract

FEWEST_SWEEPS = 200
"""With one more for each coefficient, about what a few Newton steps cost."""
TRUSTED_SWEEPS = 40
"""Up to here, extrapolations of a large convex problem are taken without a look at the objective."""
REDUCTION, COSTLY_REDUCTION = 0.003, 0.02
"""Of the violation, with a Gram matrix and without, unless the loss is quadratic. A model is seldom truer."""
TANGENT_REDUCTION, TANGENT_SWEEPS = 1e-5, 25
"""Near separation the slopes magnify whatever a step leaves, but each step is one of very many."""


@wb.subroutine
def _sweep(model: BlockModel, change: Reals, step: Reals, margin: float) -> float:
    """Update each member in turn, and return the largest gradient that moved one."""
    starts, coefs, targets = model.starts, model.coefs, model.spare
    has_gram, largest = starts[model.counts[MEMBERS]] <= len(model.gram), 0.0
    matrix = model.gram if has_gram else model.roots
    added = change if has_gram else step
    for member in range(model.counts[MEMBERS]):
        (first, end), curvature, lam = span(starts, member), model.curvatures[member], model.lams[member]
        rows, own = matrix[first:end], step[first:end]
        if not has_gram:
            products(rows, change[model.half :], own)
        size = old = moved = 0.0
        for j in range(first, end):
            targets[j] = added[j] + (model.neg_gradient[j] + curvature * coefs[j])
            size += targets[j] * targets[j]
            old += coefs[j] * coefs[j]
        size = math.sqrt(size)
        new = threshold(model.form, lam, curvature, size, math.sqrt(old), margin if lam else 0.0)
        factor = new / size if new else 0.0
        for j in range(first, end):
            move = factor * targets[j] - coefs[j]
            coefs[j], step[j] = factor * targets[j], move
            moved += move * move
        subtract(change, own, rows)
        largest = max(largest, moved * curvature * curvature)
    return math.sqrt(largest)


@wb.inlined
def _descend(model: BlockModel, tolerance: float, reduction: float, most_sweeps: int) -> bool:
    """From ``model.coefs``, whose move from the origin is in the last row of ``model.by_place``."""
    count = model.starts[model.counts[MEMBERS]]
    has_gram = count <= len(model.gram)
    matrix = model.gram if has_gram else model.roots
    width = padded(count) if has_gram else matrix.shape[1]
    step, jump = model.by_place[2 * DEPTH + 1, : padded(count)], model.by_place[-1, : padded(count)]
    change, jump_change = model.changes[DEPTH + 1, :width], model.changes[-1, :width]
    clear(change)
    subtract(change, jump, matrix[:count])
    known, enough = ZERO, tolerance
    for sweep in range(most_sweeps):
        for j in range(count, len(step)):
            step[j] = jump[j] = 0.0
        largest = _sweep(model, change, step, tolerance / 4)
        enough = enough if sweep else max(tolerance, reduction * largest)
        if largest <= enough:
            return True
        model.counts[STALENESS] += has_gram and sweep > 0
        if has_gram and newton_jump(model, change, jump, jump_change):
            known, share = ZERO, 1.0
        else:
            known, share = known + 1, 1.0 * anderson_jump(model, known, step, change, jump, jump_change)
        if share and (has_gram or not model.form.convex or sweep > TRUSTED_SWEEPS):
            share = safe_share(model, change, jump, jump_change, tolerance**2 / 100)
        for j in range(count):
            jump[j] = share * jump[j] if share else 0.0
            model.coefs[j] += jump[j]
        for i in range(width if share else 0):
            change[i] += change.dtype.type(share) * jump_change[i]
    return False


@wb.subroutine
def minimise(
    model: BlockModel,
    objective: Objective,
    loss: Loss,
    members: Members,
    lams: wb.FloatArray,
    origin: wb.FloatArray,
    target: wb.FloatArray,
) -> bool:
    cover_members(model, objective.design, loss, members)
    chosen = members.coefficients[: members.counts[COEFFICIENTS]]
    for member, variable in enumerate(members.variables[: members.counts[VARIABLES]]):
        model.lams[member] = lams[variable]
    for place, j in enumerate(chosen):
        model.coefs[place], model.neg_gradient[place] = target[j], origin[NEG_GRADIENT, j]
        model.by_place[-1, place] = target[j] - origin[COEFS, j]
    # The last sweep's moves can add up to a little more than the largest of them.
    aim, reduction, most_sweeps = 0.9 * objective.tolerance, 0.0, FEWEST_SWEEPS + len(chosen)
    if objective.by_tangents:
        aim, reduction, most_sweeps = objective.tolerance / 100, TANGENT_REDUCTION, TANGENT_SWEEPS
    elif not loss.is_quadratic:
        reduction = REDUCTION if len(chosen) <= len(model.gram) else COSTLY_REDUCTION
    settled = _descend(model, aim, reduction, most_sweeps) or objective.by_tangents
    for place, j in enumerate(chosen):
        target[j] = model.coefs[place]
    return settled

"""Block coordinate descent on a quadratic model.

``change`` is what the move from the origin has added to the residuals, in the space of the roots. While
the model has a Gram matrix, it is what the move has added to the negative gradient.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.jumps import anderson_jump, newton_jump, safe_share
from workbench_plugins.blocks.kernels.model import (
    DEPTH,
    MEMBERS,
    STALENESS,
    Hessian,
    Model,
    Work,
    add_members,
)
from workbench_plugins.blocks.kernels.penalty import shrinkage
from workbench_plugins.blocks.kernels.vectors import Single, padded, products, subtract

FEWEST_SWEEPS = 200
"""With one more for each coefficient, about what a few Newton steps cost."""
TRUSTED_SWEEPS = 40
"""Up to here, extrapolations of a large convex problem are taken without a look at the objective."""


@wb.subroutine
def _sweep(
    model: Model, P: wb.FloatArray, change: Single, step: Single, targets: wb.FloatArray, margin: float
) -> float:
    """Update each member in turn, and return the largest gradient that moved one."""
    roots, gram, starts, curvatures, lams, neg_gradient, coefs, counts = model
    has_gram, largest = starts[counts[MEMBERS]] <= len(gram), 0.0
    matrix = gram if has_gram else roots
    added = change if has_gram else step
    for member in range(counts[MEMBERS]):
        first, end, curvature = np.uintp(starts[member]), np.uintp(starts[member + 1]), curvatures[member]
        rows, own = matrix[first:end], step[first:end]
        if not has_gram:
            products(rows, change, own)
        size = old = moved = 0.0
        for j in range(first, end):
            targets[j] = added[j] + (neg_gradient[j] + curvature * coefs[j])
            size += targets[j] * targets[j]
            old += coefs[j] * coefs[j]
        factor = shrinkage(P, lams[member], curvature, math.sqrt(size), old, margin)
        for j in range(first, end):
            move = factor * targets[j] - coefs[j]
            coefs[j], step[j] = factor * targets[j], move
            moved += move * move
        subtract(change, own, rows)
        largest = max(largest, moved * curvature * curvature)
    return math.sqrt(largest)


@wb.inlined
def _descend(
    model: Model, work: Work, P: wb.FloatArray, convex: bool, tolerance: float, reduction: float
) -> bool:
    """From ``model.coefs``, whose move from the origin is in the last row of ``work.by_place``."""
    count = model.starts[model.counts[MEMBERS]]
    has_gram = count <= len(model.gram)
    matrix = model.gram if has_gram else model.roots
    width = padded(count) if has_gram else matrix.shape[1]
    step, jump = work.by_place[2 * DEPTH + 1, : padded(count)], work.by_place[-1, : padded(count)]
    change, jump_change = work.changes[DEPTH + 1, :width], work.changes[-1, :width]
    for i in range(width):
        change[i] = 0.0
    subtract(change, jump, matrix[:count])
    known, enough = count - count, tolerance
    for sweep in range(FEWEST_SWEEPS + count):
        for j in range(count, len(step)):
            step[j] = jump[j] = 0.0
        largest = _sweep(model, P, change, step, work.spare, tolerance / 4)
        enough = enough if sweep else max(tolerance, reduction * largest)
        if largest <= enough:
            return True
        model.counts[STALENESS] += has_gram and sweep > 0
        if has_gram and newton_jump(model, work, P, change, jump, jump_change):
            known, share = count - count, 1.0
        else:
            known, share = known + 1, 1.0 * anderson_jump(work, known, step, change, jump, jump_change)
        if share and (has_gram or not convex or sweep > TRUSTED_SWEEPS):
            share = safe_share(model, P, change, jump, jump_change, tolerance**2 / 100)
        for j in range(count):
            jump[j] = share * jump[j] if share else 0.0
            model.coefs[j] += jump[j]
        for i in range(width if share else 0):
            change[i] += np.float32(share) * jump_change[i]
    return False


@wb.subroutine
def minimise(
    hessian: Hessian,
    model: Model,
    work: Work,
    lams: wb.FloatArray,
    P: wb.FloatArray,
    convex: bool,
    origin: wb.FloatArray,
    coefs: wb.FloatArray,
    tolerance: float,
    reduction: float,
) -> bool:
    """Move ``coefs`` to the minimum of the model that has the negative gradient origin[1] at origin[0].

    It is enough for the violation to fall by the factor ``reduction``. Returns whether the sweeps settled.
    """
    add_members(hessian, model, lams, P, origin, coefs, tolerance)
    members = hessian.blocks[: model.counts[MEMBERS]]
    for member, block in enumerate(members):
        model.lams[member], shift = lams[block], hessian.starts[block] - model.starts[member]
        for j in range(model.starts[member], model.starts[member + 1]):
            model.coefs[j], model.neg_gradient[j] = coefs[j + shift], origin[1, j + shift]
            work.by_place[-1, j] = coefs[j + shift] - origin[0, j + shift]
    settled = _descend(model, work, P, convex, tolerance, reduction)
    for member, block in enumerate(members):
        shift = hessian.starts[block] - model.starts[member]
        for j in range(model.starts[member], model.starts[member + 1]):
            coefs[j + shift] = model.coefs[j]
    return settled

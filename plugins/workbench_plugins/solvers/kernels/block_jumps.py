"""Jumps between sweeps, towards the minimum that the sweeps approach slowly.

Each fills ``jump``, by place, and ``jump_change``, which is what the jump adds to ``change``.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.block_model import (
    DEPTH,
    FACTORED,
    MEMBERS,
    STALENESS,
    BlockModel,
)
from workbench_plugins.solvers.kernels.cholesky import backward, forward
from workbench_plugins.solvers.kernels.design import size_of
from workbench_plugins.solvers.kernels.penalty import derivatives, slope_at, value_between
from workbench_plugins.solvers.kernels.vectors import ZERO, Reals, dot, four_dots, subtract

ROUNDING = 1e-6
"""Relative to a sum in single precision. In double, it still keeps jumps off flat directions."""
PLACES_PER_SWEEP = 6
"""A Cholesky factor costs a sweep for this many of its rows."""


@wb.subroutine
def _extend_factor(R: wb.FloatArray, size: int, column: wb.FloatArray) -> bool:
    """By the matrix's next column, down to its diagonal. False if that is not positive definite."""
    forward(R, size, column)
    pivot = column[size] - dot(column[:size], column) + 1e-100
    for row in range(size):
        R[row, size] = column[row]
    R[size, size] = math.sqrt(pivot)
    return bool(pivot > 0)


@wb.subroutine
def anderson_jump(
    model: BlockModel, known: int, step: Reals, change: Reals, jump: Reals, jump_change: Reals
) -> bool:
    """To the combination of the latest sweeps under which their steps most nearly cancel.

    ``known`` sweeps came before this one, and ``jump`` was made between the last of them and this.
    """
    slot, used = (known - 1) % DEPTH, min(known, DEPTH)
    steps, moves, changes = model.by_place[:DEPTH], model.by_place[DEPTH : 2 * DEPTH], model.changes[:DEPTH]
    last_step, last_change = model.by_place[2 * DEPTH], model.changes[DEPTH]
    new_step, new_move, new_change = steps[slot], moves[slot], changes[slot]
    for j in range(len(step)):
        new_step[j], last_step[j] = step[j] - last_step[j], step[j]
    for j in range(len(step)):
        new_move[j], jump[j] = step[j] + jump[j], 0.0
    for i in range(len(change)):
        new_change[i], last_change[i], jump_change[i] = change[i] - last_change[i], change[i], 0.0
    normal, R, shares = model.normal[:DEPTH], model.normal[DEPTH:], model.spare
    latest = four_dots(new_step[: len(step)], (steps[0], steps[1], steps[2], steps[3]))
    for a in range(used):
        normal[a, slot] = normal[slot, a] = latest[a]
    for a in range(used):
        for b in range(a + 1):
            shares[b] = normal[a, b]
        shares[a] *= 1 + ROUNDING
        if not _extend_factor(R, a, shares):
            return False
    overlaps = four_dots(step, (steps[0], steps[1], steps[2], steps[3]))
    for a in range(used):
        shares[a] = overlaps[a]
    forward(R, used, shares)
    backward(R, used, shares, shares)
    # The step has been copied, so its room is free.
    for a in range(DEPTH):
        step[a] = shares[a] if a < used else 0.0
    subtract(jump, step, moves)
    subtract(jump_change, step, changes)
    return used > 0


@wb.subroutine
def _factorise(model: BlockModel) -> bool:
    """The objective's Hessian in the members that are not zero."""
    coefs, column, row = model.coefs, model.spare, ZERO
    for member in range(model.counts[MEMBERS]):
        first, end, lam = model.starts[member], model.starts[member + 1], model.lams[member]
        size = size_of(model.starts, member, coefs)
        slope, along = derivatives(model.form, lam, size)
        across = slope / size
        for place in range(first, end if size else first):
            model.factored[row] = place
            for earlier in range(row + 1):
                column[earlier] = model.gram[place, model.factored[earlier]]
            column[row] = column[row] * (1 + ROUNDING) + across
            for other in range(first, place + 1):
                column[row + other - place] += (
                    (along - across) * (coefs[place] / size) * (coefs[other] / size)
                )
            if not _extend_factor(model.R, row, column):
                return False
            row += 1
    model.counts[FACTORED] = row
    return True


@wb.subroutine
def newton_jump(model: BlockModel, change: Reals, jump: Reals, jump_change: Reals) -> bool:
    """A Newton step on the members that are not zero, if a factor of their Hessian is at hand or due.

    A factor serves until the members differ, or the sweeps since have cost as much as a new one.
    """
    starts, coefs, counts, step = model.starts, model.coefs, model.counts, model.spare
    count, same = ZERO, True
    for member in range(counts[MEMBERS]):
        first, end = starts[member], starts[member + 1]
        if size_of(model.starts, member, coefs):
            same &= model.factored[count] == first
            count += end - first
    if counts[STALENESS] * PLACES_PER_SWEEP > count:
        counts[STALENESS] = counts[FACTORED] = 0
        same = _factorise(model)
    if not (same and count == counts[FACTORED]):
        return False

    count = ZERO
    for member in range(counts[MEMBERS]):
        first, end, lam = starts[member], starts[member + 1], model.lams[member]
        size = size_of(model.starts, member, coefs)
        across = slope_at(model.form, lam, size) / size
        for place in range(first, end if size else first):
            step[count] = model.neg_gradient[place] + change[place] - across * coefs[place]
            count += 1
    forward(model.R, count, step)
    backward(model.R, count, step, step)
    for j in range(len(jump)):
        jump[j] = jump_change[j] = 0.0
    for row in range(count):
        jump[model.factored[row]] = step[row]
    subtract(jump_change, jump, model.gram[: starts[counts[MEMBERS]]])
    return True


@wb.subroutine
def safe_share(model: BlockModel, change: Reals, jump: Reals, jump_change: Reals, slack: float) -> float:
    """A share of the jump that does not raise the objective by more than ``slack``, or 0."""
    starts, coefs = model.starts, model.coefs
    if starts[model.counts[MEMBERS]] <= len(model.gram):
        fall, curvature = dot(change, jump), -dot(jump_change, jump)
        # Rounding can give a singular Gram matrix a negative curvature, which would reward any long jump.
        doubt = ROUNDING
    else:
        fall, curvature = -dot(change[model.half :], jump_change), dot(jump_change[model.half :], jump_change)
        doubt = ROUNDING if model.half else ROUNDING**2
    share = 1.0
    while share > 0.01:
        rise, shorter = share * (share * curvature / 2 - fall - ROUNDING * abs(fall)), share / 4
        for member in range(model.counts[MEMBERS]):
            old = new = outward = moved = 0.0
            for j in range(np.uintp(starts[member]), np.uintp(starts[member + 1])):
                old += coefs[j] * coefs[j]
                new += (coefs[j] + share * jump[j]) * (coefs[j] + share * jump[j])
                outward += coefs[j] * jump[j]
                moved += (share * jump[j]) * (share * jump[j])
                rise -= share * jump[j] * model.neg_gradient[j]
            rise += doubt * model.curvatures[member] * moved / 2
            rise += value_between(model.form, model.lams[member], math.sqrt(old), math.sqrt(new))
            # The next try stops where a block reaches zero.
            if model.lams[member] and 0 < old < -outward * share * (1 - ROUNDING):
                shorter = max(shorter, -old / outward)
        if rise <= slack:
            return share
        share = min(shorter, share * 0.9)
    return 0.0

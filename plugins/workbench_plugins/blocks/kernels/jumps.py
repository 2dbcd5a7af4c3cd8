"""Jumps between sweeps, towards the minimum that the sweeps approach slowly.

Each fills ``jump``, by place, and ``jump_change``, which is what the jump adds to ``change``.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.model import DEPTH, FACTORED, MEMBERS, STALENESS, Model, Work
from workbench_plugins.blocks.kernels.penalty import cost_between, second_derivative_at, slope_at
from workbench_plugins.blocks.kernels.vectors import Single, length, subtract
from workbench_plugins.solvers.kernels.lanes import dots
from workbench_plugins.solvers.kernels.linear_algebra import backward, dot, forward

ROUNDING = 1e-6
"""Relative to a sum in single precision."""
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
    work: Work, known: int, step: Single, change: Single, jump: Single, jump_change: Single
) -> bool:
    """To the combination of the latest sweeps under which their steps most nearly cancel.

    ``known`` sweeps came before this one, and ``jump`` was made between the last of them and this.
    """
    slot, used = (known - 1) % DEPTH, min(known, DEPTH)
    steps, moves, changes = work.by_place[:DEPTH], work.by_place[DEPTH : 2 * DEPTH], work.changes[:DEPTH]
    last_step, last_change = work.by_place[2 * DEPTH], work.changes[DEPTH]
    new_step, new_move, new_change = steps[slot], moves[slot], changes[slot]
    for j in range(len(step)):
        new_step[j], last_step[j] = step[j] - last_step[j], step[j]
    for j in range(len(step)):
        new_move[j], jump[j] = step[j] + jump[j], 0.0
    for i in range(len(change)):
        new_change[i], last_change[i], jump_change[i] = change[i] - last_change[i], change[i], 0.0
    normal, R, shares = work.normal[:DEPTH], work.normal[DEPTH:], work.spare
    latest = dots((steps[0], steps[1], steps[2], steps[3]), new_step[: len(step)])
    for a in range(used):
        normal[a, slot] = normal[slot, a] = latest[a]
    for a in range(used):
        for b in range(a + 1):
            shares[b] = normal[a, b]
        shares[a] *= 1 + ROUNDING
        if not _extend_factor(R, a, shares):
            return False
    overlaps = dots((steps[0], steps[1], steps[2], steps[3]), step)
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
def _factorise(model: Model, work: Work, P: wb.FloatArray) -> bool:
    """The objective's Hessian in the members that are not zero."""
    coefs, column, row = model.coefs, work.spare, len(P) - len(P)
    for member in range(model.counts[MEMBERS]):
        first, end, lam = model.starts[member], model.starts[member + 1], model.lams[member]
        size = length(coefs, first, end)
        across, along = slope_at(P, lam, size) / size, second_derivative_at(P, lam, size)
        for place in range(first, end if size else first):
            work.factored[row] = place
            for earlier in range(row + 1):
                column[earlier] = model.gram[place, work.factored[earlier]]
            column[row] = column[row] * (1 + ROUNDING) + across
            for other in range(first, place + 1):
                column[row + other - place] += (
                    (along - across) * (coefs[place] / size) * (coefs[other] / size)
                )
            if not _extend_factor(work.R, row, column):
                return False
            row += 1
    model.counts[FACTORED] = row
    return True


@wb.subroutine
def newton_jump(
    model: Model, work: Work, P: wb.FloatArray, change: Single, jump: Single, jump_change: Single
) -> bool:
    """A Newton step on the members that are not zero, if a factor of their Hessian is at hand or due.

    A factor serves until the members differ, or the sweeps since have cost as much as a new one.
    """
    starts, coefs, counts, step = model.starts, model.coefs, model.counts, work.spare
    count, same = len(P) - len(P), True
    for member in range(counts[MEMBERS]):
        first, end = starts[member], starts[member + 1]
        if length(coefs, first, end):
            same &= work.factored[count] == first
            count += end - first
    if counts[STALENESS] * PLACES_PER_SWEEP > count:
        counts[STALENESS] = counts[FACTORED] = 0
        same = _factorise(model, work, P)
    if not (same and count == counts[FACTORED]):
        return False

    count -= count
    for member in range(counts[MEMBERS]):
        first, end, lam = starts[member], starts[member + 1], model.lams[member]
        size = length(coefs, first, end)
        across = slope_at(P, lam, size) / size
        for place in range(first, end if size else first):
            step[count] = model.neg_gradient[place] + change[place] - across * coefs[place]
            count += 1
    forward(work.R, count, step)
    backward(work.R, count, step, step)
    for j in range(len(jump)):
        jump[j] = jump_change[j] = 0.0
    for row in range(count):
        jump[work.factored[row]] = step[row]
    subtract(jump_change, jump, model.gram[: starts[counts[MEMBERS]]])
    return True


@wb.subroutine
def safe_share(
    model: Model, P: wb.FloatArray, change: Single, jump: Single, jump_change: Single, slack: float
) -> float:
    """A share of the jump that does not raise the objective by more than ``slack``, or 0."""
    starts, coefs = model.starts, model.coefs
    if starts[model.counts[MEMBERS]] <= len(model.gram):
        fall, curvature = dots((jump,), change)[0], -dots((jump,), jump_change)[0]
        # Rounding can give a singular Gram matrix a negative curvature, which would reward any long jump.
        doubt = ROUNDING
    else:
        fall, curvature = -dots((jump_change,), change)[0], dots((jump_change,), jump_change)[0]
        doubt = ROUNDING**2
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
            rise += cost_between(P, model.lams[member], math.sqrt(old), math.sqrt(new))
            # The next try stops where a block reaches zero.
            if model.lams[member] and 0 < old < -outward * share * (1 - ROUNDING):
                shorter = max(shorter, -old / outward)
        if rise <= slack:
            return share
        share = min(shorter, share * 0.9)
    return 0.0

"""Minimise b'Gb / 2 - c'b + sum_j p(|b_j|; lam w_j), for a piecewise-quadratic p, to rounding error.

With each active variable's sign and piece fixed the objective is quadratic, so one Cholesky solve minimises
it. The step stops where a variable reaches zero or a knot, and the factor is updated. A variable that would
make the system singular or indefinite is instead moved along that flat or falling direction until something
reaches a boundary. Every step descends, so a non-convex problem ends in a nearby local minimum.
No step crosses zero, so b stays positive if only a positive gradient may take a variable off zero.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.cholesky import backward, cholesky, delete, forward
from workbench_plugins.solvers.kernels.pieces import (
    Pieces,
    best_size,
    derivative_in,
    kkt_violation_at,
    piece_at,
    slope_at_zero,
    slope_of,
    start_of,
)
from workbench_plugins.solvers.kernels.vectors import ZERO, at_least, dot, subtract_rows

SMALLEST_PIVOT = 1e-10
ROUNDING = 4e-15


class State(NamedTuple):
    """What lasts from one lambda to the next, and scratch space. All may be longer than needed.

    ``table_descent.py`` keeps the factor alike, and gives the scratch space names of its own.
    """

    R: wb.FloatArray
    size: wb.IntArray  # how many variables are in the factor; for a table, then the steps lost to its age
    order: wb.IntArray  # the variable at each position of the factor
    shift: wb.FloatArray  # by position: the penalty's curvature that the factor includes
    neg_gradient: wb.FloatArray  # by position: minus the objective's gradient
    solved: wb.FloatArray  # by position: R'^-1 neg_gradient
    step: wb.FloatArray  # by position
    spare: wb.FloatArray
    inside: wb.IntArray  # by variable: whether it is in the factor
    piece: wb.IntArray  # by variable
    sign: wb.FloatArray  # by variable
    kkt_violation: wb.FloatArray  # by variable outside the factor: minus the objective's slope in |b|
    forecast: wb.FloatArray  # by variable: the gradient that the caller expects at the solution
    strictness: wb.FloatArray  # by variable: the caller's factor on its violation
    floor: wb.FloatArray  # by variable: 0 if it may not be negative, and else minus infinity
    queue: wb.IntArray
    room: wb.FloatArray  # four rows for the caller


def new_state(capacity: int) -> State:
    integers, reals = np.zeros((5, capacity + 1), np.intp), np.zeros((14, capacity + 1))
    reals[8], reals[9] = 1.0, -np.inf
    by_position = integers[1], reals[0], reals[1], reals[2], reals[3], reals[4]
    by_variable = integers[2], integers[3], reals[5], reals[6], reals[7], reals[8], reals[9]
    return State(
        np.empty((capacity + 1, capacity + 1)),
        integers[0],
        *by_position,
        *by_variable,
        integers[4],
        reals[10:],
    )


@wb.subroutine
def enough_sweeps(b: wb.FloatArray) -> int:
    """To reach the minimum, wherever rounding allows that."""
    return 500 + 20 * len(b)


@wb.subroutine
def refresh_gradient(
    G: wb.FloatArray, c: wb.FloatArray, b: wb.FloatArray, g: wb.FloatArray, s: State
) -> None:
    count = 0
    for j in range(len(b)):
        g[j] = c[j]
        s.queue[count] = j
        count += b[j] != 0
    subtract_rows(g, b, G, s.queue[:count])


@wb.subroutine
def factorise(
    G: wb.FloatArray, b: wb.FloatArray, w: wb.FloatArray, lam: float, ridge: float, s: State
) -> None:
    """Over all non-zero variables at once, which is far quicker than one by one."""
    size = 0
    for j in range(len(b)):
        if b[j] != 0:
            s.order[size], s.shift[size] = j, lam * w[j] * ridge
            size += 1
    s.size[0] = cholesky(G, s.order[:size], s.shift, SMALLEST_PIVOT, s.R)


@wb.subroutine
def leave(s: State, position: int) -> None:
    size = s.size[0]
    s.inside[s.order[position]] = 0
    delete(s.R, size, position, s.solved, s.spare)
    for at in range(position, size - 1):
        s.order[at], s.shift[at], s.neg_gradient[at] = (
            s.order[at + 1],
            s.shift[at + 1],
            s.neg_gradient[at + 1],
        )
    s.size[0] = size - 1


@wb.subroutine
def enter(G: wb.FloatArray, s: State, j: int, shift: float) -> float:
    """Add a variable if the system stays positive definite. Returns the pivot; ``spare`` has its column."""
    size, column = s.size[0], s.spare
    for at in range(size):
        column[at] = G[j, s.order[at]]
    forward(s.R, size, column)
    pivot: float = G[j, j] + shift - dot(column[:size], column)
    if pivot > SMALLEST_PIVOT * G[j, j]:
        for at in range(size):
            s.R[at, size] = column[at]
        s.R[size, size] = math.sqrt(pivot)
        s.order[size], s.shift[size], s.neg_gradient[size] = j, shift, s.sign[j] * s.kkt_violation[j]
        s.solved[size] = (s.neg_gradient[size] - dot(column[:size], s.solved)) / s.R[size, size]
        s.inside[j] = 1
        s.size[0] = size + 1
    return pivot


@wb.subroutine
def _drop_stale(b: wb.FloatArray, w: wb.FloatArray, lam: float, P: Pieces, s: State) -> None:
    """Keep in the factor only the non-zero variables whose curvature is what it was."""
    for j in range(len(b)):
        s.inside[j] = 0
    stale = 0
    for at in range(s.size[0]):
        j = s.order[at]
        s.inside[j], s.sign[j], s.solved[at] = 1, math.copysign(1.0, b[j]), 0.0
        s.piece[j] = piece_at(P, lam * w[j], abs(b[j]))
        if b[j] == 0 or slope_of(P, s.piece[j], lam * w[j]) != s.shift[at]:
            s.queue[stale] = at
            stale += 1
    if stale and 2 * stale > s.size[0] - s.queue[0]:
        # So many have changed that rebuilding from the first of them is cheaper.
        for at in range(s.queue[0], s.size[0]):
            s.inside[s.order[at]] = 0
        s.size[0], stale = s.queue[0], 0
    for which in range(stale - 1, -1, -1):
        leave(s, s.queue[which])


@wb.subroutine
def _advance(
    b: wb.FloatArray, w: wb.FloatArray, lam: float, P: Pieces, s: State, count: int, length: float
) -> tuple[int, float]:
    """Move ``count`` positions along ``step``, as far as ``length`` or a boundary. Returns who stopped it."""
    blocker, landing = -1, 0.0
    for at in range(count):
        j = s.order[at]
        outward = s.sign[j] * s.step[at]
        bound = start_of(P, s.piece[j] + (outward > 0), lam * w[j])
        room = max((bound - abs(b[j])) * math.copysign(1.0, outward), 0.0)
        if outward != 0 and room < length * abs(outward):
            blocker, landing, length = at, bound, room / abs(outward)
    if length < math.inf:
        for at in range(count):
            j = s.order[at]
            moved = b[j] + length * s.step[at]
            b[j] = moved if moved * s.sign[j] > 0 else 0.0
        if blocker >= 0:
            b[s.order[blocker]] = s.sign[s.order[blocker]] * landing + 0.0
    return blocker, length


@wb.inlined
def _minimise_over_factor(
    G: wb.FloatArray, b: wb.FloatArray, w: wb.FloatArray, lam: float, P: Pieces, s: State
) -> bool:
    for _ in range(20 + 4 * s.size[0]):
        size = s.size[0]
        backward(s.R, size, s.solved, s.step)
        for at in range(size - 1, -1, -1):
            if b[s.order[at]] == 0 and s.sign[s.order[at]] * s.step[at] < 0:
                leave(s, at)
        if s.size[0] < size:
            continue
        blocker, length = _advance(b, w, lam, P, s, size, 1.0)
        if blocker < 0:
            return True
        for at in range(size):
            s.neg_gradient[at] *= 1 - length
            s.solved[at] *= 1 - length
        j = s.order[blocker]
        t, outward = abs(b[j]), s.sign[j] * s.step[blocker] > 0
        gradient = s.sign[j] * s.neg_gradient[blocker] + derivative_in(P, s.piece[j], lam * w[j], t)
        leave(s, blocker)
        if t > 0:
            s.piece[j] += 1 if outward else -1
            s.kkt_violation[j] = gradient - derivative_in(P, s.piece[j], lam * w[j], t)
            enter(G, s, j, slope_of(P, s.piece[j], lam * w[j]))
    return False


@wb.inlined
def _move_along_flat_direction(
    G: wb.FloatArray, b: wb.FloatArray, w: wb.FloatArray, lam: float, P: Pieces, s: State, j: int
) -> bool:
    """Move a variable that cannot enter the factor, with those inside following at their optimum."""
    size = s.size[0]
    pivot = enter(G, s, j, slope_of(P, s.piece[j], lam * w[j]))
    if s.inside[j]:
        return True
    # Rounding can make a singular system slightly indefinite, and following that would never end.
    for k in range(len(b)):
        if abs(s.kkt_violation[j]) < ROUNDING * abs(b[k]) * math.sqrt(G[k, k] * G[j, j]):
            return False
    direction = math.copysign(1.0, s.sign[j] * s.kkt_violation[j])
    backward(s.R, size, s.spare, s.step)
    for at in range(size):
        s.step[at] *= -direction
    s.order[size], s.step[size] = j, direction
    blocker, length = _advance(
        b, w, lam, P, s, size + 1, abs(s.kkt_violation[j]) / pivot if pivot > 0 else math.inf
    )
    if 0 <= blocker < size:
        leave(s, blocker)
    return length < math.inf


@wb.inlined
def _jump(
    G: wb.FloatArray, b: wb.FloatArray, g: wb.FloatArray, w: wb.FloatArray, lam: float, P: Pieces, s: State
) -> bool:
    """Move one coordinate to a better minimum of its own, if any has one."""
    for j in range(len(b)):
        if w[j] < math.inf:
            neg_gradient = at_least(g[j] + G[j, j] * b[j], s.floor[j])
            size = best_size(P, lam * w[j], G[j, j], abs(neg_gradient), abs(b[j]))
            if size != abs(b[j]):
                b[j] = math.copysign(size, neg_gradient) + 0.0
                return True
    return False


@wb.subroutine
def descend(
    P: Pieces,
    G: wb.FloatArray,
    c: wb.FloatArray,
    b: wb.FloatArray,
    g: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    tolerance: float,
    most_sweeps: int,
    s: State,
) -> float:
    """Update b and g = c - Gb in place, and return the largest violation left."""
    _drop_stale(b, w, lam, P, s)
    worst, settled, idle = math.inf, False, 0
    for sweep in range(most_sweeps):
        worst_inside = 0.0
        for at in range(s.size[0]):
            j = s.order[at]
            s.neg_gradient[at] = g[j] - s.sign[j] * derivative_in(P, s.piece[j], lam * w[j], abs(b[j]))
            s.solved[at] = s.neg_gradient[at]
            worst_inside = max(worst_inside, abs(s.neg_gradient[at]) * s.strictness[j])
        worst, waiting = worst_inside, ZERO
        for j in range(len(b)):
            if s.inside[j] or w[j] == math.inf:
                continue
            level = slope_at_zero(P, lam * w[j])
            if b[j] == 0 and abs(at_least(g[j], s.floor[j])) <= level:
                continue
            s.sign[j] = math.copysign(1.0, g[j] if b[j] == 0 else b[j])
            s.piece[j], s.kkt_violation[j] = kkt_violation_at(P, lam * w[j], b[j], g[j])
            violation = abs(s.kkt_violation[j]) * s.strictness[j]
            worst = max(worst, violation)
            # Before the active variables have adapted to a new lambda, most apparent violations are false.
            likely = sweep > 0 or abs(s.forecast[j]) > level
            if (violation > tolerance and likely) or (sweep == 0 and b[j] != 0):
                s.queue[waiting] = j
                waiting += 1
        # Rounding can keep an ill-conditioned system just short of the tolerance.
        idle = idle + 1 if settled and not waiting else 0
        if worst <= tolerance or idle > 2:
            if not (P.jumps and _jump(G, b, g, w, lam, P, s)):
                break
            _drop_stale(b, w, lam, P, s)
            settled, worst = False, math.inf
        else:
            size = s.size[0]
            forward(s.R, size, s.solved)
            stuck = _admit(G, b, w, lam, P, s, waiting, tolerance)
            if stuck >= 0 and s.size[0] == size and (settled or worst_inside <= tolerance):
                if not _move_along_flat_direction(G, b, w, lam, P, s, stuck):
                    break
                settled = False
            else:
                settled = _minimise_over_factor(G, b, w, lam, P, s)
        refresh_gradient(G, c, b, g, s)
    return worst


@wb.inlined
def _admit(
    G: wb.FloatArray,
    b: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: Pieces,
    s: State,
    waiting: int,
    tolerance: float,
) -> int:
    """Enter the queue's non-zero variables, then its worst violators. Returns one that could not enter."""
    stuck, strongest, zeros = -1, tolerance, 0
    for at in range(waiting):
        j = s.queue[at]
        if b[j] == 0:
            s.queue[zeros] = j
            zeros += 1
            continue
        enter(G, s, j, slope_of(P, s.piece[j], lam * w[j]))
        if not s.inside[j] and abs(s.kkt_violation[j]) * s.strictness[j] > strongest:
            stuck, strongest = j, abs(s.kkt_violation[j]) * s.strictness[j]
    for taken in range(min(zeros, 8 + s.size[0] // 4)):
        best = taken
        for at in range(taken + 1, zeros):
            if s.kkt_violation[s.queue[at]] > s.kkt_violation[s.queue[best]]:
                best = at
        j = s.queue[best]
        s.queue[best] = s.queue[taken]
        enter(G, s, j, slope_of(P, s.piece[j], lam * w[j]))
        if not s.inside[j]:
            return j if s.kkt_violation[j] * s.strictness[j] > strongest else stuck
    return stuck

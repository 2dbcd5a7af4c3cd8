"""Minimise b'Gb / 2 - c'b + sum_j p(|b_j|; lam w_j), for a tabulated p.

The non-zero variables move by conjugate gradients. The preconditioner is the Cholesky factor of an earlier
Hessian, renewed when the extra steps have cost as much. A variable leaves zero by a step of its own.
Every step descends.
"""

import math
from functools import partial

import workbench as wb
from workbench_plugins.solvers.kernels.cholesky import backward, forward
from workbench_plugins.solvers.kernels.descent import State, enough_sweeps, enter, leave, refresh_gradient
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.table import (
    Table,
    derivatives,
    local_size,
    size_after_jump,
    slope_at_zero,
    value_at,
)
from workbench_plugins.solvers.kernels.vectors import ZERO, assign, at_least, dot, subtract_row

LONGEST = 16.0
"""A step's length, where the objective curves little or downward."""
SHORT = 1e-3
"""A step, relative to each coefficient."""
LEAST_PIVOT = 1e-7
HISTORY = 4
FREE_STEPS = 3
"""Even a new factor takes about as many."""


@wb.subroutine
def _set(G: wb.FloatArray, b: wb.FloatArray, g: wb.FloatArray, j: int, new: float) -> None:
    subtract_row(g, new - b[j], G[j])
    b[j] = new + 0.0


@wb.subroutine
def _solve_alone(
    G: wb.FloatArray, b: wb.FloatArray, g: wb.FloatArray, lam: float, T: Table, j: int, floor: float
) -> None:
    neg_gradient = at_least(g[j] + G[j, j] * b[j], floor)
    size = (abs(neg_gradient) - slope_at_zero(T, lam)) / G[j, j]
    if size > 0:
        size = local_size(T, lam, G[j, j], abs(neg_gradient), min(abs(b[j]), size) if b[j] != 0 else size)
    _set(G, b, g, j, math.copysign(max(size, 0.0), neg_gradient))


@wb.inlined
def _jump(
    G: wb.FloatArray,
    b: wb.FloatArray,
    g: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    T: Table,
    floor: wb.FloatArray,
    everyone: bool,
) -> bool:
    """Move each coordinate at zero, or each of all, that has a better minimum of its own."""
    moved, held_gradient, held_weight, held_curvature = False, 0.0, 0.0, 0.0
    for j in range(len(b)):
        if 0 < w[j] < math.inf and (everyone or b[j] == 0):
            neg_gradient = at_least(g[j] + G[j, j] * b[j], floor[j])
            # What one coordinate could not leave zero with, no other like it can.
            is_alike = w[j] == held_weight and G[j, j] > held_curvature * (1 - 1e-13)
            if b[j] == 0 and is_alike and abs(neg_gradient) <= held_gradient:
                continue
            size = size_after_jump(T, lam * w[j], G[j, j], abs(neg_gradient), abs(b[j]))
            if size != abs(b[j]):
                _set(G, b, g, j, math.copysign(size, neg_gradient))
                moved = True
            elif size == 0:
                held_gradient, held_weight, held_curvature = abs(neg_gradient), w[j], G[j, j]
    return moved


@wb.inlined
def _follow_support(G: wb.FloatArray, b: wb.FloatArray, s: State) -> bool:
    """Make the factor hold the non-zero variables, and say whether it changed."""
    changed = False
    for at in range(s.size[0] - 1, -1, -1):
        if b[s.order[at]] == 0:
            leave(s, at)
            changed = True
    for j in range(len(b)):
        if b[j] != 0 and not s.inside[j]:
            shift, changed = s.forecast[j], True
            for _ in range(2):
                # A pivot that is not positive is made so.
                pivot = 0.0 if s.inside[j] else enter(G, s, j, shift)
                shift += max(-pivot, LEAST_PIVOT * G[j, j]) - pivot
    return changed


@wb.inlined
def _step(
    b: wb.FloatArray,
    g: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    T: Table,
    s: State,
    earlier: float,
) -> float:
    """One step. Returns what the next needs as ``earlier`` to be conjugate to it, or 0 to start afresh."""
    size, direction, image = s.size[0], s.step, s.neg_gradient
    for at in range(size):
        s.solved[at] = s.kkt_violation[s.order[at]]
    forward(s.R, size, s.solved)
    backward(s.R, size, s.solved, s.spare)
    norm = dot(s.solved[:size], s.solved)
    gain, loss_gain, loss_curvature, penalty_curvature = 0.0, 0.0, 0.0, 0.0
    for at in range(size):
        j = s.order[at]
        # ``image`` is the factored matrix times the direction, which gives the curvatures for nothing.
        direction[at] = s.spare[at] + (norm / earlier * direction[at] if earlier else 0.0)
        image[at] = s.kkt_violation[j] + (norm / earlier * image[at] if earlier else 0.0)
        gain += direction[at] * s.kkt_violation[j]
        loss_gain += direction[at] * g[j]
        loss_curvature += direction[at] * (image[at] - s.shift[at] * direction[at])
        penalty_curvature += s.forecast[j] * direction[at] ** 2
    if not gain > 0:
        return 0.0
    length = planned = gain / max(loss_curvature + penalty_curvature, gain / LONGEST)
    blocker, is_short = -1, True
    for at in range(size):
        j = s.order[at]
        is_short &= abs(length * direction[at]) < SHORT * abs(b[j])
        stops_at_zero = (w[j] * T.at_zero > 0 and lam > 0) or s.floor[j] == 0
        if stops_at_zero and -length * direction[at] / b[j] > 1:
            length, blocker = -b[j] / direction[at], at
    # Over a short step the quadratic model holds, and it descends.
    penalty = 0.0
    for at in range(0 if is_short else size):
        penalty += value_at(T, lam * w[s.order[at]], abs(b[s.order[at]]))
    for _ in range(30):
        change = length * (length * loss_curvature / 2 - loss_gain) - penalty
        for at in range(size):
            j = s.order[at]
            s.spare[at] = 0.0 if at == blocker else at_least(b[j] + length * direction[at], s.floor[j])
            change += -math.inf if is_short else value_at(T, lam * w[j], abs(s.spare[at]))
        if change <= 1e-14 * penalty:
            for at in range(size):
                b[s.order[at]] = s.spare[at]
            break
        length, blocker = length / 3, -1
    return norm if length == planned < LONGEST and abs(gain - norm) < norm / 2 else 0.0


@wb.subroutine
def descend(
    T: Table,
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
    unbalanced, second, wasted = s.kkt_violation, s.forecast, s.size[1:]
    for j in range(len(b)):
        s.inside[j] = 0
    for at in range(s.size[0]):
        s.inside[s.order[at]] = 1
    worst, earlier, steps, swept = math.inf, 0.0, 0, False
    for _ in range(most_sweeps):
        worst = 0.0
        for j in range(len(b)):
            if b[j] != 0:
                slope, second[j] = derivatives(T, lam * w[j], abs(b[j]))
                unbalanced[j] = g[j] - math.copysign(1.0, b[j]) * slope
                worst = max(worst, abs(unbalanced[j]) * s.strictness[j])
        # Until the non-zero variables have adapted, a violation smaller than theirs may be false.
        moved, enough = False, max(worst, tolerance)
        for j in range(len(b)):
            if b[j] == 0 and w[j] < math.inf:
                violation = (abs(at_least(g[j], s.floor[j])) - slope_at_zero(T, lam * w[j])) * s.strictness[j]
                if violation > enough:
                    _solve_alone(G, b, g, lam * w[j], T, j, s.floor[j])
                    moved, worst = True, max(worst, violation)
        # Looking early as well spares the last digits of a fit that a jump will undo.
        is_settled = worst <= tolerance
        if T.jumps and (is_settled or steps == 1) and _jump(G, b, g, w, lam, T, s.floor, is_settled):
            moved, worst = True, math.inf
        if worst <= tolerance:
            break
        if moved:
            earlier, steps = 0.0, 0
            continue

        stale = wasted[0] > 1 + s.size[0] // 8
        for at in range(s.size[0]):
            j = s.order[at]
            stale |= (
                b[j] != 0 and second[j] > 0 and not 0.5 < (G[j, j] + s.shift[at]) / (G[j, j] + second[j]) < 2
            )
        if stale:
            s.size[0] = wasted[0] = 0
            for j in range(len(b)):
                s.inside[j] = 0
        if s.size[0] == 0 and not swept:
            # Where the penalty curves more than the loss, as a bridge near zero, Newton overshoots.
            for j in range(len(b)):
                if b[j] != 0 and second[j] > G[j, j]:
                    _solve_alone(G, b, g, lam * w[j], T, j, s.floor[j])
                    swept = True
            if swept:
                continue
        if _follow_support(G, b, s):
            earlier = 0.0
        earlier = _step(b, g, w, lam, T, s, earlier)
        steps, swept = steps + 1, False
        wasted[0] += steps > FREE_STEPS
        refresh_gradient(G, c, b, g, s)
    return worst


@partial(wb.kernel, makes_arrays=False)
def table_path(
    T: Table,
    G: wb.FloatArray,
    c: wb.FloatArray,
    b: wb.FloatArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    tolerance: float,
    state: State,
    values: wb.FloatArray,
    converged: wb.BoolArray,
) -> None:
    """As ``gram_path``. Each lambda starts from an extrapolation, if that is better than the last fit."""
    m, work = len(b), state.room
    g, guess, guess_gradient = work[0, :m], work[1, :m], work[2, :m]
    refresh_gradient(G, c, b, g, state)
    known = ZERO
    for row in range(len(lambdas)):
        lam = lambdas[row]
        if row > 1:
            extrapolate(lambdas, row, min(max(known, 2), HISTORY), values, guess)
            for j in range(m):
                guess[j] = guess[j] if guess[j] * b[j] > 0 else b[j]
            refresh_gradient(G, c, guess, guess_gradient, state)
            change = 0.0
            for j in range(m):
                if b[j] != 0:
                    slope = derivatives(T, lam * weights[j], abs(b[j] + guess[j]) / 2)[0]
                    change += slope * (abs(guess[j]) - abs(b[j]))
                    change -= (guess[j] - b[j]) * (g[j] + guess_gradient[j]) / 2
            if change < 0:
                assign(b, guess)
                assign(g, guess_gradient)
        converged[row] = (
            descend(T, G, c, b, g, weights, lam, tolerance / 2, enough_sweeps(b), state) <= tolerance
        )
        known += 1
        for j in range(m):
            values[row, j] = b[j]
            if (b[j] == 0) != (values[max(row - 1, 0), j] == 0):
                known = 1

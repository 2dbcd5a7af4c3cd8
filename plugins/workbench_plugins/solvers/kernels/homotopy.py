"""A least-squares path of few columns, followed from corner to corner.

While no variable changes its sign or piece, the coefficients are linear in lambda. A tableau holds that line:
Gauss-Jordan pivots on the Gram matrix exchange each active variable's gradient for its coefficient. Its last
two rows are the constant terms, and the factors on lambda, of those coefficients and of the other gradients.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import State, refresh_gradient
from workbench_plugins.solvers.kernels.linear_algebra import subtract_row
from workbench_plugins.solvers.kernels.pieces import kkt_violation_at, piece_at

SMALLEST_PIVOT = 1e-4
AT_ZERO = -1
"""In place of a piece."""


@wb.subroutine
def _pivot(T: wb.FloatArray, j: int) -> None:
    own, inverse = T[j], 1 / T[j, j]
    for k in range(len(T)):
        if k != j:
            factor = T[k, j] * inverse
            subtract_row(T[k], factor, own)
            T[k, j] = factor
    for i in range(len(own)):
        own[i] *= -inverse
    own[j] = inverse


@wb.subroutine
def _add_piece(T: wb.FloatArray, j: int, w: float, P: wb.FloatArray, s: State, times: float) -> None:
    piece, sign = s.piece[j], times * s.sign[j]
    T[j, j] += times * P[0, piece, 2]
    T[-2, j] -= sign * P[0, piece, 1]
    T[-1, j] -= sign * P[1, piece, 1] * w


@wb.subroutine
def _move(
    T: wb.FloatArray, G: wb.FloatArray, j: int, piece: int, w: float, P: wb.FloatArray, s: State
) -> bool:
    """Put a variable on this piece. False if the path jumps there, or is nearly undetermined."""
    if s.piece[j] != AT_ZERO:
        _pivot(T, j)
        _add_piece(T, j, w, P, s, -1.0)
    s.piece[j] = piece
    if piece != AT_ZERO:
        _add_piece(T, j, w, P, s, 1.0)
        if not T[j, j] > SMALLEST_PIVOT * G[j, j]:
            return False
        _pivot(T, j)
    return True


@wb.inlined
def _next_corner(T: wb.FloatArray, w: wb.FloatArray, P: wb.FloatArray, s: State) -> tuple[float, int, int]:
    """The largest lambda at which a variable meets a bound, that variable, and 1 if the bound is above it."""
    corner, chosen, direction = -math.inf, 0, 0
    for j in range(len(w)):
        piece = s.piece[j]
        sign = 1.0 if piece == AT_ZERO else s.sign[j]
        for side in (-1, 1):
            knot = piece + (side > 0)
            if piece == AT_ZERO:
                level, rate = side * P[0, 0, 1], side * P[1, 0, 1] * w[j]
            elif knot < P.shape[1]:
                level, rate = P[0, knot, 0], P[1, knot, 0] * w[j]
            else:
                continue
            # The room that is left is linear in lambda.
            room, closing = side * (level - sign * T[-2, j]), side * (rate - sign * T[-1, j])
            if 0 < closing < math.inf and -room > corner * closing:
                corner, chosen, direction = -room / closing, j, side
    return corner, chosen, direction


@wb.subroutine
def _is_stationary(
    G: wb.FloatArray,
    c: wb.FloatArray,
    b: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    tolerance: float,
    s: State,
) -> bool:
    g, holds = s.spare[: len(b)], True
    refresh_gradient(G, c, b, g, s)
    for j in range(len(b)):
        if w[j] < math.inf:
            holds &= abs(kkt_violation_at(P, lam * w[j], b[j], g[j])[1]) * s.strictness[j] <= tolerance
    return holds


@wb.subroutine
def follow(
    G: wb.FloatArray,
    c: wb.FloatArray,
    w: wb.FloatArray,
    lambdas: wb.FloatArray,
    P: wb.FloatArray,
    tolerance: float,
    s: State,
    T: wb.FloatArray,
    values: wb.FloatArray,
    done: int,
) -> int:
    """Fill the rows of ``values`` after the first ``done``, and return how many are then right.

    Rounding builds up in the tableau, so the first and last fit on each line are checked on G itself.
    """
    m, last = len(w), values[done - 1]
    for j in range(m):
        T[-2, j], T[-1, j], s.piece[j], s.sign[j] = c[j], 0.0, AT_ZERO, np.sign(last[j])
        for i in range(m):
            T[j, i] = G[j, i]
    for j in range(m):
        if last[j] and not _move(T, G, j, piece_at(P, lambdas[done - 1] * w[j], abs(last[j])), w[j], P, s):
            return done
    idle = 0
    while idle < 4 * m:
        corner, j, side = _next_corner(T, w, P, s)
        end, constants, rates = done, s.solved, s.step
        for i in range(m):
            active = s.piece[i] != AT_ZERO
            constants[i], rates[i] = T[-2, i] if active else 0.0, T[-1, i] if active else 0.0
        while end < len(lambdas) and lambdas[end] > corner:
            for i in range(m):
                values[end, i] = constants[i] + lambdas[end] * rates[i]
            end += 1
        for row in range(done, end, max(end - done - 1, 1)):
            if not _is_stationary(G, c, values[row], w, lambdas[row], P, tolerance, s):
                return done
        idle, done = idle + 1 if end == done else 0, end
        if s.piece[j] == AT_ZERO:
            s.sign[j], side = side, 1
        if done == len(lambdas) or not _move(T, G, j, s.piece[j] + side, w[j], P, s):
            break
    return done

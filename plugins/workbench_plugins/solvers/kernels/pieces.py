"""Reading a penalty's pieces. ``P[0] + lam * P[1]`` has a row (start, intercept, slope) for each."""

import math

import workbench as wb


@wb.subroutine
def start_of(P: wb.FloatArray, piece: int, lam: float) -> float:
    return math.inf if piece == P.shape[1] else P[0, piece, 0] + lam * P[1, piece, 0]


@wb.subroutine
def slope_of(P: wb.FloatArray, piece: int, lam: float) -> float:
    slope: float = P[0, piece, 2] + lam * P[1, piece, 2]
    return slope


@wb.subroutine
def derivative_in(P: wb.FloatArray, piece: int, lam: float, t: float) -> float:
    derivative: float = P[0, piece, 1] + lam * P[1, piece, 1] + slope_of(P, piece, lam) * t
    return derivative


@wb.subroutine
def piece_at(P: wb.FloatArray, lam: float, t: float) -> int:
    """At a knot, the piece above it."""
    piece = P.shape[1] - 1
    while piece > 0 and start_of(P, piece, lam) > t:
        piece -= 1
    return int(piece)


@wb.subroutine
def derivative_at(P: wb.FloatArray, lam: float, t: float) -> float:
    return derivative_in(P, piece_at(P, lam, t), lam, t)


@wb.subroutine
def kkt_violation_at(P: wb.FloatArray, lam: float, b: float, g: float) -> tuple[int, float]:
    """The piece that |b| would move through, and minus the objective's slope there: 0 if stationary."""
    # The usual case is short enough for the compiler to paste into its callers' loops.
    if P.shape[1] > 1:
        return _violation_among_pieces(P, lam, b, g)
    derivative = derivative_in(P, 0, lam, abs(b))
    return 0, max(abs(g) - derivative, 0.0) if b == 0 else math.copysign(1.0, b) * g - derivative


@wb.subroutine
def _violation_among_pieces(P: wb.FloatArray, lam: float, b: float, g: float) -> tuple[int, float]:
    t = abs(b)
    piece = piece_at(P, lam, t)
    if t == 0:
        return piece, max(abs(g) - derivative_in(P, piece, lam, t), 0.0)
    outward = g if b > 0 else -g
    kkt_violation = outward - derivative_in(P, piece, lam, t)
    below = piece
    while start_of(P, below, lam) == t:
        below -= 1
    violation_below = outward - derivative_in(P, below, lam, t)
    return (below, violation_below) if -violation_below > kkt_violation else (piece, kkt_violation)


@wb.subroutine
def value_between(P: wb.FloatArray, lam: float, old: float, new: float) -> float:
    """p(new) - p(old), integrated directly so that a small move keeps its digits."""
    if P.shape[1] > 1:
        return _value_across_pieces(P, lam, old, new)
    return (new - old) * derivative_in(P, 0, lam, (old + new) / 2)


@wb.subroutine
def _value_across_pieces(P: wb.FloatArray, lam: float, old: float, new: float) -> float:
    total = 0.0
    for piece in range(P.shape[1]):
        low, high = start_of(P, piece, lam), start_of(P, piece + 1, lam)
        a, b = min(max(old, low), high), min(max(new, low), high)
        total += (b - a) * derivative_in(P, piece, lam, (a + b) / 2)
    return total


@wb.subroutine
def best_size(P: wb.FloatArray, lam: float, curvature: float, neg_gradient: float, now: float) -> float:
    """The t >= 0 that minimises curvature t^2 / 2 - neg_gradient t + p(t); ``now`` unless clearly worse."""
    best, lowest = now, -1e-12 * neg_gradient * neg_gradient / curvature
    for piece in range(P.shape[1]):
        t = start_of(P, piece, lam)
        total = curvature + slope_of(P, piece, lam)
        if total > 0:
            t = min(
                max((neg_gradient - derivative_in(P, piece, lam, 0.0)) / total, t),
                start_of(P, piece + 1, lam),
            )
        change = (t - now) * (curvature * (t + now) / 2 - neg_gradient) + value_between(P, lam, now, t)
        if change < lowest:
            best, lowest = t, change
    return best

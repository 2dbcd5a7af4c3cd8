"""A piecewise-quadratic penalty, as the kernels read it."""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb

START, INTERCEPT, SLOPE = range(3)
"""The fields of a ``wb.Piece``."""


class Pieces(NamedTuple):
    affine: wb.FloatArray  # ``affine[0] + lam * affine[1]`` has a row for each piece
    convex: bool = True
    sparse: bool = True
    jumps: bool = False
    continuous: bool = True  # whether the derivative is

    @property
    def rates(self) -> wb.Piece | None:
        """If the penalty is lambda times one piece, that piece. Its slope is then a ridge term."""
        fixed, rates = self.affine.tolist()
        return wb.Piece(*rates[0]) if len(rates) == 1 and not any(fixed[0]) else None


def one_piece(intercept: float, slope: float = 0.0) -> Pieces:
    """Lambda times this piece."""
    return Pieces(np.array([[[0.0, 0.0, 0.0]], [[0.0, intercept, slope]]]), sparse=intercept > 0)


LASSO = one_piece(1.0)


@wb.subroutine
def piece_count(P: Pieces) -> int:
    return len(P.affine[0])


@wb.subroutine
def start_of(P: Pieces, piece: int, lam: float) -> float:
    return (
        math.inf if piece == piece_count(P) else P.affine[0, piece, START] + lam * P.affine[1, piece, START]
    )


@wb.subroutine
def slope_of(P: Pieces, piece: int, lam: float) -> float:
    slope: float = P.affine[0, piece, SLOPE] + lam * P.affine[1, piece, SLOPE]
    return slope


@wb.subroutine
def derivative_in(P: Pieces, piece: int, lam: float, t: float) -> float:
    intercept: float = P.affine[0, piece, INTERCEPT] + lam * P.affine[1, piece, INTERCEPT]
    return intercept + slope_of(P, piece, lam) * t


@wb.subroutine
def slope_at_zero(P: Pieces, lam: float) -> float:
    slope: float = P.affine[0, 0, INTERCEPT] + lam * P.affine[1, 0, INTERCEPT]
    return slope


@wb.subroutine
def piece_at(P: Pieces, lam: float, t: float) -> int:
    """At a knot, the piece above it."""
    piece = piece_count(P) - 1
    while piece > 0 and start_of(P, piece, lam) > t:
        piece -= 1
    return piece


@wb.subroutine
def derivatives(P: Pieces, lam: float, t: float) -> tuple[float, float]:
    piece = piece_at(P, lam, t)
    return derivative_in(P, piece, lam, t), slope_of(P, piece, lam)


@wb.subroutine
def kkt_violation_at(P: Pieces, lam: float, b: float, g: float) -> tuple[int, float]:
    """The piece that |b| would move through, and minus the objective's slope there: 0 if stationary."""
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
def value_between(P: Pieces, lam: float, old: float, new: float) -> float:
    """Integrated directly, so that a small move keeps its digits."""
    total = 0.0
    for piece in range(piece_count(P)):
        low, high = start_of(P, piece, lam), start_of(P, piece + 1, lam)
        a, b = min(max(old, low), high), min(max(new, low), high)
        total += (b - a) * derivative_in(P, piece, lam, (a + b) / 2)
    return total


@wb.subroutine
def _best_within(P: Pieces, piece: int, lam: float, curvature: float, neg_gradient: float) -> float:
    """If the piece is not convex, its start."""
    start, total = start_of(P, piece, lam), curvature + slope_of(P, piece, lam)
    vertex = (neg_gradient - derivative_in(P, piece, lam, 0.0)) / total
    return min(max(vertex, start), start_of(P, piece + 1, lam)) if total > 0 else start


@wb.subroutine
def best_size(P: Pieces, lam: float, curvature: float, neg_gradient: float, now: float) -> float:
    best, lowest = now, -1e-12 * neg_gradient * neg_gradient / curvature
    for piece in range(piece_count(P)):
        t = _best_within(P, piece, lam, curvature, neg_gradient)
        change = (t - now) * (curvature * (t + now) / 2 - neg_gradient) + value_between(P, lam, now, t)
        if change < lowest:
            best, lowest = t, change
    return best


@wb.subroutine
def threshold(
    P: Pieces, lam: float, curvature: float, neg_gradient: float, now: float, margin: float
) -> float:
    if P.jumps:
        best = best_size(P, lam, curvature, max(neg_gradient - (0.0 if now else margin), 0.0), now)
        return _best_within(P, piece_at(P, lam, best), lam, curvature, neg_gradient) if best else 0.0
    if not neg_gradient > slope_at_zero(P, lam) + margin:
        return 0.0
    piece = piece_count(P) - 1
    while piece > 0:
        start = start_of(P, piece, lam)
        if curvature * start + derivative_in(P, piece, lam, start) <= neg_gradient:
            break
        piece -= 1
    return (neg_gradient - derivative_in(P, piece, lam, 0.0)) / (curvature + slope_of(P, piece, lam))

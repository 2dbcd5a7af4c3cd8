"""What the kernels ask of a penalty on a block's length.

``P`` has either three axes, and the pieces of a penalty that does not jump, or two, and a table. numba
compiles only the branches for the one that it is given.
"""

import math

import workbench as wb
from workbench_plugins.solvers.kernels import forms, pieces, table

STEEPEST = 1e100
"""Stands for an infinite slope, which would turn into NaN beside a zero."""


@wb.subroutine
def slope_at(P: wb.FloatArray, lam: float, size: float) -> float:
    if P.ndim == 3:
        return pieces.derivative_at(P, lam, size)
    return min(table.derivative_at(P, lam, size), STEEPEST)


@wb.subroutine
def second_derivative_at(P: wb.FloatArray, lam: float, size: float) -> float:
    if P.ndim == 3:
        return pieces.slope_of(P, pieces.piece_at(P, lam, size), lam)
    return table.derivatives(P, lam, size)[1]


@wb.subroutine
def cost_between(P: wb.FloatArray, lam: float, old: float, new: float) -> float:
    """p(new) - p(old). Most moves are so small that the slope halfway will do, and that is quicker."""
    if abs(new - old) <= 1e-3 * old:
        return (new - old) * slope_at(P, lam, (old + new) / 2)
    return forms.value_between(P, lam, old, new)


@wb.subroutine
def entry_size(P: wb.FloatArray, lam: float, neg_gradient: float) -> float:
    """How far a block at zero would move against unit curvature. Of pieces, only whether it is positive."""
    if P.ndim == 3:
        return max(neg_gradient - slope_at(P, lam, 0.0), 0.0)
    return table.best_size(P, lam, 1.0, max(neg_gradient, 0.0), 0.0)


@wb.subroutine
def shrinkage(
    P: wb.FloatArray, lam: float, curvature: float, neg_gradient: float, squared_size: float, margin: float
) -> float:
    """t / neg_gradient, for the t >= 0 that minimises curvature t^2 / 2 - neg_gradient t + p(t).

    Rounding alone must not select a block, so it takes ``margin`` more than the least gradient that would.
    """
    margin = margin if lam else 0.0
    if P.ndim == 3:
        piece = len(P) - len(P)
        if not neg_gradient > pieces.derivative_in(P, piece, lam, 0.0) + margin:
            return 0.0
        while piece + 1 < P.shape[1]:
            end = pieces.start_of(P, piece + 1, lam)
            if curvature * end + pieces.derivative_in(P, piece, lam, end) > neg_gradient:
                break
            piece += 1
        total = curvature + pieces.slope_of(P, piece, lam)
        return (neg_gradient - pieces.derivative_in(P, piece, lam, 0.0)) / (total * neg_gradient)
    now = math.sqrt(squared_size)
    best = table.best_size(P, lam, curvature, max(neg_gradient - (0.0 if now else margin), 0.0), now)
    # That keeps the present size unless another is clearly better.
    return table.local_size(P, lam, curvature, neg_gradient, best) / neg_gradient if best else 0.0

"""What the paths of all losses do with a fit: check it, and start the next from it.

A fit has a row of coefficients and one of their negative gradient. Block k has the columns
``starts[k]:starts[k + 1]``.
"""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.penalty import entry_size, slope_at
from workbench_plugins.blocks.kernels.vectors import assign, inner, length
from workbench_plugins.solvers.kernels.extrapolation import extrapolate
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY

LONGEST_STEP = 4.0
"""Relative to the last step in lambda. Nothing is extrapolated further."""


@wb.subroutine
def is_settled(
    starts: wb.IntArray, lams: wb.FloatArray, P: wb.FloatArray, fit: wb.FloatArray, tolerance: float
) -> bool:
    """Whether a least-squares fit is stationary, and no block would jump from zero."""
    for block in range(len(lams) if P.ndim == 2 else 0):
        first, end = starts[block], starts[block + 1]
        if not length(fit[0], first, end) and entry_size(
            P, lams[block], length(fit[1], first, end) - tolerance
        ):
            return False
    return largest_violation(starts, lams, P, fit) <= tolerance


@wb.subroutine
def largest_violation(
    starts: wb.IntArray, lams: wb.FloatArray, P: wb.FloatArray, fit: wb.FloatArray
) -> float:
    coefs, neg_gradient, worst = fit[0], fit[1], 0.0
    for block in range(len(starts) - 1):
        first, end = starts[block], starts[block + 1]
        size, squares = length(coefs, first, end), 0.0
        slope = slope_at(P, lams[block], size)
        across = slope / size if size else 0.0
        for j in range(np.uintp(first), np.uintp(end)):
            squares += (neg_gradient[j] - across * coefs[j]) * (neg_gradient[j] - across * coefs[j])
        violation = math.sqrt(squares) - (0.0 if size else slope)
        worst = max(worst, violation) if violation < math.inf else math.inf
    return worst


@wb.subroutine
def predict(
    starts: wb.IntArray,
    lambdas: wb.FloatArray,
    row: int,
    known: int,
    past: wb.FloatArray,
    guess: wb.FloatArray,
    start: wb.FloatArray,
) -> None:
    """Extrapolate the last ``known`` fits. ``start`` has the guess's blocks, but for those past zero."""
    extrapolate(lambdas, row, known, past, guess)
    last = past[(row - 1) % HISTORY, 0]
    for block in range(len(starts) - 1):
        first, end = starts[block], starts[block + 1]
        stays = inner(guess[0], last, first, end) > 0
        for j in range(np.uintp(first), np.uintp(end)):
            start[j] = guess[0, j] if stays else 0.0


@wb.subroutine
def remember(
    starts: wb.IntArray,
    lambdas: wb.FloatArray,
    row: int,
    known: int,
    convex: bool,
    fit: wb.FloatArray,
    past: wb.FloatArray,
) -> int:
    """Add the fit to the ``past``, and return how many of those the next should be extrapolated from."""
    known = min(known + 1, HISTORY)
    last = past[(row - 1) % HISTORY, 0]
    for block in range(len(starts) - 1 if known > 1 else 0):
        first, end = starts[block], starts[block + 1]
        if (inner(fit[0], fit[0], first, end) > 0) != (inner(last, last, first, end) > 0):
            # The path has a corner here, and a non-convex one may have jumped.
            known = 2 if convex else 1
            break
    for side in range(len(fit)):
        assign(past[row % HISTORY, side], fit[side])
    if 0 < row < len(lambdas) - 1:
        step, next_step = lambdas[row - 1] - lambdas[row], lambdas[row] - lambdas[row + 1]
        return known if next_step < LONGEST_STEP * step else 1
    return known

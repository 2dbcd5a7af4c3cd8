"""A least-squares path on a Gram matrix."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import SMALLEST_PIVOT, descend, refresh_gradient, unpack
from workbench_plugins.solvers.kernels.homotopy import follow
from workbench_plugins.solvers.kernels.linear_algebra import cholesky
from workbench_plugins.solvers.kernels.pieces import derivative_in, piece_at, slope_of, start_of

FOLLOWED_UP_TO = 64
"""Columns. Each corner of the path costs their square."""


@wb.inlined
def _line_holds(
    b: wb.FloatArray, guess: wb.FloatArray, w: wb.FloatArray, lam: float, P: wb.FloatArray, tolerance: float
) -> bool:
    """Whether the extrapolated coefficients and gradient, ``guess``, are stationary with b's signs."""
    for j in range(len(b)):
        if b[j] == 0:
            if guess[0, j] != 0 or abs(guess[1, j]) > lam * w[j] * P[1, 0, 1] + tolerance:
                return False
        else:
            level, t = lam * w[j], abs(guess[0, j])
            piece = piece_at(P, level, t)
            violation = math.copysign(1.0, b[j]) * guess[1, j] - derivative_in(P, piece, level, t)
            if not guess[0, j] * b[j] > 0 or t == start_of(P, piece, level) or abs(violation) > tolerance:
                return False
    return True


@wb.kernel
def gram_path(
    G: wb.FloatArray,
    c: wb.FloatArray,
    b: wb.FloatArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    pieces: wb.FloatArray,
    jumps: bool,
    tolerance: float,
    strictness: wb.FloatArray,
    R: wb.FloatArray,
    reals: wb.FloatArray,
    integers: wb.IntArray,
) -> tuple[wb.FloatArray, wb.BoolArray]:
    """Solve each lambda from the one before, starting at b, which is left at the last solution."""
    m, state = len(b), unpack(R, reals, integers)
    values, converged = np.empty((len(lambdas), m)), np.empty(len(lambdas), np.bool_)
    work = np.empty((4, m))
    guess, g, earlier = work[:2], work[2], work[3]
    # Exact solves cost no more for aiming well inside the tolerance.
    aim = tolerance / 1000
    strictest = 1.0
    for j in range(m):
        state.strictness[j], strictest = strictness[j], max(strictest, strictness[j])
    refresh_gradient(G, c, b, g, state)
    has_corners = m <= FOLLOWED_UP_TO and not jumps
    for piece in range(pieces.shape[1]):
        has_corners &= pieces[1, piece, 2] == 0
    tableau = np.empty((m + 2 if has_corners else 0, m))
    followed = resume = pause = 0
    for row in range(len(lambdas)):
        if has_corners and row > resume:
            end = follow(G, c, weights, lambdas, pieces, aim, state, tableau, values, row)
            # The more often it fails at once, the longer it waits.
            pause = 0 if end > row else 2 * pause + 1
            resume = end + pause // 2
            if end > row:
                followed = end
                for j in range(m):
                    b[j] = values[end - 1, j]
                refresh_gradient(G, c, b, g, state)
        if row < followed:
            converged[row] = True
            continue
        lam, step_ratio = lambdas[row], math.nan
        if row > max(followed, 1):
            step_ratio = (lam - lambdas[row - 1]) / (lambdas[row - 1] - lambdas[row - 2])
        for j in range(m):
            guess[0, j] = b[j] + step_ratio * (b[j] - values[max(row - 2, 0), j])
            guess[1, j] = state.forecast[j] = g[j] + step_ratio * (g[j] - earlier[j])
            earlier[j] = g[j]
        # Between events the path is often a straight line, along which g = c - Gb holds by itself.
        if step_ratio < 2 and not jumps and _line_holds(b, guess, weights, lam, pieces, aim / strictest):
            converged[row] = True
            for j in range(m):
                b[j], g[j] = guess[0, j], guess[1, j]
        else:
            if pieces.shape[1] == 1 and pieces[1, 0, 2] > 0:
                # A ridge term outdates the whole factor, which is rebuilt far sooner at once than one by one.
                size = 0
                for j in range(m):
                    state.order[size], state.shift[size] = j, slope_of(pieces, 0, lam * weights[j])
                    size += b[j] != 0
                state.size[0] = cholesky(G, state.order[:size], state.shift, SMALLEST_PIVOT, state.R)
            converged[row] = descend(G, c, b, g, weights, lam, pieces, jumps, aim, state) <= tolerance
        for j in range(m):
            values[row, j] = b[j]
    return values, converged

"""A least-squares path on a Gram matrix."""

import math
from functools import partial

import workbench as wb
from workbench_plugins.solvers.kernels.descent import (
    State,
    descend,
    enough_sweeps,
    factorise,
    refresh_gradient,
)
from workbench_plugins.solvers.kernels.pieces import (
    SLOPE,
    Pieces,
    derivative_in,
    piece_at,
    piece_count,
    slope_at_zero,
    start_of,
)
from workbench_plugins.solvers.kernels.vectors import assign, at_least


@wb.inlined
def _line_holds(
    b: wb.FloatArray,
    guess: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: Pieces,
    s: State,
    tolerance: float,
) -> bool:
    """Whether the extrapolated coefficients and gradient, ``guess``, are stationary with b's signs."""
    for j in range(len(b)):
        if b[j] == 0:
            pull = abs(at_least(guess[1, j], s.floor[j]))
            if guess[0, j] != 0 or pull > slope_at_zero(P, lam * w[j]) + tolerance:
                return False
        else:
            level, t = lam * w[j], abs(guess[0, j])
            piece = piece_at(P, level, t)
            violation = math.copysign(1.0, b[j]) * guess[1, j] - derivative_in(P, piece, level, t)
            if not guess[0, j] * b[j] > 0 or t == start_of(P, piece, level) or abs(violation) > tolerance:
                return False
    return True


@partial(wb.kernel, makes_arrays=False)
def gram_path(
    P: Pieces,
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
    """Fill ``values`` and ``converged``. Each lambda starts from the one before, and the first from b."""
    m, work = len(b), state.room
    guess, g, earlier = work[:2], work[2, :m], work[3]
    # Exact solves cost no more for aiming well inside the tolerance.
    aim, strictest = tolerance / 1000, 1.0
    for j in range(m):
        strictest = max(strictest, state.strictness[j])
    ridge = P.affine[1, 0, SLOPE] if piece_count(P) == 1 else 0.0
    refresh_gradient(G, c, b, g, state)
    for row in range(len(lambdas)):
        lam, step_ratio = lambdas[row], math.nan
        if row > 1:
            step_ratio = (lam - lambdas[row - 1]) / (lambdas[row - 1] - lambdas[row - 2])
        for j in range(m):
            guess[0, j] = b[j] + step_ratio * (b[j] - values[max(row - 2, 0), j])
            guess[1, j] = state.forecast[j] = g[j] + step_ratio * (g[j] - earlier[j])
            earlier[j] = g[j]
        # Between events the path is often a straight line, along which g = c - Gb holds by itself.
        if step_ratio < 2 and not P.jumps and _line_holds(b, guess, weights, lam, P, state, aim / strictest):
            converged[row] = True
            assign(b, guess[0])
            assign(g, guess[1])
        else:
            # A ridge term outdates the whole factor.
            if ridge > 0 or state.size[0] == 0:
                factorise(G, b, weights, lam, ridge, state)
            converged[row] = descend(P, G, c, b, g, weights, lam, aim, enough_sweeps(b), state) <= tolerance
        assign(values[row], b)

"""A least-squares path on a Gram matrix."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import descend, refresh_gradient, unpack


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
    state = unpack(R, reals, integers)
    values, converged = np.empty((len(lambdas), len(b))), np.empty(len(lambdas), np.bool_)
    g, earlier = np.empty(len(b)), np.empty(len(b))
    for j in range(len(b)):
        state.strictness[j] = strictness[j]
    refresh_gradient(G, c, b, g, state)
    for row in range(len(lambdas)):
        for j in range(len(b)):
            state.forecast[j] = g[j] + (g[j] - earlier[j]) * lambdas[row] / lambdas[row - 1] if row else 0.0
            earlier[j] = g[j]
        # Exact solves cost no more for aiming well inside the tolerance.
        worst = descend(G, c, b, g, weights, lambdas[row], pieces, jumps, tolerance / 1000, state)
        converged[row] = worst <= tolerance
        for j in range(len(b)):
            values[row, j] = b[j]
    return values, converged

"""The lasso of each column on others, which is how a sparse precision matrix is estimated."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import descend, new_state, refresh_gradient, unpack
from workbench_plugins.solvers.kernels.linear_algebra import dot

MOST_COLUMNS = 10_000
"""Their Gram matrix takes 800 MB."""
LASSO_PIECES = np.array([[[0.0, 0.0, 0.0]], [[0.0, 1.0, 0.0]]])
ROUNDS = 3


def too_wide(data: wb.Data) -> str | None:
    if data.p > MOST_COLUMNS:
        return f"it takes at most {MOST_COLUMNS:,} columns, not {data.p:,}; try multi_split"
    return None


def nodewise(gram: wb.FloatArray, n: int, *, earlier_only: bool = False) -> wb.FloatArray:
    """A row of coefficients for each column of a correlation matrix, on all others or on those before it."""
    p = len(gram)
    level = math.sqrt(math.log(max(p, 2)) / n)
    return _scaled_lassos(gram, level, earlier_only, LASSO_PIECES.copy(), *new_state(p))


@wb.kernel
def _scaled_lassos(
    gram: wb.FloatArray,
    level: float,
    earlier_only: bool,
    pieces: wb.FloatArray,
    R: wb.FloatArray,
    reals: wb.FloatArray,
    integers: wb.IntArray,
) -> wb.FloatArray:
    """Lambda is ``level`` times the size of the column's own residual (Sun and Zhang's scaled lasso)."""
    p, state = len(gram), unpack(R, reals, integers)
    coefs, g, weights = np.zeros((p, p)), np.empty(p), np.empty(p)
    for j in range(p):
        b, left, state.size[0] = coefs[j], 1.0, 0
        for k in range(p):
            weights[k] = math.inf if k == j or (earlier_only and k > j) else 1.0
            state.strictness[k] = 1.0
        refresh_gradient(gram, gram[j], b, g, state)
        for _ in range(ROUNDS):
            descend(gram, gram[j], b, g, weights, level * left, pieces, level < 0, 1e-9, state)
            left = math.sqrt(max(g[j] - dot(b, g), 1e-4))
    return coefs

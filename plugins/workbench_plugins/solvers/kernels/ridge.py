"""A least-squares ridge path from one reduction of the Gram matrix to tridiagonal form.

That is the cheap half of an eigendecomposition. Each lambda then takes one pass down the diagonal and one
back. Lambdas lie along the last axis of every array, so that each loop serves all of them at once.
"""

import math

import workbench as wb
from workbench_plugins.solvers.kernels.vectors import dot, subtract_row

SMALLEST_PIVOT = 1e-9
"""Relative to the trace. Below it, rounding would move the fit along directions that the data leave free."""


@wb.inlined
def _tridiagonalize(A: wb.FloatArray, right: wb.FloatArray, off: wb.FloatArray, w: wb.FloatArray) -> None:
    """Householder's reflections I - vv', applied to ``right`` too. Row k keeps its v beyond the diagonal."""
    p = len(right)
    for k in range(p - 1):
        v, size = A[k, k + 1 :], p - k - 1
        off[k] = -math.copysign(math.sqrt(dot(v, v)), v[0])
        scale = 1 / math.sqrt(off[k] * (off[k] - v[0])) if abs(off[k]) > 1e-150 else 0.0
        v[0] -= off[k]
        for i in range(size):
            v[i] *= scale
        for i in range(size):
            w[i] = dot(v, A[k + 1 + i, k + 1 :])
        subtract_row(w[:size], dot(v, w) / 2, v)
        for i in range(size):
            subtract_row(A[k + 1 + i, k + 1 :], v[i], w)
            subtract_row(A[k + 1 + i, k + 1 :], w[i], v)
        subtract_row(right[k + 1 :], dot(v, right[k + 1 :]), v)


@wb.kernel
def ridge_path(
    G: wb.FloatArray,
    c: wb.FloatArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    slope: float,
    tolerance: float,
    strictness: wb.FloatArray,
    A: wb.FloatArray,
    work: wb.FloatArray,
    b: wb.FloatArray,
) -> bool:
    """Fills b, p x lambdas, and returns whether every fit is stationary. No weight may be 0.

    ``A`` (p + 4 x p) and ``work`` (p + 1 x lambdas) are scratch space.
    """
    p, count = b.shape
    scale, right, off, w, spare = A[p], A[p + 1], A[p + 2], A[p + 3], work[p]
    trace, sound = 0.0, True
    for j in range(p):
        # A column of infinite weight is scaled to nothing.
        scale[j] = 1 / math.sqrt(weights[j])
        right[j] = c[j] * scale[j]
    for i in range(p):
        for j in range(p):
            A[i, j] = G[i, j] * scale[i] * scale[j]
        trace += A[i, i]
    _tridiagonalize(A, right, off, w)

    # Elimination leaves the pivots' inverses in ``work``.
    for j in range(p):
        diagonal, link, above = A[j, j], off[j - 1] if j else 0.0, max(j - 1, 0)
        if not j:
            for at in range(count):
                work[0, at] = b[0, at] = 0.0
        inverse, solved, target = work[j], b[j], right[j]
        for at in range(count):
            spare[at] = link * work[above, at]
        for at in range(count):
            inverse[at] = 1 / (diagonal + slope * lambdas[at] - link * spare[at])
        for at in range(count):
            solved[at] = target - spare[at] * b[above, at]
        # The last lambda is the smallest, and so has the smallest pivots.
        sound &= 0 < inverse[count - 1] * SMALLEST_PIVOT * trace < 1
    for j in range(p - 1, -1, -1):
        if j < p - 1:
            subtract_row(b[j], off[j], b[j + 1])
        inverse, solved = work[j], b[j]
        for at in range(count):
            solved[at] *= inverse[at]

    for k in range(p - 2, -1, -1):
        for at in range(count):
            spare[at] = 0.0
        for j in range(k + 1, p):
            subtract_row(spare, -A[k, j], b[j])
        for j in range(k + 1, p):
            subtract_row(b[j], A[k, j], spare)
    for j in range(p):
        solved, factor = b[j], scale[j]
        for at in range(count):
            solved[at] *= factor

    for i in range(p):
        if weights[i] < math.inf:
            target, factor, solved = c[i], slope * weights[i], b[i]
            for at in range(count):
                spare[at] = target - factor * lambdas[at] * solved[at]
            for j in range(p):
                subtract_row(spare, G[i, j], b[j])
            allowed = tolerance / strictness[i]
            for at in range(count):
                sound &= abs(spare[at]) <= allowed
    return sound

"""A least-squares path of few columns, for a penalty with a ridge term, such as the elastic net.

The ridge term changes with lambda, so no factor can be kept from one lambda to the next. It is then quicker
to guess all signs, solve afresh, and correct the guess, than to move one variable at a time.
"""

import math

import workbench as wb
from workbench_plugins.solvers.kernels.descent import SMALLEST_PIVOT

MOST_GUESSES = 12


@wb.inlined
def _solve(A: wb.FloatArray, size: int) -> None:
    """Gaussian elimination on the upper triangle, which leaves the pivots' inverses on the diagonal.

    Column ``size`` is the right side, and becomes the solution.
    """
    for i in range(size):
        A[i, i] = inverse = 1 / A[i, i]
        for k in range(i + 1, size):
            factor = A[i, k] * inverse
            for j in range(k, size + 1):
                A[k, j] -= factor * A[i, j]
    for i in range(size - 1, -1, -1):
        A[i, size] = solved = A[i, size] * A[i, i]
        for k in range(i):
            A[k, size] -= A[k, i] * solved


@wb.kernel
def ridge_term_path(
    G: wb.FloatArray,
    c: wb.FloatArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    pieces: wb.FloatArray,
    tolerance: float,
    strictness: wb.FloatArray,
    A: wb.FloatArray,
    integers: wb.IntArray,
    values: wb.FloatArray,
    converged: wb.BoolArray,
) -> bool:
    """Fills ``values`` and ``converged``, and returns False if it gives up.

    ``A`` (at least p x p + 1) and ``integers`` (at least 2 x p) are scratch space.
    """
    p, lasso, ridge, signs, active = len(c), pieces[1, 0, 1], pieces[1, 0, 2], integers[0], integers[1]
    # Exact solves cost no more for aiming well inside the tolerance.
    aim = tolerance / 1000
    for j in range(p):
        signs[j] = 0
    for row in range(len(lambdas)):
        lam = lambdas[row]
        for _ in range(MOST_GUESSES):
            size = 0
            for j in range(p):
                active[size] = j
                size += signs[j] != 0
            for at in range(size):
                j = active[at]
                for other in range(at, size):
                    A[at, other] = G[j, active[other]]
                A[at, at] += lam * weights[j] * ridge
                A[at, size] = c[j] - lam * weights[j] * lasso * signs[j]
            _solve(A, size)
            stationary = True
            for j in range(p):
                values[row, j] = 0.0
            for at in range(size):
                j = active[at]
                values[row, j] = A[at, size]
                if not 0 < SMALLEST_PIVOT * G[j, j] * A[at, at] < 1:
                    return False
            for j in range(p):
                g = c[j]
                for at in range(size):
                    g -= G[j, active[at]] * A[at, size]
                level, b, sign = lam * weights[j], values[row, j], signs[j]
                if sign == 0:
                    if (math.fabs(g) - level * lasso) * strictness[j] > aim:
                        signs[j], stationary = 1 if g > 0 else -1, False
                elif not b * sign > 0:
                    signs[j], stationary = 0, False
                elif not math.fabs(g - level * (lasso * sign + ridge * b)) * strictness[j] <= aim:
                    stationary = False
            if stationary:
                converged[row] = True
                break
        else:
            return False
    return True

"""A least-squares path over orthonormal blocks."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.sweeps import Model, Single, descend, length, products, subtract
from workbench_plugins.solvers.kernels.pieces import kkt_violation_at

MOST_ROUNDS = 8


@wb.subroutine
def _largest_violation(
    starts: wb.IntArray,
    lams: wb.FloatArray,
    P: wb.FloatArray,
    coefs: wb.FloatArray,
    neg_gradient: wb.FloatArray,
) -> float:
    worst = 0.0
    for block in range(len(lams)):
        first, end = starts[block], starts[block + 1]
        size, outward, sideways = length(coefs, first, end), 0.0, 0.0
        if size:
            for j in range(first, end):
                outward += neg_gradient[j] * coefs[j] / size
            for j in range(first, end):
                rest = neg_gradient[j] - outward * coefs[j] / size
                sideways += rest * rest
        else:
            outward = length(neg_gradient, first, end)
        unbalanced = kkt_violation_at(P, lams[block], size, outward)[1]
        worst = max(worst, unbalanced * unbalanced + sideways)
    return math.sqrt(worst)


@wb.subroutine
def _gradient(
    rows: wb.FloatArray,
    y: wb.FloatArray,
    row_weights: wb.FloatArray,
    coefs: wb.FloatArray,
    residuals: wb.FloatArray,
    neg_gradient: wb.FloatArray,
) -> None:
    for i in range(len(y)):
        residuals[i] = y[i]
    subtract(residuals, coefs, rows)
    for i in range(len(y)):
        residuals[i] *= row_weights[i]
    products(rows, residuals, neg_gradient)


@wb.kernel
def least_squares_path(
    rows: wb.FloatArray,
    roots: Single,
    y: wb.FloatArray,
    row_weights: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    P: wb.FloatArray,
    convex: bool,
    tolerance: float,
    coefs: wb.FloatArray,
    trend: wb.FloatArray,
    last_lambda: float,
    values: wb.FloatArray,
) -> int:
    """Fill a row of ``values`` for each lambda, and return their number: fewer if the sweeps stall.

    ``coefs`` is the fit at ``last_lambda``, and ``trend`` its change per unit of lambda. Both are updated.
    """
    count = len(coefs)
    origin, before, neg_gradient = np.zeros(count), np.zeros(count), np.zeros(count)
    residuals = np.zeros(len(y))
    lams, bounds = np.zeros(len(weights)), np.zeros(len(weights))
    model = Model(roots, starts, bounds, lams, P, neg_gradient)
    _gradient(rows, y, row_weights, coefs, residuals, neg_gradient)
    for index, lam in enumerate(lambdas):
        for block in range(len(weights)):
            lams[block], bounds[block] = lam * weights[block], 1.0
            agreement = 0.0
            for j in range(starts[block], starts[block + 1]):
                origin[j] = before[j] = coefs[j]
                coefs[j] += trend[j] * (lam - last_lambda)
                agreement += coefs[j] * before[j]
            for j in range(starts[block], starts[block + 1]):
                coefs[j] = coefs[j] if agreement > 0 else 0.0
        for round_ in range(MOST_ROUNDS):
            settled = descend(model, origin, coefs, tolerance)
            _gradient(rows, y, row_weights, coefs, residuals, neg_gradient)
            if _largest_violation(starts, lams, P, coefs, neg_gradient) <= tolerance:
                break
            if not settled or round_ == MOST_ROUNDS - 1:
                return index
            for j in range(count):
                origin[j] = coefs[j]
        # A start carried too far could end in another local minimum.
        follow = convex and lam < last_lambda
        for j in range(count):
            values[index, j] = coefs[j]
            trend[j] = (coefs[j] - before[j]) / (lam - last_lambda) if follow else 0.0
        last_lambda = lam
    return len(lambdas)

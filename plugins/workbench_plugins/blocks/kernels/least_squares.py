"""A least-squares path over orthonormal blocks."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.fits import is_settled, predict, remember
from workbench_plugins.blocks.kernels.model import new_model
from workbench_plugins.blocks.kernels.sweeps import minimise
from workbench_plugins.blocks.kernels.vectors import assign, products, subtract
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY

MOST_ROUNDS = 12


@wb.kernel
def least_squares_path(
    rows: wb.FloatArray,
    weighted_y: wb.FloatArray,
    row_weights: wb.FloatArray,
    starts: wb.IntArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    P: wb.FloatArray,
    convex: bool,
    tolerance: float,
    values: wb.FloatArray,
    done: int,
) -> int:
    """``values`` has a row for each lambda, of which the first ``done`` are given. Fill in the others.

    Returns how many are then done. If the sweeps stall, the next row has the point that they reached.
    """
    count, n = rows.shape
    hessian, model, work = new_model(rows, starts, starts[:0])
    for i in range(n):
        hessian.scale[i] = math.sqrt(row_weights[i])
    fit, past = np.empty((2, count)), np.empty((HISTORY, 2, count))
    residuals, lams, known = np.empty(n), np.empty(len(weights)), done - done
    for row in range(len(lambdas)):
        coefs, given = values[row], row < done
        for block in range(len(weights)):
            lams[block] = lambdas[row] * weights[block]
        if not given:
            # A start carried too far could end in another local minimum.
            predict(starts, lambdas, row, known if convex else 1, past, fit, coefs)
        for round_ in range(MOST_ROUNDS):
            # The last sweep's moves can add up to a little more than the largest of them.
            settled = given or minimise(
                hessian, model, work, lams, P, convex, fit, coefs, 0.9 * tolerance, 0.0
            )
            assign(fit[0], coefs)
            for i in range(n):
                residuals[i] = 0.0
            subtract(residuals, coefs, rows)
            for i in range(n):
                residuals[i] = weighted_y[i] + row_weights[i] * residuals[i]
            products(rows, residuals, fit[1])
            if given or is_settled(starts, lams, P, fit, tolerance):
                break
            if not settled or round_ == MOST_ROUNDS - 1:
                return row
        known = remember(starts, lambdas, row, known, convex, fit, past)
    return len(lambdas)

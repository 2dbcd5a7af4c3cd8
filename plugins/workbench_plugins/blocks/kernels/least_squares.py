"""A least-squares path over orthonormal blocks."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.fits import is_settled, predict, remember
from workbench_plugins.blocks.kernels.model import new_model
from workbench_plugins.blocks.kernels.outside import (
    OVERFLOWED,
    Outside,
    admit,
    admit_in_advance,
    extend_past,
    remember_residuals,
    set_size,
)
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
    outside: Outside,
    crowd: int,
    pause: int,
    values: wb.FloatArray,
    done: int,
) -> tuple[int, bool]:
    """``values`` has a row for each lambda, of which the first ``done`` are given. Fill in the others.

    Returns how many are then done, and whether the sweeps stalled. If so, the next row has the point that
    they reached. After ``pause`` fits, it also stops at one with more than ``crowd`` coefficients.
    """
    count, n = rows.shape
    hessian, model, work = new_model(rows, starts, starts[:0])
    for i in range(n):
        hessian.scale[i] = math.sqrt(row_weights[i])
    fit, past = np.zeros((2, count)), np.zeros((HISTORY, 2, count))
    residuals, all_lams, known = np.empty(n), np.empty(len(weights)), done - done
    used = set_size(outside, weights)
    for row in range(len(lambdas)):
        coefs, given, rounds = values[row], row < done, 0
        # A start carried too far could end in another local minimum.
        order, end = known if convex else 1, starts[used]
        if not given:
            if admit_in_advance(outside, rows, starts, weights, lambdas, row, order):
                used = set_size(outside, weights)
                extend_past(outside, rows[end : starts[used]], end, past)
            predict(starts[: used + 1], lambdas, row, order, past, fit, coefs)
        while True:
            for block in range(used):
                all_lams[block] = lambdas[row] * weights[block]
            lams, end = all_lams[:used], starts[used]
            # The last sweep's moves can add up to a little more than the largest of them.
            settled = given or minimise(
                hessian, model, work, lams, P, convex, fit, coefs, 0.9 * tolerance, 0.0
            )
            assign(fit[0], coefs)
            for i in range(n):
                residuals[i] = 0.0
            subtract(residuals, coefs, rows[:end])
            for i in range(n):
                residuals[i] = weighted_y[i] + row_weights[i] * residuals[i]
            grown = not given and admit(outside, rows, starts, weights, residuals, row)
            if outside.counts[OVERFLOWED]:
                return len(lambdas), False
            used, rounds = set_size(outside, weights), rounds + (not grown)
            products(rows[: starts[used]], residuals, fit[1])
            if grown:
                extend_past(outside, rows[end : starts[used]], end, past)
            elif given or is_settled(starts[: used + 1], lams, P, fit, tolerance):
                break
            elif not settled or rounds == MOST_ROUNDS:
                return row, True
        remember_residuals(outside, row, residuals)
        known, selected = remember(starts[: used + 1], lambdas, row, known, convex, fit, past), 0
        for j in range(end):
            selected += coefs[j] != 0
        if selected > crowd and row >= done + pause:
            return row + 1, False
    return len(lambdas), False

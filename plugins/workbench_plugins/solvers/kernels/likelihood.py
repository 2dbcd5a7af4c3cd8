"""The gradient and Hessian of a logistic, Poisson or Cox loss.

Where ``cox`` is None, numba drops the branches that test it, so the other two never compile them.
"""

import math
from typing import NamedTuple

import workbench as wb
from workbench_plugins.families.risk_sets import RiskSets, Sums, differentiate, hessian_times, sum_risks
from workbench_plugins.solvers.kernels.lanes import dots
from workbench_plugins.solvers.kernels.linear_algebra import dot

LARGEST_ETA = 300.0
SMALLEST_VARIANCE = 1e-14
# Observations taken at a time, so that a block of Z is still in the cache when it is needed again.
CHUNK = 256
COX_CHUNK = 2048
"""Cox's residuals need every row's eta, so a block is not needed again soon, and longer ones read faster."""
STEADYING = 1e-13


class Likelihood(NamedTuple):
    Z: wb.FloatArray  # a row per variable, the first all ones
    y: wb.FloatArray
    weights: wb.FloatArray
    offset: wb.FloatArray
    logit: bool


class CoxWork(NamedTuple):
    sets: RiskSets
    latest: Sums
    at_hessian: Sums
    products: wb.FloatArray  # the Hessian in eta times a few variables


@wb.subroutine
def variance_at(logit: bool, mean: float) -> float:
    return mean * (1 - mean) if logit else mean


@wb.subroutine
def _cumulant(logit: bool, eta: float, mean: float) -> float:
    return max(eta, 0.0) - math.log(max(mean, 1 - mean)) if logit else mean


@wb.subroutine
def add_products(
    Z: wb.FloatArray, chosen: wb.IntArray, start: int, v: wb.FloatArray, out: wb.FloatArray
) -> None:
    """out[at] += Z[chosen[at], start : start + len(v)] . v"""
    whole = len(chosen) - len(chosen) % 4
    for at in range(0, whole, 4):
        z0, z1 = Z[chosen[at], start:], Z[chosen[at + 1], start:]
        z2, z3 = Z[chosen[at + 2], start:], Z[chosen[at + 3], start:]
        s0, s1, s2, s3 = dots((z0, z1, z2, z3), v)
        out[at] += s0
        out[at + 1] += s1
        out[at + 2] += s2
        out[at + 3] += s3
    for at in range(whole, len(chosen)):
        out[at] += dot(v, Z[chosen[at], start:])


@wb.inlined
def _combine(Z: wb.FloatArray, chosen: wb.IntArray, start: int, b: wb.FloatArray, out: wb.FloatArray) -> None:
    """out += b . Z[chosen, start : start + len(out)]"""
    whole = len(chosen) - len(chosen) % 4
    for at in range(0, whole, 4):
        z0, z1 = Z[chosen[at], start:], Z[chosen[at + 1], start:]
        z2, z3 = Z[chosen[at + 2], start:], Z[chosen[at + 3], start:]
        b0, b1, b2, b3 = b[at], b[at + 1], b[at + 2], b[at + 3]
        for i in range(len(out)):
            out[i] += b0 * z0[i] + b1 * z1[i] + b2 * z2[i] + b3 * z3[i]
    for at in range(whole, len(chosen)):
        z0, b0 = Z[chosen[at], start:], b[at]
        for i in range(len(out)):
            out[i] += b0 * z0[i]


@wb.subroutine
def evaluate(
    loss: Likelihood,
    cox: CoxWork | None,
    members: wb.IntArray,
    b: wb.FloatArray,
    point: wb.FloatArray,
    g: wb.FloatArray,
) -> None:
    """Fill ``point`` with the linear predictor, mean and weighted residual, and g with minus the gradient.

    Cox's loss has each row's weighted curvature in place of the mean.
    """
    Z, y, weights, offset, logit = loss
    for at in range(len(members)):
        g[at] = 0.0
    chunk = CHUNK if cox is None else COX_CHUNK
    for start in range(0, len(y), chunk):
        end = min(start + chunk, len(y))
        eta, mean, residual = point[0, start:end], point[1, start:end], point[2, start:end]
        for i in range(end - start):
            eta[i] = offset[start + i]
        _combine(Z, members, start, b, eta)
        if cox is not None:
            continue
        for i in range(end - start):
            grown = math.exp(min(eta[i], LARGEST_ETA))
            mean[i] = grown / (1 + grown) if logit else grown
            residual[i] = weights[start + i] * (y[start + i] - mean[i])
        add_products(Z, members, start, residual, g)
    if cox is not None:
        # Not literals, for which numba would compile each subroutine again.
        sum_risks(cox.sets, point[0], cox.latest, len(y) < 0)
        differentiate(cox.sets, cox.latest, point[2], point[1])
        add_products(Z, members, len(y) - len(y), point[2], g)


@wb.subroutine
def row_curvatures(loss: Likelihood, cox: CoxWork | None, point: wb.FloatArray, out: wb.FloatArray) -> None:
    """The diagonal of the Hessian in eta, kept above zero."""
    for i in range(len(out)):
        out[i] = loss.weights[i] * max(variance_at(loss.logit, point[1, i]), SMALLEST_VARIANCE)
        if cox is not None:
            out[i] = max(point[1, i], loss.weights[i] * SMALLEST_VARIANCE)


@wb.inlined
def _cox_change(cox: CoxWork, old: wb.FloatArray, new: wb.FloatArray, reach: float) -> float:
    total, largest, widest = 0.0, 0.0, 0.0
    for i in cox.sets.order:
        widest = max(widest, abs(old[0, i]))
    for i in cox.sets.order:
        move = new[0, i] - old[0, i]
        # Only differences of eta matter, so a row that happens to lie near 0 gets part of the others' reach.
        if not abs(move) <= reach * (1 + (abs(old[0, i]) + widest / 5) / 30):
            return math.inf
        total -= move * (old[2, i] + new[2, i]) / 2
        largest = max(largest, abs(move))
    if largest < 0.5:
        # The trapezoid rule then has the right sign, and keeps digits that a difference would cancel.
        return total
    return sum_risks(cox.sets, new[0], cox.latest, reach > 0) - sum_risks(
        cox.sets, old[0], cox.latest, reach > 0
    )


@wb.subroutine
def loss_change(
    loss: Likelihood,
    cox: CoxWork | None,
    old: wb.FloatArray,
    new: wb.FloatArray,
    reach: float,
) -> float:
    """Infinite if a row moves out of reach: where classes separate, the loss cannot stop a wild step."""
    if cox is not None:
        return _cox_change(cox, old, new, reach)
    total, y, weights, logit = 0.0, loss.y, loss.weights, loss.logit
    for i in range(len(y)):
        move = new[0, i] - old[0, i]
        if not abs(move) <= reach * (1 + abs(old[0, i]) / 30):
            return math.inf
        if abs(move) < 0.1:
            # Integrating the gradient keeps the digits that a difference of losses would cancel.
            variance_change = variance_at(logit, new[1, i]) - variance_at(logit, old[1, i])
            total -= move * ((old[2, i] + new[2, i]) / 2 + weights[i] * move * variance_change / 12)
        else:
            rise = _cumulant(logit, new[0, i], new[1, i]) - _cumulant(logit, old[0, i], old[1, i])
            total += weights[i] * (rise - y[i] * move)
    return total


@wb.subroutine
def _add_cox_hessian(
    Z: wb.FloatArray,
    cox: CoxWork,
    members: wb.IntArray,
    first: int,
    curvature: wb.FloatArray,
    H: wb.FloatArray,
) -> None:
    for block in range(first, len(members), len(cox.products)):
        end = min(block + len(cox.products), len(members))
        for at in range(block, end):
            z, product = Z[members[at]], cox.products[at - block]
            hessian_times(cox.sets, cox.at_hessian, z, product)
            # Where the likelihood is monotone the product is a difference of nearly equal terms.
            for i in range(len(product)):
                product[i] += STEADYING * curvature[i] * z[i]
        for start in range(0, len(curvature), COX_CHUNK):
            for at in range(block, end):
                add_products(
                    Z, members[: at + 1], start, cox.products[at - block, start : start + COX_CHUNK], H[at]
                )


@wb.subroutine
def extend_hessian(
    Z: wb.FloatArray,
    cox: CoxWork | None,
    members: wb.IntArray,
    first: int,
    curvature: wb.FloatArray,
    H: wb.FloatArray,
    spare: wb.FloatArray,
) -> None:
    """Fill in the rows and columns of H from position ``first`` on."""
    for at in range(first, len(members)):
        for other in range(at + 1):
            H[at, other] = 0.0
    if cox is not None:
        _add_cox_hessian(Z, cox, members, first, curvature, H)
    else:
        for start in range(0, len(curvature), CHUNK):
            part = curvature[start : start + CHUNK]
            for at in range(first, len(members)):
                z = Z[members[at], start:]
                for i in range(len(part)):
                    spare[i] = z[i] * part[i]
                add_products(Z, members[: at + 1], start, spare[: len(part)], H[at])
    for at in range(first, len(members)):
        for other in range(at):
            H[other, at] = H[at, other]

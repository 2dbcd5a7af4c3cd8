"""The gradient and Hessian of a logistic or Poisson loss. Z has a row per variable, the first all ones."""

import math

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import dots
from workbench_plugins.solvers.kernels.linear_algebra import dot

LARGEST_ETA = 300.0
SMALLEST_VARIANCE = 1e-14
# Observations taken at a time, so that a block of Z is still in the cache when it is needed again.
CHUNK = 256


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
    for i in range(len(out)):
        out[i] = 0.0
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
    Z: wb.FloatArray,
    y: wb.FloatArray,
    weights: wb.FloatArray,
    logit: bool,
    members: wb.IntArray,
    b: wb.FloatArray,
    point: wb.FloatArray,
    g: wb.FloatArray,
) -> None:
    """Fill ``point`` with the linear predictor, mean and weighted residual, and g with minus the gradient."""
    for at in range(len(members)):
        g[at] = 0.0
    for start in range(0, len(y), CHUNK):
        end = min(start + CHUNK, len(y))
        eta, mean, residual = point[0, start:end], point[1, start:end], point[2, start:end]
        _combine(Z, members, start, b, eta)
        for i in range(end - start):
            grown = math.exp(min(eta[i], LARGEST_ETA))
            mean[i] = grown / (1 + grown) if logit else grown
            residual[i] = weights[start + i] * (y[start + i] - mean[i])
        add_products(Z, members, start, residual, g)


@wb.subroutine
def loss_change(
    y: wb.FloatArray,
    weights: wb.FloatArray,
    logit: bool,
    old: wb.FloatArray,
    new: wb.FloatArray,
    reach: float,
) -> float:
    """Infinite if a row moves out of reach: where classes separate, the loss cannot stop a wild step."""
    total = 0.0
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
def extend_hessian(
    Z: wb.FloatArray,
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

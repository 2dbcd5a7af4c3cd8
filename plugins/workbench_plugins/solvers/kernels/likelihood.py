"""The gradient and Hessian of a logistic, Poisson or Cox loss.

Where ``cox`` or ``shared`` is None, numba drops the branches that test it, so other fits never compile them.
"""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.families.exponential import exponentiate
from workbench_plugins.families.risk_sets import (
    RiskSets,
    differentiate,
    hessian_diagonal,
    hessian_times,
    sum_risks,
)
from workbench_plugins.solvers.kernels.lanes import add_multiples, dots
from workbench_plugins.solvers.kernels.shared_rows import SharedRows, hold, pick_slots, read_variables

LARGEST_ETA = 300.0
SMALLEST_VARIANCE = 1e-14
# Observations taken at a time, so that a block of Z is still in a cache when it is needed again. A Hessian
# reads it many times, and a gradient twice, for which longer blocks are faster.
CHUNK, LONG_CHUNK = 320, 4096
STEADYING = 1e-13
PRODUCTS_AT_ONCE = 12


class Likelihood(NamedTuple):
    Z: wb.FloatArray  # a row per variable, the first all ones
    y: wb.FloatArray
    weights: wb.FloatArray
    offset: wb.FloatArray
    logit: bool


class CoxWork(NamedTuple):
    sets: RiskSets
    latest: wb.FloatArray  # the sums of the point last evaluated
    at_hessian: wb.FloatArray
    products: wb.FloatArray  # the Hessian in eta times a few variables


@wb.subroutine
def variance_at(logit: bool, mean: float) -> float:
    return mean * (1 - mean) if logit else mean


@wb.subroutine
def _cumulant(logit: bool, eta: float, mean: float) -> float:
    return max(eta, 0.0) - math.log(max(mean, 1 - mean)) if logit else mean


@wb.subroutine
def add_products(
    Z: NDArray[Any], chosen: wb.IntArray, start: int, v: wb.FloatArray, out: wb.FloatArray
) -> None:
    """out[at] += Z[chosen[at], start : start + len(v)] . v"""
    last = len(chosen) - 1
    # Backwards, since a cache still has the rows that ``combine`` read last.
    for at in range(last - last % 4, -1, -4):
        # The last row stands in for any that are missing.
        j1, j2, j3 = chosen[min(at + 1, last)], chosen[min(at + 2, last)], chosen[min(at + 3, last)]
        found = dots((Z[chosen[at], start:], Z[j1, start:], Z[j2, start:], Z[j3, start:]), v)
        for k in range(4):
            if at + k <= last:
                out[at + k] += found[k]


@wb.inlined
def combine(Z: NDArray[Any], chosen: wb.IntArray, start: int, b: wb.FloatArray, out: wb.FloatArray) -> None:
    """out += b . Z[chosen, start : start + len(out)]"""
    held, k0, k1, k2 = 0, 0, 0, 0
    for at in range(len(chosen)):
        if b[at] == 0:
            continue
        if held == 3:
            rows = Z[chosen[k0], start:], Z[chosen[k1], start:], Z[chosen[k2], start:], Z[chosen[at], start:]
            add_multiples(out, (b[k0], b[k1], b[k2], b[at]), rows)
        held, k0, k1, k2 = (held + 1) % 4, k1, k2, at
    for _ in range(held):
        add_multiples(out, (b[k2],), (Z[chosen[k2], start:],))
        k1, k2 = k0, k1


@wb.inlined
def fill_residuals(loss: Likelihood, cox: CoxWork | None, point: wb.FloatArray, start: int, end: int) -> None:
    """From the linear predictor of these rows, which for Cox's loss are all. It has no mean."""
    if cox is not None:
        # Not a literal, for which numba would compile the subroutine again.
        sum_risks(cox.sets, point[0], cox.latest, end < 0)
        differentiate(cox.sets, cox.latest, point[2])
        return
    eta, mean, residual = point[0, start:end], point[1, start:end], point[2, start:end]
    outcomes, shares = loss.y[start:], loss.weights[start:]
    for i in range(len(eta)):
        mean[i] = min(eta[i], LARGEST_ETA)
    exponentiate(mean)
    for i in range(len(eta)):
        mean[i] = mean[i] / (1 + mean[i]) if loss.logit else mean[i]
        residual[i] = shares[i] * (outcomes[i] - mean[i])


@wb.inlined
def fill_point(
    loss: Likelihood,
    cox: CoxWork | None,
    members: wb.IntArray,
    b: wb.FloatArray,
    point: wb.FloatArray,
    start: int,
    end: int,
) -> None:
    """These rows' linear predictor, mean and weighted residual."""
    eta, offsets = point[0, start:end], loss.offset[start:]
    for i in range(len(eta)):
        eta[i] = offsets[i]
    combine(loss.Z, members, start, b, eta)
    fill_residuals(loss, cox, point, start, end)


@wb.subroutine
def evaluate(
    loss: Likelihood,
    cox: CoxWork | None,
    members: wb.IntArray,
    b: wb.FloatArray,
    point: wb.FloatArray,
    g: wb.FloatArray,
) -> None:
    """Fill ``point`` with the linear predictor, mean and weighted residual, and g with minus the gradient."""
    Z, n = loss.Z, len(loss.y)
    for at in range(len(members)):
        g[at] = 0.0
    chunk = LONG_CHUNK if cox is None else n
    for start in range(0, n, chunk):
        end = min(start + chunk, n)
        fill_point(loss, cox, members, b, point, start, end)
        add_products(Z, members, start, point[2, start:end], g)


@wb.subroutine
def row_curvatures(loss: Likelihood, cox: CoxWork | None, point: wb.FloatArray, out: wb.FloatArray) -> None:
    """The diagonal of the Hessian in eta, kept above zero. Cox's is that of the point last evaluated."""
    if cox is not None:
        hessian_diagonal(cox.sets, cox.latest, out)
    for i in range(len(out)):
        exact = loss.weights[i] * variance_at(loss.logit, point[1, i]) if cox is None else out[i]
        out[i] = max(exact, loss.weights[i] * SMALLEST_VARIANCE)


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


@wb.inlined
def _add_three_rows(
    Z: NDArray[Any], members: wb.IntArray, start: int, vectors: NDArray[Any], width: int, out: wb.FloatArray
) -> None:
    """out[k, at] += Z[members[at], start : start + width] . vectors[k], for up to three rows of ``out``."""
    last, three = len(members) - 1, (vectors[0, :width], vectors[1, :width], vectors[2, :width])
    for at in range(0, len(members), 4):
        j1, j2, j3 = members[min(at + 1, last)], members[min(at + 2, last)], members[min(at + 3, last)]
        found = dots((Z[members[at], start:], Z[j1, start:], Z[j2, start:], Z[j3, start:]), three)
        for row in range(3):
            for k in range(4):
                if row < len(out) and at + k <= last:
                    out[row, at + k] += found[4 * row + k]


@wb.subroutine
def _cox_products(
    Z: wb.FloatArray,
    cox: CoxWork,
    shared: SharedRows | None,
    chosen: wb.IntArray,
    curvature: wb.FloatArray,
) -> None:
    """Fill ``cox.products``. Shared rows are first read into it, one row further on."""
    if shared is not None:
        read_variables(shared, chosen, len(Z) - len(Z), len(curvature), cox.products[1:])
    for at, j in enumerate(chosen):
        z, product = Z[j] if shared is None else cox.products[at + 1], cox.products[at]
        hessian_times(cox.sets, cox.at_hessian, z, product)
        # Where the likelihood is monotone the product is a difference of nearly equal terms.
        for i in range(len(product)):
            product[i] += STEADYING * curvature[i] * z[i]


@wb.inlined
def _add_chunk(
    Z: NDArray[Any],
    places: wb.IntArray,
    origin: int,
    cox: CoxWork | None,
    curvature: wb.FloatArray,
    start: int,
    first: int,
    H: wb.FloatArray,
    spare: NDArray[Any],
) -> None:
    """Add the observations from ``start`` on, which Z has from ``origin``, to H's rows from ``first`` on."""
    for at in range(first, len(places), 3):
        stop = min(at + 3, len(places))
        for row in range(at, stop):
            out = spare[row - at]
            if cox is None:
                z = Z[places[row], origin:]
                for i in range(len(curvature)):
                    out[i] = curvature[i] * z[i]
            else:
                product = cox.products[row - first, start:]
                for i in range(len(curvature)):
                    out[i] = product[i]
        _add_three_rows(Z, places[:stop], origin, spare, len(curvature), H[at:stop])


@wb.subroutine
def extend_hessian(
    Z: wb.FloatArray,
    cox: CoxWork | None,
    shared: SharedRows | None,
    members: wb.IntArray,
    first: int,
    curvature: wb.FloatArray,
    H: wb.FloatArray,
    spare: wb.FloatArray,
) -> None:
    """Fill in the rows and columns of H from position ``first`` on.

    With shared rows, Z is scratch space for a chunk of them.
    """
    count, n, longest = len(members), len(curvature), CHUNK
    if shared is not None:
        hold(shared, members)
        rough = shared.rough[0] and pick_slots(shared, members)
        longest = shared.spare.shape[1] if rough else CHUNK
    for at in range(first, count):
        for other in range(count):
            H[at, other] = 0.0
    # Of equal lengths, since a short last one would cost nearly as much as the others.
    chunk = n // (n // longest + 1) + 1
    together = count if cox is None else len(cox.products) - 1
    if shared is not None and cox is not None and pick_slots(shared, members):
        # Until it is given up, the copy lies in the later rows of the products.
        together = min(together, PRODUCTS_AT_ONCE)
    for block in range(first, count, together):
        end = min(block + together, count)
        if cox is not None:
            _cox_products(Z, cox, shared, members[block:end], curvature)
        for start in range(0, n, chunk):
            part = curvature[start : start + chunk]
            if shared is None:
                _add_chunk(Z, members[:end], start, cox, part, start, block, H, spare)
            elif rough:
                pick_slots(shared, members)
                _add_chunk(
                    shared.single, shared.picked[:end], start, cox, part, start, block, H, shared.spare
                )
            else:
                read_variables(shared, members[:end], start, start + len(part), Z)
                _add_chunk(Z, shared.places[:end], end - end, cox, part, start, block, H, spare)
    for at in range(first, count):
        for other in range(at):
            H[other, at] = H[at, other]

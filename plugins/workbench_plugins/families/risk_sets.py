"""Cox's partial likelihood and its derivatives, each in O(n) on rows that were sorted once.

The rows go from the latest time to the earliest, so a risk set's total is a running sum. Each event's risk is
divided by a mixture of two such sums: that before the events at its time, and that after them. Breslow takes
the second alone. Efron gives it the share k / d for the k-th of d events.

Risks are relative to the largest in their risk set, so that no range of eta overflows or underflows. Usually
the largest of all will do, and a running sum then needs no multiplication, which would double its time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.families.exponential import exponentiate

ONE_SCALE_WITHIN = 20.0
"""Of eta, between the largest in the first risk set and in the last."""

# The rows of ``sums``, which is what the passes keep of one fit.
RISK = 0  # by position: the weight times exp(eta)
CARRY = 1  # by position: the factor that puts earlier positions' risks on its scale. Last, whether any does
EXPECTED = 2  # by position: the risk times the cumulative hazard
INVERSE = 3  # by event: one over what its risk is divided by
TOTALS = 4  # scratch: a sum over the positions before each
STEPS = 5  # scratch: what the events add for all positions before each
SUMS = 6


class RiskSets(NamedTuple):
    """Rows of weight 0, and rows censored before the first event, are in none."""

    order: NDArray[np.uint32]  # the row at each position; within a time, the events come last
    last: NDArray[np.uint32]  # by position: the last one of the first risk set that it is in
    weights: wb.FloatArray  # by position: its weight, negated if it is censored
    first_tied: NDArray[np.uint32]  # by event: where the events at its time start
    end_tied: NDArray[np.uint32]  # by event: where they end
    shares: wb.FloatArray  # by event: that of the second sum
    mean_weights: wb.FloatArray  # by event: that of the events at its time

    def events(self) -> wb.IntArray:
        """Their positions."""
        return (self.weights > 0).nonzero()[0]


def sorted_rows(time: wb.FloatArray, status: wb.FloatArray, weights: wb.FloatArray) -> NDArray[np.uint32]:
    """The ``order`` of their risk sets."""
    order = np.lexsort((status, -time))
    order = order[weights[order] > 0]
    return order[: status[order].nonzero()[0].max(initial=-1) + 1].astype(np.uint32)


def risk_sets(
    order: NDArray[np.uint32], time: wb.FloatArray, status: wb.FloatArray, weights: wb.FloatArray, efron: bool
) -> RiskSets:
    events = status[order].nonzero()[0]
    rising = -time[order[events]]
    earliest, latest = rising.searchsorted(rising), rising.searchsorted(rising, "right") - 1
    first_tied, end_tied = events[earliest].astype(np.uint32), (events[latest] + 1).astype(np.uint32)
    counts = latest - earliest + 1
    shares = (events - first_tied + 1) / counts if efron else np.ones(len(events))
    mean_weights = np.bincount(earliest, weights[order[events]])[earliest] / counts
    last = end_tied[events.searchsorted(np.arange(len(order)))] - np.uint32(1)
    return RiskSets(
        order, last, (weights * (2 * status - 1))[order], first_tied, end_tied, shares, mean_weights
    )


def new_sums(sets: RiskSets) -> wb.FloatArray:
    return np.empty((SUMS, len(sets.order) + 1))


@wb.subroutine
def _carried(total: float, carry: float, scaled: bool) -> float:
    return total * carry if scaled else total


@wb.subroutine
def sum_risks(sets: RiskSets, eta: wb.FloatArray, sums: wb.FloatArray, with_value: bool) -> float:
    """Fill ``sums``, but for what is expected. Returns, if asked, the loss less that of a perfect fit."""
    order, last, weights, first_tied, end_tied, shares, mean_weights = sets
    risk, carry, totals = sums[RISK, : len(order)], sums[CARRY], sums[TOTALS]
    top, value = -math.inf, 0.0
    for at in range(len(order)):
        risk[at] = eta[order[at]]
        totals[at] = top = max(top, risk[at])
    carry[-1] = scaled = len(order) > 0 and not top - totals[last[0]] < ONE_SCALE_WITHIN
    if scaled:
        top = -math.inf
        for at in range(len(order)):
            before, top = top, totals[last[at]]
            risk[at] -= top
            carry[at] = 1.0 if top == before else math.exp(before - top)
    else:
        for at in range(len(order)):
            risk[at], carry[at] = risk[at] - top, 1.0
    for at in range(len(order) if with_value else 0):
        value -= max(weights[at], 0.0) * risk[at]
    exponentiate(risk)
    totals[0] = total = 0.0
    for at in range(len(order)):
        risk[at] *= abs(weights[at])
        totals[at + 1] = total = _carried(total, carry[at], scaled) + risk[at]
    product, weight = 1.0, 0.0
    for event in range(len(shares)):
        first, end, share, each = first_tied[event], end_tied[event], shares[event], mean_weights[event]
        sums[INVERSE, event] = inverse = 1 / (
            (1 - share) * carry[first] * totals[first] + share * totals[end]
        )
        if with_value:
            # One logarithm serves a run of events of equal weight.
            if each != weight or not 1e-50 < product < 1e50:
                value, product, weight = value - weight * math.log(product), 1.0, each
            product *= inverse * share * each * (end - first)
    return value - weight * math.log(product)


@wb.subroutine
def _clear(steps: wb.FloatArray, out: wb.FloatArray) -> None:
    for at in range(len(steps)):
        steps[at] = 0.0
    for row in range(len(out)):
        out[row] = 0.0


@wb.subroutine
def differentiate(sets: RiskSets, sums: wb.FloatArray, residual: wb.FloatArray) -> None:
    """After ``sum_risks``: each row's weighted martingale residual."""
    order, _, weights, first_tied, end_tied, shares, mean_weights = sets
    carry, steps, hazard, scaled = sums[CARRY], sums[STEPS], 0.0, sums[CARRY, -1] > 0
    _clear(steps, residual)
    for event in range(len(shares)):
        first, share, step = first_tied[event], shares[event], mean_weights[event] * sums[INVERSE, event]
        steps[first] += (1 - share) * carry[first] * step
        steps[end_tied[event]] += share * step
    for at in range(len(order) - 1, -1, -1):
        hazard += steps[at + 1]
        sums[EXPECTED, at] = expected = sums[RISK, at] * hazard
        residual[order[at]] = max(weights[at], 0.0) - expected
        hazard = _carried(hazard, carry[at], scaled)


@wb.subroutine
def hessian_diagonal(sets: RiskSets, sums: wb.FloatArray, out: wb.FloatArray) -> None:
    """After ``differentiate``: the diagonal of the Hessian in eta."""
    order, _, _, first_tied, end_tied, shares, mean_weights = sets
    carry, steps, total, scaled = sums[CARRY], sums[STEPS], 0.0, sums[CARRY, -1] > 0
    _clear(steps, out)
    for event in range(len(shares)):
        first, share, step = first_tied[event], shares[event], mean_weights[event] * sums[INVERSE, event] ** 2
        steps[first] += (1 - share * share) * carry[first] * carry[first] * step
        steps[end_tied[event]] += share * share * step
    for at in range(len(order) - 1, -1, -1):
        total += steps[at + 1]
        out[order[at]] = sums[EXPECTED, at] - sums[RISK, at] * sums[RISK, at] * total
        total = _carried(total, carry[at] * carry[at], scaled)


@wb.subroutine
def hessian_times(sets: RiskSets, sums: wb.FloatArray, z: wb.FloatArray, out: wb.FloatArray) -> None:
    """After ``differentiate``: the Hessian in eta, times z."""
    order, _, _, first_tied, end_tied, shares, mean_weights = sets
    carry, totals, steps, scaled = sums[CARRY], sums[TOTALS], sums[STEPS], sums[CARRY, -1] > 0
    _clear(steps, out)
    totals[0] = total = 0.0
    for at in range(len(order)):
        totals[at + 1] = total = _carried(total, carry[at], scaled) + sums[RISK, at] * z[order[at]]
    for event in range(len(shares)):
        first, end, share, inverse = first_tied[event], end_tied[event], shares[event], sums[INVERSE, event]
        rest = (1 - share) * carry[first]
        step = mean_weights[event] * inverse * inverse * (rest * totals[first] + share * totals[end])
        steps[first] += rest * step
        steps[end] += share * step
    total = 0.0
    for at in range(len(order) - 1, -1, -1):
        total += steps[at + 1]
        out[order[at]] = sums[EXPECTED, at] * z[order[at]] - sums[RISK, at] * total
        total = _carried(total, carry[at], scaled)


@wb.kernel
def evaluate_fits(
    sets: RiskSets, sums: wb.FloatArray, etas: wb.FloatArray, order: int, out: wb.FloatArray
) -> None:
    """A row of ``out`` for each fit: at order 0 its value, at 1 its residuals, and at 2 its curvatures."""
    for fit in range(len(etas)):
        out[fit, 0] = sum_risks(sets, etas[fit], sums, order == 0)
        if order > 0:
            differentiate(sets, sums, out[fit])
        if order > 1:
            hessian_diagonal(sets, sums, out[fit])


@wb.kernel
def hessian_times_each(
    sets: RiskSets, sums: wb.FloatArray, vectors: wb.FloatArray, out: wb.FloatArray
) -> None:
    for j in range(len(vectors)):
        hessian_times(sets, sums, vectors[j], out[j])

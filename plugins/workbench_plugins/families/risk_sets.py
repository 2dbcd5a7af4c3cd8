"""Cox's partial likelihood and its derivatives, each in O(n) on rows that were sorted once.

The rows go from the latest time to the earliest, so a risk set's total is a running sum. Each event's risk is
divided by a mixture of two such sums: that before the events at its time, and that after them. Breslow takes
the second alone. Efron gives it the share k / d for the k-th of d events.

Risks are relative to the largest in their risk set, so that no range of eta overflows or underflows. Usually
the largest of all will do, and a running sum then needs no multiplication, which would double its time.

A running sum starts afresh at each stratum. With late entry nothing runs on, and ``range_sums`` gives the
same totals. Risks are then relative to the largest in their stratum.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.families.exponential import exponentiate
from workbench_plugins.families.range_sums import (
    NO_RANGES,
    RangeSums,
    highest_over_ranges,
    range_sums,
    sum_each_range,
    sum_over_ranges,
)

ONE_SCALE_WITHIN = 20.0
"""Of eta, between the largest in the first risk set and in the last."""
LOWEST_LATE = -300.0
"""With late entry, an eta further below the largest counts as this, so that no risk set's total is 0."""

# The rows of ``sums``, which is what the passes keep of one fit.
RISK = 0  # by position: the weight times exp(eta)
CARRY = 1  # by position: the factor that puts earlier positions' risks on its scale. Last, whether any does
EXPECTED = 2  # by position: the risk times the cumulative hazard. Before that, the largest eta so far
INVERSE = 3  # by event: one over what its risk is divided by
TOTALS = 4  # scratch: a sum over the positions before each
STEPS = 5  # scratch: what the events add for all positions before each
SUMS = 6


class RiskSets(NamedTuple):
    """Rows of weight 0, and rows that are at risk at no event, are in none."""

    order: NDArray[np.uint32]  # the row at each position; within a time, the events come last
    last: NDArray[np.uint32]  # by position: the last one that its scale takes account of
    weights: wb.FloatArray  # by position: its weight, negated if it is censored
    first_tied: NDArray[np.uint32]  # by event: the place in TOTALS of the sum before the events at its time
    end_tied: NDArray[np.uint32]  # by event: that of the sum after them
    shares: wb.FloatArray  # by event: that of the second sum
    mean_weights: wb.FloatArray  # by event: that of the events at its time
    tied_weights: wb.FloatArray  # by event: their total
    bounds: NDArray[np.uint32]  # the position at which each stratum starts, and then the end
    ranges: RangeSums  # with late entry, by position: the sums that it is in

    def events(self) -> wb.IntArray:
        """Their positions."""
        return (self.weights > 0).nonzero()[0]


class Timeline(NamedTuple):
    """The strata laid end to end on one scale. A row is at risk after its start, and until its stop."""

    stop: wb.FloatArray
    start: wb.FloatArray | None = None
    stratum: wb.IntArray | None = None

    @staticmethod
    def of(time: wb.FloatArray, entry: wb.FloatArray | None, strata: NDArray[Any] | None) -> "Timeline":
        if entry is None and strata is None:
            return Timeline(time)
        stratum = (
            np.zeros(len(time), np.intp) if strata is None else np.unique(strata, return_inverse=True)[1]
        )
        both = np.r_[time, np.full(len(time), -np.inf) if entry is None else entry]
        stop, start = np.unique(both, return_inverse=True)[1].reshape(2, -1) + float(len(both)) * stratum
        return Timeline(stop, start, stratum)


def sorted_rows(line: Timeline, status: wb.FloatArray, weights: wb.FloatArray) -> NDArray[np.uint32]:
    """The ``order`` of their risk sets."""
    order = np.lexsort((status, -line.stop))
    order = order[weights[order] > 0]
    if line.start is None:
        return order[: status[order].nonzero()[0].max(initial=-1) + 1].astype(np.uint32)
    rising = -line.stop[order[status[order] > 0]]
    meets_one = rising.searchsorted(-line.stop[order]) < rising.searchsorted(-line.start[order])
    return order[meets_one].astype(np.uint32)


def risk_sets(
    order: NDArray[np.uint32], line: Timeline, status: wb.FloatArray, weights: wb.FloatArray, efron: bool
) -> RiskSets:
    events = status[order].nonzero()[0]
    rising = -line.stop[order[events]]
    earliest, latest = rising.searchsorted(rising), rising.searchsorted(rising, "right") - 1
    first_tied, end_tied = events[earliest], events[latest] + 1
    counts = latest - earliest + 1
    shares = (events - first_tied + 1) / counts if efron else np.ones(len(events))
    tied_weights = np.bincount(earliest, weights[order[events]])[earliest].astype(float)
    next_event = events.searchsorted(np.arange(len(order)))
    last, bounds, ranges = end_tied[next_event] - 1, np.array([0, len(order)]), NO_RANGES
    if line.start is not None and line.stratum is not None and len(order):
        bounds = np.r_[0, np.diff(line.stratum[order]).nonzero()[0] + 1, len(order)]
        final_event = rising.searchsorted(-line.start[order]) - 1
        last_of_stratum = (bounds[1:] - 1).repeat(np.diff(bounds))
        if (events[final_event] < last_of_stratum).any():
            # Each time has a cell for the sum after its events, and one for that before them if it is used.
            has_two = (counts > 1) & efron
            end_tied = ((earliest == np.arange(len(events))) * (1 + has_two)).cumsum()
            first_tied, last = end_tied - has_two, last_of_stratum
            low = np.where(status[order] > 0, end_tied[next_event], first_tied[next_event])
            ranges = range_sums(low, end_tied[final_event])
    return RiskSets(
        order,
        last.astype(np.uint32),
        (weights * (2 * status - 1))[order],
        first_tied.astype(np.uint32),
        end_tied.astype(np.uint32),
        shares,
        tied_weights / counts,
        tied_weights,
        bounds.astype(np.uint32),
        ranges,
    )


def new_sums(sets: RiskSets) -> wb.FloatArray:
    return np.empty((SUMS, len(sets.order) + 1))


@wb.subroutine
def _carried(total: float, carry: float, scaled: bool) -> float:
    return total * carry if scaled else total


@wb.subroutine
def _rescaling(carry: wb.FloatArray, first: int, late: bool) -> float:
    """What puts the sum before some tied events on their scale."""
    return 1.0 if late else carry[first]


@wb.subroutine
def sum_risks(sets: RiskSets, eta: wb.FloatArray, sums: wb.FloatArray, with_value: bool) -> float:
    """Fill ``sums``, but for what is expected. Returns, if asked, the loss less that of a perfect fit."""
    order, last, weights, first_tied, end_tied, shares, mean_weights, tied_weights, bounds, ranges = sets
    risk, carry, totals, tops = sums[RISK, : len(order)], sums[CARRY], sums[TOTALS], sums[EXPECTED]
    top, value, late = 0.0, 0.0, len(ranges.results) > 0
    for stratum in range(len(bounds) - 1):
        top = -math.inf
        for at in range(bounds[stratum], bounds[stratum + 1]):
            risk[at] = eta[order[at]]
            tops[at] = top = max(top, risk[at])
    scaled = late or len(bounds) > 2 or (len(order) > 0 and not top - tops[last[0]] < ONE_SCALE_WITHIN)
    carry[-1] = scaled
    if late:
        for at in range(len(order)):
            risk[at], carry[at] = max(risk[at] - tops[last[at]], LOWEST_LATE), 0.0
    elif scaled:
        for stratum in range(len(bounds) - 1):
            top = -math.inf
            for at in range(bounds[stratum], bounds[stratum + 1]):
                before, top = top, tops[last[at]]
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
    if late:
        sum_over_ranges(ranges, totals)
    product, weight = 1.0, 0.0
    for event in range(len(shares)):
        first, end, share, each = first_tied[event], end_tied[event], shares[event], mean_weights[event]
        sums[INVERSE, event] = inverse = 1 / (
            (1 - share) * _rescaling(carry, first, late) * totals[first] + share * totals[end]
        )
        if with_value:
            # One logarithm serves a run of events of equal weight.
            if each != weight or not 1e-50 < product < 1e50:
                value, product, weight = value - weight * math.log(product), 1.0, each
            product *= inverse * share * tied_weights[event]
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
    order, _, weights, first_tied, end_tied, shares, mean_weights, _, _, ranges = sets
    carry, steps, hazard, scaled = sums[CARRY], sums[STEPS], 0.0, sums[CARRY, -1] > 0
    late = len(ranges.results) > 0
    _clear(steps, residual)
    for event in range(len(shares)):
        first, share, step = first_tied[event], shares[event], mean_weights[event] * sums[INVERSE, event]
        steps[first] += (1 - share) * _rescaling(carry, first, late) * step
        steps[end_tied[event]] += share * step
    if late:
        sum_each_range(ranges, steps)
    for at in range(len(order) - 1, -1, -1):
        hazard += steps[at + 1]
        sums[EXPECTED, at] = expected = sums[RISK, at] * hazard
        residual[order[at]] = max(weights[at], 0.0) - expected
        hazard = _carried(hazard, carry[at], scaled)


@wb.subroutine
def hessian_diagonal(sets: RiskSets, sums: wb.FloatArray, out: wb.FloatArray) -> None:
    """After ``differentiate``: the diagonal of the Hessian in eta."""
    order, _, _, first_tied, end_tied, shares, mean_weights, _, _, ranges = sets
    carry, steps, total, scaled = sums[CARRY], sums[STEPS], 0.0, sums[CARRY, -1] > 0
    late = len(ranges.results) > 0
    _clear(steps, out)
    for event in range(len(shares)):
        first, share, step = first_tied[event], shares[event], mean_weights[event] * sums[INVERSE, event] ** 2
        steps[first] += (1 - share * share) * _rescaling(carry, first, late) ** 2 * step
        steps[end_tied[event]] += share * share * step
    if late:
        sum_each_range(ranges, steps)
    for at in range(len(order) - 1, -1, -1):
        total += steps[at + 1]
        out[order[at]] = sums[EXPECTED, at] - sums[RISK, at] * sums[RISK, at] * total
        total = _carried(total, carry[at] * carry[at], scaled)


@wb.subroutine
def hessian_times(sets: RiskSets, sums: wb.FloatArray, z: wb.FloatArray, out: wb.FloatArray) -> None:
    """After ``differentiate``: the Hessian in eta, times z."""
    order, _, _, first_tied, end_tied, shares, mean_weights, _, _, ranges = sets
    carry, totals, steps, scaled = sums[CARRY], sums[TOTALS], sums[STEPS], sums[CARRY, -1] > 0
    late = len(ranges.results) > 0
    _clear(steps, out)
    totals[0] = total = 0.0
    for at in range(len(order)):
        totals[at + 1] = total = _carried(total, carry[at], scaled) + sums[RISK, at] * z[order[at]]
    if late:
        sum_over_ranges(ranges, totals)
    for event in range(len(shares)):
        first, end, share, inverse = first_tied[event], end_tied[event], shares[event], sums[INVERSE, event]
        rest = (1 - share) * _rescaling(carry, first, late)
        step = mean_weights[event] * inverse * inverse * (rest * totals[first] + share * totals[end])
        steps[first] += rest * step
        steps[end] += share * step
    if late:
        sum_each_range(ranges, steps)
    total = 0.0
    for at in range(len(order) - 1, -1, -1):
        total += steps[at + 1]
        out[order[at]] = sums[EXPECTED, at] * z[order[at]] - sums[RISK, at] * total
        total = _carried(total, carry[at], scaled)


def log_hazards(sets: RiskSets, sums: wb.FloatArray) -> wb.FloatArray:
    """After ``sum_risks`` alone: the log of what each event adds to the cumulative hazard at eta = 0."""
    scale_of = sets.last[sets.events()] if sums[CARRY, -1] else len(sets.order) - 1
    return np.asarray(
        np.log(sets.mean_weights * sums[INVERSE, : len(sets.shares)]) - sums[EXPECTED, scale_of]
    )


def highest_at_risk(sets: RiskSets, cells: wb.FloatArray) -> wb.FloatArray:
    """For each event, the highest of each column among the rows at risk. ``cells`` are by position."""
    if len(sets.ranges.results):
        return highest_over_ranges(sets.ranges, cells)[sets.end_tied]
    strata = np.split(cells, sets.bounds[1:-1])
    return np.concatenate([np.maximum.accumulate(each) for each in strata])[sets.end_tied - 1]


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

"""Cox's partial likelihood and its derivatives, each in one pass over rows that were sorted once.

The rows go from the latest time to the earliest, so each risk set is the one before it and a few more rows.
At an event time, the risk set has the ``events`` at that time and the ``others``. Breslow divides each
event's risk by ``others + events``. Efron divides the k-th of d by ``others + (k / d) events``.

Risks are relative to the largest in their risk set, so that no range of eta overflows or underflows.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb


class RiskSets(NamedTuple):
    """Rows of weight 0, and rows censored before the first event, are in none."""

    order: wb.IntArray  # the row at each position; within a time, the events come last
    weights: wb.FloatArray  # by position
    event: wb.FloatArray  # by position: 1 or 0
    last: wb.IntArray  # by position: the last one of the first risk set that it is in
    bounds: wb.IntArray  # by event time: the positions of its first new row and first event, and its end
    efron: bool


class Sums(NamedTuple):
    """What the passes keep of one fit."""

    risk: wb.FloatArray  # by position: the weight times exp(eta)
    expected: wb.FloatArray  # by position: the risk times the cumulative hazard
    carry: wb.FloatArray  # by event time: the factor that puts earlier positions' risks on its scale
    hazard: wb.FloatArray  # by event time: its step for the others, and for the events
    squares: wb.FloatArray  # by event time: the same with squared denominators, for each of the three pairs


def risk_sets(time: wb.FloatArray, status: wb.FloatArray, weights: wb.FloatArray, efron: bool) -> RiskSets:
    order = np.lexsort((status, -time))
    order = order[weights[order] > 0]
    events = status[order].nonzero()[0]
    times, changes = time[order[events]], np.ones(len(events) + 1, dtype=bool)
    changes[1:-1] = times[1:] != times[:-1]
    bounds = np.zeros((np.count_nonzero(changes) - 1, 3), dtype=np.intp)
    bounds[:, 1], bounds[:, 2] = events[changes[:-1]], events[changes[1:]] + 1
    bounds[1:, 0] = bounds[:-1, 2]
    order = order[: bounds[:, 2].max(initial=0)]
    last = np.repeat(bounds[:, 2] - 1, bounds[:, 2] - bounds[:, 0])
    return RiskSets(order, weights[order], status[order], last, bounds, efron)


def new_sums(sets: RiskSets) -> Sums:
    rows, times = len(sets.order), len(sets.bounds)
    return Sums(np.empty(rows), np.empty(rows), np.empty(times), np.empty((times, 2)), np.empty((times, 3)))


@wb.subroutine
def sum_risks(sets: RiskSets, eta: wb.FloatArray, sums: Sums, with_value: bool) -> float:
    """Fill ``sums``, but for ``expected``. Returns, if asked, the loss less that of a perfect fit."""
    # A processor cannot predict which rows are events, so that enters as a factor and not as a branch.
    top, value, largest = -math.inf, 0.0, sums.expected
    for at in range(len(sets.order)):
        sums.risk[at] = eta[sets.order[at]]
        largest[at] = top = max(top, sums.risk[at])
    for at in range(len(sets.order)):
        below = largest[sets.last[at]] - sums.risk[at]
        sums.risk[at] = sets.weights[at] * math.exp(-below)
        value += sets.event[at] * sets.weights[at] * below
    top, others = -math.inf, 0.0
    for time in range(len(sets.bounds)):
        start, first, end = sets.bounds[time, 0], sets.bounds[time, 1], sets.bounds[time, 2]
        before, top = top, largest[end - 1]
        sums.carry[time] = 1.0 if top == before else math.exp(before - top)
        others *= sums.carry[time]
        events = weight = 0.0
        for at in range(start, end):
            others += (1 - sets.event[at]) * sums.risk[at]
            events += sets.event[at] * sums.risk[at]
            weight += sets.event[at] * sets.weights[at]
        steps = end - first if sets.efron else 1
        fraction = 1.0 if steps == 1 else 1 / steps
        each = weight * fraction
        of_others = of_events = both_others = mixed = both_events = 0.0
        for step in range(steps):
            share = (step + 1) * fraction
            inverse = 1 / (others + share * events)
            of_others += inverse
            of_events += inverse * share
            both_others += inverse * inverse
            mixed += inverse * inverse * share
            both_events += (inverse * share) ** 2
            if with_value:
                value -= each * math.log(inverse * share * weight)
        sums.hazard[time, 0], sums.hazard[time, 1] = each * of_others, each * of_events
        sums.squares[time, 0], sums.squares[time, 1] = each * both_others, each * mixed
        sums.squares[time, 2] = each * both_events
        others += events
    return value


@wb.subroutine
def differentiate(sets: RiskSets, sums: Sums, residual: wb.FloatArray, curvature: wb.FloatArray) -> None:
    """After ``sum_risks``: each row's weighted martingale residual, and the Hessian's diagonal."""
    for row in range(len(residual)):
        residual[row] = curvature[row] = 0.0
    hazard = square = 0.0
    for time in range(len(sets.bounds) - 1, -1, -1):
        for at in range(sets.bounds[time, 0], sets.bounds[time, 2]):
            event, risk = int(at >= sets.bounds[time, 1]), sums.risk[at]
            sums.expected[at] = expected = risk * (hazard + sums.hazard[time, event])
            residual[sets.order[at]] = event * sets.weights[at] - expected
            curvature[sets.order[at]] = expected - risk * risk * (square + sums.squares[time, 2 * event])
        hazard = (hazard + sums.hazard[time, 0]) * sums.carry[time]
        square = (square + sums.squares[time, 0]) * sums.carry[time] ** 2


@wb.subroutine
def hessian_times(sets: RiskSets, sums: Sums, z: wb.FloatArray, out: wb.FloatArray) -> None:
    """After ``differentiate``: the Hessian in eta, times z. It overwrites ``sums.hazard``."""
    for row in range(len(out)):
        out[row] = 0.0
    others, change = 0.0, sums.hazard
    for time in range(len(sets.bounds)):
        others *= sums.carry[time]
        events = 0.0
        for at in range(sets.bounds[time, 0], sets.bounds[time, 1]):
            others += sums.risk[at] * z[sets.order[at]]
        for at in range(sets.bounds[time, 1], sets.bounds[time, 2]):
            events += sums.risk[at] * z[sets.order[at]]
        change[time, 0] = sums.squares[time, 0] * others + sums.squares[time, 1] * events
        change[time, 1] = sums.squares[time, 1] * others + sums.squares[time, 2] * events
        others += events
    total = 0.0
    for time in range(len(sets.bounds) - 1, -1, -1):
        for at in range(sets.bounds[time, 0], sets.bounds[time, 2]):
            row, event = sets.order[at], int(at >= sets.bounds[time, 1])
            out[row] = sums.expected[at] * z[row] - sums.risk[at] * (total + change[time, event])
        total = (total + change[time, 0]) * sums.carry[time]


@wb.kernel
def evaluate_fits(
    sets: RiskSets, sums: Sums, etas: wb.FloatArray, values: wb.FloatArray, derivatives: wb.FloatArray
) -> None:
    """Fill ``values``, or the residuals and curvatures in ``derivatives``: whichever is not empty."""
    for fit in range(len(etas)):
        value = sum_risks(sets, etas[fit], sums, len(values) > 0)
        if len(values):
            values[fit] = value
        else:
            differentiate(sets, sums, derivatives[0, fit], derivatives[1, fit])


@wb.kernel
def hessian_times_each(sets: RiskSets, sums: Sums, vectors: wb.FloatArray, out: wb.FloatArray) -> None:
    for j in range(len(vectors)):
        hessian_times(sets, sums, vectors[j], out[j])

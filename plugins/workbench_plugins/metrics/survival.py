"""How well the fit orders the survival times of new rows."""

from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.families.risk_sets import Timeline
from workbench_plugins.metrics.prediction import HeldOutMetric


@dataclass(frozen=True)
class Concordance(HeldOutMetric):
    """Harrell's C: the chance that, of two test rows whose order is known, the riskier has its event first.

    Equal risks count half. A row that is censored at the time of an event outlived it. An event is compared
    only with the rows of its stratum that are under observation at the time.
    """

    name = "concordance"
    title = "concordance"
    bounds = (0, 1)
    better = "higher"
    families = frozenset({"cox"})

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float | None:
        assert test.status is not None
        line = Timeline.of(test.y, test.entry, test.strata)
        weights = np.ones(test.n) if test.weights is None else test.weights
        order = np.lexsort((test.status, -line.stop))
        order = order[weights[order] > 0]
        start = np.full(len(order), -np.inf) if line.start is None else line.start[order]
        rank = np.unique(eta[order], return_inverse=True)[1]
        agreeing, pairs = _count_pairs(
            start, line.stop[order], test.status[order], rank, weights[order], (-start).argsort(kind="stable")
        )
        return min(max(agreeing / pairs, 0.0), 1.0) if pairs else None


@wb.kernel
def _count_pairs(
    start: wb.FloatArray,
    stop: wb.FloatArray,
    status: wb.FloatArray,
    rank: wb.IntArray,
    weights: wb.FloatArray,
    by_start: wb.IntArray,
) -> tuple[float, float]:
    """The latest rows come first. A Fenwick tree holds, by rank of risk, those seen to outlive row i."""
    tree, at_rank = np.zeros(len(stop) + 1), np.zeros(len(stop))
    agreeing, pairs, outlived, added, removed = 0.0, 0.0, 0.0, 0, 0
    for i in range(len(stop)):
        if not status[i]:
            continue
        while True:
            if stop[added] > stop[i] or not status[added]:
                row, weight, added = added, weights[added], added + 1
            elif start[by_start[removed]] >= stop[i]:
                row, weight, removed = by_start[removed], -weights[by_start[removed]], removed + 1
            else:
                break
            outlived += weight
            at_rank[rank[row]] += weight
            node = rank[row] + 1
            while node < len(tree):
                tree[node] += weight
                node += node & -node
        if added == removed:
            continue
        lower, node = at_rank[rank[i]] / 2, rank[i]
        while node > 0:
            lower += tree[node]
            node -= node & -node
        agreeing += weights[i] * lower
        pairs += weights[i] * outlived
    return agreeing, pairs

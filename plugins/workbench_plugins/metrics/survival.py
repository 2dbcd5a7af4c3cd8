"""How well the fit orders the survival times of new rows."""

from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.metrics.prediction import HeldOutMetric


@dataclass(frozen=True)
class Concordance(HeldOutMetric):
    """Harrell's C: the chance that, of two test rows whose order is known, the riskier has its event first.

    Equal risks count half. A row that is censored at the time of an event outlived it.
    """

    name = "concordance"
    title = "concordance"
    bounds = (0, 1)
    better = "higher"
    families = frozenset({"cox"})

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float | None:
        assert test.status is not None
        order = np.lexsort((test.status, -test.y))
        rank = np.unique(eta, return_inverse=True)[1]
        weights = np.ones(test.n) if test.weights is None else test.weights
        agreeing, pairs = _count_pairs(test.y[order], test.status[order], rank[order], weights[order])
        return min(agreeing / pairs, 1.0) if pairs else None


@wb.kernel
def _count_pairs(
    time: wb.FloatArray, status: wb.FloatArray, rank: wb.IntArray, weights: wb.FloatArray
) -> tuple[float, float]:
    """The latest rows come first. A Fenwick tree holds, by rank of risk, those that outlived row i."""
    tree, at_rank = np.zeros(len(time) + 1), np.zeros(len(time))
    agreeing, pairs, outlived, added = 0.0, 0.0, 0.0, 0
    for i in range(len(time)):
        if not status[i]:
            continue
        while time[added] > time[i] or not status[added]:
            outlived += weights[added]
            at_rank[rank[added]] += weights[added]
            node = rank[added] + 1
            while node < len(tree):
                tree[node] += weights[added]
                node += node & -node
            added += 1
        lower, node = at_rank[rank[i]] / 2, rank[i]
        while node > 0:
            lower += tree[node]
            node -= node & -node
        agreeing += weights[i] * lower
        pairs += weights[i] * outlived
    return agreeing, pairs

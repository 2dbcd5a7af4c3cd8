"""How good a method's own intervals are. Undefined for a method that gives none."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

import workbench as wb


@dataclass(frozen=True)
class IntervalMetric(wb.Metric):
    """Implement ``of``."""

    measures = "inference"
    needs = frozenset({"truth", "path"})
    among: Literal["all", "true", "null", "selected"] = "all"

    def of(
        self, lower: wb.FloatArray, upper: wb.FloatArray, beta: wb.FloatArray, missed: int
    ) -> float | None:
        """From the intervals that it gives, and how many true variables it left out without one."""
        raise NotImplementedError

    def reads_path(self, fit: wb.Fit) -> bool:
        # Naive intervals are not stored.
        return fit.intervals is None

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        truth = replicate.truth
        assert truth is not None
        if not truth.is_estimand or (intervals := fit.intervals) is None:
            return None
        every = np.arange(len(truth.beta))
        is_true, is_selected = np.isin(every, truth.support), np.isin(every, fit.support)
        kinds = {"all": every >= 0, "true": is_true, "null": ~is_true, "selected": is_selected}
        counted = kinds[self.among]
        has_one = ~np.isnan(intervals).any(axis=1)
        lower, upper = intervals[counted & has_one].T
        missed = int((counted & is_true & ~is_selected & ~has_one).sum())
        return self.of(lower, upper, truth.beta[counted & has_one], missed)


@dataclass(frozen=True)
class Coverage(IntervalMetric):
    """The share of the method's intervals that hold their true coefficient.

    A true variable that is left out with no interval counts as a miss. A noise variable that is left out
    does not count, or a sparse method would score nearly 1 whatever its intervals.
    """

    name = "coverage"
    title = "coverage"
    side = "error"
    bounds = (0, 1)
    better = "higher"

    def of(
        self, lower: wb.FloatArray, upper: wb.FloatArray, beta: wb.FloatArray, missed: int
    ) -> float | None:
        count = len(beta) + missed
        return float(((lower <= beta) & (beta <= upper)).sum() / count) if count else None


@dataclass(frozen=True)
class IntervalLength(IntervalMetric):
    """The mean length of the method's intervals; undefined if one is infinite."""

    name = "interval_length"
    title = "interval length"
    side = "power"
    bounds = (0, None)
    better = "lower"

    def of(
        self, lower: wb.FloatArray, upper: wb.FloatArray, beta: wb.FloatArray, missed: int
    ) -> float | None:
        return float((upper - lower).mean()) if len(beta) and np.isfinite([lower, upper]).all() else None

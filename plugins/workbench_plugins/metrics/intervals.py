"""How good a method's own intervals are. Undefined for a method that gives none."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

import workbench as wb


@dataclass(frozen=True)
class IntervalMetric(wb.Metric):
    """Implement ``of``. Variables that the method gives no interval for are left out."""

    measures = "inference"
    needs = frozenset({"truth"})
    among: Literal["all", "true", "null"] = "all"

    def of(self, lower: wb.FloatArray, upper: wb.FloatArray, beta: wb.FloatArray) -> float | None:
        raise NotImplementedError

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        truth = replicate.truth
        assert truth is not None
        if fit.intervals is None:
            return None
        counted = ~np.isnan(fit.intervals).any(axis=1)
        if self.among != "all":
            counted &= np.isin(np.arange(len(truth.beta)), truth.support, invert=self.among == "null")
        lower, upper = fit.intervals[counted].T
        return self.of(lower, upper, truth.beta[counted]) if counted.any() else None


@dataclass(frozen=True)
class Coverage(IntervalMetric):
    """The share of the method's intervals that hold their true coefficient: of all, true or null ones."""

    name = "coverage"
    title = "coverage"
    side = "error"
    bounds = (0, 1)
    better = "higher"

    def of(self, lower: wb.FloatArray, upper: wb.FloatArray, beta: wb.FloatArray) -> float:
        return float(((lower <= beta) & (beta <= upper)).mean())


@dataclass(frozen=True)
class IntervalLength(IntervalMetric):
    """The mean length of the method's intervals, for all, true or null variables; undefined if infinite."""

    name = "interval_length"
    title = "interval length"
    side = "power"
    bounds = (0, None)
    better = "lower"

    def of(self, lower: wb.FloatArray, upper: wb.FloatArray, beta: wb.FloatArray) -> float | None:
        return float((upper - lower).mean()) if np.isfinite([lower, upper]).all() else None

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import compress, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.families.risk_sets import (
    RiskSets,
    Timeline,
    evaluate_fits,
    hessian_times_each,
    highest_at_risk,
    log_hazards,
    new_sums,
    risk_sets,
    sorted_rows,
)

FEW_EVENTS = 8
MOST_NAMED = 5
WIDEST_ETA = 25.0
SMALLEST_CURVATURE, ALONE_AT_RISK = 1e-14, 1e-8
# Simulated times stay within what a Data accepts.
LARGEST_ETA = 300.0
KEEP_SETS_UP_TO = 1000
CELLS_AT_ONCE = 40_000


@dataclass(frozen=True)
class Cox(wb.Loss):
    """A survival time with a status, fitted by Cox's proportional hazards model.

    ``ties`` names the approximation for events at the same time: Efron's, as in R's coxph, or Breslow's.
    """

    name = "cox"
    link_name = "log"
    ratio_name = "hazard ratio"
    has_intercept = False
    is_censored = True
    default_order = 30
    ties: Literal["efron", "breslow"] = "efron"

    def bind(
        self,
        y: wb.FloatArray,
        weights: wb.FloatArray,
        status: wb.FloatArray | None,
        offset: wb.FloatArray | None,
        entry: wb.FloatArray | None = None,
        strata: NDArray[Any] | None = None,
    ) -> "PartialLikelihood":
        assert status is not None
        return PartialLikelihood(self, y, weights, status, offset, entry, strata)

    def survival(self, eta: wb.FloatArray, levels: wb.FloatArray) -> wb.FloatArray:
        """A baseline's level is the logarithm of its cumulative hazard."""
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(eta + levels))

    def default_metrics(self, truth: wb.Truth | None) -> tuple[str, ...]:
        held_out = ("concordance", "deviance")
        if truth is None:
            return held_out
        # Where cells are missing or mismeasured, the slopes nearest to the truth need not predict best.
        return ("model_error", *held_out) if truth.is_whole else (*held_out, "model_error")

    def sample_censored(
        self, eta: wb.FloatArray, censoring: float, rng: np.random.Generator
    ) -> tuple[wb.FloatArray, wb.FloatArray]:
        """Exponential times of rate exp(eta), censored by exponential times of one rate for all rows."""
        from scipy.optimize import brentq
        from scipy.special import expit, logit

        if np.abs(eta).max() > LARGEST_ETA:
            raise wb.UsageError(
                f"a log hazard of {np.abs(eta).max():.3g} is too large to draw: use smaller effects"
            )
        time = rng.exponential(np.exp(-eta))
        if not censoring:
            return time, np.ones(len(eta))
        low, high = eta.min() + logit(censoring) - 1, eta.max() + logit(censoring) + 1
        log_rate = brentq(lambda level: expit(level - eta).mean() - censoring, low, high)
        last_seen = rng.exponential(np.exp(-log_rate), len(eta))
        return np.minimum(time, last_seen), (time <= last_seen).astype(float)

    def refuses(self, y: wb.FloatArray) -> str | None:
        if y.min() < 0:
            return f"a survival time is 0 or more, but row {y.argmin()} has {y.min():g}"
        return None


@lru_cache(maxsize=2)
def _recent_sets(make: Callable[[], RiskSets]) -> RiskSets:
    """Folds of many rows keep only their sorted order, since just one and the whole are in use at a time."""
    return make()


class PartialLikelihood(wb.BoundLoss):
    """Minus the log partial likelihood over n, less that of a perfect fit."""

    scores_rows_alone = False

    def __init__(
        self,
        family: Cox,
        y: wb.FloatArray,
        weights: wb.FloatArray,
        status: wb.FloatArray,
        offset: wb.FloatArray | None,
        entry: wb.FloatArray | None,
        strata: NDArray[Any] | None,
    ) -> None:
        super().__init__(family, y, weights, offset)
        self._strata, self._line = strata, Timeline.of(y, entry, strata)
        order = sorted_rows(self._line, status, weights)
        self._event_count = int(np.count_nonzero(status[order]))
        self._make_sets = partial(risk_sets, order, self._line, status, weights, family.ties == "efron")
        self._sets = self._make_sets() if len(order) <= KEEP_SETS_UP_TO else None

    @property
    def sets(self) -> RiskSets:
        return self._sets or _recent_sets(self._make_sets)

    @property
    def sample_size(self) -> int:
        return max(self._event_count, 1)

    def _derivative(self, eta: wb.FloatArray, order: int, sums: wb.FloatArray) -> wb.FloatArray:
        fits = np.ascontiguousarray(self.with_offset(eta), dtype=float).reshape(-1, len(self.y))
        out = np.empty(fits.shape if order else (len(fits), 1))
        # numba would compile the kernel again for a read-only array.
        evaluate_fits(self.sets, sums, fits if fits.flags.writeable else fits.copy(), order, out)
        return out.reshape(eta.shape if order else eta.shape[:-1])

    def value(self, eta: wb.FloatArray) -> wb.FloatArray:
        return np.maximum(self._derivative(eta, 0, new_sums(self.sets)), 0)

    def deviance(self, eta: wb.FloatArray) -> wb.FloatArray:
        return 2 * self.value(eta)

    def _per_weight(self, eta: wb.FloatArray, order: int) -> wb.FloatArray:
        weighted = self._derivative(eta, order, new_sums(self.sets))
        return np.divide(weighted, np.where(self.weights > 0, self.weights, 1.0), out=weighted)

    def neg_gradient(self, eta: wb.FloatArray) -> wb.FloatArray:
        return self._per_weight(eta, 1)

    def curvature(self, eta: wb.FloatArray) -> wb.FloatArray:
        return self._per_weight(eta, 2)

    def _times_hessian(self, eta: wb.FloatArray, design: wb.FloatArray) -> wb.FloatArray:
        """A row for each column."""
        sums, columns = new_sums(self.sets), np.require(design.T, float, ["C", "W"])
        products = np.empty(columns.shape)
        self._derivative(eta, 1, sums)
        hessian_times_each(self.sets, sums, columns, products)
        products += SMALLEST_CURVATURE * self.weights * columns
        return products

    def hessian(self, eta: wb.FloatArray, design: wb.FloatArray) -> wb.FloatArray:
        return self._times_hessian(eta, design) @ design

    def contrasts(self, eta: wb.FloatArray, design: wb.FloatArray) -> wb.FloatArray:
        if self._line.start is None:
            return design
        curvature = self.curvature(eta)
        informs = (curvature > ALONE_AT_RISK) & (self.weights > 0)
        return (self._times_hessian(eta, design) / np.where(informs, self.weights * curvature, np.inf)).T

    def baselines(self, eta: wb.FloatArray) -> tuple[wb.Baseline, ...]:
        """Breslow's estimate, with Efron's shares at ties if the fit has them, as in R's survfit."""
        sets, sums = self.sets, new_sums(self.sets)
        self._derivative(eta, 0, sums)
        events, steps = sets.order[sets.events()][::-1], log_hazards(sets, sums)[::-1]
        stratum = np.zeros(len(self.y), np.intp) if self._line.stratum is None else self._line.stratum
        labels = [None] if self._strata is None else np.unique(self._strata).tolist()
        ends = np.full(len(labels), -np.inf)
        np.maximum.at(ends, stratum, np.where(self.weights > 0, self.y, -np.inf))
        bounds, found = stratum[events].searchsorted(np.arange(len(labels) + 1)), []
        for label, end, (first, last) in zip(labels, ends.tolist(), pairwise(bounds), strict=True):
            times, levels = self.y[events[first:last]], np.logaddexp.accumulate(steps[first:last])
            is_last = times < np.append(times[1:], np.inf)
            if end > -np.inf:
                found.append(wb.Baseline(label, times[is_last].tolist(), levels[is_last].tolist(), end))
        return tuple(found)

    takes_sparse = True

    def notices(self, eta: wb.FloatArray, design: wb.FloatArray, names: Sequence[str]) -> list[str]:
        notices = []
        if 0 < self._event_count < FEW_EVENTS:
            notices.append(
                f"There are fewer than {FEW_EVENTS} events, so tuning and selection are unreliable."
            )
        if not (self._event_count and names):
            return notices
        bounded = "so only the penalty or the stopping rule bounds"
        step = CELLS_AT_ONCE // len(eta) + 1
        parts = (wb.dense(design[:, first : first + step]) for first in range(0, len(names), step))
        alone = list(compress(names, np.concatenate([self._orders_the_events(part) for part in parts])))
        if alone:
            shown = ", ".join(alone[:MOST_NAMED]) + (" and others" if len(alone) > MOST_NAMED else "")
            notices.append(
                f"The likelihood is monotone in {shown}: every event has the highest value among the rows at "
                f"risk, or every event the lowest, {bounded} the coefficient."
            )
        elif self._orders_the_events(eta[:, None])[0]:
            notices.append(
                f"The likelihood is monotone: the selected columns put the events in order, {bounded} the "
                "coefficients."
            )
        elif np.ptp(eta[self.sets.order]) > WIDEST_ETA:
            notices.append(
                "Some fitted hazards differ by a factor above 10^10: the likelihood may have no maximum."
            )
        return notices

    def _orders_the_events(self, design: wb.FloatArray) -> wb.BoolArray:
        """For each column, whether it varies and every event is at the same extreme of its risk set."""
        sets = self.sets
        cells, events = design[sets.order], sets.events()
        highest, lowest = ((x[events] == highest_at_risk(sets, x)).all(axis=0) for x in (cells, -cells))
        return np.asarray(highest != lowest)

"""How close predicted probabilities are to what happened."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.families.kaplan_meier import KaplanMeier
from workbench_plugins.metrics.prediction import HeldOutMetric

NOBODY = 1e-12


@dataclass(frozen=True)
class Brier(HeldOutMetric):
    """The Brier score: mean squared difference between predicted probability and outcome on test rows.

    For survival times, the outcome is surviving beyond the time ``at``. Rows whose outcome is known are
    weighted by one over their chance of not being censored, which the test rows estimate (Graf et al.).
    """

    name = "brier"
    title = "Brier score"
    bounds = (0, 1)
    better = "lower"
    stream_parameters = frozenset()
    at: Annotated[float, wb.Range(ge=0)] | None = None

    @property
    def families(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"binomial", "cox"} if self.at is None else {"cox"})

    def unsupported(self, features: frozenset[str]) -> str | None:
        if "entry" in features:
            return "brier's censoring weights are for rows that are followed from time 0, with no late entry"
        if "status" in features and self.at is None:
            return "for survival times brier needs a time, as in brier(at=365)"
        return super().unsupported(features)

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float | None:
        return float(np.average(np.square(test.y - test.family.mean(eta)), weights=test.weights))

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        train, test = replicate.train, replicate.test
        assert test is not None
        if test.status is None:
            return super().score(fit, replicate)
        if self.at is None or self.at > train.y.max():
            return None
        if not fit.baselines:
            # A candidate that a tuner tries has none.
            fit = replace(fit, baselines=train.loss.baselines(fit.eta(train.X)))
        scored = test.loss.weights > 0
        if test.strata is not None:
            scored &= np.isin(test.strata, np.array([each.stratum for each in fit.baselines]))
        if not scored.any() or (known := _known_outcomes(test := test.subset(scored), self.at)) is None:
            return None
        predicted = fit.survival(
            train.filled(test), self.at, strata=test.strata, offset=test.offset, extend=True
        )
        survived, weights = known
        return float(np.average(np.square(survived - predicted[:, 0]), weights=weights))


def _known_outcomes(test: wb.Data, at: float) -> tuple[wb.BoolArray, wb.FloatArray] | None:
    """Who survived, and each row's weight; None if follow-up ends too soon.

    The inverse chances of not being censored are the masses that Kaplan and Meier's estimate gives the rows.
    """
    assert test.status is not None
    event, weights = test.status > 0, test.loss.weights
    curve = KaplanMeier(test.y, event, np.full(test.n, -np.inf), weights)
    times, shares, _ = curve.steps()
    masses = weights * shares[times.searchsorted(test.y)] / curve.at_risk(test.y) * (event & (test.y <= at))
    # Where follow-up ends at exactly this time, those who were censored then are the survivors.
    survived = test.y > at if test.y.max() > at else (test.y == at) & ~event
    left = shares[times.searchsorted(at, "right")]
    if not survived.any():
        return (survived, masses) if left < NOBODY else None
    return survived, masses + survived * weights * left / weights[survived].sum()

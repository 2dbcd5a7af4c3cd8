from dataclasses import dataclass

import numpy as np

import workbench as wb

EDGE = 1e-9
# A wild extrapolation must give a large loss, not an overflow.
LARGEST_ETA = 300.0
HUGE_COUNT = 1e6
LARGEST_MEAN_TO_SAMPLE = 1e18
CERTAIN = 2.5
"""Standard errors."""
OVERDISPERSED = (
    "The counts vary far more around this fit than Poisson counts do. Unless it misses strong effects, "
    "the family negative_binomial suits them better."
)


@dataclass(frozen=True)
class LogLinear(wb.Family):
    """A family with a log link."""

    link_name = "log"

    def mean(self, eta: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.exp(np.minimum(eta, LARGEST_ETA)))

    def link(self, mean: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.log(np.where(mean > 0, mean, EDGE)))

    def variance(self, mean: wb.FloatArray) -> wb.FloatArray:
        return mean


@dataclass(frozen=True)
class Poisson(LogLinear):
    """A count outcome, fitted by log-linear regression."""

    name = "poisson"
    stream_parameters = frozenset()
    ratio_name = "rate ratio"
    default_order = 25

    def deviance(self, y: wb.FloatArray, eta: wb.FloatArray) -> wb.FloatArray:
        # Written in the log of mean over y, so that huge counts do not cancel.
        excess = np.minimum(eta, LARGEST_ETA) - np.log(np.where(y > 0, y, 1.0))
        return 2 * np.where(y > 0, y * (np.expm1(excess) - excess), self.mean(eta))

    def sample(self, eta: wb.FloatArray, rng: np.random.Generator) -> wb.FloatArray:
        mean = self.mean(eta)
        if mean.max(initial=0) > LARGEST_MEAN_TO_SAMPLE:
            raise wb.UsageError(
                f"a Poisson mean of {mean.max():.3g} is too large to draw: use smaller effects"
            )
        return rng.poisson(mean).astype(float)

    def refuses(self, y: wb.FloatArray) -> str | None:
        if y.min() < 0:
            return f"a Poisson outcome is 0 or more, but row {y.argmin()} has {y.min():g}"
        return None

    def notices(self, y: wb.FloatArray, eta: wb.FloatArray) -> list[str]:
        if y.max() > HUGE_COUNT:
            return [
                "Some counts exceed a million: the largest dominate a Poisson fit. Consider their logarithm."
            ]
        return [OVERDISPERSED] if _is_overdispersed(y, self.mean(eta)) else []


def _is_overdispersed(y: wb.FloatArray, mean: wb.FloatArray) -> bool:
    """Whether the variance of whole numbers is over twice their mean, and over the mean beyond doubt."""
    # Cameron and Trivedi's statistic, which has mean 0 for Poisson counts.
    excess = (np.square(y - mean) - y) / np.maximum(mean, 0.1)
    beyond_doubt = excess.mean() * np.sqrt(len(y)) > CERTAIN * excess.std()
    return bool(excess.mean() > 1 and beyond_doubt and not (y % 1).any())

from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.families.poisson import LARGEST_ETA, LogLinear, Poisson
from workbench_plugins.families.stirling import stirling_error

ABOVE_MINUS_ONE = np.nextafter(-1.0, 0.0)


@dataclass(frozen=True)
class NegativeBinomial(LogLinear, wb.DispersedFamily):
    """Counts that vary more than Poisson counts do: their variance is mean + mean^2 / theta.

    ``theta`` is estimated from the training rows, unless it is given.
    """

    name = "negative_binomial"
    ratio_name = "rate ratio"
    parameter = "theta"
    theta: Annotated[float, wb.Range(ge=1e-8, le=1e8)] | None = None

    def deviance(self, y: wb.FloatArray, eta: wb.FloatArray) -> wb.FloatArray:
        # Neither term cancels, whether the counts or theta are huge.
        theta, mean = self.setting, self.mean(np.maximum(eta, -LARGEST_ETA))
        excess = (mean - y) / (y + theta)
        return np.asarray(2 * (y * _log1p(excess * (-theta / mean)) + theta * _log1p(excess)))

    def saturated(self, y: wb.FloatArray) -> wb.FloatArray:
        theta = self.setting
        return np.asarray(np.log1p(y / theta) + 2 * (stirling_error(theta) - stirling_error(y + theta)))

    def neg_gradient(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        mean = self.mean(eta)
        return np.asarray((y - mean) / (1 + mean / self.setting))

    def curvature(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        theta, mean = self.setting, self.mean(eta)
        return np.asarray(mean / (1 + mean / theta) * (y + theta) / (mean + theta))

    def null_intercept(self, y: wb.FloatArray, weights: wb.FloatArray) -> float:
        return float(self.link(np.asarray(weights @ y)))

    def sample(self, eta: wb.FloatArray, rng: np.random.Generator) -> wb.FloatArray:
        factors = rng.gamma(self.setting, 1 / self.setting, eta.shape)
        return Poisson().sample(eta + np.log(np.maximum(factors, np.finfo(float).tiny)), rng)

    def refuses(self, y: wb.FloatArray) -> str | None:
        if y.min() < 0:
            return f"a negative binomial outcome is 0 or more, but row {y.argmin()} has {y.min():g}"
        return None

    def notices(self, y: wb.FloatArray, eta: wb.FloatArray) -> list[str]:
        if not y.any():
            return ["Every count is 0, so theta means nothing."]
        if self.theta == self.limits[1]:
            return ["The counts vary no more than Poisson counts do: theta is at its limit, a Poisson fit."]
        return []


def _log1p(x: wb.FloatArray) -> wb.FloatArray:
    return np.asarray(np.log1p(np.maximum(x, ABOVE_MINUS_ONE)))

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

import workbench as wb
from workbench_plugins.families.poisson import LARGEST_ETA, LogLinear
from workbench_plugins.families.stirling import stirling_error


@dataclass(frozen=True)
class Gamma(LogLinear, wb.DispersedFamily):
    """A positive outcome, such as a cost, with a log link. Its variance is mean^2 / shape.

    ``shape`` is estimated from the training rows, unless it is given. It bears on criteria and tests, and
    not on the coefficients.
    """

    name = "gamma"
    ratio_name = "mean ratio"
    parameter = "shape"
    shape: Annotated[float, wb.Range(ge=1e-8, le=1e8)] | None = None

    @property
    def deviance_scale(self) -> Any:
        return 1 / self.setting

    def deviance(self, y: wb.FloatArray, eta: wb.FloatArray) -> wb.FloatArray:
        excess = _log_ratio(y, eta)
        return np.asarray(2 * (np.expm1(excess) - excess))

    def saturated(self, y: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(2 * stirling_error(self.setting) - np.log(self.setting))

    def neg_gradient(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.expm1(_log_ratio(y, eta)))

    def curvature(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.exp(_log_ratio(y, eta)))

    def sample(self, eta: wb.FloatArray, rng: np.random.Generator) -> wb.FloatArray:
        draws = rng.gamma(self.setting, self.mean(eta) / self.setting)
        return np.asarray(np.maximum(draws, np.finfo(float).tiny))

    def refuses(self, y: wb.FloatArray) -> str | None:
        if y.min() > 0:
            return None
        hint = "; poisson and negative_binomial take zeros, with the same log link" if y.min() == 0 else ""
        return f"a gamma outcome is above 0, but row {y.argmin()} has {y.min():g}{hint}"


def _log_ratio(y: wb.FloatArray, eta: wb.FloatArray) -> wb.FloatArray:
    """Of y to its mean."""
    return np.asarray(np.minimum(np.log(y) - eta, LARGEST_ETA))

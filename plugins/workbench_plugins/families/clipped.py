"""What Huber's loss and the smoothed quantile loss share."""

import math
from dataclasses import dataclass

import numpy as np

import workbench as wb

ROUNDING = 1e-13


@dataclass(frozen=True)
class Clipped(wb.Loss):
    """Half the squared residual within the ``zone``, and straight beyond. Its slope is clipped."""

    link_name = "identity"

    @property
    def zone(self) -> tuple[float, float]:
        raise NotImplementedError

    def value(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        residuals = y - eta
        clipped = residuals.clip(*self.zone)
        return np.asarray((clipped * (residuals - clipped / 2)) @ weights)

    def neg_gradient(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        return (y - eta).clip(*self.zone)

    def curvature(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        (low, high), residuals = self.zone, y - eta
        return ((low <= residuals) & (residuals <= high)).astype(float)

    def null_intercept(self, y: wb.FloatArray, weights: wb.FloatArray) -> float:
        return _balance(np.array(y, float), np.array(weights, float), *self.zone)

    def sample(self, eta: wb.FloatArray, rng: np.random.Generator) -> wb.FloatArray:
        return eta + rng.standard_normal(eta.shape)

    def refuses(self, y: wb.FloatArray) -> str | None:
        # As a family it would not be scaled to the noise.
        return f"{self.name} is a method's loss, not a kind of outcome: write lasso(loss={self.name})"


@wb.kernel
def _balance(y: wb.FloatArray, weights: wb.FloatArray, low: float, high: float) -> float:
    """The level at which the clipped residuals sum to 0, by Newton's method within a bracket."""
    level, below, above, reach = 0.0, -math.inf, math.inf, high - low
    while below < level < above:
        pull = curvature = 0.0
        for i in range(len(y)):
            pull += weights[i] * min(max(y[i] - level, low), high)
            curvature += weights[i] * (low <= y[i] - level <= high)
        if not abs(pull) > ROUNDING * (high - low):
            break
        below, above = (level, above) if pull > 0 else (below, level)
        level += pull / curvature if curvature else math.copysign(reach, pull)
        reach *= 2
        if not below < level < above:
            level = (below + above) / 2 if above - below < math.inf else level
    return level


def quantiles(values: wb.FloatArray, weights: wb.FloatArray, share: float) -> wb.FloatArray:
    """Along the last axis. Where a whole interval has that share of the weight below it, its middle."""
    if (weights == weights[0]).all():
        ordered, totals = np.sort(values), np.arange(1, len(weights) + 1) / len(weights)
    else:
        order = values.argsort()
        ordered, totals = np.take_along_axis(values, order, -1), weights[order].cumsum(-1) / weights.sum()
    # The margin keeps rounding from choosing an end of the interval.
    places = [(totals[..., :-1] < share * margin).sum(-1, keepdims=True) for margin in (1 - 1e-10, 1 + 1e-10)]
    ends = np.broadcast_to(np.concatenate(places, -1), (*values.shape[:-1], 2))
    return np.asarray(np.take_along_axis(ordered, ends, -1).sum(-1) / 2)

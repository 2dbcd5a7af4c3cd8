"""A method's own loss, as it is put to data with a numeric outcome."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from workbench.arrays import FloatArray, ones
from workbench.contracts.loss import BoundLoss, Loss, Noise

FAR_IN_NOISE, FAR_IN_SPREAD = 5, 2
"""In a score, a residual counts as no more than the larger of these multiples."""
LEAST_VARIANCE = 0.01
"""In squared scales. Where nearly every residual is 0, the scale is at its floor, and stands for them."""
PROBE_RESIDUALS = np.array([-2.3, -0.4, 0.1, 0.9, 3.7])
PROBE_WEIGHTS = np.full(5, 0.2)


@dataclass(frozen=True)
class ScaledLoss(Loss):
    """``scale^2 loss((y - eta) / scale) / mean_curvature``: the family that a method with ``loss=`` sees.

    Near the truth it acts as least squares does with noise of this ``variance``. So lambda, the shape of a
    non-convex penalty, and degrees of freedom mean what they do there.

    Args:
        written: the method's loss.
        outcome: the data's own family.
        loss: ``written.for_rows(n)``.
        scale: that of the noise, in the units of y.
        mean_curvature: that of ``loss`` at the noise.
        variance: the mean square of ``neg_gradient`` at the noise.
        usual_deviance: the mean score of the noise.
        centre, spread: a prepared problem's y is measured from the one, in units of the other.

    Example:
        >>> threshold = 1.345 * wb.fit(X, y, "lasso(loss=huber)").loss.scale
    """

    link_name = "identity"
    is_adapted = has_free_scale = True
    written: Loss
    outcome: Loss
    loss: Loss = field(repr=False)
    scale: float = 1.0
    mean_curvature: float = 1.0
    variance: float = 1.0
    usual_deviance: float = 1.0
    centre: float = 0.0
    spread: float = 1.0

    @staticmethod
    def to_noise(written: Loss, outcome: Loss, noise: Noise) -> ScaledLoss:
        residuals, weights, scale, centre, spread = noise
        loss = written.for_rows(len(residuals))
        plain = ScaledLoss(written, outcome, loss, scale, spread=spread)
        level = np.full(len(residuals), plain.null_intercept(residuals, weights))
        # As if one row at least were fitted well: a narrow bend may hold none.
        least = plain.curvature(level, level, weights).mean() / len(residuals)
        curvature = max(float(weights @ plain.curvature(residuals, level, weights)), float(least)) or 1.0
        variance = weights @ np.square(plain.neg_gradient(residuals, level, weights) / curvature)
        floor = LEAST_VARIANCE * scale**2
        scaled = replace(plain, mean_curvature=curvature, variance=max(float(variance), floor), centre=centre)
        deviance = float(scaled.held_out(residuals, level, weights))
        return replace(scaled, usual_deviance=max(deviance, floor))

    def standardized(self, unit: float) -> ScaledLoss:
        """The same loss, of ``(y - centre) / unit``."""
        squares = self.variance / unit**2, self.usual_deviance / unit**2
        scale, spread = self.scale / unit, self.spread / unit
        return ScaledLoss(
            self.written, self.outcome, self.loss, scale, self.mean_curvature, *squares, 0, spread
        )

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.written.name

    def bind(
        self, y: FloatArray, weights: FloatArray, status: FloatArray | None, offset: FloatArray | None
    ) -> BoundLoss:
        return BoundLoss(self, y if offset is None else y - offset, weights, None)

    def _in_noise_units(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A y and eta with the scaled residuals. Subtracting first keeps the digits of a large level."""
        return np.zeros(len(y)), (eta - y) / self.scale

    def value(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        return self.loss.value(*self._in_noise_units(y, eta), weights) * (self.scale**2 / self.mean_curvature)

    def neg_gradient(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        factor = self.scale / self.mean_curvature
        return self.loss.neg_gradient(*self._in_noise_units(y, eta), weights) * factor

    def curvature(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        return self.loss.curvature(*self._in_noise_units(y, eta), weights) / self.mean_curvature

    def held_out(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        # An outlier adds much the same to every candidate, but would swamp logarithms and standard errors.
        farthest = max(FAR_IN_NOISE * max(self.scale, self.variance**0.5), FAR_IN_SPREAD * self.spread)
        return super().held_out(np.zeros(len(y)), np.clip(eta - y, -farthest, farthest), weights)

    def null_intercept(self, y: FloatArray, weights: FloatArray) -> float:
        return self.centre + self.scale * self.loss.null_intercept((y - self.centre) / self.scale, weights)


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def is_of_residuals(loss: Loss) -> bool:
    """Whether it depends on y and eta by their difference alone, and can place an intercept."""
    shifts = np.array([0.0, 1.5, -4.0])
    try:
        values = [loss.value(PROBE_RESIDUALS + by, by * ones(5), PROBE_WEIGHTS) for by in shifts]
    except NotImplementedError:
        return False
    return loss.has_intercept and bool(np.allclose(values, values[0], rtol=1e-9, atol=0))

"""Kinds of outcome whose loss is a sum of deviances over the rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.loss import Loss
from workbench.observations.scored import Scoring

# Where a family's formulas are probed: means inside nearly every family's range, and assorted outcomes.
PROBE_MEANS = np.array([[0.2], [0.5], [0.8]])
PROBE_OUTCOMES = (0.0, 0.3, 1.0, 7.0, 1000.0)


@dataclass(frozen=True)
class Family(Loss):
    """A distribution and its link. The loss is half the mean deviance.

    Implement ``mean``, ``link``, ``variance`` and ``deviance``, which work elementwise and broadcast. If the
    link is not canonical, as with the probit, the deviance is differentiated numerically.

    Example:
        >>> class Counts(wb.Family):
        ...     name, link_name = "counts", "log"
        ...     def mean(self, eta): return np.exp(eta)
        ...     def link(self, mean): return np.log(np.maximum(mean, 1e-10))
        ...     def variance(self, mean): return mean
        ...     def deviance(self, y, eta): return 2 * (y * (self.link(y) - eta) - y + np.exp(eta))
        >>> Counts().is_canonical
        True
    """

    def mean(self, eta: FloatArray) -> FloatArray:
        """The expected outcome."""
        raise NotImplementedError

    def link(self, mean: FloatArray) -> FloatArray:
        """The inverse of ``mean``. Finite even at the edge of the range."""
        raise NotImplementedError

    def variance(self, mean: FloatArray) -> FloatArray:
        """The derivative of the mean with respect to ``eta``."""
        raise NotImplementedError

    def deviance(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Twice the negative log-likelihood of each row, less that of a perfect fit."""
        raise NotImplementedError

    def value(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        return self.held_out(y, eta, weights) / 2

    def held_out(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        return self.deviance(y, eta) @ weights

    def neg_gradient(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        return y - self.mean(eta) if self.is_canonical else self._differenced(y, eta)

    def curvature(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        if self.is_canonical:
            return self.variance(self.mean(eta))
        step = 1e-3 * (1 + np.abs(eta))
        return np.asarray((self._differenced(y, eta - step) - self._differenced(y, eta + step)) / (2 * step))

    def null_intercept(self, y: FloatArray, weights: FloatArray) -> float:
        return self._first_guess(y, weights) if self.is_canonical else super().null_intercept(y, weights)

    def _first_guess(self, y: FloatArray, weights: FloatArray) -> float:
        return float(self.link(np.asarray(weights @ y)))

    def _differenced(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Minus half the slope of the deviance."""
        step = 1e-5 * (1 + np.abs(eta))
        return np.asarray((self.deviance(y, eta - step) - self.deviance(y, eta + step)) / (4 * step))

    @cached_property
    def is_canonical(self) -> bool:
        # Found from the formulas: a subclass that changes the deviance would inherit any declaration.
        y = np.array([value for value in PROBE_OUTCOMES if not self.refuses(np.array([value]))])
        with np.errstate(all="ignore"):
            eta = self.link(PROBE_MEANS)
            slopes, residuals = self._differenced(y, eta), y - self.mean(eta)
        defined = np.isfinite(slopes)
        return bool(defined.any() and np.allclose(slopes[defined], residuals[defined], rtol=1e-6, atol=1e-8))

    @cached_property
    def is_least_squares(self) -> bool:
        return self.link_name == "identity" and self.is_canonical

    @property
    def _is_sum_over_rows(self) -> bool:
        return type(self).held_out is Family.held_out and type(self).bind is Loss.bind


def scoring_by(loss: Loss) -> Scoring:
    return Scoring(loss.bind, loss.deviance if isinstance(loss, Family) and loss._is_sum_over_rows else None)


@dataclass(frozen=True)
class Gaussian(Family):
    """A numeric outcome, fitted by least squares.

    Example:
        >>> wb.Data(X, y, family=wb.Gaussian()).family.is_least_squares
        True
    """

    name = "gaussian"
    stream_parameters = frozenset()
    link_name = "identity"
    default_order = 10

    def mean(self, eta: FloatArray) -> FloatArray:
        return eta

    def link(self, mean: FloatArray) -> FloatArray:
        return mean

    def variance(self, mean: FloatArray) -> FloatArray:
        return np.ones_like(mean)

    def deviance(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        return np.square(y - eta)

    def sample(self, eta: FloatArray, rng: np.random.Generator) -> FloatArray:
        return eta + rng.standard_normal(eta.shape)

"""What a fit minimises, as a function of the linear predictor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from workbench.contracts.arrays import FloatArray
from workbench.contracts.component import Component

if TYPE_CHECKING:
    from workbench.contracts.generator import Truth

MOST_STEPS = 200


def linear_predictor(X: FloatArray, coefs: FloatArray, intercepts: FloatArray | float) -> FloatArray:
    """The intercept plus X times the coefficients: a vector, or a row for each row of ``coefs``.

    Args:
        X: the predictors, n x p.
        coefs: p coefficients, or a row of them for each fit.
        intercepts: one intercept, or one for each fit.

    Example:
        >>> wb.linear_predictor(X, path.coefs, path.intercepts).shape == (len(path), len(X))
        True
    """
    eta: FloatArray = X.dot(coefs.T)
    eta += intercepts
    return eta.T


@dataclass(frozen=True)
class Loss(Component):
    """A smooth loss in the linear predictor. Implement ``value``, ``neg_gradient`` and ``curvature``.

    It need not be a sum over rows. In each method ``eta`` has the rows along its last axis, and may hold
    several fits along the others. ``weights`` has one entry for each row, and sums to 1.

    Example:
        >>> class LogCosh(wb.Loss):
        ...     name = "log_cosh"
        ...     def value(self, y, eta, weights): return np.log(np.cosh(y - eta)) @ weights
        ...     def neg_gradient(self, y, eta, weights): return np.tanh(y - eta)
        ...     def curvature(self, y, eta, weights): return 1 - np.tanh(y - eta) ** 2
        >>> robust = wb.Data(X, y, family=LogCosh())
    """

    kind = "family"
    has_intercept: ClassVar[bool] = True
    """False for a loss that adding a constant to ``eta`` leaves unchanged. Fits then have intercept 0."""
    link_name: ClassVar[Literal["identity", "logit", "log", "other"]] = "other"
    """The scale of the coefficients, for what reports say of them."""
    ratio_name: ClassVar[str | None] = None
    """What exp(coefficient) is called, such as "odds ratio". Fits to tables then show it."""
    stratify: ClassVar[bool] = False
    """Whether splits keep the share of each value of y."""
    is_binary: ClassVar[bool] = False
    """Whether y is 0 or 1 and ``mean`` its probability. Held-out predictions are then stored."""

    def value(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """The loss of each fit, on the scale of a mean negative log-likelihood. Never below 0."""
        raise NotImplementedError

    def neg_gradient(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """Minus the derivative of ``value`` in each row's ``eta``, over the row's weight: its residual."""
        raise NotImplementedError

    def curvature(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """The second derivative in each row's ``eta``, over the row's weight."""
        raise NotImplementedError

    def held_out(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """The total deviance of each fit on these rows, which tuners minimise. Weights need not sum to 1."""
        total = weights.sum()
        return np.asarray(2 * total * self.value(y, eta, weights / total))

    def null_intercept(self, y: FloatArray, weights: FloatArray) -> float:
        """The best constant ``eta``."""
        if not self.has_intercept:
            return 0.0
        from scipy.optimize import brentq

        def slope(level: float) -> float:
            return float(weights @ self.neg_gradient(y, np.full(len(y), level), weights))

        low = high = self._first_guess(y, weights)
        for reach in 1e-3 * 1.5 ** np.arange(MOST_STEPS):
            if slope(low) >= 0 >= slope(high):
                return float(brentq(slope, low, high, xtol=1e-15)) if low < high else low
            low, high = (high, high + reach) if slope(high) > 0 else (low - reach, low)
        return low

    def _first_guess(self, y: FloatArray, weights: FloatArray) -> float:
        return 0.0

    def mean(self, eta: FloatArray) -> FloatArray:
        """The prediction for each ``eta``."""
        return eta

    def sample(self, eta: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Draw outcomes."""
        raise NotImplementedError

    def refuses(self, y: FloatArray) -> str | None:
        """Why these cannot be its outcomes, if so."""
        return None

    def notices(self, y: FloatArray, eta: FloatArray) -> list[str]:
        """What a user should be told of a fit with this linear predictor on its training rows."""
        return []

    def default_metrics(self, truth: Truth | None) -> tuple[str, ...]:
        """Specs of the metrics of prediction for a study that names none, the headline first."""
        return ("deviance",)

    @property
    def is_canonical(self) -> bool:
        """Whether it is an exponential family with its canonical link, so that the residual is y - mean."""
        return False

    @property
    def is_least_squares(self) -> bool:
        return False

"""What a fit minimises, as a function of the linear predictor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, cast

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.baseline import Baseline
from workbench.contracts.component import Component
from workbench.contracts.host import host
from workbench.contracts.truth import Truth

MOST_STEPS = 200
SMALLEST_CURVATURE = 1e-14


class Noise(NamedTuple):
    """What a pilot fit leaves of a numeric outcome, in the units of y. A method's ``loss=`` is scaled to it.

    Args:
        residuals: one for each row of positive weight, as large as those of new rows would be.
        weights: those rows' weights, summing to 1.
        scale: their standard deviation if they are normal. Outliers should not move it.
        centre: a robust centre of y, less any offset.
        spread: a robust standard deviation of the same.

    Example:
        >>> wb.family("huber").noise(data).scale > 0
        True
    """

    residuals: FloatArray
    weights: FloatArray
    scale: float
    centre: float
    spread: float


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
    is_censored: ClassVar[bool] = False
    """Whether y is a time, and each row has a status. It then implements ``bind`` and ``sample_censored``."""
    is_adapted: ClassVar[bool] = False
    """Whether the same rows may be seen under several like it. Work on them is then shared under each."""

    def bind(
        self, y: FloatArray, weights: FloatArray, status: FloatArray | None, offset: FloatArray | None
    ) -> BoundLoss:
        """The loss on these rows. Fits and scores use only this, so override it to prepare the rows once.

        A family of survival times takes ``entry`` and ``strata`` by adding keywords of those names.
        """
        return BoundLoss(self, y, weights, offset)

    def value(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """The loss of each fit, on the scale of a mean negative log-likelihood. Never below 0."""
        raise NotImplementedError

    def neg_gradient(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """Minus the derivative of ``value`` in each row's ``eta``, over the row's weight: its residual."""
        raise NotImplementedError

    def curvature(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """The second derivative in each row's ``eta``, over the row's weight."""
        raise NotImplementedError

    def expected_curvature(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """The ``curvature`` that is expected at a fit, on which tests and intervals rest."""
        return self.curvature(y, eta, weights)

    def held_out(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        """The total deviance of each fit on these rows, which tuners minimise. Weights need not sum to 1."""
        total = weights.sum()
        return np.asarray(2 * total * self.value(y, eta, weights / total))

    def null_intercept(self, y: FloatArray, weights: FloatArray) -> float:
        """The best constant ``eta``."""
        if not self.has_intercept:
            return 0.0
        return falling_root(
            lambda level: float(weights @ self.neg_gradient(y, np.full(len(y), level), weights)),
            self._first_guess(y, weights),
        )

    def _first_guess(self, y: FloatArray, weights: FloatArray) -> float:
        return 0.0

    def noise(self, data: Any) -> Noise:
        """As a method's ``loss=``: the noise of a ``wb.Data``. By default, as the built-in losses find it."""
        return cast(Noise, host.noise(data))

    def for_rows(self, n: int) -> Loss:
        """As a method's ``loss=``: the loss to fit so many rows by, if it is smoothed less for more."""
        return self

    def intercept_shifts(self, residuals: FloatArray, weights: FloatArray) -> FloatArray:
        """As a method's ``loss=``: what to add to each finished intercept, if smoothing has biased it."""
        return np.zeros(residuals.shape[:-1])

    def mean(self, eta: FloatArray) -> FloatArray:
        """The prediction for each ``eta``."""
        return eta

    def survival(self, eta: FloatArray, levels: FloatArray) -> FloatArray:
        """The probability of surviving, at these levels of its bound loss's ``baselines``. They broadcast."""
        raise NotImplementedError

    def sample(self, eta: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Draw outcomes."""
        raise NotImplementedError

    def sample_censored(
        self, eta: FloatArray, censoring: float, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Draw times and statuses, of which a share ``censoring`` is expected to be censored."""
        raise NotImplementedError

    def refuses(self, y: FloatArray) -> str | None:
        """Why these cannot be its outcomes, if so."""
        return None

    def notices(self, y: FloatArray, eta: FloatArray) -> list[str]:
        """What a user should be told of a fit with this linear predictor on its training rows."""
        return []

    def default_metrics(self, truth: Truth | None) -> tuple[str, ...]:
        """Specs of the metrics of prediction for a study that names none, the headline first."""
        return host.default_metrics(self, truth)

    @property
    def is_canonical(self) -> bool:
        """Whether it is an exponential family with its canonical link, so that the residual is y - mean."""
        return False

    @property
    def is_least_squares(self) -> bool:
        return False

    @property
    def has_free_scale(self) -> bool:
        """Whether, as for least squares, a deviance near 0 only means little noise, and not separation."""
        return self.is_least_squares

    @property
    def deviance_scale(self) -> Any:
        """What divides the deviance in the likelihood."""
        return 1.0

    @property
    def is_settled(self) -> bool:
        """False while it has a parameter that training rows must estimate."""
        return True


class BoundLoss:
    """A loss on given rows, with their status and offset: ``data.loss``, and ``problem.bound_loss``.

    Its methods are those of ``wb.Loss``, and take only ``eta``, without the offset.

    Args:
        family: the loss.
        y: the outcomes.
        weights: one for each row, summing to 1.
        offset: added to each row's ``eta``, or None.

    Example:
        >>> mean_deviance = data.loss.deviance(fit.linear_predictor(X))
    """

    scores_rows_alone: ClassVar[bool] = True
    """False if a few rows say little without the rest. A fold is then scored by what it adds to them."""

    def __init__(self, family: Loss, y: FloatArray, weights: FloatArray, offset: FloatArray | None) -> None:
        self.family, self.y, self.weights, self.offset = family, y, weights, offset

    @property
    def sample_size(self) -> int:
        """How many rows carry information: those of positive weight, or of survival times the events."""
        return int(np.count_nonzero(self.weights))

    def with_offset(self, eta: FloatArray) -> FloatArray:
        return eta if self.offset is None else eta + self.offset

    def value(self, eta: FloatArray) -> FloatArray:
        return self.family.value(self.y, self.with_offset(eta), self.weights)

    def deviance(self, eta: FloatArray) -> FloatArray:
        """The mean deviance of each fit, by which it is scored."""
        return self.family.held_out(self.y, self.with_offset(eta), self.weights)

    def neg_gradient(self, eta: FloatArray) -> FloatArray:
        return self.family.neg_gradient(self.y, self.with_offset(eta), self.weights)

    def curvature(self, eta: FloatArray) -> FloatArray:
        return self.family.curvature(self.y, self.with_offset(eta), self.weights)

    def expected_curvature(self, eta: FloatArray) -> FloatArray:
        if type(self.family).expected_curvature is Loss.expected_curvature:
            return self.curvature(eta)
        return self.family.expected_curvature(self.y, self.with_offset(eta), self.weights)

    def hessian(self, eta: FloatArray, design: FloatArray) -> FloatArray:
        """In the coefficients of the design's columns, at one fit. By default from the rows' curvatures."""
        curvature = self.weights * np.maximum(self.curvature(eta), SMALLEST_CURVATURE)
        return design.T @ (design * curvature[:, None])

    def contrasts(self, eta: FloatArray, design: FloatArray) -> FloatArray:
        """The cells, less those of the rows that each is compared with, if those are not all the rows.

        The Hessian in ``eta``, times a column, is then this times the rows' weighted curvatures.
        """
        return design

    def null_intercept(self) -> float:
        plain = self.family.null_intercept(self.y, self.weights)
        if self.offset is None or not self.family.has_intercept:
            return plain
        level = np.ones(len(self.y))
        # This is 0, except where y lies at the edge of its range and the family stops short of infinity.
        target = self.weights @ self.family.neg_gradient(self.y, plain * level, self.weights)
        return falling_root(
            lambda guess: float(self.weights @ self.neg_gradient(guess * level) - target),
            plain - float(self.weights @ self.offset),
        )

    def baselines(self, eta: FloatArray) -> tuple[Baseline, ...]:
        """For survival times: one for each stratum, estimated at this fit. With none, it gives only risks."""
        return ()

    takes_sparse = False
    """Whether the design that its own ``notices`` is given may be a SciPy sparse array."""

    def notices(self, eta: FloatArray, design: FloatArray, names: Sequence[str]) -> list[str]:
        """What a user should be told of a fit to these rows, given its selected columns and their names."""
        return self.family.notices(self.y, self.with_offset(eta))


def falling_root(slope: Callable[[float], float], start: float) -> float:
    """Where a falling function is 0."""
    from scipy.optimize import brentq

    low = high = start
    for reach in 1e-3 * 1.5 ** np.arange(MOST_STEPS):
        if slope(low) >= 0 >= slope(high):
            return float(brentq(slope, low, high, xtol=1e-15)) if low < high else low
        low, high = (high, high + reach) if slope(high) > 0 else (low - reach, low)
    return low

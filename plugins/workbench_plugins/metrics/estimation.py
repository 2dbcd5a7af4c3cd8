"""How far a fit is from the true model. The intercept plays no part."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.methods.ols import OLS


def model_error(fit: wb.Fit, replicate: wb.Replicate) -> float | None:
    """The variance, over new rows, of the fitted less the true linear predictor."""
    truth = replicate.truth
    if truth is None or truth.covariance is None:
        return None
    if fit.is_linear:
        return _error_of_slopes(fit.coef, truth)
    if (test := replicate.test) is None:
        return None
    X = replicate.train.filled(test)
    if (true := truth.eta(X)) is None:
        return None
    # Centred, since the formula for slopes forgives a wrong level too.
    errors = fit.eta(X) - true
    errors -= np.average(errors, weights=test.weights)
    return float(np.average(errors**2, weights=test.weights))


def _error_of_slopes(coef: wb.FloatArray, truth: wb.Truth | None) -> float | None:
    if truth is None or truth.covariance is None:
        return None
    return float(truth.covariance.quadratic(coef - truth.beta)) + truth.misfit


def has_rpe(truth: wb.Truth | None) -> bool:
    return truth is not None and truth.covariance is not None and bool(truth.sigma)


@dataclass(frozen=True)
class ModelError(wb.Metric):
    """The model error (b - beta)' Sigma (b - beta), with the population covariance of the predictors.

    That is the variance of the fitted less the true linear predictor, which test rows give for a fit that
    is not linear. Where the truth is not linear, it includes the part that no slopes can follow.
    """

    name = "model_error"
    title = "model error"
    measures = "estimation"
    bounds = (0, None)
    better = "lower"
    needs = frozenset({"truth"})

    @classmethod
    def headline_order(cls, family: wb.Loss, truth: wb.Truth | None) -> int | None:
        has_no_deviance = truth is not None and not truth.finite_variance
        return 5 if has_no_deviance and not isinstance(family, wb.Gaussian) else None

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        return model_error(fit, replicate)


@dataclass(frozen=True)
class RPE(wb.Metric):
    """Relative prediction error: the model error over the noise variance."""

    name = "rpe"
    title = "relative prediction error"
    measures = "estimation"
    bounds = (0, None)
    better = "lower"
    needs = frozenset({"truth"})
    families = frozenset({"gaussian"})

    @classmethod
    def headline_order(cls, family: wb.Loss, truth: wb.Truth | None) -> int | None:
        return 20 if isinstance(family, wb.Gaussian) and has_rpe(truth) else None

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        assert replicate.truth is not None
        error, sigma = model_error(fit, replicate), replicate.truth.sigma
        return error / sigma**2 if error is not None and sigma else None


@dataclass(frozen=True)
class RelativeRisk(wb.Metric):
    """The model error over that of the empty model, beta' Sigma beta: 0 is perfect, and 1 no better."""

    name = "relative_risk"
    title = "relative risk"
    measures = "estimation"
    bounds = (0, None)
    better = "lower"
    needs = frozenset({"truth"})

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        error, empty = model_error(fit, replicate), _error_of_slopes(np.zeros(fit.p), replicate.truth)
        return error / empty if error is not None and empty else None


@dataclass(frozen=True)
class RelativeModelError(wb.Metric):
    """The model error over that of least squares on the same rows; undefined where that has no fit."""

    name = "relative_model_error"
    title = "relative model error"
    measures = "estimation"
    bounds = (0, None)
    better = "lower"
    needs = frozenset({"truth"})
    families = frozenset({"gaussian"})

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        truth, data = replicate.truth, replicate.train.with_penalty_weights(None)
        assert truth is not None
        slopes = data.shared("least-squares slopes", lambda: _least_squares(data))
        # Without noise, least squares is exact and its error is rounding.
        if slopes is None or truth.sigma == 0:
            return None
        error, baseline = model_error(fit, replicate), _error_of_slopes(slopes, truth)
        return error / baseline if error is not None and baseline else None


def _least_squares(data: wb.Data) -> wb.FloatArray | None:
    return None if OLS().refuses(data) else OLS().solve(data).coef(0)


@dataclass(frozen=True)
class L2Error(wb.Metric):
    """The Euclidean distance between the estimated and the true slopes."""

    name = "l2_error"
    title = "L2 error"
    measures = "estimation"
    bounds = (0, None)
    better = "lower"
    needs = frozenset({"truth"})

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        assert replicate.truth is not None
        if not replicate.truth.is_estimand:
            return None
        error = fit.coef - replicate.truth.beta
        return math.sqrt(error @ error)


@dataclass(frozen=True)
class Shrinkage(wb.Metric):
    """The share by which estimates of the large effects fall short: its mean is their bias towards zero.

    An effect is large if it is at least ``large`` times the largest. A negative value is an overshoot.
    """

    name = "shrinkage"
    title = "shrinkage of large effects"
    measures = "estimation"
    better = "lower"
    # Bias is traded against variance, and the lowest value may be an overshoot, so no method is best.
    side = "power"
    needs = frozenset({"truth"})
    large: Annotated[float, wb.Range(ge=0, le=1)] = 0.5

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        assert replicate.truth is not None
        beta, support = replicate.truth.beta, replicate.truth.support
        support = support[beta[support] != 0]
        if not len(support) or not replicate.truth.is_estimand:
            return None
        sizes = np.abs(beta[support])
        large = support[sizes >= self.large * sizes.max()]
        return 1 - float((fit.coef[large] / beta[large]).mean())

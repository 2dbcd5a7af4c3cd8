"""How well the fit predicts new rows. Test rows count by their weights."""

import math
from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.metrics.estimation import has_rpe
from workbench_plugins.words import family_in_words


@dataclass(frozen=True)
class HeldOutMetric(wb.Metric):
    """Implement ``of``, which is given the linear predictor of the test rows, with any offset."""

    measures = "prediction"
    supports = frozenset({"offset", "status", "entry", "strata"})
    needs = frozenset({"test"})

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float | None:
        raise NotImplementedError

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        test = replicate.test
        assert test is not None
        if test.weights is not None and not test.weights.any():
            return None
        return self.of(test.loss.with_offset(fit.eta(replicate.train.filled(test))), test)


@dataclass(frozen=True)
class MeanLoss(HeldOutMetric):
    """A loss that is the squared error for least squares, where an exact truth gives a linear fit's mean."""

    better = "lower"

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        truth = replicate.truth
        if truth is not None and not truth.finite_variance:
            return None
        if truth is None or not (truth.knows_error and fit.is_linear):
            return super().score(fit, replicate)
        offset = fit.intercept - truth.intercept
        if truth.x_mean is not None:
            offset += float(truth.x_mean @ (fit.coef - truth.beta))
        return _variance(truth, fit.coef - truth.beta) + offset**2


def _variance(truth: wb.Truth, slopes: wb.FloatArray) -> float:
    """That of ``X @ slopes``, plus the noise and the part of the truth that is not linear."""
    assert truth.sigma is not None
    assert truth.covariance is not None
    return truth.sigma**2 + truth.misfit + float(truth.covariance.quadratic(slopes))


def _mean(losses: wb.FloatArray, test: wb.Data) -> float:
    return float(np.average(losses, weights=test.weights))


@dataclass(frozen=True)
class TestMSE(MeanLoss):
    """Mean squared error on new rows: exact for a simulated linear model, and otherwise on the test rows."""

    name = "test_mse"
    title = "test MSE"
    bounds = (0, None)
    families = frozenset({"gaussian", "poisson", "negative_binomial", "gamma"})

    @classmethod
    def headline_order(cls, family: wb.Loss, truth: wb.Truth | None) -> int | None:
        # Unless the truth is the whole model, the slopes nearest to it need not predict best.
        is_needed = truth is None or not (truth.knows_error and has_rpe(truth))
        return 10 if isinstance(family, wb.Gaussian) and is_needed else None

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float:
        return _mean(np.square(test.y - test.family.mean(eta)), test)


@dataclass(frozen=True)
class TestRMSE(wb.Metric):
    """The square root of ``test_mse``, which has the units of y."""

    name = "test_rmse"
    title = "test RMSE"
    measures = "prediction"
    bounds = (0, None)
    better = "lower"
    needs, families, supports = TestMSE.needs, TestMSE.families, TestMSE.supports

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        error = TestMSE().score(fit, replicate)
        return None if error is None else math.sqrt(error)


@dataclass(frozen=True)
class PVE(wb.Metric):
    """The proportion of variance explained: 1 less the test error over the variance of y."""

    name = "pve"
    title = "proportion of variance explained"
    measures = "prediction"
    bounds = (None, 1)
    better = "higher"
    needs = frozenset({"test"})
    families, supports = TestMSE.families, TestMSE.supports

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        if (error := TestMSE().score(fit, replicate)) is None:
            return None
        # The truth says nothing of how an offset varies.
        truth = replicate.truth if replicate.train.offset is None else None
        if truth is not None and truth.knows_error and fit.is_linear:
            variance = _variance(truth, truth.beta)
        else:
            test = replicate.test
            assert test is not None
            variance = _mean(np.square(test.y - _mean(test.y, test)), test)
        return 1 - error / variance if variance > 0 else None


@dataclass(frozen=True)
class Deviance(MeanLoss):
    """Twice the log-likelihood per new row that a fit lacks of a perfect one: for gaussian, squared error."""

    name = "deviance"
    title = "test deviance"
    bounds = (0, None)

    @classmethod
    def headline_order(cls, family: wb.Loss, truth: wb.Truth | None) -> int | None:
        is_defined = truth is None or truth.finite_variance
        return 10 if is_defined and not isinstance(family, wb.Gaussian) else None

    def wording(self, family: wb.Loss) -> tuple[str, str] | None:
        if family.is_least_squares or not (family.is_censored or isinstance(family, wb.Family)):
            return None
        name = family_in_words(family)
        likelihood = f"{name} partial" if family.is_censored else name
        meaning = f"Twice the {likelihood} log-likelihood per new row that a fit lacks of a perfect one"
        if isinstance(family, wb.DispersedFamily):
            meaning += (
                f", at {'a dispersion of 1' if family.has_free_scale else f'one {family.parameter} for all'}"
            )
        return f"test {name} deviance", meaning + (": twice the log loss." if family.is_binary else ".")

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        train = replicate.train
        if not train.family.is_settled and (test := replicate.test) is not None:
            # Deviances under each fit's own dispersion could not be compared.
            replicate = wb.Replicate(
                train, replicate.truth, None, lambda: test.with_loss(train.settled().family)
            )
        return super().score(fit, replicate)

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float:
        return float(test.loss.deviance(eta if test.offset is None else eta - test.offset))


@dataclass(frozen=True)
class Misclassification(HeldOutMetric):
    """The share of test rows put in the wrong class, the event being predicted above probability 1/2."""

    name = "misclassification"
    title = "misclassification rate"
    bounds = (0, 1)
    better = "lower"
    families = frozenset({"binomial"})

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float:
        return _mean(np.abs(test.y - (eta > 0)), test)


@dataclass(frozen=True)
class AUC(HeldOutMetric):
    """Area under the ROC curve: the chance that a test event is ranked above a non-event, ties being half."""

    name = "auc"
    title = "AUC"
    bounds = (0, 1)
    better = "higher"
    families = frozenset({"binomial"})

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float | None:
        weights = 1.0 if test.weights is None else test.weights
        _, rank = np.unique(eta, return_inverse=True)
        events, others = np.bincount(rank, weights * test.y), np.bincount(rank, weights * (1 - test.y))
        pairs = events.sum() * others.sum()
        return float(events @ (others.cumsum() - others / 2) / pairs) if pairs else None

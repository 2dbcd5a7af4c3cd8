"""Checks of a family."""

import numpy as np

from workbench.arrays import FloatArray, read_only
from workbench.contracts.dispersion import DispersedFamily, ProfileLikelihood
from workbench.contracts.family import Family
from workbench.contracts.loss import Loss
from workbench.fitting.failure import Failure, Skip
from workbench.testing.samples import outcomes

ETA = read_only(np.linspace(-3, 3, 25))
STEP = 1e-5
DRAWS = 20_000


def _require(given: FloatArray, what: str, expected: FloatArray, source: str) -> None:
    wrong = ~np.isclose(given, expected, rtol=1e-5, atol=1e-7)
    if wrong.any():
        at = wrong.argmax()
        raise Failure(f"at eta={ETA[at]:g}: {what} is {given[at]:.6g}, but {source} is {expected[at]:.6g}")


def _as_family(loss: Loss) -> Family:
    if not isinstance(loss, Family):
        raise Skip("it is a plain loss")
    return loss


def _settled(loss: Loss) -> Loss:
    return loss.at(loss.setting) if isinstance(loss, DispersedFamily) else loss


def inverse(loss: Loss) -> None:
    """link is the inverse of mean"""
    family = _as_family(loss)
    _require(family.link(family.mean(ETA)), "link(mean(eta))", ETA, "eta")


def variance(loss: Loss) -> None:
    """variance is the slope of the mean"""
    family = _as_family(loss)
    slope = (family.mean(ETA + STEP) - family.mean(ETA - STEP)) / (2 * STEP)
    _require(family.variance(family.mean(ETA)), "variance", slope, "the slope of mean")


def derivatives(loss: Loss) -> None:
    """neg_gradient and curvature are the derivatives of a value that is never negative"""
    (y, status), steps = outcomes(loss, ETA, np.random.default_rng(0)), STEP * np.eye(len(ETA))
    weights = np.linspace(1, 2, len(ETA)) / (1.5 * len(ETA))
    bound = _settled(loss).bind(y, weights, status, None)
    below, above = (bound.value(ETA + side * steps) for side in (-1, 1))
    if not below.min() >= 0:
        raise Failure(f"its value is {below.min():.6g}: subtract that of a perfect fit")
    fall = (below - above) / (2 * STEP * weights)
    _require(bound.neg_gradient(ETA), "neg_gradient", fall, "minus the slope of the value")
    below, above = (bound.neg_gradient(ETA + 100 * side * steps).diagonal() for side in (-1, 1))
    _require(bound.curvature(ETA), "curvature", (below - above) / (200 * STEP), "the second derivative")
    if not loss.has_intercept and not np.isclose(*bound.value(np.array([ETA, ETA + 1]))):
        raise Failure("it has no intercept, but adding a constant to eta changes its value")


def smooth(loss: Loss) -> None:
    """neg_gradient has no jump"""
    y, status = outcomes(loss, ETA, np.random.default_rng(0))
    bound = _settled(loss).bind(y, np.full(len(ETA), 1 / len(ETA)), status, None)
    shifts, step = np.linspace(-4, 4, 2001, retstep=True)
    eta = ETA + shifts[:, None]
    change, curvature = np.abs(np.diff(bound.neg_gradient(eta), axis=0)), np.abs(bound.curvature(eta))
    excess = change - 10 * step * curvature.max(axis=0)
    if excess.max() > 1e-6:
        _, row = at = np.unravel_index(excess.argmax(), excess.shape)
        raise Failure(
            f"at y={y[row]:.3g}, neg_gradient jumps by {change[at]:.3g} near eta={eta[at]:.3g}. "
            "The solvers need a smooth loss: round off the kink, as Huber's loss does for the absolute value"
        )


def deviance(loss: Loss) -> None:
    """the deviance of its own samples is least at the true eta"""
    family = _as_family(loss)
    y = family.sample(np.tile(ETA, (DRAWS, 1)), np.random.default_rng(0))
    slopes = (family.deviance(y, ETA + STEP) - family.deviance(y, ETA - STEP)) / (2 * STEP)
    excess = np.abs(slopes.mean(axis=0)) - 6 * slopes.std(axis=0) / np.sqrt(DRAWS)
    if not excess.max() <= 1e-7:
        at = excess.argmax()
        raise Failure(f"at eta={ETA[at]:g}: the slope of deviance averages {slopes[:, at].mean():.4g}, not 0")
    # A constant factor on a canonical deviance is a slip, which would mislead every criterion.
    canonical = -2 * (y - family.mean(ETA))
    factor = float((slopes * canonical).sum() / np.square(canonical).sum())
    if abs(factor - 1) > 1e-4 and np.allclose(slopes, factor * canonical, rtol=1e-5, atol=1e-7):
        raise Failure(f"the slope of deviance is {factor:.4g} times -2 (y - mean); it must be twice the loss")


def sampling(loss: Loss) -> None:
    """its samples have the stated mean, and it accepts them"""
    family = _as_family(loss)
    draws = family.sample(np.tile(ETA, (DRAWS, 1)), np.random.default_rng(0))
    excess = np.abs(draws.mean(axis=0) - family.mean(ETA)) - 6 * draws.std(axis=0) / np.sqrt(DRAWS)
    if not excess.max() <= 1e-9:
        at = excess.argmax()
        raise Failure(
            f"at eta={ETA[at]:g}: samples average {draws[:, at].mean():.4g}, not {family.mean(ETA)[at]:.4g}"
        )
    if reason := family.refuses(draws.ravel()):
        raise Failure(f"it refuses its own samples: {reason}")


def dispersion(loss: Loss) -> None:
    """the likelihood of its own samples is greatest near their dispersion"""
    if not isinstance(loss, DispersedFamily):
        raise Skip("it has no dispersion")
    eta = np.tile(ETA, DRAWS // 10)
    for true in np.clip([0.5, 3.0], *loss.limits).tolist():
        y = loss.at(true).sample(eta, np.random.default_rng(0))
        found = (
            ProfileLikelihood(loss.at(None), y, np.full(len(y), 1 / len(y)), None).most_likely(eta).setting
        )
        if not abs(found / true - 1) < 0.1:
            raise Failure(
                f"samples at {loss.parameter}={true:g} are most likely at {found:.4g}: see saturated"
            )


PREREQUISITES = ()
CHECKS = (inverse, variance, derivatives, smooth, deviance, sampling, dispersion)

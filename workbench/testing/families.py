"""Checks of a family."""

import numpy as np

from workbench.contracts.arrays import FloatArray, read_only
from workbench.contracts.family import Family
from workbench.testing.outcomes import Failure

ETA = read_only(np.linspace(-3, 3, 25))
STEP = 1e-5
DRAWS = 20_000


def _require(given: FloatArray, what: str, expected: FloatArray, source: str) -> None:
    wrong = ~np.isclose(given, expected, rtol=1e-5, atol=1e-7)
    if wrong.any():
        at = wrong.argmax()
        raise Failure(f"at eta={ETA[at]:g}: {what} is {given[at]:.6g}, but {source} is {expected[at]:.6g}")


def inverse(family: Family) -> None:
    """link is the inverse of mean"""
    _require(family.link(family.mean(ETA)), "link(mean(eta))", ETA, "eta")


def variance(family: Family) -> None:
    """variance is the slope of the mean"""
    slope = (family.mean(ETA + STEP) - family.mean(ETA - STEP)) / (2 * STEP)
    _require(family.variance(family.mean(ETA)), "variance", slope, "the slope of mean")


def deviance(family: Family) -> None:
    """the deviance belongs to the canonical link"""
    y = family.sample(ETA, np.random.default_rng(0))
    slope = (family.deviance(y, ETA + STEP) - family.deviance(y, ETA - STEP)) / (2 * STEP)
    _require(slope, "the slope of deviance", 2 * (family.mean(ETA) - y), "2 (mean - y)")


def sampling(family: Family) -> None:
    """its samples have the stated mean, and it accepts them"""
    draws = family.sample(np.tile(ETA, (DRAWS, 1)), np.random.default_rng(0))
    excess = np.abs(draws.mean(axis=0) - family.mean(ETA)) - 6 * draws.std(axis=0) / np.sqrt(DRAWS)
    if not excess.max() <= 1e-9:
        at = excess.argmax()
        raise Failure(
            f"at eta={ETA[at]:g}: samples average {draws[:, at].mean():.4g}, not {family.mean(ETA)[at]:.4g}"
        )
    if reason := family.refuses(draws.ravel()):
        raise Failure(f"it refuses its own samples: {reason}")


PREREQUISITES = ()
CHECKS = (inverse, variance, deviance, sampling)

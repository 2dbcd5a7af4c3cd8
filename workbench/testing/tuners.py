"""Checks of a tuner, with the lasso as the method."""

from dataclasses import replace

import numpy as np

from workbench import specs
from workbench.contracts.fit import Fit
from workbench.contracts.method import Tuner
from workbench.fitting.failure import Failure, Skip, attempt
from workbench.testing.samples import TALL, WIDE, Sample


def _fit(tuner: Tuner, sample: Sample) -> Fit | None:
    method = replace(specs.one("method", "lasso(n_lambdas=30)"), tune=tuner)
    data = sample.replicate().data_for(method)
    if method.why_not(data):
        return None
    fit: Fit = attempt(str(sample), lambda: method.fit(data, np.random.default_rng(0)))
    return fit


def chooses(tuner: Tuner) -> None:
    """it chooses a candidate, with a score for each"""
    samples = (TALL, WIDE, Sample(family=specs.one("family", "binomial")))
    fits = {sample: fit for sample in samples if (fit := _fit(tuner, sample))}
    if not fits:
        raise Skip("it refuses all the sample data")
    for sample, fit in fits.items():
        assert fit.choice is not None
        assert fit.path is not None
        for name, curve in (("score", fit.choice.score), ("se", fit.choice.se)):
            if curve is not None and np.shape(curve) != (len(fit.path),):
                raise Failure(f"{sample}: {name} has shape {np.shape(curve)} for {len(fit.path)} candidates")
        if fit.choice.score is not None and not np.isfinite(score := fit.choice.score[fit.choice.index]):
            raise Failure(f"{sample}: it chose candidate {fit.choice.index}, whose score is {score}")


def deterministic(tuner: Tuner) -> None:
    """the same data and rng give the same choice"""
    first, second = (None if fit is None else fit.choice for fit in (_fit(tuner, TALL), _fit(tuner, TALL)))
    if first is None or second is None:
        raise Skip("it refuses the sample data")
    curves = [np.nan_to_num(0.0 if choice.score is None else choice.score) for choice in (first, second)]
    if first.index != second.index or not np.array_equal(curves[0], curves[1]):
        raise Failure(f"{TALL}: two runs differ; draw all random numbers from the rng that is passed in")


PREREQUISITES = (chooses,)
CHECKS = (deterministic,)

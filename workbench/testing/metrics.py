"""Checks of a metric."""

import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from workbench import registry, specs
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Replicate
from workbench.contracts.metric import Metric
from workbench.contracts.path import Path
from workbench.fitting.failure import Failure, Skip, attempt
from workbench.testing.samples import Sample


def _cases(metric: Metric) -> Iterator[tuple[str, Fit, Replicate]]:
    names = [
        name for name in registry.available("family") if name in (metric.families or ("gaussian", "binomial"))
    ]
    if not names:
        raise Skip("none of its families is installed")
    for name in names:
        sample = Sample(family=specs.one("family", name))
        usual = sample.replicate()
        assert usual.truth is not None
        beta = usual.truth.beta
        truths = {"": beta, " with no true variable": 0 * beta, " with no noise variable": beta + 0.1}
        models = {"empty": 0 * beta, "full": beta + 0.05, "true": beta}
        for remark, true in truths.items():
            for model, coef in models.items():
                replicate = replace(sample.replicate(), truth=replace(usual.truth, beta=true.copy()))
                path = Path([0 * coef, coef], [0.0, 0.0], {"lam": np.array([1.0, 0.1])})
                coef = (true if model == "true" else coef).copy()
                fit = Fit(coef, 0.0, family=sample.family, params={"lam": 0.1}, path=path, seconds=0.01)
                yield f"for the {model} model {sample}{remark}", fit, replicate


def finite(metric: Metric) -> None:
    """it is finite or None on the empty, the full and the true model"""
    for where, fit, replicate in _cases(metric):
        value: object = attempt(where, partial(metric.score, fit, replicate))
        if value is not None and not (
            isinstance(value, numbers.Real | np.bool_) and np.isfinite(float(value))
        ):
            raise Failure(
                f"{where}: it returned {value}; return one finite number, or None if it is undefined"
            )


def pure(metric: Metric) -> None:
    """it changes nothing, and gives the same number twice"""
    for where, fit, replicate in _cases(metric):
        assert replicate.truth is not None
        coef, beta = fit.coef.copy(), replicate.truth.beta.copy()
        first = metric.score(fit, replicate)
        if not (np.array_equal(fit.coef, coef) and np.array_equal(replicate.truth.beta, beta)):
            raise Failure(f"{where}: it changed the fit or the truth, which other metrics share")
        if (second := metric.score(fit, replicate)) != first:
            raise Failure(f"{where}: it returned {first}, and then {second}")


def declares_needs(metric: Metric) -> None:
    """it uses the truth, the test rows and the path only if it declares them"""
    for where, fit, replicate in _cases(metric):
        without = {
            "truth": (fit, replace(replicate, truth=None)),
            "test": (fit, replace(replicate, draw_test=None)),
            "path": (replace(fit, path=None), replicate),
        }
        for need in sorted(without.keys() - metric.all_needs()):
            attempt(
                f"{where}, given no {need!r}, which is not in its needs",
                partial(metric.score, *without[need]),
            )


PREREQUISITES = (finite,)
CHECKS = (pure, declares_needs)

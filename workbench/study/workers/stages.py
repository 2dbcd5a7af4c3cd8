"""Drawing, fitting and scoring. The same code runs in every kind of worker, and in a replay."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, cast

import numpy as np

from workbench.contracts.data import Data
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Generator, Replicate, Streams
from workbench.errors import ContractError, NotApplicable
from workbench.observations.shared_work import timed
from workbench.study.workers.job import JobMethod, JobMetric
from workbench.study.workers.seeding import Seeder

PLUGIN_ERRORS = (Exception, SystemExit)


def draw(
    generator: Generator, streams: Streams, seeder: Seeder | None = None, *, whole: bool = False
) -> Replicate:
    """A replicate, or all the rows of a table, with an error that names the generator if it is unusable."""

    def drawn() -> Replicate:
        rows = generator.whole(streams) if whole else None
        return generator.replicate(streams) if rows is None else Replicate(rows)

    seeder = seeder or Seeder(generator, built_in=False)
    replicate = seeder.call(drawn, streams, "globals")
    if not isinstance(replicate, Replicate) or not isinstance(replicate.train, Data):
        raise ContractError(f"generator {generator.name!r} did not return a Replicate that holds Data")
    if replicate.truth is not None:
        beta, p = replicate.truth.beta, replicate.train.p
        if fault := _coefficient_fault(beta, replicate.truth.intercept, p):
            raise ContractError(f"generator {generator.name!r} returned a truth with {fault}")
    if seeder.built_in:
        return replicate

    def seeded(later: Callable[[], Data] | None, purpose: str) -> Callable[[], Data] | None:
        return later and partial(seeder.call, later, streams, f"globals {purpose}")

    return replace(
        replicate,
        draw_validation=seeded(replicate.draw_validation, "validation"),
        draw_test=seeded(replicate.draw_test, "test"),
    )


class _SeededOnUse:
    """In place of a built-in method's generator. Most draw nothing, and seeding one takes a while."""

    def __init__(self, method: JobMethod, streams: Streams) -> None:
        self._method, self._streams = method, streams

    @cached_property
    def _rng(self) -> np.random.Generator:
        return self._method.rng(self._streams)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rng, name)


def fit(method: JobMethod, replicate: Replicate, streams: Streams) -> Fit:
    """One timed fit. Its seconds include the shared preparation that it uses, whoever computed that."""
    component, built_in = method.component, method.built_in
    data = replicate.data_for(component)
    if built_in:
        rng = cast("np.random.Generator", _SeededOnUse(method, streams))
        result, cost = timed(component.fit, data, rng)
    else:
        result, cost = method.seeder.call(
            lambda: timed(component.fit, data, method.rng(streams)),
            streams,
            f"globals {method.stream}",
        )
    if not isinstance(result, Fit):
        raise ContractError(f"method {component.name!r} returned {type(result).__name__}, not a Fit")
    if (
        not built_in
        and result.is_linear
        and (fault := _coefficient_fault(result.coef, result.intercept, data.p))
    ):
        raise ContractError(f"method {component.name!r} returned {fault}")
    result.seconds = cost.seconds
    return result


def score(metric: JobMetric, result: Fit, replicate: Replicate, streams: Streams) -> float | None:
    value: object
    try:
        if metric.built_in:
            value = metric.component.score(result, replicate)
        else:
            value = metric.seeder.call(
                partial(metric.component.score, result, replicate), streams, "globals metric"
            )
    except NotApplicable:
        return None
    if value is None or (type(value) is float and math.isfinite(value)):
        return value
    if not isinstance(value, (float, int, Real, np.bool_)) or not math.isfinite(value):
        name = metric.component.name
        raise ContractError(f"metric {name!r} returned {value!r:.60}, not a finite number or None")
    return float(value)


def _coefficient_fault(coef: object, intercept: float, p: int) -> str | None:
    if not isinstance(coef, np.ndarray) or coef.shape != (p,):
        return f"coefficients that are not an array of length {p}"
    return None if np.isfinite(coef).all() and math.isfinite(intercept) else "NaN or infinite coefficients"

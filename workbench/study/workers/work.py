"""Drawing, fitting and scoring. The same code runs in every kind of worker, and in a replay."""

import math
import warnings
from collections import abc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from numbers import Real
from time import perf_counter

import msgspec
import numpy as np

from workbench.contracts.data import Data
from workbench.contracts.errors import ContractError, NotApplicable
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Generator, Replicate, Streams
from workbench.contracts.loss import linear_predictor
from workbench.registry.fingerprint import fingerprint
from workbench.study.keys import sample_digest
from workbench.study.workers.job import (
    ALL_ROWS,
    DRAW,
    DRAWING,
    FITTING,
    TRUTH,
    TRUTH_KEY,
    Draw,
    Item,
    Job,
    JobMethod,
    JobMetric,
    Row,
    Task,
)
from workbench.study.workers.seeding import Seeder
from workbench.study.workers.traces import trace

PLUGIN_ERRORS = (Exception, SystemExit)
MOST_PREDICTIONS = 5000
"""Held-out rows kept for each method of a binomial scenario."""
LONGEST_MESSAGE = 2000
MOST_NOTICES = 20

encode = msgspec.json.Encoder(enc_hook=str).encode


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


def fit(
    method: JobMethod, replicate: Replicate, streams: Streams, rng: np.random.Generator | None = None
) -> Fit:
    """One timed fit. Its seconds leave out the preparation that methods share."""
    component, built_in = method.component, method.built_in
    data = replicate.data_for(component)

    def timed() -> tuple[Fit, float]:
        stream = rng or streams.rng(method.stream)
        shared, start = data.shared_seconds, perf_counter()
        result = component.fit(data, stream)
        return result, perf_counter() - start - (data.shared_seconds - shared)

    result, seconds = method.seeder.call(timed, streams, f"globals {method.stream}")
    if not isinstance(result, Fit):
        raise ContractError(f"method {component.name!r} returned {type(result).__name__}, not a Fit")
    if not built_in and (fault := _coefficient_fault(result.coef, result.intercept, data.p)):
        raise ContractError(f"method {component.name!r} returned {fault}")
    result.seconds = max(seconds, 0.0)
    return result


def score(metric: JobMetric, result: Fit, replicate: Replicate, streams: Streams) -> float | None:
    value: object
    if metric.built_in:
        value = metric.component.score(result, replicate)
    else:
        value = metric.seeder.call(
            partial(metric.component.score, result, replicate), streams, "globals metric"
        )
    if value is None:
        return None
    if not isinstance(value, (float, int, Real, np.bool_)) or not math.isfinite(value):
        name = metric.component.name
        raise ContractError(f"metric {name!r} returned {value!r:.60}, not a finite number or None")
    return float(value)


def perform(
    job: Job, task: Task, enter: Callable[[int], None] = lambda stage: None
) -> abc.Generator[bytes, None, None]:
    """A line of JSON for each item. ``enter`` hears of each stage, so that a crash can be pinned on it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", ResourceWarning)
        for _, same_rep in groupby(task.items, key=lambda item: item.rep):
            items = list(same_rep)
            bench = _Bench(job, task.scenario, items, enter, caught)
            for item in items:
                yield encode(bench.row(item)) + b"\n"
            # Before the next is drawn, or two replicates would be in memory at once.
            del bench


class _Failure(Exception):
    """A stage's failure, already put into words."""


class _Bench:
    """One replicate, and the rows that come of it."""

    def __init__(
        self,
        job: Job,
        scenario: int,
        items: list[Item],
        enter: Callable[[int], None],
        caught: list[warnings.WarningMessage],
    ) -> None:
        self.job, self.scenario, self.rep = job, job.scenarios[scenario], items[0].rep
        self.enter, self.caught = enter, caught
        self.streams = Streams(self.scenario.entropy, max(self.rep, 0))
        # Made together, they cost a third of what they do between fits. Outside code may be called twice.
        fitted = {
            item.method: job.methods[item.method] for item in items if item.method >= 0 and not item.stored
        }
        self.rngs = {i: self.streams.rng(method.stream) for i, method in fitted.items() if method.built_in}
        self.failure: str | None = None
        generator = self.scenario.generator
        try:
            self._begin(DRAWING, items[0])
            self.replicate = draw(generator, self.streams, self.scenario.seeder, whole=self.rep == ALL_ROWS)
        except PLUGIN_ERRORS as error:
            self.failure = _blame(f"generator {generator.name!r}", error)

    def row(self, item: Item) -> Row:
        key = TRUTH_KEY if item.method in (TRUTH, DRAW) else self.job.methods[item.method].key
        row = item.stored or Row(self.scenario.key, key, self.rep, "ok")
        for stopped in (item.stopped or {}).values():
            row.timeout = row.timeout or stopped.timeout
        if item.stored:
            self._add_scores(row, item, None)
        elif self.failure:
            row.status, row.message = "failed", self.failure
        elif item.method == DRAW:
            row.params = encode(self._digests()).decode()
        elif item.method != TRUTH:
            result = self._fill(row, item)
            if result is not None and self.rep != ALL_ROWS:
                self._add_scores(row, item, result)
        elif truth := self.replicate.truth:
            row.columns, row.values = truth.support.tolist(), truth.beta[truth.support].tolist()
            row.intercept = float(truth.intercept)
        return row

    def _begin(self, stage: int, item: Item) -> None:
        if item.stopped and stage in item.stopped:
            raise _Failure(item.stopped[stage].how)
        self.enter(stage)

    def _fit(self, item: Item) -> Fit:
        self._begin(FITTING, item)
        self.caught.clear()
        method = self.job.methods[item.method]
        result = fit(method, self.replicate, self.streams, self.rngs.pop(item.method, None))
        if item.seconds is not None:
            result.seconds = item.seconds
        return result

    def _digests(self) -> Draw:
        train, truth, test = self.replicate.train, self.replicate.truth, None
        # Where the truth gives the test error, there may be no room for test rows.
        is_exact = truth is not None and truth.covariance is not None and truth.sigma
        if not is_exact and any(
            "test" in self.job.metrics[i].component.all_needs() for i in self.scenario.metrics
        ):
            # A failure is recorded by the metrics that need them.
            with suppress(*PLUGIN_ERRORS):
                test = self.replicate.test
        sample = [sample_digest(self.replicate)]
        rows = [train.rows.cells(), train.y]
        is_training = False
        if isinstance(test, Data):
            sample.append(sample_digest(Replicate(test)))
            is_training = fingerprint([test.rows.cells(), test.y]) == fingerprint(rows)
        given = [*rows, train.weights, train.penalty_weights, train.groups, train.time, truth and truth.beta]
        given += [array for array in (train.status, train.offset) if array is not None]
        return Draw(sample, fingerprint(given), is_training)

    def _fill(self, row: Row, item: Item) -> Fit | None:
        try:
            result = self._fit(item)
            row.params = encode(result.params).decode()
            if self.rep == 0:
                row.trace = trace(result, self.replicate)
            if 0 <= self.rep < self.scenario.predicted_reps:
                row.y, row.predicted = self._held_out(result)
        except NotApplicable as reason:
            row.status, row.message = "skipped", _printable(str(reason))
            return None
        except PLUGIN_ERRORS as error:
            name = self.job.methods[item.method].component.name
            row.status, row.message = "failed", _blame(f"method {name!r}", error)
            return None
        support = result.support
        row.status = "ok" if result.converged else "unconverged"
        row.columns, row.values = support.tolist(), result.coef[support].tolist()
        row.intercept, row.seconds = float(result.intercept), result.seconds
        row.at_edge, row.at_cap = bool(result.at_edge), bool(result.choice and result.choice.at_cap)
        if result.notices or self.caught:
            warned = (f"{warning.category.__name__}: {warning.message}" for warning in self.caught)
            notices = list(dict.fromkeys([*result.notices, *warned]))[:MOST_NOTICES]
            row.notices = [_printable(str(notice)) for notice in notices]
        return result

    def _held_out(self, result: Fit) -> tuple[list[float], list[float]]:
        test = self.replicate.test
        assert test is not None
        every = math.ceil(test.n / MOST_PREDICTIONS)
        eta = linear_predictor(self.replicate.train.filled(test), result.coef, result.intercept)
        return test.y[::every].tolist(), test.family.mean(test.loss.with_offset(eta)[::every]).tolist()

    def _add_scores(self, row: Row, item: Item, result: Fit | None) -> None:
        scores = dict(zip((row.metrics or "").split(), row.scores or (), strict=True))
        faults = msgspec.json.decode(row.faults, type=dict[str, str]) if row.faults else {}
        for number in self.scenario.metrics:
            metric = self.job.metrics[number]
            if metric.key in scores:
                continue
            try:
                if self.failure:
                    raise _Failure(f"has no data, because {self.failure}")
                if result is None:
                    result = self._stored_fit(row)
                if item.stored and metric.needs_path and result.path is None:
                    result = self._fit(item)
                    result.seconds = row.seconds
                self._begin(number, item)
                scores[metric.key] = score(metric, result, self.replicate, self.streams)
            except NotApplicable:
                scores[metric.key] = None
            except PLUGIN_ERRORS as error:
                scores[metric.key] = None
                faults[metric.key] = _blame(f"metric {metric.component.name!r}", error)
        row.metrics, row.scores = " ".join(scores), list(scores.values())
        row.faults = encode(faults).decode() if faults else None

    def _stored_fit(self, row: Row) -> Fit:
        train = self.replicate.train
        coef = np.zeros(train.p)
        coef[row.columns or []] = row.values
        return Fit(
            coef,
            row.intercept or 0.0,
            train.names,
            train.family,
            msgspec.json.decode(row.params or "{}"),
            converged=row.status == "ok",
            at_edge=bool(row.at_edge),
            notices=tuple(row.notices or ()),
            seconds=row.seconds,
            fill=train.rows.fill_values() if train.rows.incomplete else None,
            has_offset=train.offset is not None,
        )


def _coefficient_fault(coef: object, intercept: float, p: int) -> str | None:
    if not isinstance(coef, np.ndarray) or coef.shape != (p,):
        return f"coefficients that are not an array of length {p}"
    return None if np.isfinite(coef).all() and math.isfinite(intercept) else "NaN or infinite coefficients"


def _blame(who: str, error: BaseException) -> str:
    if isinstance(error, ContractError):
        return _printable(str(error))
    if isinstance(error, _Failure):
        return f"{who} {error}"
    if isinstance(error, MemoryError):
        return _printable(f"{who} ran out of memory: {error}".removesuffix(": "))
    return _printable(f"{who} raised {type(error).__name__}: {error}".removesuffix(": "))


def _printable(text: str) -> str:
    return text[:LONGEST_MESSAGE].encode(errors="backslashreplace").decode()

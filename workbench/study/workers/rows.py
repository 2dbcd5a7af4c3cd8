"""Computing the rows of a batch, with any failure recorded in its row."""

import math
import warnings
from collections import abc, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from operator import attrgetter

import msgspec
import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Replicate
from workbench.errors import ContractError, NotApplicable
from workbench.observations.rows import Filler
from workbench.observations.shared_work import timed
from workbench.registry.fingerprint import fingerprint
from workbench.sparse import as_arrays
from workbench.study.keys import sample_digest
from workbench.study.workers import stages
from workbench.study.workers.job import (
    ALL_ROWS,
    DRAW,
    DRAWING,
    FITTING,
    TRUTH,
    TRUTH_KEY,
    Batch,
    DrawDigest,
    Item,
    Job,
    ResultRow,
)
from workbench.study.workers.stages import PLUGIN_ERRORS
from workbench.study.workers.stored_selection import add_selection, selection_of
from workbench.study.workers.traces import trace

MOST_PREDICTIONS = 5000
"""Held-out rows kept for each method of a scenario that keeps predictions."""
LONGEST_MESSAGE = 2000
MOST_NOTICES = 20
DRAWN_AHEAD, SMALL_CELLS = 15, 5000
"""Small replicates are drawn twice as fast in a row as between fits, which empty the processor's caches."""

encode = msgspec.json.Encoder(enc_hook=str).encode


def compute_rows(
    job: Job, batch: Batch, begin_stage: Callable[[int], None] = lambda stage: None
) -> abc.Generator[bytes, None, None]:
    """A line of JSON for each item. ``begin_stage`` is called as each stage starts."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", ResourceWarning)
        replicates = (list(items) for _, items in groupby(batch.items, key=attrgetter("rep")))
        draw = partial(_RowBuilder, job, batch.scenario, begin_stage=begin_stage, caught=caught)
        drawn: deque[_RowBuilder] = deque()
        for items in replicates:
            drawn.append(draw(items))
            if drawn[0].is_small:
                drawn += map(draw, islice(replicates, DRAWN_AHEAD))
            while drawn:
                # Nothing keeps a finished replicate, or two would be in memory during the next draw.
                yield from drawn.popleft().lines()


class _StageFailure(Exception):
    """A stage's failure, already put into words."""


class _RowBuilder:
    """One replicate, and the rows that come of it."""

    def __init__(
        self,
        job: Job,
        scenario: int,
        items: list[Item],
        begin_stage: Callable[[int], None],
        caught: list[warnings.WarningMessage],
    ) -> None:
        self.job, self.scenario, self.rep = job, job.scenarios[scenario], items[0].rep
        self.items, self.begin_stage, self.caught = items, begin_stage, caught
        self.streams = self.scenario.streams(self.rep)
        self.failure: str | None = None
        generator = self.scenario.generator
        try:
            self._begin(DRAWING, items[0])
            self.replicate = stages.draw(
                generator, self.streams, self.scenario.seeder, whole=self.rep == ALL_ROWS
            )
        except PLUGIN_ERRORS as error:
            self.failure = _failure_message(f"generator {generator.name!r}", error)

    @property
    def is_small(self) -> bool:
        """Also whether the generator is built in: a hang or a crash is laid to the first unfinished item."""
        if self.failure or not self.scenario.built_in:
            return False
        return self.replicate.train.n * self.replicate.train.p <= SMALL_CELLS

    def lines(self) -> abc.Iterator[bytes]:
        for item in self.items:
            # Timed, so that what a metric prepares has a cost for the next method that uses it.
            yield encode(timed(self.row, item)[0]) + b"\n"

    def row(self, item: Item) -> ResultRow:
        key = TRUTH_KEY if item.method in (TRUTH, DRAW) else self.job.methods[item.method].key
        row = item.stored or ResultRow(self.scenario.key, key, self.rep, "ok")
        for stopped in (item.stopped or {}).values():
            row.timeout = row.timeout or stopped.timeout
        if item.stored:
            self._add_scores(row, item, None)
        elif self.failure:
            row.status, row.message = "failed", self.failure
        elif item.method == DRAW:
            row.params = encode(self._digests()).decode()
        elif item.method != TRUTH:
            result = self._add_fit(row, item)
            if result is not None and self.rep != ALL_ROWS:
                self._add_scores(row, item, result)
        elif truth := self.replicate.truth:
            row.columns, row.values = _sparse(truth.beta)
            row.support = None if truth.is_true is None else truth.support.tolist()
            row.intercept = float(truth.intercept)
        return row

    def _begin(self, stage: int, item: Item) -> None:
        if item.stopped and stage in item.stopped:
            raise _StageFailure(item.stopped[stage].how)
        self.begin_stage(stage)

    def _fit(self, item: Item) -> Fit:
        self._begin(FITTING, item)
        self.caught.clear()
        method = self.job.methods[item.method]
        result = stages.fit(method, self.replicate, self.streams)
        if item.seconds is not None:
            result.seconds = item.seconds
        return result

    def _digests(self) -> DrawDigest:
        train, truth, test = self.replicate.train, self.replicate.truth, None
        # Where the truth gives the test error, there may be no room for test rows.
        if not (truth and truth.knows_error) and any(
            "test" in self.job.metrics[i].component.all_needs() for i in self.scenario.metrics
        ):
            # A failure is recorded by the metrics that need them.
            with suppress(*PLUGIN_ERRORS):
                test = self.replicate.test
        sample = [sample_digest(self.replicate)]
        rows = [*as_arrays(train.rows.held()), train.y]
        is_training = False
        if isinstance(test, Data):
            sample.append(sample_digest(Replicate(test)))
            is_training = fingerprint([*as_arrays(test.rows.held()), test.y]) == fingerprint(rows)
        given = [*rows, train.weights, train.penalty_weights, train.groups, train.time, truth and truth.beta]
        given += train.beside_y.values()
        return DrawDigest(sample, fingerprint(given), is_training)

    def _add_fit(self, row: ResultRow, item: Item) -> Fit | None:
        try:
            result = self._fit(item)
            row.params = encode(result.params).decode()
            if self.rep == 0:
                row.trace = trace(result, self.replicate)
            if 0 <= self.rep < self.scenario.predicted_reps:
                self._add_held_out(row, result)
        except NotApplicable as reason:
            row.status, row.message = "skipped", _printable(str(reason))
            return None
        except PLUGIN_ERRORS as error:
            name = self.job.methods[item.method].component.name
            row.status, row.message = "failed", _failure_message(f"method {name!r}", error)
            return None
        row.status = "ok" if result.converged else "unconverged"
        if result.is_linear:
            row.columns, row.values = _sparse(result.coef)
            row.intercept = float(result.intercept)
        if result.selection is not None:
            add_selection(row, result.selection)
        if not result.selects:
            row.support = None
        row.seconds = result.seconds
        row.at_edge, row.at_cap = bool(result.at_edge), bool(result.choice and result.choice.at_cap)
        if result.notices or self.caught:
            warned = (f"{warning.category.__name__}: {warning.message}" for warning in self.caught)
            notices = list(dict.fromkeys([*result.notices, *warned]))[:MOST_NOTICES]
            row.notices = [_printable(str(notice)) for notice in notices]
        return result

    def _add_held_out(self, row: ResultRow, result: Fit) -> None:
        test = self.replicate.test
        assert test is not None
        every = math.ceil(test.n / MOST_PREDICTIONS)
        eta = result.eta(self.replicate.train.filled(test, keep_sparse=True))
        row.y = test.y[::every].tolist()
        row.predicted = test.family.mean(test.loss.with_offset(eta)[::every]).tolist()
        row.event = None if test.status is None else (test.status[::every] > 0).tolist()
        row.entry = None if test.entry is None else test.entry[::every].tolist()
        if test.strata is not None:
            row.stratum = np.unique(test.strata[::every], return_inverse=True)[1].tolist()

    def _add_scores(self, row: ResultRow, item: Item, result: Fit | None) -> None:
        scores = dict(zip(row.metrics.split(), row.scores or (), strict=True)) if row.metrics else {}
        faults = msgspec.json.decode(row.faults, type=dict[str, str]) if row.faults else {}
        for number in self.scenario.metrics:
            metric = self.job.metrics[number]
            if metric.key in scores:
                continue
            try:
                if self.failure:
                    raise _StageFailure(f"has no data, because {self.failure}")
                if result is None:
                    # A row holds coefficients, and no other predictor.
                    result = self._stored_fit(row) if row.is_linear else self._refit(row, item)
                if (
                    item.stored
                    and metric.needs_path
                    and result.path is None
                    and metric.component.reads_path(result)
                ):
                    result = self._refit(row, item)
                self._begin(number, item)
                scores[metric.key] = stages.score(metric, result, self.replicate, self.streams)
            except NotApplicable:
                scores[metric.key] = None
            except PLUGIN_ERRORS as error:
                scores[metric.key] = None
                faults[metric.key] = _failure_message(f"metric {metric.component.name!r}", error)
        row.metrics, row.scores = " ".join(scores), list(scores.values())
        row.faults = encode(faults).decode() if faults else None

    def _refit(self, row: ResultRow, item: Item) -> Fit:
        result = self._fit(item)
        result.seconds = row.seconds
        return result

    def _stored_fit(self, row: ResultRow) -> Fit:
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
            fill=Filler(train.rows) if train.rows.incomplete else None,
            selection=selection_of(row),
            has_offset=train.offset is not None,
            baselines=train.loss.baselines(train.matrix @ coef) if train.family.is_censored else (),
        )


def _sparse(coef: FloatArray) -> tuple[list[int], list[float]]:
    columns = coef.nonzero()[0]
    return columns.tolist(), coef[columns].tolist()


def _failure_message(who: str, error: BaseException) -> str:
    if isinstance(error, ContractError):
        return _printable(str(error))
    if isinstance(error, _StageFailure):
        return f"{who} {error}"
    if isinstance(error, MemoryError):
        return _printable(f"{who} ran out of memory: {error}".removesuffix(": "))
    return _printable(f"{who} raised {type(error).__name__}: {error}".removesuffix(": "))


def _printable(text: str) -> str:
    return text[:LONGEST_MESSAGE].encode(errors="backslashreplace").decode()

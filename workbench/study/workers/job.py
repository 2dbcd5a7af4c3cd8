"""What the coordinator and its workers pass to one another."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from workbench.contracts.component import Component
from workbench.contracts.generator import Generator, Streams, method_rng
from workbench.contracts.loss import Loss
from workbench.contracts.method import Method
from workbench.contracts.metric import Metric
from workbench.study.workers.seeding import Seeder

ALL_ROWS = -1
"""In place of a replicate's number: the fit to the whole of a table."""
TRUTH = -1
"""In place of a method's number: the replicate's true coefficients, which are stored like a fit."""
TRUTH_KEY = "truth"
DRAW = -2
"""In place of a method's number: a row, never stored, whose ``params`` are the replicate's ``DrawDigest``."""

# The stages of one item. From 0 up, a stage is the number of the metric that is being computed.
DESCRIBING, IDLE, DRAWING, FITTING = -4, -3, -2, -1


@dataclass(frozen=True)
class FinalStreams(Streams):
    """For the fit to all the rows of a table. It draws from the seed alone, as ``wb.fit_table`` does."""

    seed: int

    def fold_seed(self) -> int:
        return self.seed


@dataclass(frozen=True)
class Scenario:
    key: str
    generator: Generator
    family: Loss
    entropy: int
    metrics: tuple[int, ...]
    """Those of the job's metrics that apply to it."""
    has_truth: bool
    has_whole: bool
    predicted_reps: int
    """How many replicates keep their held-out predictions."""
    built_in: bool
    described_rep: int | None
    """The first replicate that could be drawn, if any."""
    seed: int = 0
    """The study's."""

    def streams(self, rep: int) -> Streams:
        return FinalStreams(self.entropy, 0, self.seed) if rep == ALL_ROWS else Streams(self.entropy, rep)

    @cached_property
    def seeder(self) -> Seeder:
        return Seeder(self.generator, self.built_in)


@dataclass(frozen=True)
class JobMethod:
    key: str
    component: Method
    stream: str
    """Names its random stream within a replicate."""
    built_in: bool

    def rng(self, streams: Streams) -> np.random.Generator:
        return method_rng(streams.seed) if isinstance(streams, FinalStreams) else streams.rng(self.stream)

    @cached_property
    def seeder(self) -> Seeder:
        return Seeder(self.component, self.built_in)


@dataclass(frozen=True)
class JobMetric:
    key: str
    component: Metric
    built_in: bool

    @cached_property
    def seeder(self) -> Seeder:
        return Seeder(self.component, self.built_in)

    @cached_property
    def needs_path(self) -> bool:
        return "path" in self.component.all_needs()


@dataclass(frozen=True)
class Job:
    """All that a worker needs, sent to it once. Specs that mean the same appear once."""

    scenarios: list[Scenario]
    methods: list[JobMethod]
    metrics: list[JobMetric]
    built_in: bool
    """Whether all of its code is the workbench's own, and so can be trusted not to crash or hang."""

    def components(self) -> list[Component]:
        return [
            *(scenario.generator for scenario in self.scenarios),
            *dict.fromkeys(scenario.family for scenario in self.scenarios),
            *(method.component for method in self.methods),
            *(metric.component for metric in self.metrics),
        ]


class ResultRow(msgspec.Struct, omit_defaults=True):
    """One stored fit. docs/run-folder.md describes the fields, which are the columns of a piece."""

    scenario: str
    method: str
    rep: int
    status: Literal["ok", "unconverged", "failed", "skipped"]
    message: str | None = None
    notices: list[str] | None = None
    seconds: float | None = None
    params: str | None = None
    at_edge: bool | None = None
    at_cap: bool | None = None
    intercept: float | None = None
    columns: list[int] | None = None
    values: list[float] | None = None
    metrics: str | None = None
    scores: list[float | None] | None = None
    faults: str | None = None
    timeout: float | None = None
    trace: str | None = None
    y: list[float] | None = None
    predicted: list[float] | None = None
    event: list[bool] | None = None
    entry: list[float] | None = None
    stratum: list[int] | None = None
    support: list[int] | None = None
    variable_scores: list[float | None] | None = None
    p_values: list[float | None] | None = None
    lower: list[float | None] | None = None
    upper: list[float | None] | None = None
    bound: float | None = None

    @property
    def is_linear(self) -> bool:
        return self.intercept is not None


class DrawDigest(msgspec.Struct):
    """Digests of a replicate, by which it is compared with another."""

    sample: list[str]
    """Of the training rows and any test rows that are in use; the same on any machine."""
    rows: str
    """Of all that a method is given, but for the folds."""
    tests_on_training_rows: bool


class Stopped(NamedTuple):
    """How a stage ended its process, so that it is recorded and not tried again."""

    how: str
    timeout: float | None = None


class StageStopped(Exception):
    """A worker timed out or died. The message says how, in words that can follow a component's name."""

    def __init__(self, stage: int, how: str) -> None:
        super().__init__(how)
        self.stage = stage


class Item(NamedTuple):
    """One row to compute. With ``stored``, only the scores that it lacks."""

    rep: int
    method: int
    stored: ResultRow | None = None
    stopped: dict[int, Stopped] | None = None
    seconds: float | None = None
    """The time to record in place of the fit's own, so that its scores can be compared with earlier ones."""


@dataclass(frozen=True)
class Batch:
    """Items of one scenario, those of a replicate together. Each gives one line of JSON, in order."""

    scenario: int
    items: list[Item] = field(repr=False)

    @property
    def rescores(self) -> bool:
        return self.items[0].stored is not None

    @property
    def fits(self) -> int:
        """How many of its items are fits, and not true coefficients."""
        return sum(item.method != TRUTH for item in self.items)

    def split(self, count: int) -> tuple["Batch", "Batch"]:
        """The first ``count`` items, and the rest."""
        return Batch(self.scenario, self.items[:count]), Batch(self.scenario, self.items[count:])


class Delivery(NamedTuple):
    """Finished rows on their way to the coordinator."""

    batch: Batch
    lines: bytes
    fits: int
    """How many of the lines are fits, and not true coefficients."""
    seconds: float | None = None
    """What the batch took, on its last delivery."""

"""Learning what each scenario is like from its first replicate."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from workbench import registry, specs
from workbench.analysis.records import ScenarioInfo
from workbench.contracts.data import GAUSSIAN
from workbench.contracts.generator import Generator, Replicate, Streams
from workbench.contracts.loss import Loss
from workbench.contracts.metric import Metric
from workbench.errors import UsageError
from workbench.fitting.problem import prepare
from workbench.observations.rows import BESIDE_Y
from workbench.sparse import is_sparse
from workbench.study import keys
from workbench.study.plan import limits
from workbench.study.plan.defaults import Defaults, for_replicate, for_undrawn
from workbench.study.plan.definition import Source
from workbench.study.plan.probe import Probe
from workbench.study.workers import stages
from workbench.study.workers.job import DESCRIBING, DRAWING, Job, JobMetric, Scenario, StageStopped
from workbench.study.workers.rows import MOST_PREDICTIONS
from workbench.tables.options import TableOptions

DRAWS_TRIED = 3
MOST_PREDICTED_REPS = 200


@dataclass(frozen=True)
class ScenarioPlan:
    """A scenario, before any fit. The defaults describe one that could not be drawn."""

    generator: Generator
    provenance: keys.Provenance
    entropy: int
    info: ScenarioInfo
    family: Loss = GAUSSIAN
    features: frozenset[str] = frozenset()
    lacks: frozenset[str] = frozenset()
    defaults: Defaults = dataclasses.field(default_factory=for_undrawn)
    has_whole: bool = False
    test_rows: int = 0
    non_zeros: int | None = None
    """Of the training rows, if they are held sparse."""
    """How many are drawn, if a metric cannot do without them."""
    described_rep: int | None = None

    @property
    def predicted_reps(self) -> int:
        if not _keeps_predictions(self.family) or not self.test_rows:
            return 0
        return min(math.ceil(MOST_PREDICTIONS / self.test_rows), MOST_PREDICTED_REPS)

    def for_job(self, metrics: Sequence[JobMetric], seed: int) -> Scenario:
        return Scenario(
            self.provenance.key,
            self.generator,
            self.family,
            self.entropy,
            tuple(i for i, metric in enumerate(metrics) if not self.why_not(metric.component)),
            self.has("truth"),
            self.has_whole,
            self.predicted_reps,
            self.provenance.built_in,
            self.described_rep,
            seed,
        )

    def has(self, need: str) -> bool:
        return need not in self.lacks

    def why_not(self, metric: Metric) -> str | None:
        if metric.families is not None and self.info.family not in metric.families and self.info.n:
            return f"it is for {' or '.join(sorted(metric.families))} outcomes, not {self.info.family}"
        if missing := sorted(metric.all_needs() & self.lacks):
            what = "the true coefficients" if missing[0] == "truth" else f"{missing[0]} rows"
            return f"it needs {what}, which these data do not have"
        return metric.unsupported(self.features)


def plan_scenarios(entries: Sequence[specs.Entry], source: Source, use_worker: bool) -> list[ScenarioPlan]:
    study = source.study
    undrawn_plans = [_before_drawing(entry.label, entry.component, source) for entry in entries]
    distinct = keys.number_twins(undrawn.provenance for undrawn in undrawn_plans)
    undrawn_plans = [
        dataclasses.replace(undrawn, provenance=provenance)
        for undrawn, provenance in zip(undrawn_plans, distinct, strict=True)
    ]
    built_in = all(undrawn.provenance.built_in for undrawn in undrawn_plans)
    job = Job([undrawn.for_job([], study.seed) for undrawn in undrawn_plans], [], [], built_in)
    with closing(Probe(job, study.timeout_seconds, use_worker=use_worker)) as probe:
        return [_from_first_draw(undrawn, number, probe) for number, undrawn in enumerate(undrawn_plans)]


def _before_drawing(label: str, stated: Generator, source: Source) -> ScenarioPlan:
    study, common = source.study, source.study.common_random_numbers
    provenance = keys.provenance(label, stated)
    entropy = keys.entropy(study.seed, stated, common)
    try:
        generator = _with_base_path(stated, source.base).load()
        files = generator.fingerprint() if generator.files else None
    except OSError as error:
        raise UsageError(f"{label}: {error}") from None
    provenance = replace(provenance, seed=study.seed, files=files, common_random_numbers=common)
    info = ScenarioInfo(
        label=label,
        spec=specs.identity(stated),
        generator=stated.name,
        parameters=specs.parameters(stated),
        swept=[],
        n=0,
        p=0,
        reps=generator.replications(study.reps),
    )
    return ScenarioPlan(generator, provenance, entropy, info)


def _from_first_draw(undrawn: ScenarioPlan, number: int, probe: Probe) -> ScenarioPlan:
    # The job has the generator, which may hold a large table, so it is sent neither there nor back.
    without_generator = dataclasses.replace(undrawn, generator=Generator())
    for rep in range(min(DRAWS_TRIED, undrawn.info.reps)):
        try:
            if described := probe.call(_draw_and_describe, number, without_generator, rep):
                return dataclasses.replace(described, generator=undrawn.generator)
        except StageStopped as stopped:
            if stopped.stage == DESCRIBING:
                raise UsageError(f"{undrawn.info.label} cannot be described: it {stopped}") from None
    return undrawn


def _draw_and_describe(
    job: Job, begin_stage: Callable[[int], None], number: int, undrawn: ScenarioPlan, rep: int
) -> ScenarioPlan | None:
    """None if this replicate cannot be drawn, which the run will record."""
    scenario, label, first = job.scenarios[number], undrawn.info.label, None
    begin_stage(DRAWING)
    limits.check_before_drawing(label, scenario.generator)
    try:
        begin_stage(DRAWING)
        first = stages.draw(scenario.generator, Streams(scenario.entropy, rep), scenario.seeder)
        begin_stage(DESCRIBING)
        described = _described(undrawn, scenario.generator, first)
    except MemoryError:
        raise UsageError(f"{label}: one replicate does not fit in memory") from None
    except stages.PLUGIN_ERRORS as error:
        # Our own generators raise this for what the user gave them.
        if isinstance(error, UsageError) and scenario.built_in:
            raise
        # The fits would succeed, and be reported under the wrong size, family and standard errors.
        if first is not None:
            raise UsageError(f"{label} cannot be described: {type(error).__name__}: {error}") from error
        return None
    _require_family(label, first)
    return dataclasses.replace(described, described_rep=rep)


def _require_family(label: str, first: Replicate) -> None:
    """Least squares on classes or counts would be scored against coefficients on another scale."""
    y = first.train.y
    if first.truth is None or first.train.family is not GAUSSIAN:
        return
    is_binary = len(np.unique(y)) == 2 < len(y)
    if is_binary or (y.min() >= 0 and (y == y.round()).all()):
        link = "logit" if is_binary else "log"
        families = (cls for cls in registry.defaults("family") if not cls.is_censored)
        usual = next((cls.name for cls in families if cls.link_name == link), "NAME")
        raise UsageError(
            f"{label} gives true coefficients and an outcome of {'two values' if is_binary else 'counts'}, "
            "but not the family that links them. In place of X and y, return "
            f'wb.Data(X, y, family="{usual}"), or family="{GAUSSIAN.name}" if the mean of y is linear in X'
        )


def with_sweeps(infos: list[ScenarioInfo]) -> list[ScenarioInfo]:
    """Note which parameters differ between scenarios of one generator."""
    first = {info.generator: info.parameters for info in reversed(infos)}
    differing = {
        (info.generator, name)
        for info in infos
        for name in info.parameters.keys() | first[info.generator].keys()
        if info.parameters.get(name) != first[info.generator].get(name)
    }
    return [
        replace(info, swept=[name for name in info.parameters if (info.generator, name) in differing])
        for info in infos
    ]


def _described(undrawn: ScenarioPlan, generator: Generator, first: Replicate) -> ScenarioPlan:
    train, truth = first.train, first.truth
    if isinstance(generator, TableOptions):
        # A generator inherits the file options, also those that are newer than its own code.
        for option, feature in {**{name: name for name in BESIDE_Y}, "exposure": "offset"}.items():
            if getattr(generator, option) not in (None, ()) and feature not in train.features:
                raise UsageError(f"it was given {option}=, but its data have no {feature}")
    description = generator.describe(first)
    whole = generator.whole(Streams(undrawn.entropy, 0))
    info = replace(
        undrawn.info,
        n=train.n,
        p=train.p,
        family=train.family.name,
        link=train.family.link_name,
        ratio_name=train.family.ratio_name,
        censored=train.family.is_censored,
        names=None if train.names is None else list(train.names),
        has_truth=truth is not None,
        has_estimand=truth is None or truth.is_estimand,
        facts={name: _storable(fact) for name, fact in description.facts.items()},
        notices=list(description.notices),
        overlap=float(description.overlap),
        note=description.note,
        blocks=None if train.blocks is None else list(map(train.block_name, range(train.p))),
        columns=list(description.columns),
        references=description.references,
        smooth=list(description.smooth),
        whole_n=None if whole is None else whole.n,
        spreads=None if whole is None else prepare(whole).x_scale.tolist(),
        kept=[] if train.penalty_weights is None else (train.penalty_weights == 0).nonzero()[0].tolist(),
        trains_on_all_rows=whole is not None and whole.n == train.n,
    )
    if (truth is not None and truth.knows_error) or not first.has("test"):
        test_rows = 0
    elif type(generator).replicate is Generator.replicate:
        test_rows = generator.sizes()[2]
    else:
        test_rows = first.test.n if first.test and _keeps_predictions(train.family) else 0
    return dataclasses.replace(
        undrawn,
        provenance=replace(undrawn.provenance, first_draw=keys.sample_digest(first)),
        info=info,
        family=train.family,
        features=train.features,
        lacks=frozenset(need for need in ("truth", "validation", "test") if not first.has(need)),
        defaults=for_replicate(first),
        has_whole=whole is not None,
        test_rows=test_rows,
        non_zeros=train.rows.source.nnz if is_sparse(train.rows.source) else None,
    )


def _keeps_predictions(family: Loss) -> bool:
    return family.is_binary or family.is_censored


def _storable(fact: float | str) -> float | str:
    """JSON has no infinity."""
    return float(fact) if not isinstance(fact, str) and math.isfinite(fact) else str(fact)


def _with_base_path(generator: Generator, base: Path) -> Generator:
    """A copy, if it reads files, so that it has nothing left from an earlier reading."""
    paths = {name: getattr(generator, name) for name in generator.files}
    moved: dict[str, Any] = {
        name: type(path)(base / Path(path).expanduser())
        for name, path in paths.items()
        if isinstance(path, str | Path)
    }
    moved |= {
        name: _with_base_path(inner, base) for name, inner in paths.items() if isinstance(inner, Generator)
    }
    return dataclasses.replace(generator, **moved) if moved else generator

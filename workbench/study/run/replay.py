"""Running one fit again, in the foreground, with nothing caught."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from workbench import specs
from workbench.analysis.records import FROM_PYTHON, MethodInfo, ScenarioInfo
from workbench.contracts.fit import Fit
from workbench.errors import UsageError, suggest
from workbench.fitting import warm_up
from workbench.study.plan.definition import Source, define
from workbench.study.plan.planning import Plan, make_plan
from workbench.study.store.folder import RunFolder
from workbench.study.workers import stages
from workbench.study.workers.job import ALL_ROWS
from workbench.study.workers.threads import one_thread

Info = TypeVar("Info", MethodInfo, ScenarioInfo)


class Replayed(NamedTuple):
    fit: Fit
    scores: dict[str, float | None]


def plan_from_specs(method: Any, data: Any, base: Path = Path(), **keys: Any) -> Plan:
    plan = make_plan(Source(define({"methods": [method], "data": [data], **keys}), "", base), baselines=False)
    if len(plan.manifest.methods) > 1 or len(plan.manifest.scenarios) > 1:
        raise UsageError("a replay takes one method and one scenario, so it has no place for each(...)")
    return plan


def plan_from_folder(
    folder: RunFolder, method: str, scenario: str, rep: int | None
) -> tuple[Plan, list[str]]:
    """The fit that a run's labels stand for, and what has changed since that run."""
    manifest = folder.manifest()
    study = manifest.study
    method_info, scenario_info = (
        _find("method", method, study.methods),
        _find("scenario", scenario, study.scenarios),
    )
    applied = manifest.scenarios[study.scenarios.index(scenario_info)].metrics
    metrics, notices = [], []
    for key, info in zip(manifest.metrics, study.metrics, strict=True):
        if key in applied:
            try:
                metrics.append((info.label, specs.one("metric", manifest.components[key].identity)))
            except UsageError as error:
                notices.append(f"Metric {info.label} is left out: {error}")
    for part in (method_info, scenario_info):
        if FROM_PYTHON.search(part.spec):
            raise UsageError(
                f"{part.label} was passed from Python, so it is replayed there: "
                f"{study.replay_command(scenario, method, rep)}"
            )
    plan = plan_from_specs(
        (method, method_info.spec),
        (scenario, scenario_info.spec),
        folder.path / (manifest.base or ""),
        metrics=metrics or None,
        seed=study.seed,
        common_random_numbers=study.common_random_numbers,
        reps=scenario_info.reps,
    )
    changes = (provenance.change_since(before) for provenance, before in plan.manifest.replacements(manifest))
    return plan, [*notices, *(f"Since that run, {change}." for change in dict.fromkeys(changes))]


def replay(plan: Plan, rep: int | None) -> Replayed:
    """No ``rep`` means the fit to all the rows of a table, which has no scores."""
    job, [scenario], [method] = plan.job, plan.job.scenarios, plan.job.methods
    streams = scenario.streams(ALL_ROWS if rep is None else int(rep))
    with one_thread():
        warm_up(job.components())
        replicate = stages.draw(scenario.generator, streams, scenario.seeder, whole=rep is None)
        fit = stages.fit(method, replicate, streams)
        by_key = {metric.key: metric for metric in job.metrics}
        labelled = () if rep is None else zip(plan.manifest.study.metrics, plan.manifest.metrics, strict=True)
        return Replayed(
            fit, {info.label: stages.score(by_key[key], fit, replicate, streams) for info, key in labelled}
        )


def check_rep(plan: Plan, rep: object) -> None:
    if rep is None and not plan.job.scenarios[0].has_whole:
        raise UsageError("only a table has a fit to all its rows; name a replicate")
    if rep is not None and not (isinstance(rep, Integral) and int(rep) >= 0):
        raise UsageError(f"replicates count from 0, so there is no replicate {rep!r}")


def _find(kind: str, label: str, infos: Sequence[Info]) -> Info:
    for info in infos:
        if info.label == label:
            return info
    raise UsageError(f"that run has no {kind} {label!r}. {suggest(label, [info.label for info in infos])}")

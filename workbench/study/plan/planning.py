"""From a study's definition to exactly what will be run. Mistakes that show by then are refused here."""

import dataclasses
import platform
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from workbench import registry, specs
from workbench.adapters.script import scripts_relative_to
from workbench.analysis.checks import check_claims
from workbench.analysis.records import MethodInfo, MetricInfo, StudyInfo
from workbench.compiling.compiled import refresh_kernels
from workbench.contracts.method import Guarantee, Method
from workbench.contracts.metric import Metric
from workbench.errors import UsageError, suggest
from workbench.specs import Entry
from workbench.study import keys
from workbench.study.plan import defaults, forks, limits, scenarios, study_file
from workbench.study.plan.definition import Source, Study
from workbench.study.plan.penalties import check_penalties
from workbench.study.plan.scenarios import ScenarioPlan
from workbench.study.store.manifest import Manifest, StoredScenario
from workbench.study.workers.job import Job, JobMethod, JobMetric
from workbench.study.workers.threads import one_thread

LIBRARIES = (keys.HOST, "numpy", "scipy", "numba")


@dataclass(frozen=True)
class Plan:
    study: Study
    base: Path
    job: Job
    manifest: Manifest
    worker_bytes: dict[str, float]
    """The memory that each scenario takes to work on."""

    @property
    def reads_files(self) -> bool:
        has_scripts = any(map(specs.scripts, self.job.components()))
        return has_scripts or any(scenario.generator.files for scenario in self.job.scenarios)

    def revised(self, revisions: Mapping[str, int]) -> "Plan":
        """With some components, given by key, at other revisions. Their results then have other keys."""
        components = {
            key: replace(provenance, revision=revisions.get(key, provenance.revision))
            for key, provenance in self.manifest.components.items()
        }
        new = {key: provenance.key for key, provenance in components.items()}
        job = Job(
            [dataclasses.replace(part, key=new[part.key]) for part in self.job.scenarios],
            [dataclasses.replace(part, key=new[part.key]) for part in self.job.methods],
            [dataclasses.replace(part, key=new[part.key]) for part in self.job.metrics],
            self.job.built_in,
        )
        return dataclasses.replace(self, job=job, manifest=self.manifest.with_keys(new, components.values()))


def make_plan(source: Source, *, baselines: bool = True, use_worker: bool = False) -> Plan:
    """With ``use_worker``, generators and penalties that are not built in are first tried in a worker."""
    forks.check_polars_works()
    with one_thread(), scripts_relative_to(source.base):
        return _plan(source, baselines, use_worker)


def _plan(source: Source, baselines: bool, use_worker: bool) -> Plan:
    study = source.study
    for plugin in study.plugins:
        registry.load_plugin_file(Path(plugin))
    refresh_kernels()
    tune = None if study.tune is None else specs.one("tuner", study.tune)
    check_penalties(study, use_worker)
    methods = _resolve("method", study.methods or (), tune)
    metrics = _resolve("metric", study.metrics or (), tune)
    generators = _resolve("generator", study.data, tune)
    planned = scenarios.plan_scenarios(generators, source, use_worker)
    wanted = [scenario.defaults for scenario in planned]
    methods = methods or _resolve("method", defaults.methods(wanted, baselines=False), tune)
    taken = {name for entry in methods for name in (entry.label, entry.component.name)}
    added = [name for name in defaults.methods(wanted, baselines=True) if baselines and name not in taken]
    methods += _resolve("method", added, tune)
    metrics = _usable_metrics(metrics, planned)
    for name in study.target_se:
        if name not in (labels := [entry.label for entry in metrics]):
            raise UsageError(f"target_se names {name!r}, which is not a metric here. {suggest(name, labels)}")

    of_methods = keys.number_twins(keys.provenance(entry.label, entry.component) for entry in methods)
    of_metrics = keys.number_twins(keys.provenance(entry.label, entry.component) for entry in metrics)
    provenances = [*(scenario.provenance for scenario in planned), *of_methods, *of_metrics]
    info = StudyInfo(
        title=study.title or "Comparison of variable-selection methods",
        description=study.description,
        seed=study.seed,
        common_random_numbers=study.common_random_numbers,
        tune=None if tune is None else specs.identity(tune),
        scenarios=scenarios.with_sweeps([scenario.info for scenario in planned]),
        methods=[_method_info(entry.label, entry.component) for entry in methods],
        metrics=[_metric_info(entry.label, entry.component, planned) for entry in metrics],
        claims=study.claims,
        published=study.published,
        versions=_versions(provenances),
        plugins=_plugins(study, provenances),
    )
    check_claims(info)
    info = replace(info, study_file=study_file.study_file(study, info, added))

    job_methods = {
        provenance.key: JobMethod(
            provenance.key, entry.component, keys.stream(entry.component), provenance.built_in
        )
        for entry, provenance in zip(methods, of_methods, strict=True)
    }
    job_metrics = {
        provenance.key: JobMetric(provenance.key, entry.component, provenance.built_in)
        for entry, provenance in zip(metrics, of_metrics, strict=True)
    }
    scored = list(job_metrics.values())
    job_scenarios = [scenario.for_job(scored, study.seed) for scenario in planned]
    job = Job(
        list({scenario.key: scenario for scenario in job_scenarios}.values()),
        list(job_methods.values()),
        scored,
        all(provenance.built_in for provenance in provenances),
    )
    manifest = Manifest(
        study=info,
        scenarios=[
            StoredScenario(scenario.key, [scored[i].key for i in scenario.metrics], scenario.has_whole)
            for scenario in job_scenarios
        ],
        methods=[provenance.key for provenance in of_methods],
        metrics=[provenance.key for provenance in of_metrics],
        components={provenance.key: provenance for provenance in provenances},
    )
    fitted = [entry.component for entry in methods]
    needs = {
        each.info.label: limits.worker_bytes(each.info, each.test_rows, fitted, each.non_zeros)
        for each in planned
    }
    return Plan(study, source.base, job, manifest, needs)


def _resolve(kind: str, given: Iterable[Any], tune: Any) -> list[Entry]:
    entries = [entry for spec in given for entry in specs.resolve(kind, spec, tune=tune)]
    for label, count in Counter(entry.label for entry in entries).items():
        if count > 1:
            noun = "scenario" if kind == "generator" else kind
            raise UsageError(f"{count} {noun}s are labelled {label!r}; drop one, or give it another label=")
    return entries


def _usable_metrics(named: list[Entry], planned: Sequence[ScenarioPlan]) -> list[Entry]:
    usable = []
    for entry in named or _resolve("metric", defaults.metrics([each.defaults for each in planned]), None):
        reasons = [scenario.why_not(entry.component) for scenario in planned]
        if not all(reasons):
            usable.append(entry)
        elif named:
            raise UsageError(f"metric {entry.label!r} applies to no scenario: {reasons[0]}")
    return usable


def _method_info(label: str, method: Method) -> MethodInfo:
    return MethodInfo(
        label=label,
        spec=specs.identity(method),
        summary=specs.summary(method),
        role=method.role,
        solver=getattr(getattr(method, "solver", None), "name", None),
        guarantee=method.guarantee and Guarantee(method.guarantee.metric, float(method.guarantee.level)),
    )


def _metric_info(label: str, metric: Metric, planned: Sequence[ScenarioPlan]) -> MetricInfo:
    info = MetricInfo.of(label, metric, specs.summary(metric))
    if len({scenario.family.name for scenario in planned}) == 1 and (
        own := metric.wording(planned[0].family)
    ):
        return replace(info, title=own[0], summary=own[1])
    return info


def _versions(provenances: Sequence[keys.Provenance]) -> dict[str, str]:
    codes = (code for provenance in provenances for code in provenance.code)
    plugins = {code.package: code.version for code in codes if code.package and code.version}
    return {**{name: version(name) for name in LIBRARIES}, **plugins, "python": platform.python_version()}


def _plugins(study: Study, provenances: Sequence[keys.Provenance]) -> list[str]:
    """Those that the study names, and any that it uses because they were loaded before."""
    named = {Path(plugin).expanduser().resolve() for plugin in study.plugins}
    used = {code.package for provenance in provenances for code in provenance.code}
    loaded = [str(path) for path in registry.plugin_files() if path.name in used and path not in named]
    return [*study.plugins, *loaded]

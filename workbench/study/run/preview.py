"""The dry run: each cell of a study, what is stored of it, and what will be skipped."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from workbench.contracts.generator import Streams
from workbench.study.plan.planning import Plan
from workbench.study.plan.probe import Probe
from workbench.study.run.rechecking import has_outside_code
from workbench.study.store.status import FAILED, MISSING, STORED, UNSCORED, RunStatus
from workbench.study.workers import stages
from workbench.study.workers.job import DRAWING, Job, StageStopped


class CellCounts(NamedTuple):
    stored: int
    failed: int
    to_score: int
    to_run: int
    note: str


def cells(plan: Plan, status: RunStatus, use_worker: bool) -> dict[str, dict[str, CellCounts]]:
    """By the labels of scenario and method. The counts include a table's fit to all rows."""
    manifest, job = plan.manifest, plan.job
    found = {}
    with closing(Probe(job, plan.study.timeout_seconds, use_worker=use_worker)) as probe:
        notes = [_notes(job, number, probe) for number in range(len(job.scenarios))]
    for scenario, block, its_notes in zip(job.scenarios, status.states, notes, strict=True):
        for method, states, note in zip(job.methods, block.T[1:], its_notes, strict=True):
            counts = np.bincount(states, minlength=FAILED + 1).tolist()
            found[scenario.key, method.key] = CellCounts(
                counts[STORED], counts[FAILED], counts[UNSCORED], counts[MISSING], note
            )
    methods = list(zip(manifest.study.methods, manifest.methods, strict=True))
    return {
        info.label: {method.label: found[stored.key, key] for method, key in methods}
        for info, stored in zip(manifest.study.scenarios, manifest.scenarios, strict=True)
    }


def unconfirmed(plan: Plan, status: RunStatus) -> int:
    """How many stored fits rest on outside code, and so serve only if the run finds that it is unchanged."""
    job = plan.job
    return sum(
        int(np.isin(states, (STORED, UNSCORED)).sum())
        for scenario, block in zip(job.scenarios, status.states, strict=True)
        for method, states in enumerate(block.T[1:])
        if has_outside_code(job, scenario, method)
    )


def _notes(job: Job, number: int, probe: Probe) -> list[str]:
    try:
        return probe.call(_reasons_to_skip, number)
    except StageStopped as stopped:
        return [f"the first replicate fails: it {stopped}"] * len(job.methods)


def _reasons_to_skip(job: Job, begin_stage: Callable[[int], None], number: int) -> list[str]:
    """For each method, judged on the scenario's first replicate."""
    scenario = job.scenarios[number]
    begin_stage(DRAWING)
    if scenario.described_rep is None:
        return ["the first replicates cannot be drawn"] * len(job.methods)
    try:
        first = stages.draw(
            scenario.generator, Streams(scenario.entropy, scenario.described_rep), scenario.seeder
        )
        reasons = [method.component.why_not(first.data_for(method.component)) for method in job.methods]
    except stages.PLUGIN_ERRORS as error:
        return [f"the first replicate fails: {error}"] * len(job.methods)
    return [f"skipped: {reason}" if reason else "" for reason in reasons]

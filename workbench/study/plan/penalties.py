"""Checking the formulas of a study's outside penalties, before anything else evaluates them."""

from collections.abc import Callable
from contextlib import closing

from workbench import specs
from workbench.contracts.penalty import Penalty
from workbench.errors import UsageError
from workbench.fitting.formula_checks import require_consistent
from workbench.fitting.penalized import Penalized
from workbench.study import keys
from workbench.study.plan.definition import Study
from workbench.study.plan.probe import Probe
from workbench.study.workers.job import FITTING, Job, JobMethod, StageStopped


def check_penalties(study: Study, use_worker: bool) -> None:
    """With a timeout they are checked in a worker, so that it covers them too."""
    methods = (entry.component for spec in study.methods or () for entry in specs.as_written("method", spec))
    parts = (part for method in methods for part in method.parts() if isinstance(part, Penalty))
    outside = list({specs.identity(part): part for part in parts if not keys.is_built_in(part)}.values())
    # With no solver, loading the job evaluates no formula. No timeout would cover that.
    job = Job([], [JobMethod("", Penalized(penalty), "", False) for penalty in outside], [], not outside)
    timeout = study.timeout_seconds
    with closing(Probe(job, timeout, use_worker=use_worker and timeout is not None)) as probe:
        for number, penalty in enumerate(outside):
            try:
                probe.call(_check, number)
            except StageStopped as stopped:
                raise UsageError(f"penalty {penalty.name!r} has a faulty formula: it {stopped}") from None


def _check(job: Job, begin_stage: Callable[[int], None], number: int) -> None:
    method = job.methods[number].component
    assert isinstance(method, Penalized)
    begin_stage(FITTING)
    require_consistent(method.penalty)
    # Choosing its solver and making its tables evaluate it at extreme sizes.
    specs.one("method", method).warm_up()

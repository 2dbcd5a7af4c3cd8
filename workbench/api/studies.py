"""Studies from Python: ``wb.compare``, ``wb.run``, ``wb.load`` and ``wb.replay``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from workbench.api.results import Results
from workbench.contracts.fit import Fit
from workbench.study.plan import definition
from workbench.study.plan.definition import Source
from workbench.study.plan.planning import make_plan
from workbench.study.run import replay as replaying
from workbench.study.run.coordinator import RunOptions
from workbench.study.run.execute import Run, load_records
from workbench.study.run.failures import print_failures
from workbench.study.store.folder import REPORT, RESULTS, SUMMARY, RunFolder, replacing

if TYPE_CHECKING:
    from distributed import Client


def compare(
    methods: Any = None,
    data: Any = None,
    metrics: Any = None,
    *,
    reps: int | None = None,
    seed: int | None = None,
    tune: Any = None,
    title: str | None = None,
    description: str | None = None,
    claims: Sequence[Mapping[str, Any]] | None = None,
    published: Sequence[Mapping[str, Any]] | None = None,
    timeout: str | float | None = None,
    target_se: Mapping[str, float] | None = None,
    max_reps: int | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> Results:
    """Fit every method to every replicate of every scenario, and score the fits.

    ``methods``, ``data`` and ``metrics`` are lists of specs, components or functions, any of them as a pair
    ``(label, item)``. Methods and metrics default to those that suit the data. The arguments up to
    ``max_reps`` are the keys of a study file; ``seed`` defaults to 1.

    ``out`` names a run folder, which is resumed or extended if it exists; without it nothing is written.
    ``workers`` defaults to all cores, and 0 keeps every fit in this process. ``scheduler`` is a Dask client
    or the address of a Dask scheduler. None of these three changes the numbers.
    """
    keys = {"methods": methods, "data": data, "metrics": metrics, "reps": reps, "seed": seed, "tune": tune}
    keys |= {"title": title, "description": description, "claims": claims, "published": published}
    keys |= {"timeout": timeout, "target_se": target_se, "max_reps": max_reps}
    return _told(
        conduct(
            Source(definition.define(keys), "compare"),
            out,
            RunOptions(workers, scheduler, retry_failed, progress),
        )
    )


def run(
    study: str | Path,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    retry_failed: bool = False,
    progress: bool = True,
    **changes: Any,
) -> Results:
    """Run a study file, or a bundled study by name. The options are those of ``compare``.

    ``changes`` replace the study's own values, as in ``wb.run("tour", reps=20)``.
    """
    return _told(
        conduct(definition.read(study, changes), out, RunOptions(workers, scheduler, retry_failed, progress))
    )


def load(folder: str | Path) -> Results:
    """The results in a run folder, finished or not. It needs none of the study's plugins or files."""
    return Results(load_records(RunFolder(folder)))


def replay(
    method: Any, data: Any, rep: int | None, *, seed: int | None = None, tune: Any = None, metrics: Any = None
) -> Fit:
    """One fit of a study, run again in this process. An error in it, or in a metric, is raised.

    ``rep`` counts from 0; None is the fit to all the rows of a table.
    """
    plan = replaying.plan_from_specs(method, data, seed=seed, tune=tune, metrics=metrics)
    replaying.check_rep(plan, rep)
    return replaying.replay(plan, rep).fit


def conduct(source: Source, out: str | Path | None, options: RunOptions) -> Results:
    if out is None:
        return Results(Run(make_plan(source), None, options).complete())
    folder = RunFolder(out)
    study = Run(make_plan(source), folder, options)
    with folder.locked():
        results = Results(study.complete())
        publish(results, folder.path)
    return results


def publish(results: Results, folder: Path) -> None:
    """Write the three files that are made from a run's pieces."""
    with replacing(folder / RESULTS) as draft, draft.open("wb") as file:
        try:
            results.lazy_frame.sink_parquet(file)
        except pl.exceptions.ComputeError as error:
            # This is how polars reports a full disk.
            raise OSError(str(error)) from error
    with replacing(folder / SUMMARY) as draft:
        draft.write_bytes(results.summary_csv().encode())
    results.report(folder / REPORT)


def _told(results: Results) -> Results:
    print_failures(results.records, skips=False)
    return results

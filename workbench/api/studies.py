"""Studies from Python: ``wb.compare``, ``wb.run``, ``wb.load`` and ``wb.replay``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from workbench.api.results import Results
from workbench.contracts.fit import Fit
from workbench.errors import UsageError
from workbench.study.plan import definition
from workbench.study.plan.definition import Source
from workbench.study.plan.planning import make_plan
from workbench.study.run import replay as replaying
from workbench.study.run.coordinator import RunOptions
from workbench.study.run.execute import Run, load_records
from workbench.study.run.failures import print_failures
from workbench.study.store.folder import REPORT, RESULTS, SUMMARY, RunFolder, replacing
from workbench.system.files import csv_bytes
from workbench.system.shell import command_line
from workbench.system.terminal import say

if TYPE_CHECKING:
    from distributed import Client


def compare(
    methods: Any = None,
    data: Any = None,
    metrics: Any = None,
    *,
    reps: int | None = None,
    seed: int | None = None,
    common_random_numbers: bool = False,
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

    ``methods``, ``data`` and ``metrics`` each take one item or a list. An item is a spec, a component or a
    function; in a list it may be a pair ``(label, item)``. The arguments up to ``max_reps`` are the keys of a
    study file. ``out``, ``workers`` and ``scheduler`` do not change the numbers.

    Args:
        methods: the methods, which may also be scikit-learn estimators. By default, those that suit the data.
        data: the scenarios, such as ``"linear(n=each(50, 100))"`` or a ``wb.table``. Required.
        metrics: the metrics, of which the first is the headline. By default, those that suit the data.
        reps: the replications of each scenario; by default 100 of a simulation, or 25 splits of a table.
        seed: the seed of all random streams; 1 by default.
        common_random_numbers: whether all scenarios draw from the same streams, so that trends are paired.
        tune: the tuner of every method that names none, such as ``"bic"``; ``"cv"`` by default.
        title: the report's title.
        description: text to show under the title.
        claims: statements to test, each a dict like a study file's ``[[claims]]``; see docs/claims.md.
        published: figures to compare with, each a dict like a study file's ``[[published]]``.
        timeout: stop any one fit after this long: seconds, or text such as "30s" or "5m".
        target_se: add replications until every mean of a metric has this standard error: ``{"rpe": 0.005}``.
        max_reps: the most replications that ``target_se`` may lead to; 10,000 by default.
        out: a run folder, which is resumed or extended if it exists. Without it nothing is written.
        workers: the number of worker processes; by default all cores. 0 runs every fit in this process.
        scheduler: a Dask client or the address of a Dask scheduler, in place of ``workers``.
        retry_failed: whether to rerun the fits that ``out`` holds as failed.
        progress: whether to show progress on standard error.

    Example:
        >>> results = wb.compare(["lasso", "scad"], "linear(n=60, p=8, beta=[3, 1.5])", tune="bic", reps=10)
        >>> results.summary()
    """
    keys = {"methods": methods, "data": data, "metrics": metrics, "reps": reps, "seed": seed, "tune": tune}
    keys |= {"title": title, "description": description, "claims": claims, "published": published}
    keys |= {"timeout": timeout, "target_se": target_se, "max_reps": max_reps}
    keys |= {"common_random_numbers": common_random_numbers}
    return _with_failures_printed(
        execute(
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
    """Run a study file or a bundled study.

    Args:
        study: the path of a TOML file, or a name that ``workbench show`` lists.
        out, workers, scheduler, retry_failed, progress: as for ``wb.compare``.
        **changes: keys of the study to replace, such as ``reps`` or ``seed``.

    Example:
        >>> wb.run("my_study.toml", reps=5, out="reports/mine")
    """
    return _with_failures_printed(
        execute(definition.read(study, changes), out, RunOptions(workers, scheduler, retry_failed, progress))
    )


def load(folder: str | Path) -> Results:
    """The results in a run folder, finished or not. It needs none of the study's plugins or files.

    Args:
        folder: the ``out`` of an earlier run.

    Example:
        >>> wb.load("reports/mine").summary()
    """
    return Results(load_records(RunFolder(folder)))


def replay(
    method: Any,
    data: Any,
    rep: int | None,
    *,
    seed: int | None = None,
    tune: Any = None,
    metrics: Any = None,
    common_random_numbers: bool = False,
) -> Fit:
    """One fit of a study, run again in this process. An error in it, or in a metric, is raised.

    Args:
        method: one method, as it was given to ``wb.compare``.
        data: one scenario, as it was given to ``wb.compare``.
        rep: the replicate, counting from 0; or None for the fit to all the rows of a table.
        seed: the study's seed; 1 by default.
        tune: the study's default tuner, if it named one.
        metrics: the metrics to compute on the fit; by default those that suit the data.
        common_random_numbers: whether the study used them.

    Example:
        >>> wb.replay("scad", "linear(n=60, p=8, beta=[3, 1.5])", rep=7).coef
    """
    plan = replaying.plan_from_specs(
        method, data, seed=seed, tune=tune, metrics=metrics, common_random_numbers=common_random_numbers
    )
    replaying.check_rep(plan, rep)
    return replaying.replay(plan, rep).fit


def execute(source: Source, out: str | Path | None, options: RunOptions) -> Results:
    plan = make_plan(source, use_worker=options.allows_workers)
    if out is None:
        return Results(Run(plan, None, options).complete())
    folder = RunFolder(out)
    study = Run(plan, folder, options)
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
    results.report(folder / REPORT)
    try:
        with replacing(folder / SUMMARY) as draft:
            draft.write_bytes(csv_bytes(results.summary_csv()))
    except UsageError as error:
        # Windows does not replace a file that Excel has open.
        again = command_line(["workbench", "report", str(folder)])
        say(f"{SUMMARY} is not up to date: {error}. If a program has it open, close it and run: {again}")


def _with_failures_printed(results: Results) -> Results:
    print_failures(results.records, skips=False)
    return results

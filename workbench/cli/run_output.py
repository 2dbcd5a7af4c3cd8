"""Running a study for the command line, and what is printed about it. Imported only when a command runs."""

import sys
from pathlib import Path

import typer
from rich.cells import cell_len, set_cell_size

from workbench.api import studies
from workbench.api.results import Results
from workbench.report.column_overview import overview_lines
from workbench.report.context import MOST_DETAILED, MOST_READ_ONE_BY_ONE
from workbench.study.plan.definition import Source
from workbench.study.plan.planning import make_plan
from workbench.study.run import preview
from workbench.study.run.coordinator import RunOptions
from workbench.study.run.execute import Run, describe
from workbench.study.run.failures import print_failures
from workbench.study.run.replay import Replayed
from workbench.study.store.folder import REPORT, RunFolder
from workbench.system.shell import command_line
from workbench.system.terminal import printable

DEFAULT_FOLDER = Path("reports")
MOST_COEFFICIENTS = 30
INTERRUPTED = 130
PLAN_HEADER = ["method", "stored", "failed", "to score", "to run", ""]


def run_and_present(
    source: Source, out: Path | None, options: RunOptions, dry_run: bool, details: bool = False
) -> None:
    folder = out or DEFAULT_FOLDER / source.name
    if dry_run:
        plan = make_plan(source, use_worker=options.allows_workers)
        _present_plan(Run(plan, RunFolder(folder), options), options, details)
        return
    try:
        results = studies.execute(source, folder, options)
    except KeyboardInterrupt:
        report = command_line(["workbench", "report", str(folder)])
        print(f"Interrupted. The same command continues; to see what is stored: {report}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if present(results, folder, details):
        raise typer.Exit(1)


def present(results: Results, folder: Path, details: bool) -> bool:
    """Print the summary and any failed or skipped fits. Returns whether any fit failed."""
    print(results)
    if (scenarios := len(results.records.study.scenarios)) > MOST_READ_ONE_BY_ONE and (
        metric := results.headline
    ):
        hint = f"--details prints all {scenarios:,} scenarios."
        print(f"\n{printable(repr(results.table(metric, stat=results.stat(metric))))}" if details else hint)
    print(f"\nReport: {folder / REPORT}", flush=True)
    return print_failures(results.records, skips=True)


def present_fit(replayed: Replayed) -> None:
    fit = replayed.fit
    print(f"{fit!r}{'' if fit.converged else ', not converged'}")
    if fit.is_linear:
        rows = [["(intercept)", f"{fit.intercept:.6g}"]]
        rows += [[fit.names[j] if fit.names else f"column {j}", f"{fit.coef[j]:.6g}"] for j in fit.support]
        _print_table(rows[: MOST_COEFFICIENTS + 1])
        if len(fit.support) > MOST_COEFFICIENTS:
            print(f"  and {len(fit.support) - MOST_COEFFICIENTS:,} more")
    if replayed.scores:
        print("Scores")
        _print_table(
            [[name, "-" if value is None else f"{value:.6g}"] for name, value in replayed.scores.items()]
        )
    for notice in fit.notices:
        print(notice, file=sys.stderr)


def _present_plan(run: Run, options: RunOptions, details: bool) -> None:
    status, study = run.preview(), run.plan.manifest.study
    cells = preview.cells(run.plan, status, options.allows_workers)
    print(f"{study.title}\nMetrics: {', '.join(metric.label for metric in study.metrics)}")
    listed = study.scenarios if details or len(study.scenarios) <= MOST_DETAILED else []
    if not listed:
        print(f"\n{len(study.scenarios):,} scenarios, which --details lists")
        by_method = {
            m.label: zip(*(own[m.label] for own in cells.values()), strict=True) for m in study.methods
        }
        rows = [
            [label, *(f"{sum(counts):,}" for counts in numbers), max(notes)]
            for label, (*numbers, notes) in by_method.items()
        ]
        _print_table([PLAN_HEADER, *rows], notes=True)
    for info in listed:
        print(f"\n{info.label}\n  {info.n:,} x {info.p:,}, {info.reps:,} replications")
        for line in [*overview_lines(info.columns), ""] if info.columns else ():
            print(f"  {line}".rstrip())
        rows = [
            [label, *(f"{count:,}" for count in cell[:-1]), cell.note]
            for label, cell in cells[info.label].items()
        ]
        _print_table([PLAN_HEADER, *rows], notes=True)
    print(f"\n{describe(status)}")
    if unconfirmed := preview.unconfirmed(run.plan, status):
        print(
            f"Of the stored fits, {unconfirmed:,} rest on code that is not built in. A run first repeats "
            "some of them, and recomputes them if the results differ."
        )
    if run.plan.study.target_se and any(info.reps < run.plan.study.max_reps for info in study.scenarios):
        print(
            f"To reach the standard error, a scenario may grow to {run.plan.study.max_reps:,} replications."
        )


def _print_table(rows: list[list[str]], notes: bool = False) -> None:
    """Print a column of names, columns of numbers and, with ``notes``, a last column of text."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        cells[0] = set_cell_size(row[0], widths[0])
        if notes:
            cells[-1] = row[-1]
        print(f"  {'  '.join(cells)}".rstrip())

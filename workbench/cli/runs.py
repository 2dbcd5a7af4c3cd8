"""The commands that run studies and read their folders."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli import file_options
from workbench.cli.plugins import PluginFiles
from workbench.errors import NotApplicable, UsageError
from workbench.system.terminal import print_file

app = typer.Typer()

STUDY, RUNNING = "The study", "Long runs"


def _option(*names: str, metavar: str, help: str, panel: str = STUDY) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


def _examples(*commands: str) -> str:
    return "\n\n".join(["Examples:", *(command.replace("[", "\\[") for command in commands)])


Study = Annotated[str, typer.Argument(metavar="STUDY", help="A TOML file, or the name of a bundled study.")]
Reps = Annotated[int | None, _option(metavar="N", help="Replications of each scenario.")]
Seed = Annotated[int | None, _option(metavar="S", help="The seed of all random streams; 1 unless stated.")]
CommonRandomNumbers = Annotated[
    bool | None,
    typer.Option(
        "--common-random-numbers",
        help="Draw all scenarios from the same random streams, so that trends are paired.",
        rich_help_panel=STUDY,
    ),
]
Out = Annotated[
    Path | None,
    _option(metavar="DIR", help="The run folder, which is resumed or extended; reports/NAME unless stated."),
]
Workers = Annotated[
    int | None, _option(metavar="W", help="Worker processes; all cores unless stated.", panel=RUNNING)
]
Timeout = Annotated[
    str | None, _option(metavar="TIME", help="Stop any one fit after this long: 30s, 5m, 2h.", panel=RUNNING)
]
TargetSE = Annotated[
    list[str] | None,
    _option(
        metavar="METRIC=SE",
        help="Add replications until every mean of this metric has this standard error. May be repeated.",
        panel=RUNNING,
    ),
]
MaxReps = Annotated[
    int | None, _option(metavar="N", help="The cap for --target-se; 10,000 unless stated.", panel=RUNNING)
]
Scheduler = Annotated[
    str | None, _option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.", panel=RUNNING)
]
RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Run stored failures again.", rich_help_panel=RUNNING)
]
Details = Annotated[
    bool, typer.Option("--details", help="Print a row for every scenario, however many there are.")
]
DryRun = Annotated[
    bool,
    typer.Option(
        "--dry-run",
        help="List what is stored, to run and to skip, and change nothing.",
        rich_help_panel=RUNNING,
    ),
]


@app.command(
    epilog=_examples(
        "workbench run tour",
        "workbench run my_study.toml --reps 1000 --timeout 30s",
        "workbench run zou_2006 --target-se rpe=0.005 --dry-run",
    )
)
def run(
    study: Study,
    reps: Reps = None,
    seed: Seed = None,
    common_random_numbers: CommonRandomNumbers = None,
    out: Out = None,
    workers: Workers = None,
    timeout: Timeout = None,
    target_se: TargetSE = None,
    max_reps: MaxReps = None,
    scheduler: Scheduler = None,
    retry_failed: RetryFailed = False,
    dry_run: DryRun = False,
    details: Details = False,
    plugin: PluginFiles = None,
) -> None:
    """Run a study and write its report. The same command resumes it."""
    from workbench.cli.run_output import run_and_present
    from workbench.study.plan.definition import read
    from workbench.study.run.coordinator import RunOptions

    changes = {"reps": reps, "seed": seed, "timeout": timeout, "max_reps": max_reps, "plugins": plugin}
    changes |= {"common_random_numbers": common_random_numbers}
    source = read(study, changes | {"target_se": _targets(target_se)})
    run_and_present(source, out, RunOptions(workers, scheduler, retry_failed), dry_run, details)


@app.command(
    epilog=_examples(
        'workbench compare -m lasso -m scad -d "linear(n=each(50, 100), p=8, beta=[3, 1.5])"',
        "workbench compare patients.csv --target pressure",
        'workbench compare genes.xlsx --target class -m lasso -m "sis(then=mcp)" --reps 50',
    )
)
@file_options.accepted
def compare(
    file_settings: dict[str, Any],
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A table of your own; it needs --target.")
    ] = None,
    method: Annotated[
        list[str] | None, _option("--method", "-m", metavar="SPEC", help="A method. May be repeated.")
    ] = None,
    data: Annotated[
        list[str] | None, _option("--data", "-d", metavar="SPEC", help="A scenario. May be repeated.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        _option(metavar="NAME", help="A metric; the first is the headline. May be repeated."),
    ] = None,
    tune: Annotated[str | None, _option(metavar="SPEC", help="The default tuner, such as bic.")] = None,
    title: Annotated[str | None, _option(metavar="TEXT", help="The report's title.")] = None,
    reps: Reps = None,
    seed: Seed = None,
    common_random_numbers: CommonRandomNumbers = None,
    out: Out = None,
    workers: Workers = None,
    timeout: Timeout = None,
    target_se: TargetSE = None,
    max_reps: MaxReps = None,
    scheduler: Scheduler = None,
    retry_failed: RetryFailed = False,
    dry_run: DryRun = False,
    details: Details = False,
    plugin: PluginFiles = None,
) -> None:
    """Compare methods on simulated data or on a file. Methods and metrics default to those that suit it."""
    scenarios: list[Any] = list(data or ())
    if file is not None:
        from workbench.tables.options import TableOptions

        target = TableOptions(target=file_settings.get("target"), formula=file_settings.get("formula")).target
        if target is None:
            hint = " To run a study file, use: workbench run" if file.suffix == ".toml" else ""
            raise UsageError(f"name the column to predict with --target.{hint}")
        label = " ".join(f"{file.name}: {target}".split())
        scenarios.insert(0, (label, file_options.spec(file, file_settings)))
        title = title or label
    elif file_settings:
        hint = ' For a simulation, write it in the spec: -d "linear(..., family=binomial)"'
        flags = ", ".join(file_options.flags(file_settings))
        raise UsageError(f"{flags} needs a FILE.{hint if 'family' in file_settings else ''}")
    elif not scenarios:
        raise UsageError('give a FILE with --target, or a scenario: -d "linear(n=60, p=8, beta=[3, 1.5])"')

    from workbench.cli.run_output import run_and_present
    from workbench.study.plan.definition import Source, define
    from workbench.study.run.coordinator import RunOptions

    keys = {
        "title": title,
        "methods": method or None,
        "data": scenarios,
        "metrics": metric or None,
        "tune": tune,
    }
    changes = {"reps": reps, "seed": seed, "timeout": timeout, "max_reps": max_reps, "plugins": plugin}
    changes |= {"common_random_numbers": common_random_numbers}
    study = define(keys | changes | {"target_se": _targets(target_se)})
    source = Source(study, "compare" if file is None else file.stem)
    run_and_present(source, out, RunOptions(workers, scheduler, retry_failed), dry_run, details)


@app.command(epilog=_examples("workbench report reports/tour"))
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    details: Details = False,
    plugin: PluginFiles = None,
) -> None:
    """Write a run's report again from its stored results, even while it is unfinished."""
    from workbench.api.studies import load, publish
    from workbench.cli.run_output import present

    results = load(folder)
    publish(results, folder.expanduser())
    present(results, folder, details)


@app.command(epilog=_examples("workbench show", "workbench show tour > my_study.toml"))
def show(
    study: Annotated[str | None, typer.Argument(metavar="STUDY", help="Leave it out to list them.")] = None,
    plugin: PluginFiles = None,
) -> None:
    """Print a bundled study, to copy and change."""
    import tomllib

    from workbench import registry

    if study is not None:
        print_file(registry.study_file(study).read_bytes())
        return
    studies = registry.study_files()
    width = max(map(len, studies))
    for name, path in sorted(studies.items()):
        try:
            title = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("title", "")
        except (OSError, ValueError) as error:
            title = f"cannot be read: {error}"
        print(f"{name:{width}}  {title}")


@app.command(
    epilog=_examples(
        'workbench replay reports/compare -d "linear(n=60, p=8)" -m scad --rep 17',
        'workbench replay -d "linear(n=60, p=8)" -m scad --rep 17 --seed 1',
    )
)
def replay(
    data: Annotated[
        str, typer.Option("--data", "-d", metavar="SCENARIO", help="Its label in DIR, or a spec.")
    ],
    method: Annotated[
        str, typer.Option("--method", "-m", metavar="METHOD", help="Its label in DIR, or a spec.")
    ],
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="The run folder.")] = None,
    rep: Annotated[int | None, typer.Option(metavar="N", help="The replicate, counting from 0.")] = None,
    final: Annotated[bool, typer.Option("--final", help="The fit to all the rows of a table.")] = False,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="The study's seed, if there is no DIR.")
    ] = None,
    common_random_numbers: CommonRandomNumbers = None,
    plugin: PluginFiles = None,
) -> None:
    """Run one fit of a study again in the foreground, with its traceback. Ctrl-C shows where it hangs."""
    if final == (rep is not None):
        raise UsageError("give either --rep N or --final")
    if folder is not None and (seed is not None or common_random_numbers):
        raise UsageError("a run folder knows its seed, so leave out --seed and --common-random-numbers")

    import faulthandler
    import signal
    import traceback

    from workbench.cli.run_output import present_fit
    from workbench.study.run import replay as replaying
    from workbench.study.store.folder import RunFolder

    # Enabled before planning, because drawing the first replicate may crash too.
    faulthandler.enable(2)
    if folder is None:
        plan = replaying.plan_from_specs(method, data, seed=seed, common_random_numbers=common_random_numbers)
    else:
        plan, notices = replaying.plan_from_folder(RunFolder(folder), method, data, rep)
        for notice in notices:
            print(notice, file=sys.stderr)
    replaying.check_rep(plan, rep)
    # Python's own Ctrl-C handler would not run until compiled code returns.
    if sys.platform != "win32":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        faulthandler.register(signal.SIGINT, 2, chain=True)
    try:
        replayed = replaying.replay(plan, rep)
    except NotApplicable as reason:
        print(f"Skipped: {reason}")
    except (Exception, SystemExit):
        traceback.print_exc()
        raise typer.Exit(1) from None
    else:
        present_fit(replayed)


def _targets(pairs: list[str] | None) -> dict[str, float] | None:
    targets = {}
    for pair in pairs or ():
        metric, _, value = pair.rpartition("=")
        try:
            targets[metric.strip()] = float(value if metric else "")
        except ValueError:
            raise UsageError(f"--target-se takes METRIC=SE, such as rpe=0.005, not {pair!r}") from None
    return targets or None

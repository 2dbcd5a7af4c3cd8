"""The commands, as a user meets them."""

import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.helpers import COMMAND, FAULTY, SMALL, run

import workbench as wb
from workbench.cli import main

ROOT = Path(__file__).parents[2]
OUTPUTS = {"report.html", "results.parquet", "summary.csv"}


@pytest.fixture
def workbench(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def command(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["workbench", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return command


def replayed(command):
    words = shlex.split(command)[1:]
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True)


def test_a_bundled_study_can_be_copied_changed_and_run(workbench):
    assert "tour" in workbench("show")[1]
    status, text, _ = workbench("show", "tour")
    Path("mine.toml").write_text(text.replace("A tour of the methods", "My [bold]own"), encoding="utf-8")
    status, out, _ = workbench("run", "mine.toml", "--reps", 2, "--workers", 1)
    assert status == 0
    assert out.startswith("My [bold]own")
    folder = Path("reports/mine")
    assert {path.name for path in folder.iterdir()} >= OUTPUTS
    results = wb.load(folder)
    assert_frame_equal(pl.read_parquet(folder / "results.parquet"), results.frame)
    assert pl.read_csv(folder / "summary.csv").height == results.summary().height == 3 * 9 * 6


def test_a_file_is_compared_and_its_final_fit_replayed_after_a_move(workbench, tmp_path, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    shutil.copy(ROOT / "tests/data/inputs/other/missing.csv", "it's.csv")
    words = ("it's.csv", "--target", "血压", "-m", "lasso", "--reps", 3, "--out", "out")
    status, out, errors = workbench("compare", *words)
    assert status == 0
    assert "mean_only" in out
    assert "Dropped 1 row" in errors
    monkeypatch.chdir(tmp_path)
    Path("project").rename("moved")
    records = wb.load("moved/out").records
    done = replayed(records.study.replay_command("it's.csv: 血压", "lasso", None))
    assert done.stderr == ""
    assert f"{records.finals.collect()['intercept'][0]:.6g}" in done.stdout


def test_failed_fits_give_status_1_and_a_command_that_replays_them(workbench):
    bad = """flaky(how="raise", label="it's $bad")"""
    words = ("-m", "lasso", "-m", bad, "-d", SMALL, "--reps", 3, "--workers", 0, "--plugin", FAULTY)
    status, _, errors = workbench("compare", *words)
    assert status == 1
    assert "it's $bad: 1 failed" in errors
    assert "[bold]this[/bold]" in errors
    done = replayed(next(line for line in errors.splitlines() if "workbench replay" in line))
    assert done.returncode == 1
    assert 'faulty.py", line' in done.stderr
    assert done.stderr.endswith("ValueError: no luck with [bold]this[/bold]\n")


def test_a_dry_run_lists_the_cells_and_changes_nothing(workbench):
    wide = "linear(n=10, p=20, beta=[1])"
    run("out", data=[wide], reps=2)
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    words = ("-m", "lasso", "-m", "ols", "-d", wide, "--metric", "rpe", "--reps", 5, "--dry-run")
    status, out, _ = workbench("compare", *words, "--out", "out")
    rows = {line.split()[0]: line.split()[1:] for line in out.splitlines() if line}
    assert status == 0
    assert rows["lasso"] == ["0", "0", "2", "3"]
    assert rows["ols"][:5] == ["0", "0", "0", "5", "skipped:"]
    assert workbench("compare", *words)[0] == 0
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


@pytest.mark.parametrize("kept", [0, 1])
def test_the_report_of_an_unfinished_run_is_marked_partial(workbench, kept):
    run("out", methods=["lasso", "ridge"], reps=1)
    run("out", methods=["lasso", "ridge"], reps=3)
    for path in sorted(Path("out/pieces").iterdir())[kept:]:
        path.unlink()
    status, out, _ = workbench("report", "out")
    assert status == 0
    assert "Partial" in out
    assert (
        "partial" in Path("out/report.html").read_text(encoding="utf-8").partition("<main")[2][:5000].lower()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run tuor", "Did you mean 'tour'"),
        ("run absent.toml", "no study file"),
        ("run tour --workers -1", "workers must be"),
        ("run tour --target-se rpe", "METRIC=SE"),
        ("run tour --reps 0", ">= 1"),
        ("compare", "give a FILE"),
        ("compare rows.csv", "--target"),
        ("compare -d linear --family binomial", "needs a FILE"),
        ("compare -d linear(beta=[1]) -m laso", "Did you mean 'lasso'"),
        ("report .", "not a run folder"),
        ("show nothing", "nothing"),
        ("replay -d linear(beta=[1]) -m lasso", "--rep"),
        ("replay -d linear(beta=[1]) -m lasso --final", "only a table"),
        ("replay -d linear(beta=[1],n=each(9,10)) -m lasso --rep 0", "one scenario"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(workbench, words, message):
    status, out, errors = workbench(*words.split())
    assert (status, out) == (2, "")
    assert message in errors
    assert errors.count("\n") == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["run", "compare", "report", "show", "replay"])
def test_help_shows_examples(workbench, name):
    assert f"workbench {name}" in workbench(name, "--help")[1].partition("Examples:")[2]


def test_the_example_study_runs():
    results = wb.run(ROOT / "reports" / "example_study.toml", reps=3, workers=1)
    study = results.records.study
    assert study.claims
    assert study.published
    assert results.summary()["failed"].sum() == 0


def test_the_example_script_runs(workbench):
    script = runpy.run_path(str(ROOT / "reports" / "custom_experiment.py"))
    results = script["main"](reps=3, workers=0)
    assert results.summary()["reps"].min() == 3
    assert Path("reports/custom_experiment/report.html").is_file()


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (["--reps", 3, "-m", "ols"], False),
        (["--reps", 1], True),
        (["--seed", 2], True),
        (["--tune", "bic"], True),
    ],
)
def test_a_study_replaces_only_outputs_that_it_includes(workbench, change, kept):
    words = ("compare", "-m", "lasso", "-d", SMALL, "--metric", "rpe", "--reps", 2)
    workbench(*words)
    folder = Path("reports/compare")
    before = {name: (folder / name).read_bytes() for name in OUTPUTS}
    errors = workbench(*words, *change)[2]
    assert {path.name: path.read_bytes() for path in folder.glob("earlier/1/*")} == (before if kept else {})
    assert (str(folder / "earlier" / "1") in errors) == kept
    assert (folder / "summary.csv").read_bytes() != before["summary.csv"]

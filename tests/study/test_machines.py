"""Shells, terminals, spreadsheets, batch systems and process pools."""

import json
import os
import re
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from study.helpers import COMMAND, SMALL, run

import workbench as wb
from workbench.cli import main
from workbench.study.plan import definition
from workbench.study.plan.planning import make_plan
from workbench.system import memory, shell, terminal

ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and a POSIX shell")
WORDS = {
    "plain-1.R": "plain-1.R",
    "linear(n=60,beta=[3])": '"linear(n=60,beta=[3])"',
    "r(\"a b.R\", function='f')": '"r(""a b.R"", function=\'f\')"',
    'a" & echo "b': '"a"" & echo ""b"',
    "%PATH% $x": '%"PATH"%" "$"x"',
    "C:\\my runs\\": '"C:\\my runs\\\\"',
    "": '""',
}


def test_a_printed_command_survives_this_systems_shell():
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    line = shell.command_line([sys.executable, "-c", echo, *WORDS])
    assert json.loads(subprocess.check_output(line, shell=True)) == list(WORDS)


def test_on_windows_a_command_is_quoted_for_cmd(monkeypatch):
    study = run(reps=1).study
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell.command_line(WORDS) == " ".join(WORDS.values())
    assert '-d "linear(n=30, p=5, rho=0, correlation=""ar"", ' in study.replay_command(SMALL, "lasso", 0)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_study_file_as_powershell_writes_it(tmp_path, encoding):
    original = definition.locate("low_dimension")
    copy = tmp_path / original.name
    copy.write_text(original.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert definition.read(copy, {}).study == definition.read(original, {}).study


def small_study(out, **keys):
    return wb.compare([("套索", "ols")], SMALL, "rpe", reps=2, out=out, progress=False, **keys)


def test_a_summary_that_cannot_be_replaced_costs_nothing_else(tmp_path, monkeypatch, capsys):
    small_study(tmp_path)
    before = (tmp_path / "summary.csv").read_bytes()

    # Only Windows protects a file that is open, so elsewhere its refusal is imitated.
    def refusing(usual, *paths, **keywords):
        if Path(paths[-1]) == tmp_path / "summary.csv":
            raise PermissionError(13, "Access is denied")
        return usual(*paths, **keywords)

    for name in ("replace", "unlink") if sys.platform != "win32" else ():
        monkeypatch.setattr(os, name, partial(refusing, getattr(os, name)))
    with (tmp_path / "summary.csv").open():
        small_study(tmp_path, seed=2, title="Second study")
    assert "Second study" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "earlier" / "1" / "summary.csv").read_bytes() == before
    assert "summary.csv is not up to date" in capsys.readouterr().err


def test_csv_files_tell_excel_their_encoding_and_a_finder_file_is_no_content(tmp_path):
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    small_study(tmp_path).table(["rpe"]).to_csv(tmp_path / "table.csv")
    for name in ("summary.csv", "table.csv"):
        assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf")
        assert pl.read_csv(tmp_path / name)["method"].to_list() == ["套索"]


IN_A_POOL = f"""
import multiprocessing, sys
import polars as pl
import workbench as wb

def study(seed):
    try:
        return wb.compare([lambda X, y: X[0]], {SMALL!r}, "rpe", reps=2, seed=seed, workers=1).frame.height
    except wb.UsageError as error:
        return str(error)

if __name__ == "__main__":
    if sys.argv[2] == "used":
        pl.DataFrame({{"a": [2, 1]}}).lazy().sort("a").group_by("a").len().collect()
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(pool.apply(study, [1]))
"""


@pytest.mark.parametrize(
    ("start", "polars", "expected"),
    [
        ("spawn", "used", "2"),
        pytest.param("fork", "unused", "2", marks=posix_only),
        pytest.param("fork", "used", 'get_context("spawn")', marks=posix_only),
    ],
)
def test_a_study_in_a_process_pool_works_or_says_what_to_do(tmp_path, start, polars, expected):
    (tmp_path / "script.py").write_text(IN_A_POOL)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py", start, polars], timeout=120)
    assert expected in printed.decode()


NOISY = """
import numpy as np
import workbench as wb

class Noisy(wb.Method):
    "Its help has \\x1b]0;a title\\x07."
    name = "noisy"
    def path(self, data, rng, grid=None):
        print("fitting \\x1b[2J", flush=True)
        if data.p == 3:
            raise ValueError("bad \\x1b[31m and \\x9b0m")
        return wb.Path(np.ones(data.p), 0.0)

@wb.hookimpl
def workbench_methods():
    return [Noisy]
"""


@posix_only
@pytest.mark.parametrize("closing", ["2>&1 | head -0", "2>&- >&-"])
def test_a_run_goes_on_when_nobody_reads_its_output(tmp_path, closing):
    (tmp_path / "noisy.py").write_text(NOISY)
    words = ["compare", "-m", "noisy", "-d", SMALL, "--reps", "2", "--workers", "1", "--plugin", "noisy.py"]
    line = f"set -o pipefail; {shell.command_line([*COMMAND, *words])} {closing}"
    assert subprocess.run(["bash", "-c", line], cwd=tmp_path, timeout=120).returncode == 0
    assert (tmp_path / "reports" / "compare" / "report.html").exists()
    assert wb.load(tmp_path / "reports" / "compare").summary()["reps"].min() == 2


@pytest.mark.parametrize(
    "words",
    [
        "plugins noisy --plugin noisy.py",
        "compare -m noisy -d linear(n=20,p=3,beta=[1]) --reps 1 --workers 1 --plugin noisy.py",
        "fit table.csv --target y -m ols",
    ],
)
def test_escape_sequences_do_not_reach_the_terminal(tmp_path, monkeypatch, capfd, words):
    monkeypatch.chdir(tmp_path)
    Path("noisy.py").write_text(NOISY)
    cells = np.random.default_rng(0).normal(size=(30, 2))
    pl.DataFrame(cells, ["a\x1b[2Jb", "y"]).with_columns(pl.lit(1).alias("c\x1b[8m")).write_csv("table.csv")
    monkeypatch.setattr(sys, "argv", ["workbench", *words.split()])
    with pytest.raises(SystemExit):
        main()
    printed = "".join(capfd.readouterr())
    assert re.search(r"\\(u00|x)1b", printed)
    assert not re.search("[\x1b\x07\x9b]", printed)


def test_a_library_that_keeps_the_stream_may_reset_its_colours_at_exit(capsys):
    with terminal.guarded_streams():
        kept = sys.stdout
    kept.write("\x1b[0m")
    assert capsys.readouterr().out == "\x1b[0m"


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/slurm/job_1/step_0", {"slurm/job_1/memory.max": 2e9, "slurm/job_1/step_0/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/slurm/job_1\n0::/", {"memory/slurm/job_1/memory.limit_in_bytes": 2e9}),
        ("4:memory:/docker/hidden", {"memory/memory.limit_in_bytes": 2e9}),
    ],
)
def test_the_memory_limit_of_a_job_is_found(tmp_path, monkeypatch, memberships, files):
    (tmp_path / "cgroup").write_text(memberships)
    for name, limit in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit if limit == 'max' else int(limit)}\n")
    monkeypatch.setattr(memory, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    with pytest.raises(wb.UsageError, match=r"needs about 3\.2 GB of memory"):
        run(data="linear(n=20000, p=10000, beta=[1])")
    assert memory.available() < 2e9


@pytest.mark.parametrize(("n", "p"), [(10_000, 4), (600, 150), (60, 3000)])
def test_the_memory_guard_is_near_what_a_default_study_takes(n, p):
    study = {"methods": None, "metrics": None, "reps": 1}
    run(**study, data=f"linear(n=30, p={p}, beta=[1])")
    study["data"] = f"linear(n={n}, p={p}, beta=[1])"
    [guessed] = make_plan(definition.Source(definition.define(study), "")).worker_bytes.values()
    tracemalloc.start()
    try:
        run(**study)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / 1.25 < guessed < 2.5 * peak


def test_no_command_installs_the_project_by_name():
    """It is on no index, where a stranger could take the name."""
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("workbench/**/*.py")]
    assert not [f.name for f in files if re.search(r"install \W*varsel", f.read_text(encoding="utf-8"))]

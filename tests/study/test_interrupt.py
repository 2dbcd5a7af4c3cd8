"""Real signals, sent to a real run."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from study.helpers import (
    COMMAND,
    FAULTY,
    SMALL,
    assert_same_numbers,
    is_gone,
    refitted,
    run,
    timings,
    wait_until,
)

import workbench as wb

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@contextmanager
def started(command, tmp_path):
    """A run in a process group of its own, as a terminal would have it."""
    (tmp_path / "scratch").mkdir(exist_ok=True)
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
        # A test run that was started in the background ignores Ctrl-C, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()


LONG_RUN = """
import sys
from workbench.study.store import row_writer as writer
sys.path.insert(0, sys.argv[2])
from study.helpers import run

writer.LARGEST_BUFFER = 0
run(sys.argv[1], methods=["lasso", "ridge"], reps=100_000)
"""


def test_killed_at_random_moments_it_resumes_to_the_same_numbers(tmp_path, request):
    out, moments = tmp_path / "out", random.Random(0)
    command = [sys.executable, "-c", LONG_RUN, out, request.path.parents[1]]
    for _ in range(2):
        enough = len(list(out.glob("pieces/*.parquet"))) + 2
        with started(command, tmp_path):
            wait_until(lambda enough=enough: len(list(out.glob("pieces/*.parquet"))) >= enough)
            time.sleep(moments.uniform(0, 0.3))
    partial = wb.load(out).records
    assert partial.study.partial
    study = {"methods": ["lasso", "ridge"], "reps": partial.fits.collect()["rep"].max() + 5}
    resumed = run(out, **study)
    assert_same_numbers(resumed, run(**study))
    assert refitted(partial, resumed) == timings(resumed).keys() - timings(partial).keys()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (9, -9)])
def test_a_run_that_is_ended_during_a_hang_leaves_no_process(tmp_path, number, status):
    note, out = tmp_path / "pids", tmp_path / "out"
    methods = ["-m", "flaky", "-m", f"flaky(how='hang', on=2, note={str(note)!r})"]
    command = [*COMMAND, "compare", *methods, "-d", SMALL, "--workers", "1", "--plugin", FAULTY, "--out", out]
    with started(command, tmp_path) as process:
        wait_until(lambda: note.exists() and note.read_text())
        family = psutil.Process(process.pid).children(recursive=True)
        assert {int(pid) for pid in note.read_text().split()} <= {member.pid for member in family}
        os.killpg(process.pid, number)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == status
    wait_until(lambda: all(is_gone(member.pid) for member in family))
    assert not list((tmp_path / "scratch").iterdir())
    if number == signal.SIGINT:
        assert "Traceback" not in errors
        assert "The same command continues" in errors
        # Two replicates, and the fit that came before the hang in the third.
        assert wb.load(out).records.fits.collect().height == 5


KILLED_AT_THE_START = """
import multiprocessing, os, sys, threading, time
import workbench as wb

def kill_once_a_worker_exists():
    while not (workers := multiprocessing.active_children()):
        time.sleep(0.001)
    print(workers[0].pid, file=sys.stderr, flush=True)
    os.kill(os.getpid(), 9)

threading.Thread(target=kill_once_a_worker_exists, daemon=True).start()
wb.compare([lambda X, y: X[0]], sys.argv[1], workers=1, progress=False)
"""


def test_a_run_that_is_killed_while_a_worker_starts_leaves_no_process(tmp_path):
    with started([sys.executable, "-c", KILLED_AT_THE_START, SMALL], tmp_path) as process:
        worker = int(process.stderr.readline())
        wait_until(lambda: is_gone(worker))
    wait_until(lambda: not list((tmp_path / "scratch").iterdir()))


def test_a_request_to_terminate_stores_what_is_finished(tmp_path):
    calls = tmp_path / "calls"

    def terminating(X, y):
        with calls.open("a") as file:
            file.write(".")
        # The first two replicates are fitted twice.
        if calls.stat().st_size == 5:
            signal.raise_signal(signal.SIGTERM)
        return X[0]

    with pytest.raises(SystemExit, match="143"):
        run(tmp_path / "out", methods=[terminating], reps=9)
    assert wb.load(tmp_path / "out").frame["rep"].to_list() == [0, 1]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

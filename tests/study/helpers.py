import os
import shutil
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from workbench.study.plan.definition import Source, define
from workbench.study.plan.planning import make_plan
from workbench.study.run.coordinator import RunOptions
from workbench.study.run.execute import Run
from workbench.study.store.folder import RunFolder

FAULTY = str(Path(__file__).with_name("faulty.py"))
SMALL = "linear(n=30, p=5, beta=[3, 1.5])"
COMMAND = [sys.executable, "-m", "workbench"]
needs_r = pytest.mark.skipif(
    not shutil.which("Rscript") and not os.environ.get("WORKBENCH_REQUIRE_TOOLS"), reason="needs R"
)


def run(folder=None, *, workers=0, scheduler=None, retry_failed=False, base=Path(), **keys):
    """A study's records, without the time that its report would take."""
    keys = {"methods": ["lasso"], "data": [SMALL], "metrics": ["l2_error"], "reps": 3, **keys}
    plan = make_plan(Source(define(keys), "test", base), use_worker=workers != 0)
    options = RunOptions(workers, scheduler, retry_failed)
    if folder is None:
        return Run(plan, None, options).complete()
    folder = RunFolder(folder)
    with folder.locked():
        return Run(plan, folder, options).complete()


def assert_same_numbers(first, second):
    """To the last bit, timings aside."""
    for name in ("scores", "fits", "truths", "traces", "predictions", "finals"):
        frames = [
            getattr(records, name).drop("seconds", strict=False).collect() for records in (first, second)
        ]
        assert_frame_equal(*frames, check_exact=True)


def timings(records):
    """No two fits take exactly as long, so a time that is unchanged shows that nothing was refitted."""
    rows = records.fits.select("scenario", "method", "rep", "seconds").collect().rows()
    return {row[:3]: row[3] for row in rows}


def refitted(before, after):
    earlier = timings(before)
    return {cell for cell, seconds in timings(after).items() if earlier.get(cell) != seconds}


def failures(records):
    failed = records.fits.filter(pl.col("status") == "failed")
    return {
        (method, rep): text
        for method, rep, text in failed.select("method", "rep", "message").collect().rows()
    }


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

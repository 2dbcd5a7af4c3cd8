"""Processor time in Python and by command line, at a usual size and at ten times that, on one thread."""

import argparse
import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.commands import FIVE_METHODS, SMALL, WORKBENCH
from benchmarks.methods import R_FUNCTION, draw

SHAPES = ((300, 100), (3000, 100), (300, 1000))
# method, and the kind of table
JOBS = {
    "lasso": ("lasso", "gaussian"),
    **{name: (name, "gaussian") for name in ("knockoff", "multi_split", "stability", "debiased_lasso")},
    "cox": ("lasso", "cox"),
    "blocks": ("group_lasso", "factors"),
    "r": ("r('first.R')", "gaussian"),
}
# replications, and scenarios
STUDIES = ((100, 2), (1000, 2), (100, 20))


def processor_time(call: Callable[[], object]) -> float:
    """With that of child processes that have ended, which R has not. Windows counts none."""
    start = sum(os.times()[:4])
    call()
    return sum(os.times()[:4]) - start


def command(*arguments: str) -> None:
    single = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    subprocess.run([*WORKBENCH, *arguments], env=os.environ | single, check=True, capture_output=True)


def table(n: int, p: int, kind: str) -> pl.DataFrame:
    if kind == "factors":
        # Four indicators for each.
        data = draw(n, p // 4)
        return pl.DataFrame(np.array(list("abcde"))[np.digitize(data.X, [-1, -0.3, 0.3, 1])]).with_columns(
            y=data.y
        )
    data = draw(n, p, kind)
    frame = pl.DataFrame(data.X).with_columns(y=data.y)
    return frame if data.status is None else frame.with_columns(status=data.status)


def fits(method: str, kind: str) -> list[tuple[float, float]]:
    """``wb.fit_table`` on a frame, and ``workbench fit`` on a CSV file with its page."""
    status, found = "status" if kind == "cox" else None, []
    flags = ["--status=status"] if status else []
    for shape in SHAPES:
        frame = table(*shape, kind)
        frame.write_csv("data.csv")
        fit = partial(wb.fit_table, frame, "y", method, status=status)
        # The first call may compile.
        python = min(processor_time(fit) for _ in range(2))
        shell = partial(
            command, "fit", "data.csv", "--target=y", f"--method={method}", "--out=fit.html", *flags
        )
        found.append((python, processor_time(shell)))
    return found


def reports() -> list[tuple[float, float]]:
    found = []
    for reps, scenarios in STUDIES:
        data = SMALL.replace("n=60", f"n=each{tuple(range(60, 60 + scenarios))}")
        methods = [method.removeprefix("--method=") for method in FIVE_METHODS]
        folder = f"run-{reps}-{scenarios}"
        wb.compare(methods, data, reps=reps, tune="bic", out=folder, workers=1, progress=False)
        python = min(processor_time(wb.load(folder).report) for _ in range(2))
        found.append((python, processor_time(partial(command, "report", folder))))
    return found


def row(name: str, times: list[tuple[float, float]]) -> None:
    print(
        f"| {name} |", " | ".join(f"{python:.2f} ({shell:.1f})" for python, shell in times), "|", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tenfold", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "report"], default=[*JOBS, "report"])
    jobs = parser.parse_args().jobs
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("first.R").write_text(R_FUNCTION)
        print("| Seconds in Python (by command) |", " | ".join(f"{n:,} x {p:,}" for n, p in SHAPES), "|")
        print("|---" * (1 + len(SHAPES)) + "|")
        for name in JOBS:
            if name in jobs and (name != "r" or shutil.which("Rscript")):
                row(name, fits(*JOBS[name]))
        if "report" in jobs:
            print(
                "\n| Replications x scenarios |",
                " | ".join(f"{reps:,} x {count}" for reps, count in STUDIES),
                "|",
            )
            print("|---" * (1 + len(STUDIES)) + "|")
            row("report", reports())


if __name__ == "__main__":
    main()

"""A million small fits: the coordinator's memory, the share of bookkeeping, and the time to reopen.

Run it with:  python -m benchmarks.scale [--fits N] [--workers W]
"""

import argparse
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil

import workbench as wb
from workbench.api.studies import publish
from workbench.fitting import warm_up
from workbench.study.plan.definition import Source, define
from workbench.study.plan.planning import Plan, make_plan
from workbench.study.run.coordinator import RunOptions
from workbench.study.run.execute import Run
from workbench.study.store.folder import RunFolder
from workbench.study.workers.threads import one_thread

METHODS = ["lasso", "ridge", "elastic_net", "scad", "mcp"]
DATA = "linear(n=60, p=8, beta=[3, 1.5, 0, 0, 2], sigma=3, rho=0.5)"
METRICS = ["rpe", "sensitivity", "specificity", "model_size"]
BARE_REPS = 1000


def bare_seconds(plan: Plan, reps: int) -> float:
    """Per fit, for a plain loop that draws, fits and scores, and keeps nothing."""
    [scenario], rng = plan.job.scenarios, np.random.default_rng(0)
    warm_up(plan.job.components())
    with one_thread():
        start = perf_counter()
        for rep in range(reps):
            replicate = scenario.generator.replicate(wb.Streams(scenario.entropy, rep))
            for method in plan.job.methods:
                fit = method.component.fit(replicate.train, rng)
                for metric in plan.job.metrics:
                    metric.component.score(fit, replicate)
        return (perf_counter() - start) / reps / len(METHODS)


@contextmanager
def memory_samples() -> Iterator[list[float]]:
    """This process's resident megabytes, five times a second."""
    process, done = psutil.Process(), threading.Event()
    samples: list[float] = []

    def watch() -> None:
        while True:
            samples.append(process.memory_info().rss / 1e6)
            if done.wait(0.2):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def seconds_in_new_process(code: str, folder: Path) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, "-c", f"import sys, workbench as wb; {code}", folder], check=True)
    return perf_counter() - start


def main(fits: int = 1_000_000, workers: int = 1) -> None:
    """With several workers, the share of bookkeeping includes their contention for the machine."""
    reps = fits // len(METHODS)
    plan = make_plan(Source(define({"methods": METHODS, "data": DATA, "metrics": METRICS, "reps": reps}), ""))
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch) / "run")
        bare_before = bare_seconds(plan, min(reps, BARE_REPS))
        with folder.locked():
            start = perf_counter()
            with memory_samples() as running:
                records = Run(plan, folder, RunOptions(workers)).complete()
            run_seconds = perf_counter() - start
            bare = (bare_before + bare_seconds(plan, min(reps, BARE_REPS))) / 2
            start = perf_counter()
            with memory_samples() as reporting:
                publish(wb.Results(records), folder.path)
            report_seconds = perf_counter() - start
            start = perf_counter()
            Run(plan, folder, RunOptions(workers, progress=False)).complete()
            resume_seconds = perf_counter() - start
        pieces, _ = folder.pieces()
        each = run_seconds * workers / (reps * len(METHODS))
        tenths = (running[len(running) * tenth // 10] for tenth in (1, 3, 5, 7, 9))
        figures = {
            "fits, workers": f"{reps * len(METHODS):,}, {workers}",
            "run": f"{run_seconds:.1f} s",
            "per fit": f"{each * 1e3:.3f} ms, against {bare * 1e3:.3f} ms in a plain loop",
            "bookkeeping": f"{1 - bare / each:.1%}",
            "coordinator at 10, 30, 50, 70, 90%": ", ".join(f"{size:.0f}" for size in tenths) + " MB",
            "pieces": f"{len(pieces)}, {sum(path.stat().st_size for path in pieces) / 1e6:.1f} MB",
            "report, summary and results.parquet": f"{report_seconds:.1f} s, peak {max(reporting):.0f} MB",
            "finding that nothing is left to run": f"{resume_seconds:.1f} s",
        }
        for name, code in {"wb.load": "", "wb.load and summary": ".summary()"}.items():
            seconds = seconds_in_new_process(f"wb.load(sys.argv[1]){code}", folder.path)
            figures[f"{name}, as a new process"] = f"{seconds:.1f} s"
    for name, figure in figures.items():
        print(f"{name:40}{figure}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=1)
    main(**vars(parser.parse_args()))

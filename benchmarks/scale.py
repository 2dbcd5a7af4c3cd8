"""A million small fits: the coordinator's memory, the share of bookkeeping, and the time to reopen.

Run it with:  python -m benchmarks.scale [--fits N] [--workers W]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from time import perf_counter, thread_time

import numpy as np
import psutil

import workbench as wb
from workbench.api.studies import publish
from workbench.study.plan.definition import Source, define
from workbench.study.plan.planning import make_plan
from workbench.study.run.coordinator import RunOptions
from workbench.study.run.execute import Run
from workbench.study.store.folder import RunFolder
from workbench.study.workers.job import Job
from workbench.study.workers.threads import one_thread

METHODS = ["lasso", "ridge", "elastic_net", "scad", "mcp"]
DATA = "linear(n=60, p=8, beta=[3, 1.5, 0, 0, 2], sigma=3, rho=0.5)"
METRICS = ["rpe", "sensitivity", "specificity", "model_size"]
PLAIN_REPS, PLAIN_EVERY = 20, 4.0


def plain_seconds(job: Job) -> float:
    """Processor time of a plain loop that draws, fits and scores, and keeps nothing."""
    [scenario], rng = job.scenarios, np.random.default_rng(0)
    with one_thread():
        start = thread_time()
        for rep in rng.integers(2**20, size=PLAIN_REPS).tolist():
            replicate = scenario.generator.replicate(wb.Streams(scenario.entropy, rep))
            for method in job.methods:
                fit = method.component.fit(replicate.train, rng)
                for metric in job.metrics:
                    metric.component.score(fit, replicate)
        return thread_time() - start


def processor_seconds() -> float:
    """Of this process, and of those of its children that have ended."""
    return sum(os.times()[:4])


def megabytes() -> float:
    return float(psutil.Process().memory_info().rss / 1e6)


@contextmanager
def sampled(measure: Callable[[], float], every: float = 0.2) -> Iterator[list[float]]:
    done = threading.Event()
    samples: list[float] = []

    def watch() -> None:
        while True:
            samples.append(measure())
            if done.wait(every):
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
    """The share of bookkeeping is fair with one worker, or with one for each core."""
    reps = fits // len(METHODS)
    plan = make_plan(Source(define({"methods": METHODS, "data": DATA, "metrics": METRICS, "reps": reps}), ""))
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch) / "run")
        plain_seconds(plan.job)
        with folder.locked():
            start, used = perf_counter(), processor_seconds()
            # A machine's speed drifts, and falls when its other cores are busy, by more than the bookkeeping
            # costs. So the plain loop is timed in short spells all through the run.
            with (
                sampled(megabytes) as running,
                sampled(lambda: plain_seconds(plan.job), PLAIN_EVERY) as plain,
            ):
                records = Run(plan, folder, RunOptions(workers)).complete()
            run_seconds = perf_counter() - start
            each = (processor_seconds() - used - sum(plain)) / (reps * len(METHODS))
            start = perf_counter()
            with sampled(megabytes) as reporting:
                publish(wb.Results(records), folder.path)
            report_seconds = perf_counter() - start
            start = perf_counter()
            Run(plan, folder, RunOptions(workers, progress=False)).complete()
            resume_seconds = perf_counter() - start
        pieces, _ = folder.pieces()
        bare = fmean(plain) / (PLAIN_REPS * len(METHODS))
        tenths = (running[len(running) * tenth // 10] for tenth in (1, 3, 5, 7, 9))
        figures = {
            "fits, workers": f"{reps * len(METHODS):,}, {workers}",
            "run": f"{run_seconds:.1f} s",
            "processor time per fit": f"{each * 1e3:.3f} ms, against {bare * 1e3:.3f} ms in a plain loop",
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

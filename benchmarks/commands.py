"""Wall times of whole processes: start-up, the first compile, a study against R, and a second worker."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

WORKBENCH = [sys.executable, "-m", "workbench"]
SMALL = "linear(n=60, p=8, beta=[3, 1.5, 0, 0, 2], sigma=3, rho=0.5)"
FIVE_METHODS = [f"--method={name}" for name in ("lasso", "ridge", "elastic_net", "scad", "mcp")]


def wall(command: list[str], **environment: str) -> float:
    """Run in an empty folder, so that no stored result is reused."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=os.environ | environment, check=True, capture_output=True)
        return time.perf_counter() - start


def study(reps: int, workers: int) -> list[str]:
    return [*WORKBENCH, "compare", *FIVE_METHODS, "-d", SMALL, f"--reps={reps}", f"--workers={workers}"]


def compile_time(family: str) -> float:
    data = f"linear(n=60, p=8, beta=[1, 1], family={family})"
    command = [*WORKBENCH, "compare", "-m", "lasso", "-d", data, "--reps=2"]
    with tempfile.TemporaryDirectory() as cache:
        return wall(command, NUMBA_CACHE_DIR=cache) - wall(command, NUMBA_CACHE_DIR=cache)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--rscript", default="Rscript", help="an R with glmnet and ncvreg")
    rscript = parser.parse_args().rscript
    wall(study(2, 1))
    for arguments in (["--help"], ["plugins"]):
        print(f"workbench {arguments[0]}: {median(wall(WORKBENCH + arguments) for _ in range(5)):.2f} s")
    for family in ("gaussian", "binomial"):
        print(f"first compile, {family}: {compile_time(family):.0f} s", flush=True)
    print(f"workbench run tour: {wall([*WORKBENCH, 'run', 'tour']):.0f} s")
    one, two = wall(study(10_000, 1)), wall(study(10_000, 2))
    print(f"10,000 replications: {one:.0f} s on one worker, {two:.0f} s on two: {one / two:.2f}x", flush=True)

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    ours = wall(study(1000, 1))
    print(f"1,000 replications and the report, on one core: {ours:.1f} s", flush=True)
    try:
        theirs = wall([rscript, str(Path(__file__).with_name("study.R").resolve()), "1000"])
    except (OSError, subprocess.CalledProcessError):
        print("Not found: R with glmnet and ncvreg")
    else:
        print(f"the same loop in R: {theirs:.0f} s: {theirs / ours:.1f}x")


if __name__ == "__main__":
    main()

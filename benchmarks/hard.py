"""Default fits that are hard for a solver, each as a multiple of an easy fit, on one thread."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.cases import make_case
from benchmarks.designs import normal_columns, outcome, signal
from benchmarks.timing import timed

Row = tuple[str, dict[str, Any], dict[str, Any]]
"""What is compared, the keywords of the hard fit, and those that differ in the easy one."""


class Logistic(wb.Loss):
    """The logistic loss, as a plugin would write it."""

    name, stratify = "logistic", True

    def value(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        return np.asarray((np.logaddexp(0, eta) - y * eta) @ weights)

    def neg_gradient(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(y - expit(eta))

    def curvature(self, y: wb.FloatArray, eta: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        mean = expit(eta)
        return np.asarray(mean * (1 - mean))


def usual(shape: str, job: str, method: str) -> dict[str, Any]:
    case = make_case(shape, job)
    return {"X": case.X, "y": case.y, "method": method, "family": case.family, "status": case.status}


def own_loss() -> Iterator[Row]:
    for shape in ("110x100", "400x60", "3000x150", "90x900", "150x3000"):
        keywords = usual(shape, "logistic_cv", "lasso") | {"family": Logistic()}
        yield f"{shape}, over the built-in family", keywords, {"family": "binomial"}


def rare_events(method: str, easy: str, seed: int, spread: float, neighbours: float) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    normal = normal_columns(rng, 1_000, 150, neighbours)
    keywords = {"X": np.exp(spread * normal), **outcome(rng, "binomial", signal(normal, 5), events=0.021)}
    blocks = np.arange(150) // 5 if method.startswith("group") else None
    yield f"1000x150, over {easy}", keywords | {"method": method, "blocks": blocks}, {"method": easy}


def wide_scad(job: str, shapes: tuple[str, ...]) -> Iterator[Row]:
    for shape in shapes:
        yield f"{shape}, over lasso", usual(shape, job, "scad"), {"method": "lasso"}


def cox_ridge() -> Iterator[Row]:
    rng = np.random.default_rng(62)
    normal = normal_columns(rng, 60, 4_000, neighbours=0.95, common=0.99)
    X = np.exp(3 * normal)
    keywords = {"X": X, "method": "ridge", **outcome(rng, "cox", signal(X, 5), events=0.7)}
    yield "60x4000, over normal columns", keywords, {"X": normal}


# Few draws are slow, so these seeds are ones at which a solver has crawled.
JOBS: dict[str, tuple[str, Callable[[], Iterator[Row]]]] = {
    "own_loss": ("fit", own_loss),
    "rare_mcp": ("path", partial(rare_events, "mcp", "lasso", seed=1, spread=1.5, neighbours=0)),
    "rare_group_scad": (
        "path",
        partial(rare_events, "group_scad", "group_lasso", seed=4, spread=1, neighbours=0.5),
    ),
    "cox_scad": ("fit", partial(wide_scad, "cox_cv", ("150x3000", "250x1200"))),
    "cox_ridge": ("path", cox_ridge),
    "wide_scad": ("fit", partial(wide_scad, "scad_cv", ("90x900", "150x3000", "wide", "250x1200"))),
}


def seconds(call: str, keywords: dict[str, Any], rounds: int) -> float:
    return min(timed(partial(getattr(wb, call), **keywords))[0] for _ in range(rounds))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hard", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--call", choices=("path", "fit"), help="in place of each job's own")
    parser.add_argument("--rounds", type=int, default=2, help="the quickest counts; the first may compile")
    options = parser.parse_args()
    print("| Job | Call | Data | Seconds | The easy fit's | Ratio |\n|---|---|---|---|---|---|")
    for job in options.jobs:
        call, rows = options.call or JOBS[job][0], JOBS[job][1]
        for label, keywords, changes in rows():
            hard, easy = (seconds(call, each, options.rounds) for each in (keywords, keywords | changes))
            print(f"| {job} | {call} | {label} | {hard:.3f} | {easy:.3f} | {hard / easy:,.1f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

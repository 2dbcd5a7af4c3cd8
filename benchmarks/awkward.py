"""Search random awkward data for the slowest default fits. A case's number is its seed."""

import argparse
import itertools
import math
import multiprocessing
import time
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.designs import MARGINS, normal_columns, outcome, signal
from benchmarks.formulas import Log

SHAPES = ((60, 8), (100, 40), (110, 100), (400, 60), (1_000, 150), (3_000, 30), (60, 600), (120, 2_000))
FAMILIES = ("gaussian", "binomial", "poisson", "cox")
METHODS = (
    *("lasso", "elastic_net", "ridge", "scad", "mcp", "hard_penalty"),
    *("group_lasso", "group_scad", "group_mcp", "formula"),
)
TROUBLES = (
    *("correlated neighbours", "a common factor", "duplicates", "outlying cells"),
    *("rare events", "near separation", "ties", "weights"),
)
BLOCK_SIZE = 4


class Case(NamedTuple):
    number: int
    n: int
    p: int
    family: str
    method: str
    margins: str
    troubles: tuple[str, ...]

    def __str__(self) -> str:
        data = ", ".join((f"{self.n:,} x {self.p:,}", self.margins, *self.troubles))
        return f"{self.number} | {self.family} {self.method} | {data}"


class Timing(NamedTuple):
    seconds: float
    remark: str


def make_case(number: int) -> Case:
    rng = np.random.default_rng([number, 0])
    n, p = SHAPES[rng.integers(len(SHAPES))]
    family, method, margins = (str(rng.choice(list(among))) for among in (FAMILIES, METHODS, MARGINS))
    return Case(number, n, p, family, method, margins, tuple(t for t in TROUBLES if rng.random() < 0.2))


def draw(case: Case) -> dict[str, Any]:
    """The keywords of ``wb.fit``."""
    rng, n, p, troubles = np.random.default_rng([case.number, 1]), case.n, case.p, case.troubles
    neighbours = 0.97 if "correlated neighbours" in troubles else 0.3
    X = MARGINS[case.margins](normal_columns(rng, n, p, neighbours, 0.9 * ("a common factor" in troubles)))
    if "duplicates" in troubles:
        X[:, 1::7] = X[:, :-1:7]
    eta = signal(X, 5) * (15 if "near separation" in troubles else 1.5)
    if "outlying cells" in troubles:
        X[rng.integers(n, size=3), rng.integers(p, size=3)] = 1_000
    events = max(0.02, 10 / n) if "rare events" in troubles else 0.5
    return {
        "X": X,
        "method": Log() if case.method == "formula" else case.method,
        "sample_weights": np.exp(1.5 * rng.standard_normal(n)) if "weights" in troubles else None,
        "blocks": np.arange(p) // BLOCK_SIZE if case.method.startswith("group") else None,
        **outcome(rng, case.family, eta, events, "ties" in troubles),
    }


def time_fit(case: Case) -> Timing:
    keywords = draw(case)
    with threadpool_limits(1):
        start = time.process_time()
        try:
            fit = wb.fit(**keywords)
        except Exception as error:
            return Timing(math.nan, f"{type(error).__name__}: {error}")
        seconds = time.process_time() - start
    assert fit.path is not None
    unconverged = f"{np.count_nonzero(~fit.path.converged)} of {len(fit.path)}"
    return Timing(seconds, unconverged + ("" if fit.converged else ", and the choice"))


class Stopwatch:
    """Fits in another process, because a kernel cannot be interrupted."""

    def __init__(self, limit: float) -> None:
        self.limit, self.pool = limit, multiprocessing.Pool(1)

    def time(self, case: Case) -> Timing:
        """The second of two fits, as the first may compile."""
        try:
            return [self.pool.apply_async(time_fit, (case,)).get(self.limit) for _ in range(2)][-1]
        except multiprocessing.TimeoutError:
            self.pool.terminate()
            self.pool = multiprocessing.Pool(1)
            return Timing(self.limit, "stopped at the limit")


def compare(case: Case, stopwatch: Stopwatch) -> tuple[float, str]:
    """The larger of its two ratios, which is infinite if the fit fails, and its row of the table."""
    normal = stopwatch.time(case._replace(margins="normal", troubles=())).seconds
    lasso = stopwatch.time(case._replace(method="lasso")).seconds
    seconds, remark = stopwatch.time(case)
    row = f"| {case} | {seconds:.3f} | {seconds / lasso:,.1f} | {seconds / normal:,.1f} | {remark} |"
    return math.inf if math.isnan(seconds) else seconds / min(lasso, normal), row


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.awkward", description=__doc__)
    parser.add_argument("--cases", nargs="+", type=int, help="run these alone")
    parser.add_argument("--first", type=int, default=0, help="the case to start from")
    parser.add_argument("--minutes", type=float, default=5, help="start no case after this long")
    parser.add_argument("--limit", type=float, default=30, help="seconds for one fit, with any compiling")
    parser.add_argument("--show", type=int, default=20, help="how many of the slowest to print")
    options = parser.parse_args()
    stopwatch, deadline, rows = Stopwatch(options.limit), time.monotonic() + 60 * options.minutes, []
    for number in options.cases or itertools.count(options.first):
        rows.append(compare(make_case(number), stopwatch))
        if time.monotonic() > deadline:
            break
    stopwatch.pool.terminate()
    print("| Case | Fit | Data | Seconds | Over the lasso | Over normal columns | Unconverged |")
    print("|---" * 7 + "|", *(row for _, row in sorted(rows, reverse=True)[: options.show]), sep="\n")
    print(f"\n{len(rows)} cases, of which the last was {number}.")


if __name__ == "__main__":
    main()

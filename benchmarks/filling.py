"""The time of a cross-validated lasso whose missing cells are filled by regression, over that with means."""

from functools import partial
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import timed
from workbench import specs

SHAPES = ((60, 8), (400, 10), (1000, 100), (10_000, 200), (100, 1000), (200, 5000))
MISSING = 0.1


def fit(X: wb.FloatArray, y: wb.FloatArray, missing: Literal[True, "mean"]) -> None:
    specs.one("method", "lasso").fit(wb.Data(X, y, missing=missing), np.random.default_rng(0))


def ratio(n: int, p: int, incomplete: int) -> float:
    data = specs.one("generator", f"linear(n={n}, p={p}, rho=0.6, sigma=2)").replicate(wb.Streams(1, 0)).train
    gaps = (np.random.default_rng(0).random((n, p)) < MISSING) & (np.arange(p) < incomplete)
    by_regression, by_mean = (
        partial(fit, np.where(gaps, np.nan, data.X), data.y, how) for how in (True, "mean")
    )
    times = [[timed(call)[0] for call in (by_regression, by_mean)] for _ in range(3)]
    return float(np.divide(*np.min(times, axis=0)))


if __name__ == "__main__":
    print("| Incomplete columns |", " | ".join(f"{n:,} x {p:,}" for n, p in SHAPES), "|")
    print("|---" * (len(SHAPES) + 1) + "|")
    with threadpool_limits(1):
        for name in ("three", "all"):
            ratios = (ratio(n, p, 3 if name == "three" else p) for n, p in SHAPES)
            print(f"| {name} |", " | ".join(f"{each:.1f}" for each in ratios), "|", flush=True)

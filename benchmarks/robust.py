"""Cross-validated Huber and median lassos under t(2) noise, against hqreg, conquer and skglm.

Each fits 10 folds and 100 lambdas, to its default tolerance. The R packages use their own grids, and skglm
ours. The Huber peers are given our threshold for free, and our time includes finding it.
"""

import argparse
import subprocess
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import seconds_in_r, timed

PEERS = {"huber": ("hqreg", "skglm"), "quantile": ("conquer", "hqreg")}
R_CALLS = {
    (
        "hqreg",
        "huber",
    ): 'coef(hqreg::cv.hqreg(X, y, method = "huber", gamma = k), lambda = "lambda.min")',
    ("hqreg", "quantile"): 'coef(hqreg::cv.hqreg(X, y, method = "quantile"), lambda = "lambda.min")',
    ("conquer", "quantile"): "conquer::conquer.cv.reg(X, y, kfolds = 10, numLambda = 100)$coeff.min",
}


def by_skglm(X: wb.FloatArray, y: wb.FloatArray, threshold: float, alphas: wb.FloatArray) -> wb.FloatArray:
    skglm: Any = import_module("skglm")
    loss, penalty = skglm.datafits.Huber(threshold), skglm.penalties.L1(1.0)

    def path(rows: wb.BoolArray) -> wb.FloatArray:
        """Columns and then the intercept x lambdas."""
        solver = skglm.solvers.AndersonCD(fit_intercept=True)
        return np.asarray(solver.path(np.asfortranarray(X[rows]), y[rows], loss, penalty, alphas)[1])

    folds, score = np.arange(len(y)) % 10, np.zeros(len(alphas))
    for fold in range(10):
        coefs, test = path(folds != fold), folds == fold
        sizes = np.abs(y[test, None] - X[test] @ coefs[:-1] - coefs[-1])
        inside = np.minimum(sizes, threshold)
        score += (inside * (sizes - inside / 2)).sum(axis=0)
    return path(folds >= 0)[:-1, score.argmin()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.robust", description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["100x8", "200x50", "100x1000", "5000x100"])
    parser.add_argument(
        "--peers", nargs="*", default=["hqreg", "conquer"], choices=["hqreg", "conquer", "skglm"]
    )
    parser.add_argument("--hqreg", default="Rscript", help="an Rscript that has it")
    parser.add_argument("--conquer", default="Rscript", help="an Rscript that has it")
    parser.add_argument("--limit", type=float, default=8, help="seconds, after which an R peer is stopped")
    options = parser.parse_args()
    print("| Shape | Loss | Fitted by | ms | Times ours | L2 error |\n" + "|---" * 6 + "|")
    for shape in options.shapes:
        (n, p), rng = map(int, shape.split("x")), np.random.default_rng(0)
        X, beta = rng.standard_normal((n, p)), 1.0 * (np.arange(p) < 5)
        y = X @ beta + rng.standard_t(2, n)
        for loss, peers in PEERS.items():
            fit = partial(wb.fit, X, y, f"lasso(loss={loss})")
            with threadpool_limits(1):
                # The first timing may include compiling.
                ours, found = min(timed(fit), timed(fit), key=lambda pair: pair[0])
                assert found.loss is not None
                assert found.path is not None
                results, threshold = {"workbench": np.r_[ours, found.coef]}, 1.345 * found.loss.scale
                for peer in (peer for peer in peers if peer in options.peers):
                    if peer == "skglm":
                        alphas = found.path.params["lam"] * found.loss.mean_curvature
                        by_skglm(X, y, threshold, alphas[:2])
                        results[peer] = np.r_[timed(partial(by_skglm, X, y, threshold, alphas))]
                        continue
                    setup = f'y <- d[[1]]; X <- as.matrix(d[-1]); k <- {threshold}; loadNamespace("{peer}")'
                    table, call = pl.from_numpy(np.c_[y, X]), R_CALLS[peer, loss]
                    try:
                        seconds, coefs = seconds_in_r(
                            table, call, setup, getattr(options, peer), options.limit
                        )
                        results[peer] = np.r_[seconds, coefs[1:]]
                    except subprocess.TimeoutExpired:
                        print(f"| {shape} | {loss} | {peer} | stopped after {options.limit:g} s | | |")
                    except subprocess.CalledProcessError:
                        print(f"| {shape} | {loss} | {peer} | failed, or is not installed | | |")
            for name, (seconds, *slopes) in results.items():
                figures = (
                    f"{seconds * 1000:,.0f} | {seconds / ours:.1f} | {np.linalg.norm(slopes - beta):.3f}"
                )
                print(f"| {shape} | {loss} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

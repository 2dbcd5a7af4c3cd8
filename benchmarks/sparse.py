"""Cross-validation on a sparse X, against cv.glmnet on the same matrix and folds.

Each side uses its own default grid and tolerance. Ours may end early.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array, diags_array, random_array
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import seconds_in_r, timed

ALPHAS = {"lasso": 1, "elastic_net": 0.5, "ridge": 0}
R_SETUP = """
library(glmnet); rows <- d[is.na(d$cell), ]; cells <- d[!is.na(d$cell), ]
X <- Matrix::sparseMatrix(cells$i, cells$j, x = cells$cell, dims = c({n}, {p}), index1 = FALSE)
y <- if ("{family}" == "cox") survival::Surv(rows$y, rows$status) else rows$y
"""


def text(n: int, p: int, words: float, rng: np.random.Generator) -> csr_array:
    """Tf-idf of documents with so many words on average, drawn by Zipf's law. Every word occurs."""
    lengths, shares = 1 + rng.negative_binomial(2, 2 / (1 + words), n), 1 / (np.arange(p) + 3.0) ** 1.1
    documents = np.arange(n).repeat(lengths)
    drawn = np.r_[np.arange(p), rng.choice(p, len(documents) - p, p=shares / shares.sum())]
    # In a real vocabulary, the order of the columns says nothing of how full they are.
    places = documents, rng.permutation(p)[rng.permutation(drawn)]
    counts = coo_array((np.ones(len(drawn)), places), (n, p)).tocsr()
    X = counts @ diags_array(1 + np.log((1 + n) / (1 + (counts > 0).sum(axis=0))))
    return csr_array(diags_array((X**2).sum(axis=1) ** -0.5) @ X)


def one_hot(n: int, levels: list[int], rng: np.random.Generator) -> csr_array:
    """An indicator of every level of each factor. The first levels are the commonest."""
    codes = (rng.random((n, len(levels))) ** 2 * levels).astype(int) + np.cumsum([0, *levels[:-1]])
    return csr_array((np.ones(codes.size), codes.ravel(), np.arange(n + 1) * len(levels)), (n, sum(levels)))


def binary(n: int, p: int, share: float, rng: np.random.Generator) -> csr_array:
    return csr_array(random_array((n, p), density=share, rng=rng)).ceil()


SHAPES: dict[str, Callable[[np.random.Generator], csr_array]] = {
    "small_text": partial(text, 1_000, 2_000, 15),
    "text": partial(text, 5_572, 8_713, 15),
    "large_text": partial(text, 20_000, 50_000, 50),
    "one_hot": partial(one_hot, 50_000, [5, 10, 20, 50, 100, 300, 1_000]),
    "binary": partial(binary, 500, 20_000, 0.02),
}


def outcome(X: csr_array, family: str, rng: np.random.Generator) -> dict[str, Any]:
    """Fifty of the 500 fullest columns have an effect."""
    beta, fullest = np.zeros(X.shape[1]), np.argsort(-np.bincount(X.indices), kind="stable")[:500]
    beta[rng.choice(fullest, 50, replace=False)] = rng.choice([-1, 1], 50) * rng.uniform(0.5, 1.5, 50)
    eta = (X @ beta - np.mean(X @ beta)) / np.std(X @ beta)
    if family == "cox":
        return {"y": rng.exponential(np.exp(-eta)), "status": 1.0 * (rng.random(len(eta)) < 0.7)}
    if family == "poisson":
        return {"y": 1.0 * rng.poisson(np.exp(eta / 2))}
    noisy = eta + rng.standard_normal(len(eta)) / 2
    return {"y": noisy if family == "gaussian" else 1.0 * (noisy > 0.5)}


def glmnet(X: csr_array, by_row: dict[str, Any], penalty: str, family: str) -> float:
    cells = X.tocoo()
    by_cell = pl.DataFrame({"i": cells.row, "j": cells.col, "cell": cells.data})
    table = pl.concat([pl.DataFrame(by_row), by_cell], how="diagonal")
    call = f"cv.glmnet(X, y, family = '{family}', alpha = {ALPHAS[penalty]}, foldid = rows$folds)"
    return seconds_in_r(table, call, R_SETUP.format(n=X.shape[0], p=X.shape[1], family=family))[0]


def peak_megabytes(call: Callable[[], object]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sparse", description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    parser.add_argument("--penalties", nargs="+", default=["lasso"], choices=list(ALPHAS))
    parser.add_argument("--families", nargs="+", default=["gaussian", "binomial"])
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print("| X | Non-zeros | Fit | Ours, s | Peak, MB | glmnet, times ours |\n" + "|---" * 6 + "|")
    for shape in given.shapes:
        X = SHAPES[shape](np.random.default_rng(given.seed))
        for family in given.families:
            rng = np.random.default_rng(given.seed + 1)
            by_row = outcome(X, family, rng)
            by_row["folds"] = 1.0 + rng.permutation(X.shape[0]) % 10
            for penalty in given.penalties:
                fit = partial(wb.fit, X, method=penalty, family=family, **by_row)
                # The first call may compile.
                fit()
                peak, seconds = peak_megabytes(fit), timed(fit)[0]
                ratio = glmnet(X, by_row, penalty, family) / seconds
                what = f"{shape}, {X.shape[0]:,} x {X.shape[1]:,} | {X.nnz:,} | {family} {penalty}"
                print(f"| {what} | {seconds:.2f} | {peak:,.0f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

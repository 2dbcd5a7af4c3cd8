"""How often the intervals for a user's table cover the truth, with real fits through the real splits.

The tests use a few draws. For the figures in the docs: ``python tests/table_coverage.py 500``.
"""

import sys
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit

import workbench as wb
from workbench import specs
from workbench.analysis.uncertainty import estimate, margin

BETA = np.array([1.0, -0.5, 0.5, *np.zeros(7)])
GROUP_SIZE = 4
MEMORY = 0.5


def draw(n, rng, dependence=None):
    """X, y and keywords. Every column and the noise have variance 1, and depend on other rows alike."""
    shape = (n, len(BETA) + 1)
    cells, keywords = rng.standard_normal(shape), {}
    if dependence == "groups":
        keywords["groups"] = groups = np.arange(n) // GROUP_SIZE
        cells = (cells + rng.standard_normal(shape)[groups]) / np.sqrt(2)
    elif dependence == "time":
        keywords["time"] = np.arange(n)
        cells[1:] *= np.sqrt(1 - MEMORY**2)
        cells = lfilter([1], [1, -MEMORY], cells, axis=0)
    return cells[:, 1:], cells[:, 1:] @ BETA + cells[:, 0], keywords


class Coverage(NamedTuple):
    error: float
    gain: float
    """Of the paired difference from the baseline."""
    uncorrected: float
    """Of the error, with the plain standard error."""


def held_out_coverage(draws, dependence=None, test=False, method="lasso"):
    methods = [specs.one("method", spec) for spec in (method, "mean_only")]
    metric = specs.one("metric", "test_mse")
    found = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        X, y, keywords = draw(240 if test else 120, rng, dependence)
        data = wb.Data(X, y, **keywords)
        parts = [data.subset(rows) for rows in np.split(np.arange(data.n), 1 + test)]
        splits = wb.OuterSplits(*parts)
        scores, exact = [], []
        for rep in range(splits.replications(None)):
            replicate = splits.replicate(wb.Streams(seed, rep))
            fits = [each.fit(replicate.train, rng) for each in methods]
            scores.append([metric.score(fit, replicate) for fit in fits])
            exact.append([1 + np.square(fit.coef - BETA).sum() + fit.intercept**2 for fit in fits])
        contrasts = np.array([[1, 1, 1], [0, -1, 0]])
        figures = map(estimate, (scores @ contrasts).T, ["mean"] * 3, (splits.overlap, splits.overlap, 0.0))
        mean, se = np.transpose(list(figures))
        found.append((mean, margin(se, len(scores) - 1), np.mean(exact, axis=0) @ contrasts))
    mean, reach, exact = np.moveaxis(found, 1, 0)
    # With a test file the claim is about the model of these training rows; otherwise it is about the method.
    truth = exact if test else exact.mean(axis=0)
    return Coverage(*(np.abs(mean - truth) <= reach).mean(axis=0).tolist())


def coefficient_coverage(draws, dependence=None, family="gaussian"):
    """The share of intervals that hold their coefficient. Columns are independent, so that is BETA's."""
    covered = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        X, y, keywords = draw(120 if family == "gaussian" else 400, rng, dependence)
        kept = None
        if family != "gaussian":
            y = rng.binomial(1, expit(X @ BETA)) if family == "binomial" else rng.poisson(np.exp(X @ BETA))
            # Leaving a true variable out would change what the others' coefficients mean.
            kept = BETA == 0
        frame = wb.infer(X, y, "lasso(tune=aic)", family=family, penalty_weights=kept, **keywords).frame
        truth = BETA[frame["variable"].to_numpy()]
        covered += ((frame["low"].to_numpy() <= truth) & (truth <= frame["high"].to_numpy())).tolist()
    return float(np.mean(covered))


def noise_results(seed):
    """A comparison on 40 rows of 400 columns that have nothing to do with y."""
    noise = pl.DataFrame(np.random.default_rng(seed).standard_normal((40, 401))).rename({"column_0": "y"})
    return wb.compare(
        ["lasso", "sis", "ridge"], [wb.table(noise, "y")], ["test_mse"], workers=0, progress=False
    )


def false_wins(draws):
    """In how many draws of pure noise some method is said to beat the baseline."""
    tests = (noise_results(seed).paired("test_mse", "mean_only") for seed in range(draws))
    return sum(len(test.filter(pl.col("p_adjusted") < 0.05, pl.col("difference") < 0)) > 0 for test in tests)


if __name__ == "__main__":
    draws = int(sys.argv[1])
    for dependence in (None, "groups", "time"):
        print("coefficients,", dependence, coefficient_coverage(draws, dependence), flush=True)
    for family in ("binomial", "poisson"):
        print("coefficients,", family, coefficient_coverage(draws, family=family), flush=True)
    for test in (False, True):
        for dependence in (None, "groups", "time"):
            print(
                f"held-out error, {dependence}, {test=}",
                held_out_coverage(draws, dependence, test),
                flush=True,
            )
    print(f"false wins on noise, in {draws // 10} draws:", false_wins(draws // 10))

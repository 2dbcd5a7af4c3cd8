"""Formulas, counts, dispersed families and glmnet's options, each at two sizes, against the same job in R.

Both sides start from a frame in memory. Cross-validation has 10 folds, on each side's default grid.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import seconds_in_r, timed

R_SETUP = """
library(splines); library(survival); library(MASS); library(glmnet)
X <- as.matrix(d[grep("^x", names(d))])
"""
SPLINES = "ns(x1, df=4)*site + ns(x2, df=4) + x3*x4 + log(dose)"
PAIRS = "(x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + site)^2"


class Job(NamedTuple):
    name: str
    table: pl.DataFrame
    ours: Callable[[], Any]
    in_r: str


def frame(X: wb.FloatArray, **others: Any) -> pl.DataFrame:
    return pl.DataFrame(X, [f"x{j + 1}" for j in range(X.shape[1])], orient="row").with_columns(**others)


def formulas(rng: np.random.Generator) -> Iterator[Job]:
    for n in (1_000, 50_000):
        X = rng.standard_normal((n, 8))
        eta = np.sin(X[:, 0]) + X[:, 2] * X[:, 3] / 2
        table = frame(
            X,
            site=pl.Series(rng.choice(["a", "b", "c"], n)),
            dose=rng.lognormal(size=n),
            y=eta + rng.standard_normal(n),
            days=np.ceil(1000 * rng.exponential(np.exp(-eta))),
            died=rng.binomial(1, 0.7, n),
        )
        fit = partial(wb.fit_table, table)
        linear = partial(fit, method="ols", formula=f"y ~ {SPLINES}")
        yield Job("splines", table, linear, f"lm(y ~ {SPLINES}, d)")
        cox = partial(fit, method="ols", formula=f"days ~ {SPLINES}", status="died")
        yield Job("splines, Cox", table, cox, f"coxph(Surv(days, died) ~ {SPLINES}, d)")
        pairs = partial(fit, method="lasso", formula=f"y ~ {PAIRS}")
        yield Job("interactions, lasso", table, pairs, f"cv.glmnet(model.matrix(~ {PAIRS}, d)[, -1], d$y)")


def counts(rng: np.random.Generator) -> Iterator[Job]:
    """R's glm takes the rows as they are. Its folds must split people, so glmnet gets a row for each."""
    for n, people in ((25, 40), (500, 400)):
        X = rng.standard_normal((n, 10))
        y = rng.binomial(people, 1 / (1 + np.exp(-X[:, :3].sum(axis=1) / 2)))
        table = frame(X, y=y, trials=people)
        fit = partial(wb.fit, X, y, trials=np.full(n, people))
        yield Job(
            f"{people} trials a row",
            table,
            partial(fit, "ols"),
            "glm(cbind(d$y, d$trials - d$y) ~ X, binomial)",
        )
        each = "i <- rep(seq_len(nrow(d)), d$trials); y <- sequence(d$trials) <= d$y[i]"
        yield Job(
            "the same, lasso",
            table,
            partial(fit, "lasso"),
            f"{each}; cv.glmnet(X[i, ], y, family = 'binomial')",
        )


def families(rng: np.random.Generator) -> Iterator[Job]:
    """glmnet is given the true theta."""
    for family, truth, full, in_glmnet in (
        ("negative_binomial", "theta=2", "glm.nb(y ~ ., d)", "negative.binomial(2)"),
        ("gamma", "shape=2", "glm(y ~ ., Gamma('log'), d)", "Gamma('log')"),
    ):
        for method, shapes, call in (
            ("ols", [(500, 10), (20_000, 30)], full),
            ("backward", [(200, 8), (2_000, 12)], f"stepAIC({full}, trace = 0)"),
            ("lasso", [(500, 20), (100, 500)], f"cv.glmnet(X, d$y, family = {in_glmnet})"),
        ):
            for X in map(rng.standard_normal, shapes):
                y = wb.family(f"{family}({truth})").sample(1 + X[:, :4] @ [0.6, -0.5, 0.4, 0.3], rng)
                yield Job(
                    f"{family}, {method}", frame(X, y=y), partial(wb.fit, X, y, method, family=family), call
                )


def options(rng: np.random.Generator) -> Iterator[Job]:
    for X in map(rng.standard_normal, [(200, 50), (200, 2_000)]):
        numeric = X[:, :5].sum(axis=1) + 1.5 * rng.standard_normal(len(X))
        for penalty, alpha, family, y in (
            ("lasso", 1, "gaussian", numeric),
            ("elastic_net", 0.5, "gaussian", numeric),
            ("ridge", 0, "gaussian", numeric),
            ("lasso", 1, "binomial", 1.0 * (numeric > 0)),
        ):
            for ours, theirs in (
                ("positive=True", "lower.limits = 0"),
                ("fit_intercept=False", "intercept = FALSE"),
            ):
                fit = partial(wb.fit, X, y, f"{penalty}({ours})", family=family)
                call = f"cv.glmnet(X, d$y, family = '{family}', alpha = {alpha}, {theirs})"
                yield Job(f"{penalty}({ours}), {family}", frame(X, y=y), fit, call)


def main() -> None:
    groups = {each.__name__: each for each in (formulas, counts, families, options)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("--jobs", nargs="+", default=list(groups), choices=list(groups))
    print("| Job | Table | Ours, ms | R, times ours |\n|---|---|---|---|")
    for group in parser.parse_args().jobs:
        for name, table, ours, in_r in groups[group](np.random.default_rng(0)):
            # The first call may compile.
            ours()
            seconds = timed(ours)[0]
            ratio = seconds_in_r(table, in_r, R_SETUP)[0] / seconds
            shape = f"{table.height:,} x {table.select('^x.*$').width:,}"
            print(f"| {name} | {shape} | {1000 * seconds:,.1f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

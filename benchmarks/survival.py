"""Cox fits with start-stop rows and strata, against R's coxph, survfit and glmnet."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import seconds_in_r, timed

SUBJECTS, COLUMNS, TIMES = (300, 5_000), 20, (100, 300)
LAMBDAS = np.geomspace(0.1, 0.002, 20)
R_SETUP = """
library(survival); library(glmnet)
X <- as.matrix(d[grep("^x", names(d))])
model <- as.formula(paste("{outcome} ~", paste(colnames(X), collapse = "+"), "{strata}"))
y <- with(d, {outcome}); if (nchar("{strata}")) y <- stratifySurv(y, d$site)
"""
R_CALLS = {
    "coxph": "coef(coxph(model, d))",
    "survfit": f"summary(survfit(coxph(model, d), d[1:20, ], se.fit = FALSE), times = c{TIMES})$surv",
    "glmnet": f"as.matrix(coef(glmnet(X, y, 'cox', lambda = c{tuple(LAMBDAS.tolist())})))",
}


def simulated(subjects: int) -> pl.DataFrame:
    """Each subject has a second row if it outlives the first, in which x1 has another value."""
    rng = np.random.default_rng(0)
    X, site = rng.standard_normal((subjects, COLUMNS)), rng.integers(5, size=subjects)
    ids, start, parts = np.arange(subjects), np.zeros(subjects), []
    for _ in range(2):
        X[:, 0] = rng.standard_normal(len(X))
        wait = np.ceil(rng.exponential(500 * np.exp(-X[:, :4].sum(axis=1) / 2 - site[ids] / 4)))
        stay = rng.integers(1, 500, len(X))
        stop, dead = start + np.minimum(wait, stay), wait <= stay
        cells = pl.DataFrame(X, [f"x{j + 1}" for j in range(COLUMNS)], orient="row")
        parts.append(cells.with_columns(id=ids, start=start, stop=stop, dead=1 * dead, site=site[ids]))
        X, ids, start = X[~dead], ids[~dead], stop[~dead]
    return pl.concat(parts)


def ours(peer: str, X: np.ndarray, stop: np.ndarray, given: dict[str, Any]) -> np.ndarray:
    if peer == "glmnet":
        return wb.path(X, stop, lambdas=LAMBDAS, family="cox(ties=breslow)", **given).coefs
    fit = wb.fit(X, stop, "ols", **given)
    strata = given["strata"][:20] if "strata" in given else None
    return fit.coef if peer == "coxph" else fit.survival(X[:20], TIMES, strata=strata)


def main() -> None:
    print(f"{'rows':>6}  {'with':7}  {'R function':10}  {'ours (s)':>8}  {'R (s)':>8}  largest difference")
    for frame in map(simulated, SUBJECTS):
        X, (ids, start, stop, dead, site) = frame[:, :COLUMNS].to_numpy(), frame[:, COLUMNS:].to_numpy().T
        for name, values, outcome, strata in (
            ("entry", start, "Surv(start, stop, dead)", ""),
            ("strata", site, "Surv(stop, dead)", "+ strata(site)"),
        ):
            for peer, call in R_CALLS.items():
                job = partial(ours, peer, X, stop, {"status": dead, "groups": ids, name: values})
                job()
                seconds, found = timed(job)
                theirs, expected = seconds_in_r(frame, call, R_SETUP.format(outcome=outcome, strata=strata))
                error = np.abs(found.ravel() - expected).max()
                print(f"{len(X):6,}  {name:7}  {peer:10}  {seconds:8.4f}  {theirs:8.3f}  {error:.0e}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

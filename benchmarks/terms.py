"""From a CSV file to a fit with splines and interactions, against R's lm, coxph and cv.glmnet."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import timed

SIZES = (1_000, 50_000)
SPLINES = "ns(x1, df=4)*site + ns(x2, df=4) + x3*x4 + log(dose)"
PAIRS = "(x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + site)^2"
JOBS = (
    ("lm", f"y ~ {SPLINES}", "ols", None, f"lm(y ~ {SPLINES}, d)"),
    ("coxph", f"days ~ {SPLINES}", "ols", "died", f"coxph(Surv(days, died) ~ {SPLINES}, d)"),
    ("cv.glmnet", f"y ~ {PAIRS}", "lasso", None, f"cv.glmnet(model.matrix(~ {PAIRS}, d)[, -1], d$y)"),
)
R_SCRIPT = """
library(splines); library(survival); library(glmnet)
job <- function() {{ d <- read.csv("{file}"); {call} }}
now <- function() sum(proc.time()[1:2]); calls <- 0; start <- now()
while ((spent <- now() - start) < 0.5) {{ job(); calls <- calls + 1 }}
cat(spent / calls)
"""


def simulated(n: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 8))
    eta = np.sin(X[:, 0]) + X[:, 2] * X[:, 3] / 2
    return pl.DataFrame(X, [f"x{j + 1}" for j in range(8)], orient="row").with_columns(
        site=pl.Series(rng.choice(["a", "b", "c"], n)),
        dose=rng.lognormal(size=n),
        y=eta + rng.standard_normal(n),
        days=np.ceil(1000 * rng.exponential(np.exp(-eta))),
        died=rng.binomial(1, 0.7, n),
    )


def main() -> None:
    print(f"{'rows':>7}  {'R function':10}  {'ours (s)':>8}  {'R (s)':>8}")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for n in SIZES:
            simulated(n).write_csv(file := Path(folder) / "table.csv", float_precision=5)
            for peer, formula, method, status, call in JOBS:
                fit = partial(wb.fit_table, file, method=method, formula=formula, status=status)
                fit()
                script = R_SCRIPT.format(file=file.as_posix(), call=call)
                theirs = subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout
                print(f"{n:7,}  {peer:10}  {timed(fit)[0]:8.3f}  {float(theirs):8.3f}", flush=True)


if __name__ == "__main__":
    main()

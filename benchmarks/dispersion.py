"""Negative binomial and gamma fits, against our Poisson fits and R's glm.nb, glm, stepAIC and glmnet."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import timed

# For each method: its two shapes, and the same job in R. glmnet is given the true theta.
JOBS = {
    "ols": ([(500, 10), (20_000, 30)], "full()"),
    "backward": ([(200, 8), (2_000, 12)], "stepAIC(full(), trace = 0)"),
    "lasso": ([(500, 20), (100, 500)], "cv.glmnet(as.matrix(d[-1]), d$y, family = family)"),
}
IN_R = {
    "negative_binomial": "full <- function() glm.nb(y ~ ., d); family <- negative.binomial(2)",
    "gamma": 'family <- Gamma("log"); full <- function() glm(y ~ ., family, d)',
}
R_SCRIPT = """
library(MASS); library(glmnet); d <- read.csv("{file}", header = FALSE); names(d)[1] <- "y"; {definitions}
now <- function() sum(proc.time()[1:2]); calls <- 0; start <- now()
while ((spent <- now() - start) < 0.3) {{ {call}; calls <- calls + 1 }}
cat(spent / calls)
"""


def seconds(X: wb.FloatArray, y: wb.FloatArray, method: str, family: str) -> float:
    fit = partial(wb.fit, X, y, method, family=family)
    fit()
    return timed(fit)[0]


def seconds_in_r(X: wb.FloatArray, y: wb.FloatArray, call: str, family: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder) / "table.csv", np.column_stack([y, X]), "%.8g", ",")
        script = R_SCRIPT.format(file=file.as_posix(), definitions=IN_R[family], call=call)
        return float(subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout)


def main() -> None:
    print(f"{'family':17}  {'method':8}  {'shape':>12}  {'ours (s)':>8}  {'Poisson':>8}  {'R (s)':>8}")
    for method, (shapes, call) in JOBS.items():
        for n, p in shapes:
            rng = np.random.default_rng(0)
            X = rng.standard_normal((n, p))
            eta = 1 + X[:, :4] @ [0.6, -0.5, 0.4, 0.3]
            outcomes = {"negative_binomial": "negative_binomial(theta=2)", "gamma": "gamma(shape=2)"}
            with threadpool_limits(1):
                poisson = seconds(X, wb.family("poisson").sample(eta, rng), method, "poisson")
                for family, truth in outcomes.items():
                    y = wb.family(truth).sample(eta, rng)
                    ours, theirs = seconds(X, y, method, family), seconds_in_r(X, y, call, family)
                    shape = f"{n:,} x {p}"
                    print(f"{family:17}  {method:8}  {shape:>12}  {ours:8.3f}  {poisson:8.3f}  {theirs:8.3f}")


if __name__ == "__main__":
    main()

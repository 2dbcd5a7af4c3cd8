"""Cross-validation with positive=True or fit_intercept=False, against ours without and glmnet's with.

Each fits 10 folds on its own default grid. glmnet has no SCAD.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import timed

JOBS = (
    ("lasso", "gaussian", 1),
    ("elastic_net", "gaussian", 0.5),
    ("ridge", "gaussian", 0),
    ("scad", "gaussian", None),
    ("lasso", "binomial", 1),
)
"""The penalty, the family, and glmnet's alpha."""
OPTIONS = {"positive=True": "lower.limits = 0", "fit_intercept=False": "intercept = FALSE"}
R_SCRIPT = """
cells <- matrix(readBin("{file}", "double", {size}), {n}); y <- cells[, 1]; X <- cells[, -1]
invisible(loadNamespace("glmnet")); set.seed(1); now <- function() sum(proc.time()[1:2])
for (options in list({options})) {{
  calls <- 0; start <- now()
  while ((spent <- now() - start) < 0.4) {{
    do.call(glmnet::cv.glmnet, c(list(X, y, family = "{family}", alpha = {alpha}), options))
    calls <- calls + 1
  }}
  cat(spent / calls, "")
}}
"""


def ours(X: wb.FloatArray, y: wb.FloatArray, spec: str, family: str) -> float:
    fit = partial(wb.fit, X, y, spec, family=family)
    # The first timing may include compiling.
    return min(timed(fit)[0], timed(fit)[0])


def glmnet(X: wb.FloatArray, y: wb.FloatArray, family: str, alpha: float) -> wb.FloatArray:
    """The seconds under each option."""
    cells, options = np.column_stack([y, X]), ", ".join(f"list({each})" for each in OPTIONS.values())
    with tempfile.TemporaryDirectory() as folder:
        cells.T.tofile(file := Path(folder) / "cells")
        fields = {"file": file.as_posix(), "size": cells.size, "n": len(cells), "options": options}
        script = R_SCRIPT.format(family=family, alpha=alpha, **fields)
        done = subprocess.run(["Rscript", "-e", script], capture_output=True, check=True)
    return np.array(done.stdout.split(), dtype=float)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.constraints", description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["200x50", "200x2000"])
    print("| Shape | Method | Family | ms | Times ours without | glmnet, times ours |\n" + "|---" * 6 + "|")
    for shape in parser.parse_args().shapes:
        (n, p), rng = map(int, shape.split("x")), np.random.default_rng(0)
        X = rng.standard_normal((n, p))
        numeric = X[:, :5].sum(axis=1) + 1.5 * rng.standard_normal(n)
        for penalty, family, alpha in JOBS:
            y = numeric if family == "gaussian" else 1.0 * (numeric > 0)
            with threadpool_limits(1):
                free, *seconds = (ours(X, y, f"{penalty}({option})", family) for option in ("", *OPTIONS))
            theirs = np.full(len(OPTIONS), np.nan) if alpha is None else glmnet(X, y, family, alpha)
            for option, own, peer in zip(OPTIONS, seconds, theirs, strict=True):
                figures = f"{1000 * own:.1f} | {own / free:.2f} | {peer / own:.1f}"
                print(f"| {shape} | {penalty}({option}) | {family} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

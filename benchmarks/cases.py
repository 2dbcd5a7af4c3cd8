"""The data and jobs that every contender is timed on."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

import workbench as wb
from workbench_plugins.families.cox import Cox

# rows, columns, AR correlation
SHAPES = {
    "small": (60, 8, 0.5),
    "square": (70, 70, 0.85),
    "tall": (10_000, 200, 0.5),
    "wide": (200, 5_000, 0.5),
    "ultra": (800, 20_000, 0.5),
    "80x10": (80, 10, 0.5),
    "110x100": (110, 100, 0.5),
    "3000x150": (3_000, 150, 0.5),
    "150x3000": (150, 3_000, 0.5),
    "400x60": (400, 60, 0.3),
    "90x900": (90, 900, 0.9),
    # No solver was tuned on these.
    "1000x30": (1_000, 30, 0.7),
    "250x1200": (250, 1_200, 0.2),
}
# The penalty, the family and the call. A "path" and a "cv" are on our grid and folds, and a "default" is
# what a user would type, with each side's own grid and folds.
JOBS = {
    "lasso_path": ("lasso", "gaussian", "path"),
    "lasso_cv": ("lasso", "gaussian", "cv"),
    "scad_cv": ("scad", "gaussian", "cv"),
    "elastic_net_cv": ("elastic_net", "gaussian", "cv"),
    "ridge_cv": ("ridge", "gaussian", "cv"),
    "logistic_cv": ("lasso", "binomial", "cv"),
    "logistic_elastic_net_cv": ("elastic_net", "binomial", "cv"),
    "logistic_ridge_cv": ("ridge", "binomial", "cv"),
    "logistic_scad_cv": ("scad", "binomial", "cv"),
    "poisson_cv": ("lasso", "poisson", "cv"),
    "group_lasso_cv": ("group_lasso", "gaussian", "cv"),
    "cox_cv": ("lasso", "cox", "cv"),
    "lasso_default": ("lasso", "gaussian", "default"),
    "scad_default": ("scad", "gaussian", "default"),
    "logistic_default": ("lasso", "binomial", "default"),
    "group_lasso_default": ("group_lasso", "gaussian", "default"),
    "cox_default": ("lasso", "cox", "default"),
}
SIGMA = 3.0
CENSORING = 0.3
FOLDS = 10
BLOCK_SIZE = 4


@lru_cache(maxsize=1)
def draw(n: int, p: int, rho: float) -> tuple[wb.FloatArray, wb.FloatArray]:
    rng = np.random.default_rng(1)
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    beta = np.zeros(p)
    if p < 20:
        beta[:5] = 3, 1.5, 0, 0, 2
    elif p == n:
        beta[:20] = 3
    else:
        beta[np.linspace(0, p - 1, 20).astype(int)] = np.resize([2, -2], 20)
    return np.ascontiguousarray(columns.T), beta @ columns + SIGMA * rng.standard_normal(n)


@dataclass(frozen=True)
class Case:
    X: wb.FloatArray
    y: wb.FloatArray
    lambdas: wb.FloatArray
    folds: wb.IntArray
    penalty: str
    family: str
    call: str
    status: wb.FloatArray | None
    blocks: wb.IntArray

    def save(self, folder: Path) -> str:
        """Write the arrays, column by column, and return the request that tells a peer to run them."""
        for name in ("X", "y", "lambdas", "folds", "blocks", *(() if self.status is None else ("status",))):
            getattr(self, name).astype(float).T.tofile(folder / name)
        n, p = self.X.shape
        return "\t".join(map(str, (folder, n, p, self.penalty, self.family, self.call)))


def make_case(shape: str, job: str) -> Case:
    X, y = draw(*SHAPES[shape])
    penalty, family, call = JOBS[job]
    if family == "binomial":
        y = (y > 0).astype(float)
    if family == "poisson":
        # Counts with a mean of about 2, of which a quarter are 0.
        y = np.random.default_rng(3).poisson(np.exp(0.5 + 0.7 * y / y.std())).astype(float)
    status = None
    if family == "cox":
        y, status = Cox().sample_censored(y / y.std(), CENSORING, np.random.default_rng(3))
    n, p = X.shape
    ratio = 0.001 if p < n else 0.05 if penalty == "scad" else 0.01
    # Ridge has no largest lambda, so everyone gets glmnet's: a thousand times the lasso's.
    factor = {"elastic_net": 2, "ridge": 1000}.get(penalty, 1)
    problem = wb.prepare(wb.Data(X, y) if status is None else wb.Data(X, y, family=Cox(), status=status))
    lambdas = np.geomspace(1, ratio, 100, dtype=np.float64)
    lambdas *= factor * problem.gradient_scale * problem.y_scale
    blocks = np.arange(p) // (BLOCK_SIZE if penalty == "group_lasso" else 1)
    if penalty == "group_lasso":
        short = wb.path(X, y, "group_lasso(n_lambdas=2, lambda_ratio=0.9)", blocks=blocks)
        lambdas *= short.params["lam"][0] / lambdas[0]
    folds = np.random.default_rng(2).permutation(n) % FOLDS
    return Case(X, y, lambdas, folds, penalty, family, call, status, blocks)

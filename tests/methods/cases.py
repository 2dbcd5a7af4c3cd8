"""Data and lists of methods that these tests share."""

import numpy as np

import workbench as wb
from workbench import specs

RIDGE_LIKE = ["ridge", "elastic_net"]
WITH_LAMBDA = [
    "lasso",
    "scad",
    "mcp",
    "hard_penalty",
    *RIDGE_LIKE,
    "adaptive_lasso",
    "adaptive_lasso(init=ols, gamma=2)",
    "adaptive_lasso(init=ridge)",
    "hard_threshold",
    "soft_threshold",
    "sis",
    "sis(then=lasso, keep=3)",
    "isis(keep=3)",
    "relaxed_lasso(gamma=0.5)",
    "garrote",
    "group_lasso",
]
TUNED = [*WITH_LAMBDA, "relaxed_lasso", "forward", "best_subset"]
EVERY = [*TUNED, "ols"]
NOT_WIDE = ["ols", "garrote", "best_subset", "adaptive_lasso(init=ols, gamma=2)"]
WIDE = [method for method in TUNED if method not in NOT_WIDE]


def base(n=30, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, 3 * X[:, 0] - 2 * X[:, 1] + rng.standard_normal(n)


def correlated(n, p, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    y = X[:, :3] @ [2, -1.5, 1] + 1.5 * rng.standard_normal(n)
    return X * rng.uniform(0.5, 5, p) + rng.uniform(-3, 3, p), y


def least_squares(X, y, weights=None):
    """Intercept, slopes and the weighted residual sum of squares."""
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    design = np.column_stack([np.ones(len(y)), X])
    coef = np.linalg.lstsq(design * root[:, None], y * root)[0]
    return coef[0], coef[1:], np.sum((root * (y - design @ coef)) ** 2)


def draw(spec, rep=0):
    return specs.one("generator", spec).replicate(wb.Streams(1, rep))


def fit_on(replicate, spec):
    method = specs.one("method", spec)
    return method.fit(replicate.data_for(method), np.random.default_rng(0))


def tuned(method, tuner):
    return f"{method[:-1]}, tune={tuner})" if method.endswith(")") else f"{method}(tune={tuner})"

"""An experiment with a penalty, a method, a generator and a metric of its own, none of them installed.

Run it with:  python reports/custom_experiment.py
"""

from dataclasses import dataclass

import numpy as np

import workbench as wb


@dataclass(frozen=True)
class Log(wb.Penalty):
    """Logarithmic penalty."""

    name = "log"
    scale: float = 1.0

    def value(self, t, lam):
        return lam * self.scale * np.log1p(t / self.scale)

    def derivative(self, t, lam):
        return lam * self.scale / (self.scale + t)


def t_above_two(X, y):
    """Least squares on the variables whose t statistic in the full model is above 2."""
    X, y = X - X.mean(axis=0), y - y.mean()
    n, p = X.shape
    full, rss = np.linalg.lstsq(X, y)[:2]
    se = np.sqrt(rss[0] / (n - p - 1) * np.diag(np.linalg.inv(X.T @ X)))
    kept = np.abs(full / se) > 2
    slopes = np.zeros(p)
    slopes[kept] = np.linalg.lstsq(X[:, kept], y)[0]
    return slopes


def skewed_predictors(rng):
    """Independent exponential predictors. Returns X, y, the true slopes, sigma and the covariance of X."""
    beta, sigma = np.array([3, 1.5, 0, 0, 2, 0, 0, 0]), 3.0
    X = rng.exponential(size=(60, 8)) - 1
    return X, X @ beta + rng.normal(scale=sigma, size=60), beta, sigma, np.eye(8)


def largest_error(coef, beta):
    """The largest error of any one slope."""
    return np.abs(coef - beta).max()


largest_error.better = "lower"


def main(reps=50, workers=None):
    results = wb.compare(
        title="A logarithmic penalty against the usual choices",
        methods=["lasso", "scad", Log(), t_above_two, "oracle"],
        data=[("normal predictors", "linear(n=60, p=8, beta=[3, 1.5, 0, 0, 2], sigma=3)"), skewed_predictors],
        metrics=["rpe", "specificity", largest_error],
        reps=reps,
        workers=workers,
        # Edit one function and run again: only its results are computed anew.
        out="reports/custom_experiment",
    )
    print(results)
    print(results.table(["rpe"], stat="median").to_latex())
    return results


if __name__ == "__main__":
    main()

"""A fit that is not linear gets the model error of a linear one that predicts the same."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import workbench as wb
from workbench import specs

METRICS = ["model_error", "rpe", "relative_risk", "relative_model_error"]


@dataclass
class Disguised(wb.Predictor):
    coef: wb.FloatArray
    intercept: float

    def eta(self, X):
        return X @ self.coef + self.intercept


def drawn(spec):
    return specs.one("generator", spec).replicate(wb.Streams(1, 0))


def twins(replicate):
    """With wrong slopes and a very wrong intercept."""
    coef = 0.7 * replicate.truth.beta + 0.1
    path = wb.Path(predictors=[Disguised(coef, 50.0)], p=len(coef))
    return wb.Fit(coef, 50.0), wb.Fit.of_candidate(path, 0, replicate.train)


def score(metric, fit, replicate):
    return specs.one("metric", metric).score(fit, replicate)


@pytest.mark.parametrize(
    "spec",
    [
        "linear(n=20000, rho=0.5, sigma=2, intercept=3)",
        "categorical(n=20000, factors=5)",
        "linear(n=20000, beta=[0.5, 0.2], family=poisson, overdispersion=1)",
        "linear(n=20000, beta=[0.5, 0.2], family=cox)",
    ],
)
def test_the_scale_is_that_of_linear_fits(spec):
    replicate = drawn(spec)
    linear, other = twins(replicate)
    metrics = METRICS if replicate.truth.sigma else ["model_error", "relative_risk"]
    exact = [score(metric, linear, replicate) for metric in metrics]
    assert "test" not in vars(replicate)
    # Four standard errors of a normal variance.
    assert [score(metric, other, replicate) for metric in metrics] == pytest.approx(exact, rel=0.04)


def test_on_fixed_rows_the_two_are_equal(tmp_path):
    rng = np.random.default_rng(0)
    columns = {name: 10 + rng.standard_normal(40) for name in "abcd"}
    pl.DataFrame({**columns, "w": rng.uniform(1, 5, 40)}).write_csv(tmp_path / "x.csv")
    replicate = drawn(f"planted('{(tmp_path / 'x.csv').as_posix()}', weights=w)")
    linear, other = ([score(metric, fit, replicate) for metric in METRICS] for fit in twins(replicate))
    assert other == pytest.approx(linear, rel=1e-9)


def test_it_is_null_where_the_true_mean_of_a_test_row_is_unknown():
    replicate = drawn("observed(linear, missing=0.2)")
    assert [score("rpe", fit, replicate) is None for fit in twins(replicate)] == [False, True]

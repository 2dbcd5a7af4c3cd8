"""Columns in wild units, nearly equal columns, and rows that do not count."""

import numpy as np
import pytest
from optimality import CONVEX, FORMULAS, MEANS, VARIANCES, draw, largest_violation

import workbench as wb

FAMILIES = ["gaussian", "binomial", "poisson"]


def violation_in_own_units(X, y, fit, penalty, family):
    """The largest violation, each column's over its spread, relative to the largest such gradient."""
    mean, centred = MEANS[family](X @ fit.coef + fit.intercept), X - X.mean(axis=0)
    neg_gradient = (y - mean) @ centred / len(y)
    v = 1.0 if penalty in CONVEX else VARIANCES[family](mean) @ centred**2 / (centred**2).sum(axis=0)
    slope = FORMULAS[penalty][1](v * np.abs(fit.coef), fit.lam)
    left = np.where(
        fit.coef == 0, np.abs(neg_gradient) - slope, np.abs(neg_gradient - np.sign(fit.coef) * slope)
    )
    return (left / X.std(axis=0)).max() / np.abs((y - y.mean()) @ X / X.std(axis=0) / len(y)).max()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("p", [4, 200])
@pytest.mark.parametrize(
    ("penalty", "solver"),
    [
        ("lasso", "active_set"),
        ("lasso", "lla"),
        ("lasso", "coordinate_descent"),
        ("ridge", "svd"),
        ("elastic_net", "active_set"),
        ("mcp", "active_set"),
    ],
)
def test_a_column_in_huge_units_hides_no_other(penalty, solver, p, family):
    X, y = draw(3, 40, p, family=family)
    X = X / X.std(axis=0)
    X[:, 3] *= 1e10
    fit = wb.fit(X, y, f"{penalty}(lam=0.1, standardize=False, solver={solver})", family=family)
    assert fit.converged
    assert violation_in_own_units(X, y, fit, penalty, family) < 1e-6


@pytest.mark.parametrize("penalty", ["lasso", "ridge"])
def test_no_penalty_is_least_squares_in_any_units(penalty):
    X, y = draw(4, 30, 4)
    units = np.array([1e-7, 1, 1, 1e7])
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(30)]), y)[0][:4]
    np.testing.assert_allclose(
        wb.fit(X * units, y, f"{penalty}(lam=0, standardize=False)").coef * units, expected
    )


def test_of_two_equal_columns_the_one_that_costs_less_is_used():
    X, y = draw(5, 30, 4)
    X = np.column_stack([X, 10 * X[:, 0], -X[:, 1]])
    fit = wb.fit(X, y, "lasso(lam=0.001, standardize=False)")
    assert fit.selected == [1, 2, 3, 4]
    assert violation_in_own_units(X, y, fit, "lasso", "gaussian") < 1e-6


@pytest.mark.parametrize("family", FAMILIES)
def test_ridge_tells_nearly_equal_columns_apart(family):
    X, y = draw(6, 60, 6, family=family)
    X[:, 5] = X[:, 0] + 4e-7 * X[:, 0].std() * (y - y.mean()) / y.std()
    path = wb.path(X, y, "ridge", family=family)
    assert path.converged.all()
    assert largest_violation(X, y, path, "ridge", family) <= 1e-7


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["lasso", "ridge", "lasso(solver=coordinate_descent)"])
@pytest.mark.parametrize("p", [4, 200])
def test_a_row_of_weight_zero_may_hold_anything(family, method, p):
    X, y = draw(7, 40, p, family=family)
    X[0] *= 1e40
    options = {"family": family, "lambdas": [0.2, 0.1]}
    path = wb.path(X, y, method, sample_weights=np.r_[0, np.ones(39)], **options)
    assert path.converged.all()
    assert largest_violation(X[1:], y[1:], path, method[:5], family) <= 1e-7


@pytest.mark.parametrize("seed", range(3))
def test_columns_equal_to_rounding_do_not_run_away_without_a_penalty(seed):
    X, y = draw(seed, 60, 40)
    X[:, 1::2] = X[:, ::2] + 3e-8 * X[:, ::2].std(axis=0) * np.random.default_rng(9).normal(size=(60, 20))
    path = wb.path(X, y, "elastic_net", lambdas=[0.1, 1e-9, 1e-14, 0])
    assert path.converged.all()
    assert largest_violation(X, y, path, "elastic_net") <= 1e-7

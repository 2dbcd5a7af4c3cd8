"""Likelihood paths on awkward columns, and those that carry their state along a screened path."""

import numpy as np
import partial_likelihood
import pytest
from optimality import draw, largest_violation

import workbench as wb
from workbench_plugins.families import cox
from workbench_plugins.solvers import active_set, screening, working_set
from workbench_plugins.solvers.kernels.design import read_columns

KINDS = ["plain", "dummies", "nearly equal", "outliers", "far from zero"]


def made_awkward(X, kind, rng):
    X = X.copy()
    if kind == "dummies":
        X[:, -5:] = np.eye(5)[rng.integers(5, size=len(X))]
        X[:, :3] = X[:, :3] > np.median(X[:, :3], axis=0)
    elif kind == "nearly equal":
        X[:, -3:] = X[:, :3] + 1e-4 * X[:, :3].std(axis=0) * rng.normal(size=(len(X), 3))
    elif kind == "outliers":
        X[rng.integers(len(X), size=4), [0, 3, 6, 7]] *= 100
    elif kind == "far from zero":
        X[:, 0] += 1e6 * X[:, 0].std()
    return X


@pytest.mark.parametrize("n", [1, 15, 16, 21])
def test_columns_are_read_for_any_number_of_rows(n):
    rng = np.random.default_rng(n)
    X, index, mean, scale = rng.normal(size=(30, 5)), rng.permutation(30)[:n], *rng.normal(size=(2, 5))
    for array in (X, mean, scale):
        array.setflags(write=False)
    out = np.full((4, n + 3), np.nan)
    read_columns(X, index, mean, scale, np.array([4, 2, 0]), out)
    Z = (X[index] - mean) * scale
    np.testing.assert_array_equal(out[:3, :n], [Z[:, 4], Z[:, 2], Z[:, 0]])
    assert np.isnan(out[3]).all()
    assert np.isnan(out[:, n:]).all()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "ridge"])
@pytest.mark.parametrize("kind", KINDS)
def test_tall_paths_are_stationary(family, penalty, kind):
    rng = np.random.default_rng(KINDS.index(kind))
    X, y = draw(3, 1203, 22, family=family)
    X = made_awkward(X, kind, rng)
    weights, factors = 1.0 * rng.integers(4, size=len(y)), np.r_[1, 0, np.inf, rng.uniform(0.3, 3, 19)]
    given = np.where(weights[:, None] > 0, X, 1e60)
    options = {"sample_weights": weights, "penalty_weights": factors}
    path = wb.path(given, y, f"{penalty}(lambda_ratio=1e-5)", family=family, **options)
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty, family, weights, factors) < 1e-7


@pytest.mark.parametrize("seed", [0, 8, 30])
@pytest.mark.parametrize("kind", KINDS[:4])
def test_cox_paths_are_stationary(monkeypatch, seed, kind):
    rng, n = np.random.default_rng(seed), 130
    monkeypatch.setattr(cox, "KEEP_SETS_UP_TO", 0)
    X, time, status = partial_likelihood.draw(seed, n, 29, levels=12)
    X = made_awkward(X, kind, rng)
    weights, offset, factors = 1.0 * rng.integers(4, size=n), rng.normal(size=n), rng.uniform(0.5, 2, 29)
    options = {"sample_weights": weights, "offset": offset, "penalty_weights": factors}
    path = wb.path(X, time, "lasso(n_lambdas=25)", status=status, **options)
    assert path.converged.all()
    assert path.sizes[-1] > 20
    assert (
        partial_likelihood.largest_violation(
            X, time, status, path, "lasso", weights, offset, factors, "efron"
        )
        < 1e-7
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net"])
@pytest.mark.parametrize("p", [60, 700])
def test_a_path_goes_on_when_its_set_outgrows_its_room(monkeypatch, family, penalty, p):
    monkeypatch.setattr(working_set, "SMALLEST_CAPACITY", 0)
    X, y = draw(p, 40, p, family=family)
    path = wb.path(X, y, penalty, family=family)
    assert path.converged.all()
    assert path.sizes.max() > 10
    assert largest_violation(X, y, path, penalty, family) < 1e-7


def test_a_wide_ridge_keeps_its_faintest_directions(monkeypatch):
    monkeypatch.setattr(active_set, "general_route", lambda *_: pytest.fail("it was solved on the columns"))
    rng, n, p = np.random.default_rng(0), 40, 600
    X = np.exp(3 * (rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, p))))
    time, status = rng.exponential(size=n), 1.0 * (rng.random(n) < 0.7)
    path = wb.path(X, time, "ridge", status=status)
    ones = np.ones(n), np.zeros(n), np.ones(p)
    assert partial_likelihood.largest_violation(X, time, status, path, "ridge", *ones, "efron") < 1e-7


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_rare_events_on_skewed_columns_converge_past_separation(penalty, seed):
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(200, 60))
    X, score = np.exp(1.3 * normal), normal[:, :4].sum(axis=1) + rng.logistic(size=200)
    y = 1.0 * (score > np.quantile(score, 0.95))
    path = wb.path(X, y, penalty, family="binomial")
    eta = path.linear_predictor(X)[:, -1]
    assert eta[y == 1].min() > eta[y == 0].max()
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty, "binomial") < 1e-7


@pytest.mark.parametrize(
    ("method", "family"), [("lasso(lam=0)", "binomial"), ("elastic_net(l1_ratio=0.01, lam=0.01)", "gaussian")]
)
def test_one_small_lambda_on_wide_data_is_not_solved_again_and_again(monkeypatch, method, family):
    rounds, review = [], screening.ScreenedPath.review
    monkeypatch.setattr(screening.ScreenedPath, "review", lambda *given: rounds.append(review(*given)))
    X, y = draw(0, 30, 1500, family=family)
    assert wb.path(X, y, method, family=family).converged.all()
    assert len(rounds) < 12

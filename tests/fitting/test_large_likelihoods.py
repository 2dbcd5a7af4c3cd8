"""Likelihood fits that read the shared X, and those that carry their state along a screened path."""

import tracemalloc

import numpy as np
import partial_likelihood
import pytest
from optimality import draw, largest_violation

import workbench as wb
from workbench_plugins.families import cox
from workbench_plugins.solvers import large, working_set
from workbench_plugins.solvers.kernels.shared_rows import read_columns

KINDS = ["plain", "dummies", "nearly equal", "outliers", "far from zero"]


@pytest.fixture
def large_sets(monkeypatch):
    """Small data count as large. It lists the sets that were made."""
    made, kind = [], large.LargeSet

    def make(*arguments):
        made.append(kind(*arguments))
        return made[-1]

    monkeypatch.setattr(large, "COPIED_UP_TO", 0)
    monkeypatch.setattr(large, "LargeSet", make)
    return made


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


@pytest.mark.parametrize("n", [1, 7, 8, 21])
def test_columns_are_read_for_any_number_of_rows(n):
    rng = np.random.default_rng(n)
    X, index, mean, scale = rng.normal(size=(30, 5)), rng.permutation(30)[:n], *rng.normal(size=(2, 5))
    for array in (X, mean, scale):
        array.setflags(write=False)
    out = np.full((4, n + 3), np.nan)
    read_columns(X, index, mean, scale, np.array([4, 5, 0]), out)
    Z = (X[index] - mean) * scale
    np.testing.assert_array_equal(out[:3, :n], [Z[:, 4], np.ones(n), Z[:, 0]])
    assert np.isnan(out[3]).all()
    assert np.isnan(out[:, n:]).all()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "ridge"])
@pytest.mark.parametrize("kind", KINDS)
def test_paths_on_the_shared_matrix_are_stationary(large_sets, family, penalty, kind):
    rng = np.random.default_rng(KINDS.index(kind))
    X, y = draw(3, 1203, 22, family=family)
    X = made_awkward(X, kind, rng)
    weights, factors = 1.0 * rng.integers(4, size=len(y)), np.r_[1, 0, np.inf, rng.uniform(0.3, 3, 19)]
    given = np.where(weights[:, None] > 0, X, 1e60)
    options = {"sample_weights": weights, "penalty_weights": factors}
    path = wb.path(given, y, f"{penalty}(lambda_ratio=1e-5)", family=family, **options)
    assert len(large_sets) == (kind != "far from zero")
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty, family, weights, factors) < 1e-7


@pytest.mark.parametrize("held", [0, 8, 30])
@pytest.mark.parametrize("kind", KINDS[:4])
def test_cox_paths_are_stationary_however_many_columns_are_copied(large_sets, monkeypatch, held, kind):
    rng, n = np.random.default_rng(held), 130
    monkeypatch.setattr(large, "COX_SINGLE_UP_TO", held * n)
    monkeypatch.setattr(cox, "KEEP_SETS_UP_TO", 0)
    X, time, status = partial_likelihood.draw(held, n, 29, levels=12)
    X = made_awkward(X, kind, rng)
    weights, offset, factors = 1.0 * rng.integers(4, size=n), rng.normal(size=n), rng.uniform(0.5, 2, 29)
    options = {"sample_weights": weights, "offset": offset, "penalty_weights": factors}
    path = wb.path(X, time, "lasso(n_lambdas=25)", status=status, **options)
    assert large_sets
    assert path.converged.all()
    assert path.sizes[-1] > 20
    assert (
        partial_likelihood.largest_violation(
            X, time, status, path, "lasso", weights, offset, factors, "efron"
        )
        < 1e-7
    )


@pytest.mark.parametrize("standardize", [True, False])
def test_folds_score_as_they_do_on_a_copy(large_sets, monkeypatch, standardize):
    X, y = draw(5, 2000, 20, family="poisson")
    method, offset = f"lasso(standardize={standardize}, n_lambdas=30)", np.sin(np.arange(2000.0))
    shared = wb.fit(X, y, method, family="poisson", offset=offset)
    monkeypatch.setattr(large, "COPIED_UP_TO", np.inf)
    copied = wb.fit(X, y, method, family="poisson", offset=offset)
    assert len(large_sets) > 10
    np.testing.assert_allclose(shared.tuning["score"], copied.tuning["score"], rtol=1e-6)


def test_a_tall_cox_path_holds_less_than_a_single_precision_copy_of_x():
    X, time, status = partial_likelihood.draw(1, 12_000, 250)
    wb.path(X[:2000], time[:2000], "lasso(n_lambdas=2, lambda_ratio=0.9)", status=status[:2000])
    tracemalloc.start()
    path = wb.path(X, time, "lasso(n_lambdas=6, lambda_ratio=0.01)", status=status)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.sizes[-1] > 100
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net"])
@pytest.mark.parametrize("p", [60, 700])
def test_a_path_goes_on_when_its_members_outgrow_the_hessian(monkeypatch, family, penalty, p):
    monkeypatch.setattr(working_set, "SPARE_MEMBERS", -36 if penalty == "lasso" else -76)
    X, y = draw(p, 40, p, family=family)
    path = wb.path(X, y, penalty, family=family)
    assert path.converged.all()
    assert path.sizes.max() > 10
    assert largest_violation(X, y, path, penalty, family) < 1e-7

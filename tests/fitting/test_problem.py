"""Folds share one matrix and get their sums by subtraction. That must change no number."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from optimality import draw

import workbench as wb
from workbench import specs

SHARED_SHAPES = [(40, 400), (900, 40), (30, 5)]


def spoil(X, y, how):
    if how == "outlier":
        X[3, 2] = 1e13
    elif how == "outlier in the first row":
        X[0, 2] = -1e9
    elif how == "outlying outcome":
        y[5] = 1e12
    elif how == "rare indicator":
        X[:, 1] = 0.0
        X[7, 1] = 1.0
    elif how == "large mean":
        X[:, 3] = X[:, 3] / X[:, 3].std() + 1e9
    elif how == "equal but for one row":
        X[:, 4] = 3 - 2 * X[:, 0]
        X[9, 4] += X[:, 4].std()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "p"), SHARED_SHAPES)
@pytest.mark.parametrize(
    "how",
    [
        "not",
        "outlier",
        "outlier in the first row",
        "outlying outcome",
        "rare indicator",
        "large mean",
        "equal but for one row",
    ],
)
def test_a_fold_is_solved_as_if_its_rows_stood_alone(how, n, p, weighted):
    X, y = draw(1, n, p)
    spoil(X, y, how)
    weights = np.random.default_rng(1).uniform(0.5, 2, n) if weighted else None
    data = wb.Data(X, y, weights=weights)
    method, rng = specs.one("method", "lasso"), np.random.default_rng(0)
    grid = {"lam": np.median(np.abs(y - np.median(y))) * np.geomspace(1, 0.05, 12)}
    shared = method.paths([fold.train for fold in data.folds(5)], rng, grid)
    for (train, _), together in zip(data.splits(5), shared, strict=True):
        if how == "outlying outcome" and 5 in train:
            continue
        alone = method.path(
            wb.Data(X[train], y[train], weights=None if weights is None else weights[train]), rng, grid
        )
        assert np.abs((together.coefs - alone.coefs) * X[train].std(axis=0)).max() < 1e-6 * y[train].std()


def test_equal_columns_are_found_among_thousands():
    X, y = draw(2, 25, 4000)
    X[:, 3000], X[:, 17], X[:, 3999] = -2 * X[:, 40] + 5, X[:, 40] * 1e-6, X[:, 0]
    twin = wb.prepare(wb.Data(X, y)).twin
    assert {j: twin[j] for j in (twin != np.arange(4000)).nonzero()[0]} == {40: 17, 3000: 17, 3999: 0}


def test_the_cheaper_of_two_equal_columns_is_used():
    X, y = draw(3, 30, 4)
    X[:, 3] = X[:, 0]
    coefs = wb.path(X, y, "lasso", penalty_weights=[np.inf, 1, 1, 1]).coefs
    np.testing.assert_allclose(coefs[:, [3, 1, 2]], wb.path(X[:, :3], y, "lasso").coefs, atol=1e-9)


def test_wide_cross_validation_makes_no_copy_of_x_per_fold():
    X, y = draw(4, 500, 20_000)
    wb.fit(X[:20, :300], y[:20], "lasso")
    tracemalloc.start()
    wb.fit(X, y, "lasso(n_lambdas=10, lambda_ratio=0.3)")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * X.nbytes


def test_data_are_freed_without_waiting_for_the_collector():
    data = wb.Data(*draw(5, 30, 300))
    specs.one("method", "lasso").fit(data, np.random.default_rng(0))
    problem = weakref.ref(wb.prepare(data))
    gc.disable()
    try:
        del data
        assert problem() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("method", ["scad", "mcp"])
@pytest.mark.parametrize("seed", range(4))
def test_other_folds_do_not_steer_a_fold_to_another_local_minimum(method, seed):
    X, y = draw(seed, 40, 600, rho=0.8)
    X[0, 0] = np.nan
    resolved, rng = specs.one("method", method), np.random.default_rng(0)
    grid, found = {"lam": y.std() * np.geomspace(0.5, 0.01, 60)}, []
    for factor in (1, 50):
        held_out_scaled = np.where(np.arange(40) % 4 == 3, factor * y, y)
        data = wb.Data(X, held_out_scaled, folds=np.arange(40) % 4, missing=True)
        found.append(list(resolved.paths([fold.train for fold in data.folds(4)], rng, grid))[3].coefs)
    np.testing.assert_array_equal(*found)

"""A sparse X gives the results of its dense copy, and penalties and screening make no such copy."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from optimality import largest_violation
from scipy import sparse

import workbench as wb
from workbench.errors import NotApplicable, UsageError
from workbench.sklearn import Selector
from workbench.system import memory
from workbench_plugins.methods.screening import deviance_gains


def words(seed, n=300, p=500, family="gaussian"):
    """Columns from nearly full to nearly empty, no two alike, and the arguments of a fit."""
    rng = np.random.default_rng(seed)
    X = (rng.random((n, p)) < 0.02 + 0.8 / (1 + np.arange(p))) * rng.uniform(0.5, 2, (n, p))
    X[rng.integers(n, size=p), np.arange(p)] = rng.uniform(0.5, 2, p)
    eta = X[:, :6] @ [1, -1, 0.8, -0.8, 1, -1]
    noisy = eta + rng.standard_normal(n)
    y = {
        "gaussian": noisy,
        "binomial": 1.0 * (noisy > 0),
        "poisson": 1.0 * rng.poisson(np.exp(eta / 2)),
        "negative_binomial": 1.0 * rng.poisson(np.exp(eta / 2) * rng.gamma(2, 0.5, n)),
    }.get(family, rng.gamma(2, np.exp(eta / 2)))
    status = {"status": 1.0 * (rng.random(n) < 0.7)} if family == "cox" else {}
    return sparse.csr_array(X), {"y": y, "family": family, **status}


def assert_same_fit(X, method, **given):
    held, copied = (wb.fit(matrix, method=method, **given) for matrix in (X, X.toarray()))
    assert len(copied.support)
    np.testing.assert_array_equal(held.support, copied.support)
    np.testing.assert_allclose(held.coef, copied.coef, atol=1e-5)
    new = {"offset": 0} if "offset" in given else {}
    expected = copied.predict(X[:20].toarray(), **new)
    np.testing.assert_allclose(held.predict(X[:20], **new), expected, rtol=1e-5, atol=1e-5)


def test_these_matrices_are_held_sparse():
    X, given = words(0)
    assert sparse.issparse(wb.Data(X, **given).matrix)
    assert not sparse.issparse(wb.Data(X[:, :20], **given).matrix)


@pytest.mark.parametrize(
    ("method", "family"),
    [
        *(("lasso", name) for name in ("gaussian", "binomial", "poisson", "cox", "gamma")),
        ("lasso(lam=0.05)", "negative_binomial"),
        ("elastic_net", "gaussian"),
        ("ridge(lam=[3, 1])", "gaussian"),
        ("ridge(lam=[3, 1], tune=bic)", "binomial"),
        ("scad", "gaussian"),
        ("adaptive_lasso", "gaussian"),
        ("relaxed_lasso", "gaussian"),
        ("lasso(positive=True)", "gaussian"),
        ("lasso(fit_intercept=False)", "binomial"),
        ("lasso(standardize=False, tune=bic)", "gaussian"),
        ("sis", "gaussian"),
        ("sis", "binomial"),
        ("isis", "gaussian"),
        ("forward", "gaussian"),
    ],
)
def test_a_tuned_fit_is_that_of_the_dense_copy(method, family):
    X, given = words(1, family=family)
    assert_same_fit(X, method, **given)


@pytest.mark.parametrize("name", ["sample_weights", "counts", "offset", "groups", "penalty_weights"])
def test_so_it_is_with_what_else_describes_the_rows_or_columns(name):
    X, given = words(2)
    length = X.shape[1] if name == "penalty_weights" else X.shape[0]
    values = np.random.default_rng(2).integers(0, 30 if name == "groups" else 3, length)
    assert_same_fit(X, "lasso", **given, **{name: values + 0.5 * (name == "penalty_weights")})


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_screening_gives_every_column_of_a_fold_its_dense_gain(family):
    X, given = words(9, family=family)
    weights = np.random.default_rng(9).integers(0, 3, X.shape[0])
    both = (wb.Data(matrix, **given, weights=weights) for matrix in (X, X.toarray()))
    held, copied = (deviance_gains(wb.prepare(data.folds(5)[0].train), np.arange(0)) for data in both)
    assert (copied == 0).any()
    np.testing.assert_allclose(held, copied, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_every_fit_of_a_path_is_stationary(seed):
    family, penalty = ("gaussian", "binomial", "poisson")[seed % 3], ("lasso", "elastic_net")[seed % 2]
    X, given = words(seed, *((300, 500), (900, 150))[seed // 3], family)
    path = wb.path(X, method=penalty, **given)
    assert path.converged.all()
    assert largest_violation(X.toarray(), given["y"], path, penalty, family) < 1e-6


def test_a_large_non_convex_path_is_stationary():
    X, given = words(3, 1_500, 3_000)
    path = wb.path(X, method="scad(lambda_ratio=0.15, n_lambdas=20)", **given)
    assert set(range(6)) < set(path.coefs[-1].nonzero()[0])
    assert largest_violation(X.toarray(), given["y"], path, "scad") < 1e-6


def test_every_format_gives_one_fit_and_is_left_as_it_was():
    X, given = words(4)
    X = X.ceil()
    cells = X.tocoo()
    # Each cell is stored as two halves, which SciPy adds up.
    halves = sparse.coo_array((np.tile(cells.data / 2, 2), np.tile(cells.coords, 2)), X.shape)
    frame = pd.DataFrame(X.toarray()).astype(pd.SparseDtype(float, 0))
    expected = wb.fit(X.toarray(), method="lasso(lam=0.2)", **given).coef
    for form in (X.tocsc(), sparse.csr_matrix(X), X.astype(np.int8), X.astype(np.float32), halves, frame):
        np.testing.assert_allclose(wb.fit(form, method="lasso(lam=0.2)", **given).coef, expected, atol=1e-6)
    assert halves.nnz == 2 * X.nnz
    assert X.data.flags.writeable


def test_empty_constant_and_distant_columns_are_treated_as_in_a_dense_matrix():
    X, given = words(5)
    cells = X.toarray()
    cells[:, 7], cells[:, 8], cells[:, 9] = 0, 3, cells[:, 9] + 1e6
    assert_same_fit(sparse.csr_array(cells), "lasso", **given)


@pytest.mark.parametrize("cell", [np.inf, np.nan])
def test_a_cell_that_is_no_number_is_named(cell):
    X, given = words(5)
    X.data[3] = cell
    with pytest.raises(UsageError, match=f"X has {cell} in row 0, column {X.indices[3]} "):
        wb.fit(X, method="lasso", **given)


@pytest.mark.parametrize(
    "method", ["lasso(n_lambdas=20, lambda_ratio=0.2)", "sis(keep=20, then=lasso(lam=0.02))"]
)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_no_dense_copy_is_made(method, family):
    rng = np.random.default_rng(6)
    X = sparse.random_array((4_000, 10_000), density=0.002, rng=rng, format="csr")
    signal, given = words(6, 4_000, 6, family)
    X = sparse.hstack([signal, X])
    # Compiling takes memory too.
    wb.fit(X, method=method, **given)
    tracemalloc.start()
    fit = wb.fit(X, method=method, **given)
    fit.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(range(6)) <= set(fit.support)
    assert peak < 0.125 * X.shape[0] * X.shape[1] * X.dtype.itemsize


def test_a_method_that_needs_a_dense_copy_declines_if_there_is_no_room(monkeypatch):
    X, given = words(7, 1_500, 1_000)
    monkeypatch.setattr(memory, "available", lambda: 10_000_000)
    with pytest.raises(NotApplicable, match=r"dense copy of 1,500 x 1,000 cells.*sis"):
        wb.fit(X, method="susie", **given)
    assert len(wb.fit(X, method="lasso(lam=0.2)", **given).support)


def test_the_selector_keeps_its_columns_sparse():
    X, given = words(8, family="binomial")
    held, copied = (
        Selector("lasso", family="binomial").fit(matrix, given["y"]) for matrix in (X, X.toarray())
    )
    assert sparse.issparse(held.transform(X))
    np.testing.assert_array_equal(held.transform(X).toarray(), copied.transform(X.toarray()))
    np.testing.assert_allclose(held.predict_proba(X), copied.predict_proba(X.toarray()), atol=1e-5)

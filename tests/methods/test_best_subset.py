"""Branch and bound against exhaustive search, and its limits."""

import _thread
import signal
import threading
from itertools import combinations

import numpy as np
import pytest
from methods.cases import base, correlated, draw
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard

import workbench as wb
from workbench_plugins.methods import best_subset, branch_and_bound

pytestmark = pytest.mark.filterwarnings("error")
KINDS = ["plain", "noise", "dense", "wide", "collinear", "nearly collinear", "dummies", "ties", "exact"]


def awkward(kind, rng):
    p = int(rng.integers(6, 12))
    n = int(rng.integers(5, p + 1)) if kind == "wide" else 16 if kind == "ties" else int(rng.integers(14, 60))
    X = rng.standard_normal((n, p)) + rng.choice([0, 1, 4]) * rng.standard_normal((n, 1))
    beta, noise = rng.standard_normal(p) * (rng.random(p) < 0.4), rng.standard_normal(n)
    if kind == "noise":
        beta[:] = 0
    elif kind == "dense":
        beta[:] = 3
    elif kind == "collinear":
        X[:, 0], X[:, 1], X[:, 2] = X[:, 3] - 2 * X[:, 4], 7.0, -3 * X[:, 5]
    elif kind == "nearly collinear":
        X[:, 0] = X[:, 3] + X[:, 4] + 1e-3 * (noise + rng.standard_normal(n))
    elif kind == "dummies":
        X[:, :6] = np.hstack([np.eye(3)[rng.permutation(n) % 3] for _ in range(2)])
    elif kind == "ties":
        X, noise, beta = hadamard(16)[:, 1 : p + 1] * 1.0, hadamard(16)[:, -1], rng.integers(-1, 3, p)
    elif kind == "exact":
        noise[:] = 0
    return X[:, (order := rng.permutation(p))], X[:, order] @ beta[order] + noise


def least_rss(X, y, weights, kept, size):
    """Over every subset of this size, by projecting on its singular vectors."""
    columns = np.array(
        [[*kept, *subset] for subset in combinations(np.delete(range(X.shape[1]), kept), size)]
    )
    design = np.column_stack([X, np.ones(len(y))]) * np.sqrt(weights)[:, None]
    with_intercept = np.c_[columns, np.full(len(columns), -1)].astype(int)
    _, values, vectors = np.linalg.svd(design.T[with_intercept], full_matrices=False)
    along = (vectors @ (y * np.sqrt(weights))) * (values > 1e-9)
    return weights @ y**2 - np.square(along).sum(axis=1).max()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_no_subset_fits_better(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    X, y = awkward(kind, rng)
    n, p = X.shape
    weights = rng.uniform(0.2, 2, n) * (np.arange(n) > 0) if seed % 2 else np.ones(n)
    kept = list(range(seed % 3))
    most = p if seed % 4 else int(rng.integers(1, p))
    options = {"sample_weights": weights, "penalty_weights": np.arange(p) >= len(kept)}
    path = wb.path(X, y, f"best_subset(max_size={most})", **options)
    rss = weights @ np.square(y[:, None] - path.linear_predictor(X))
    for size in range(min(most, p - len(kept)) + 1):
        row = min(size, len(path) - 1)
        assert np.count_nonzero(path.coefs[row, len(kept) :]) <= size
        assert rss[row] == pytest.approx(least_rss(X, y, weights, kept, size), abs=1e-9 * (weights @ y**2))
    rescaled = wb.path(X * rng.uniform(0.1, 10, p), 7 * y, f"best_subset(max_size={most})", **options)
    # Units do not break ties, except among subsets so large that every one of them fits exactly.
    settled = np.s_[: np.count_nonzero(weights) - 1 - len(kept), len(kept) :]
    assert_array_equal(rescaled.coefs[settled] != 0, path.coefs[settled] != 0)


def test_forty_columns_give_subsets_that_no_swap_improves():
    X, y = correlated(200, 40, 0)
    path = wb.path(X, y, "best_subset")
    assert path.sizes.tolist() == list(range(41))
    rss = np.square(y[:, None] - path.linear_predictor(X)).sum(axis=0)
    for size in range(1, 40):
        chosen = path.coefs[size].nonzero()[0]
        for leaving in range(0, size, 4):
            assert rss[size] <= least_rss(X, y, np.ones(200), np.delete(chosen, leaving), 1) * (1 + 1e-9)


def test_forty_equal_effects_of_an_orthonormal_design_are_ranked():
    data = draw("orthonormal(n=100, beta=repeat(3, 40))").train
    z = data.X.T @ data.y / 100
    rank = np.argsort(np.argsort(-np.abs(z)))
    assert_allclose(
        wb.path(data.X, data.y, "best_subset").coefs, z * (rank < np.arange(41)[:, None]), atol=1e-9
    )


def test_pausing_the_search_changes_nothing(monkeypatch):
    X, y = correlated(40, 16, 1)
    whole = wb.path(X, y, "best_subset")
    monkeypatch.setattr(branch_and_bound, "WORK_AT_ONCE", 1)
    assert_array_equal(wb.path(X, y, "best_subset").coefs, whole.coefs)


def hard():
    X = np.random.default_rng(0).standard_normal((2000, 40))
    return X, X.sum(axis=1) + np.cos(np.arange(2000))


def test_a_hard_search_gives_up_and_names_a_size_that_works(monkeypatch):
    monkeypatch.setattr(best_subset, "MOST_WORK", 5e8)
    with pytest.raises(wb.NotApplicable, match="too many subsets fit about equally well; try max_size=7"):
        wb.fit(*hard(), "best_subset")
    assert len(wb.path(*hard(), "best_subset(max_size=7)")) == 8


def test_a_hard_search_can_be_interrupted(monkeypatch, request):
    # A shell's background job ignores the signal, and the search would never end.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    wb.path(*hard(), "best_subset(max_size=2)")
    monkeypatch.setattr(best_subset, "MOST_WORK", np.inf)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        wb.path(*hard(), "best_subset")


@pytest.mark.parametrize(("n", "p", "size"), [(100, 41, 20), (100, 48, 14), (50, 60, 5), (25, 40, 7)])
def test_beyond_forty_columns_or_the_number_of_rows_the_size_is_limited(n, p, size):
    X, y = base(n, p)
    with pytest.raises(wb.NotApplicable, match=f"beyond max_size={size}$"):
        wb.fit(X, y, "best_subset")
    assert wb.fit(X, y, f"best_subset(max_size={size}, tune=ebic)").selected[:2] == [0, 1]


def test_too_many_columns_and_other_families_are_refused():
    with pytest.raises(wb.NotApplicable, match="at most 1000 columns"):
        wb.fit(*base(p=1001), "best_subset(size=1)")
    X, y = base()
    with pytest.raises(wb.NotApplicable, match="least squares, not for the binomial"):
        wb.fit(X, y > 0, "best_subset", family="binomial")

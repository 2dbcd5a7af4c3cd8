"""Columns of penalty weight 0 that fit y exactly, or separate its classes."""

import numpy as np
import pytest
from bridge import Bridge
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import workbench as wb

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WEIGHTS = np.repeat([0.0, 1.0], [9, 51])
ANY_FAMILY = [
    "ridge",
    "ridge(lam=0.1)",
    "ridge(standardize=False)",
    "lasso",
    "lasso(lam=1e-12)",
    "elastic_net",
    "scad",
    "mcp(tune=bic)",
    "hard_penalty",
    Bridge(),
    "adaptive_lasso(init=ridge)",
    "relaxed_lasso",
    "sis",
    "isis(then=ols)",
    "stability(pairs=2)",
]
LEAST_SQUARES = [
    "garrote(init=ridge)",
    "hard_threshold",
    "soft_threshold",
    "forward",
    "best_subset(max_size=2)",
]
OUTCOMES = {
    "separated": ("binomial", lambda eta: 1.0 * (eta > np.median(eta)), "separate the two classes"),
    "exact rates": ("poisson", lambda eta: np.exp(eta / 3), "fit y exactly"),
    "one count": ("poisson", lambda eta: 3.0 * (eta == eta.max()), "fit y exactly"),
    "exact": ("gaussian", lambda eta: eta + 1000, "fit y exactly"),
}


def design(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((40, 60))
    return X, X[:, :9] @ rng.standard_normal(9), rng


def about_kept(fit):
    return " ".join(notice for notice in fit.notices if notice.startswith("The kept columns"))


@pytest.mark.parametrize("outcome", OUTCOMES)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_nothing_enters_after_kept_columns_that_explain_everything(outcome, seed):
    family, make, notice = OUTCOMES[outcome]
    X, eta, _ = design(seed)
    y = make(eta)
    for method in ANY_FAMILY + (LEAST_SQUARES if family == "gaussian" else []):
        fit = wb.fit(X, y, method, family=family, penalty_weights=WEIGHTS)
        assert not fit.coef[9:].any(), method
        assert fit.converged, method
        assert notice in about_kept(fit), method
        assert_allclose(fit.predict(X), y, atol=1e-4)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_kept_columns_with_a_constant_outcome(family):
    fit = wb.fit(design(0)[0], np.zeros(40), "ridge", family=family, penalty_weights=WEIGHTS)
    assert not fit.selected
    assert fit.notices == ("The outcome is constant, so only the intercept is fitted.",)


@pytest.mark.parametrize("method", ["ridge", "lasso", "scad"])
def test_a_fold_that_the_kept_columns_separate(method):
    X, eta, _ = design(0)
    # One row twice, with both outcomes: only a fold without one of the two can be separated.
    X[1], y = X[0], 1.0 * (eta > 0)
    y[1] = 1 - y[0]
    options = {"family": "binomial", "penalty_weights": WEIGHTS}
    fit = wb.fit(X, y, method, folds=np.arange(40) % 5, **options)
    assert np.isfinite(fit.choice.score).all()
    assert "alone" not in about_kept(fit)
    without = wb.path(X, y, method, lambdas=fit.path.lambdas, sample_weights=np.arange(40) != 1, **options)
    assert not without.coefs[:, 9:].any()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_kept_columns_that_settle_only_some_rows_leave_the_rest_to_select(family):
    X, _, rng = design(0)
    y = 1.0 * (X[:, 20] > 0) if family == "binomial" else rng.poisson(np.exp(1 + X[:, 20]))
    X[:, 0], y[:8] = np.arange(40) < 8, 0
    fit = wb.fit(X, y, family=family, penalty_weights=np.arange(60) > 0)
    assert 20 in fit.selected
    assert "some outcomes with certainty" in about_kept(fit)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_dominant_kept_column_hides_no_other(family):
    X, _, rng = design(0)
    if family == "gaussian":
        y = 1e5 * X[:, 0] + X[:, 20] + 0.1 * rng.standard_normal(40)
    else:
        y = rng.poisson(np.exp(10 + 2 * X[:, 0] + 0.01 * X[:, 20]))
    fit = wb.fit(X, y, "lasso(tune=bic)", family=family, penalty_weights=np.arange(60) > 0)
    assert 20 in fit.selected
    assert not about_kept(fit)

"""Each method gives what its library gives when it is called directly."""

import abess
import numpy as np
import pytest
import sortedl1
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import workbench as wb
from workbench.testing import check

FOREST, BOOSTING = "random_forest(trees=5, tune=cv(2))", "boosting(max_trees=20, tune=cv(2))"
TRUE = [2, 7, 11]


def draw(family="gaussian", n=200, p=12):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    eta, options = X[:, TRUE] @ [1.0, -1.0, 0.8], {"family": family}
    if family == "cox":
        y, options["status"] = wb.family(family).sample_censored(eta, 0.3, rng)
    else:
        y = wb.family(family).sample(eta, rng)
    return X * np.geomspace(0.1, 10, p) + 3, y, options


@pytest.mark.parametrize("spec", ["abess(tune=cv(2))", "slope(tune=cv(2))", FOREST, BOOSTING])
def test_it_keeps_its_contract(spec):
    check(spec)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_abess_finds_the_true_variables_and_fits_them_without_a_penalty(family):
    X, y, options = draw(family)
    path = wb.path(X, y, "abess", **options)
    assert path.supports[3].nonzero()[0].tolist() == TRUE
    assert_allclose(path.coef(3)[TRUE], wb.fit(X[:, TRUE], y, "ols", **options).coef, rtol=1e-6)


def test_abess_finds_them_among_large_counts():
    X, y, options = draw("poisson", n=100, p=100)
    assert wb.path(X, 1000 * y, "abess(max_size=3)", **options).supports[3].nonzero()[0].tolist() == TRUE


def test_abess_is_the_librarys_on_wide_data():
    X, y, _ = draw(n=80, p=300)
    own = abess.LinearRegression(support_size=3).fit(X, y)
    path = wb.path(X, y, "abess(max_size=5)")
    assert path.sizes.tolist() == [0, 1, 2, 3, 4, 5]
    assert_allclose([path.intercepts[3], *path.coef(3)], [own.intercept_, *own.coef_], atol=1e-8)


def test_abess_takes_scattered_blocks_whole_beside_a_constant_column():
    X, y, _ = draw()
    X[:, 0] = 1
    assert wb.fit(X, y, "abess(tune=ebic)", blocks=[*range(11), 4]).selected == [2, 4, 7, 11]


@pytest.mark.parametrize(
    ("family", "loss"), [("gaussian", "quadratic"), ("binomial", "logistic"), ("poisson",) * 2]
)
def test_slope_is_the_librarys(family, loss):
    X, y, options = draw(family)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    own = sortedl1.Slope(loss=loss, tol=1e-6, max_iter=50).path(Z, y, alphas=np.geomspace(3, 0.02, 100))
    path = wb.path(X, y, "slope", lambdas=[0.02, 100], **options)
    assert_allclose(path.coef(0) * X.std(axis=0), own.coefs[:, 0, -1], atol=1e-2)
    assert (path.sizes[1], path.converged.all()) == (0, True)
    first, second = wb.path(X, y, "slope", **options).sizes[:2]
    assert first == 0 < second


def test_fused_coefficients_spend_one_degree_of_freedom():
    X, y, _ = draw()
    path = wb.path(X[:, [2, 2, 7]], y, "slope", lambdas=[0.01])
    assert (path.sizes[0], path.df[0]) == (3, 3)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_each_stop_of_boosting_is_the_model_with_that_many_trees(family):
    X, y, options = draw(family)
    path = wb.path(X, y, "boosting(max_trees=9, depth=2)", **options)
    settings = {"max_iter": 4, "max_depth": 2, "min_samples_leaf": 5, "max_bins": 64}
    if family == "binomial":
        own = HistGradientBoostingClassifier(**settings).fit(X, y).predict_proba(X)[:, 1]
    else:
        loss = "poisson" if family == "poisson" else "squared_error"
        own = HistGradientBoostingRegressor(loss=loss, **settings).fit(X, y).predict(X)
    assert_allclose(
        wb.family(family).mean(path.linear_predictor(X)[:, path.params["trees"] == 4].ravel()), own
    )


def test_trees_beat_the_lasso_on_a_curved_truth_and_are_not_scored_on_selection():
    def bowl(rng):
        X = rng.standard_normal((150, 4))
        return X, 2 * X[:, 0] ** 2 + X[:, 0] + 0.3 * rng.standard_normal(150), np.array([1.0, 0, 0, 0])

    methods = ["lasso", FOREST, BOOSTING, "random_forest(trees=5, refit=True, tune=cv(2))"]
    results = wb.compare(methods, bowl, ["test_mse", "fdr", "ranking_auc"], reps=2, workers=0)
    lasso, forest, boosting, refit = (
        results.frame.filter(method=method).pivot("metric", index="rep", values="value") for method in methods
    )
    assert max(forest["test_mse"].max(), boosting["test_mse"].max()) < lasso["test_mse"].min() / 2
    assert refit["test_mse"].min() > 2 * forest["test_mse"].max()
    assert [each["fdr"].null_count() for each in (lasso, forest, boosting, refit)] == [0, 2, 2, 0]
    assert forest["ranking_auc"].to_list() == [1, 1]

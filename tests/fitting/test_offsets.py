"""An offset is a known term of the linear predictor, in every family and at every stage of a fit."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from optimality import FORMULAS, MEANS, VARIANCES
from sklearn.linear_model import LinearRegression

import workbench as wb
from workbench import specs

GLMS = {"gaussian": sm.families.Gaussian, "binomial": sm.families.Binomial, "poisson": sm.families.Poisson}


def draw(family, n=90, p=5):
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, p)) + 1
    # It follows the last column, which has no effect of its own.
    offset = X[:, -1] + rng.standard_normal(n) / 2
    return X, specs.one("family", family).sample(X[:, 0] - X[:, 1] + offset - 1, rng), offset


@pytest.mark.parametrize("family", GLMS)
@pytest.mark.parametrize("method", ["ols", "lasso(lam=0)", "ridge(lam=0)", "scad(lam=0)", "mean_only"])
def test_unpenalised_fits_agree_with_statsmodels(family, method):
    X, y, offset = draw(family)
    design = sm.add_constant(X)[:, : 1 if method == "mean_only" else None]
    expected = sm.GLM(y, design, GLMS[family](), offset=offset).fit(tol=1e-13)
    fit = wb.fit(X, y, method, family=family, offset=offset)
    assert_allclose(fit.predict(X, offset), expected.fittedvalues, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
@pytest.mark.parametrize(("n", "p"), [(90, 5), (50, 200)])
def test_paths_start_at_the_empty_model_and_are_stationary(family, penalty, n, p):
    X, y, offset = draw(family, n, p)
    path = wb.path(X, y, f"{penalty}(n_lambdas=15, lambda_ratio=0.2)", family=family, offset=offset)
    Z, mean = (X - X.mean(axis=0)) / X.std(axis=0), MEANS[family](path.linear_predictor(X).T + offset)
    g, v = (y - mean) @ Z / n, VARIANCES[family](mean) @ Z**2 / n
    slope = FORMULAS[penalty][1](v * np.abs(path.coefs) * X.std(axis=0), path.lambdas[:, None])
    left = np.where(path.coefs == 0, np.abs(g) - slope, np.abs(g - np.sign(path.coefs) * slope))
    assert max(left.max(), np.abs((y - mean).mean(axis=1)).max()) < 2e-7 * path.lambdas[0]
    assert_allclose(path.lambdas[0], np.abs(g[0]).max())
    assert path.sizes[0] == 0 < path.sizes[1]


@pytest.mark.parametrize(
    "method",
    [
        *(
            "lasso",
            "scad(tune=bic)",
            "ridge",
            "adaptive_lasso",
            "relaxed_lasso",
            "sis(keep=3)",
            "isis(keep=3)",
        ),
        *(
            "forward",
            "best_subset",
            "garrote",
            "hard_threshold",
            "stability(pairs=3)",
            "mcp(solver=lqa, lam=0.2)",
        ),
    ],
)
def test_least_squares_fits_y_less_the_offset(method):
    X, y, offset = draw("gaussian")
    fit, expected = wb.fit(X, y, method, offset=offset), wb.fit(X, y - offset, method)
    assert_allclose([fit.intercept, *fit.coef], [expected.intercept, *expected.coef], atol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(90, 5), (60, 200)])
def test_folds_are_fitted_and_scored_with_their_own_offsets(n, p):
    X, y, offset = draw("poisson", n, p)
    folds, lambdas, total = np.arange(n) % 3, [2, 0.7, 0.3], 0
    for test in folds == np.arange(3)[:, None]:
        path = wb.path(X[~test], y[~test], family="poisson", offset=offset[~test], lambdas=lambdas)
        means = np.exp(path.linear_predictor(X[test]).T + offset[test])
        total += np.array([GLMS["poisson"]().deviance(y[test], mean) for mean in means])
    fit = wb.fit(X, y, family="poisson", offset=offset, lambdas=lambdas, folds=folds)
    assert_allclose(fit.tuning["score"], total / n, rtol=1e-5)


def test_screening_ranks_given_the_offset():
    X, y, offset = draw("poisson", 200, 30)
    alone = [sm.GLM(y, sm.add_constant(x), GLMS["poisson"](), offset=offset).fit().deviance for x in X.T]
    fit = wb.fit(X, y, "sis(keep=6, then=ols)", family="poisson", offset=offset)
    assert fit.selected == sorted(np.argsort(alone)[:6])


def test_equal_counts_over_unequal_exposures_are_not_a_constant_outcome():
    X, _, offset = draw("poisson")
    assert wb.fit(X, np.full(90, 5), family="poisson", offset=offset).coef[-1] < -0.5
    for family, y in [("poisson", np.zeros(90)), ("binomial", np.ones(90)), ("poisson", 3 * np.exp(offset))]:
        fit = wb.fit(X, y, family=family, offset=offset)
        assert not fit.selected
        assert "constant, given the offset" in fit.notices[0]
        assert_allclose(fit.predict(X, offset), y, atol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_metrics_use_the_offset_of_the_test_rows(family):
    X, y, offset = draw(family)
    fit = wb.fit(X, y, "ols", family=family, offset=offset)
    data = wb.Data(X, y, family=fit.family, offset=offset)
    replicate, mean = wb.Replicate(data, draw_test=lambda: data), fit.predict(X, offset)
    squared = "brier" if family == "binomial" else "test_mse"
    expected = {"deviance": GLMS[family]().deviance(y, mean) / 90, squared: np.mean((y - mean) ** 2)}
    for metric, value in expected.items():
        assert_allclose(specs.one("metric", metric).score(fit, replicate), value)


def test_prediction_needs_an_offset_exactly_if_the_fit_had_one():
    X, y, offset = draw("poisson")
    fit = wb.fit(X, y, "ols", family="poisson", offset=offset)
    assert_allclose(fit.predict(X, offset=0) * np.exp(offset), fit.predict(X, offset))
    with pytest.raises(wb.UsageError, match="give offset="):
        fit.predict(X)
    with pytest.raises(wb.UsageError, match="without an offset"):
        wb.fit(X, y, "ols").predict(X, offset)


def test_functions_and_estimators_get_it_or_are_refused():
    X, y, offset = draw("gaussian")

    def slopes(X, y, offset):
        return LinearRegression().fit(X, y - offset).coef_

    assert_allclose(*(wb.fit(X, y, method, offset=offset).predict(X, 0) for method in (slopes, "ols")))
    for method in (LinearRegression(), lambda X, y: np.zeros(5)):
        with pytest.raises(wb.NotApplicable, match="an offset"):
            wb.fit(X, y, method, offset=offset)

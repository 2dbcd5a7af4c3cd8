import math

import numpy as np
import polars as pl
import pytest
from methods.cases import base, correlated, draw, fit_on
from numpy.testing import assert_allclose

import workbench as wb
from workbench_plugins.methods.adaptive_lasso import AdaptiveLasso

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("weighted", [False, True])
def test_cv_is_the_held_out_deviance_of_separate_fits(family, weighted):
    data = draw(f"linear(n=50, beta=[0.8, -0.5, 0, 0], family={family})").train
    X, y, folds = data.X, data.y, np.arange(50) % 4
    weights = np.random.default_rng(0).uniform(0.2, 3, 50) if weighted else np.ones(50)
    options = {"family": family, "folds": folds, "sample_weights": weights if weighted else None}
    fit = wb.fit(X, y, "lasso(n_lambdas=30)", **options)
    means, sizes = [], []
    for test in folds == np.arange(4)[:, None]:
        path = wb.path(
            X[~test], y[~test], family=family, lambdas=fit.path.lambdas, sample_weights=weights[~test]
        )
        losses = data.family.deviance(y[test, None], path.linear_predictor(X[test]))
        means.append(np.average(losses, axis=0, weights=weights[test]))
        sizes.append(weights[test].sum())
    score = np.average(means, axis=0, weights=sizes)
    se = np.sqrt(np.average((means - score) ** 2, axis=0, weights=sizes) / 3)
    assert_allclose(fit.tuning["score"], score, rtol=1e-5)
    assert_allclose(fit.tuning["se"], se, rtol=1e-4)
    best = score.argmin()
    assert fit.lam == fit.path.lambdas[best]
    cautious = wb.fit(X, y, "lasso(n_lambdas=30, tune=cv(rule=one_se))", **options)
    assert cautious.lam == fit.path.lambdas[score <= score[best] + se[best]].max() > fit.lam


def test_one_se_stays_on_the_best_branch():
    X, y = correlated(60, 10, 0)
    best, cautious = (wb.fit(X, y, f"relaxed_lasso(tune=cv(rule={rule}))") for rule in ("min", "one_se"))
    curve = best.tuning.row(best.choice.index, named=True)
    close = best.tuning.filter(pl.col("score") <= curve["score"] + curve["se"])
    assert cautious.params["gamma"] == best.params["gamma"] != close["gamma"][0]
    assert cautious.lam == close.filter(gamma=curve["gamma"])["lam"].max()


def test_an_error_in_one_fold_fails_the_fit():
    def fragile(X, y):
        if len(y) < 30:
            raise RuntimeError("too few")
        return np.ones(4)

    method = AdaptiveLasso(init=fragile)
    assert wb.path(*base(), method).coefs.any()
    with pytest.raises(RuntimeError, match="too few"):
        wb.fit(*base(), method)


@pytest.mark.parametrize("n", [40, 9000])
def test_criteria_follow_their_formulas(n):
    X, y = correlated(n, 12, 0)
    path = wb.path(X, y, "lasso(n_lambdas=20)")
    rss, k = np.sum((y[:, None] - path.linear_predictor(X)) ** 2, axis=0), path.sizes
    misfit, subsets = n * np.log(rss / n), np.log([math.comb(12, size) for size in k])
    for tuner, score in {
        "aic": misfit + 2 * (k + 1),
        "bic": misfit + (k + 1) * np.log(n),
        "ebic": misfit + (k + 1) * np.log(n) + 2 * subsets,
        "ebic(gamma=0.5)": misfit + (k + 1) * np.log(n) + subsets,
        "gcv": rss / n / (1 - (k + 1) / n) ** 2,
    }.items():
        fit = wb.fit(X, y, f"lasso(n_lambdas=20, tune={tuner})")
        assert_allclose(fit.choice.score, score)
        assert fit.choice.index == score.argmin()


def test_effective_df_is_fan_and_lis_trace():
    X, y = correlated(40, 6, 0)
    fit = wb.fit(X, y, "lasso(tune=gcv(df=effective))")
    Z, b = ((X - X.mean(axis=0)) / X.std(axis=0))[:, fit.support], (fit.coef * X.std(axis=0))[fit.support]
    e = np.trace(Z @ np.linalg.solve(Z.T @ Z + 40 * np.diag(fit.lam / np.abs(b)), Z.T))
    assert fit.choice.score.min() == pytest.approx(
        np.mean((y - fit.predict(X)) ** 2) / (1 - (e + 1) / 40) ** 2
    )


def test_other_families_use_the_deviance_itself():
    data = draw("linear(n=80, beta=[1, 0, 0], family=binomial)").train
    fit = wb.fit(data.X, data.y, "lasso(tune=aic)", family="binomial")
    chance = np.where(data.y, fit.predict(data.X), 1 - fit.predict(data.X))
    assert fit.choice.score.min() == pytest.approx(-2 * np.log(chance).sum() + 2 * (len(fit.selected) + 1))


def test_ebic_counts_the_columns_before_screening():
    X, y = base(n=50, p=500)
    bic, ebic = (wb.fit(X, y, f"sis(then=lasso, tune={tuner})") for tuner in ("bic", "ebic"))
    subsets = [math.log(math.comb(500, size)) for size in ebic.path.sizes]
    assert_allclose(ebic.choice.score - bic.choice.score, 2 * np.array(subsets), atol=1e-9)


@pytest.mark.parametrize("tuner", ["aic", "bic", "ebic", "gcv"])
def test_rows_of_weight_zero_count_for_nothing(tuner):
    X, y = correlated(40, 6, 0)
    weighted = wb.fit(X, y, f"lasso(tune={tuner})", sample_weights=7.0 * (np.arange(40) < 25))
    assert_allclose(weighted.choice.score, wb.fit(X[:25], y[:25], f"lasso(tune={tuner})").choice.score)


def test_the_cap_is_reported_and_spares_ridge_and_tall_data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 40))
    y = X @ 0.75 ** np.arange(40)
    capped = wb.fit(X, y, "forward(max_size=15, tune=aic)")
    assert (len(capped.selected), capped.choice.at_cap) == (9, True)
    assert np.isfinite(wb.fit(X, y, "ridge(tune=gcv)").choice.score).all()
    tall = wb.fit(X[:, :14], X[:, :14].sum(axis=1), "forward(tune=aic)")
    assert (len(tall.selected), tall.choice.at_cap) == (14, False)


def test_validation_scores_the_validation_rows():
    replicate = draw("linear(n=30, sigma=3, rho=0.5)")
    fit, held_out = fit_on(replicate, "lasso(tune=validation)"), replicate.validation
    errors = np.mean((held_out.y[:, None] - fit.path.linear_predictor(held_out.X)) ** 2, axis=0)
    assert held_out.n == 30
    assert_allclose(fit.choice.score, errors)
    assert fit.choice.index == errors.argmin()
    with pytest.raises(wb.NotApplicable, match="validation set"):
        wb.fit(*base(), "lasso(tune=validation)")


@pytest.mark.parametrize("method", ["lasso", "sis"])
def test_oracle_tuning_takes_the_closest_candidate(method):
    replicate = draw("linear(n=30, p=20, sigma=2, rho=0.7)")
    beta, sigma = replicate.truth.beta, 0.7 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
    for target, loss in {
        "model_error": lambda b: (b - beta) @ sigma @ (b - beta),
        "l2_error": lambda b: np.linalg.norm(b - beta),
        "selection": lambda b: np.sum((b != 0) != (beta != 0)),
    }.items():
        fit = fit_on(replicate, f"{method}(tune=oracle_tuned(target={target}))")
        assert loss(fit.coef) == pytest.approx(min(map(loss, fit.path.coefs)))


def test_the_deviance_breaks_ties_in_another_score():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 5))
    y = (np.arange(60) % 2).astype(float)
    X[:, 0] += 8 * y
    fit = wb.fit(X, y, "lasso(tune=cv(score=auc))", family="binomial")
    assert np.isclose(fit.choice.score, -1).sum() > 20
    assert np.abs(fit.predict(X) - y).mean() < 0.05

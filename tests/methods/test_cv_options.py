"""``cv(score=...)`` and ``cv(repeats=...)``."""

import numpy as np
import pytest
from methods.cases import draw
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import workbench as wb
from workbench import specs
from workbench_plugins.tuners.cv import CV

pytestmark = pytest.mark.filterwarnings("error")


def rows(family="gaussian"):
    data = draw(f"linear(n=60, beta=[1, -0.7, 0, 0], family={family})").train
    return data.X, data.y


def lasso(tuner):
    return f"lasso(n_lambdas=12, lambda_ratio=0.02, tune={tuner})"


def test_the_auc_is_that_of_separate_fits_in_the_folds_with_both_classes():
    X, y = rows("binomial")
    folds, weights = np.arange(60) % 3, np.random.default_rng(0).uniform(0.5, 2, 60)
    folds[np.flatnonzero(y)[:4]] = 3
    options = {"family": "binomial", "folds": folds, "sample_weights": weights}
    fit = wb.fit(X, y, lasso("cv(score=auc)"), **options)
    areas, sizes = [], []
    for test in folds == np.arange(3)[:, None]:
        path = wb.path(
            X[~test], y[~test], family="binomial", lambdas=fit.path.lambdas, sample_weights=weights[~test]
        )
        etas = path.linear_predictor(X[test]).T
        areas.append([roc_auc_score(y[test], eta, sample_weight=weights[test]) for eta in etas])
        sizes.append(weights[test].sum())
    mean = np.average(areas, axis=0, weights=sizes)
    se = np.sqrt(np.average((areas - mean) ** 2, axis=0, weights=sizes) / 2)
    assert_allclose(fit.tuning["score"], mean)
    assert_allclose(fit.tuning["se"], se, atol=1e-12)
    assert fit.lam == fit.path.lambdas[mean > mean.max() - 1e-12].max()
    cautious = wb.fit(X, y, lasso("cv(score=auc, rule=one_se)"), **options)
    assert cautious.lam == fit.path.lambdas[mean >= mean.max() - se[fit.choice.index]].max()


@pytest.mark.parametrize(
    "method", ["lasso(n_lambdas=10)", "adaptive_lasso(init=lasso(n_lambdas=5), n_lambdas=5)"]
)
def test_the_deviance_as_a_metric_gives_the_default_curve_with_gaps_and_first_stages(method):
    X, y = rows()
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    curves = [
        specs.resolve("method", method, tune=specs.one("tuner", tuner))[0]
        .component.fit(wb.Data(X, y, missing=True), np.random.default_rng(0))
        .tuning
        for tuner in ("cv(folds=3)", "cv(folds=3, score=deviance)")
    ]
    assert_allclose(*(curve.to_numpy() for curve in curves))


def test_a_function_as_the_score():
    def absolute_error(fit, X_test, y_test):
        return np.abs(y_test - fit.predict(X_test)).mean()

    with pytest.raises(ValueError, match="better"):
        CV(score=specs.one("metric", absolute_error))
    absolute_error.better = "lower"
    X, y = rows()
    folds = np.arange(60) % 2
    fit = wb.fit(
        X, y, wb.Penalized(specs.one("penalty", "lasso"), tune=CV(score=absolute_error)), folds=folds
    )
    errors = [
        absolute_error(wb.fit(X[folds != k], y[folds != k], lambdas=[fit.lam]), X[folds == k], y[folds == k])
        for k in (0, 1)
    ]
    assert fit.tuning["score"].min() == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    ("tuner", "family", "message"),
    [
        ("cv(score=rpe)", "gaussian", "held-out rows"),
        ("cv(score=model_size)", "gaussian", "held-out rows"),
        ("cv(score=auc)", "gaussian", "not for the gaussian family"),
        ("cv(score=auc, folds=60)", "binomial", "try fewer folds"),
        ("cv(repeats=0)", "gaussian", ">= 1"),
    ],
)
def test_refusals(tuner, family, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.fit(*rows(family), lasso(tuner), family=family)


def test_repeats_average_the_curves_and_keep_the_error_of_one():
    X, y = rows("binomial")
    groups = np.arange(60) // 2
    data = wb.Data(X, y, family=wb.fit(X, y, "ols", family="binomial").family, groups=groups, seed=1)
    singles = []
    for repeat in range(3):
        numbers = np.empty(60, dtype=int)
        for number, fold in enumerate(data.folds(5, repeat)):
            numbers[fold.test] = number
        assert (numbers[::2] == numbers[1::2]).all()
        singles.append(wb.fit(X, y, lasso("cv"), family="binomial", folds=numbers).tuning)
    once, thrice = (
        wb.fit(X, y, lasso(f"cv(folds=5, repeats={count})"), family="binomial", groups=groups).tuning
        for count in (1, 3)
    )
    assert_allclose(once["score"], singles[0]["score"])
    assert len({curve["score"][-1] for curve in singles}) == 3
    assert_allclose(thrice["score"], np.mean([curve["score"] for curve in singles], axis=0))
    assert_allclose(thrice["se"] ** 2, np.mean([curve["se"] ** 2 for curve in singles], axis=0))


@pytest.mark.parametrize("options", [{"folds": np.arange(60) % 4}, {"time": np.arange(60)}])
def test_folds_that_cannot_be_drawn_again_are_used_once(options):
    once, again = (wb.fit(*rows(), lasso(tuner), **options) for tuner in ("cv", "cv(repeats=3)"))
    assert once.tuning.equals(again.tuning)

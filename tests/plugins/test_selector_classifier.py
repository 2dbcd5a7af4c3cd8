"""A yes/no Selector as a scikit-learn classifier, and any Selector under metadata routing."""

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import workbench as wb
from workbench.sklearn import Selector

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 5))
Y = 1.0 * (4 * X[:, 0] - 2 * X[:, 1] + RNG.logistic(size=90) > 0)
TEXT = np.where(Y, "sick", "healthy")


def classifier(method="lasso(tune=bic)", **others):
    return Selector(method, family="binomial", **others)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_estimator_checks():
    check_estimator(classifier("lasso(n_lambdas=10, lambda_ratio=0.05, tune=cv(folds=3))"))


@pytest.mark.parametrize("y", [TEXT, pl.Series(TEXT, dtype=pl.Categorical), Y > 0, 2 * Y - 1, Y + 1])
def test_any_two_labels_give_the_fit_of_0_and_1(y):
    model, fit = classifier().fit(X, y), wb.fit(X, Y, "lasso(tune=bic)", family="binomial")
    chance, labels = fit.predict(X), np.asarray(y)
    assert model.classes_.tolist() == [labels[Y == 0][0], labels[Y == 1][0]]
    assert_array_equal(model.predict_proba(X), np.column_stack([1 - chance, chance]))
    assert_array_equal(model.decision_function(X), fit.linear_predictor(X))
    assert_array_equal(model.predict(X) == model.classes_[1], chance > 0.5)
    assert model.score(X, y) == np.mean((chance > 0.5) == Y)


def test_its_family_decides_what_it_is():
    model = classifier().fit(X, Y)
    assert is_classifier(model)
    assert is_classifier(Selector(family=wb.family("binomial")))
    assert is_regressor(model.set_params(family="poisson").fit(X, Y))
    assert not any(hasattr(model, name) for name in ("classes_", "predict_proba", "decision_function"))
    with pytest.raises(wb.UsageError, match="Did you mean 'binomial'"):
        Selector(family="binomal").fit(X, Y)
    for y, found in ((np.ones(90), "one class"), (np.arange(90) % 3, "3 classes")):
        with pytest.raises(wb.UsageError, match=found):
            classifier().fit(X, y)


def test_it_is_scored_searched_and_calibrated_with_text_labels():
    expected = [
        roc_auc_score(Y[test], wb.fit(X[train], Y[train], lambdas=0.05, family="binomial").predict(X[test]))
        for train, test in StratifiedKFold(3).split(X, Y)
    ]
    assert_allclose(
        cross_val_score(classifier("lasso", lam=0.05), X, TEXT, cv=3, scoring="roc_auc"), expected
    )
    search = GridSearchCV(classifier("lasso"), {"lam": [9, 0.05]}, cv=3, scoring="neg_log_loss").fit(X, TEXT)
    assert search.best_params_ == {"lam": 0.05}
    calibrated = CalibratedClassifierCV(classifier(), cv=3).fit(X, TEXT)
    assert roc_auc_score(Y, calibrated.predict_proba(X)[:, 1]) > 0.8


def test_a_number_of_folds_keeps_both_classes_in_each():
    shares = []

    def spy(X, y, family, folds):
        shares.extend(y[folds == fold].mean() for fold in range(3))
        return 0.0, np.zeros(5)

    classifier(spy, cv=3).fit(X, np.arange(90) < 30)
    assert_allclose(shares, 1 / 3)


@pytest.mark.parametrize("is_last", [True, False])
def test_weights_and_groups_are_routed_through_a_pipeline(is_last):
    weights, groups = RNG.uniform(0.2, 3, 90), np.arange(90) // 5
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [StandardScaler(), classifier("lasso", cv=3), *([] if is_last else [LogisticRegression()])]
        scorer = get_scorer("accuracy").set_score_request(sample_weight=True)
        pipeline = make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))
        given = {"sample_weight": weights, "groups": groups}
        found = cross_validate(
            pipeline, X, TEXT, cv=GroupKFold(2), params=given, scoring=scorer, return_estimator=True
        )
    splits = GroupKFold(2).split(X, Y, groups)
    for model, score, (train, test) in zip(found["estimator"], found["test_score"], splits, strict=True):
        scaled = model[0].transform(X[train])
        alone = classifier("lasso", cv=3).fit(scaled, Y[train], weights[train], groups[train])
        assert_array_equal(model[1].fit_.choice.score, alone.fit_.choice.score)
        assert score == pytest.approx(np.average(model.predict(X[test]) == TEXT[test], weights=weights[test]))

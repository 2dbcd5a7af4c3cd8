import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as lm
from sklearn.base import BaseEstimator, clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import workbench as wb
from workbench import specs
from workbench.errors import ContractError
from workbench.sklearn import Selector


@pytest.mark.parametrize(
    ("estimator", "size"),
    [
        (lm.LassoCV(cv=3, alphas=10), None),
        (make_pipeline(StandardScaler(copy=False), lm.Lasso(0.5)), 3),
        (make_pipeline(MinMaxScaler(), "passthrough", SelectKBest(f_regression, k=2), lm.Ridge()), 2),
        (make_pipeline(PCA(6), lm.Lasso(0.1)), 6),
        (GridSearchCV(make_pipeline(StandardScaler(), lm.Lasso()), {"lasso__alpha": [0.5, 9]}, cv=2), 3),
        (RFE(lm.LinearRegression(), n_features_to_select=2), 2),
        (PLSRegression(2), 6),
    ],
    ids=lambda value: type(value).__name__,
)
def test_coefficients_reproduce_the_estimator_on_new_rows(xy, estimator, size):
    fit = wb.fit(*xy, estimator)
    new = np.random.default_rng(0).standard_normal((9, 6))
    own = clone(estimator).fit(xy[0].copy(), xy[1])
    assert_allclose(fit.predict(new), own.predict(new.copy()), atol=1e-8)
    assert size in (None, len(fit.selected))


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(PolynomialFeatures(), lm.Ridge()),
        make_pipeline(QuantileTransformer(n_quantiles=9), lm.Ridge()),
        lm.TweedieRegressor(link="log", solver="newton-cholesky"),
        RandomForestRegressor(5, random_state=0),
        HistGradientBoostingRegressor(max_iter=5),
        make_pipeline(PCA(3), KNeighborsRegressor()),
        make_pipeline(SelectKBest(f_regression, k=3), KNeighborsRegressor()),
    ],
    ids=["polynomial", "quantiles", "log link", "forest", "boosting", "components", "screened"],
)
def test_a_model_that_is_not_linear_predicts_for_itself(xy, estimator):
    fit, new = wb.fit(*xy, estimator), xy[0][::-1] + 0.1
    assert not fit.is_linear
    assert_allclose(fit.predict(new), clone(estimator).fit(*xy).predict(new))


def test_certain_predictions_are_moved_just_inside_the_familys_range(xy):
    X, y = xy[0], (xy[1] > np.median(xy[1])).astype(float)
    forest = RandomForestClassifier(5, random_state=0)
    own = clone(forest).fit(X, y).predict_proba(X)[:, 1]
    assert {0, 1} < set(own)
    assert_allclose(wb.fit(X, y, forest, family="binomial").predict(X), own.clip(0.0005, 0.9995))
    own = lm.Ridge().fit(X, y).predict(X)
    assert own.min() < 0
    assert_allclose(wb.fit(X, y, lm.Ridge(), family="poisson").predict(X), np.where(own > 0, own, 0.0005))


def test_margins_are_not_taken_for_log_odds(xy):
    with pytest.raises(ContractError, match="predict_proba"):
        wb.fit(xy[0], xy[1] > np.median(xy[1]), SVC(), family="binomial")


def test_a_convergence_warning_marks_the_fit(xy, recwarn):
    assert wb.fit(*xy, lm.Lasso(0.01)).converged
    assert not wb.fit(*xy, lm.Lasso(0.01, max_iter=1)).converged
    assert not recwarn.list


def test_families(xy):
    X, y = xy[0], (xy[1] > np.median(xy[1])).astype(float)
    expected = lm.LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(wb.fit(X, y, lm.LogisticRegression(), family="binomial").predict(X), expected)
    expected = lm.PoissonRegressor().fit(X, y).predict(X)
    assert_allclose(wb.fit(X, y, lm.PoissonRegressor(), family="poisson").predict(X), expected)
    for estimator, family in (
        (lm.Ridge(), "binomial"),
        (lm.LogisticRegression(), "gaussian"),
    ):
        with pytest.raises(wb.NotApplicable, match=family):
            wb.fit(X, y, estimator, family=family)


def test_weights_are_honoured_or_refused(xy):
    weights = np.arange(50.0)
    ours = wb.fit(*xy, "lasso(lam=0.3)", sample_weights=weights)
    theirs = wb.fit(*xy, make_pipeline(StandardScaler(), lm.Lasso(0.3, tol=1e-12)), sample_weights=weights)
    assert_allclose(theirs.coef, ours.coef, atol=1e-6)
    with pytest.raises(wb.NotApplicable, match="weighted rows"):
        wb.fit(*xy, lm.Lars(), sample_weights=weights)
    with pytest.raises(wb.NotApplicable, match="kept"):
        wb.fit(*xy, lm.Lasso(), penalty_weights=np.arange(6))


class Spy(BaseEstimator):
    def __init__(self, cv=None):
        self.cv = cv

    def fit(self, X, y):
        groups = np.arange(len(y)) // 5
        self.coef_ = np.full(
            6, sum(not np.isin(groups[test], groups[train]).any() for train, test in self.cv)
        )


class Counted(Spy):
    def __init__(self, cv=1):
        self.cv = cv


def test_inner_folds_keep_groups_whole(xy):
    assert wb.fit(*xy, Spy(cv=3), groups=np.arange(50) // 5).coef[0] == 3
    with pytest.raises(wb.NotApplicable, match="takes no splits"):
        wb.fit(*xy, Counted(cv=3), groups=np.arange(50) // 5)


def test_identity_is_the_settings_and_not_an_earlier_fit(xy):
    def identity(estimator):
        return specs.identity(specs.one("method", estimator))

    assert identity(lm.Lasso().fit(*xy)) == identity(lm.Lasso(alpha=1.0)) == identity(lm.Lasso)
    assert identity(make_pipeline(lm.Lasso())) != identity(make_pipeline(lm.Lasso(0.5)))
    first, second = (wb.fit(*xy, lm.Lasso(selection="random", tol=0.1)).coef for _ in range(2))
    assert_array_equal(first, second)


@pytest.mark.filterwarnings("ignore")
def test_selector_passes_the_estimator_checks():
    check_estimator(Selector("scad"))


def test_selector_is_the_method(xy):
    frame = pd.DataFrame(xy[0], columns=list("abcdef"))
    model, fit = (
        Selector("scad", cv=KFold(5)).fit(frame, xy[1]),
        wb.fit(frame, xy[1], "scad", folds=np.arange(50) // 10),
    )
    assert_array_equal(model.predict(frame), fit.predict(frame))
    assert model.get_feature_names_out().tolist() == model.fit_.selected == fit.selected
    assert_array_equal(model.transform(frame), frame[fit.selected])
    with pytest.raises(wb.UsageError, match="each row once"):
        Selector(cv=TimeSeriesSplit()).fit(*xy)


def test_selector_in_a_pipeline_and_a_search(xy):
    pipeline = make_pipeline(Selector(), lm.LinearRegression())
    search = GridSearchCV(
        pipeline, {"selector__lam": [2.0, 0.4], "selector__method": ["lasso", "scad"]}, cv=3
    )
    selector = search.fit(*xy).best_estimator_[0]
    assert (selector.lam_, selector.get_support(indices=True).tolist()) == (0.4, [0, 1, 4])


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "workbench.sklearn")
    with pytest.raises(ImportError, match="pip install scikit-learn"):
        importlib.import_module("workbench.sklearn")

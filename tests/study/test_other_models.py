"""Studies outside the textbook's model: a centred linear truth, and methods shaped like the built-ins."""

import gc
import pickle
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold
from statsmodels.duration.hazard_regression import PHReg
from study.helpers import run

import workbench as wb
from workbench import specs
from workbench.sklearn import Selector
from workbench_plugins.metrics.ranking import RankingAUC

BETA = np.array([1.0, -1.0, 0.5, 0, 0, 0])


def with_intercept(rng):
    X = rng.standard_normal((200, 6))
    return X, 5 + X @ BETA + rng.standard_normal(200), BETA, 1.0, np.eye(6)


def genotypes(rng):
    X = rng.binomial(2, 0.4, (200, 6))
    return X, X @ BETA + rng.standard_normal(200), BETA, 1.0, 0.48 * np.eye(6)


def with_interaction(rng):
    X = rng.standard_normal((200, 6))
    return X, X @ BETA + 2 * X[:, 0] * X[:, 1] + rng.standard_normal(200), BETA, 1.0, np.eye(6)


def by_hand(coef, intercept, X_test, y_test):
    return np.mean((y_test - intercept - X_test @ coef) ** 2)


def variance(y_test):
    return y_test.var()


def scores(records):
    return records.scores.collect().pivot("metric", index=["method", "rep"], values="value")


@pytest.mark.parametrize(("draw", "least"), [(with_intercept, 1), (genotypes, 1), (with_interaction, 5)])
def test_prediction_errors_come_from_test_rows_unless_the_generator_vouches(draw, least):
    found = scores(run(data=[draw], metrics=["test_mse", "deviance", "pve", by_hand, variance], reps=30))
    np.testing.assert_allclose(found["test_mse"], found["by_hand"])
    np.testing.assert_allclose(found["deviance"], found["by_hand"])
    np.testing.assert_allclose(found["pve"], 1 - found["by_hand"] / found["variance"])
    assert found["test_mse"].mean() == pytest.approx(least, rel=0.15)


def test_the_headline_is_the_test_error_unless_the_generator_vouches():
    def vouching(rng):
        X, y, beta, sigma, covariance = with_intercept(rng)
        return X, y, wb.Truth(beta, sigma=sigma, intercept=5.0, is_exact=True), None, covariance

    assert [metric.label for metric in run(data=[genotypes], metrics=None).study.metrics][:2] == [
        "test_mse",
        "rpe",
    ]
    assert run(data=[vouching], metrics=None).study.metrics[0].label == "rpe"
    records = run(data=[vouching], metrics=["test_mse", "model_error"])
    found, intercepts = scores(records), records.fits.collect()["intercept"]
    np.testing.assert_allclose(found["test_mse"], 1 + found["model_error"] + (intercepts - 5) ** 2)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_classes_and_counts_need_their_family_named(family):
    def unnamed(rng):
        X = rng.standard_normal((400, 6))
        y = rng.binomial(1, expit(X @ BETA)) if family == "binomial" else rng.poisson(np.exp(X @ BETA))
        return X, y, BETA, 1.0, np.eye(6)

    def named(rng, name=family):
        X, y, *truth = unnamed(rng)
        return wb.Data(X, y, family=name), *truth

    with pytest.raises(wb.UsageError, match=rf'return wb.Data\(X, y, family="{family}"\)'):
        run(methods=["oracle"], data=[unnamed])
    assert scores(run(methods=["oracle"], data=[named], reps=10))["l2_error"].mean() < 0.35
    assert run(data=[lambda rng: named(rng, "gaussian")]).study.scenarios[0].family == "gaussian"
    with pytest.raises(wb.UsageError, match="Did you mean 'binomial'"):
        wb.Data(np.eye(2), [0, 1], family="binomal")


def test_a_method_with_no_order_of_entry_is_ranked_by_its_standardised_coefficients():
    data = ["linear(n=200, p=50, beta=[1, -1, 1, -1, 1, -1, 1, -1], rho=0.7, snr=4)"]
    found = scores(
        run(methods=["ridge", "ols", "lasso(lam=0.02)"], data=data, metrics=["ranking_auc"], reps=5)
    )
    assert found.height == 15
    assert found["ranking_auc"].min() > 0.97


def test_the_ranking_of_ridge_ignores_units_and_kept_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 6)) * [1e3, 1, 1, 1e-3, 1, 1]
    beta = BETA / X.std(axis=0)
    y, weights = X @ beta + rng.standard_normal(100) / 4, [1, 1, 1, 1, 1, 0]
    replicate = wb.Replicate(wb.Data(X, y, penalty_weights=weights), wb.Truth(beta))
    assert RankingAUC().score(wb.fit(X, y, "ridge", penalty_weights=weights), replicate) == 1


RNG = np.random.default_rng(1)
X = RNG.standard_normal((80, 20))
Y = X[:, :3] @ [2.0, -1.5, 1.0] + RNG.standard_normal(80)
ONE_SE = "cv(rule=one_se)"
LAMBDAS = np.geomspace(2, 0.005, 12)


@settings(max_examples=15)
@given(order=st.permutations(range(12)), name=st.sampled_from(["lam", "alpha", "C", None]))
def test_the_order_of_a_path_does_not_change_the_choice(order, name):
    # Without a parameter, only the two directions can be told apart.
    order = np.array(order if name else sorted(order, reverse=order[0] > 5))
    params = {"lam": LAMBDAS, "alpha": LAMBDAS, "C": 1 / LAMBDAS}

    @dataclass(frozen=True)
    class Shuffled(wb.Method):
        name = "shuffled"

        def path(self, data, rng, grid=None):
            path = wb.path(data.X, data.y, lambdas=LAMBDAS)
            return path if grid else path.take(order)

    def shuffled(X, y):
        path = wb.path(X, y, lambdas=LAMBDAS)
        return path.replace(params={name: params[name]} if name else None).take(order)

    expected = wb.fit(X, Y, f"lasso(tune={ONE_SE})", lambdas=LAMBDAS).coef
    for method in (shuffled, Shuffled()):
        tuned = specs.one("method", method, tune=specs.one("tuner", ONE_SE))
        np.testing.assert_allclose(tuned.fit(wb.Data(X, Y, seed=1), RNG).coef, expected, atol=1e-7)


def test_an_estimator_that_makes_one_fit_is_not_described_as_tuned():
    def ranks(X, y):
        return wb.Selection(scores=np.abs(y @ X))

    results = wb.Results(run(methods=["lasso", Lasso(), ranks], tune="cv"))
    assert "The study's tuner did not tune Lasso, which gave a single fit." in results.verdict()
    assert "For ranks, errors are those of a refit on the selected variables." in results.verdict()
    tables = (item for section in results._page().sections for _, item in section.tables_and_figures())
    methods = next(table for table in tables if table.title == "Methods").frame
    assert ["Not tuned" in text for text in methods["What it is"]] == [False, True, False]
    assert ["tune=cv" in text for text in methods["With every setting"]] == [True, False, True]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_times_that_differ_by_rounding_are_tied(unit):
    rng = np.random.default_rng(2)
    x, entry = rng.standard_normal((300, 1)), rng.uniform(0, 50, 300).round(1)
    exit = (entry + rng.exponential(np.exp(-x[:, 0])) / 3).round(1)
    computed, rounded, status = exit - entry, (exit - entry).round(1), 1.0 * (rng.random(300) < 0.7)
    computed[rounded == 0] = np.resize([0, 1e-15, -1e-15], np.count_nonzero(rounded == 0))
    assert len(np.unique(computed)) > 2 * len(np.unique(rounded))
    expected = PHReg(rounded, x, status, ties="efron").fit().params
    np.testing.assert_allclose(wb.fit(x, computed * unit, "ols", status=status).coef, expected, rtol=1e-6)


@pytest.mark.parametrize("times", [np.geomspace(1e-30, 1e30, 50), 1.7e9 + np.arange(50.0), np.arange(50.0)])
def test_times_that_really_differ_are_left_alone(times):
    data = wb.Data(np.eye(50), times, family="cox", status=np.ones(50))
    np.testing.assert_array_equal(data.y, times)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_selector_keeps_groups_whole_whatever_its_cv():
    seen, groups = [], np.arange(80) % 16

    def spy(X, y, folds):
        seen.append(folds)
        return np.ones(X.shape[1]) / 2

    Selector(spy, cv=5).fit(X, Y, groups=groups)
    assert len(set(seen[0])) == 5
    assert len(set(zip(groups, seen[0], strict=True))) == 16
    with pytest.raises(wb.UsageError, match="cv splits a group"):
        Selector(cv=KFold(5)).fit(X, Y, groups=groups)


def test_folds_outlive_their_parent():
    @dataclass(frozen=True)
    class InFolds(wb.Method):
        name, tunable = "in_folds", False
        inner: wb.Method = wb.named("lasso")  # noqa: RUF009

        def path(self, data, rng, grid=None):
            columns = np.arange(900)
            parent = data.select(columns)
            orphans = data.select(columns).folds(5)
            gc.collect()
            copies = pickle.loads(pickle.dumps([fold.train for fold in parent.folds(5)]))
            for held, orphan, copy in zip(parent.folds(5), orphans, copies, strict=True):
                expected = self.inner.checked_path(held.train, rng).coefs
                np.testing.assert_array_equal(self.inner.checked_path(orphan.train, rng).coefs, expected)
                np.testing.assert_allclose(self.inner.checked_path(copy, rng).coefs, expected, atol=1e-5)
            return wb.Path(np.zeros(data.p), 0.0)

    wide = np.random.default_rng(3).standard_normal((100, 1000))
    assert wb.fit(wide, wide[:, 0] + wide[:, 999], InFolds()).selected == []


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
@pytest.mark.parametrize(
    ("method", "rows"),
    [
        ("lasso", [17]),
        ("lasso", [17, 40]),
        ("adaptive_lasso", [17]),
        ("lasso(tune=cv(score=test_mse))", [17]),
    ],
)
def test_an_outlying_cell_that_swamps_cross_validation_is_named(family, method, rows):
    counts = np.random.default_rng(4).poisson(np.exp(1 + X[:, 0] / 2 + X[:, 1] / 2))
    assert wb.fit(X, counts, method, family=family).notices == ()
    mistyped = X.copy()
    mistyped[rows, range(len(rows))] = 9999
    notices = wb.fit(pl.DataFrame(mistyped), counts, method, family=family).notices
    for column, row in enumerate(rows):
        assert any(
            f"Row {row} of those fitted (counting from 0) has 9999 in column_{column}," in n for n in notices
        )


def test_ordinary_skewed_or_rare_columns_get_no_such_notice():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        cells = np.hstack([rng.exponential(size=(100, 5)), rng.random((100, 15)) < 0.03])
        assert wb.fit(cells, cells[:, 0] + cells[:, 5] + rng.standard_t(3, 100)).choice.notices == ()

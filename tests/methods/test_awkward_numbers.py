"""Inputs that break selection software, for every method."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from methods.cases import EVERY, RIDGE_LIKE, TUNED, WIDE, WITH_LAMBDA, base, least_squares, tuned
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench import specs
from workbench_plugins.methods.sis import SIS

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", EVERY)
CRITERIA = ["aic", "bic", "ebic", "gcv"]


def named(X):
    return pl.DataFrame(X, schema=[f"x{j + 1}" for j in range(X.shape[1])], orient="row")


@every_method
@pytest.mark.parametrize("column", [np.full(30, 7.0), np.resize([0.3, 0.1 + 0.2], 30)], ids=["7", "0.3"])
def test_a_constant_column_is_zero_and_named_and_changes_nothing(method, column):
    X, y = base()
    fit, plain = wb.fit(named(np.column_stack([column, X])), y, method), wb.fit(X, y, method)
    assert fit.coef[0] == 0
    assert any("x1" in notice for notice in fit.notices)
    assert_allclose(fit.coef[1:], plain.coef, atol=1e-9)


@every_method
def test_units_and_origins_change_neither_selection_nor_predictions(method):
    X, y = base()
    plain = wb.fit(X, y, method)
    for scale, shift, y_scale, y_shift in [
        ([1e-7, 1, 1e7, 1], 0, 1, 0),
        ([1e7, 1, 1e-7, 1], 0, 1, 0),
        (1, [1e9, 0, 0, 1e9], 1, 0),
        (1, 0, 1e-6, 0),
        (1, 0, 1, 1000),
    ]:
        changed = X * scale + shift
        fit = wb.fit(changed, y * y_scale + y_shift, method)
        assert fit.selected == plain.selected
        # Adding 1e9 itself rounds each cell by 1e-7.
        assert_allclose((fit.predict(changed) - y_shift) / y_scale, plain.predict(X), atol=1e-5)


@every_method
def test_a_column_or_outcome_that_is_constant_in_one_fold(method):
    X, y = base()
    spike = np.eye(30)[3]
    fit = wb.fit(np.column_stack([X, spike]), y, method)
    assert {0, 1} <= set(fit.selected)
    assert fit.converged
    assert not fit.notices
    lone = wb.fit(X, 5 + spike, method)
    assert lone.predict(X).mean() == pytest.approx(5 + 1 / 30)
    assert not lone.notices


@every_method
@pytest.mark.parametrize("y", [np.full(30, 2.5), np.zeros(30), np.resize([0.3, 0.1 + 0.2], 30)])
def test_a_constant_outcome_gives_the_intercept_and_a_notice(method, y):
    fit = wb.fit(base()[0], y, method)
    assert fit.selected == []
    assert fit.intercept == pytest.approx(y[0])
    assert any("constant" in notice for notice in fit.notices)


@every_method
def test_one_predictor_and_none(method):
    X, y = base()
    alone = wb.fit(X[:, :1], y, method)
    assert alone.selected == [0]
    assert_allclose(wb.fit(X, y, method, penalty_weights=[1] + [np.inf] * 3).coef, [alone.coef[0], 0, 0, 0])
    for empty in wb.fit(X, y, method, penalty_weights=[np.inf] * 4), wb.fit(X[:, :0], y, method):
        assert empty.selected == []
        assert empty.intercept == pytest.approx(y.mean())


@pytest.mark.parametrize("screen", ["sis", "isis"])
@pytest.mark.parametrize("then", ["scad", "ridge", "adaptive_lasso", "ols", "forward", "hard_threshold"])
def test_screening_that_leaves_one_column_or_none(screen, then):
    X, y = base()
    assert wb.fit(X, y, f"{screen}(then={then}, keep=1)").selected == [0]
    assert wb.fit(X, y, f"{screen}(then={then}, keep=0)").selected == []


@pytest.mark.parametrize("method", [method for method in EVERY if method not in RIDGE_LIKE])
def test_without_a_ridge_term_only_the_first_of_equal_columns_is_seen(method):
    X, y = base()
    fit = wb.fit(named(np.column_stack([X, 5 - 2 * X[:, 0]])), y, method)
    assert fit.converged
    assert fit.coef[4] == 0
    assert any("x1" in notice and "x5" in notice for notice in fit.notices)
    assert_allclose(fit.coef[:4], wb.fit(X, y, method).coef, atol=1e-9)


@pytest.mark.parametrize("method", RIDGE_LIKE)
def test_a_ridge_term_splits_equal_columns_evenly(method):
    X, y = base()
    fit = wb.fit(np.column_stack([X, -X[:, 0]]), y, method)
    assert fit.coef[0] > 1
    assert fit.coef[4] == pytest.approx(-fit.coef[0], abs=1e-3)


@pytest.mark.parametrize("method", WIDE)
def test_wide_collinear_data_converge(method):
    X, y = base(p=12)
    mixed = np.column_stack([X, X @ np.random.default_rng(1).standard_normal((12, 38))])
    fit = wb.fit(mixed, y, tuned(method, "cv(folds=3)"))
    assert fit.converged
    assert fit.path.converged.all()
    assert np.var(y - fit.predict(mixed)) < np.var(y)


@pytest.mark.parametrize(
    "method", ["ols", "garrote", "forward", "best_subset", "relaxed_lasso", "soft_threshold"]
)
def test_a_column_that_is_the_sum_of_two_others(method):
    X, y = base()
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    richest = wb.path(X, y, method).linear_predictor(X)[:, -1]
    assert np.sum((y - richest) ** 2) == pytest.approx(least_squares(X, y)[2], rel=1e-2)


@every_method
def test_any_numeric_array_counts_as_float64_and_is_left_alone(method):
    X, y = base()
    for given in (X * 10).astype(np.int8), X > 0, X.astype(np.float32), np.asfortranarray(X):
        before, outcome = given.copy(), y.copy()
        expected = wb.fit(np.array(given, dtype=float, order="C"), y, method).coef
        assert_array_equal(wb.fit(given, outcome, method).coef, expected)
        assert_array_equal(given, before)
        assert_array_equal(outcome, y)
        assert given.flags.writeable
    X.flags.writeable = y.flags.writeable = False
    assert_array_equal(wb.fit(X, y, method).coef, expected)


@every_method
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_located(method, value):
    X, y = base()
    X[7, 2] = value
    with pytest.raises(wb.UsageError, match="row 7, column 2"):
        wb.fit(X, y, method)


@pytest.mark.parametrize("method", WITH_LAMBDA)
def test_each_row_belongs_to_its_own_lambda(method):
    X, y = base()
    lambdas = [0.0123, 0.4567, 0.0891, 2.345]
    path = wb.path(X, y, method, lambdas=lambdas)
    assert_array_equal(path.lambdas, lambdas)
    assert len(np.unique(path.coefs, axis=0)) > 1
    for lam, coef in zip(lambdas, path.coefs, strict=True):
        assert_allclose(wb.path(X, y, method, lambdas=[lam]).coefs[0], coef, atol=1e-6)


@pytest.mark.parametrize("method", [m for m in WITH_LAMBDA if "keep" not in m and m != "adaptive_lasso"])
def test_lambda_zero_is_least_squares(method):
    X, y = base()
    intercept, slopes, _ = least_squares(X, y)
    path = wb.path(X, y, method, lambdas=[0])
    assert_allclose(path.coefs[0], slopes, atol=1e-6)
    assert path.intercepts[0] == pytest.approx(intercept, abs=1e-6)


@every_method
def test_weight_zero_is_always_in_and_infinity_is_removal(method):
    X, y = base()
    assert wb.path(X, y, method, penalty_weights=[1, 1, 1, 0]).coefs[:, 3].all()
    fit = wb.fit(X, y, method, penalty_weights=[1, np.inf, 1, 1])
    assert_allclose(fit.coef, np.insert(wb.fit(X[:, [0, 2, 3]], y, method).coef, 1, 0), atol=1e-9)
    assert fit.coef[1] == 0
    assert_allclose(wb.fit(X, y, method, penalty_weights=[0] * 4).coef, least_squares(X, y)[1], atol=1e-6)


@pytest.mark.parametrize("method", WIDE)
def test_removing_columns_of_wide_data_is_the_same_as_deleting_them(method):
    X, y = base(p=40)
    weights = np.where(np.arange(40) < 8, 1, np.inf)
    X[:, 20:] = 1.0
    weights[20:] = 1
    spec = tuned(method, "ebic")
    assert_allclose(
        wb.fit(X, y, spec, penalty_weights=weights).coef[:8], wb.fit(X[:, :8], y, spec).coef, atol=1e-7
    )


@dataclass(frozen=True)
class Leaking(SIS):
    """Screens on all rows, the held-out ones included."""

    name = "leaking"

    def screen(self, data, rng):
        return super().screen(self.everything, rng)


def noise_error(method_for):
    errors = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        data = wb.Data(rng.standard_normal((40, 300)), rng.standard_normal(40), seed=seed)
        errors.append(method_for(data).fit(data, rng).choice.score.min() / data.y.var())
    return np.mean(errors)


@pytest.mark.parametrize(
    "method", ["adaptive_lasso(init=lasso(n_lambdas=15, lambda_ratio=0.2))", "sis", "hard_threshold"]
)
def test_pure_noise_cannot_be_predicted(method):
    resolved = specs.one("method", method, tune=specs.one("tuner", "cv(folds=5)"))
    assert noise_error(lambda data: resolved) > 0.9


def test_a_leak_would_be_noticed():
    def leaking(data):
        method = specs.one("method", Leaking())
        object.__setattr__(method, "everything", data)
        return method

    assert noise_error(leaking) < 0.9


@pytest.mark.parametrize("method", TUNED)
@pytest.mark.parametrize("tuner", CRITERIA)
def test_criteria_on_an_exact_fit(method, tuner):
    X, _ = base()
    fit = wb.fit(X, X[:, 0], tuned(method, tuner))
    assert fit.choice.score is None or np.isfinite(fit.choice.score).all()
    assert fit.coef[0] == pytest.approx(1, abs=0.01)
    assert method in RIDGE_LIKE or fit.selected == [0]


@pytest.mark.parametrize("method", [method for method in WIDE if method != "ridge"])
@pytest.mark.parametrize("tuner", CRITERIA)
def test_criteria_select_at_most_half_the_rows_on_wide_noise(method, tuner):
    rng = np.random.default_rng(0)
    fit = wb.fit(rng.standard_normal((20, 100)), rng.standard_normal(20), tuned(method, tuner))
    assert len(fit.selected) <= 10
    assert (method, tuner) != ("lasso", "ebic") or fit.selected == []


@pytest.mark.parametrize("method", TUNED)
def test_fewer_rows_than_folds_is_leave_one_out(method):
    X, y = base(n=8)
    assert_allclose(wb.fit(X, y, method).choice.score, wb.fit(X, y, method, folds=np.arange(8)).choice.score)


@pytest.mark.parametrize("screen", ["sis", "isis"])
def test_keep_above_p_is_clamped(screen):
    X, y = base()
    assert_allclose(wb.fit(X, y, f"{screen}(keep=99)").coef, wb.fit(X, y, "scad").coef)


@pytest.mark.parametrize("method", [m for m in WITH_LAMBDA if m not in ("scad", "mcp", "hard_penalty")])
def test_a_choice_at_the_small_end_is_flagged(method):
    X, y = base()
    assert wb.fit(X, 100 * y + 1e4 * X[:, 0], method, lambdas=[1e8, 1000]).at_edge
    # Going on from here could not matter.
    assert not wb.fit(X, y, method, lambdas=[50, 1e-4]).at_edge
    assert not wb.fit(X, np.resize([1.0, -1.0], 30), tuned(method, "bic"), lambdas=[50, 1e-6]).at_edge


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("method", "adaptive_laso", "adaptive_lasso"),
        ("method", "sis(kep=3)", "'keep'"),
        ("method", "scad(a=2)", "> 2"),
        ("method", "adaptive_lasso(gamma=-1)", "> 0"),
        ("method", "relaxed_lasso(gamma=[])", "at least one"),
        ("method", "forward(size=2, max_size=3)", "not both"),
        ("method", "lasso(tune=cv(folds=1))", ">= 2"),
        ("method", "lasso(tune=cv(rule=onese))", "one_se"),
        ("generator", "linear(rho=1.2)", "< 1"),
        ("generator", "linear(n=0)", ">= 2"),
        ("metric", "sensitivty", "sensitivity"),
    ],
)
def test_mistakes_are_refused_with_the_remedy(kind, spec, message):
    with pytest.raises(wb.UsageError, match=message):
        specs.one(kind, spec)


@every_method
def test_prediction_matches_columns_by_name(method):
    X, y = base()
    frame = named(X)
    fit = wb.fit(frame, y, method)
    assert_allclose(fit.predict(frame["x3", "x1", "x4", "x2"]), X @ fit.coef + fit.intercept)

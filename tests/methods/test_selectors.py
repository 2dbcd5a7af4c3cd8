"""Methods that return a set, a ranking, tests or a path compete on the same terms as the built-ins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFE, RFECV, SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import workbench as wb
from workbench.analysis.coefficients import selection_frequency
from workbench.errors import ContractError

BETA = np.array([3, 1.5, 0, 0, 2, 0, 0, 0])
TRUE = [0, 1, 4]
DESIGN = "linear(n=60, sigma=1, rho=0.3)"


@pytest.fixture
def xy():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 8))
    return X, 5 + X @ BETA + rng.standard_normal(80)


def returning(result):
    return lambda X, y, family: result


def compare(methods, metrics, data=DESIGN, **options):
    options = {"reps": 4, "workers": 0, "progress": False} | options
    return wb.compare(methods, data, metrics, **options)


def values(results, method, metric):
    return results.frame.filter(method=method, metric=metric).sort("rep")["value"].to_list()


def correlations(X, y):
    return wb.Selection(scores=np.abs(np.corrcoef(X.T, y)[-1, :-1]))


@pytest.mark.parametrize(
    "result",
    [
        BETA != 0,
        list(BETA != 0),
        pd.Series(BETA != 0).iloc[::-1],
        pl.Series(BETA != 0),
        set(TRUE),
        set(np.array(TRUE)),
        wb.Selection(support=TRUE[::-1]),
        wb.Selection(p_values=np.where(BETA != 0, 0.001, np.nan)),
        wb.Selection(intervals=np.column_stack([BETA - 1, BETA + 1])),
    ],
)
def test_every_way_of_naming_the_true_set_gives_least_squares_on_it(xy, result):
    X, y = xy
    fit = wb.fit(X, y, returning(result))
    expected = np.linalg.lstsq(np.column_stack([np.ones(80), X[:, TRUE]]), y)[0]
    assert fit.support.tolist() == fit.coef.nonzero()[0].tolist() == TRUE
    np.testing.assert_allclose([fit.intercept, *fit.coef[TRUE]], expected)
    assert any("refitted" in notice for notice in fit.notices)


def test_columns_may_be_named_and_labelled_results_are_matched_by_label(xy):
    X = pd.DataFrame(xy[0], columns=list("abcdefgh"))
    assert wb.fit(X, xy[1], returning({"e", "a"})).selected == ["a", "e"]
    scores = pd.Series(BETA, index=X.columns).sort_values()
    assert wb.fit(X, xy[1], returning(wb.Selection(scores=scores))).scores.tolist() == BETA.tolist()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_a_perfect_mask_scores_as_the_oracle_does(family):
    @dataclass(frozen=True)
    class Plugin(wb.Method):
        name = "plugin"

        def path(self, data, rng, grid=None):
            return set(TRUE)

    design = f"linear(n=150, beta=[0.6, 0.3, 0, 0, 0.4, 0, 0, 0], family={family})"
    methods = ["oracle", ("function", returning(BETA != 0)), Plugin]
    results = compare(methods, ["deviance", "exact_support"], design)
    for method in ("function", "plugin"):
        np.testing.assert_allclose(values(results, method, "deviance"), values(results, "oracle", "deviance"))
        assert values(results, method, "exact_support") == [1] * 4


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.array(TRUE), "whole numbers.*boolean mask or a set"),
        (np.arange(8), "whole numbers"),
        ([1, 1, 0, 0, 1, 0, 0, 0], "whole numbers"),
        ((0.0, BETA != 0), "must return"),
        (np.ones(5, dtype=bool), r"shape \(8,\)"),
        ({8}, "from 0 to 7"),
        ({-1}, "from 0 to 7"),
        ({1.5}, "from 0 to 7"),
        ({"a"}, "columns have none"),
        (wb.Selection(), "holds nothing"),
        (wb.Selection(support=(BETA != 0).astype(int)), "as booleans"),
        (wb.Selection(p_values=BETA), "between 0 and 1"),
        (wb.Selection(intervals=np.zeros((2, 8))), r"shape \(8, 2\)"),
        (wb.Selection(intervals=np.column_stack([BETA + 1, BETA])), "lower limit first"),
        (wb.Selection(coef=np.full(8, np.nan)), "finite"),
    ],
)
def test_what_is_ambiguous_or_malformed_is_refused_with_the_cause(xy, result, message):
    with pytest.raises(ContractError, match=message):
        wb.fit(*xy, returning(result))


def test_an_empty_set_gives_the_mean(xy):
    fit = wb.fit(*xy, returning(set()))
    assert not len(fit.support)
    assert fit.intercept == pytest.approx(xy[1].mean())


def test_a_dense_estimate_is_judged_by_its_support_and_predicts_by_its_coefficients():
    def dense(X, y):
        return LinearRegression().fit(X, y).coef_

    def tested(X, y):
        return wb.Selection(coef=dense(X, y), support=BETA != 0)

    results = compare([dense, tested], ["test_mse", "specificity", "model_size"])
    assert values(results, "tested", "test_mse") == pytest.approx(values(results, "dense", "test_mse"))
    assert values(results, "tested", "specificity") == [1] * 4
    assert values(results, "tested", "model_size") == [3] * 4
    assert sorted(selection_frequency(results.records).filter(method="tested")["column"]) == TRUE


def test_a_missing_intercept_is_the_best_one_in_any_family(xy):
    X, y = xy[0], (xy[1] > 6).astype(float)
    fit = wb.fit(X, y, returning(wb.Selection(coef=BETA)), family="binomial")
    assert fit.predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize(("family", "size"), [("gaussian", 29), ("gaussian", 50), ("binomial", 22)])
def test_a_saturated_support_is_refitted_by_ridge(family, size):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((30, 50))
    y = X[:, 0] + rng.standard_normal(30)
    y = y if family == "gaussian" else (y > 0).astype(float)
    fit = wb.fit(X, y, returning(set(range(size))), family=family)
    np.testing.assert_allclose(fit.coef[:size], wb.fit(X[:, :size], y, "ridge", family=family).coef)
    assert any("ridge" in notice for notice in fit.notices)


def test_scores_give_a_path_of_the_top_columns_which_the_tuner_cuts(xy):
    fit = wb.fit(*xy, correlations)
    order = np.argsort(-fit.scores)
    assert [set(np.flatnonzero(row)) for row in fit.path.coefs] == [set(order[:k]) for k in range(9)]
    assert set(fit.support) == set(order[: fit.params["size"]]) >= set(TRUE)
    assert fit.params["size"] == fit.choice.score.argmin()


def test_the_ranking_is_redone_in_each_fold():
    rng = np.random.default_rng(2)
    ratios = []
    for _ in range(10):
        X, y = rng.standard_normal((40, 300)), rng.standard_normal(40)
        ratios.append(wb.fit(X, y, correlations).choice.score[5] / y.var())
    # Ranked once on all rows, five noise columns would seem to explain half of the variance.
    assert np.mean(ratios) > 1


def test_tied_scores_do_not_favour_the_first_columns(xy):
    flat = returning(wb.Selection(scores=np.zeros(8)))
    assert len({wb.path(*xy, flat, seed=seed).coefs[1].nonzero()[0][0] for seed in range(30)}) > 4


def test_a_selector_can_follow_screening(xy):
    from workbench_plugins.methods.sis import SIS

    fit = wb.fit(xy[0][:, ::-1], xy[1], SIS(then=correlations, keep=4))
    assert set(fit.support) >= {3, 6, 7}
    assert np.isfinite(fit.scores).sum() == 4


@pytest.mark.parametrize("tune", ["validation", "cv", "bic", "oracle_tuned"])
def test_the_lasso_in_a_function_is_tuned_to_the_same_fit(tune):
    def wrapped(X, y, lambdas):
        return wb.path(X, y, "lasso", lambdas=lambdas)

    results = compare(["lasso", wrapped], ["rpe", "path_has_support"], tune=tune)
    for metric in ("rpe", "path_has_support"):
        assert values(results, "wrapped", metric) == pytest.approx(values(results, "lasso", metric))


def test_a_path_on_a_grid_of_its_own_is_matched_by_lambda_in_each_fold(xy):
    theirs = wb.fit(*xy, lambda X, y: wb.path(X, y, "lasso(n_lambdas=300)"))
    ours = wb.fit(*xy, "lasso(n_lambdas=300)")
    np.testing.assert_allclose(theirs.choice.score[20:], ours.choice.score[20:], rtol=0.02)


def test_a_function_can_ask_for_the_validation_set(xy):
    def tuned(X, y, validation):
        path = wb.path(X, y, "lasso")
        best = np.square(validation.y[:, None] - path.linear_predictor(validation.X)).sum(axis=0).argmin()
        return path.intercepts[best], path.coefs[best]

    results = compare(["lasso(tune=validation,label='lasso')", tuned], ["rpe"])
    assert values(results, "tuned", "rpe") == pytest.approx(values(results, "lasso", "rpe"))
    with pytest.raises(wb.NotApplicable, match="validation set"):
        wb.fit(*xy, tuned)


def test_the_tuner_neither_reseeds_nor_stops_a_function_that_makes_one_fit(xy):
    def random(X, y, rng):
        return rng.standard_normal(8)

    first, second = (compare([random], ["rpe"], tune=tune) for tune in ("cv", "validation"))
    assert values(first, "random", "rpe") == values(second, "random", "rpe")
    table = wb.table(pl.DataFrame(xy[0]).with_columns(y=xy[1]), target="y")
    on_table = compare([random], ["test_mse"], table, tune="validation", reps=2)
    assert None not in values(on_table, "random", "test_mse") != []


def test_a_path_metric_is_null_without_a_path():
    def length(path):
        return len(path)

    results = compare(["lasso", ("mask", returning(BETA != 0))], ["path_has_support", "ranking_auc", length])
    for metric in ("path_has_support", "ranking_auc", "length"):
        assert values(results, "mask", metric) == [None] * 4
        assert None not in values(results, "lasso", metric)


def test_stored_outputs_serve_a_later_metric_without_refitting(tmp_path):
    def everything(X, y, rng):
        with (tmp_path / "calls").open("a") as file:
            file.write(".")
        centre = LinearRegression().fit(X, y).coef_
        limits = np.column_stack([centre - 0.2, centre + 0.2])
        limits[2], limits[3] = (-np.inf, np.inf), np.nan
        scores = np.r_[np.inf, rng.standard_normal(6), np.nan]
        return wb.Selection(scores=scores, p_values=rng.random(8) / 8, intervals=limits, coef=centre)

    later = ["coverage", "coverage(among=null)", "interval_length(among=true)", "ranking_auc", "fdr"]
    compare([everything], ["rpe"], reps=40, out=tmp_path / "run")
    (tmp_path / "calls").unlink()
    added = compare([everything], ["rpe", *later], reps=40, out=tmp_path / "run")
    # A few are run again, to check that the function has not changed.
    assert len((tmp_path / "calls").read_text()) < 15
    fresh = compare([everything], ["rpe", *later], reps=40)
    for metric in later:
        assert values(added, "everything", metric) == values(fresh, "everything", metric)
        assert None not in values(added, "everything", metric)
    stored = wb.load(tmp_path / "run").records.fits.collect().row(0, named=True)
    assert (stored["variable_scores"][0], stored["lower"][2], stored["lower"][3]) == (np.inf, -np.inf, None)


def test_scores_beside_dense_coefficients_get_a_notice(xy):
    def dense(X, y, chosen=None):
        slopes = LinearRegression().fit(X, y).coef_
        return wb.Selection(coef=slopes, scores=np.abs(slopes), support=chosen)

    assert "every column counts as selected" in wb.fit(*xy, dense).notices[0]
    assert not wb.fit(*xy, lambda X, y: dense(X, y, {0})).notices


def forest(kind=RandomForestRegressor):
    return kind(n_estimators=8, min_samples_leaf=3)


@pytest.mark.parametrize(
    "estimator",
    [
        SelectKBest(f_regression, k=3),
        SelectFromModel(Lasso(alpha=0.4)),
        SelectFromModel(forest(), max_features=3, threshold=-np.inf),
        RFE(forest(), n_features_to_select=3, step=2),
        RFECV(Lasso(alpha=0.4), cv=3),
        make_pipeline(StandardScaler(), SelectKBest(f_regression, k=5), SelectFromModel(Lasso(alpha=0.4))),
        make_pipeline(SelectKBest(f_regression, k=3), forest()),
        make_pipeline(SelectKBest(f_regression, k=3), KNeighborsRegressor()),
    ],
)
def test_scikit_learn_selectors_work_as_they_are(xy, estimator):
    fit = wb.fit(xy[0][:, ::-1], xy[1], estimator)
    assert fit.support.tolist() == [3, 6, 7]
    assert np.square(fit.predict(xy[0][:, ::-1]) - xy[1]).mean() < 2


def test_importances_are_a_ranking_and_a_selector_takes_any_family(xy):
    X, y = xy
    assert set(np.argsort(wb.fit(X, y, forest()).scores)[-3:]) == set(TRUE)
    classes = (y > 5).astype(float)
    assert (
        0
        in wb.fit(
            X, classes, wb.estimator(forest(RandomForestClassifier), refit=True), family="binomial"
        ).support
    )
    refitted = wb.fit(X, y, wb.estimator(forest(), refit=True))
    np.testing.assert_allclose(refitted.coef[refitted.support], wb.fit(X[:, refitted.support], y, "ols").coef)
    assert wb.fit(X, classes, SelectKBest(k=1), family="binomial").support.tolist() == [0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SelectKBest(k=3), "f_regression"),
        (PCA(3), "says nothing of each column"),
        (wb.estimator(KNeighborsRegressor(), refit=True), "says nothing of each column"),
        (wb.estimator(make_pipeline(PCA(3), forest()), refit=True), "mixes the columns"),
    ],
)
def test_an_estimator_that_says_nothing_of_the_columns_is_refused(xy, estimator, message):
    with pytest.raises(ContractError, match=message):
        wb.fit(*xy, estimator)


def test_the_checks_catch_a_reversed_ranking_and_standardised_intervals():
    from workbench.testing import check

    def ranks(X, y):
        return wb.Selection(scores=(-correlations(X, y).scores).argsort().argsort())

    def standardised(X, y):
        slopes = LinearRegression().fit(X / X.std(axis=0), y).coef_
        return wb.Selection(intervals=np.column_stack([slopes - 0.2, slopes + 0.2]))

    for good in (correlations, "bh", "knockoff(q=0.5)", "debiased_lasso", "multi_split(splits=2)"):
        check(good)
    with pytest.raises(AssertionError, match="noise ahead of strong effects"):
        check(ranks)
    with pytest.raises(AssertionError, match="far from their intervals"):
        check(standardised)


def test_a_saved_model_keeps_the_coefficients_outside_its_support(xy, tmp_path):
    frame = pl.DataFrame(xy[0]).with_columns(y=xy[1])
    fitted = wb.fit_table(frame, target="y", method="bh(coef=dense)")
    assert len(fitted.fit.support) < 8
    model = wb.load_model(fitted.save(tmp_path / "model.json"))
    np.testing.assert_allclose(model.predict(frame)[:, -1], fitted.fit.predict(xy[0]))

"""A fit that is not linear is tuned and scored by its own predictions. scikit-learn's are the reference."""

import json
import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import cli as cli
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

import workbench as wb
from workbench import registry, specs
from workbench.analysis.coefficients import selecting_fits, true_variables
from workbench.analysis.variables import by_variable
from workbench.errors import ContractError
from workbench.registry import catalog
from workbench.sklearn import Selector
from workbench.testing import check

PLUGIN = Path(__file__).with_name("neighbours.py")
KS = [25, 9, 3, 1]
FOLDS = np.arange(80) % 4
SCENARIO = "linear(n=40, p=3, beta=[2, 1])"


@pytest.fixture(autouse=True)
def plugin(monkeypatch):
    monkeypatch.setattr(catalog, "_current", catalog.catalog())
    registry.load_plugin_file(PLUGIN)


def bowl(n=80, p=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, np.square(X[:, -1]) + X[:, -1] + 0.3 * rng.normal(size=n)


def reference(X, y, k, new):
    return KNeighborsRegressor(k, algorithm="kd_tree").fit(X, y).predict(new)


def in_folds(score, X, y):
    """Folds x candidates."""
    tests = np.arange(4)[:, None] == FOLDS
    return np.array([[score(y[t], reference(X[~t], y[~t], k, X[t])) for k in KS] for t in tests])


def mse(y, predicted):
    return np.square(y - predicted).mean()


def first_replicate():
    return specs.one("generator", SCENARIO).replicate(wb.Streams(1, 0))


def test_it_is_cross_validated_by_its_own_predictions_and_keeps_them():
    (X, y), (new, _) = bowl(), bowl(seed=1)
    fit, expected = wb.fit(X, y, "neighbours", folds=FOLDS), in_folds(mse, X, y).mean(axis=0)
    np.testing.assert_allclose(fit.choice.score, expected)
    assert fit.params == {"k": KS[expected.argmin()]}
    np.testing.assert_allclose(fit.predict(new), reference(X, y, fit.params["k"], new))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(new), fit.predict(new))
    assert "2 columns, no selection" in fit._repr_html_()


def test_cross_validation_by_another_score():
    X, y = bowl()
    y = 1.0 * (y > 0.5)
    fit = wb.fit(X, y, "neighbours(tune=cv(score=auc))", family="binomial", folds=FOLDS)
    np.testing.assert_allclose(fit.choice.criterion, in_folds(roc_auc_score, X, y).mean(axis=0))


def test_tuning_on_validation_rows_and_by_the_truth():
    replicate, rng = first_replicate(), np.random.default_rng(0)
    train, other = replicate.train, replicate.validation
    held_out = np.empty((4, train.n))
    for rows, test in train.splits(10):
        held_out[:, test] = [reference(train.X[rows], train.y[rows], k, train.X[test]) for k in KS]
    expected = {
        "validation": [mse(other.y, reference(train.X, train.y, k, other.X)) for k in KS],
        "oracle_tuned": (held_out - train.X @ replicate.truth.beta).var(axis=1),
    }
    for tuner, scores in expected.items():
        method = specs.one("method", f"neighbours(tune={tuner})")
        np.testing.assert_allclose(method.fit(replicate.data_for(method), rng).choice.score, scores)
    with pytest.raises(wb.NotApplicable, match="exact truth"):
        method.fit(train.given(replace(replicate.truth, is_exact=False), None), rng)


def test_nested_folds():
    X, y = bowl()
    data, method = wb.Data(X, y, folds=FOLDS), specs.one("method", "neighbours")
    nested = wb.NestedFolds.of([fold.train for fold in data.folds(4)])
    totals, _ = nested.deviances(
        lambda sets: method.paths(sets, np.random.default_rng(0), {"k": np.array(KS)})
    )
    train, test = FOLDS > 1, FOLDS == 1
    expected = [20 * mse(y[test], reference(X[train], y[train], k, X[test])) for k in KS]
    np.testing.assert_allclose(totals[0, 0], expected)


def test_a_partial_likelihood_scores_it_like_the_same_linear_fit():
    X, y = bowl(n=3000, p=70)
    data = wb.Data(X, np.exp(-y), family="cox", status=np.arange(3000) % 3 > 0)
    coef, fold = np.linspace(0, 0.1, 70), data.folds(3)[0]
    own = wb.Path(predictors=[wb.LinearPredictor(coef, 0.0)], p=70)
    np.testing.assert_allclose(data.fold_deviance(own, fold), data.fold_deviance(wb.Path(coef, 0.0), fold))


def test_criteria_need_stated_degrees_of_freedom():
    X, y = bowl()
    with pytest.raises(wb.NotApplicable, match="degrees of freedom"):
        wb.fit(X, y, "neighbours(tune=aic)")
    expected = [80 * np.log(mse(y, reference(X, y, k, X))) + 2 * 80 / k for k in KS[:3]]
    np.testing.assert_allclose(
        wb.fit(X, y, "neighbours(states_df=True, tune=aic)").choice.score[:3], expected
    )


@pytest.mark.parametrize("spec", ["adaptive_lasso(init=neighbours)", "stability(then=neighbours)"])
def test_a_method_that_needs_its_coefficients_declines(spec):
    with pytest.raises(wb.NotApplicable, match="needs coefficients"):
        wb.fit(*bowl(), spec)


def test_after_screening_each_candidate_predicts_from_its_own_columns():
    (X, y), (new, _) = bowl(p=6), bowl(p=6, seed=1)
    fit = wb.fit(X, y, "sis(then=neighbours, keep=[1, 6])")
    assert (fit.selected, fit.path.sizes.tolist()) == ([5], [1] * 4 + [6] * 4)
    np.testing.assert_allclose(fit.predict(new), reference(X[:, 5:], y, fit.params["k"], new[:, 5:]))
    mixed = wb.Path.join([wb.Path(np.eye(6)[2], 1.0), fit.path.take(np.array([5])).replace(params=None)])
    assert mixed.sizes.tolist() == [1, 6]
    np.testing.assert_allclose(mixed.linear_predictor(new).T, [new[:, 2] + 1, reference(X, y, 9, new)])


def test_it_is_scored_on_selection_only_after_a_screen():
    replicate = first_replicate()

    def size(support):
        return len(support)

    for spec, expected in {
        "neighbours": [None] * 4,
        "neighbours(states_df=[False, True])": [None] * 4,
        "sis(then=neighbours, keep=3)": [1 / 3, 3, 0, 3],
    }.items():
        fit = wb.fit(replicate.train.X, replicate.train.y, spec)
        metrics = [specs.one("metric", each) for each in ("fdr", "model_size", "path_has_support", size)]
        assert [metric.score(fit, replicate) for metric in metrics] == expected


def test_prediction_metrics_use_test_rows_though_the_truth_is_exact():
    replicate = first_replicate()
    train, test = replicate.train, replicate.test
    fit = wb.fit(train.X, train.y, "neighbours")
    error = mse(test.y, reference(train.X, train.y, fit.params["k"], test.X))
    for name, expected in {"test_mse": error, "deviance": error, "pve": 1 - error / test.y.var()}.items():
        assert specs.one("metric", name).score(fit, replicate) == pytest.approx(expected)


def test_a_study_and_its_stored_fits_give_no_number_that_rests_on_coefficients(tmp_path, cli):
    def largest(coef):
        return coef.max()

    def run(metrics, **options):
        return wb.compare(["neighbours", "ols"], SCENARIO, metrics, reps=2, workers=0, **options)

    metrics = ["rpe", "l2_error", "shrinkage", largest, "test_mse", "model_size"]
    fresh = run(metrics)
    run(["l2_error"], out=tmp_path)
    replayed = cli("replay", str(tmp_path), "-d", SCENARIO, "-m", "neighbours", "--rep", "0")
    assert replayed.out.split()[-3:] == ["Scores", "l2_error", "-"]
    rescored = run(metrics, out=tmp_path)
    assert rescored.frame.equals(fresh.frame)
    defined = fresh.frame.drop_nulls("value")
    assert set(defined.filter(method="neighbours")["metric"]) == {"rpe", "test_mse"}
    assert set(rescored.records.fits.collect()["status"]) == {"ok"}
    assert set(rescored.coefficients().frame["method"]) == {"ols"}


def test_a_change_that_shows_only_in_predictions_is_laid_to_the_method(tmp_path):
    setting = tmp_path / "level.txt"

    def flat(X, y):
        level = float(setting.read_text())
        return wb.Path(predictors=[Flat(level)], p=3, params={"level": [level]})

    def first(fit, X_test):
        return fit.predict(X_test)[0]

    for level in ("0", "5"):
        setting.write_text(level)
        results = wb.compare(flat, SCENARIO, first, reps=4, workers=0, out=tmp_path / "run")
    assert set(results.records.fits.collect()["params"]) == {'{"level":5.0}'}


@pytest.fixture
def table(tmp_path):
    X, y = bowl(p=3)
    pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": y}).write_csv(tmp_path / "bowl.csv")
    return tmp_path / "bowl.csv"


def test_a_fit_to_a_table_predicts_and_is_shown_but_not_saved(table, tmp_path, cli):
    (X, y), (new, outcome) = bowl(p=3), bowl(p=3, seed=1)
    test = pl.DataFrame(new, list("abc")).with_columns(y=outcome)
    fitted = wb.fit_table(table, "y", "sis(then=neighbours, keep=1)", test=test)
    expected = reference(X[:, 2:], y, fitted.fit.params["k"], new[:, 2:])
    np.testing.assert_allclose(fitted.predict(test.select("c"))["predicted"], expected)
    assert fitted.test_scores() == {"test_mse": pytest.approx(mse(outcome, expected))}
    page = fitted.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    assert ("It selects c." in page, "Tuning curves" in page, "Coefficient paths" in page) == (
        True,
        True,
        False,
    )
    with pytest.raises(wb.UsageError, match="cannot be saved"):
        fitted.save(tmp_path / "model.json")
    refused = cli("fit", str(table), "-t", "y", "-m", "neighbours", "--save", str(tmp_path / "model.json"))
    assert (refused.status, refused.out) == (2, "")
    assert not (tmp_path / "model.json").exists()
    printed = json.loads(cli("fit", str(table), "-t", "y", "-m", "neighbours", "--json").out)
    assert (printed["coef"], printed["selected"]) == (None, None)


def test_held_out_predictions_of_a_table_are_its_own(table, tmp_path):
    def mean_share(fit, replicate):
        train = replicate.train
        return reference(train.X, train.y, fit.params.get("k", 1), replicate.test.X).mean()

    data = wb.table(pl.read_csv(table).with_columns(pl.col("y") > 0.5), "y")
    results = wb.compare("neighbours", data, mean_share, reps=5, workers=0, out=tmp_path / "run")
    stored = results.records.predictions.filter(method="neighbours").collect()["predicted"]
    shares = results.frame.filter(method="neighbours")["value"]
    np.testing.assert_allclose(stored.list.mean(), 0.02 + 0.96 * shares, rtol=1e-6)
    assert "without coefficients: neighbours" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_a_selector_predicts_and_has_no_coefficients():
    X, y = bowl(p=6)
    selector = Selector("ols").fit(X, y).set_params(method="sis(then=neighbours, keep=1)").fit(X, y)
    assert not hasattr(selector, "coef_")
    np.testing.assert_array_equal(selector.transform(X), X[:, 5:])
    np.testing.assert_allclose(
        selector.predict(X), reference(X[:, 5:], y, selector.fit_.params["k"], X[:, 5:])
    )


def test_it_passes_the_checks():
    check("neighbours")


class Flat(wb.Predictor):
    def __init__(self, level, shape=()):
        self.level, self.shape = level, shape

    def eta(self, X):
        return np.full((len(X), *self.shape), self.level)


@pytest.mark.parametrize(
    ("predictor", "message"),
    [
        (Flat(np.inf), "Flat returned NaN or inf"),
        (Flat(0, (1,)), "shape"),
        (len, "in place of a wb.Predictor"),
    ],
)
def test_an_unusable_predictor_is_named(predictor, message):
    X, y = bowl()
    with pytest.raises(ContractError, match=message):
        wb.fit(X, y, lambda X, y: wb.Path(predictors=[predictor], p=2)).predict(X)


def test_a_method_with_a_lambda_may_bring_predictors():
    class Shrunken(wb.LambdaMethod):
        name = "shrunken"

        def path(self, data, rng, grid=None):
            lambdas = self.lambdas(grid, 100.0, data)
            levels = [Flat(data.y.mean() / (1 + lam)) for lam in lambdas]
            return wb.Path(predictors=levels, p=data.p, params={"lam": lambdas})

    X, y = bowl()
    fit = wb.fit(X, y + 50, Shrunken(n_lambdas=4))
    assert (fit.lam, fit.at_edge) == (pytest.approx(0.1), True)


def test_a_linear_fit_may_bring_a_predictor_that_knows_more():
    class WithBaseline(wb.LinearPredictor):
        baseline = 0.5

    fit = wb.Fit(np.ones(2), 0.0, own_predictor=WithBaseline(np.ones(2), 0.0))
    assert (fit.is_linear, fit.predictor.baseline, fit.predict(np.eye(2)).tolist()) == (True, 0.5, [1, 1])


def ranks_only(X, y):
    return wb.Path(predictors=[Flat(0.0)], p=3, selections=wb.Selection(scores=np.array([3.0, 2, 1])))


def dense_with_support(X, y):
    return wb.Selection(coef=np.ones(3), support={2}, scores=np.array([1.0, 2, 3]))


@pytest.mark.parametrize(
    "design", ["linear(n=40, p=3, beta=[2]", "linear(p=4, beta=[2], columns_per_block=2"]
)
def test_shares_leave_it_out_and_count_the_variables_of_terms_as_true(design):
    scenario = f"{design}, terms=[square(3, 1)])"
    results = wb.compare(["neighbours", "oracle"], scenario, "test_mse", reps=2, workers=0)
    assert set(results.selection()["method"]) == {"oracle"}
    assert selecting_fits(by_variable(results.records))["method"].to_list() == ["oracle"]
    assert true_variables(results.records)["column", "truth"].rows() == [(0, 2), (2, 0)]


def test_a_page_counts_only_what_was_selected(table, tmp_path):
    def text(methods, data):
        page = wb.compare(methods, data, "test_mse", reps=2, workers=0).report(tmp_path / "page.html")
        return re.sub(r"(<[^>]*>|\s)+", " ", page.read_text(encoding="utf-8"))

    page = text([ranks_only, dense_with_support], wb.table(table, "y"))
    assert "Selected by, of 1" in page
    assert "Variables selected 1 " in page
    assert "ranks_only" not in page.partition("Median size")[2].partition("The stability index")[0]
    assert "Selection frequency" not in text([ranks_only], SCENARIO)


def test_a_skipped_method_is_not_said_to_fall_short_of_the_baseline():
    methods = ["ols", "lasso", "neighbours(tune=bic)", "mean_only"]
    said = str(wb.compare(methods, SCENARIO, "test_mse", reps=5, workers=0))
    assert "Every method beats the baseline" in said

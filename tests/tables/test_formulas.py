"""``--formula``, against R (tests/data/formulas.R) and formulaic's own model matrices."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from table_files import says
from typer.testing import CliRunner

import workbench as wb
from workbench.analysis.curves import curves
from workbench.api.models import predict_saved
from workbench.cli import app
from workbench.report.charts.curves import curve_charts

R = json.loads((Path(__file__).parents[1] / "data" / "formulas.json").read_text())
WHOLE, NEW = pl.DataFrame(R["table"], strict=False), pl.DataFrame(R["new"], strict=False)
TABLE = WHOLE.select("age", "dose", "sex", "site", "price")
GAPS = TABLE.with_columns(pl.when(pl.int_range(150) % 7 > 0).then("age"))


def read(formula, frame=TABLE, **options):
    return wb.read_table(frame, formula=formula, **options)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_coefficients_and_saved_predictions_are_those_of_r(case, tmp_path):
    options = {"status": "died"} if case["family"] == "cox" else {"family": case["family"]}
    fitted = wb.fit_table(WHOLE, method="ols", formula=case["formula"], **options)
    ours = dict(zip(fitted.fit.names, fitted.fit.coef, strict=True))
    assert len(ours) == len(case["coefficients"])
    if case["same_columns"]:
        assert ours == pytest.approx(case["coefficients"], rel=1e-5)
    predicted, _ = fitted.prediction(NEW)
    assert predicted[:, -1].to_numpy() == pytest.approx(
        fitted.fit.family.mean(np.array(case["eta"])), rel=1e-5
    )
    model = wb.load_model(fitted.save(tmp_path / "model.json"))
    assert predict_saved(model, NEW, None, {}, None).frame.equals(predicted)


@pytest.mark.parametrize(
    "terms",
    ["cr(age, df=5) + dose", "cc(age, df=4):sex", "sex:site + dose:age + dose:site", "site*cr(dose, df=3)"],
)
def test_the_columns_have_full_rank_and_span_what_formulaics_do(terms):
    from formulaic import model_matrix

    ours = np.column_stack([np.ones(150), read(f"price ~ {terms}").data.X])
    theirs = model_matrix(terms, pd.DataFrame(TABLE.to_dict(as_series=False))).to_numpy()
    ranks = [np.linalg.matrix_rank(each) for each in (ours, theirs, np.hstack([ours, theirs]))]
    assert ranks == [ours.shape[1]] * 3


@pytest.mark.parametrize("method", R["steps"])
def test_a_search_keeps_the_lower_terms_of_an_interaction_as_rs_step_does(method):
    fitted = wb.fit_table(
        WHOLE, method=method, formula="log(price) ~ (poly(age, 2) + log(dose) + sex + site)^2"
    )
    selected = map(fitted.table.data.block_name, fitted.fit.support)
    assert {frozenset(name.split(":")) for name in selected} == {
        frozenset(name.split(":")) for name in R["steps"][method]
    }


def test_a_dot_is_the_usual_predictors():
    frame = WHOLE.with_columns(id=pl.format("P{}", pl.int_range(150)))
    options = {"status": "died", "weights": "price", "drop": "ill"}
    plain, dotted = wb.read_table(frame, "days", **options), read("days ~ .", frame, **options)
    assert (dotted.data.names, dotted.identifier) == (plain.data.names, "id")
    assert np.array_equal(dotted.data.X, plain.data.X)
    assert read("I(price / dose) ~ .").data.names == ("age", "sex=m", "site=b", "site=c")


def test_options_name_terms_and_awkward_columns():
    frame = TABLE.rename({"age": "mother's age", "dose": "class"}).with_columns(ward=pl.int_range(150) % 3)
    table = read(
        "price ~ . + ns(`Mother's age`, 2) + log(class)*C(ward) + sex:site",
        frame,
        keep=["mother's age", "ward:log(class)"],
        drop="site:sex",
        reference={"ward": 2},
    )
    assert dict(zip(table.data.blocks, table.data.penalty_weights, strict=True)) == {
        **dict.fromkeys(["class", "sex", "site", "ward", "log(class)"], 1),
        **dict.fromkeys(["ns(`mother's age`, 2)", "log(class):ward"], 0),
    }
    assert table.data.names[-2:] == ("log(class):ward=0", "log(class):ward=1")


def test_a_spline_is_selected_whole_by_default():
    formula = "log(price) ~ . + bs(age, df=8)"
    whole, by_column = (wb.fit_table(TABLE, method=m, formula=formula) for m in (None, "lasso(lam=0.05)"))
    assert sum(name.startswith("bs(") for name in whole.fit.selected) == 8
    assert says(by_column.notices, "Only some columns")
    assert not says(whole.notices, "Only some columns")
    assert wb.fit_table(TABLE, formula="price ~ site + log(dose)").label == "lasso"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(price, sex) ~ age", "--status"),
        ("cbind(price, dose) ~ age", "--trials"),
        ("price ~ age + offset(log(dose))", "--exposure"),
        ("price ~ age + strata(site)", "--strata"),
        ("price ~ age + (1 | site)", "--groups"),
        ("price ~ 0 + age", "fit_intercept=False"),
        ("price ~ age - 1", "fit_intercept=False"),
        ("price ~ age^2", r"I\(x\^2\)"),
        ("price ~ age + factor(age)", "both as a number and as a factor"),
        ("price ~ . - agee", "Did you mean 'age'"),
        ("price ~ log(age - 30)", r"row \d+: column 'age' has .* no finite number"),
        ("log(price - 1) ~ age", "no finite number"),
        ("log(price) ~ price", "must not predict"),
        ("scale(price) ~ age", "other rows"),
        ("price ~ log(site)", "is a factor"),
        ("price ~ ns(age, df=1e9)", "whole number"),
        ("price ~ .^40", "too many terms"),
        ("price ~ age dose", "cannot read"),
        ("price ~ print(age)", "no function 'print'"),
        ("price ~ I(age[0])", "only numbers"),
    ],
)
def test_what_cannot_be_fitted_as_written_is_refused(formula, message):
    with pytest.raises(wb.UsageError, match=message):
        read(formula)


def test_terms_follow_their_filled_variable_and_no_held_out_row():
    def filled(frame):
        data = pickle.loads(pickle.dumps(read("price ~ age*dose + I(age^2)", frame).data))
        train = data.subset(np.arange(100))
        picked = train.select(np.array([0, 2]))
        assert np.array_equal(picked.X, train.X[:, [0, 2]])
        return [train.X, train.folds(3)[0].X, train.filled(data.subset(np.arange(100, 150)))]

    parts = filled(GAPS)
    for age, dose, square, product in (X.T for X in parts):
        assert (square, product) == (pytest.approx(age**2), pytest.approx(age * dose))
    later = pl.int_range(150) >= 100
    changed = GAPS.with_columns(pl.col("age") + 30 * later, price=pl.col("price").reverse())
    assert np.array_equal(filled(changed)[0], parts[0])


def test_test_rows_are_scored_as_they_are_predicted():
    test = GAPS[100:]
    fitted = wb.fit_table(GAPS[:100], method="ols", formula="log(price) ~ ns(age, 3)*sex + dose", test=test)
    errors = fitted.prediction(test).frame["predicted log(price)"] - test["price"].log()
    assert fitted.test_scores()["test_mse"] == pytest.approx((errors**2).mean())


def test_counts_place_the_knots_as_the_expanded_table_does():
    frame = TABLE.with_columns(people=1 + 3 * (pl.col("age") > 60))
    counted = read("price ~ ns(age, 3)", frame, counts="people")
    expanded = read("price ~ ns(age, 3)", TABLE[np.arange(150).repeat(frame["people"])])
    assert np.array_equal(counted.data.X, expanded.data.X)


def test_the_command_line_saves_and_predicts_on_a_named_scale(tmp_path):
    table, new, model = (tmp_path / name for name in ("table.csv", "new.csv", "model.json"))
    TABLE.write_csv(table)
    NEW.write_csv(new)
    words = ["fit", table, "--formula", "log(price) ~ ns(age, 3) + log(dose)", "-m", "ols", "--save", model]
    fitted = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    predicted = CliRunner().invoke(app, ["predict", str(model), str(new)], catch_exceptions=False)
    assert "predicted log(price)" in predicted.stdout.splitlines()[0]
    assert all("scale of log(price)" in each.stderr for each in (fitted, predicted))
    assert "extrapolated on lines 2, 6" in predicted.stderr
    with pytest.raises(wb.UsageError, match="row 1: column 'dose' has '0'"):
        wb.load_model(model).predict(NEW.with_columns(dose=0))
    saved = model.read_text()
    for old, damaged in (('"function": "log"', '"function": "eval"'), ('"degree": 3', '"degree": 9999')):
        model.write_text(saved.replace(old, damaged))
        with pytest.raises(wb.UsageError, match="damaged"):
            wb.load_model(model)
    model.write_text(saved.replace('"name": "dose"', '"name": "other"'))
    with pytest.raises(wb.UsageError, match="damaged"):
        wb.load_model(model)


def test_a_curve_is_the_change_in_the_prediction_and_its_band_that_of_the_contrast():
    import statsmodels.api as sm

    fitted = wb.fit_table(TABLE, method="ols", formula="price ~ (age + I(age^2))*sex + dose")
    inference = fitted.intervals()
    (found,) = curves(fitted.table, fitted.fit, inference)
    men = found.frame.filter(group="sex = m")
    ages = np.r_[found.median, men["x"]]
    rows = pl.DataFrame({"age": ages, "sex": "m", "dose": 7.0})
    predicted = fitted.prediction(rows).frame["predicted"].to_numpy()
    assert men["effect"].to_numpy() == pytest.approx(predicted[1:] - predicted[0])
    assert men["estimate"].to_numpy() == pytest.approx(predicted[1:] - predicted[0])

    line, square = ages[-1] - ages[0], ages[-1] ** 2 - ages[0] ** 2
    model = sm.OLS(TABLE["price"].to_numpy(), sm.add_constant(fitted.table.data.X))
    tests = (
        model.fit(cov_type=kind, use_t=True).t_test([0, line, square, 0, 0, line, square])
        for kind in ("nonrobust", "HC3")
    )
    classical, robust = (np.ptp(test.conf_int()) for test in tests)
    assert men["high"][-1] - men["low"][-1] == pytest.approx(max(classical, robust * np.sqrt(149 / 150)))
    (figure,) = curve_charts(fitted.table, fitted.fit, fitted.label, inference)
    figure.to_altair().to_dict(validate=True)

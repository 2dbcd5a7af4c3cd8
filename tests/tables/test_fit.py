"""``workbench fit`` and ``wb.fit_table``."""

import io
import json

import numpy as np
import polars as pl
import pytest
from browser import open_page  # noqa: F401
from table_files import CLEAN, INPUTS, TARGET, simulated, written
from typer.testing import CliRunner

import workbench as wb
from workbench import specs
from workbench.cli import app, file_options

AWKWARD = INPUTS / "other" / "awkward_names.csv"


def fit(*words):
    return CliRunner().invoke(app, ["fit", *map(str, words)], catch_exceptions=False)


def test_json_agrees_with_a_fit_to_the_arrays():
    result = json.loads(fit(CLEAN, "--target", TARGET, "--json").stdout)
    frame = pl.read_csv(CLEAN)
    expected = wb.fit(frame.drop(TARGET), frame[TARGET])
    assert result["coef"] == pytest.approx(dict(zip(expected.names, expected.coef, strict=True)))
    assert (result["selected"], result["rows"]) == (expected.selected, 40)
    assert (result["intercept"], result["lambda"]) == pytest.approx((expected.intercept, expected.lam))


def test_results_go_to_stdout_and_notices_to_stderr():
    result = fit(
        INPUTS / "other" / "text_columns.csv",
        "-t",
        TARGET,
        "-m",
        "lasso(lam=99)",
        "--keep",
        "age",
        "--intervals",
    )
    assert "selects 1 of 6 variables" in result.stdout
    assert "95% interval" in result.stdout
    assert "Left out 'patient'" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--target"),
        (["-t", "age", "-m", "lasso", "-m", "scad"], "one method"),
        (["-t", "age", "-m", "oracle"], "true coefficients"),
        (["-t", "age", "--family", "gausian"], "gaussian"),
        (["-t", "age", "--out", CLEAN], r"end in \.html"),
    ],
)
def test_mistakes(words, message):
    with pytest.raises(wb.UsageError, match=message):
        fit(CLEAN, *words)


def test_every_file_option_is_a_flag_and_survives_the_spec():
    assert {option.name for option in file_options.OPTIONS} == set(wb.TableOptions().file_options())
    settings = {
        "target": "lasso",
        "drop": ['a"b', "it's", "1"],
        "family": "poisson",
        "sheet": "2",
        "na": ["-9"],
    }
    table = specs.one("generator", file_options.spec("C:\\new (1).csv", settings))
    assert (table.path, table.target, table.drop, table.family.name) == (
        "C:\\new (1).csv",
        "lasso",
        ('a"b', "it's", "1"),
        "poisson",
    )


def test_predictions_match_by_name_and_cope_with_new_levels_and_gaps(tmp_path):
    train = simulated(40, 2).with_columns(
        site=pl.Series(list("aaab") * 10), id=pl.format("P{}", pl.int_range(40))
    )
    train.write_csv(tmp_path / "train.csv")
    new = written(tmp_path, "site;x2;id;other;x1\nb;1,5;=1+1;7;2\nc;0;B;7;\n")
    words = (tmp_path / "train.csv", "-t", "y", "-m", "ols", "--missing", "mean")
    model, result = json.loads(fit(*words, "--json").stdout), fit(*words, "--predict", new)
    predictions = pl.read_csv(io.StringIO(result.stdout))
    expected = np.array([[2, 1.5, 1], [train["x1"].mean(), 0, 0.25]]) @ list(model["coef"].values())
    np.testing.assert_allclose(predictions["predicted"], expected + model["intercept"])
    assert predictions["line", "id"].rows() == [(2, "'=1+1"), (3, "B")]
    assert "'c' in 'site'" in result.stderr


def test_new_rows_need_only_the_selected_columns(tmp_path):
    fitted = wb.fit_table(simulated(), "y", "lasso(lam=2.5)")
    assert fitted.fit.selected == ["x1"]
    with pytest.warns(UserWarning, match="decimal comma"):
        predicted = fitted.predict(written(tmp_path, "x1\n1,5\n-2,25\n"))["predicted"]
    np.testing.assert_allclose(predicted, fitted.fit.intercept + fitted.fit.coef[0] * np.array([1.5, -2.25]))
    for text, message in [
        ("x_1,x2\n1,2\n", "no column 'x1'.*mean 'x_1'"),
        ("x1,x2\n1,2\n4O,1\n", "line 3.*'4O'"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            fitted.predict(written(tmp_path, text))


def test_every_new_row_gets_a_prediction(tmp_path):
    fitted = wb.fit_table(simulated(), "y", "lasso(lam=2.5)")
    with pytest.warns(UserWarning, match="Filled 2"):
        assert fitted.predict(written(tmp_path, "id,x1,x2\nA,1,2\nB,,\nC,3,4\nD,,\n"))["line"].to_list() == [
            2,
            3,
            4,
            5,
        ]


def test_classes_are_predicted_by_name_and_a_test_file_is_scored():
    train, test = (
        simulated(seed=seed).with_columns(
            y=pl.when(pl.col("y") > 0).then(pl.lit("ill")).otherwise(pl.lit("well"))
        )
        for seed in (0, 1)
    )
    fitted = wb.fit_table(train, "y", event="ill", test=test)
    predictions = fitted.predict(test)
    assert ((predictions["probability of ill"] > 0.5) == (predictions["predicted"] == "ill")).all()
    assert fitted.test_scores()["misclassification"] == pytest.approx(
        (predictions["predicted"] != test["y"]).mean()
    )
    assert fitted.test_scores()["misclassification"] < 0.25


def test_the_page_draws_its_charts_and_keeps_names_as_text(tmp_path, open_page):  # noqa: F811
    fit(AWKWARD, "-t", TARGET, "--intervals", "--out", tmp_path / "fit.html")
    assert "<b>x" not in (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert open_page(tmp_path / "fit.html").check() == 2


@pytest.mark.parametrize(
    "method", ["ols", "lasso(lam=99)", "forward", "elastic_net(l1_ratio=[0.2, 0.9])", "ridge(tune=gcv)"]
)
def test_any_fit_shows_itself(method, tmp_path):
    fitted = wb.fit_table(AWKWARD, TARGET, method)
    page = fitted.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    for html in (page, fitted._repr_html_(), fitted.fit._repr_html_()):
        assert "(intercept)" in html
        assert ("&lt;/script&gt;&lt;b&gt;x" in html) == (html is page or method != "lasso(lam=99)")


@pytest.mark.parametrize(("family", "name"), [("binomial", "odds ratio"), ("poisson", "rate ratio")])
def test_ratios_stand_beside_coefficients(family, name, tmp_path):
    # 10 events in 40 against 20 in 40.
    rows = {"arm": ["a"] * 40 + ["b"] * 40, "y": [1, 0, 0, 0] * 10 + [1, 0] * 20}
    pl.DataFrame(rows).write_csv(tmp_path / "trial.csv")
    expected = {"binomial": 3.0, "poisson": 2.0}[family]
    words = (tmp_path / "trial.csv", "-t", "y", "-m", "ols", "--family", family, "--intervals")
    result = json.loads(fit(*words, "--json").stdout)
    assert (result["ratio_name"], result["ratios"]) == (name, {"arm=b": pytest.approx(expected)})
    assert result["intervals"][0]["ratio"] == pytest.approx(expected)
    text = fit(*words, "--out", tmp_path / "fit.html").stdout
    for shown in (text, (tmp_path / "fit.html").read_text(encoding="utf-8")):
        assert (shown.count(name.capitalize()), shown.count(f"{expected:.2f}") >= 2) == (2, True)


def test_ratios_near_one_and_beyond_any_number():
    frame = simulated(80).with_columns(pl.col("x1") * 1e5, pl.col("x2") * 1e-6, y=pl.col("y").sin() > 0)
    fitted = wb.fit_table(frame.select("x1", "x2", "y"), "y", "ols")
    shown = {row[0].text: row[2].text for row in fitted.view().coefficients().rows}
    assert np.log(float(shown["x1"])) == pytest.approx(fitted.fit.coef[0], rel=0.05)
    assert fitted.coefficients.filter(variable="x2")["ratio"].to_list() == [None]
    assert "ratio" not in wb.fit_table(simulated(), "y").coefficients.columns


@pytest.mark.parametrize(
    ("last", "options", "sentence"),
    [
        (1, {}, "binomial, because y has 2 different values (0 and 1)"),
        (9, {}, "gaussian, because y has 3 different values (0, 1 and 9)"),
        (9, {"family": "poisson"}, "poisson, as given"),
    ],
)
def test_the_family_is_always_stated(last, options, sentence):
    frame = simulated(40).with_columns(y=pl.Series([0, 1] * 19 + [0, last]))
    assert f"The family is {sentence}" in repr(wb.fit_table(frame, "y", "ols", **options))


def jittered(X, y):
    return np.linalg.lstsq(X, y)[0] + np.random.standard_normal(X.shape[1])


@pytest.mark.parametrize(
    ("options", "seed"),
    [({}, {}), ({"groups": "ward", "keep": "x4"}, {"seed": 7}), ({"target": "ill"}, {"seed": 0})],
)
def test_fit_and_compare_give_the_same_final_model(options, seed):
    frame = simulated(60, 6, noise=4).with_columns(
        pl.when(pl.int_range(60) % 7 > 0).then("x3"), ward=pl.int_range(60) // 3
    )
    frame, options = frame.with_columns(ill=pl.col("y") > 0), {"target": "y", **options}
    options["drop"] = ["y" if options["target"] == "ill" else "ill"]
    methods = {"scad": "scad", "repeated": "lasso(tune=cv(folds=3, repeats=2))", "stability": "stability"}
    if len(options) == 2 and not seed:
        methods["jittered"] = jittered
    table = wb.table(frame, **options)
    results = wb.compare(list(methods.items()), table, reps=1, workers=0, progress=False, **seed)
    for label, method in methods.items():
        alone = wb.fit_table(frame, method=method, **options, **seed).fit
        final = results.records.finals.filter(method=label).collect().row(0, named=True)
        assert final["columns"] == alone.support.tolist()
        np.testing.assert_allclose(final["values"], alone.coef[alone.support], rtol=1e-9)
        np.testing.assert_allclose(wb.replay(method, table, rep=None, **seed).coef, alone.coef, rtol=1e-9)

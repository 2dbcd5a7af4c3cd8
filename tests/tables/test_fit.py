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
    assert "selects 1 of 7 variables" in result.stdout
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
    words = (tmp_path / "train.csv", "-t", "y", "-m", "ols")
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
        assert ("&lt;/script&gt;&lt;b&gt;x" in html) == (method != "lasso(lam=99)")

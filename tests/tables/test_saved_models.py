"""``workbench fit --save``, ``workbench predict``, ``TableFit.save`` and ``wb.load_model``."""

import inspect
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from table_files import INPUTS, TARGET, simulated, written
from typer.testing import CliRunner

import workbench as wb
from workbench import specs
from workbench.api.models import READING_OPTIONS
from workbench.cli import app, predict

# Never edit it: users' files of this version must load in every later release.
FROZEN = Path(__file__).parents[1] / "data" / "model-format-1.json"


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def clinic(family="gaussian"):
    frame = simulated(80).with_columns(
        pl.when(pl.int_range(80) % 9 > 0).then("x2"),
        id=pl.format("P{}", pl.int_range(80)),
        site=pl.Series(["north", "south", "east", "north"] * 20),
    )
    eta = (frame["y"] / 4 + (frame["site"] == "south")).to_numpy()
    return frame.with_columns(y=specs.one("family", family).sample(eta, np.random.default_rng(0)))


def test_the_frozen_example_predicts_what_its_numbers_say(tmp_path):
    new = written(
        tmp_path, "site,patient,age,income\nnorth,007,60,20000\nsouth,008,-9,50000\nwest,009,40,0\n"
    )
    done = run("predict", FROZEN, new)
    found = pl.read_csv(io.StringIO(done.stdout), schema_overrides={"patient": pl.String})
    stored = json.loads(FROZEN.read_text(encoding="utf-8"))["model"]
    age, _, north, zurich = stored["coding"]["means"]
    X = np.array([[60, 20000, 1, 0], [age, 50000, 0, 0], [40, 0, north, zurich]])
    expected = expit(stored["intercept"] + X @ list(stored["coefficients"].values()))
    np.testing.assert_allclose(found["probability of ill"], expected)
    assert found["patient", "predicted"].rows() == [("007", "ill"), ("008", "ill"), ("009", "ill")]
    assert "'west'" in done.stderr


@pytest.mark.filterwarnings("ignore:Filled")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("method", ["lasso(tune=bic)", "ols", "mean_only"])
def test_a_loaded_model_predicts_as_the_fit_does(family, method, tmp_path):
    frame = clinic(family)
    fitted = wb.fit_table(frame, "y", method, family=family)
    found = wb.load_model(fitted.save(tmp_path / "model.json")).predict(frame.drop("y").reverse())
    np.testing.assert_allclose(found[:, -1][::-1], fitted.fit.predict(fitted.table.data.X), rtol=1e-12)
    assert found["id"].to_list() == frame["id"].reverse().to_list()


@pytest.mark.parametrize(
    "name", ["other/awkward_names.csv", "other/text_columns.csv", "same/title.xlsx", "same/semicolons.csv"]
)
def test_the_two_commands_print_the_same_predictions(name, tmp_path):
    file, model = INPUTS / name, tmp_path / "model.json"
    direct = run("fit", file, "-t", TARGET, "-m", "ols", "--save", model, "--predict", file)
    assert run("predict", model, file).stdout == direct.stdout
    assert len(direct.stdout.splitlines()) == 41


def test_the_file_holds_no_row_and_no_unselected_variable(tmp_path):
    frame = simulated(200).with_columns(
        id=pl.format("P{}", pl.int_range(200)), town=pl.Series(["Oslo", "Bern"] * 100)
    )
    text = wb.fit_table(frame, "y", "lasso(lam=1)").save(tmp_path / "model.json").read_text()
    assert list(json.loads(text)["model"]["coefficients"]) == ["x1", "x2"]
    assert not [cell for row in frame.rows() for cell in row if str(cell) in text]


@pytest.mark.parametrize("role", [{}, {"drop": "patient_id"}, {"groups": "patient_id"}])
def test_the_identifier_is_kept_whatever_its_role(role, tmp_path):
    frame = simulated().with_columns(patient_id=pl.int_range(60) + 1000)
    model = wb.load_model(wb.fit_table(frame, "y", "ols", **role).save(tmp_path / "model.json"))
    assert model.predict(frame[5:7])["patient_id"].to_list() == ["1005", "1006"]


def test_the_command_and_python_take_the_same_options():
    own = {"model", "file", "identifier", "at", "plugin"}
    assert set(inspect.signature(predict.predict).parameters) - own == set(READING_OPTIONS)


def test_options_describe_the_new_file(tmp_path):
    frame = simulated().with_columns(pl.when(pl.int_range(60) > 0).then("x1").otherwise(-999))
    fitted = wb.fit_table(frame, "y", "lasso(lam=1)", na=[-999], missing="mean")
    model = wb.load_model(fitted.save(tmp_path / "model.json"))
    new = written(tmp_path, "code;x1;x2\nA;1,234;-1\nB;-999;0\n")
    with pytest.warns(UserWarning, match="Filled 2"):
        found = model.predict(new, id="code", decimal="comma", na=[-1])
    means = frame["x1"][1:].mean(), frame["x2"].mean()
    X = np.array([[1.234, means[1]], [means[0], 0]])
    np.testing.assert_allclose(found["predicted"], model.intercept + X @ list(model.coefficients.values()))
    assert found["code"].to_list() == ["A", "B"]
    for options, message in [
        ({"id": "cod", "decimal": "comma"}, "no column 'cod'"),
        ({"sheet": 2}, "for workbooks"),
        ({"target": "y"}, "no option for reading"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            model.predict(new, **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_that_an_editor_saved_again(encoding, tmp_path):
    content = json.dumps(json.loads(FROZEN.read_bytes()), sort_keys=True, ensure_ascii=False)
    model, new = (
        wb.load_model(written(tmp_path, content, "model.json", encoding)),
        "age,income,site\n50,1,Zürich\n",
    )
    assert model.predict(written(tmp_path, new)).equals(wb.load_model(FROZEN).predict(written(tmp_path, new)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format 2.*Upgrade"),
        ('"version": 1', '"version": "one"', "damaged"),
        ('"intercept"', '"from_the_future": 1, "intercept"', "'from_the_future'.*Upgrade"),
        ('"name": "age"', '"name": "age", "knots": [1]', "'knots'.*Upgrade"),
        ('"intercept"', '"constant"', "damaged.*intercept"),
        ('"age": ', '"age": NaN, "income": ', "damaged.*not finite"),
        ('"site=north"', '"site=west"', "damaged.*do not match"),
        ('"means": [', '"means": [1, ', "damaged.*do not match"),
        ('"model": {', '"other": {', "damaged"),
        ('"binomial"', '"probit"', "family that is not installed"),
        ('"binomial"', '"print(1)"', "family that is not installed"),
        ("varsel-workbench model", "other", "not a model"),
        ("}\n}", "", "not valid JSON"),
    ],
)
def test_damaged_and_newer_files(old, new, message, tmp_path):
    text = FROZEN.read_text(encoding="utf-8").replace(old, new)
    with pytest.raises(wb.UsageError, match=message):
        wb.load_model(written(tmp_path, text, "model.json"))


def test_other_files_in_place_of_a_model(tmp_path):
    for path in (INPUTS / "clean.csv", INPUTS / "same" / "title.xlsx", written(tmp_path, "[" * 100_000)):
        with pytest.raises(wb.UsageError, match="not a model"):
            wb.load_model(path)
    with pytest.raises(wb.UsageError, match="cannot read"):
        wb.load_model(tmp_path / "absent.json")
    data = written(tmp_path, simulated().write_csv())
    with pytest.raises(wb.UsageError, match=r"end in \.json"):
        run("fit", data, "-t", "y", "--save", data)


def test_a_family_that_would_load_as_another_is_not_saved(tmp_path):
    class Doubled(wb.Gaussian):
        def mean(self, eta):
            return 2 * eta

    fitted = wb.fit_table(simulated(), "y", "mean_only", family=Doubled())
    with pytest.raises(wb.UsageError, match="Doubled must first be offered"):
        fitted.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())

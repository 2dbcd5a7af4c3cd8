"""Missing cells from a table to a saved model, and on to new rows."""

import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import workbench as wb
from workbench.cli import app

pytestmark = pytest.mark.filterwarnings("ignore:Filled")
SPARSE = "scad(lam=0.25)"


def table(seed, missing=0.3):
    """``dose`` has the effect, and ``proxy`` and ``site`` tell of it."""
    rng = np.random.default_rng(seed)
    dose, proxy, other, noise = rng.standard_normal((4, 600))
    site = np.where(dose + rng.standard_normal(600) > 0, "north", "south")
    known = np.where(rng.random(600) < missing, np.nan, dose)
    columns = {"dose": known, "proxy": 0.7 * dose + 0.7 * proxy, "site": site, "other": other}
    return pl.DataFrame({**columns, "y": dose + noise / 2}).fill_nan(None)


def saved(frame, folder, method=SPARSE, **options):
    fitted = wb.fit_table(frame, "y", method, **options)
    return fitted, wb.load_model(fitted.save(folder / "model.json"))


def error(model, rows):
    return ((model.predict(rows)["predicted"] - rows["y"]) ** 2).mean()


def test_a_saved_model_fills_from_variables_that_it_did_not_select(tmp_path):
    (fitted, model), new = saved(table(0), tmp_path), table(1)
    assert list(model.coefficients) == ["dose"]
    test = wb.fit_table(table(0), "y", SPARSE, test=new).test_scores()["test_mse"]
    assert error(model, new) == pytest.approx(test, rel=1e-9)
    assert any("by regression" in notice for notice in fitted.notices)
    _, by_mean = saved(table(0), tmp_path, missing="mean")
    assert not by_mean.coding.regressions
    assert error(model, new) < 0.95 * error(by_mean, new)


def test_new_rows_may_lack_those_variables(tmp_path):
    (_, model), new = saved(table(0), tmp_path), table(1)
    with pytest.warns(UserWarning, match="Filled without 'proxy'"):
        without = error(model, new.drop("proxy"))
    assert without == pytest.approx(error(model, new.with_columns(proxy=pl.lit(None, pl.Float64))))
    assert error(model, new) < without
    assert model.predict(new.drop_nulls().select("dose")).height == new.drop_nulls().height


def test_a_model_of_a_complete_table_fills_from_its_own_variables(tmp_path):
    _, model = saved(table(0, 0), tmp_path, "ols", drop=["other"])
    _, by_mean = saved(table(0, 0), tmp_path, "ols", drop=["other"], missing="mean")
    assert model.coding.auxiliary is None
    assert error(model, table(1)) < 0.8 * error(by_mean, table(1))


@pytest.mark.parametrize(
    "damage",
    [{"columns": ["dose", "proxy"]}, {"columns": ["dose", "a", "b", "c"]}, {"precision": [[1.0]]}],
    ids=str,
)
def test_damaged_regressions_are_refused(damage, tmp_path):
    saved(table(0), tmp_path)
    content = json.loads((tmp_path / "model.json").read_text(encoding="utf-8"))
    content["model"]["coding"]["regressions"][0] |= damage
    (tmp_path / "model.json").write_text(json.dumps(content), encoding="utf-8")
    with pytest.raises(wb.UsageError, match="damaged"):
        wb.load_model(tmp_path / "model.json")


def test_both_ways_of_filling_get_the_same_splits():
    data = [(how, wb.table(table(0), "y", missing=how)) for how in ("fill", "mean")]
    errors = wb.compare(["ols"], data, ["test_mse"], reps=5, progress=False).estimates("test_mse")
    (filled, baseline), (by_mean, same) = errors["value"].to_numpy().reshape(2, 2)
    assert baseline == same
    assert filled < by_mean


def test_the_verdict_names_a_column_that_gives_the_outcome_away():
    frame = table(0, 0).with_columns(y=pl.col("other") > 0)
    answer = wb.compare(["lasso"], wb.table(frame, "y"), reps=2, progress=False).verdict()[0]
    assert "'other'" in answer
    assert "leak" in answer


def test_the_test_score_is_that_of_the_saved_model(tmp_path):
    fitted, model = saved(table(0, 0), tmp_path, test=table(1))
    assert fitted.test_scores()["test_mse"] == pytest.approx(error(model, table(1)))


def test_ols_with_intervals_gives_one_model_as_json(tmp_path):
    table(0).write_csv(file := tmp_path / "table.csv")
    command = ["fit", str(file), "--target", "y", "-m", "ols", "--intervals", "--json"]
    found = json.loads(CliRunner().invoke(app, command).stdout)
    assert found["coef"] == pytest.approx({row["variable"]: row["estimate"] for row in found["intervals"]})
    assert found["rows"] == table(0).drop_nulls().height

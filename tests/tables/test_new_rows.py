"""New rows are read by the model's own coding: a value means the same whatever else is in the file."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from table_files import INPUTS, says, with_column, written

import workbench as wb


def fitted_to(levels, **options):
    """A model whose prediction is ten times the place of the level."""
    frame = pl.DataFrame({"z": levels * 8, "y": 10.0 * np.tile(np.arange(len(levels)), 8)})
    return wb.fit_table(frame, "y", "ols", family="gaussian", **options)


@pytest.mark.parametrize(
    ("levels", "given"),
    [
        (["01", "02", "03"], ["1", "2", "3"]),
        (["1", "2", "3"], ["01", "2.00", "+3"]),
        (["01", "02"], [1.0, 2.0]),
        (["no", "yes"], [0, 1]),
        (["no", "yes"], ["FALSE", "TRUE"]),
        (["no", "yes"], [False, True]),
        (["N", "Y"], ["no", "yes"]),
        (["false", "true"], ["0", "1"]),
        (["0", "1"], ["No", "Yes"]),
        (["50-", "55-", "60+"], ["50-", "55-", "60+"]),
        (["0", "1", "2+"], ["0", "1", "2+"]),
    ],
    ids=str,
)
def test_levels_match_in_another_coding_together_and_alone(levels, given):
    fitted = fitted_to(levels, categorical="z")
    expected = 10 * np.arange(len(levels))
    assert_allclose(fitted.predict(pl.DataFrame({"z": given}))["predicted"], expected, atol=1e-9)
    alone = [fitted.predict(pl.DataFrame({"z": [cell]}))["predicted"].item() for cell in given]
    assert_allclose(alone, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("levels", "given"),
    [
        (["no", "yes"], "2"),
        (["low", "mid", "high"], "1"),
        (["female", "male"], "TRUE"),
        (["female", "male"], "M"),
        (["1", "2", "3"], "high"),
        (["AA", "Aa"], "aa"),
        (["1.1", "1.10"], "1.100"),
    ],
    ids=str,
)
def test_a_value_that_may_be_a_level_in_another_coding_stops(levels, given):
    fitted, new = fitted_to(levels, categorical="z"), pl.DataFrame({"z": [levels[0], given]})
    with pytest.raises(wb.UsageError, match=rf"row 2: column 'z' has '{given}', but the training rows.*--na"):
        fitted.predict(new)


def test_a_worded_level_at_either_end_is_no_heading_or_note(tmp_path):
    new = written(tmp_path, "name,z\nAnn Lee,2 or more\nBo Li,0\nCy Young,1\nDi Ross,1\n")
    fitted = fitted_to(["0", "1", "2 or more"])
    assert_allclose(fitted.predict(new)["predicted"], [20, 0, 10, 10], atol=1e-9)
    new = written(tmp_path, "name,z\nBo Li,0\nCy Young,1\nAnn Lee,2 or more\n")
    assert_allclose(fitted.predict(new)["predicted"], [0, 10, 20], atol=1e-9)


def test_a_level_that_is_new_is_filled():
    frame, notices = fitted_to(["north", "south"]).prediction(pl.DataFrame({"z": ["west", "south"]}))
    assert_allclose(frame["predicted"], [5, 10])
    assert says(notices, "'west'", "filled like a missing cell")


def test_the_classes_of_test_rows_match_in_another_coding():
    train = with_column(y=["no", "yes"])
    test = pl.DataFrame({"x1": [1, 2, 3], "x2": [4, 6, 5], "y": [1, 1, 0]})
    assert wb.read_table(train, "y", test=test).test.y.tolist() == [1, 1, 0]


def test_a_value_far_outside_the_training_range_gets_a_warning(tmp_path):
    path = INPUTS / "other" / "minus999.csv"
    fitted = wb.fit_table(path, "y", "ols", na=-999)
    new = written(tmp_path, "x,y\n50,50\n9999,60\n85,70\n")
    for model in (fitted, wb.load_model(fitted.save(tmp_path / "model.json"))):
        with pytest.warns(UserWarning, match=r"line 3: column 'x' has '9999', which is far outside.*rows\. "):
            model.predict(new)
    assert says(wb.read_table(path, "y", na=-999, test=new).notices, "'9999'", "far outside")


@pytest.mark.parametrize("seed", range(5))
def test_no_training_value_is_far_outside_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(9, 12)) * 10.0 ** rng.integers(-12, 12, 12) + rng.choice([0, 1e3], 12)
    table = wb.read_table(pl.DataFrame(X, orient="row"))
    for column, variable in zip(X.T, table.coding.variables, strict=True):
        low, high = variable.limits
        assert 0.9 * np.ptp(column) <= min(column.min() - low, high - column.max())
        assert high - low < 5.1 * np.ptp(column)

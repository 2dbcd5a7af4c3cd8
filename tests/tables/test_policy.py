"""A guess never changes a number: rows, identifiers, mixed columns and codes, and the questions asked."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from table_files import INPUTS, says, simulated, with_column, written

import workbench as wb

OTHER = INPUTS / "other"


def slopes(table):
    data = table.data
    coef = np.linalg.lstsq(np.column_stack([np.ones(data.n), data.X]), data.y)[0]
    return dict(zip(data.names, coef[1:], strict=True))


@pytest.mark.parametrize("summaries", [None, "keep", "skip"])
def test_rows_that_add_up_by_chance_are_observations(summaries):
    table = wb.read_table(OTHER / "false_summary.csv", "cost", summaries=summaries)
    assert table.data.y.tolist() == pl.read_csv(OTHER / "false_summary.csv")["cost"].to_list()
    assert table.facts["Rows used"] == "60 of 60"


def test_keep_is_obeyed_and_skipped_rows_are_counted():
    path = INPUTS / "slope_two" / "subtotals.csv"
    assert wb.read_table(path, "y").facts["Rows used"] == "40 of 42"
    assert wb.read_table(path, "y", summaries="keep").facts["Rows used"] == "42 of 42"


def test_age_bands_are_a_factor():
    table = wb.read_table(OTHER / "age_bands.csv", "deaths", exposure="years")
    ages = pl.read_csv(OTHER / "age_bands.csv")["age"]
    assert table.variables[0].levels == tuple(ages.unique().sort())
    assert np.diff([0, *slopes(table).values()]).min() > 0


def test_a_top_coded_count_is_a_factor():
    assert wb.read_table(OTHER / "top_coded.csv", "y").variables[0].levels == ("0", "1", "2", "3+")


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1-", "5-", "10-"],
        ["<50", "50-", "55-", "60+"],
        ["0.5-", "1.0-", "1.5-"],
        [f"{age}-" for age in range(0, 90, 5)],
        ["1935-", "1940-", "1945-"],
        ["(1)", "(2)", "(3)"],
        ["1", "2", "3a", "3b", "4"],
        ["9", "10", "11", "12", "other"],
        ["0", "1"] * 29 + ["2", "3 or more"],
        ["never", "once a week", "every day"] * 19 + ["never", "never", "2"],
    ],
    ids=lambda cells: cells[-1],
)
def test_bands_and_phrases_are_levels(cells):
    assert set(wb.read_table(with_column(60, z=cells), "y").variables[2].levels) == set(cells)


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(30, 70)), "4O"],
        [*map(str, range(30, 89)), "90+"],
        ["38", "39", "4O"],
        ["0.4", "1.2", "2.7", "ND"],
        ["0.4", "1.2", "2.7", *["<0.1"] * 9],
        ["1", "2", "3", "*"],
        ["1", "2", "3"] * 19 + ["1", "2", "refused"],
    ],
    ids=lambda cells: cells[-1],
)
def test_text_among_measurements_stops(cells):
    with pytest.raises(wb.UsageError, match=r"column 'z' has .* not a number.*--na.*--categorical"):
        wb.read_table(with_column(60, z=cells), "y")


def test_a_minus_after_amounts_is_still_a_sign():
    amounts = np.random.default_rng(0).integers(-500, 500, 24)
    for form in ("{}-", "({})"):
        cells = [form.format(-amount) if amount < 0 else str(amount) for amount in amounts]
        assert_array_equal(wb.read_table(with_column(z=cells), "y").data.X[:, 2], amounts)


def test_minutes_are_not_taken_for_hours():
    with pytest.raises(wb.UsageError, match=r"'58:30', which could be in hours or in minutes"):
        wb.read_table(with_column(race=["58:30", "1:01:20", "59:02"]), "y")


def test_a_patient_number_is_left_out():
    table = wb.read_table(OTHER / "pid.csv", "dead")
    assert (table.data.names, table.identifier) == (("x",), "pid")
    assert wb.read_table(OTHER / "pid.csv", "dead", numeric="pid").data.names == ("pid", "x")


def test_an_unnamed_kind_of_number_is_asked_about():
    frame = pl.read_csv(OTHER / "pid.csv").rename({"pid": "Kennung"})
    with pytest.raises(wb.UsageError, match=r"'Kennung'.*like an identifier.*--drop.*--numeric"):
        wb.read_table(frame, "dead")
    assert wb.read_table(frame, "dead", drop="Kennung").data.names == ("x",)
    assert wb.read_table(frame, "dead", numeric="Kennung").data.p == 2


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Subject", np.repeat([308, 309, 330, 331, 349, 372], 10)),
        ("subject", np.tile(np.arange(1, 7), 10)),
        ("Chick", np.repeat(np.arange(1, 16), 4)),
        ("Proband", np.repeat(np.arange(1, 16), 4)),
        ("patient_id", np.random.default_rng(0).integers(100, 130, 60)),
        ("Patient", np.repeat([f"M{number}" for number in range(10)], 6)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_subject_number_that_repeats_needs_groups(name, cells):
    frame = simulated(60, 2).with_columns(pl.Series(name, cells))
    with pytest.raises(wb.UsageError, match=rf"'{name}'.*both sides of a split.*--groups"):
        wb.read_table(frame, "y")
    data = wb.read_table(frame, "y", groups=name).data
    assert (data.names, len(np.unique(data.groups))) == (("x1", "x2"), len(np.unique(cells)))
    assert wb.read_table(frame, "y", drop=name).data.p == 2
    assert wb.read_table(frame, "y", categorical=name).data.p == len(np.unique(cells)) + 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", np.arange(1, 61)),
        ("Age (years)", np.arange(60)),
        ("age", np.repeat(np.arange(1, 31), 2)),
        ("week", np.repeat(np.arange(1, 21), 3)),
        ("Jahr", np.arange(1950, 2010)),
        ("PID", np.random.default_rng(0).integers(0, 7, 60)),
        ("child", np.random.default_rng(0).poisson(2, 60)),
        ("lipid", np.random.default_rng(0).choice(5_000, 60, replace=False)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_quantities_that_resemble_identifiers_are_kept(name, cells):
    table = wb.read_table(simulated(60, 2).with_columns(pl.Series(name, cells)), "y")
    assert_array_equal(table.data.X[:, 2], cells)
    assert not table.notices


@pytest.mark.parametrize("code", ["-999.0", "9999", "-99", "999.9"])
def test_a_code_for_missing_stops_until_it_is_declared(code, tmp_path):
    path = written(tmp_path, (OTHER / "minus999.csv").read_text().replace("-999.0", code))
    with pytest.raises(wb.UsageError, match=rf"line 2: column 'x' has '{code}'.*--na {float(code):g} "):
        wb.read_table(path, "y")
    x, y = np.loadtxt(path, delimiter=",", skiprows=6).T
    assert slopes(wb.read_table(path, "y", na=code))["x"] == pytest.approx(np.polyfit(x, y, 1)[0])
    assert wb.read_table(path, "y", numeric="x").data.X[0, 0] == float(code)


def test_a_code_in_the_target_or_in_a_yes_no_column():
    with pytest.raises(wb.UsageError, match=r"column 'x' has '-999.0'.*--na"):
        wb.read_table(OTHER / "minus999.csv", "x")
    assert wb.read_table(OTHER / "minus999.csv", "x", na=-999).data.n == 95
    assert wb.read_table(OTHER / "minus999.csv", "x", numeric="x").data.names == ("y",)
    with pytest.raises(wb.UsageError, match=r"column 'smoker' has '9'.*--na 9 "):
        wb.read_table(with_column(smoker=[0, 1, 0, 1, 9]), "y")


def test_a_code_may_be_a_value_in_another_column(tmp_path):
    frame = with_column(school=[8, 12, 16, 99], weight=[70, 99, 85])
    with pytest.raises(wb.UsageError, match=r"'school' has '99'.*--na COLUMN=99"):
        wb.read_table(frame, "y")
    fitted = wb.fit_table(frame, "y", "ols", na="school=99")
    assert fitted.table.data.X[:4, 2:].tolist() == [[8, 70], [12, 99], [16, 85], [12, 70]]
    with pytest.warns(UserWarning, match="missing"):
        predicted = wb.load_model(fitted.save(tmp_path / "model.json")).predict(frame)["predicted"]
    assert_allclose(predicted, fitted.fit.predict(fitted.table.data.X))


def test_all_questions_come_at_once_and_their_options_settle_them():
    frame = with_column(
        60,
        Subject=np.repeat(np.arange(1, 16), 4).tolist(),
        age=[*map(str, range(30, 70)), "4O"],
        weight=[*range(50, 70), -999],
        dose=["1,234", "2,345", "7"],
        y=[*map(str, range(59)), "5O"],
    )
    with pytest.raises(wb.UsageError, match="5 things need settling") as stop:
        wb.read_table(frame, "y")
    lines = str(stop.value).splitlines()
    for name, option in {"Subject": "--groups", "age": "--na", "weight": "--na", "dose": "--decimal"}.items():
        assert says(lines, repr(name), option)
    assert wb.read_table(frame, "y", groups="Subject", na=["4O", "5O", -999], decimal="point").data.p == 5


def clean_table(seed):
    """Columns of many kinds under ordinary names, sorted by one of them in half of the tables."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([8, 20, 60, 300]))
    columns = {
        "age": rng.integers(18, 100, n),
        "height": rng.normal(170, 10, n).round(),
        "income": np.exp(rng.normal(10, 1, n)).round(),
        "visits": rng.poisson(rng.choice([1, 5]), n),
        "rating": rng.integers(1, 10, n),
        "change": rng.normal(0, 30, n).round(),
        "percent": (100 * rng.beta(2, 1, n)).round(1),
        "year": 1700 + np.arange(n),
        "treated": np.arange(n) % 2,
    }
    names = rng.choice(list(columns), rng.integers(1, 6), replace=False)
    frame = pl.DataFrame({name: columns[name] for name in names}).with_columns(y=rng.normal(size=n).round(3))
    return frame.sort(frame.columns[seed % frame.width]) if seed % 2 else frame


def test_a_clean_table_is_never_stopped_changed_or_cautioned(tmp_path):
    for seed in range(60):
        frame = clean_table(seed)
        table = wb.read_table(written(tmp_path, frame.write_csv()), "y")
        assert_array_equal(np.column_stack([table.data.X, table.data.y]), frame.to_numpy(), str(seed))
        assert [notice for notice in table.notices if "exact repeats" not in notice] == [], seed


def test_prose_in_quotation_marks_does_not_make_spaces_the_separator(tmp_path):
    story = '"' + "\n".join(["Once upon a time there was"] * 30) + '"'
    path = written(tmp_path, f"x,story,y\n1,{story},4\n5,{story},9\n2,short,5\n")
    assert wb.read_table(path, "y").data.y.tolist() == [4, 9, 5]


def test_a_few_lists_among_whole_numbers_are_not_decimals(tmp_path):
    frame = with_column(source=["3", "4", "7", "3", "4", "7", "4", "20,22"])
    assert "20,22" in wb.read_table(written(tmp_path, frame.write_csv()), "y").variables[2].levels


def test_counts_that_tie_within_groups_are_no_copies():
    rng = np.random.default_rng(0)
    groups = {name: rng.choice(["a", "b"], 120) for name in ("sex", "school", "form")}
    counts = pl.DataFrame({**groups, "days": rng.negative_binomial(1, 0.05, 120)})
    assert counts.is_duplicated().any()
    assert not says(wb.read_table(counts, "days").notices, "exact repeats")
    measured = counts.with_columns(days=rng.random(120))
    assert says(wb.read_table(pl.concat([measured, measured[:5]]), "days").notices, "exact repeats")

"""What a file itself says comes first: its value labels, formats, index and headings."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal
from table_files import says, simulated, with_column, written

import workbench as wb

WRITERS = {".sav": pyreadstat.write_sav, ".dta": pyreadstat.write_dta, ".xpt": pyreadstat.write_xport}
LABELLED = pytest.mark.parametrize("suffix", [".sav", ".dta"])


def saved(folder, suffix, frame, name="table", **described):
    WRITERS[suffix](frame, path := folder / f"{name}{suffix}", **described)
    return path


@LABELLED
@pytest.mark.parametrize("event", [None, "Dead", "dead", 1])
def test_a_labelled_status(suffix, event, tmp_path):
    frame = with_column(status=[1.0, 2, 2], y=list(range(5, 29)))
    path = saved(tmp_path, suffix, frame, variable_value_labels={"status": {1: "Dead", 2: "Alive"}})
    table = wb.read_table(path, "y", status="status", event=event)
    assert_array_equal(table.data.status, frame["status"] == 1)
    assert table.event == "Dead"


def test_labels_that_do_not_say_which_is_the_event(tmp_path):
    frame, labels = (
        with_column(s=[1.0, 2, 2, 9], y=list(range(5, 29))),
        {1: "Tot", 2: "Lebend", 9: "Unbekannt"},
    )
    path = saved(tmp_path, ".sav", frame, variable_value_labels={"s": labels})
    options = {"status": "s", "na": "Unbekannt", "missing": "drop"}
    with pytest.raises(wb.UsageError, match=r"'Lebend' \(12\), 'Tot' \(6\). Say with --event"):
        wb.read_table(path, "y", **options)
    assert wb.read_table(path, "y", event="Tot", **options).data.status.tolist() == [1, 0, 0] * 6


@LABELLED
@pytest.mark.parametrize(
    "labels",
    [
        {999: "Refused"},
        {998: "Weiß nicht", 999: "Verweigert"},
        {-1: "keine Angabe"},
        {0: "none", 777: "Don't know"},
    ],
    ids=str,
)
def test_labelled_codes_of_a_measurement_are_missing(suffix, labels, tmp_path):
    x = np.arange(20.0, 60)[::-1] % 37 + 0.5
    coded = np.where(np.arange(40) % 8, x, code := max(labels))
    path = saved(
        tmp_path, suffix, pl.DataFrame({"x": coded, "y": 2 * x}), variable_value_labels={"x": labels}
    )
    fitted = wb.fit_table(path, "y", "ols")
    assert fitted.fit.coef[0] == pytest.approx(2)
    assert says(fitted.notices, "Took as missing", f"{code} = ", "'x' (5 cells)")
    assert wb.read_table(path, "x").data.n == 35
    # The code means the same alone in a file, and in a file without labels.
    model, alone = wb.load_model(fitted.save(tmp_path / "model.json")), pl.DataFrame({"x": [float(code)]})
    for new in (alone, saved(tmp_path, suffix, alone, "new", variable_value_labels={"x": labels})):
        with pytest.warns(UserWarning, match="missing"):
            assert model.predict(new)["predicted"].item() == pytest.approx(2 * x.mean())


@pytest.mark.parametrize(
    "labels", [{99: "99 or older"}, {0: "none"}, {-3: "against", 99: "for", 0: "neutral"}], ids=str
)
def test_labelled_values_stay_values(labels, tmp_path):
    frame = with_column(z=[-3.0, 0, 40, 55, 70, 85, 99])
    table = wb.read_table(saved(tmp_path, ".sav", frame, variable_value_labels={"z": labels}), "y")
    assert_array_equal(table.data.X[:, 2], frame["z"])


@LABELLED
def test_an_unlabelled_code_does_not_hide_the_known_levels(suffix, tmp_path):
    labels = {"variable_value_labels": {"dose": {1: "low", 2: "mid", 3: "high", 9: "Refused"}}}
    train = pl.DataFrame({"dose": [1.0, 2, 3, 9] * 6, "y": [10.0, 40, 20, 30] * 6})
    fitted = wb.fit_table(saved(tmp_path, suffix, train, **labels), "y", "ols")
    new = saved(tmp_path, suffix, pl.DataFrame({"dose": [1.0, 2, 3, 9, 4]}), "new", **labels)
    frame, notices = fitted.prediction(new)
    assert_allclose(frame["predicted"], [10, 40, 20, 30, 25])
    assert says(notices, "'4' in 'dose'")
    by_code = wb.fit_table(train, "y", "ols", categorical="dose")
    assert_allclose(by_code.prediction(new).frame["predicted"], [10, 40, 20, 30, 25])


def test_codes_without_their_labels_mean_what_they_did_in_training(tmp_path):
    frame, labels = pl.DataFrame({"smoker": [1.0, 2] * 9, "y": [10.0, 40] * 9}), {1: "no", 2: "yes"}
    path = saved(tmp_path, ".sav", frame, variable_value_labels={"smoker": labels})
    model = wb.load_model(wb.fit_table(path, "y", "ols", family="gaussian").save(tmp_path / "model.json"))
    for cells, expected in (([1], [10]), (["2", "no"], [40, 10])):
        assert_allclose(model.predict(pl.DataFrame({"smoker": cells}))["predicted"], expected)


def test_labels_that_are_other_numbers_than_their_codes(tmp_path):
    frame, labels = pl.DataFrame({"kids": [1.0, 2, 3] * 6, "y": [5.0, 40, 20] * 6}), {1: "0", 2: "1", 3: "2"}
    path = saved(tmp_path, ".sav", frame, variable_value_labels={"kids": labels})
    fitted = wb.fit_table(path, "y", "ols", reference="kids=1")
    assert dict(zip(fitted.fit.names, fitted.fit.coef, strict=True)) == pytest.approx(
        {"kids=0": -35, "kids=2": -20}
    )


def test_a_factor_with_an_unlabelled_code_is_asked_about(tmp_path):
    labels = {"site": {1: "north", 2: "south", 3: "east"}}
    path = saved(tmp_path, ".sav", with_column(site=[1.0, 1, 2, 3, 4]), variable_value_labels=labels)
    with pytest.raises(
        wb.UsageError, match=r"row 5: column 'site' has '4', which has no label.*--categorical"
    ):
        wb.read_table(path, "y")
    assert wb.read_table(path, "y", reference="site=2").variables[2].levels == ("south", "4", "east", "north")


@pytest.mark.parametrize(
    ("suffix", "style"), [(".sav", "TIME8"), (".sav", "DTIME11"), (".xpt", "TIME8"), (".xpt", "HHMM5")]
)
def test_durations_above_a_day(suffix, style, tmp_path):
    seconds = [30 * 3600.0, 6 * 3600.0, 90.5]
    path = saved(tmp_path, suffix, with_column(stay=seconds), variable_format={"stay": style})
    table = wb.read_table(path, "y")
    assert (table.data.X[:3, 2].tolist(), table.variables[2].unit) == (seconds, "s")


MARCH = datetime.date(2020, 3, 1)
DAYS, SECONDS = (
    (MARCH - datetime.date(1960, 1, 1)).days,
    (MARCH - datetime.date(1582, 10, 14)).total_seconds(),
)


@pytest.mark.parametrize(
    ("suffix", "style", "march", "step"),
    [
        (".dta", "%tdDD/NN/CCYY", DAYS, 1),
        (".dta", "%td", DAYS, 1),
        (".dta", "%tcDDmonCCYY_HH:MM", DAYS * 86_400_000, 60_000),
        (".dta", "%tm", 60 * 12 + 2, 1),
        (".sav", "MOYR8", SECONDS, 31 * 86_400),
        (".sav", "EDATE10", SECONDS, 86_400),
        (".xpt", "MONYY7", DAYS, 31),
        (".xpt", "DATETIME20", DAYS * 86_400, 3_600),
    ],
)
def test_dates_in_any_format(suffix, style, march, step, tmp_path):
    frame = with_column(seen=[float(march + step * later) for later in (2, 0, 1)])
    path = saved(tmp_path, suffix, frame, variable_format={"seen": style})
    table = wb.read_table(path, "y")
    assert table.data.names == ("x1", "x2")
    assert says(table.notices, "'seen': dates")
    assert wb.read_table(path, "y", numeric="seen").data.X[1, 2] == march
    time = wb.read_table(path, "y", time="seen").data.time[:3]
    assert time.argsort().tolist() == [1, 2, 0]
    assert np.datetime64(int(time[1]), "us").astype("M8[M]") == np.datetime64("2020-03")


@pytest.mark.parametrize(("suffix", "style", "usual"), [(".sav", "DATE11", SECONDS), (".dta", "%td", DAYS)])
def test_a_date_out_of_range_stops(suffix, style, usual, tmp_path):
    path = saved(
        tmp_path, suffix, with_column(seen=[float(usual), 1e14, None]), variable_format={"seen": style}
    )
    with pytest.raises(wb.UsageError, match=r"row 2: column 'seen'.*out of range for a date.*--drop"):
        wb.read_table(path, "y")
    assert wb.read_table(path, "y", drop="seen").data.p == wb.read_table(path, "y", na=1e14).data.p == 2


SHUFFLED = np.random.default_rng(0).permutation(90)[:60]


@pytest.mark.parametrize(
    ("levels", "names"),
    [
        ({None: SHUFFLED}, ()),
        ({None: SHUFFLED % 30}, ()),
        ({None: SHUFFLED / 7}, ()),
        ({None: [f"S{number}" for number in SHUFFLED]}, ()),
        ({"dose": SHUFFLED % 4}, ("dose",)),
        ({"dose": SHUFFLED % 4, None: SHUFFLED}, ("dose",)),
    ],
    ids=["shuffled", "concatenated", "fractional", "text", "named", "two levels"],
)
def test_a_pandas_index_in_parquet_is_read_as_in_the_frame(levels, names, tmp_path):
    columns = simulated(60, 2)
    frame = pd.DataFrame(columns.to_dict(as_series=False))
    frame = frame.set_index([pd.Index(values, name=name) for name, values in levels.items()])
    # As pandas stores an index: after the columns, and listed in the metadata.
    stored = {
        name or f"__index_level_{level}__": values for level, (name, values) in enumerate(levels.items())
    }
    columns.hstack(pl.DataFrame(stored)).write_parquet(
        path := tmp_path / "frame.parquet", metadata={"pandas": json.dumps({"index_columns": list(stored)})}
    )
    from_file, from_frame = wb.read_table(path, "y"), wb.read_table(frame, "y")
    assert from_file.data.names == (*names, "x1", "x2")
    assert (from_file.fingerprint(), from_file.identifier) == (
        from_frame.fingerprint(),
        from_frame.identifier,
    )


def test_a_named_range_index_is_restored(tmp_path):
    described = {"index_columns": [{"kind": "range", "name": "age", "start": 20, "stop": 140, "step": 2}]}
    simulated().write_parquet(tmp_path / "frame.parquet", metadata={"pandas": json.dumps(described)})
    assert wb.read_table(tmp_path / "frame.parquet", "y").data.X[:, 0].tolist() == list(range(20, 140, 2))


def with_headings(path, headings, values):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, heading in enumerate(headings):
            sheet.merge_range(0, 2 * place, 0, 2 * place + 1, heading)
        sheet.write_row(1, 0, [*["hr", "bp"] * len(headings), "y"])
        for row, cells in enumerate(values, 2):
            sheet.write_row(row, 0, cells)
    return path


def test_merged_headings_name_their_columns_in_any_order(tmp_path):
    X = np.random.default_rng(0).normal(80, 10, (20, 4)).round(1)
    rows = np.column_stack([X, y := X @ [1, 2, 3, 4]])
    path = with_headings(tmp_path / "a.xlsx", ["Before", "After"], rows)
    fitted = wb.fit_table(path, "y", "ols")
    assert fitted.table.data.names == ("Before hr", "Before bp", "After hr", "After bp")
    swapped = with_headings(tmp_path / "b.xlsx", ["After", "Before"], rows[:, [2, 3, 0, 1, 4]])
    assert_allclose(fitted.prediction(swapped).frame["predicted"], y)
    text = "Before,,After,,\nhr,bp,hr,bp,y\n" + pl.DataFrame(rows, orient="row").write_csv(
        include_header=False
    )
    assert wb.read_table(written(tmp_path, text), "y").fingerprint() == fitted.table.fingerprint()
    numbered = wb.fit_table(path, "y", "ols", header=2)
    assert numbered.table.data.names == ("hr", "bp", "hr (2)", "bp (2)")
    assert_allclose(numbered.prediction(path).frame["predicted"], y)


PROSE = [
    "Blood pressure study, second wave",
    "2024 follow-up of the northern wards",
    "3 patients withdrew before the second visit.",
    "Prepared by:",
    "Do not edit this sheet",
    "* measured while seated",
]


def test_prose_around_a_table_in_any_column(tmp_path):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        frame = simulated(int(rng.choice([6, 30])), int(rng.choice([2, 3, 8])), seed)

        def prose(rng=rng, width=frame.width):
            lines = [
                rng.choice(width + 2, rng.integers(1, 3), replace=False) for _ in range(rng.integers(1, 9))
            ]
            return [[rng.choice(PROSE) if at in line else None for at in range(width + 2)] for line in lines]

        margin, gap = [None] * (seed % 2), [[]] * (seed % 3 > 0)
        table = [[*margin, *row] for row in (frame.columns, *frame.rows())]
        with xlsxwriter.Workbook(tmp_path / "prose.xlsx") as book:
            sheet = book.add_worksheet()
            for row, cells in enumerate([*prose(), *gap, *table, *gap, *prose()]):
                sheet.write_row(row, 0, cells)
        data = wb.read_table(tmp_path / "prose.xlsx", "y").data
        assert_allclose(np.column_stack([data.X, data.y]), frame.to_numpy(), rtol=1e-14, err_msg=str(seed))


def test_an_observation_with_words_for_numbers_is_no_note(tmp_path):
    rows = "name,site,x,y\nAnn Lee,a,1,4\nBo Li,b,5,9\nCy Young,a,2,5\n"
    with pytest.raises(wb.UsageError, match="line 5: column 'y' has 'not done'"):
        wb.read_table(written(tmp_path, rows + "Di Ross,b,not done,not done\n"), "y")
    assert wb.read_table(written(tmp_path, rows + "Di Ross,b,,\n"), "y").facts["Rows used"] == "3 of 4"

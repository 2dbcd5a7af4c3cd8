"""Files that would be fitted wrongly, and without a word, by a reader that took them at face value."""

import bz2
import datetime
import gzip
import lzma
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from table_files import CLEAN, INPUTS, TARGET, says, simulated, with_column, written
from typer.testing import CliRunner

import workbench as wb
from workbench.cli import app

OTHER, SLOPE_TWO = INPUTS / "other", INPUTS / "slope_two"


def assert_slope_two(table):
    data = table.data
    design = np.column_stack([np.ones(data.n), data.X])
    coef = np.linalg.lstsq(design, data.y)[0]
    assert data.n == 40
    assert data.p < 6
    assert coef[1 + data.names.index("x")] == pytest.approx(2, abs=1e-9)
    np.testing.assert_allclose(design @ coef, data.y, atol=1e-8)


@pytest.mark.parametrize("path", sorted(SLOPE_TWO.iterdir()), ids=lambda path: path.name)
def test_every_kind_fits_exactly(path):
    assert_slope_two(wb.read_table(path, "y"))


def test_comments_may_span_the_table():
    assert_slope_two(wb.read_table(OTHER / "series_matrix.txt", "y", transpose=True))


def test_a_percentage_is_the_same_in_text_and_in_a_workbook():
    fitted = wb.fit_table(SLOPE_TWO / "percent_train.csv", "y", "ols")
    assert fitted.predict(OTHER / "percent_new.xlsx")["predicted"].to_list() == pytest.approx([140, 170])
    with pytest.raises(wb.UsageError, match="'share' has '80', but the training rows have percentages"):
        fitted.predict(pl.DataFrame({"x": [50, 50], "share": [20, 80]}))
    bare = wb.fit_table(with_column(share=[20, 35, 80]), "y", "ols")
    with pytest.raises(wb.UsageError, match="no per cent signs"):
        bare.predict(with_column(share=["20%"]))


def test_a_duration_is_seconds_in_every_format(tmp_path):
    laps = [datetime.timedelta(seconds=seconds) for seconds in (2580, 93_784, 61.5)]
    with xlsxwriter.Workbook(tmp_path / "laps.xlsx") as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "[h]:mm:ss"})
        sheet.write_row(0, 0, ["lap", "y"])
        sheet.write_column(1, 0, laps, clock)
        sheet.write_column(1, 1, [4, 9, 5])
    columns = {"lap": laps, "y": [4, 9, 5]}
    pd.DataFrame(columns).to_csv(tmp_path / "pandas.csv", index=False)
    typed = written(tmp_path, "lap,y\n0:43,4\n26:03:04,9\n1:01.5,5\n")
    for source in (
        tmp_path / "laps.xlsx",
        tmp_path / "pandas.csv",
        typed,
        pl.DataFrame(columns),
        pd.DataFrame(columns),
    ):
        assert wb.read_table(source, "y").data.X[:, 0].tolist() == [2580, 93_784, 61.5]


def test_merged_titles_names_and_labels(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, text in {
            "B2:G2": "Trial", "B3:B4": "ward", "C3:D3": "left", "E3:F3": "right", "G3:G4": "y",
            "B5:B6": "north", "B7:B8": "south", "B9:G9": "Source: the clinic",
        }.items():  # fmt: skip
            sheet.merge_range(cells, text)
        sheet.write_row("C4", ["pre", "post", "pre", "post"])
        for row, values in enumerate(np.random.default_rng(0).normal(size=(4, 5)), 4):
            sheet.write_row(row, 2, values)
    data = wb.read_table(tmp_path / "merged.xlsx", "y").data
    assert data.names == ("ward=south", "left pre", "left post", "right pre", "right post")
    assert data.X[:, 0].tolist() == [0, 0, 1, 1]


def test_names_keep_their_letters():
    assert wb.read_table(OTHER / "utf8_accents.csv", "y").data.names[:2] == ("ålder", "längd")
    assert "año" in wb.read_table(SLOPE_TWO / "western_excel.csv", "y").data.names


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (("Größe", "Länge"), "cp1252"),
        (("płeć", "ciśnienie"), "cp1250"),
        (("Возраст", "Давление"), "cp1251"),
        (("患者の年齢", "手術からの日数"), "cp932"),
        (("나이", "체중"), "cp949"),
        (("µg", "°C"), "utf-8"),
        (("año", "体重"), "utf-16"),
    ],
)
def test_encodings_are_detected(names, encoding, tmp_path):
    path = written(tmp_path, ",".join(names) + ",y\n1,2,3\n5,1,9\n2,7,4\n", encoding=encoding)
    assert wb.read_table(path, "y").data.names == names


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_files(module, tmp_path):
    packed = module.compress(CLEAN.read_bytes())
    (tmp_path / "packed").write_bytes(packed)
    assert (
        wb.read_table(tmp_path / "packed", TARGET).fingerprint() == wb.read_table(CLEAN, TARGET).fingerprint()
    )
    (tmp_path / "cut").write_bytes(packed[:-40])
    with pytest.raises(wb.UsageError, match="cannot read 'cut'"):
        wb.read_table(tmp_path / "cut", TARGET)


@pytest.mark.parametrize(
    ("event", "other"),
    [
        ("Cancer", "No cancer"),
        ("Diabetic", "Non-diabetic"),
        ("responding", "not responding"),
        ("employed", "unemployed"),
        ("Krebs", "kein Krebs"),
        ("cancer", "cancer-free"),
        ("复发", "未复发"),
        ("がん", "がんなし"),
        ("HER2+", "HER2-"),
        ("Response", "without response"),
        ("abnormal", "normal"),
        ("stage II", "stage I"),
        ("grade 10", "grade 1"),
        ("M", "F"),
    ],
)
def test_the_event_is_not_the_negation(event, other):
    assert wb.read_table(with_column(y=[event, other]), "y").classes == (other, event)


def test_the_event_of_a_file():
    assert wb.read_table(OTHER / "not_the_event.csv", "y").classes == ("No cancer", "Cancer")


@pytest.mark.parametrize(
    "levels",
    [
        ["A/A", "A/a", "a/a"],
        ["AABB", "AaBb", "aabb"],
        ["AA", "Aa", "aa", "unknown"],
        ["mM", "MM", "mm"],
        ["1.1", "1.10", "2"],
    ],
    ids=str,
)
def test_distinct_codes_stay_distinct(levels):
    assert sorted(wb.read_table(with_column(z=levels), "y", categorical="z").variables[2].levels) == sorted(
        levels
    )


@pytest.mark.parametrize(
    "cells", [["1", "1,2", "2,3"], ["1", "2", "1;2", "1;2;3"], ["1", "3", "1, 3"]], ids=str
)
def test_several_answers_are_levels(cells):
    assert sorted(wb.read_table(with_column(z=cells), "y").variables[2].levels) == sorted(cells)


def test_a_comma_that_nothing_explains_stops_the_reading(tmp_path):
    path = written(tmp_path, 'z,y\n1,4\n"1,2",9\n2,5\n')
    with pytest.raises(wb.UsageError, match=r"line 3.*decimal or a list"):
        wb.read_table(path, "y")
    assert wb.read_table(path, "y", decimal="comma").data.X[1] == 1.2


def test_new_rows_are_not_given_another_decimal_mark_in_silence(tmp_path):
    fitted = wb.fit_table(SLOPE_TWO / "thousands_as_text.xlsx", "y", "ols")
    with pytest.raises(wb.UsageError, match="decimals or thousands"):
        fitted.predict(written(tmp_path, "x\tincome\n50\t3.675\n"))


def test_a_missing_level_matches_however_it_is_written():
    path = SLOPE_TWO / "na_is_a_level.csv"
    frame, notices = wb.fit_table(path, "y", "ols").prediction(pd.read_csv(path))
    np.testing.assert_allclose(frame["predicted"], pd.read_csv(path)["y"])
    assert says(notices, "counts as 'NA'")


def test_reasons_for_leaving_a_column_out_are_true():
    rng = np.random.default_rng(0)
    table = wb.read_table(
        with_column(
            sales_to_date=rng.integers(30_000, 50_000, 24).tolist(),
            visit_date=rng.integers(45_000, 45_300, 24).tolist(),
            pressure=[f"{120 + step}/{80 - step}" for step in range(24)],
        ),
        "y",
    )
    assert table.data.names == ("x1", "x2", "sales_to_date")
    assert says(table.notices, "'visit_date': dates")
    assert says(table.notices, "'pressure': text that differs in every row")


def test_a_stray_code_in_the_target_is_named():
    table = wb.read_table(with_column(y=[0, 1] * 11 + [9, 1]), "y")
    assert says(table.notices, "two classes", "but for 9 on row 23")


def test_references():
    frame = with_column(**{"site": ["a", "a", "b", "c"], "grade": [1, 2, 3], "p=q": ["u=1", "u=1", "v=2"]})
    table = wb.read_table(frame, "y", reference=["site=C", "grade=2", "p=q=v=2"])
    assert table.data.names[2:] == ("site=a", "site=b", "grade=1", "grade=3", "p=q=u=1")
    assert wb.read_table(frame, "y", reference={"site": "b"}).variables[2].levels == ("b", "a", "c")
    for reference, message in [
        ("site=d", "no level 'd'"),
        ("site", "COLUMN=LEVEL"),
        ("sit=a", "mean 'site'"),
        ("y=1", "--event"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            wb.read_table(frame, "y", reference=reference)


def test_an_ordered_categorical_is_set_against_its_first_level(tmp_path):
    order = ["unused", "low", "mid", "high"]
    frame = with_column(dose=["high", "high", "low", "mid"]).cast({"dose": pl.Enum(order)})
    frame.write_parquet(tmp_path / "ordered.parquet")
    as_pandas = pd.DataFrame(frame.to_dict(as_series=False)).astype(
        {"dose": pd.CategoricalDtype(order, ordered=True)}
    )
    for source in (frame, tmp_path / "ordered.parquet", as_pandas):
        assert wb.read_table(source, "y").data.names[2:] == ("dose=mid", "dose=high")
    assert wb.read_table(frame, "y", reference="dose=mid").data.names[2:] == ("dose=low", "dose=high")


def test_integer_categoricals_are_not_numbers(tmp_path):
    described = '{"columns": [{"field_name": "z", "pandas_type": "categorical"}]}'
    with_column(z=[1, 1, 2, 3]).write_parquet(tmp_path / "pandas.parquet", metadata={"pandas": described})
    assert wb.read_table(tmp_path / "pandas.parquet", "y").data.names[2:] == ("z=2", "z=3")
    with pytest.raises(wb.UsageError, match=r"categorical with 3.*--family gaussian"):
        wb.read_table(tmp_path / "pandas.parquet", "z")


@pytest.mark.parametrize(
    ("suffix", "write"), [(".sav", pyreadstat.write_sav), (".dta", pyreadstat.write_dta)]
)
def test_labelled_files(suffix, write, tmp_path):
    path = tmp_path / f"survey{suffix}"
    labels = {
        "dose": {1: "low", 2: "mid", 3: "high"},
        "mood": {1: "poor", 5: "good"},
        "y": {1: "yes", 2: "no"},
    }
    frame = with_column(dose=[3.0, 3, 1, 2], mood=[1.0, 4, 5], y=[1.0, 2, 2])
    write(frame, path, column_labels={"x1": "Age at entry"}, variable_value_labels=labels)
    table = wb.read_table(path, "y")
    assert table.data.names == ("x1", "x2", "dose=mid", "dose=high", "mood")
    assert (table.classes, table.data.y[:3].tolist()) == (("no", "yes"), [1, 0, 0])
    assert table.columns[0].label == "Age at entry"
    assert wb.read_table(path, "y", numeric="dose").data.X[:4, 2].tolist() == [3, 3, 1, 2]


def test_sas_files_and_the_missing_extra(tmp_path, monkeypatch):
    pyreadstat.write_xport(simulated(), tmp_path / "trial.xpt")
    np.testing.assert_allclose(wb.read_table(tmp_path / "trial.xpt", "y").data.y, simulated()["y"])
    with pytest.raises(wb.UsageError, match="damaged"):
        wb.read_table(written(tmp_path, "x,y\n1,2\n", "text.sas7bdat"), "y")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(wb.UsageError, match="pip install pyreadstat"):
        wb.read_table(tmp_path / "trial.xpt", "y")


def test_the_overview_shows_codes_and_gaps():
    frame = with_column(name=[f"P{i}" for i in range(24)], age=[40, -999, None], site=["a", "a", "b", None])
    shown = {
        c.name: (c.role, c.type, c.values, c.missing)
        for c in wb.read_table(frame, "y", drop="x1", keep="x2", numeric="age").columns
    }
    assert shown["age"] == ("predictor", "number", "-999 to 40", 8)
    assert shown["site"] == ("predictor", "categorical", "'a' (12), 'b' (6), '(blank)' (6)", 6)
    assert shown["name"] == ("left out", "identifier", "24 different values", 0)
    assert [shown[name][0] for name in ("x1", "x2", "y")] == ["dropped", "always kept", "target"]


def test_both_reports_and_the_dry_runs_show_the_overview(tmp_path):
    path = written(tmp_path, with_column(age=[40, -60, 71]).write_csv())
    wb.compare(["ols"], wb.table(path, "y"), reps=2, workers=1, out=tmp_path / "run")
    for page in (
        wb.fit_table(path, "y", "ols").report(tmp_path / "fit.html"),
        tmp_path / "run" / "report.html",
    ):
        assert "60 to 71" in page.read_text(encoding="utf-8")
    for command in ("fit", "compare"):
        shown = CliRunner().invoke(app, [command, str(path), "-t", "y", "-m", "ols", "--dry-run"])
        assert "-60 to 71" in shown.stdout


def test_one_small_negative_among_hundreds_of_signed_columns_is_a_number():
    rng = np.random.default_rng(0)
    cells = rng.integers(-300, 300, (30, 400)) + 0.5
    cells[:, 1] = np.append(-99, rng.integers(1, 700, 29))
    names = [f"g{j}" for j in range(400)]
    assert wb.read_table(pl.DataFrame(cells, schema=names), target="g0").data.X.min(axis=0)[0] == -99
    cells[1, 1] = -99
    with pytest.raises(wb.UsageError, match="stands apart"):
        wb.read_table(pl.DataFrame(cells, schema=names), target="g0")

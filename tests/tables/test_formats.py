"""However a table is saved, it reads as the same numbers, or is refused with the cause."""

import datetime
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from table_files import CLEAN, INPUTS, TARGET, says, simulated, written

import workbench as wb
from workbench.inputs import limits

TEXT = CLEAN.read_text(encoding="utf-8")
HEAD, *BODY = TEXT.splitlines()
EXPECTED = np.loadtxt(CLEAN, delimiter=",", skiprows=1, encoding="utf-8")


def lines(*parts):
    return "\n".join(parts) + "\n"


def assert_clean(table):
    assert table.data.names == ("age", "体重", "dose (mg)", "身高", "score")
    np.testing.assert_array_equal(np.column_stack([table.data.X, table.data.y]), EXPECTED)


@pytest.mark.parametrize("path", [CLEAN, *sorted((INPUTS / "same").iterdir())], ids=lambda path: path.name)
def test_every_saved_form_gives_the_same_data(path):
    assert_clean(wb.read_table(path, TARGET))


TOTALS = ",".join(f"{total:.2f}" for total in EXPECTED.sum(axis=0))
MEANS, SPREADS = (
    ",".join(f"{x:.0f}" for x in row[1:]) for row in (EXPECTED.mean(0), EXPECTED.std(0, ddof=1))
)
LAYOUTS = {
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "no final line end": TEXT.rstrip(),
    "blank lines": lines(HEAD, *BODY[:3], "", "   ", *BODY[3:]),
    "bars": TEXT.replace(",", "|"),
    "aligned with spaces": lines(
        'age 体重 "dose (mg)"  身高 score 血压', *(" " + row.replace(",", "   ") for row in BODY)
    ),
    "all quoted": lines(*('"' + row.replace(",", '","') + '"' for row in (HEAD, *BODY))),
    "quoted decimal commas": lines(
        HEAD, *('"' + row.replace(",", '","').replace(".", ",") + '"' for row in BODY)
    ),
    "declared separator": "sep=:\n" + TEXT.replace(",", ":"),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "trailing separator on data only": lines(HEAD, *(row + "," for row in BODY)),
    "export details": lines("# made by a scale", f"Outcome,{TARGET}", "Rows,40", "", HEAD, *BODY),
    "the target as title": lines(TARGET, HEAD, *BODY),
    "group names above": lines("who,body,care,body,care,result", HEAD, *BODY),
    "merged cells above": lines(f"age,body,,,score,{TARGET}", ",体重,dose (mg),身高,,mmHg", *BODY),
    "units below": lines(HEAD, "years,kg,mg,cm,,mmHg", *BODY),
    "header repeated": lines(HEAD, *BODY[:9], HEAD, *BODY[9:]),
    "totals and a footnote": lines(HEAD, *BODY, "合计," + TOTALS.partition(",")[2], "Source: clinic"),
    "unlabelled totals": lines(HEAD, *BODY, TOTALS),
    "means": lines(HEAD, *BODY, "Mean:," + MEANS, "SD," + SPREADS),
    "code fence": lines("```csv", HEAD, *BODY, "```"),
    "row names from R": lines(HEAD, *(f'"{number}",{row}' for number, row in enumerate(BODY, 1))),
    "index from pandas, twice": lines(
        ",Unnamed: 0," + HEAD, *(f"{i},{i},{row}" for i, row in enumerate(BODY))
    ),
    "typographic minus": TEXT.replace("-", "−"),
    "accountants' brackets": re.sub(r"-([\d.]+)", r"(\1)", TEXT),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", TEXT),
    "full-width digits": TEXT.replace("74.57", "７４．５７"),
    "units in cells": lines(HEAD, *(re.sub(r"^(\d+),([\d.]+)", r"\1岁,\2 kg", row) for row in BODY)),
    "one column kept its points": lines(
        HEAD.replace(",", ";"), *(row.replace(",", ";").replace(".", ",", 4) for row in BODY)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_spellings(layout, tmp_path):
    assert_clean(wb.read_table(written(tmp_path, LAYOUTS[layout]), TARGET))


@pytest.mark.parametrize("layout", ["export details", "units below", "header repeated", "unlabelled totals"])
def test_skipped_lines_are_reported(layout, tmp_path):
    assert says(wb.read_table(written(tmp_path, LAYOUTS[layout]), TARGET).notices, "kipped", "line")


def test_encodings(tmp_path):
    assert_clean(wb.read_table(written(tmp_path, TEXT.replace(",", "\t"), encoding="utf-16"), TARGET))
    latin = written(tmp_path, "Größe;y\n1;2\n3;1\n4;7\n", encoding="cp1252")
    assert wb.read_table(latin, "y", encoding="cp1252").data.names == ("Größe",)
    with pytest.raises(wb.UsageError, match="encoding 'klingon'"):
        wb.read_table(latin, "y", encoding="klingon")


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,234.5", "12,345,678", "7"], None, [1234.5, 12345678, 7]),
        (["1.234,5", "12.345.678", "1.000"], None, [1234.5, 12345678, 1000]),
        (["1 234,5", "1\u202f000", "7"], None, [1234.5, 1000, 7]),
        (["1'234.5", "1,23,456", "7"], None, [1234.5, 123456, 7]),
        (["0,123", "1,234", "7"], None, [0.123, 1.234, 7]),
        (["0.123", "1.234", "7"], None, [0.123, 1.234, 7]),
        (["1,5E-3", "2e2", ",5"], None, [0.0015, 200, 0.5]),
        (["$1,200.50", "-$3", "($4)"], None, [1200.5, -3, -4]),
        (["12%", "7.5 %", "0%"], None, [0.12, 0.075, 0]),
        (["1,234", "2,345", "7"], "point", [1234, 2345, 7]),
        (["1,234", "2,345", "7"], "comma", [1.234, 2.345, 7]),
        (["1.234", "2.345", "7"], "comma", [1234, 2345, 7]),
    ],
)
def test_numbers(cells, decimal, expected, tmp_path):
    path = written(tmp_path, lines("x;y", *(f"{cell};{y}" for cell, y in zip(cells, (4, 9, 5), strict=True))))
    assert wb.read_table(path, "y", decimal=decimal).data.X[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n1.234;4\n2.345;9\n7;5\n", r"line 2: column 'x' has '1.234'.*--decimal"),
        ('x,y\n"1,234",4\n"2,345",9\n7,5\n', r"line 2: column 'x' has '1,234'.*--decimal"),
        ("x;y\n1,5;4\n2.5;9\n7,5;5\n", r"line 3: column 'x' has '2.5'.*decimal comma"),
        ("x,y\n0.5,4\n12%,9\n0.7,5\n", r"line 3: column 'x' has '12%'"),
        ("x,y\n0.5,4\n<0.1,9\n0.7,5\n", r"line 3: column 'x' has '<0.1'"),
        ("x,y\n0.5,4\ninf,9\n0.7,5\n", r"line 3: column 'x' has 'inf'"),
        ("x,y\n0.5,4\n1e200,9\n0.7,5\n", r"line 3: column 'x' has '1e200'"),
        ("x,y\n0.5,4\n1,1e200\n0.7,5\n", r"line 3: column 'y' has '1e200'"),
        ("x,y\n4O,4\n1,9\n7,5\n", r"line 2: column 'x' has '4O'"),
        ("x,y\n1,5,2,5\n2,5,3,1\n4,1,7,7\n", "line 2: 4 cells under 2"),
        ("x,y\n1,5,2\n2,5,3\n4,1,7\n", "line 2: 3 cells under 2"),
        ("x,y\nND,yes\n1,no\n3,no\n4,yes\n", "line 2: column 'x' has 'ND'"),
        ("x,z,y\n1,2,3\n4,5\n6,7,8\n9,1,2\n", r"line 3: 2 cells under 3"),
        ("x,z,y\n1,2,3\n4,5,5,\n6,7,8\n9,1,2\n", r"line 3: 4 cells under 3"),
        ("x,y\n1,5,3\n4,5,2\n2,7,8\n", r"line 2: 3 cells under 2"),
        ('x,y,z\n1,2,a\n4,5,"b\n6,7,c\n', r"line 3: .*quotation"),
        ('x,z,y\n1,"a\nb",3\n4,c,5\nO,c,6\n', r"line 5: column 'x'"),
        ("1,2\n3,4\n5,6\n", "first line of column names"),
        ("name,a,b,c\nx,1,2,3\ny,4,5,6\n", "--transpose"),
        ("x,y,y\n1,2,3\n4,5,6\n", "several columns named 'y'"),
        ("x,y\n1,2\n3,5\n", "2 usable rows"),
        ("y\n1\n2\n3\n", "no column to predict from"),
        ("x,y\n", "no rows"),
        ("\n,\n", "is empty"),
        ("", "is empty"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(text, message, tmp_path):
    with pytest.raises(wb.UsageError, match=message):
        wb.read_table(written(tmp_path, text), "y")


def test_unreadable_sources(tmp_path):
    (tmp_path / "cut.xlsx").write_bytes((INPUTS / "same" / "title.xlsx").read_bytes()[:900])
    (tmp_path / "cut.parquet").write_bytes(b"PAR1" + bytes(50))
    (tmp_path / "noise.csv").write_bytes(np.random.default_rng(0).bytes(5001))
    for source, message in [
        (tmp_path / "cut.xlsx", "damaged"),
        (tmp_path / "cut.parquet", "not a readable Parquet"),
        (tmp_path / "noise.csv", "not a CSV"),
        (tmp_path / "noisy.csv", "Did you mean 'noise.csv'"),
        (tmp_path, "cannot read"),
        (np.eye(3), "not ndarray"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            wb.read_table(source, "y")


def test_names_that_are_numbers(tmp_path):
    table = wb.read_table(written(tmp_path, "Spectra\n400,402,y\n1,2,3\n5,1,9\n2,2,4\n"), "y")
    assert (table.data.names, table.data.n) == (("400", "402"), 3)


def test_header_and_separator_options(tmp_path):
    path = written(tmp_path, "x~y\nu~y\n1~2\n3~5\n2~9\n")
    assert wb.read_table(path, "y", header=2, separator="~").data.names == ("u",)


def test_a_category_called_total_is_data(tmp_path):
    text = "surgery,y\n" + "partial,1\ntotal,5\n" * 3 + "total,7\n"
    assert wb.read_table(written(tmp_path, text), "y").data.n == 7
    assert wb.read_table(written(tmp_path, "name,x,y\nAnn,1,2\nBo,4,1\nCy,2,7\nMax,3,3\n"), "y").data.n == 4


@pytest.mark.parametrize(
    ("limit", "unit"),
    [("MOST_ROWS", "rows"), ("MOST_COLUMNS", "columns"), ("MOST_CELLS", "cells"), ("MOST_BYTES", "GB")],
)
def test_limits(limit, unit, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(wb.UsageError, match=f"{unit}, and the limit is"):
        wb.read_table(CLEAN, TARGET)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return path


def test_workbooks_keep_every_digit_and_know_dates(tmp_path):
    small = [1.23456789012e-12, 1 / 3, 1.234]
    days = [datetime.date(2024, month, 5 - month) for month in (3, 1, 2)]
    rows = zip(small, ["1,5", "2,5", "7"], [True, False, True], days, [4, 9, 5], strict=True)
    path = workbook(tmp_path / "a.xlsx", data=[["x", "typed", "flag", "day", "y"], *rows])
    data = wb.read_table(path, "y", time="day").data
    assert data.names == ("x", "typed", "flag=true")
    assert data.X.T.tolist() == [small, [1.5, 2.5, 7], [1, 0, 1]]
    assert data.time.argsort().tolist() == [1, 2, 0]


def test_choosing_a_sheet(tmp_path):
    rows = [["x", "y"], [1, 4], [5, 9], [2, 5]]
    one = workbook(tmp_path / "one.xlsx", notes=[["who", "when"], ["lab", "May"]], empty=[], data=rows)
    assert says(wb.read_table(one, "y").notices, "sheet 'data'")
    two = workbook(tmp_path / "two.xlsx", old=rows, new=[*rows, [7, 7], ["7x", 1]], newest=[*rows, [7, 7]])
    assert wb.read_table(two, "y", sheet="Newest").data.n == wb.read_table(two, "y", sheet=3).data.n == 4
    for sheet, message in [
        (None, "'old', 'new', 'newest'. Give --sheet"),
        ("olt", "mean 'old'"),
        ("new", "row 7: "),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            wb.read_table(two, "y", sheet=sheet)


def test_parquet_and_frames(tmp_path):
    frame = pl.read_csv(CLEAN)
    frame.write_parquet(tmp_path / "clean.parquet")
    for source in (tmp_path / "clean.parquet", frame, frame.lazy(), pd.read_csv(CLEAN)):
        assert_clean(wb.read_table(source, TARGET))


def test_types_of_frames_are_respected():
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical([1, 2, 3, 1, 2, 1]),
            "count": pd.array([1, None, 3, 5, 2, 2], dtype="Int64"),
            "single": np.float32([0.1, 0.2, 0.3, 0.7, 0.5, 0.6]),
            "when": pd.date_range("2024-01-01", periods=6),
            "y": [True, False, True, False, False, False],
        },
        index=pd.Index(list("abcdef"), name="mouse"),
    )
    table = wb.read_table(frame, "y")
    assert table.data.names == ("grade=2", "grade=3", "count", "single")
    assert table.data.X[1].tolist() == [1, 0, 2.6, float(np.float32(0.2))]
    assert (table.classes, table.identifier) == (("false", "true"), "mouse")


def test_numbered_columns():
    assert wb.read_table(pd.DataFrame(simulated().to_numpy()), 4, drop=[0]).data.names == ("1", "2", "3")


def test_frames_are_told_apart_by_their_cells():
    same, other = (wb.table(simulated(seed=seed), "y") for seed in (0, 1))
    assert wb.table(simulated(), "y") == same != other
    assert same.fingerprint() != other.fingerprint()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=3, max_size=5),
    marks=st.sampled_from([",.", "\t.", "\t,", ";,", "|."]),
    quote=st.sampled_from(["", '"']),
)
def test_any_numbers_come_back_exactly(rows, marks, quote, tmp_path_factory):
    rows = [(0.5, 0.25, -2e9), (0.75, 0.5, 2e9), *rows]
    body = (marks[0].join(quote + repr(x).replace(".", marks[1]) + quote for x in row) for row in rows)
    table = wb.read_table(written(tmp_path_factory.mktemp("t"), lines(marks[0].join("aby"), *body)), "y")
    assert np.column_stack([table.data.X, table.data.y]).tolist() == [list(row) for row in rows]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(
            st.sampled_from(["1", "2.5", "", "NA", "a", "b", "y", '"', "1,5", "Total", "3 kg"]),
            min_size=1,
            max_size=4,
        ),
        max_size=8,
    ),
    st.booleans(),
)
def test_any_text_is_read_or_refused(tmp_path_factory, rows, transpose):
    path = written(tmp_path_factory.mktemp("t"), lines("x;z;y", *map(";".join, rows)))
    try:
        data = wb.read_table(path, "y", transpose=transpose).data
    except wb.UsageError:
        return
    assert np.isfinite(data.X).all()

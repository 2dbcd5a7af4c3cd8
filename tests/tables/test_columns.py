"""What becomes of each column, and of the options that name one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from table_files import CLEAN, INPUTS, TARGET, says, simulated, with_column, written

import workbench as wb

OTHER = INPUTS / "other"


def test_missing_cells_are_counted_and_left_for_each_split_to_fill():
    table = wb.read_table(OTHER / "missing.csv", TARGET)
    assert table.data.n == 39
    assert np.isnan(table.data.rows.source).sum() == 3
    assert sum(column.missing for column in table.columns) == 4
    assert says(table.notices, "Dropped 1 row", "line 21")
    assert says(table.notices, "Filled 3 missing cells")
    assert wb.read_table(OTHER / "missing.csv", TARGET, missing="drop").data.n == 36
    with pytest.raises(wb.UsageError, match="line 21"):
        wb.read_table(OTHER / "missing.csv", TARGET, missing="error")
    with pytest.raises(wb.UsageError, match="row 2: column 'z' has no value"):
        wb.read_table(with_column(z=[1.5, None, 2.5]), "y", missing="error")


def test_text_columns():
    table = wb.read_table(OTHER / "text_columns.csv", TARGET)
    site = pl.read_csv(OTHER / "text_columns.csv")["site"].to_numpy()
    assert table.data.names[:3] == ("site=east", "site=south", "age")
    np.testing.assert_array_equal(table.data.X[:, :2], site[:, None] == ["east", "south"])
    for name, reason in [("patient", "identifier"), ("visit", "dates"), ("column 1", "row number")]:
        assert says(table.notices, f"Left out {name!r}", reason)


@pytest.mark.parametrize(
    ("name", "message"), [("stray_token", r"line 13: column 'age' has '4O'"), ("ragged", "line 16: 7 cells")]
)
def test_damaged_files(name, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.read_table(OTHER / f"{name}.csv", TARGET)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["north", "north", "North", "north.", "ｎｏｒｔｈ", "south"], ["z=south"]),
        (["AA", "AA", "Aa", "aa"], ["z=Aa", "z=aa"]),
        (["yes", "yes", "no"], ["z=yes"]),
        (["是", "是", "否"], ["z=是"]),
        (["+", "+", "-"], ["z=+"]),
        (["None", "None", "Mild", "NA"], ["z=Mild", "z=NA"]),
        (["placebo", "placebo", "10mg", "20mg"], ["z=10mg", "z=20mg"]),
        (["1st", "1st", "2nd", "3rd"], ["z=2nd", "z=3rd"]),
        (["1", "2", "-", "None"], ["z"]),
        (["1:10", "1:20", "1:40"], ["z=1:20", "z=1:40"]),
        ([[1, 2], None], []),
        (["same"], []),
        ([f"note {i}" for i in range(20)], []),
    ],
)
def test_categories(cells, names):
    assert list(wb.read_table(with_column(z=cells), "y").data.names[2:]) == names


def test_a_blank_is_a_level_unless_missing_rows_are_dropped():
    frame = with_column(z=["a", "a", "a", "b", "c", None], ticked=["x", None], one=[1, None, None])
    data = wb.read_table(frame, "y").data
    assert data.names[2:] == ("z=b", "z=c", "z=(blank)", "ticked=x", "one=1")
    assert data.X[5, 2:].tolist() == [0, 0, 1, 0, 0]
    complete = wb.read_table(frame, "y", missing="drop").data
    assert (complete.n, complete.names[2:]) == (20, ("z=b", "z=c", "ticked=x", "one=1"))


def test_numeric_identifiers_are_left_out_unless_asked_for():
    frame = with_column(
        PatientID=list(range(900, 0, -7)), run=list(range(1, 25)), site_id=[3, 5, 9], lipid=[3, 5, 9]
    )
    table = wb.read_table(frame, "y")
    assert table.data.names == ("x1", "x2", "lipid")
    assert says(table.notices, "site_id", "--groups")
    names = wb.read_table(frame, "y", numeric="run", categorical="site_id", drop=["x2", "lipid"]).data.names
    assert names == ("x1", "run", "site_id=5", "site_id=9")


def test_declared_missing_marks_and_mixed_categories():
    frame = with_column(z=["1", "2", "3+", "-999.0"])
    assert wb.read_table(frame, "y", na=["3+", -999]).data.X[:4, 2].tolist() == [1, 2, 1.5, 1.5]
    assert wb.read_table(frame, "y", categorical="z", na="-999").data.names[2:] == (
        "z=2",
        "z=3+",
        "z=(blank)",
    )


def test_columns_that_share_a_name_are_all_used(tmp_path):
    table = wb.read_table(written(tmp_path, "g,g,g (2),y\n1,2,3,4\n5,1,2,9\n2,2,7,5\n"), "y")
    assert table.data.names == ("g", "g (3)", "g (2)")


def test_names_are_forgiving_and_misspellings_get_a_suggestion():
    assert wb.read_table(CLEAN, "Dose（mg）").target == "dose (mg)"
    for options in (
        {"target": "scor"},
        {"target": TARGET, "drop": "scor"},
        {"target": TARGET, "keep": "scor"},
    ):
        with pytest.raises(wb.UsageError, match="Did you mean 'score'"):
            wb.read_table(CLEAN, **options)
    with pytest.raises(wb.UsageError, match="Did you mean 'groups'"):
        wb.read_table(CLEAN, TARGET, group="age")


@pytest.mark.parametrize(
    "options",
    [
        {"drop": "y"},
        {"keep": "y"},
        {"groups": "y"},
        {"keep": "x1", "drop": "x1"},
        {"on": "x1"},
        {"missing": "skip"},
        {"event": 1},
        {"sheet": "a"},
    ],
    ids=str,
)
def test_contradictions(options):
    with pytest.raises(wb.UsageError, match="--"):
        wb.read_table(simulated(), "y", **options)


@pytest.mark.parametrize(
    ("cells", "event", "expected"),
    [
        ([0, 1], None, "1"),
        ([2, 1], None, "2"),
        ([0, 1], 0, "0"),
        (["yes", "no"], None, "yes"),
        (["case", "control"], None, "case"),
        (["cancer", "normal"], None, "cancer"),
        (["ALL", "AML"], None, "AML"),
        (["ALL", "AML"], "all", "ALL"),
        (["阴性", "阳性"], None, "阳性"),
    ],
)
def test_two_values_are_binomial(cells, event, expected):
    frame = with_column(y=cells)
    table = wb.read_table(frame, "y", event=event)
    assert table.data.family.name == "binomial"
    assert table.data.y.tolist() == (frame["y"].cast(pl.String) == expected).to_list()
    assert says(table.notices, f"event is 'y' = {expected!r}")


def test_other_targets():
    counts = with_column(y=[0, 1, 5])
    assert wb.read_table(counts, "y").data.family.name == "gaussian"
    assert wb.read_table(counts, "y", family="poisson").data.family.name == "poisson"
    assert wb.read_table(with_column(y=[3, 7]), "y", family="gaussian").data.y[:2].tolist() == [3, 7]
    three = with_column(y=["a", "b", "c"])
    assert wb.read_table(three, "y", na="c").data.n == 16
    for frame, options, message in [
        (three, {}, "3 different values.*exactly two classes"),
        (counts, {"family": "binomial"}, "does not suit --family binomial"),
        (with_column(y=["a", "b"]), {"event": "c"}, "no value 'c'"),
        (with_column(y=["0", "1", "1", "l"]), {}, "row 4: column 'y' has 'l'"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            wb.read_table(frame, "y", **options)


def test_roles_are_not_predictors_unless_kept():
    frame = with_column(g=["a", "b", "c"], t=[3, 1, 2, 4], w=[1.0, 2.0, 0.0], site=["u", "u", "v", "w"])
    data = wb.read_table(frame, "y", groups="g", time="t", weights="w", keep=["site", "t"]).data
    assert data.names == ("x1", "x2", "t", "site=v", "site=w")
    assert data.penalty_weights.tolist() == [1, 1, 0, 0, 0]
    assert (data.n, data.weights[:2].tolist(), data.time[:3].tolist()) == (16, [1, 2], [3, 1, 4])
    assert data.groups[0] == data.groups[2] != data.groups[1]


@pytest.mark.parametrize(
    ("role", "cells"),
    [("groups", ["a", None]), ("time", [1, None]), ("weights", [1, None]), ("weights", [1, -1])],
)
def test_roles_cannot_be_filled_in(role, cells):
    with pytest.raises(wb.UsageError, match="row 2: column 'z'"):
        wb.read_table(with_column(z=cells), "y", **{role: "z"})


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-10-01", "2023-12-31", "2024-02-13"],
        ["2024/10/1", "2023/12/31", "2024/2/13"],
        ["2024年10月1日", "2023年12月31日", "2024年2月13日"],
        ["01.10.2024", "31.12.2023", "13.02.2024"],
        ["10/1/24", "12/31/23", "2/13/24"],
        ["1 Oct 2024", "31 Dec 2023", "13 Feb 2024"],
        ["Oct 1, 2024", "December 31, 2023", "Feb 13, 2024"],
        ["2024-10", "2023-12", "2024-2"],
        ["2024Q4", "2023Q4", "2024Q1"],
        ["2024-01-01 10:00", "2024-01-01", "2024-01-01T09:59:59.5"],
        ["1/31/2024 1:00 PM", "1/31/2024 12:30 AM", "1/31/2024 11:00 AM"],
        ["2024-01-01T09:00:00Z", "2024-01-01T10:00:00+08:00", "2024-01-01T03:00:00-05:00"],
    ],
    ids=lambda cells: cells[0],
)
def test_times_put_rows_in_order(cells):
    assert wb.read_table(with_column(3, t=cells), "y", time="t").data.time.argsort().tolist() == [1, 2, 0]


def test_a_doubtful_date_needs_its_format():
    frame = with_column(3, t=["01/02/2024", "02/01/2024", "03/03/2024"])
    with pytest.raises(wb.UsageError, match=r"'01/02/2024'.*--time-format"):
        wb.read_table(frame, "y", time="t")
    assert wb.read_table(frame, "y", time="t", time_format="%d/%m/%Y").data.time.argmin() == 1
    with pytest.raises(wb.UsageError, match="row 3: column 't' has 'soon'"):
        wb.read_table(with_column(3, t=["2024-01-01", "2024-01-02", "soon"]), "y", time="t")


GENES = "gene\tabout\ts1\ts2\ts3\ts4\ts5\nTP53\tguard\t1\t2\t3\t4\t5\nMYC\tgrowth\t9\t7\t8\t5\t6\n"
OUTCOMES = "sample,class\ns4,AML\ns9,ALL\ns2,ALL\ns1,AML\ns3,ALL\n"


def test_transpose_and_join_match_by_identifier(tmp_path):
    outcomes = written(tmp_path, OUTCOMES, "outcomes.csv")
    genes = written(tmp_path, GENES, "genes.tsv")
    for source in (genes, pd.read_csv(genes, sep="\t", index_col=0)):
        table = wb.read_table(source, "class", transpose=True, join=outcomes, on="sample")
        assert table.data.names == ("TP53", "MYC")
        assert table.data.X.tolist() == [[1, 9], [2, 7], [3, 8], [4, 5]]
        assert table.data.y.tolist() == [1, 0, 0, 1]
        assert says(table.notices, "no match in outcomes.csv", "'s5'")
        assert says(table.notices, "of outcomes.csv with no match", "'s9'")


def test_a_transposed_table_may_hold_its_outcome(tmp_path):
    genes = written(tmp_path, ",1,2,3,4\nclass,ALL,AML,AML,ALL\nTP53,1.5,2,3,4\nMYC,9,7,8,5\n")
    data = wb.read_table(genes, "class", transpose=True).data
    assert (data.y.tolist(), data.X[0].tolist()) == ([0, 1, 1, 0], [1.5, 9])


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (OUTCOMES + "s2,AML\n", "line 7: column 'sample' has 's2', as has line 4"),
        (OUTCOMES.replace("\ns", "\nt"), "no 'sample' is in both"),
        ("sample,class,MYC\ns1,1,2\n", "both have 'MYC'"),
        ("sample,class\ns3,1\ns2,2\ns1,3O\n", "outcomes.csv, line 4: column 'class' has '3O'"),
    ],
)
def test_doubtful_joins(outcomes, message, tmp_path):
    with pytest.raises(wb.UsageError, match=message):
        wb.read_table(
            written(tmp_path, GENES),
            "class",
            transpose=True,
            join=written(tmp_path, outcomes, "outcomes.csv"),
            on="sample",
        )


def test_test_rows_are_coded_like_the_training_rows():
    train = with_column(z=["a", "a", "b"], y=["no", "yes"])
    test = pl.DataFrame({"y": ["yes", "Yes", "no"], "z": ["b", "c", "a"], "x2": [1, 2, 3], "x1": [4, 5, 6]})
    table = wb.read_table(train, "y", test=test, missing="mean")
    np.testing.assert_allclose(table.data.filled(table.test), [[4, 1, 1], [5, 2, 1 / 3], [6, 3, 0]])
    assert table.test.y.tolist() == [1, 1, 0]
    assert says(table.notices, "'c' in 'z'")
    with pytest.raises(wb.UsageError, match="has 'maybe', but its classes"):
        wb.read_table(train, "y", test=test.with_columns(y=pl.lit("maybe")))


def test_rows_entered_twice_are_pointed_out():
    frame = simulated(20)
    assert says(wb.read_table(pl.concat([frame, frame[3:5]]), "y").notices, "2 rows", "repeat", "row 21")
    assert not wb.read_table(frame.cast(pl.Int8).select(pl.all() % 2), "y", family="gaussian").notices


def test_test_rows_must_be_new():
    frame = with_column(g=list("abc"), t=list(range(100, 124)))
    for train, test, options, message in [
        (frame, frame[:5], {}, "also a training row"),
        (frame[:12], frame[12:], {"groups": "g"}, "also among the training rows"),
        (frame[12:], frame[:12], {"time": "t"}, "not later"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            wb.read_table(train, "y", test=test, **options)

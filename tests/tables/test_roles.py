"""Columns that belong to the outcome: a status, an entry time, an exposure, counts, and leaks."""

import numpy as np
import polars as pl
import pytest
from table_files import INPUTS, says, simulated
from typer.testing import CliRunner

import workbench as wb
from workbench.analysis.own_data import leak_caution
from workbench.cli import app

OTHER = INPUTS / "other"
rng = np.random.default_rng(0)
X = rng.standard_normal(200)
TIME = np.ceil(300 * rng.exponential(np.exp(-X)))
DEAD = (rng.random(200) < 0.6).astype(int)


def test_start_and_stop_times_need_entry():
    frame = pl.read_csv(OTHER / "start_stop.csv")
    with pytest.raises(wb.UsageError, match=r"(?s)'start'.*Give it as --entry.*'id'.*--groups"):
        wb.read_table(OTHER / "start_stop.csv", "stop", status="event")
    with pytest.raises(wb.UsageError, match=r"'von'.*--entry"):
        wb.read_table(frame.rename({"start": "von"}), "stop", status="event", groups="id")
    assert "start" in wb.read_table(frame, "stop", status="event", groups="id", numeric="start").data.names


def test_late_entry_is_told_from_a_predictor_that_is_merely_small():
    frame = pl.DataFrame({"age_at_entry": 60 + X, "age_at_exit": 65 + TIME, "dead": DEAD, "arm": DEAD[::-1]})
    with pytest.raises(wb.UsageError, match=r"^[^\n]*'age_at_entry'.*--entry"):
        wb.read_table(frame, "age_at_exit", status="dead")
    late = frame.select("age_at_entry", "dead", center=1 + pl.col("arm"), days="age_at_exit")
    assert wb.read_table(late, "days", status="dead").data.names == ("age_at_entry", "center")


@pytest.mark.parametrize(
    "options", [{"status": "vital_status"}, {"status": "vital_status", "missing": "drop"}, {}]
)
def test_times_that_only_the_dead_have(options):
    frame = pl.DataFrame(
        {
            "x": X,
            "days_to_death": np.where(DEAD, TIME, np.nan),
            "vital_status": np.where(DEAD, "Dead", "Alive"),
        }
    )
    for table in (frame,) if options else (frame, frame.drop("vital_status")):
        with pytest.raises(wb.UsageError, match=r"'days_to_death'.*last follow-up"):
            wb.read_table(table, "days_to_death", **options)


def test_times_that_are_missing_regardless_of_status_are_dropped():
    frame = pl.DataFrame({"x": X, "days": np.where(np.arange(200) % 10, TIME, np.nan), "dead": DEAD})
    assert wb.read_table(frame, "days", status="dead").data.n == 180


@pytest.mark.parametrize(
    ("time", "status"),
    [
        ("OS.time", "OS"),
        ("PFI.time", "PFI"),
        ("DSS_MONTHS", "DSS_STATUS"),
        ("time_to_stroke", "stroke"),
        ("t", "died"),
    ],
)
def test_a_status_is_never_a_predictor_of_its_time(time, status):
    frame = pl.DataFrame({"x": X, time: TIME, status: DEAD})
    with pytest.raises(wb.UsageError, match=rf"'{status}' like its status.*--status"):
        wb.read_table(frame, time)
    assert wb.read_table(frame, time, status=status).data.names == ("x",)
    assert wb.read_table(frame, time, drop=status).data.names == ("x",)
    assert says(wb.read_table(frame, time, family="gaussian").notices, "--status")


@pytest.mark.parametrize("target", ["height_metres", "Age", "age_years", "price"])
@pytest.mark.parametrize("flag", ["dead", "status", "event"])
def test_other_targets_beside_a_status_get_no_caution(target, flag):
    assert not wb.read_table(pl.DataFrame({"x": X, target: TIME, flag: DEAD}), target).notices


def test_a_follow_up_time_is_never_a_predictor_of_its_status():
    frame = pl.DataFrame({"x": X, "time": TIME, "status": DEAD})
    with pytest.raises(wb.UsageError, match="'time' looks like the time until 'status'"):
        wb.read_table(frame, "status")
    assert wb.read_table(frame, "status", drop="time").data.names == ("x",)


@pytest.mark.parametrize(("name", "unit"), [("days", 1), ("Dauer", 1), ("years", 365.25)])
def test_an_offset_that_is_no_logarithm(name, unit):
    rng = np.random.default_rng(1)
    days, arm = rng.integers(30, 731, 400), np.arange(400) % 2
    frame = pl.DataFrame({"arm": arm, name: days / unit, "y": rng.poisson(days / 100 * 1.6**arm)})
    with pytest.raises(wb.UsageError, match=rf"'{name}'.*--exposure"):
        wb.read_table(frame, "y", family="poisson", offset=name)
    logs = frame.with_columns(pl.Series(name, np.log(days)))
    assert (
        wb.read_table(logs, "y", family="poisson", offset=name).data.offset.tolist() == np.log(days).tolist()
    )


def test_weights_that_look_like_counts():
    assert says(wb.read_table(OTHER / "counts.csv", "cured", weights="count").notices, "--counts", "2,405")
    for weights in (np.arange(60) % 2 + 1, np.arange(60) * 10.5 + 1):
        assert not wb.read_table(simulated().with_columns(w=weights), "y", weights="w").notices


LEAKS = {
    "bill": np.where(DEAD, 1 + TIME, -TIME),
    "falling": -DEAD + X / 100,
    "discharge": np.where(DEAD, np.resize(["morgue", "coroner"], 200), np.resize(["home", "ward"], 200)),
    "cause": [("cancer", "stroke")[row % 2] if dead else None for row, dead in enumerate(DEAD)],
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_predictor_that_gives_the_outcome_away_is_named(name):
    table = wb.read_table(pl.DataFrame({"x": X, name: LEAKS[name], "y": DEAD}), "y")
    assert table.facts["Possible leak"] == repr(name)
    assert says(table.notices, repr(name), "may be a leak", "--drop")


def test_a_copy_of_a_numeric_outcome_is_a_leak_and_a_strong_predictor_is_not():
    frame = simulated(200, noise=0.1)
    assert (
        wb.read_table(frame.with_columns(z=(pl.col("y") * 2.2).round(2)), "y").facts["Possible leak"] == "'z'"
    )
    assert "Possible leak" not in wb.read_table(frame, "y").facts
    assert "Possible leak" not in wb.read_table(frame.with_columns(pl.col("y") > 0), "y").facts


def test_a_few_events_may_be_separated_by_chance():
    frame = simulated(24, 200).with_columns(y=pl.col("x1").rank() > 22)
    assert "Possible leak" not in wb.read_table(frame, "y").facts


def test_the_fit_and_the_comparison_name_the_leak(tmp_path):
    pl.DataFrame({"x": X, "<b>bill": LEAKS["bill"], "y": DEAD}).write_csv(path := tmp_path / "leak.csv")
    assert (
        "'<b>bill'. That may be a leak"
        in CliRunner().invoke(app, ["fit", str(path), "-t", "y", "-m", "ols"]).stderr
    )
    results = wb.compare(["ols"], wb.table(path, "y"), reps=2, workers=0, progress=False)
    (scenario,) = results.records.study.scenarios
    assert "'<b>bill'. That may be a leak" in leak_caution(scenario)
    assert leak_caution(scenario) in scenario.notices
    page = results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "may be a leak" in page
    assert "<b>bill" not in page

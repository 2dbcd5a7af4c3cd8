import re
import shlex
import subprocess
import sys
import warnings
from dataclasses import replace

import altair as alt
import made_up
import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import workbench as wb
from workbench.analysis.records import Claim, Published
from workbench.analysis.study import Analysis
from workbench.api.results import Results
from workbench.cli import app
from workbench.report import templates
from workbench.report.export import file_names
from workbench.report.figure import Figure, save
from workbench.report.page import Text

METHODS = ["lasso", "<b>it's</b>", "a; rm x", "oracle"]
RECORDS = made_up.full_study(METHODS, scenarios=7, reps=12, p=8)
RESULTS = Results(RECORDS)


def figures(page):
    items = (item for section in page.sections for _, item in section.tables_and_figures())
    return [item for item in items if isinstance(item, Figure)]


def test_a_table_of_the_authors_choice():
    table = RESULTS.table(
        "rpe", stat="median", methods=["oracle", "lasso"], where={"n": [50, 100], "sigma": 1}
    )
    assert [cell.text for cell in table.header] == ["n", "oracle", "lasso"]
    assert [row[0].text for row in table.rows] == ["50", "100"]
    summary = RESULTS.summary().filter(method="lasso", metric="rpe")
    assert float(table.rows[0][2].text) == pytest.approx(summary["median"][0], abs=0.005)
    assert str(summary["median"][0]) in table.to_csv()


def test_a_table_shows_what_went_wrong_in_each_cell():
    rows = RESULTS.table("rpe", where={"n": [50, 100], "sigma": 1}).rows
    assert (rows[0][1].flag, rows[0][3].flag, rows[1][2].text) == ("‡", "†", "skipped")


@pytest.mark.parametrize(("x", "sigma"), [(None, 1), ("n", 1), ("n", [1, 2]), ("seconds", 1)])
def test_a_chart_of_the_authors_choice_is_altair_and_saves(x, sigma, tmp_path):
    chart = RESULTS.chart("rpe", x, where={"sigma": sigma}, methods=METHODS[:2])
    assert isinstance(chart, alt.TopLevelMixin)
    chart.properties(title="Mine").save(tmp_path / "chart.svg")
    drawn = (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert "&lt;b&gt;it's" in drawn
    assert "Mine" in drawn
    assert "oracle" not in drawn


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: RESULTS.table("rep"), "Did you mean 'rpe'"),
        (lambda: RESULTS.table(stat="mode"), "stat must be"),
        (lambda: RESULTS.table(methods=["laso"]), "Did you mean 'lasso'"),
        (lambda: RESULTS.chart("rpe", "sigmaa"), "Did you mean 'sigma'"),
        (lambda: RESULTS.chart("rpe", "n", where={"n": 50}), "no line"),
        (lambda: RESULTS.estimates(RESULTS.frame), "several metrics"),
        (lambda: RESULTS.estimates(RESULTS.summary()), "scenario, method and value"),
        (lambda: RESULTS.paired("model_size"), "against="),
        (lambda: RESULTS.export("unused", "pfd"), "Did you mean 'pdf'"),
    ],
)
def test_mistakes_get_a_clear_message(ask, message):
    with pytest.raises(wb.UsageError, match=message):
        ask()


def test_a_report_that_cannot_be_written_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(wb.UsageError, match="cannot write"):
        Results(made_up.one_scenario(a=[1, 2])).report(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_a_failure_comes_with_a_quoted_command():
    (command,) = RESULTS.failures()["command"]
    scenario = RECORDS.study.scenarios[0].label
    assert shlex.split(command) == [
        "workbench",
        "replay",
        "my run",
        "-d",
        scenario,
        "-m",
        "a; rm x",
        "--rep",
        "0",
    ]


def test_results_show_themselves_as_text():
    assert "<b>it" not in RESULTS._repr_html_() + RESULTS.table()._repr_html_()
    assert "&lt;b&gt;it" in RESULTS._repr_html_()
    assert RESULTS.verdict()[1] in repr(RESULTS)


def test_a_run_with_nothing_done_yet_is_reported_as_partial(tmp_path):
    frames = {name: frame.head(0) for name, frame in vars(RECORDS).items() if name != "study"}
    results = Results(replace(RECORDS, study=msgspec.structs.replace(RECORDS.study, partial=True), **frames))
    page = results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Partial run: 0 of 336 fits are done" in page
    assert "No fit has finished." in page


def test_the_page_is_reproducible_and_holds_the_bundle_once():
    small = made_up.full_study(METHODS, scenarios=2, reps=12, p=50)
    first, second = (Results(small)._page().html() for _ in range(2))
    assert hash(first) == hash(second)
    assert first.count(templates.vega_bundle()) == 1
    assert str(2**63 + 1) in first


def test_every_kind_of_chart_is_valid_vega_lite():
    published = [Published(source="A", metric="rpe", where={"n": 50, "sigma": 1}, values={"lasso": 0.1})]
    page = Results(
        replace(RECORDS, study=msgspec.structs.replace(RECORDS.study, published=published))
    )._page()
    rng = np.random.default_rng(0)
    table = wb.table(pl.DataFrame(rng.normal(size=(30, 4)), list("abcy")), "y")
    data = [table, "linear(n=30, p=5, beta=random(2))"]
    real = wb.compare(["forward", "lasso"], data, ["deviance"], reps=3, workers=0, progress=False)._page()
    kinds = {
        (figure.title[:14], *figure.data.columns[:3]): figure for figure in figures(page) + figures(real)
    }
    assert len(kinds) > 15
    for figure in kinds.values():
        alt.Root.validate(replace(figure, data=figure.data.head(2)).to_dict())
    names = [(name, type(item)) for name, item in file_names(page)]
    assert len(set(names)) == len(names)


def test_a_wild_method_does_not_flatten_the_others(tmp_path):
    records = made_up.full_study(["a", "b", "c", "wild"], scenarios=1, reps=12, p=4)
    values = pl.when(method="wild").then(pl.col("values") * 1000).otherwise("values")
    changed = {name: getattr(records, name).with_columns(values=values) for name in ("fits", "traces")}
    by_title = {figure.title: figure for figure in figures(Results(replace(records, **changed))._page())}
    assert by_title["Coefficient paths"].to_dict()["resolve"]["scale"]["y"] == "independent"
    drawn = save(by_title["Estimates against the truth"], tmp_path / "boxes.svg").read_text(encoding="utf-8")
    ticks = [float(tick.replace(",", "")) for tick in re.findall(r">−?([\d.,]+)</text>", drawn)]
    assert 3 <= max(ticks) < 10


def test_scenarios_share_their_charts():
    per_scenario = [
        figure for figure in figures(RESULTS._page()) if figure.title in ("ROC curves", "Tuning curves")
    ]
    assert len(per_scenario) == 14
    # One scenario lacks a method, and so has a layout of its own.
    assert len({id(figure.chart) for figure in per_scenario}) == 4


def test_a_chart_is_the_authors_to_change():
    chart = RESULTS.chart("rpe", "n", where={"sigma": 1})
    assert {"method", "x", "value"} <= set(chart.data.columns)
    before = chart.to_dict()
    chart.layer[2].mark.color = chart.config.background = "red"
    assert RESULTS.chart("rpe", "n", where={"sigma": 1}).to_dict() == before


def test_charts_can_be_put_side_by_side(tmp_path):
    charts = [
        RESULTS.chart("rpe", x, where={"sigma": sigma}) for x, sigma in [(None, 1), ("n", 1), (None, 2)]
    ]
    for chart in charts:
        chart.config = alt.Undefined
    alt.hconcat(*charts).save(tmp_path / "row.svg")
    assert (tmp_path / "row.svg").read_text(encoding="utf-8").count(">Mean rpe<") == 3 + 1 + 2


def test_a_report_neither_changes_nor_follows_altairs_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = Results(made_up.one_scenario(a=[1, 2], b=[2, 4]))
    usual = small._page().html()
    with alt.theme.enable("dark"), alt.data_transformers.enable("json"):
        assert hash(small._page().html()) == hash(usual)
        assert (alt.theme.active, alt.data_transformers.active) == ("dark", "json")
    with pytest.raises(alt.utils.schemapi.SchemaValidationError):
        alt.Scale(type="no such type")


def test_only_drawing_imports_altair():
    script = """
import sys, numpy as np, workbench as wb
X = np.random.default_rng(0).normal(size=(30, 3))
wb.fit(X, X[:, 0], "ols")._repr_html_()
assert "polars" not in sys.modules
print(wb.compare("ols", "linear(n=20, p=3, beta=[1])", "rpe", reps=2, workers=0))
assert "altair" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("stat", ["mean", "median"])
def test_estimates_of_your_own_values_get_the_reports_errors(stat):
    results = Results(made_up.one_scenario(overlap=0.25, a=[1, 2, 7, np.nan], b=[2, 4, 3, 9]))
    assert results.estimates(results.frame, stat=stat).equals(results.estimates("rpe", stat=stat))


def test_the_export_command(tmp_path):
    run = tmp_path / "run"
    wb.compare(["lasso", "ols"], ["linear(n=30, p=4, beta=[1])"], ["rpe"], reps=3, workers=0, out=run)
    formats = [f"--format={ending}" for ending in ("pdf", "png", "svg", "tex", "csv")]
    done = CliRunner().invoke(app, ["export", str(run), *formats, "--match", "lower is better"])
    assert done.exit_code == 0, done.output
    starts = {
        "pdf": b"%PDF",
        "png": b"\x89PNG",
        "svg": b"<svg",
        "tex": b"% Mean relative prediction error",
        "csv": b"scenario,",
    }
    for ending, start in starts.items():
        path = run / "export" / f"mean-rpe-lower-is-better.{ending}"
        assert path.read_bytes().startswith(start)
        assert str(path) in done.stdout
    with pytest.raises(wb.UsageError, match="no table or chart matches"):
        wb.load(run).export(tmp_path, match="nothing like it")


SCORES = st.lists(st.sampled_from([0.0, 1.0, -2.5, 1e-12, 0.37, 3e9, np.nan, np.inf]), max_size=4)
CELLS = st.dictionaries(st.sampled_from(["a", "b", "c", "oracle", "mean"]), SCORES, min_size=1)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=5), st.sampled_from(["rpe", "f1", "model_size"]), st.booleans())
def test_any_pattern_of_missing_and_extreme_scores_gives_a_report(cells, metric, resplit):
    scenarios = [made_up.scenario(n=n, overlap=0.25 * resplit) for n in range(len(cells))]
    claims = [Claim(text="It is 1", metric=metric, stat="median", equals=1)]
    records = made_up.records(list(zip(scenarios, cells, strict=True)), metric, claims=claims)
    with warnings.catch_warnings(action="error"):
        said = repr(Results(records))
        page = Results(records)._page()
        html = page.html()
    assert not re.search(r"\b(nan|inf|None)\b", said)
    assert "failed, and is left out" not in html
    for figure in figures(page):
        assert figure.to_dict()["datasets"]["rows"], figure.title


def test_a_printed_table_fits_the_terminal_and_explains_its_signs(monkeypatch):
    table = RESULTS.table(where={"n": (50, 100), "sigma": np.array([1])})
    monkeypatch.setenv("COLUMNS", "70")
    *lines, legend, note = repr(table).splitlines()
    assert max(map(len, lines)) <= 70
    assert all(str(cell) in repr(table) for row in (table.header, *table.rows) for cell in row)
    assert "† missed some fits" in legend
    assert lines[0].endswith(", at sigma=1 (2 of 7 scenarios)")
    assert note.startswith("Standard errors in brackets.")
    assert "Bold" not in note


def test_a_claim_says_how_many_fits_it_leaves_out():
    values = {"a": [np.nan, np.nan, 1, 1.1, 1.2], "b": [0, 0, 5, 5.2, 5.1]}
    claims = [Claim(text="a wins", metric="rpe", better="a", than=["b"])]
    records = made_up.records([(made_up.scenario(n=50), values)], claims=claims)
    assert "leaves out 2 failed or skipped fits" in Results(records)._page().html()


def test_a_study_from_python_is_not_offered_as_a_file(tmp_path):
    def flat(X, y):
        return np.zeros(X.shape[1])

    results = wb.compare(flat, "linear(n=20, p=3, beta=[1])", "rpe", reps=2, workers=0)
    page = results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "passed from Python" in page
    assert "study.toml" not in page


def test_an_interval_stops_at_the_bounds_of_its_metric():
    results = wb.compare(["lasso"], ["linear(n=20, p=8, beta=[3, 1.5])"], ["rpe"], reps=2, progress=False)
    [row] = Analysis(results.records).estimates("rpe").to_dicts()
    assert row["value"] < 12 * row["se"]
    assert row["low"] == 0


def test_templates_work_whether_their_cache_is_damaged_or_cannot_be_written(tmp_path, monkeypatch):
    def rendered(folder):
        monkeypatch.setattr(templates, "_cache_folder", lambda: folder)
        templates.environment.cache_clear()
        return templates.fragment([Text("One <b> two")])

    first = rendered(tmp_path)
    assert "One &lt;b&gt; two" in first
    assert rendered(tmp_path) == first
    stored = list((tmp_path / "templates").iterdir())
    for length in (-20, 20):
        for file in stored:
            file.write_bytes(file.read_bytes()[:length])
        assert rendered(tmp_path) == first
    assert rendered(stored[0]) == first
    templates.environment.cache_clear()

"""Sections from plugins: what they may return, where they go, and what happens when they fail."""

import re
from dataclasses import dataclass
from itertools import count

import altair as alt
import made_up
import numpy as np
import pandas as pd
import polars as pl
import pytest
from browser import open_page as open_page
from typer.testing import CliRunner

import workbench as wb
from workbench.cli import app
from workbench.registry import catalog
from workbench.registry.discovery import Offer, Plugin
from workbench.testing import check

RESULTS = wb.Results(
    made_up.records([(made_up.scenario(n=n), {"a": [1, 2, 4], "b": [2, 4, 5]}) for n in (1, 2)])
)
AWKWARD = "</script><marquee>it's"


def section(name, blocks, **members):
    members = {"name": name, "title": name.title(), "blocks": lambda self, results: blocks(results)} | members
    return dataclass(frozen=True)(type("Mine", (wb.Section,), members))


@pytest.fixture
def install(monkeypatch):
    def offer(*classes):
        plugin = Plugin("mine", "my-package", "1", "mine")
        plugin.offers += [Offer("section", cls.name, cls, plugin) for cls in classes]
        monkeypatch.setattr(catalog, "_current", catalog.Catalog([*catalog.catalog().plugins, plugin]))

    return offer


def written(folder):
    return RESULTS.report(folder / "report.html").read_text(encoding="utf-8")


def bars(data):
    return alt.Chart(data).mark_bar().encode(x="value:Q", y="method:N")


def invalid(results):
    return [
        bars(results.estimates("rpe"))
        .mark_bar()
        .encode(alt.X("value:Q").scale(type="cubic"))
        .transform_filter("((")
    ]


def test_text_frames_and_charts_reach_the_page_as_text_and_work_offline(install, open_page, tmp_path):
    frame = pl.DataFrame(
        {"method": [AWKWARD], "value": [1.5], AWKWARD: [[1, 2]], "day": [pd.Timestamp(0).date()]}
    )
    many = pd.DataFrame({"method": "a", "value": np.arange(6000.0)})

    def blocks(results):
        def one(scenario):
            return [
                scenario.label,
                wb.SideBySide([frame, wb.Figure(AWKWARD, bars(frame[:0]), AWKWARD, frame)]),
            ]

        return [AWKWARD, bars(frame) | bars(many).encode(x="mean(value):Q"), *results.by_scenario(one)]

    install(section("mine", blocks, title=AWKWARD))
    opened = open_page(RESULTS.report(tmp_path / "report.html"))
    mine = opened.page.locator("#script-marquee-it-s")
    opened.page.locator("#paired-comparisons").get_by_role("button", name="n=2").click()
    assert mine.locator(".panel:visible").get_attribute("data-name") == "n=2"
    opened.check()
    assert opened.page.locator("marquee").count() == 0
    assert mine.locator("h2").text_content() == mine.locator("p").first.text_content() == AWKWARD
    assert mine.locator("td").first.text_content() == AWKWARD
    assert mine.locator("svg text").all_text_contents().count(AWKWARD) == 3
    files = RESULTS.export(tmp_path, ["svg", "csv"], match="marquee")
    assert sorted(path.suffix for path in files) == [".csv"] * 2 + [".svg"] * 3


def test_order_is_by_position_and_then_name_and_an_empty_section_is_left_out(install, tmp_path):
    install(
        section("zeta", lambda results: ["z"]),
        section("empty", lambda results: []),
        section("alpha", lambda results: ["a"], title="Design"),
        section("early", lambda results: ["e"], position=5),
    )
    page = written(tmp_path)
    assert re.findall("^<h2>(.*?)</h2>", page, re.M) == [
        *("Verdict", "Ranks", "Early", "Metrics", "Trends", "Paired comparisons", "Trade-offs"),
        *("Design", "Zeta", "Selection", "Estimates", "Diagnostics", "Design", "Rerun"),
    ]
    anchors = re.findall('<section id="(.*?)"', page)
    assert len(set(anchors)) == len(anchors)


def test_a_long_frame_is_cut_in_the_page_and_whole_in_its_file(install, tmp_path):
    install(section("mine", lambda results: [pl.DataFrame({"row": range(1000)})]))
    assert "the first 200 of 1,000; all in CSV" in written(tmp_path)
    assert pl.read_csv(*RESULTS.export(tmp_path, "csv", match="mine")).height == 1000


def stops(results):
    print("chatter")
    raise SystemExit("<b>stop")


FAULTS = [
    (lambda results: 1 / 0, "ZeroDivisionError"),
    (stops, "SystemExit"),
    (lambda results: "text", "must be in a list"),
    (lambda results: [3], "not int"),
    (lambda results: results.by_scenario(lambda scenario: [{}]), "not dict"),
    (lambda results: [wb.Figure(bars(results.frame), "Title")], "takes a title"),
    (lambda results: [bars("data.csv")], "works offline"),
    (lambda results: [alt.Chart(results.frame).mark_bar().encode(x="nothing")], "Unable to determine"),
]


@pytest.mark.parametrize(("blocks", "cause"), FAULTS)
def test_a_section_that_fails_says_so_and_harms_no_other(install, tmp_path, capsys, blocks, cause):
    install(section("broken", blocks), section("sound", lambda results: ["All is well."]))
    page = written(tmp_path)
    assert re.search(f'<h2>Broken</h2>\\s*<p class="warning">[^<]*my-package 1 failed[^<]*{cause}', page)
    assert "All is well." in page
    said = capsys.readouterr()
    assert (said.out, cause in said.err) == ("", True)


def test_a_chart_that_vega_rejects_harms_no_other(install, open_page, tmp_path):
    install(section("broken", invalid, title="Broken against", position=5))
    page = open_page(RESULTS.report(tmp_path / "report.html")).page
    page.locator("#broken-against").scroll_into_view_if_needed()
    page.get_by_text("This chart could not be drawn").wait_for()
    with pytest.raises(wb.UsageError, match=r"could not be drawn: broken-against\.svg"):
        RESULTS.export(tmp_path, "svg", match="against")
    assert list(tmp_path.glob("*-against-time.svg"))


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        (lambda results: [results.estimates("rpe")], "for a yes/no outcome: it raised UsageError"),
        (lambda results: [str(results.frame["value"][0])], "for a run with no fit yet"),
        (
            lambda results: [bars(results.frame).encode(alt.X("value:Q").scale(type="cubic"))],
            "valid Vega-Lite",
        ),
        (lambda results, calls=count(): [str(next(calls))], "two calls gave different blocks"),  # noqa: B008
    ],
)
def test_the_check_finds_each_fault(blocks, cause):
    with pytest.raises(AssertionError, match=cause):
        check(section("wrong", blocks))


def test_a_stored_run_gains_the_section_of_a_plugin_file(install, tmp_path):
    install()
    wb.compare("ols", "linear(n=20, p=3, beta=[1])", "rpe", reps=2, workers=0, out=tmp_path / "run")
    (tmp_path / "later.py").write_text(
        "import workbench as wb\n"
        "class Later(wb.Section):\n"
        "    name, title = 'later', 'Later'\n"
        "    def blocks(self, results): return [f'{results.frame.height} scores']\n"
        "@wb.hookimpl\n"
        "def workbench_sections(): return [Later]\n"
    )
    done = CliRunner().invoke(app, ["report", str(tmp_path / "run"), "--plugin", str(tmp_path / "later.py")])
    assert done.exit_code == 0, done.output
    assert "2 scores" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")

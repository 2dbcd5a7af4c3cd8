"""Reports in real Chromium, with the network blocked."""

from dataclasses import replace

import made_up
import msgspec
import numpy as np
import pytest
from browser import open_page as open_page

import workbench as wb
from workbench.analysis.records import Claim, MetricInfo, Published
from workbench.api.results import Results

METHODS = ["</script><b>x", "a.b[0]", 'it\'s \\ "=1+1"', "<img src=x onerror=alert(1)>", "oracle"]
METRIC = "e'r\"r\\ <!--<script>"
NAMES = ["血压", "a.b[0]", "</script><b>x", "constructor", "it's", "__proto__"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    records = made_up.full_study(METHODS, scenarios=2, reps=8, p=6, names=NAMES)
    study = msgspec.structs.replace(
        records.study,
        title="<b>Title</b>",
        metrics=[MetricInfo(label=METRIC, better="lower"), *records.study.metrics[1:3]],
        claims=[Claim(text="<b>Claim</b>", metric=METRIC, trend="falls", over="n")],
        published=[Published(source="<b>", metric=METRIC, where={"n": 50}, values={"a.b[0]": 0.1}, reps=9)],
    )
    scores = records.scores.collect()
    scores = scores.with_columns(scores["metric"].replace("rpe", METRIC)).lazy()
    results = Results(replace(records, study=study, scores=scores))
    return results.report(tmp_path_factory.mktemp("awkward") / "report.html")


def test_every_chart_draws_and_awkward_names_stay_text(open_page, awkward):
    opened = open_page(awkward)
    assert opened.check() > 20
    page = opened.page
    assert page.locator("img, h1 *, td b, li b, summary b").count() == 0
    drawn = page.locator("#selection svg text").all_text_contents()
    assert {*NAMES, *METHODS} <= set(drawn)
    page.locator("#verdict .mark-symbol.role-mark path").first.hover(force=True)
    assert METHODS[0] in page.locator("#vg-tooltip-element").inner_text()


def test_charts_wait_for_the_reader_but_not_for_the_printer(open_page, awkward):
    opened = open_page(awkward, width=390)
    page = opened.page
    page.locator("#verdict .drawn").wait_for()
    assert page.locator("#paths-and-tuning svg").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#verdict svg").bounding_box()["width"] < 390
    page.pdf()
    assert page.locator("#paths-and-tuning svg").count() == 2
    assert opened.problems == []


def nothing(X, y):
    return np.zeros(X.shape[1])


def broken(X, y):
    raise ValueError("<b>broken</b>")


@pytest.mark.parametrize(
    ("methods", "data", "metrics", "reps", "shown"),
    [
        (["lasso", "forward", nothing, broken], "linear(n=30, p=5, beta=[0])", None, 1, "wb.replay(broken"),
        (
            ["scad(solver=each(active_set, lla), n_lambdas=9, tune=bic)"],
            "linear(n=40, p=60, beta=random(3))",
            ["objective"],
            3,
            "Objective reached against time",
        ),
    ],
)
def test_real_runs(open_page, tmp_path, methods, data, metrics, reps, shown):
    results = wb.compare(methods, [data], metrics, reps=reps, workers=0, progress=False)
    opened = open_page(results.report(tmp_path / "report.html"))
    assert opened.check() > 4
    assert shown in opened.page.locator("main").inner_text()


def test_a_large_study_makes_a_small_page(tmp_path):
    """The page holds aggregates, so its size hardly depends on the replications."""
    records = made_up.full_study([f"method_{i}" for i in range(15)], scenarios=40, reps=6, p=20_000)
    assert Results(records).report(tmp_path / "report.html").stat().st_size < 6e6

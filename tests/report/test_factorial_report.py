"""The terminal, the page, and tables and charts for a paper, when there are many scenarios."""

import dataclasses

import made_up
import msgspec
import numpy as np
import polars as pl
import pytest
from browser import open_page as open_page
from factorial_study import CORNER, DESIGN, crossed, noise, planted, results_of

import workbench as wb
from workbench.analysis.records import Claim, Published

METHODS = ["a", "b", "<i>c</i>"]
VALUES = planted(methods=3) * noise(np.random.default_rng(0), (len(DESIGN), 3, 8), 0.05)


@pytest.fixture(scope="module")
def results():
    claims = [Claim(text="b is best", metric="rpe", better="b", than=["a"])]
    published = [Published(source="A paper", metric="rpe", where=own, values={"a": 0.1}) for own in DESIGN]
    return results_of(DESIGN, VALUES, methods=METHODS, claims=claims, published=published)


def test_the_terminal_leads_with_the_rules(results):
    lines = repr(results).splitlines()
    assert len(lines) < 25
    assert lines[3] == f"On rpe, use a with {CORNER}; otherwise b."


def test_the_page_is_bounded_and_export_is_whole(results, tmp_path, open_page):
    opened = open_page(results.report(tmp_path / "report.html"))
    assert CORNER in opened.page.locator("#verdict table").inner_text()
    assert opened.page.locator("#paired-comparisons [data-label=Scenario] option").count() <= 2 * 12
    for section in ("claims", "published-figures"):
        assert opened.page.locator(f"#{section} tbody tr").count() == 60
    opened.page.locator("#heat-maps figure").first.scroll_into_view_if_needed()
    opened.page.locator("#heat-maps .drawn svg").first.wait_for()
    assert opened.problems == []
    assert opened.page.locator("main i:not(:empty)").count() == 0

    files = {path.stem: path for path in results.export(tmp_path, "csv", "rpe")}
    assert pl.read_csv(files["winners-by-rpe"])["where"].to_list() == [CORNER, "otherwise"]
    assert pl.read_csv(files["a-paper-mean-rpe"]).height == len(DESIGN)


def test_averages_say_what_they_are_over(results):
    table = results.table("rpe", rows="n", columns="method", average=["true", "rho"], where={"snr": 4})
    assert "averaged over true and rho" in table.to_latex()
    assert table.frame["n", "scenarios", "averaged_over"].row(0) == (50, 8, "true; rho")
    chosen = [own["n"] == 50 and own["snr"] == 4 for own in DESIGN]
    assert table.frame["mean"][0] == pytest.approx(VALUES[chosen, 0].mean())
    medians = results.table("rpe", stat="median", average=True)
    assert medians.title.startswith("Median")
    assert medians.frame["median"][0] == pytest.approx(np.median(VALUES[:, 0], axis=1).mean())


def test_curves_and_maps_take_derived_axes(results):
    chart = results.chart("rpe", x="true/n", average=True, methods=["a"])
    assert chart.data["x"].to_list() == [0.025, 0.05, 0.1, 0.2, 0.4, 0.8]
    assert "Averaged over" in str(chart.to_dict()["title"])
    winners = results.heatmap("rpe", x="true", y="snr", winner=True)
    assert set(winners.data.filter(method="a")["x", "y"].rows()) == {
        ("5", "2"),
        ("5", "4"),
        ("10", "2"),
        ("10", "4"),
    }
    assert winners.data["clear"].all()
    assert winners.to_dict()
    cells = results.heatmap("rpe", x="n", y="rho")
    chosen = [own["n"] == 200 and own["rho"] == 0 for own in DESIGN]
    assert cells.data.filter(method="b", x="200", y="0")["value"].item() == pytest.approx(
        VALUES[chosen, 1].mean()
    )
    assert cells.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "n/q"}, "no setting 'q'"),
        ({"x": "n/"}, "neither a setting"),
        ({"x": "n.real()"}, "cannot compute"),
        ({"x": "n", "average": "n"}, "both shown and averaged"),
    ],
)
def test_bad_axes_are_refused(results, options, message):
    with pytest.raises(wb.UsageError, match=message):
        results.chart("rpe", **options)


def test_an_unbalanced_average_warns_of_its_mix():
    design = crossed(n=[50, 100], rho=[0, 0.5])[1:]
    results = results_of(design, np.ones((3, 2, 2)))
    assert "The mix of those settings differs" in results.table("rpe", rows="n", average=True).note


@pytest.mark.parametrize("reps", [1, 2])
def test_too_few_replications_give_no_rule(reps):
    records = results_of(DESIGN, VALUES[..., :reps] * 0 + 1).records
    study = msgspec.structs.replace(records.study, partial=True)
    printed = repr(wb.Results(dataclasses.replace(records, study=study)))
    assert "otherwise" not in printed
    assert "nan" not in printed
    assert len(printed.splitlines()) < 25


def test_the_verdict_does_not_lead_with_a_method_that_never_wins():
    """Noise keeps "erratic" from being beaten in any test, while the others beat one another."""
    steady = np.array([1.0, 1.01, 0.99, 1.02])
    cells = [
        (
            made_up.scenario(n=n),
            {
                "a": steady * (1 + (n > 3)),
                "b": steady * (1 + (n <= 3)),
                "erratic": np.array([0.99, 1.05, 0.99, 1.05]),
            },
        )
        for n in range(1, 6)
    ]
    assert "everywhere: a is best most often, in 3 of 5" in wb.Results(made_up.records(cells)).verdict()[0]

"""Methods that miss some replications: one consistent verdict, and a mark wherever they are shown."""

import made_up
import numpy as np
import pytest
from browser import open_page as open_page

import workbench as wb
from workbench.report.figure import Figure

RNG = np.random.default_rng(0)
SHARED = RNG.normal(5, 1, 50)


def scores(shift, missing=()):
    values = SHARED + shift + RNG.normal(0, 0.1, 50)
    values[list(missing)] = np.nan
    return values


def one(**methods):
    return wb.Results(made_up.one_scenario(**methods))


def test_a_method_with_no_ranked_rival_is_not_called_best():
    results = one(lasso=scores(0), mine=scores(-1, range(5)))
    warning, answer = results.verdict()
    assert "5 fits of mine failed" in warning
    assert "no method is ranked" in answer
    assert "mine, which missed some, is clearly better than lasso on the 45 replications" in answer
    assert results.table("rpe").frame["standing"].is_null().all()
    assert results.paired("rpe")["method", "other", "reps"].rows() == [("mine", "lasso", 45)]


@pytest.mark.parametrize(("shift", "finding"), [(-1, "clearly better than"), (2, "clearly worse than")])
@pytest.mark.parametrize("rivals", [{}, {"ridge": scores(1)}])
def test_the_answer_over_scenarios_says_who_was_left_out(shift, finding, rivals):
    cells = [
        (made_up.scenario(n=n), {"lasso": scores(0), "mine": scores(shift, range(5)), **rivals})
        for n in (1, 2)
    ]
    _, answer, *by_scenario = wb.Results(made_up.records(cells)).verdict()
    assert "mine missed some in 2 scenarios" in answer
    assert f"on the replications that both completed is {finding} lasso in 2" in answer
    assert ("best" in answer) == bool(rivals)
    assert ("among the methods that missed no replication, lasso is clearly best" in answer) == bool(rivals)
    assert [f"{finding} lasso on the 45" in line for line in by_scenario] == [True, True]


def test_the_shared_replications_decide_and_not_the_means():
    hardest = np.argsort(SHARED)[-25:]
    results = one(lasso=scores(0), ridge=scores(1), mine=scores(0.3, hardest))
    assert results.estimates("rpe").sort("value")["method"][0] == "mine"
    assert "mine, which missed some, is clearly worse than lasso on the 25" in results.verdict()[1]


def test_replications_that_every_method_missed_cost_no_rank():
    answer = one(lasso=scores(0, [3]), ridge=scores(1, [3])).verdict()[1]
    assert answer == "lasso has the lowest mean rpe, clearly ahead of ridge."


def test_methods_that_all_missed_some_are_still_compared():
    answer = one(lasso=scores(0, [3]), ridge=scores(1, [4, 5])).verdict()[1]
    assert "ridge, which missed some, is clearly worse than lasso on the 47" in answer


@pytest.fixture(scope="module")
def study():
    """The third method fails once, in the first scenario alone."""
    return wb.Results(made_up.full_study(["lasso", "scad", "it's <b>"], scenarios=2, reps=12, p=8))


def test_every_table_and_chart_that_shows_it_marks_it(study):
    other = study.records.study.scenarios[1].label
    checked = 0
    for section in study._page().sections:
        for place, item in section.tables_and_figures():
            if isinstance(item, Figure):
                shown, marked = "it's <b>" in item.data["method"], item.marked == ("it's <b>",)
            else:
                cells = [*item.header, *(cell for row in item.rows for cell in row)]
                shown, marked = any(c.text == "it's <b>" for c in cells), any("†" in c.flag for c in cells)
            wanted = shown and study._context.names[other] not in place.about.values()
            assert marked == wanted == ("†" in item.note), (item.title, place)
            checked += wanted
    assert checked > 20
    assert "†" in repr(study.coefficients())
    assert set(study.chart("rpe").data["method"]) == {"lasso", "scad", "it's <b> †"}
    assert "†" not in study.chart("rpe", where={"n": 100}).to_json(ensure_ascii=False)


def test_the_marks_are_drawn_and_the_method_can_still_be_hidden(study, open_page, tmp_path):
    opened = open_page(study.report(tmp_path / "report.html"))
    opened.check()
    page = opened.page
    for figure in page.locator("figure.chart:has(.note:has-text('†'))").all():
        assert "†" in figure.locator("svg").text_content(), figure.get_attribute("data-file")
    row = page.locator("#design tr", has_text="it's <b>")
    assert "†" in row.text_content()
    page.get_by_label("Show it's <b>").uncheck()
    row.wait_for(state="hidden")
    [exported] = study.export(tmp_path, "svg", "sensitivity-against-specificity")
    assert "missed 1 of 12 replications" in exported.read_text(encoding="utf-8")

import altair as alt
import numpy as np
import pytest
from bridge import Bridge
from browser import open_page  # noqa: F401
from playwright.sync_api import expect

import workbench as wb
from workbench import specs
from workbench.gallery import charts, geometry, rules
from workbench.gallery.page import gallery_page
from workbench.report.figure import Figure


@pytest.mark.parametrize("lam", [0.25, 1, 2])
@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("ridge", ("no", "no", "yes")),
        ("lasso", ("no", "yes", "yes")),
        ("soft_threshold", ("no", "yes", "yes")),
        ("elastic_net", ("no", "yes", "yes")),
        ("elastic_net(l1_ratio=0)", ("no", "no", "yes")),
        ("hard_threshold", ("yes", "yes", "no")),
        ("hard_penalty", ("yes", "yes", "no")),
        ("scad", ("yes", "yes", "yes")),
        ("mcp", ("yes", "yes", "yes")),
        ("mcp(gamma=1.01)", ("yes", "yes", "yes")),
        ("adaptive_lasso", ("in the limit", "yes", "yes")),
        (Bridge(0.5), ("in the limit", "yes", "no")),
        (Bridge(1.5), ("no", "no", "yes")),
    ],
    ids=str,
)
def test_properties(method, expected, lam):
    assert rules.properties(specs.one("method", method), lam) == expected


@pytest.mark.parametrize(
    ("rule", "penalty"), [("hard_threshold", "hard_penalty"), ("soft_threshold", "lasso")]
)
def test_a_rule_implies_its_known_penalty(rule, penalty):
    implied, known = (
        rules.penalty_curves(specs.one("method", m), geometry.SIZES, 1.5) for m in (rule, penalty)
    )
    np.testing.assert_allclose(implied, known, atol=0.01)


def test_a_corner_selects_and_a_circle_does_not():
    lasso, ridge = 1.5 * geometry.SIZES, 1.5 * geometry.SIZES**2 / 2
    assert geometry.tangency(lasso, lasso).solution[0] == 0
    assert geometry.tangency(ridge, ridge).solution.all()


@pytest.mark.parametrize("method", ["lasso", "ridge", "scad", "mcp", "hard_penalty", "hard_threshold"])
def test_the_solution_lies_on_the_heavy_contour_at_every_lambda(method):
    for lam in charts.LAMBDAS:
        penalty, _ = rules.penalty_curves(specs.one("method", method), geometry.SIZES, lam)
        found = geometry.tangency(penalty, penalty)
        if found.plateaus:
            assert (found.solution >= np.min(found.plateaus[0], axis=1)).all()
            np.testing.assert_allclose(found.solution, geometry.LEAST_SQUARES)
        elif found.solution.any():
            points = np.transpose(found.contours[0])
            along = np.linspace(points[:-1], points[1:], 400).reshape(-1, 2)
            assert np.linalg.norm(along - found.solution, axis=1).min() < 0.01


def test_the_shape_slider_stays_in_the_valid_range():
    assert min(rules.shapes(specs.one("method", "scad")).methods) == 2.2
    assert list(rules.shapes(specs.one("method", "elastic_net")).methods)[::5] == [0, 0.5, 1]


def test_a_method_without_a_rule_is_refused():
    with pytest.raises(wb.UsageError, match="sis has no single penalty"):
        gallery_page(["sis"])


def test_the_charts_are_valid_and_the_overlay_starts_with_contrasting_rules():
    page, _ = gallery_page()
    overlay, entry, *_ = (b for section in page.sections for b in section.blocks if isinstance(b, Figure))
    for figure in (overlay, entry):
        alt.Root.validate(figure.to_dict() | {"datasets": {}})
    ticked = [box["bind"]["name"] for box in overlay.to_dict()["params"] if box["value"] is True]
    assert ticked == ["lasso", "scad", "hard_penalty"]
    assert "lasso = soft_threshold; hard_penalty = hard_threshold" in overlay.note


def test_no_curve_leaves_its_frame():
    figure = charts.entry_chart("", specs.one("method", "elastic_net"), "black", "")
    penalty, derivative, _, contours, *_ = figure.to_dict()["concat"]
    for part, layer in (("penalty", penalty), ("derivative", derivative), ("ellipse", contours["layer"][1])):
        for axis in "xy":
            low, high = layer["encoding"][axis]["scale"]["domain"]
            assert figure.data.filter(part=part)[axis].explode().is_between(low, high).all()


def test_every_chart_draws_and_the_sliders_recompute_the_properties(open_page, tmp_path):  # noqa: F811
    label = "</script><marquee>it's"
    page, table = gallery_page(["elastic_net", "adaptive_lasso", f"hard_threshold(label={label!r})"])
    assert table.frame["method"][2] == label
    opened = open_page(page.write(tmp_path / "gallery.html"))
    assert opened.check() == 4
    assert opened.page.locator("marquee").count() == 0
    assert opened.page.locator("h2").last.text_content() == label
    overlay = opened.page.locator("figure.chart").first
    overlay.get_by_label("elastic_net").uncheck()
    expect(overlay.locator(".mark-text.role-mark text")).to_have_text(["adaptive_lasso", label, "lambda = 1"])
    elastic_net = opened.page.locator("figure.chart").nth(1)
    assert "sparse: yes" in elastic_net.text_content()
    elastic_net.locator("input[name=shape]").fill("0")
    elastic_net.get_by_text("sparse: no").wait_for()
    assert elastic_net.locator(".mark-line path[stroke-width='2.6']").count() == 2
    elastic_net.get_by_text("At these settings").evaluate("title => title.scrollIntoView()")
    assert 0 <= elastic_net.locator("input[name=lam]").bounding_box()["y"] < 200

    def surface():
        return elastic_net.locator(".mark-line path[stroke-width='0.7']").first.get_attribute("d")

    before = surface()
    elastic_net.locator("input[name=lam]").fill("2")
    elastic_net.get_by_text("lambda = 2, l1_ratio = 0").wait_for()
    assert surface() != before
    opened.page.reload()
    opened.page.pdf()
    assert "lambda = 2, l1_ratio = 0" in elastic_net.text_content()
    opened.page.goto(opened.page.url.replace("lam=2", "lam=7"))
    elastic_net.scroll_into_view_if_needed()
    elastic_net.get_by_text("lambda = 1, l1_ratio = 0").wait_for()
    assert "lam=" not in opened.page.url

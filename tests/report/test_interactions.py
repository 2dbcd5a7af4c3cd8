"""What a reader does in a report: in Chromium, and the main steps in Firefox too."""

import io
import json
import re
from collections import Counter
from dataclasses import replace

import made_up
import msgspec
import numpy as np
import polars as pl
import pytest
from browser import firefox as firefox
from browser import open_page as open_page
from marionette_driver import By, Wait
from playwright.sync_api import expect

import workbench as wb
from workbench.analysis.records import Claim, Published
from workbench.report.page import Page, PageSection

METHODS = ["lasso", "scad", "it's <b>", "oracle"]
NAMES = [f"Baseline systolic blood pressure at visit {i}" for i in range(1, 80)] + ["=g2020"]
RECORDS = made_up.full_study(METHODS, scenarios=3, reps=20, p=80, names=NAMES)
PUBLISHED = [Published(source="A paper", metric="rpe", where={"n": 50}, values={"lasso": 0.1}, reps=9)]
STUDY = msgspec.structs.replace(RECORDS.study, published=PUBLISHED, study_file="seed = 1")
RESULTS = wb.Results(type(RECORDS)(**vars(RECORDS) | {"study": STUDY}))
LAST = STUDY.scenarios[2].label
SHOWN = "figure.chart:visible"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return RESULTS.report(tmp_path_factory.mktemp("interactions") / "report.html")


def drawn(page, section):
    figure = page.locator(f"#{section} {SHOWN}").first
    figure.scroll_into_view_if_needed()
    figure.locator(".drawn").wait_for()
    return figure


def choose(page, section, label, name):
    page.locator(f"#{section}").get_by_role("group", name=label, exact=True).get_by_role(
        "button", name=name
    ).click()


def download(page, figure, button):
    with page.expect_download() as started:
        figure.get_by_role("button", name=button, exact=True).click()
    return started.value.suggested_filename, started.value.path().read_text(encoding="utf-8-sig")


def test_choices_move_together_and_survive_a_reload_a_resize_and_printing(open_page, report):
    opened = open_page(report)
    page = opened.page
    choose(page, "metrics", "Metric", "seconds")
    choose(page, "metrics", "Statistic", "median")
    choose(page, "paired-comparisons", "Scenario", "n=200")
    choose(page, "paired-comparisons", "Reference", "lasso")
    expected = RESULTS.paired("seconds", "lasso", stat="median").filter(scenario=LAST, method="scad")
    for step in (page.reload, lambda: page.set_viewport_size({"width": 800, "height": 700}), page.pdf):
        step()
        for section in ("ranks", "metrics", "trends", "paired-comparisons"):
            assert (
                "median seconds" in page.locator(f"#{section} figcaption:visible").first.inner_text().lower()
            )
        assert page.locator("#estimates .panel:visible").get_attribute("data-name") == "n=200"
        figure = drawn(page, "paired-comparisons")
        expect(figure).to_contain_text("Each method minus lasso")
        expect(figure).to_contain_text(" / ".join(map(str, expected["below", "ties", "above"].row(0))))
    choose(page, "metrics", "Metric", "sensitivity")
    expect(page.locator("#ranks")).to_contain_text("Nothing here for sensitivity.")
    assert opened.problems == []


def test_methods_are_highlighted_and_hidden_everywhere_by_mouse_or_keyboard(open_page, report):
    opened = open_page(report)
    page = opened.page
    trend = drawn(page, "trends")
    trend.locator(".role-legend-label text").nth(1).click()
    expect(trend.locator(".mark-line path[opacity='0.12']")).to_have_count(3)
    expect(page.locator(".methods [aria-pressed=true]")).to_have_text("scad")
    assert page.locator("#metrics table:visible").first.locator(
        "th:has(i):not(.faded)"
    ).all_inner_texts() == ["scad"]

    # A faded point lies underneath, and has no tooltip to put in the place of a highlighted one's.
    scatter = drawn(page, "trade-offs")
    scatter.locator(".mark-symbol.role-mark path[opacity='1']").first.hover(force=True)
    tooltip = page.locator("#vg-tooltip-element.visible")
    expect(tooltip).to_contain_text("scad")
    expect(tooltip).to_contain_text("Mean specificity")
    faded = scatter.locator(".mark-symbol.role-mark path[opacity='0.12']")
    assert set(faded.evaluate_all("points => points.map((point) => point.__data__.tooltip)")) == {None}

    page.get_by_label("Show lasso").focus()
    page.keyboard.press("Space")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator(".view")).to_contain_text("Hidden: lasso.")
    assert page.locator(".faded").count() == 0
    for section in ("ranks", "trends", "estimates"):
        expect(drawn(page, section)).not_to_contain_text("lasso")
        assert "lasso" not in page.locator(f"#{section}").inner_text()
    assert "lasso" not in page.locator("#metrics").inner_text()
    page.get_by_role("button", name="Reset").click()
    expect(drawn(page, "estimates")).to_contain_text("lasso")
    assert opened.problems == []


def test_any_variable_can_be_found_and_all_shares_exported(open_page, report):
    page = open_page(report, ending="?Scenario=n%3D200").page
    labels = drawn(page, "selection").locator(".role-axis-label text").all_text_contents()
    assert len(set(labels) & set(NAMES)) == 28
    shares = RESULTS.selection({"scenario": LAST})
    search = page.locator("#selection .search:visible")
    for name in (NAMES[78], NAMES[79]):
        search.get_by_label("Find a variable").fill(name[-8:].upper())
        percents = (f"{100 * share:.0f}" for share in shares.filter(variable=name)["share"])
        expect(search.locator("tbody td")).to_have_text([name, *percents])
    assert download(page, search, "CSV")[1].count("\n") == 1 + len(METHODS)
    search.get_by_label("Find a variable").clear()
    file, text = download(page, search, "CSV")
    exported = pl.read_csv(io.StringIO(text)).with_columns(pl.col("variable").str.strip_prefix("'"))
    assert ("n-200" in file, '"\'=g2020"' in text, exported["scenario"][0]) == (True, True, "n=200")
    both = shares.join(exported, ["method", "variable"])
    assert len(both) == 4 * 80
    assert both["share"].to_list() == pytest.approx(both["share_right"].to_list())


def test_downloads_follow_the_choices_and_name_them(open_page, report):
    page = open_page(report, ending="?Scenario=n%3D200&Reference=scad&hide=lasso").page
    file, svg = download(page, paired := drawn(page, "paired-comparisons"), "SVG")
    assert file == "paired-differences-in-mean-rpe--n-200--scad--without-lasso.svg"
    for text in ("Scenario: n=200", "in mean rpe", "Each method minus scad", "Hidden: lasso"):
        assert text in svg
    expected = (
        RESULTS.paired("rpe", "scad").filter(pl.col("method") != "lasso", scenario=LAST).row(0, named=True)
    )
    [found] = pl.read_csv(io.StringIO(download(page, paired, "CSV")[1])).to_dicts()
    assert (found["method"], found["other"]) == (METHODS[2], "scad")
    for name in ("difference", "low", "high", "above", "below", "p_adjusted"):
        assert found[name] == pytest.approx(expected[name], rel=0.02, abs=1e-4)
    assert r"it's $<$b$>$ & " in download(page, paired, "LaTeX")[1]
    table = page.locator("#estimates figure.table:visible")
    file, latex = download(page, table, "LaTeX")
    assert (file, "% Scenario: n=200" in latex) == (
        "bias-and-spread-of-the-coefficients--n-200--without-lasso.tex",
        True,
    )
    assert LAST in download(page, table, "CSV")[1]


def test_a_tables_files_are_those_of_the_methods_on_show(open_page, tmp_path):
    layouts = [{}, {"columns": ["metric", "method"]}, {"rows": ["n", "method"]}]
    tables = [RESULTS.table(["rpe", "seconds"], **layout) for layout in layouts]
    section = PageSection("Tables", tables, tables[0].place)
    page = open_page(Page("", [section], methods=RESULTS.palette.colours).write(tmp_path / "page.html")).page
    figures = page.locator("figure").all()
    for figure, table in zip(figures, tables, strict=True):
        assert download(page, figure, "LaTeX")[1] == table.to_latex()
    page.get_by_label("Show lasso").uncheck()
    for figure, layout in zip(figures, layouts, strict=True):
        expected = RESULTS.table(["rpe", "seconds"], methods=METHODS[1:], **layout)
        assert download(page, figure, "CSV")[1] == expected.noted_csv()
        latex = download(page, figure, "LaTeX")[1]
        assert "% Hidden: lasso." in latex
        # The layout is still that of all the methods, so only the errors are compared.
        errors = [Counter(re.findall(r"\(\d[\d.]*\)", text)) for text in (latex, expected.to_latex())]
        assert (errors[0], latex.count("lasso")) == (errors[1], 1)
    # The first row of each n was the lasso's, and held that label.
    assert re.search(r"^200 & scad & ", latex, re.M)
    assert figures[1].locator(".spans th").last.get_attribute("colspan") == "3"


def test_a_narrow_page_keeps_row_names_and_says_what_scrolls(open_page, report):
    page = open_page(report, width=390).page
    table, chart = page.locator("#estimates figure.table:visible"), drawn(page, "paired-comparisons")
    for figure, names in ((chart, ".names"), (table, "tbody td")):
        expect(figure).to_have_class(re.compile("wide"))
        figure.locator(".scroll").evaluate("scroller => scroller.scrollLeft = 150")
        expect(figure.locator(".scroll")).to_have_class(re.compile("(?=.*scrolled)(?=.*more)"))
        assert figure.locator(names).first.bounding_box()["x"] == pytest.approx(
            figure.bounding_box()["x"], abs=1
        )


def test_contents_links_land_on_their_section_while_charts_grow(open_page, report):
    for ending in ("#diagnostics", ""):
        page = open_page(report, ending=ending).page
        if not ending:
            page.get_by_role("link", name="Diagnostics").click()
        page.locator("#paths-and-tuning .drawn").last.wait_for()
        page.wait_for_function(
            "Math.abs(document.querySelector('#diagnostics').getBoundingClientRect().top) < 2"
        )


def test_print_has_the_published_tables_and_not_the_study_file(open_page, report):
    page = open_page(report).page
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.locator("#published-figures table").is_visible()
    assert not page.locator("#rerun pre").is_visible()


def test_firefox(firefox, report):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_for(text, selector):
        script = f"return document.querySelector({json.dumps(selector)})?.textContent ?? ''"
        Wait(firefox, timeout=60).until(lambda _: text in firefox.execute_script(script))

    paired = "#paired-comparisons figure.chart:not(.away *)"
    firefox.navigate(report.as_uri())
    wait_for("Mean rpe", "#verdict .drawn")
    find(".methods button[value=scad]").click()
    find("#verdict svg [opacity='0.12']")
    find("nav a[href='#paired-comparisons']").click()
    find("#paired-comparisons button[value=median]").click()
    find("#paired-comparisons button[value=lasso]").click()
    wait_for("Each method minus lasso", paired)
    firefox.refresh()
    wait_for("Each method minus lasso", paired)
    wait_for("Difference in median rpe", paired)
    wait_for("Highlighted: scad", ".view")
    find(".search:not(.away *) input").send_keys("g20")
    wait_for("=g2020", ".search:not(.away *) tbody")


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """``rash`` breaks its promise and contradicts the claim, ``erratic`` is noisy, and ``slow`` stalls."""
    rng, outlier = np.random.default_rng(0), 500 * (np.arange(20) == 0)
    means = {"sound": (1, 0.05), "rash": (2, 0.4), "erratic": (1 + outlier, 0.05), "slow": (1.5, 0.05)}
    scores = {
        method: {"rpe": rng.normal(rpe, 0.1, 20), "fdr": rng.normal(fdr, 0.01, 20)}
        for method, (rpe, fdr) in means.items()
    }
    promises = dict.fromkeys(["sound", "rash"], wb.Guarantee("fdr", 0.1))
    records = made_up.several_metrics([(made_up.scenario(n=50), scores)], promises)
    stalled = pl.when(pl.col("rep") < 3, method="slow").then(pl.lit("unconverged")).otherwise("status")
    claim = Claim(text="Rash predicts better", metric="rpe", better="rash", than=["sound"])
    study = msgspec.structs.replace(records.study, claims=[claim])
    results = wb.Results(replace(records, study=study, fits=records.fits.with_columns(status=stalled)))
    return results.report(tmp_path_factory.mktemp("troubled") / "report.html")


@pytest.fixture(params=["chromium", "firefox"])
def run(request, troubled):
    """Evaluates JavaScript in the troubled page, which is opened as a file with a stale choice."""
    ending = "?hide=gone"
    if request.param == "chromium":
        opened = request.getfixturevalue("open_page")(troubled, ending=ending)
        yield opened.page.evaluate
        assert opened.problems == []
    else:
        browser = request.getfixturevalue("firefox")
        browser.navigate(troubled.as_uri() + ending)
        yield lambda script: browser.execute_script(f"return {script}", sandbox=None)


def test_a_page_shows_its_troubles_and_its_address_follows_it(run):
    def wait_for(script, *texts):
        Wait(None, timeout=60).until(
            lambda _: all(text in (run(script) or "") for text in texts), message=str(texts)
        )

    def shows(selector, *texts):
        wait_for(f"document.querySelector({json.dumps(selector)})?.textContent", *texts)

    def click(selector):
        run(f"document.querySelector({json.dumps(selector)}).click()")

    def row(method):
        return f"#metrics tr:has([data-method={method}])"

    shows("#verdict", "rash breaks its promise of 0.1", "erratic is too noisy", "1 contradicted", "on means")
    shows("#verdict .drawn", "erratic")
    shows("#claims .badge.bad", "contradicted")
    for method, sign, meaning in (
        ("rash", "!", "Significantly beyond"),
        ("erratic", "§", "Too noisy"),
        ("slow", "‡", "Includes"),
    ):
        shows(row(method), sign)
        shows("#metrics figure", f"{sign} {meaning}")
    assert not set("!§‡") & set(run(f"document.querySelector('{row('sound')}').textContent"))
    shows("#diagnostics", "3 did not converge")
    assert run("location.search") == ""

    click("nav a[href='#claims']")
    click("nav a[href='#paired-comparisons']")
    click("#paired-comparisons button[value=slow]")
    shows("#paired-comparisons .drawn", "Each method minus slow", "» marks what goes on beyond the axis")
    for step, section in (("back", "claims"), ("forward", "paired-comparisons")):
        run(f"history.{step}()")
        wait_for("location.href", f"?Reference=slow#{section}")

    click(".methods input[value=erratic]")
    run("void (URL.createObjectURL = (file) => void file.text().then((text) => (window.saved = text)))")
    run("void (HTMLAnchorElement.prototype.click = () => {})")
    click("#metrics [data-save=tex]")
    wait_for("window.saved", "Hidden: erratic", "rash & ", r"\textsuperscript{!}")
    assert "erratic & " not in run("window.saved")

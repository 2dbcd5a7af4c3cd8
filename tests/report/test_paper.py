"""Figures and tables for a paper, compiled into an article."""

import re
import subprocess

import altair as alt
import made_up
import msgspec
import numpy as np
import polars as pl
import pytest
import vl_convert
from browser import tool

import workbench as wb
from workbench.report.export import file_names
from workbench.report.table import FormattedTable

METHODS = [
    "lasso",
    "adaptive_lasso(init=ridge(tune=gcv), gamma=[0.5, 1, 2])",
    *(f"Method_{i}" for i in range(7)),
]
RECORDS = made_up.full_study(METHODS, scenarios=10, reps=6, p=8)
RESULTS = wb.Results(RECORDS)


def svg(chart):
    return vl_convert.vegalite_to_svg(chart.to_dict())


def texts(chart):
    return [text.replace("\xa0", " ") for text in re.findall(r">([^<]+)</t", svg(chart))]


def test_a_grid_has_shared_linear_scales_a_reference_and_the_width_asked_for():
    chart = RESULTS.chart(
        "seconds",
        facet=["sigma", "n"],
        where={"n": [50, 100]},
        methods=METHODS[2:],
        reference=0.25,
        width="column",
        labels={"sigma": "σ", "Method_0": "Mine", "n=50": "Small"},
    )
    spec = chart.to_dict()
    assert not spec["resolve"]["scale"]
    assert '"log"' not in chart.to_json()
    assert spec["spec"]["layer"][-1]["encoding"]["x"] == {"datum": 0.25}
    assert {"σ = 1", "σ = 2", "Small", "n = 100", "Mine †"} <= set(texts(chart))
    assert 238 <= float(re.search(r'width="([\d.]+)"', svg(chart))[1]) <= 241.1


def test_lines_differ_in_grey_and_metrics_stack():
    chart = RESULTS.chart(
        ["rpe", "sensitivity"], "n", facet="sigma", methods=METHODS[2:7], log="x", width="page"
    )
    assert isinstance(chart, alt.VConcatChart)
    assert len(set(re.findall(r'stroke-dasharray="(.*?)"', svg(chart)))) == 5
    assert texts(chart).count("n (log scale)") == 2


def test_a_methods_parameter_is_an_axis_with_its_promise():
    levels = {f"{name}(q={q})": q for name in ("a", "b") for q in (0.1, 0.2, 0.3)}
    scores = {method: {"fdr": [q / 2, q]} for method, q in levels.items()} | {"lasso": {"fdr": [0.5, 0.7]}}
    promises = {method: wb.Guarantee("fdr", q) for method, q in levels.items()}
    chart = wb.Results(made_up.several_metrics([(made_up.scenario(n=50), scores)], promises)).chart(
        "fdr", "q"
    )
    assert chart.data.filter(series="b")["x", "level"].rows() == [(0.1, 0.1), (0.2, 0.2), (0.3, 0.3)]
    assert chart.data.filter(series="lasso")["value"].to_list() == pytest.approx([0.6] * 3)
    assert {"nominal level", "Mean false discovery rate", "q"} <= set(texts(chart))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: RESULTS.chart("rpe", facet="n"), "would mix scenarios that differ in sigma"),
        (lambda: RESULTS.chart("rpe", facet="sigm"), "Did you mean 'sigma'"),
        (lambda: RESULTS.chart("rpe", facet=["n", "sigma", "n"]), "or two"),
        (lambda: RESULTS.chart("rpe", width="wide"), "width must be"),
        (lambda: RESULTS.chart("rpe", log=True), "log must be"),
        (lambda: RESULTS.chart("rpe", facet=["sigma", "n"], width="column"), "do not fit"),
        (lambda: RESULTS.table("rpe", rows="n", columns="n"), "each thing once"),
        (lambda: RESULTS.table("rpe", columns="sigm"), "Did you mean 'sigma'"),
        (lambda: RESULTS.coefficients("x9"), "no variable 'x9'"),
    ],
)
def test_mistakes_get_a_clear_message(ask, message):
    with pytest.raises(wb.UsageError, match=message):
        ask()


def test_a_pivoted_table_keeps_each_figure_under_its_labels():
    table = RESULTS.table(
        ["rpe", "seconds"], methods=METHODS[2:4], rows=["method"], columns=["sigma", "metric"]
    )
    assert [cell.text for cell in table.header] == ["Method", "n", "rpe", "seconds", "rpe", "seconds"]
    assert list(table.spans) == ["", "", "sigma=1", "sigma=1", "sigma=2", "sigma=2"]
    method, n, *_, cell, _ = table.rows[6]
    (mean,) = table.frame.filter(method="Method_1", n=100, sigma=2, metric="rpe")["mean"]
    assert (method.text, method.repeated, n.text) == ("Method_1", True, "100")
    assert float(cell.text) == round(mean, len(cell.text.partition(".")[2]))


def test_bias_and_spread_are_those_of_the_estimates():
    scenario = RECORDS.study.scenarios[2].label
    estimates = np.array(RECORDS.fits.filter(scenario=scenario, method="lasso").collect()["values"].to_list())
    errors = estimates - [3, 2.3333333333, 1.6666666667, 1, 0, 0, 0, 0]
    frame = RESULTS.coefficients(methods=["lasso"], where={"scenario": scenario}).frame
    np.testing.assert_allclose(frame["bias"], errors.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(frame["sd"], errors.std(axis=0, ddof=1), atol=1e-9)
    np.testing.assert_allclose(frame["rmse"], np.sqrt((errors**2).mean(axis=0)), atol=1e-9)


def compiled(folder, body, options=""):
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
    (folder / "paper.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    command = [tool("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_every_table_and_a_figure_fit_an_article(tmp_path):
    long = [msgspec.structs.replace(m, summary="Words that explain it. " * 9) for m in RECORDS.study.methods]
    wordy = wb.Results(
        type(RECORDS)(**vars(RECORDS) | {"study": msgspec.structs.replace(RECORDS.study, methods=long)})
    )
    tables = list(
        {
            item.title: item for _, item in file_names(wordy._page()) if isinstance(item, FormattedTable)
        }.values()
    )
    tables += [RESULTS.table(), RESULTS.table(columns=["n", "metric"]), RESULTS.coefficients()]
    tables.append(FormattedTable.from_frame(pl.DataFrame({"W" * 70: ["M" * 200], "b": [1.5]}), "Unbreakable"))
    RESULTS.chart("rpe", "n", facet="sigma", methods=METHODS[2:], width=345).save(tmp_path / "figure.pdf")
    body = "\n".join([r"\noindent\includegraphics{figure}", "", *(table.to_latex() for table in tables)])
    for size in ("10pt", "11pt", "12pt"):
        assert re.findall("Overfull.*", compiled(tmp_path, body, size)) == []


def test_decimal_points_line_up(tmp_path):
    noise = np.tile([1.0, -1.0], 10)
    scores = {"a": 0.047 + noise / 90, "b": 65 + 40 * noise + 0.25, "c": 1.25 + noise, "d": np.full(20, 0.5)}
    latex = wb.Results(made_up.one_scenario(**scores)).table().to_latex()
    marked = re.sub(
        r"(?<![(\d.])(\d+)\.(?=\d+(?!\d|em))", r"\1\\pdfsavepos\\write16{at \\the\\pdflastxpos.}.", latex
    )
    places = [int(x) / 65536 for x in re.findall(r"at (\d+)\.", compiled(tmp_path, marked))]
    assert len(places) == 4
    # The first is bold, whose digits differ in width by a thirtieth. One digit is 4.6 points.
    assert np.ptp(places[1:]) < 0.01
    assert np.ptp(places) < 1

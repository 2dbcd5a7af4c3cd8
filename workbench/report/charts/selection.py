"""How often each variable is selected, how its coefficient is estimated, and how far methods agree."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from workbench.analysis.coefficients import QUANTILES
from workbench.analysis.records import ScenarioInfo
from workbench.report.charts.common import (
    CUT_OFF,
    PAGE_WIDTH,
    axis,
    category,
    cut_off_marks,
    either,
    has_wild_method,
    interval_tips,
    layered,
    method_tip,
    number_tip,
    only_if,
    reused,
    scale,
    text_width,
    wild_limit,
)
from workbench.report.charts.layout import Panels, lay_out
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.palette import ACCENT, GREY, INK, WARNING, Palette

LONGEST_SLANTED = 100
"""In pixels. Longer names of variables get a row each."""


def frequency_chart(context: Context, scenario: ScenarioInfo, columns: Sequence[int]) -> Figure:
    """Methods by variables, in the order given. If the truth is known, true variables come first."""
    true = set(context.support(scenario.label))
    shares = context.selection(scenario, sorted(columns, key=lambda column: column not in true))
    if (selecting := shares.filter(~pl.col("method").is_in(context.analysis.baselines))).height:
        shares = selecting
    names = shares["variable"].unique(maintain_order=True)
    data = shares.select(
        "method",
        "variable",
        **{
            name: (100 * pl.col(own)).round(1)
            for name, own in (("value", "share"), ("low", "low"), ("high", "high"))
        },
        noise=~pl.col("column").is_in(list(true)) & bool(true),
    )
    note = "True variables are blue and noise variables orange. " if true else ""
    if len(names) < scenario.p:
        which = "; the noise variables are" if true else ":"
        note += f"{len(names)} of {scenario.p:,} variables are shown{which} the most often selected."
    chart = _frequencies(tuple(shares["method"].unique(maintain_order=True)), len(names), text_width(names))
    return Figure(f"Selection frequency, % of {context.replication}s", chart, note.strip(), data)


@reused
def _frequencies(methods: tuple[str, ...], variables: int, name_width: int) -> alt.LayerChart:
    turned = name_width > LONGEST_SLANTED
    side_width, top_width = (name_width, text_width(methods)) if turned else (text_width(methods), name_width)
    margin, columns = side_width + 24, len(methods) if turned else variables
    step = max(26, min(44, (PAGE_WIDTH - margin - 40) // columns))
    top = alt.Axis(orient="top", labelAngle=0, labelFontSize=11)
    if top_width + 2 > step:
        top = alt.Axis(orient="top", labelAngle=-45, labelAlign="left", labelFontSize=11)
        margin += 30
    by_method: dict[str, Any] = {"shorthand": "method:N", "title": None, "scale": category(methods)}
    by_variable: dict[str, Any] = {"shorthand": "variable:N", "title": None, "sort": None}
    cells = alt.Chart().encode(
        alt.X(**(by_method if turned else by_variable), axis=top),
        alt.Y(**(by_variable if turned else by_method)),
        tooltip=[method_tip(), alt.Tooltip("variable:N", title="Variable"), *interval_tips("Selected, %")],
    )
    shading = cells.mark_rect(stroke="white", strokeWidth=1.5).encode(
        alt.FillOpacity("value:Q", legend=None).scale(domain=[0, 100], range=[0.03, 1]),
        either(alt.datum.noise, alt.FillValue, WARNING, ACCENT),
    )
    dark = alt.datum.value > alt.expr.if_(alt.datum.noise, 78, 62)
    numbers = cells.mark_text(fontSize=10).encode(
        alt.Text("value:Q", format=".0f"),
        either(dark, alt.ColorValue, "white", INK),
    )
    return layered(
        [shading, numbers],
        width=step * columns,
        height=alt.Step(24),
        usermeta={"margin": margin, "least": min(step, 26) * columns},
    )


def agreement_chart(agreement: pl.DataFrame, methods: Sequence[str]) -> Figure:
    note = (
        "Of the variables that either method selects in a split, the share that both do; "
        "averaged over splits."
    )
    return Figure("Agreement between methods", _agreement(tuple(methods)), note, agreement)


@reused
def _agreement(methods: tuple[str, ...]) -> alt.LayerChart:
    cells = alt.Chart().encode(
        alt.X("other:N", title=None, scale=category(methods)).axis(
            orient="top", labelAngle=-35, labelAlign="left"
        ),
        alt.Y("method:N", title=None, scale=category(methods)),
        tooltip=[method_tip(), alt.Tooltip("other:N", title="Other"), number_tip("value", "Agreement")],
    )
    shading = cells.mark_rect(fill=ACCENT, stroke="white", strokeWidth=1.5).encode(
        alt.FillOpacity("value:Q", legend=None).scale(domain=[0, 1], range=[0.03, 1])
    )
    numbers = cells.mark_text(fontSize=11).encode(
        alt.Text("value:Q", format=".2f"),
        either(alt.datum.value > 0.62, alt.ColorValue, "white", INK),
    )
    return layered(
        [shading, numbers],
        width=52 * len(methods),
        height=alt.Step(28),
        usermeta={"margin": 2 * text_width(methods), "least": 32 * len(methods)},
    )


def box_chart(context: Context, scenario: ScenarioInfo, boxes: pl.DataFrame) -> Figure:
    """A panel per variable. ``boxes`` are rows of ``estimate_quantiles`` with a ``truth`` column."""
    truths = dict(boxes.sort(pl.col("truth") == 0, "column")["column", "truth"].rows())
    names = scenario.variable_names(truths)
    titles = {column: f"{names[column]} = {truth:.4g}" for column, truth in truths.items()}
    data = boxes.with_columns(panel=pl.col("column").replace_strict(titles)).drop(
        "scenario", "column", "reps", "sd"
    )
    truth = pl.col("truth")
    limit = wild_limit(pl.max_horizontal(pl.col("q95") - truth, truth - pl.col("q05")), "panel")
    data = data.with_columns(limit=limit)
    wild = data["limit"].is_not_null().any()
    methods = tuple(context.palette.among(data["method"]))
    data, panels = lay_out(
        data.with_columns(pl.col(pl.Float64).round_sig_figs(4)),
        titles.values(),
        widest=300,
        narrowest=170,
        margin=text_width(methods) + 24,
        independent=("x",),
        titled=True,
    )
    note = (
        "Dashed: the true value. Boxes hold the middle 50% of estimates and whiskers 90%, "
        "with a tick at the median; not selected counts as zero."
    )
    if wild:
        note += f" {CUT_OFF}"
    if len(titles) < scenario.p:
        note += f" {len(titles)} of {scenario.p:,} variables are shown."
    return Figure("Estimates against the truth", _boxes(context.palette, methods, panels), note, data)


@reused
def _boxes(palette: Palette, methods: tuple[str, ...], panels: Panels) -> alt.typing.ChartType:
    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title="Estimate", scale=scale(), axis=axis())

    ends = "datum.truth - datum.limit, datum.truth + datum.limit"
    drawn = {f"{q}_drawn": f"isValid(datum.limit) ? clamp(datum.{q}, {ends}) : datum.{q}" for q in QUANTILES}
    rows = (
        alt.Chart()
        .transform_calculate(**drawn)
        .encode(alt.Y("method:N", title=None, scale=category(methods)))
    )
    colour = palette.color(methods, legend=False)
    tips = [
        method_tip(),
        number_tip("truth", "Truth"),
        number_tip("median", "Median"),
        number_tip("q05", "5% quantile"),
        number_tip("q95", "95% quantile"),
        number_tip("mean", "Mean"),
        number_tip("mean_se", "Standard error of the mean"),
    ]
    whiskers = rows.mark_rule().encode(x("q05_drawn"), colour, x2=alt.X2("q95_drawn"))
    boxes = rows.mark_bar(size=10, opacity=0.55).encode(
        x("q25_drawn"), colour, x2=alt.X2("q75_drawn"), tooltip=tips
    )
    medians = rows.mark_tick(color=INK, size=12, thickness=2).encode(
        x("median_drawn"), only_if("datum.median == datum.median_drawn", alt.OpacityValue, 1), tooltip=tips
    )
    arrows = cut_off_marks(rows.encode(colour, tooltip=tips), x, ("q05_drawn", "q05"), ("q95_drawn", "q95"))
    truth = (
        alt.Chart()
        .transform_aggregate(rows="count()", groupby=["truth"])
        .mark_rule(color=GREY, strokeDash=[4, 2])
        .encode(x("truth"))
    )
    return panels.draw(whiskers, boxes, medians, *arrows, truth, height=alt.Step(16))


def recovery_chart(context: Context, estimates: pl.DataFrame) -> Figure:
    """A panel per method, for coefficients that are drawn afresh in each replicate."""
    data = estimates.select("method", pl.col("truth", "estimate").round_sig_figs(4), panel="method")
    free = ("y",) if has_wild_method(data, "estimate") else ()
    data, panels = lay_out(
        data, context.palette.labels, widest=260, narrowest=170, titled=True, independent=free
    )
    note = "Each point is a true variable in one of the first replications. On the dashed line it is exact."
    return Figure("Estimates against the truth", _recovery(context.palette, panels), note, data.drop("panel"))


@reused
def _recovery(palette: Palette, panels: Panels) -> alt.typing.ChartType:
    base = alt.Chart().encode(alt.X("truth:Q", title="True coefficient", scale=scale(), axis=axis()))
    diagonal = base.mark_line(color=GREY, strokeDash=[4, 2], strokeWidth=1).encode(
        alt.Y("truth:Q", title="Estimate")
    )
    points = base.mark_point(size=18, opacity=0.55).encode(
        alt.Y("estimate:Q", title="Estimate", scale=scale(), axis=axis()),
        palette.color(palette.labels, legend=False),
        tooltip=[number_tip("truth", "Truth"), number_tip("estimate", "Estimate")],
    )
    return panels.draw(diagonal, points, height=170)

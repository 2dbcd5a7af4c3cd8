"""How often each variable is selected, how its coefficient is estimated, and how far methods agree."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from workbench.analysis.records import ScenarioInfo
from workbench.analysis.uncertainty import share_interval
from workbench.report.charts.common import (
    PAGE_WIDTH,
    axis,
    category,
    interval_tips,
    method_tip,
    number_tip,
    reused,
    scale,
    text_width,
)
from workbench.report.charts.layout import Panels, lay_out
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.palette import ACCENT, GREY, INK, Palette

NOISE = "#b8480f"


def frequency_chart(context: Context, scenario: ScenarioInfo, columns: Sequence[int]) -> Figure:
    """Methods by variables, in the order given. If the truth is known, true variables come first."""
    finished = context.analysis.counts.filter(pl.col("finished") > 0, scenario=scenario.label)
    if (selecting := finished.filter(~pl.col("method").is_in(context.analysis.baselines))).height:
        finished = selecting
    true = set(context.support(scenario.label))
    names = scenario.variable_names(sorted(columns, key=lambda column: column not in true))
    variables = pl.DataFrame(list(names.items()), {"column": pl.UInt32, "variable": pl.String}, orient="row")
    grid = finished.select("method", reps="finished").join(
        variables, how="cross", maintain_order="left_right"
    )
    shares = context.frequency[scenario.label].select("method", "column", "share")
    data = grid.join(shares, ["method", "column"], "left", maintain_order="left")
    data = data.with_columns(pl.col("share").fill_null(0.0))
    low, high = share_interval(data["share"].to_numpy(), data["reps"].to_numpy(), scenario.overlap)
    data = data.select(
        "method",
        "variable",
        noise=~pl.col("column").is_in(list(true)) & bool(true),
        low=pl.Series(low),
        high=pl.Series(high),
        value="share",
    ).with_columns((pl.col("low", "high", "value") * 100).round(1))
    note = "True variables are blue and noise variables orange. " if true else ""
    if len(names) < scenario.p:
        which = "; the noise variables are" if true else ":"
        note += f"{len(names)} of {scenario.p:,} variables are shown{which} the most often selected. "
    note += "Point at a cell for its 95% interval."
    chart = _frequencies(tuple(finished["method"]), len(names), text_width(names.values()))
    return Figure(f"Selection frequency, % of {context.replication}s", chart, note, data)


@reused
def _frequencies(methods: tuple[str, ...], variables: int, name_width: int) -> alt.LayerChart:
    margin = text_width(methods) + 24
    step = min(44, (PAGE_WIDTH - margin - 40) // variables)
    top = alt.Axis(orient="top", labelAngle=0, labelFontSize=11, labelLimit=140)
    if name_width + 2 > step:
        top = alt.Axis(orient="top", labelAngle=-45, labelAlign="left", labelFontSize=11, labelLimit=140)
        margin += 30
    cells = alt.Chart().encode(
        alt.X("variable:N", title=None, sort=None, axis=top),
        alt.Y("method:N", title=None, scale=category(methods)),
        tooltip=[method_tip(), alt.Tooltip("variable:N", title="Variable"), *interval_tips("Selected, %")],
    )
    shading = cells.mark_rect(stroke="white", strokeWidth=1.5).encode(
        alt.FillOpacity("value:Q", legend=None).scale(domain=[0, 100], range=[0.03, 1]),
        fill=alt.when(alt.datum.noise).then(alt.value(NOISE)).otherwise(alt.value(ACCENT)),
    )
    dark = alt.datum.value > alt.expr.if_(alt.datum.noise, 78, 62)
    numbers = cells.mark_text(fontSize=10).encode(
        alt.Text("value:Q", format=".0f"),
        color=alt.when(dark).then(alt.value("white")).otherwise(alt.value(INK)),
    )
    return alt.LayerChart(
        layer=[shading, numbers],
        width=step * variables,
        height=alt.Step(24),
        usermeta={"margin": margin, "least": min(step, 26) * variables},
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
        color=alt.when(alt.datum.value > 0.62).then(alt.value("white")).otherwise(alt.value(INK)),
    )
    return alt.LayerChart(
        layer=[shading, numbers],
        width=52 * len(methods),
        height=alt.Step(28),
        usermeta={"margin": 2 * text_width(methods), "least": 32 * len(methods)},
    )


def box_chart(context: Context, scenario: ScenarioInfo, boxes: pl.DataFrame) -> Figure:
    """A panel per variable. ``boxes`` are rows of ``estimate_quantiles`` with a ``truth`` column."""
    truths = dict(boxes.sort(pl.col("truth") == 0, "column")["column", "truth"].rows())
    names = scenario.variable_names(truths)
    titles = {column: f"{names[column]} = {truth:.4g}" for column, truth in truths.items()}
    data = boxes.with_columns(panel=pl.col("column").replace_strict(titles)).drop("scenario", "column")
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
        "Dashed: the true value. Boxes hold the middle 50% of estimates and whiskers 90%; "
        "not selected counts as zero."
    )
    if len(titles) < scenario.p:
        note += f" {len(titles)} of {scenario.p:,} variables are shown."
    return Figure("Estimates against the truth", _boxes(context.palette, methods, panels), note, data)


@reused
def _boxes(palette: Palette, methods: tuple[str, ...], panels: Panels) -> alt.typing.ChartType:
    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title="Estimate", scale=scale(), axis=axis())

    rows = alt.Chart().encode(alt.Y("method:N", title=None, scale=category(methods)))
    colour = palette.color(methods, legend=False)
    tips = [
        method_tip(),
        number_tip("truth", "Truth"),
        number_tip("median", "Median"),
        number_tip("mean", "Mean"),
        number_tip("mean_se", "Standard error of the mean"),
    ]
    whiskers = rows.mark_rule().encode(x("q05"), colour, x2="q95")
    boxes = rows.mark_bar(size=10, opacity=0.55).encode(x("q25"), colour, x2="q75", tooltip=tips)
    medians = rows.mark_tick(color=INK, size=12, thickness=2, opacity=1).encode(x("median"), tooltip=tips)
    truth = (
        alt.Chart()
        .transform_filter(alt.FieldEqualPredicate(field="method", equal=methods[0]))
        .mark_rule(color=GREY, strokeDash=[4, 2])
        .encode(x("truth"))
    )
    return panels.draw(whiskers, boxes, medians, truth, height=alt.Step(16))


def recovery_chart(context: Context, estimates: pl.DataFrame) -> Figure:
    """A panel per method, for coefficients that are drawn afresh in each replicate."""
    data = estimates.select("method", pl.col("truth", "estimate").round_sig_figs(4), panel="method")
    data, panels = lay_out(data, context.palette.labels, widest=260, narrowest=170, titled=True)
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

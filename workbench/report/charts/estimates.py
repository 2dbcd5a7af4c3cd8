"""A metric with its interval: by method, against a parameter, and against another metric."""

import altair as alt
import polars as pl

from workbench.analysis.records import Stat
from workbench.analysis.scenarios import short_names, sweeps
from workbench.report.charts.common import (
    ROW_HEIGHT,
    SHADE,
    Panels,
    Spacing,
    axis,
    bar_start,
    category,
    drawable,
    highlighted,
    interval_tips,
    lay_out,
    legend_selection,
    method_tip,
    number_tip,
    reused,
    scale,
    spacing_for,
    text_width,
)
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.palette import GREY, Palette

MOST_TICKS = 7
LOG_SWEEP = 12


def interval_chart(context: Context, ranked: pl.DataFrame, metric: str, stat: Stat) -> Figure:
    """A row per method and a panel per scenario, from rows of ``Analysis.ranked``."""
    data = _with_panels(context, ranked)
    present = context.palette.among(data["method"])
    contestants = [method for method in present if method in context.analysis.contestants]
    references = [method for method in present if method not in contestants]
    if data["panel"].n_unique() == 1 and (sign := context.analysis.signs[metric]):
        values = dict(data["method", "value"].rows())
        contestants.sort(key=lambda method: -sign * values[method])
    spacing = spacing_for(data, "value", "panel")
    data = data.select(
        *("panel", "method", "value", "low", "high", "standing"),
        start=bar_start("value", "low", spacing),
        reference=pl.col("method").is_in(references),
    )
    data, panels = lay_out(
        data, context.names.values(), narrowest=190, margin=text_width(present) + 24, independent=("x",)
    )
    chart = _intervals(
        context.palette, (*contestants, *references), f"{stat.capitalize()} {metric}", spacing, panels
    )
    note = "Bars are 95% intervals."
    if data["standing"].is_not_null().any():
        note += (
            " Shaded rows: the best, and more lightly those that are not significantly worse in paired tests."
            " Methods share their data, so bars can overlap where the difference is clear."
        )
    if spacing != "linear":
        note += " The scale is logarithmic."
    return Figure(context.quantity(metric, stat), chart, note, data)


@reused
def _intervals(
    palette: Palette, methods: tuple[str, ...], title: str, spacing: Spacing, panels: Panels
) -> alt.typing.ChartType:
    x = alt.X("value:Q", title=title, scale=scale(spacing), axis=axis(spacing))
    rows = alt.Chart().encode(alt.Y("method:N", title=None, scale=category(methods)))
    coloured = rows.encode(x, palette.color(methods, legend=False))
    best = rows.mark_rect(color=SHADE, opacity=0.22).transform_filter(alt.datum.standing == "best")
    tied = rows.mark_rect(color=SHADE, opacity=0.09).transform_filter(alt.datum.standing == "tied")
    references = (
        alt.Chart()
        .mark_rule(color=GREY, strokeDash=[3, 3])
        .encode(x, opacity=alt.when(alt.datum.reference).then(alt.value(1)).otherwise(alt.value(0)))
    )
    bars = coloured.mark_rule(strokeWidth=1.8).encode(x=alt.X("start:Q", title=title), x2="high")
    points = coloured.mark_point().encode(
        palette.shape(methods, legend=False), tooltip=[method_tip(), *interval_tips()]
    )
    return panels.draw(best, tied, references, bars, points, height=alt.Step(ROW_HEIGHT))


def sweep_chart(context: Context, ranked: pl.DataFrame, metric: str, stat: Stat, parameter: str) -> Figure:
    """A panel for each set of scenarios that differ only in ``parameter``."""
    present = set(ranked["scenario"])
    found = sweeps([info for label, info in context.scenarios.items() if label in present], parameter)
    titles = short_names([sweep.scenarios[0] for sweep in found], without=parameter)
    places = [
        (scenario.label, title, x)
        for sweep, title in zip(found, titles, strict=True)
        for scenario, x in zip(sweep.scenarios, sweep.positions, strict=True)
    ]
    placed = pl.DataFrame(places, {"scenario": pl.String, "panel": pl.String, "x": pl.Float64}, orient="row")
    data = drawable(ranked).join(placed, "scenario", maintain_order="left")
    spacing = spacing_for(data, "value", "panel")
    data = data.select(
        "panel", "method", "x", "value", "low", "high", start=bar_start("value", "low", spacing)
    )
    shares = data["value"].is_between(0, 1).all() and context.analysis.signs[metric] > 0
    data, panels = lay_out(data, titles, independent=("x",) if shares else ("x", "y"))
    chart = _sweep(
        context.palette,
        tuple(context.palette.among(data["method"])),
        (parameter, f"{stat.capitalize()} {metric}"),
        (spacing_for(placed, "x", log_from=LOG_SWEEP), spacing),
        tuple(placed["x"].unique().sort()),
        panels,
    )
    note = f"Bands are 95% intervals. Within a panel only {parameter} changes. Click the legend to highlight."
    return Figure(f"{context.quantity(metric, stat)} against {parameter}", chart, note, data)


@reused
def _sweep(
    palette: Palette,
    methods: tuple[str, ...],
    titles: tuple[str, str],
    spacings: tuple[Spacing, Spacing],
    positions: tuple[float, ...],
    panels: Panels,
) -> alt.typing.ChartType:
    (x_title, y_title), (x_spacing, y_spacing) = titles, spacings
    x_axis = axis(x_spacing)
    if len(positions) <= MOST_TICKS:
        x_axis = alt.Axis(values=list(positions), format=".5~g", labelOverlap=True)
    focus = legend_selection()
    base = alt.Chart().encode(
        alt.X("x:Q", title=x_title, scale=scale(x_spacing), axis=x_axis),
        alt.Y("value:Q", title=y_title, scale=scale(y_spacing), axis=axis(y_spacing)),
        palette.color(methods),
        opacity=highlighted(focus),
    )
    bands = base.mark_area().encode(
        y=alt.Y("start:Q", title=y_title),
        y2="high",
        opacity=highlighted(focus, palette.band_opacity(methods)),
    )
    lines = base.mark_line().encode(strokeDash=palette.dash(methods))
    points = base.mark_point(size=42).encode(
        palette.shape(methods), tooltip=[method_tip(), number_tip("x", "At"), *interval_tips()]
    )
    return panels.draw(bands.add_params(focus), lines, points, height=210 if panels.faceted else 300)


def scatter_chart(
    context: Context,
    x: pl.DataFrame,
    y: pl.DataFrame,
    axes: tuple[str, str],
    title: str,
    note: str,
    log_y: bool,
) -> Figure | None:
    """Two estimates per method, and a panel per scenario. None if no method has both."""
    across = drawable(x).select("scenario", "method", x="value", x_low="low", x_high="high")
    data = _with_panels(context, y).join(across, ["scenario", "method"], maintain_order="left")
    if data.is_empty():
        return None
    x_spacing = spacing_for(data, "x", "panel")
    y_spacing = spacing_for(data, "value", "panel") if log_y else "linear"
    data = data.select(
        *("panel", "method", "x", "x_high", "value", "high"),
        x_start=bar_start("x", "x_low", x_spacing),
        start=bar_start("value", "low", y_spacing),
    )
    data, panels = lay_out(data, context.names.values(), widest=480, narrowest=170, independent=("x", "y"))
    methods = tuple(context.palette.among(data["method"]))
    chart = _scatter(context.palette, methods, axes, (x_spacing, y_spacing), panels)
    return Figure(title, chart, f"{note} Bars are 95% intervals.".strip(), data)


@reused
def _scatter(
    palette: Palette,
    methods: tuple[str, ...],
    titles: tuple[str, str],
    spacings: tuple[Spacing, Spacing],
    panels: Panels,
) -> alt.typing.ChartType:
    (x_title, y_title), (x_spacing, y_spacing) = titles, spacings
    focus = legend_selection()
    base = alt.Chart().encode(
        alt.X("x:Q", title=x_title, scale=scale(x_spacing), axis=axis(x_spacing)),
        alt.Y("value:Q", title=y_title, scale=scale(y_spacing), axis=axis(y_spacing)),
        palette.color(methods),
    )
    bars = base.mark_rule().encode(opacity=highlighted(focus, 0.6))
    horizontal = bars.encode(x=alt.X("x_start:Q", title=x_title), x2="x_high")
    vertical = bars.encode(y=alt.Y("start:Q", title=y_title), y2="high")
    points = base.mark_point(size=75).encode(
        palette.shape(methods),
        opacity=highlighted(focus),
        tooltip=[method_tip(), number_tip("x", "Across"), number_tip("value", "Up")],
    )
    return panels.draw(horizontal.add_params(focus), vertical, points, height=210 if panels.faceted else 300)


def _with_panels(context: Context, estimates: pl.DataFrame) -> pl.DataFrame:
    return drawable(estimates).with_columns(panel=pl.col("scenario").replace(context.names))

"""A metric with its interval: by method, and against another metric."""

import altair as alt
import polars as pl

from workbench.analysis.records import Stat
from workbench.report.charts.common import (
    CUT_OFF,
    ENDS,
    ROW_HEIGHT,
    SHADE,
    Spacing,
    axis,
    axis_title,
    category,
    cut_off_marks,
    drawable,
    interval_tips,
    is_cut,
    method_tip,
    number_tip,
    on_axis,
    on_scale,
    only_if,
    reference_rule,
    reused,
    scale,
    text_width,
)
from workbench.report.charts.layout import REPORT, Options, Panels, by_scenario
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.palette import GREY, INK, Palette
from workbench.report.scope import restriction


def interval_chart(
    context: Context, ranked: pl.DataFrame, metric: str, stat: Stat, options: Options = REPORT
) -> Figure:
    """A row per method and a panel per scenario, from rows of ``Analysis.ranked``."""
    data = drawable(ranked)
    caption = context.caption(metric, stat) + restriction(context, data["scenario"])
    present = context.palette.among(data["method"])
    contestants = [method for method in present if method in context.analysis.contestants]
    references = [method for method in present if method not in contestants]
    if data["scenario"].n_unique() == 1 and data["rank"].is_not_null().any():
        values = dict(data["method", "value"].rows())
        contestants.sort(key=lambda method: -context.analysis.signs[metric] * values[method])
    shown = {options.say(method): method for method in (*contestants, *references)}
    # Shares are read against one plain scale.
    shares = options is REPORT and None not in context.metrics[metric].bounds
    data, panels = by_scenario(
        context, data, options, free=() if shares else ("x",), narrowest=190, margin=text_width(shown) + 24
    )
    spacing: Spacing = "linear" if shares else options.spacing("x", data, "value", "panel")
    data = on_axis(data, spacing, tame=options is REPORT and not shares).select(
        *panels.fields,
        pl.col("method").replace(dict(options.labels)),
        *("value", "low", "high", "at", "start", "end", "standing", "level"),
        reference=pl.col("method").is_in(references),
    )
    title = options.say(metric, context.quantity(metric, stat))
    has_levels = data["level"].is_not_null().any()
    palette, cut = context.palette.restyled(shown), is_cut(data)
    chart = _intervals(palette, title, spacing, panels, has_levels, options.reference, cut)
    note = "Bars are 95% intervals." + f" {CUT_OFF}" * cut
    if data["standing"].is_not_null().any():
        among = " of those not shown to break the same promise" if context.metrics[metric].side else ""
        note += (
            f" Shaded: the best{among}, and more lightly those not significantly worse in paired tests, which"
            " can separate bars that overlap."
        )
    if has_levels:
        note += " A black tick is the level that the method promises."
    if data["reference"].any():
        note += " A grey dashed line marks a method that does not compete."
    return Figure(caption, chart, f"{note} {context.sample_note}".strip(), data)


@reused
def _intervals(
    palette: Palette,
    quantity: str,
    spacing: Spacing,
    panels: Panels,
    has_levels: bool,
    reference: float | None,
    cut: bool,
) -> alt.typing.ChartType:
    methods, title = palette.labels, panels.titles(axis_title(quantity, spacing), "")[0]
    tips = [method_tip(), *interval_tips(quantity)]
    x = alt.X("at:Q", title=title, scale=scale(spacing), axis=axis(spacing))
    rows = alt.Chart().encode(alt.Y("method:N", title=None, scale=category(methods)))
    coloured = rows.encode(x, palette.color(methods, legend=False))
    layers = [
        rows.mark_rect(color=SHADE, opacity=0.22).transform_filter(alt.datum.standing == "best"),
        rows.mark_rect(color=SHADE, opacity=0.09).transform_filter(alt.datum.standing == "tied"),
        alt.Chart()
        .mark_rule(color=GREY, strokeDash=[3, 3])
        .encode(x, only_if("datum.reference && datum.at == datum.value", alt.OpacityValue, 1)),
        coloured.mark_rule(strokeWidth=1.8).encode(x=alt.X("start:Q", title=title), x2=alt.X2("end")),
        on_scale(coloured, cut).mark_point().encode(palette.shape(methods, legend=False), tooltip=tips),
        *reference_rule("x", reference),
    ]
    if cut:
        layers += cut_off_marks(
            coloured.encode(tooltip=tips), lambda end: alt.X(f"{end}:Q", title=title), *ENDS
        )
    if has_levels:
        ticks = rows.transform_filter("isValid(datum.level)").mark_tick(color=INK, thickness=2, opacity=1)
        layers.append(ticks.encode(alt.X("level:Q", title=title), tooltip=[number_tip("level", "Promised")]))
    return panels.draw(*layers, height=alt.Step(12 if panels.for_print else ROW_HEIGHT))


def scatter_chart(
    context: Context,
    x: pl.DataFrame,
    y: pl.DataFrame,
    axes: tuple[str, str],
    title: str,
    note: str,
    log_y: bool = True,
    options: Options = REPORT,
) -> Figure | None:
    """Two estimates per method, and a panel per scenario. None if no method has both."""
    across = drawable(x).select("scenario", "method", x_value="value", x_low="low", x_high="high")
    data = drawable(y).join(across, ["scenario", "method"], maintain_order="left")
    if data.is_empty():
        return None
    data, panels = by_scenario(context, data, options, free=("x", "y"), widest=480, narrowest=190)
    x_spacing = options.spacing("x", data, "x_value", "panel")
    y_spacing = options.spacing("y", data, "value", "panel") if log_y else "linear"
    palette = context.palette.restyled({options.say(m): m for m in context.palette.among(data["method"])})
    data = on_axis(data, x_spacing, tame=options is REPORT, prefix="x_")
    data = on_axis(data, y_spacing, tame=options is REPORT).select(
        *panels.fields,
        pl.col("method").replace(dict(options.labels)),
        pl.col("^(x_)?(value|low|high|at|start|end)$"),
    )
    cut = is_cut(data) or is_cut(data, "x_")
    chart = _scatter(palette, axes, (x_spacing, y_spacing), panels, options.reference, cut)
    return Figure(title, chart, f"{note} Bars are 95% intervals. {CUT_OFF * cut}".strip(), data)


@reused
def _scatter(
    palette: Palette,
    titles: tuple[str, str],
    spacings: tuple[Spacing, Spacing],
    panels: Panels,
    reference: float | None,
    cut: bool,
) -> alt.typing.ChartType:
    (x_spacing, y_spacing), methods = spacings, palette.labels
    x_title, y_title = panels.titles(*map(axis_title, titles, spacings))
    base = alt.Chart().encode(
        alt.X("x_at:Q", title=x_title, scale=scale(x_spacing), axis=axis(x_spacing)),
        alt.Y("at:Q", title=y_title, scale=scale(y_spacing), axis=axis(y_spacing)),
        palette.color(methods),
    )
    bars = base.mark_rule(opacity=0.6)
    horizontal = bars.encode(x=alt.X("x_start:Q", title=x_title), x2=alt.X2("x_end"))
    vertical = bars.encode(y=alt.Y("start:Q", title=y_title), y2=alt.Y2("end"))
    tipped = base.encode(
        tooltip=[method_tip(), number_tip("x_value", titles[0]), number_tip("value", titles[1])]
    )
    layers = [horizontal, vertical, on_scale(tipped, cut).mark_point().encode(palette.shape(methods))]
    if cut:
        across = [(f"x_{drawn}", f"x_{whole}") for drawn, whole in ENDS]
        layers += cut_off_marks(tipped, lambda end: alt.X(f"{end}:Q", title=x_title), *across)
        layers += cut_off_marks(tipped, lambda end: alt.Y(f"{end}:Q", title=y_title), *ENDS)
    return panels.draw(*layers, *reference_rule("y", reference), height=panels.height)

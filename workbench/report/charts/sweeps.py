"""A metric against a swept value, of the scenarios or of the methods."""

from collections import Counter
from collections.abc import Sequence

import altair as alt
import polars as pl

from workbench.analysis.design import KIND
from workbench.analysis.records import Stat
from workbench.analysis.scenarios import descriptions
from workbench.report.charts.common import (
    CUT_OFF,
    ENDS,
    Spacing,
    axis,
    axis_title,
    cut_off_marks,
    drawable,
    interval_tips,
    is_cut,
    method_tip,
    number_tip,
    on_axis,
    on_scale,
    reference_rule,
    reused,
    scale,
)
from workbench.report.charts.layout import REPORT, Options, Panels, by_scenario
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.palette import INK, Palette
from workbench.report.scope import restriction
from workbench.report.text import listing

MOST_TICKS = 7
LOG_SWEEP = 12


def trend(context: Context, metric: str, stat: Stat, x: str) -> list[Figure]:
    """The report's chart against one of ``context.axes``, if enough has been scored to draw a line."""
    estimates = context.analysis.estimates(metric, stat).drop_nulls("value")
    design, key = (
        (context.design, "scenario") if context.design.sweeps(x) else (context.method_design, "method")
    )
    return (
        [sweep_chart(context, estimates, metric, stat, x)]
        if design.sweeps(x, estimates[key].unique())
        else []
    )


def sweep_chart(
    context: Context, estimates: pl.DataFrame, metric: str, stat: Stat, x: str, options: Options = REPORT
) -> Figure:
    """From rows of ``Analysis.estimates``. ``x`` is a setting of the scenarios, or else of the methods."""
    rows = drawable(estimates)
    if context.design.sweeps(x):
        data, tied = _along_scenarios(context, rows, x, lone_points=options is not REPORT)
    else:
        data, tied = _along_methods(context, rows, x)
    title = f"{context.caption(metric, stat)} against {x}{restriction(context, data['scenario'])}"
    data = data.with_columns(pl.col("series").replace(dict(options.labels)))
    shares = options is REPORT and None not in context.metrics[metric].bounds
    data, panels = by_scenario(
        context, data, options, along=[x, *tied], free=("x",) if shares else ("x", "y")
    )
    spacings = (
        options.spacing("x", data, "x", log_from=LOG_SWEEP),
        options.spacing("y", data, "value", "panel"),
    )
    first_methods = dict(data.unique("series", maintain_order=True)["series", "method"].rows())
    data = on_axis(_with_level_labels(data), spacings[1], tame=options is REPORT).select(
        *panels.fields,
        *("method", "series", "x", "value", "low", "high", "at", "start", "end", "level", "level_label"),
    )
    x_title = options.say(x) + (f" (with {listing([options.say(name) for name in tied])})" if tied else "")
    has_levels = data["level"].is_not_null().any()
    chart = _sweep(
        context.palette.restyled(first_methods, dashed=options.for_print),
        (x_title, options.say(metric, context.quantity(metric, stat))),
        spacings,
        tuple(data["x"].unique().sort()),
        panels,
        has_levels,
        options.reference,
        cut := is_cut(data),
    )
    note = f"{'Bars' if options.for_print else 'Bands'} are 95% intervals." + f" {CUT_OFF}" * cut
    if has_levels:
        note += " The dashed black line is the level that a method promises."
    return Figure(title, chart, note, data)


def _along_scenarios(
    context: Context, rows: pl.DataFrame, x: str, *, lone_points: bool
) -> tuple[pl.DataFrame, list[str]]:
    """The rows with ``x``, ``series`` and the first scenario of their ``line``; and what is tied to x."""
    present = rows["scenario"].unique(maintain_order=True)
    lines = context.design.lines(x, present) if lone_points else context.design.sweeps(x, present)
    places = [
        (label, line.labels[0], position)
        for line in lines
        for label, position in zip(line.labels, line.positions, strict=True)
    ]
    placed = pl.DataFrame(places, {"scenario": pl.String, "line": pl.String, "x": pl.Float64}, orient="row")
    data = rows.join(placed, "scenario", maintain_order="left").with_columns(series="method")
    return data, lines[0].tied


def _along_methods(context: Context, rows: pl.DataFrame, x: str) -> tuple[pl.DataFrame, list[str]]:
    """As ``_along_scenarios``. A method that is not swept is a level line across the whole range."""
    design, present = context.method_design, context.palette.among(rows["method"])
    lines = design.sweeps(x, present)
    names = _series_names(context, [line.labels[0] for line in lines], [x, *lines[0].tied])
    places = [
        (label, name, position)
        for line, name in zip(lines, names, strict=True)
        for label, position in zip(line.labels, line.positions, strict=True)
    ]
    swept, positions = {label for label, _, _ in places}, sorted({position for _, _, position in places})
    places += [(label, label, position) for label in present if label not in swept for position in positions]
    placed = pl.DataFrame(places, {"method": pl.String, "series": pl.String, "x": pl.Float64}, orient="row")
    return rows.join(placed, "method", maintain_order="left_right"), lines[0].tied


def _series_names(context: Context, firsts: Sequence[str], along: Sequence[str]) -> list[str]:
    """Each line's method, with the settings that tell it from other lines of that method."""
    kinds = [str(context.method_design.settings[label][KIND]) for label in firsts]
    names = []
    for label, kind in zip(firsts, kinds, strict=True):
        alike = [other for other, own in zip(firsts, kinds, strict=True) if own == kind]
        differences = descriptions(context.method_design, alike, along)[label]
        names.append(f"{kind}({differences})" if differences else kind)
    return names if max(Counter(names).values()) == 1 else list(firsts)


def _with_level_labels(data: pl.DataFrame) -> pl.DataFrame:
    """Text for the first point of each promised level."""
    level = pl.col("level")
    steady = level.n_unique().over("panel", "series") == 1
    words = pl.when(steady).then(pl.format("nominal {}", level)).otherwise(pl.lit("nominal level"))
    at_start = level.is_not_null() & (pl.col("x") == pl.col("x").min().over("panel", "series"))
    labelled = data.with_columns(level_label=pl.when(at_start).then(words))
    return labelled.with_columns(
        pl.when(pl.struct("panel", "level_label").is_first_distinct()).then("level_label")
    )


@reused
def _sweep(
    palette: Palette,
    titles: tuple[str, str],
    spacings: tuple[Spacing, Spacing],
    positions: tuple[float, ...],
    panels: Panels,
    has_levels: bool,
    reference: float | None,
    cut: bool,
) -> alt.typing.ChartType:
    (x_spacing, y_spacing), series = spacings, palette.labels
    x_title, y_title = panels.titles(*map(axis_title, titles, spacings))
    x_axis = axis(x_spacing)
    if len(positions) <= MOST_TICKS:
        x_axis = alt.Axis(values=list(positions), format=".5~g", labelOverlap="greedy")
    placed = alt.Chart().encode(
        alt.X("x:Q", title=x_title, scale=scale(x_spacing), axis=x_axis),
        alt.Y("at:Q", title=y_title, scale=scale(y_spacing), axis=axis(y_spacing)),
    )
    base = placed.encode(palette.color(series, field="series"))
    tipped = base.encode(tooltip=[method_tip(), number_tip("x", titles[0]), *interval_tips(titles[1])])
    # Overlapping bands cannot be told apart in grey.
    intervals = base.mark_rule() if panels.for_print else base.mark_area(opacity=palette.band_opacity(series))
    layers = [
        intervals.encode(y=alt.Y("start:Q", title=y_title), y2=alt.Y2("end")),
        base.mark_line().encode(strokeDash=palette.dash(series, field="series")),
        on_scale(tipped, cut)
        .mark_point(size=16 if panels.for_print else 42)
        .encode(palette.shape(series, field="series")),
    ]
    if cut:
        layers += cut_off_marks(tipped, lambda end: alt.Y(f"{end}:Q", title=y_title), *ENDS)
    if has_levels:
        levels = placed.encode(y=alt.Y("level:Q", title=y_title))
        layers += [
            levels.transform_filter("isValid(datum.level)")
            .mark_line(color=INK, strokeWidth=1, strokeDash=[5, 3])
            .encode(detail="series:N"),
            levels.transform_filter("isValid(datum.level_label)")
            .mark_text(align="left", baseline="bottom", dy=-2, color=INK)
            .encode(text="level_label:N"),
        ]
    return panels.draw(*layers, *reference_rule("y", reference), height=panels.height)

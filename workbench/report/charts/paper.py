"""The chart of an author's choice: one or more metrics, in a grid, at the width of a column or a page."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl

from workbench.analysis.records import Stat
from workbench.errors import UsageError, suggest
from workbench.report.averaged import Averaged
from workbench.report.charts.common import text_width
from workbench.report.charts.estimates import interval_chart, scatter_chart
from workbench.report.charts.layout import PRINT_SCALE, Options
from workbench.report.charts.sweeps import sweep_chart
from workbench.report.context import Context
from workbench.report.figure import Figure, drawn, unvalidated
from workbench.report.missed import Missed
from workbench.report.scope import as_sentence, restriction
from workbench.report.text import FAILED

WIDTHS = {"column": 242, "page": 484}
"""In points: 85 mm and 170 mm."""
NARROWEST, NARROWEST_PANEL = 120, 30
TEX_POINT = 72 / 72.27
"""In the points of a PDF file, which are Vega's pixels."""


def checked_options(
    context: Context, facet: str | Sequence[str | None] | None, width: str | float | None, options: Options
) -> Options:
    """``options`` with the facets and the width, which are given as the user wrote them."""
    if options.log not in ("", "x", "y", "xy"):
        raise UsageError(f'log must be "x", "y" or "xy", not {options.log!r}')
    points = WIDTHS.get(width) if isinstance(width, str) else width
    if width is not None and not (isinstance(points, int | float) and NARROWEST <= points < 1e4):
        raise UsageError(f'width must be "column", "page" or at least {NARROWEST} points, not {width!r}')
    names = [facet] if isinstance(facet, str) else list(facet or ())
    if len(names) > 2:
        raise UsageError("facet takes one parameter, or two as [rows, columns]")
    rows, columns = [None, None, *(name and context.setting(name, "facet") for name in names)][-2:]
    labels = {context.design.find(name) or name: text for name, text in options.labels.items()}
    return replace(options, facet=(rows, columns) if rows or columns else None, width=points, labels=labels)


def authors_chart(
    context: Context,
    estimates: Mapping[str, pl.DataFrame],
    references: Mapping[str, float | None],
    x: str | None,
    stat: Stat,
    options: Options,
) -> alt.typing.ChartType:
    """``estimates`` are rows of ``Analysis.ranked`` by metric. Several metrics go one above another."""
    shown = pl.concat(rows["scenario", "method"] for rows in estimates.values())
    missed = Missed(context, shown["scenario"].unique().to_list())
    marked = missed.among(shown["method"])
    options = replace(options, labels={**options.labels, **{m: f"{options.say(m)} {FAILED}" for m in marked}})
    figures = [
        _figure(context, rows, metric, x, stat, replace(options, reference=references.get(metric)))
        for metric, rows in estimates.items()
    ]
    charts = [figure.to_altair() for figure in figures]
    with unvalidated():
        chart = charts[0] if len(charts) == 1 else _stacked(charts, same_x=x is not None)
    if isinstance(context, Averaged):
        scope = context.summary(list(estimates), shown["method"].to_list())
    else:
        scope = as_sentence(restriction(context, shown["scenario"], labels=options.labels))
    keys = (sentence for figure in figures for sentence in re.split(r"(?<=\.) ", figure.note))
    notes = [" ".join(dict.fromkeys([scope, *keys])).strip()]
    notes += [f"{FAILED} Missed some {context.replication}s."] if marked else []
    return finished(chart, notes, [options.say(method) for method in shown["method"]], options)


def finished(
    chart: alt.typing.ChartType, notes: Sequence[str], legend: Sequence[str], options: Options
) -> alt.typing.ChartType:
    """With the notes under it, and at its width for print. ``legend`` has the legend's labels."""
    with unvalidated():
        size = 7.5 if options.for_print else 11
        characters = int(2 * ((options.width or 520) - 40) / size)
        if lines := [line for note in notes for line in textwrap.wrap(note, characters)]:
            words = lines if len(lines) > 1 else lines[0]
            chart.title = alt.TitleParams(
                words, orient="bottom", fontSize=size, fontWeight="normal", offset=4
            )
        if options.width is not None:
            _style_for_print(chart.config, options.width, legend)
            _fit(chart, options.width * TEX_POINT)
    return chart


def _figure(
    context: Context, rows: pl.DataFrame, metric: str, x: str | None, stat: Stat, options: Options
) -> Figure:
    if rows.is_empty():
        raise UsageError(f"there is no value of {metric} to draw")
    if x is None:
        return interval_chart(context, rows, metric, stat, options)
    if x in context.measured:
        across, up = (options.say(name, context.quantity(name, stat)) for name in (x, metric))
        figure = scatter_chart(
            context,
            context.analysis.estimates(x, context.analysis.usable_stat(x, stat)),
            rows,
            (across, up),
            "",
            "",
            True,
            options,
        )
        if figure is None:
            raise UsageError(f"no method has values of both {metric} and {x} in these scenarios")
        return figure
    for design, key in ((context.design, "scenario"), (context.method_design, "method")):
        if (name := design.find(x)) and design.sweeps(name):
            if not design.sweeps(name, rows[key].unique()):
                raise UsageError(f"no two of these {key}s differ only in the number {x}, so there is no line")
            options = replace(options, labels={name: options.say(x, options.say(name)), **options.labels})
            return sweep_chart(context, rows, metric, stat, name, options)
    raise UsageError(f"x must be a swept number or a metric. {suggest(x, context.axes + context.measured)}")


def _stacked(charts: Sequence[Any], *, same_x: bool) -> alt.VConcatChart:
    config = charts[0].config
    encodings = [[layer.encoding for layer in getattr(chart, "spec", chart).layer] for chart in charts]
    titled = [e.y for own in encodings for e in own if isinstance(e.y, alt.Y) and e.y["title"]]
    titles = [[y["title"]] if isinstance(y["title"], str) else y["title"] for y in titled]
    # Titles of equally many lines keep the panels in columns.
    for y, lines in zip(titled, titles, strict=True):
        y["title"] = [*["\xa0"] * (max(map(len, titles)) - len(lines)), *lines]
    for chart, own in zip(charts, encodings, strict=True):
        chart.config = alt.Undefined
        for encoding in own if same_x and chart is not charts[-1] else []:
            if isinstance(encoding.x, alt.X):
                encoding.x["title"] = None
    return alt.VConcatChart(vconcat=list(charts), config=config, spacing=10)


def _style_for_print(config: Any, width: float, legend: Sequence[str]) -> None:
    """Type of 7.5 and 8 points, black axes, and no grid."""
    config.padding = 2
    config.axis = alt.AxisConfig(
        labelFontSize=7.5,
        labelLimit=0,
        titleFontSize=8,
        titleFontWeight="normal",
        titlePadding=3,
        domainColor="black",
        domainWidth=0.5,
        tickColor="black",
        tickWidth=0.5,
        tickSize=3,
        grid=False,
    )
    config.axisLeft = alt.AxisConfig(minExtent=22)
    config.axisQuantitative = alt.AxisConfig(tickCount=4, labelSeparation=4)
    config.axisDiscrete = alt.AxisConfig(ticks=False, domain=False, labelPadding=4)
    config.header = alt.HeaderConfig(labelFontSize=8, labelFontWeight="bold")
    config.legend = alt.LegendConfig(
        orient="top",
        direction="horizontal",
        columns=max(1, int((width - 30) // (PRINT_SCALE * text_width(legend) + 16))),
        columnPadding=7,
        labelOffset=2,
        titleFontSize=8,
        titleFontWeight="normal",
        offset=6,
        labelFontSize=8,
        labelLimit=0,
        symbolSize=30,
        symbolOpacity=1,
        symbolLimit=0,
    )
    config.facet = alt.CompositionConfig(spacing=10)
    config.point = alt.MarkConfig(filled=True, size=22, opacity=1)
    config.line = alt.LineConfig(strokeWidth=0.9)
    config.rule = alt.MarkConfig(strokeWidth=0.6)
    config.text = alt.MarkConfig(fontSize=7.5)


def _fit(chart: Any, width: float) -> None:
    """Vega-Lite sizes each panel, and not the whole. So the chart is drawn, and panels take the rest."""
    parts, legend, before = list(_panels(chart)), chart.config.legend, None
    for _ in range(8):
        with alt.data_transformers.enable("default", max_rows=None):
            svg = drawn(chart.to_dict(validate=False), "svg").decode()
        spare = width - float(re.findall(r'<svg[^>]* width="([\d.]+)"', svg)[0])
        if 0 <= spare < max(columns for _, columns in parts):
            return
        if spare == before and spare < 0:
            # Narrower panels changed nothing, so the legend is what sticks out.
            legend.columns = max(1, legend.columns - 1)
        else:
            for panel, columns in parts:
                panel.width = max(NARROWEST_PANEL, panel.width + spare // columns)
        before = spare
    if spare < 0:
        raise UsageError(
            "the panels and their labels do not fit in this width; draw fewer, or shorten labels"
        )


def _panels(chart: Any) -> Iterator[tuple[Any, int]]:
    """Each view that has a width, and how many times it is repeated across."""
    for part in chart.vconcat if isinstance(chart, alt.VConcatChart) else [chart]:
        if not isinstance(part, alt.FacetChart):
            yield part, 1
        elif part.columns is not alt.Undefined:
            yield part.spec, int(part.columns)
        else:
            data: Any = part.data
            frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data.values)
            yield part.spec, frame["column"].n_unique() if "column" in frame.columns else 1

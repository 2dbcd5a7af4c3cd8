"""Heat maps over two settings: of a metric, with a panel per method, or of the winner."""

from collections.abc import Mapping
from dataclasses import replace

import altair as alt
import polars as pl

from workbench.analysis.factorial import Factorial
from workbench.analysis.regret import leaders
from workbench.analysis.rules import shown
from workbench.errors import UsageError
from workbench.report.averaged import Averaged
from workbench.report.charts.common import category, either, interval_tips, method_tip, reused
from workbench.report.charts.layout import Options, Panels, lay_out
from workbench.report.charts.paper import checked_options, finished
from workbench.report.figure import Figure
from workbench.report.missed import Missed
from workbench.report.palette import Palette
from workbench.report.text import FAILED, MISSING

LOG_COLOURS = 10
Levels = tuple[tuple[str, ...], tuple[str, ...]]


def authors_map(
    context: Averaged,
    contest: Factorial | None,
    metric: str,
    methods: list[str],
    width: str | float | None,
    labels: Mapping[str, str],
) -> alt.typing.ChartType:
    """Of the winner of the ``contest``, or without one of the metric."""
    if context.kept.width < 2:
        raise UsageError("x and y must be two different settings")
    options = checked_options(context, None, width, Options(labels=labels))
    missed = Missed(context)
    marked = missed.among(methods or context.palette.labels)
    options = replace(options, labels={**options.labels, **{m: f"{options.say(m)} {FAILED}" for m in marked}})
    if contest:
        figure = winner_map(context, contest, metric, options)
    else:
        figure = metric_map(context, metric, methods or context.palette.labels, options)
    if figure.data is None or figure.data.is_empty():
        raise UsageError(f"there is no value of {metric} to draw")
    notes = [
        figure.note,
        context.summary([] if contest else [metric], methods),
        *([f"{FAILED} Missed some {context.replication}s."] if marked else []),
    ]
    return finished(figure.to_altair(), notes, figure.data["method"].to_list(), options)


def metric_map(context: Averaged, metric: str, methods: list[str], options: Options) -> Figure:
    """``context`` keeps the two settings."""
    x, y = context.kept.columns
    rows = context.analysis.estimates(metric).filter(pl.col("method").is_in(methods)).drop_nulls("value")
    cells, levels = _cells(context.analysis.places, options)
    data = rows.join(cells.with_columns(scenario=pl.Series(list(context.scenarios))), "scenario")
    data = data.with_columns(panel=pl.col("method").replace(dict(options.labels)))
    titles = [options.say(method) for method in methods]
    data, panels = lay_out(data, titles, widest=400, narrowest=170, titled=True, print_width=options.width)
    values = data["value"].to_numpy()
    log = (
        values.size > 0
        and 0 < LOG_COLOURS * values.min() < values.max()
        and None in context.metrics[metric].bounds
    )
    quantity = options.say(metric, context.quantity(metric, "mean"))
    chart = _metric_map((options.say(x), options.say(y), quantity), levels, panels, log)
    data = data.select("heading", "method", "x", "y", "value", "low", "high")
    return Figure(f"{context.caption(metric, 'mean')} over {x} and {y}", chart, data=data)


def winner_map(context: Averaged, factorial: Factorial, metric: str, options: Options) -> Figure:
    """``context`` keeps the two settings, for the same scenarios as ``factorial`` has."""
    factorial.require(metric)
    x, y = context.kept.columns
    used = set(factorial.contest(metric).labels)
    settings = context.kept.filter([label in used for label in context.labels])
    cells, levels = _cells(settings.unique(maintain_order=True), options)
    data = cells.hstack(leaders(factorial.contest(metric), settings))
    palette = context.palette.restyled({options.say(m): m for m in context.palette.among(data["method"])})
    data = data.with_columns(
        pl.col("method").replace(dict(options.labels)),
        pl.col("close").list.join(", "),
        clear=pl.col("close").list.len() == 0,
        panel=pl.lit(""),
    )
    data, panels = lay_out(
        data, [""], widest=max(300, min(560, 90 * len(levels[0]))), print_width=options.width
    )
    note = "The method of least mean regret in each cell; pale where another is not clearly behind it."
    chart = _winner_map(palette, (options.say(x), options.say(y)), levels, panels)
    return Figure(f"Winner by {context.words[metric]} over {x} and {y}", chart, note, data)


def _cells(settings: pl.DataFrame, options: Options) -> tuple[pl.DataFrame, Levels]:
    """The two settings as text, named x and y, and the order of each."""
    columns, levels = {}, []
    for axis, column in zip("xy", settings, strict=True):
        values = column.unique().sort().to_list()
        texts = [MISSING if value is None else shown(value) for value in values]
        texts = (
            texts
            if len(set(texts)) == len(texts)
            else [f"{v:.10g}" if isinstance(v, float) else str(v) for v in values]
        )
        names = {v: options.say(f"{column.name}={own}", own) for v, own in zip(values, texts, strict=True)}
        columns[axis] = [names[value] for value in column]
        levels.append(tuple(names.values()))
    return pl.DataFrame(columns), (levels[0], levels[1][::-1])


def _grid(titles: tuple[str, ...], levels: Levels, panels: Panels) -> tuple[alt.Chart, list[alt.Tooltip]]:
    crowded = max(map(len, levels[0])) + 1 > panels.characters(panels.width / len(levels[0]))
    across = alt.Axis(labelAngle=-45 if crowded else 0, labelOverlap="greedy", labelPadding=3)
    cells = alt.Chart().encode(
        alt.X("x:O", title=titles[0], scale=category(levels[0]), axis=across),
        alt.Y("y:O", title=titles[1], scale=category(levels[1]), axis=alt.Axis(labelOverlap="greedy")),
    )
    names = (title.replace("\\", "\\\\") for title in titles)
    return cells, [
        method_tip(),
        *(alt.Tooltip(f"{axis}:O", title=t) for axis, t in zip("xy", names, strict=False)),
    ]


@reused
def _metric_map(
    titles: tuple[str, str, str], levels: Levels, panels: Panels, log: bool
) -> alt.typing.ChartType:
    cells, tips = _grid(titles, levels, panels)
    length = 90 if panels.for_print else 200
    fill = alt.Color(
        "value:Q",
        scale=alt.Scale(scheme="viridis", type="log") if log else alt.Scale(scheme="viridis", zero=False),
        legend=alt.Legend(
            title=titles[2], titleLimit=0, gradientLength=length, gradientThickness=8, format=".3~g"
        ),
    )
    tiles = cells.mark_rect().encode(fill, tooltip=[*tips, *interval_tips(titles[2])])
    return panels.draw(tiles, height=min(panels.height, round(0.85 * panels.width)))


@reused
def _winner_map(
    palette: Palette, titles: tuple[str, str], levels: Levels, panels: Panels
) -> alt.typing.ChartType:
    cells, tips = _grid(titles, levels, panels)
    tips += [
        alt.Tooltip("close:N", title="Not clearly behind"),
        alt.Tooltip("scenarios:Q", title="Scenarios"),
    ]
    height = min(panels.height, 44 * len(levels[1]))
    coloured = cells.encode(palette.color(palette.labels), tooltip=tips)
    # The shapes tell the methods apart in grey.
    size = min(60, 0.3 * min(panels.width / len(levels[0]), height / len(levels[1])) ** 2)
    return panels.draw(
        coloured.mark_rect(stroke="white", strokeWidth=1).encode(
            either("datum.clear", alt.OpacityValue, 0.9, 0.25)
        ),
        coloured.mark_point(stroke="white", strokeWidth=1, size=size).encode(palette.shape(palette.labels)),
        height=height,
    )

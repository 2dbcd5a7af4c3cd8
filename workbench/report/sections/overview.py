"""The verdict with its picture, and the ranks across scenarios."""

from dataclasses import replace

import polars as pl

from workbench.analysis.trade_offs import opposed
from workbench.report import advice
from workbench.report.charts.comparisons import rank_chart, standings_chart
from workbench.report.charts.estimates import interval_chart
from workbench.report.charts.sweeps import trend
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.page import Block, Bullets, PageSection, SideBySide, Text
from workbench.report.text import listing
from workbench.report.verdict import verdict, warnings

MOST_PANELS_ON_FIRST_SCREEN = 4


def sections(context: Context) -> list[PageSection]:
    answer, *reasons = verdict(context)
    blocks: list[Block] = [*(Text(warning, "warning") for warning in warnings(context)), Text(answer, "lead")]
    for first in advice.advised(context)[:1]:
        blocks += advice.rules_table(context, first)
    blocks += [Bullets(reasons)] if reasons else []
    blocks += _basis(context)
    if context.sample is not context:
        return [PageSection("Verdict", blocks)]
    ranked = [metric for metric in context.ranking if _has_ranks(context, metric)]
    if (metric := context.headline) is not None:
        blocks += (
            _sides(context, metric) if context.metrics[metric].side else [_picture(context, metric, ranked)]
        )
    ranks = context.by_metric_and_stat(
        ranked if len(context.scenarios) > 1 else [], lambda metric, stat: [rank_chart(context, metric, stat)]
    )
    return [PageSection("Verdict", blocks), PageSection("Ranks", ranks)]


def _basis(context: Context) -> list[Block]:
    """The verdict stays as it is when the reader chooses another statistic, or hides a method."""
    if not context.measured:
        return []
    advised = advice.advised(context)
    medians = [context.words[m] for m in context.measured if context.stat(m) == "median" and m not in advised]
    basis = f"the median of {listing(medians, 6)}, on means otherwise," if medians else "means,"
    return [Text(f"This rests on {basis} and on all methods, whatever is chosen in the page.", "note")]


def _picture(context: Context, metric: str, ranked: list[str]) -> Figure:
    stat = context.stat(metric)
    if len(context.scenarios) > MOST_PANELS_ON_FIRST_SCREEN and metric in ranked:
        chart = standings_chart(context, metric, stat)
    else:
        chart = interval_chart(context, context.analysis.ranked(metric, stat), metric, stat)
    meaning = f"{summary} " if (summary := context.metrics[metric].summary) else ""
    return replace(chart, note=meaning + chart.note)


def _sides(context: Context, headline: str) -> list[Block]:
    """Both sides of the headline's trade-off, against the first swept value that shows every scenario."""
    kind = context.metrics[headline].measures
    infos = [
        context.metrics[metric] for metric in context.directed if context.metrics[metric].measures == kind
    ]
    # A metric with a promised level goes first, so that it is the one to stand for its side.
    pairs = opposed(sorted(infos, key=lambda info: not context.analysis.levels[info.label]))
    metrics = pairs[0][::-1] if pairs else (headline,)
    # A scenario that is on no line may be just the one where a promise fails.
    placed = {x: sum(len(line.labels) for line in context.design.sweeps(x)) for x in context.axes}
    axes = [x for x in context.axes if placed[x] in (0, len(context.scenarios))]
    charts = []
    for metric in metrics:
        lines = trend(context, metric, context.stat(metric), axes[0]) if axes else []
        charts += lines or [_picture(context, metric, [])]
    single_panels = all("heading" not in chart.data.columns for chart in charts if chart.data is not None)
    return [SideBySide(charts)] if single_panels and len(charts) > 1 else [*charts]


def _has_ranks(context: Context, metric: str) -> bool:
    ranked = context.analysis.ranked(metric, context.stat(metric))
    return not ranked.filter(pl.col("rank").is_not_null()).is_empty()

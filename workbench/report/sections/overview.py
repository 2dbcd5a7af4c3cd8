"""The verdict with its picture, and the ranks across scenarios."""

from dataclasses import replace

import polars as pl

from workbench.report.charts.comparisons import rank_chart, standings_chart
from workbench.report.charts.estimates import interval_chart
from workbench.report.context import Context
from workbench.report.page import Block, Bullets, PageSection, Text
from workbench.report.verdict import verdict, warnings

MOST_PANELS_ON_FIRST_SCREEN = 4


def sections(context: Context) -> list[PageSection]:
    answer, *reasons = verdict(context)
    blocks: list[Block] = [*(Text(warning, "warning") for warning in warnings(context)), Text(answer, "lead")]
    blocks += [Bullets(reasons)] if reasons else []
    ranked = [metric for metric in context.ranking if _has_ranks(context, metric)]
    if (metric := context.headline) is not None:
        stat = context.stat(metric)
        if len(context.scenarios) > MOST_PANELS_ON_FIRST_SCREEN and metric in ranked:
            chart = standings_chart(context, metric, stat)
        else:
            chart = interval_chart(context, context.analysis.ranked(metric, stat), metric, stat)
        meaning = f"{metric} — {summary} " if (summary := context.metrics[metric].summary) else ""
        blocks.append(replace(chart, note=meaning + chart.note))
    ranks = context.by_metric(
        ranked if len(context.scenarios) > 1 else [],
        lambda metric: [rank_chart(context, metric, context.stat(metric))],
    )
    return [PageSection("Verdict", blocks), PageSection("Ranks", ranks)]


def _has_ranks(context: Context, metric: str) -> bool:
    ranked = context.analysis.ranked(metric, context.stat(metric))
    return not ranked.filter(pl.col("rank").is_not_null()).is_empty()

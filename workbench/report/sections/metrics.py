"""Each metric by method and scenario, and against each swept parameter."""

from typing import get_args

from workbench.analysis.records import Stat
from workbench.report.charts.estimates import interval_chart
from workbench.report.charts.sweeps import trend
from workbench.report.context import Context
from workbench.report.metric_tables import metric_table
from workbench.report.page import Block, PageSection, switch
from workbench.report.sections.overview import MOST_PANELS_ON_FIRST_SCREEN

MOST_PANELS = 12


def sections(context: Context) -> list[PageSection]:
    if not context.measured:
        return []
    if context.sample_note:
        return [PageSection("Metrics", _metrics(context))]
    return [PageSection("Metrics", _metrics(context)), PageSection("Trends", _trends(context))]


def _metrics(context: Context) -> list[Block]:
    def blocks(metric: str, stat: Stat) -> list[Block]:
        found: list[Block] = []
        if len(context.scenarios) > 1:
            found.append(metric_table(context, [metric], stat))
        only_in_verdict = (
            (metric, stat) == (context.headline, context.stat(metric))
            and len(context.scenarios) <= MOST_PANELS_ON_FIRST_SCREEN
            and (found or len(context.measured) * len(context.stats(metric)) == 1)
        )
        if len(context.scenarios) <= MOST_PANELS and not only_in_verdict:
            found.append(interval_chart(context, context.analysis.ranked(metric, stat), metric, stat))
        return found

    by_metric = context.by_metric_and_stat(context.measured, blocks, print_all=len(context.scenarios) > 1)
    if len(context.scenarios) > 1:
        return by_metric
    tables: dict[str, list[Block]] = {}
    for stat in context.stats(str(context.headline)) + list(get_args(Stat)):
        if stat not in tables and (
            shown := [metric for metric in context.measured if stat in context.stats(metric)]
        ):
            tables[stat] = [metric_table(context, shown, stat)]
    return switch("Statistic", tables, falls_back=True) + by_metric


def _trends(context: Context) -> list[Block]:
    def charts(metric: str, stat: Stat) -> list[Block]:
        drawn = {x: trend(context, metric, stat, x) for x in context.axes}
        return switch("Against", drawn, print_all=True, falls_back=True)

    return context.by_metric_and_stat(context.measured, charts)

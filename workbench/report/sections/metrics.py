"""Each metric by method and scenario, and against each swept parameter."""

import numpy as np

from workbench.analysis.records import Stat
from workbench.report.charts.estimates import interval_chart
from workbench.report.charts.sweeps import sweep_chart
from workbench.report.context import Context
from workbench.report.metric_tables import metric_table
from workbench.report.page import Block, PageSection, Switch, Text, switch
from workbench.report.sections.overview import MOST_PANELS_ON_FIRST_SCREEN

MOST_PANELS = 12


def sections(context: Context) -> list[PageSection]:
    if not context.measured:
        return []
    return [PageSection("Metrics", _metrics(context)), PageSection("Trends", _trends(context))]


def _metrics(context: Context) -> list[Block]:
    if len(context.scenarios) > 1:
        return switch(
            "Metric", {metric: _one(context, metric) for metric in context.measured}, print_all=True
        )
    varied = [metric for metric in context.measured if "median" in _stats(context, metric)]
    tables: dict[str, list[Block]] = {"mean": [metric_table(context, context.measured)]}
    if varied:
        tables["median"] = [metric_table(context, varied, "median")]
    others = [metric for metric in context.measured if metric != context.headline]
    return switch("Statistic", tables) + context.by_metric(others, lambda metric: _chart(context, metric))


def _one(context: Context, metric: str) -> list[Block]:
    tables = {stat: [metric_table(context, [metric], stat)] for stat in _stats(context, metric)}
    shown_in_verdict = metric == context.headline and len(context.scenarios) <= MOST_PANELS_ON_FIRST_SCREEN
    summary = context.metrics[metric].summary
    blocks: list[Block] = [Text(summary)] if summary else []
    blocks += [Switch("Statistic", dict(tables.items()))] if len(tables) > 1 else tables["mean"]
    return (
        blocks
        if shown_in_verdict or len(context.scenarios) > MOST_PANELS
        else blocks + _chart(context, metric)
    )


def _chart(context: Context, metric: str) -> list[Block]:
    stat = context.stat(metric)
    return [interval_chart(context, context.analysis.ranked(metric, stat), metric, stat)]


def _stats(context: Context, metric: str) -> list[Stat]:
    """The median of a count or a share takes few values, so it is shown only if a claim uses it."""
    if context.stat(metric) == "median":
        return ["median", "mean"]
    for scenario in context.scenarios:
        values = context.analysis.matrices[scenario, metric].values[:, :100]
        defined = values[~np.isnan(values)]
        if values.shape[1] > 2 and len(np.unique(defined)) > len(defined) / 2:
            return ["mean", "median"]
    return ["mean"]


def trend(context: Context, metric: str, stat: Stat, x: str) -> list[Block]:
    """The chart against one of ``context.axes``, if enough has been scored to draw a line."""
    estimates = context.analysis.estimates(metric, stat).drop_nulls("value")
    design, key = (
        (context.design, "scenario") if context.design.sweeps(x) else (context.method_design, "method")
    )
    return (
        [sweep_chart(context, estimates, metric, stat, x)]
        if design.sweeps(x, estimates[key].unique())
        else []
    )


def _trends(context: Context) -> list[Block]:
    def charts(metric: str) -> list[Block]:
        drawn = {x: trend(context, metric, context.stat(metric), x) for x in context.axes}
        return switch("Against", drawn, print_all=True)

    return context.by_metric(context.measured, charts)

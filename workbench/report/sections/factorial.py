"""For a study of many scenarios: the winners, the settings that matter, and averages over the rest."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

import polars as pl

from workbench.analysis.settings import SHAPE
from workbench.report import advice
from workbench.report.averaged import Averaged
from workbench.report.charts.heatmaps import metric_map, winner_map
from workbench.report.charts.layout import REPORT
from workbench.report.charts.sweeps import trend
from workbench.report.context import Context
from workbench.report.metric_tables import metric_table
from workbench.report.page import Block, PageSection, switch

MOST_AXES = 8
MOST_MAPS = 4


def sections(context: Context) -> list[PageSection]:
    if not context.is_factorial or not context.measured:
        return []
    axes, advised = _axes(context), advice.advised(context)

    @cache
    def averaged(*kept: str) -> Averaged:
        return Averaged(context, kept, context.measured, in_bins=kept)

    pairs = {f"{x} and {y}": averaged(x, y) for x, y in _pairs(context, axes)}

    def winners(metric: str) -> list[Block]:
        maps = {
            name: [own.figure(winner_map(own, context.factorial, metric, REPORT))]
            for name, own in pairs.items()
        }
        # The verdict has the first metric's rules.
        rules = [] if metric == advised[0] else advice.rules_table(context, metric)
        return [*rules, advice.methods_table(context, metric), *switch("Over", maps)]

    def against(metric: str, x: str) -> list[Block]:
        own = averaged(x) if x in axes else averaged()
        curves = trend(own, metric, "mean", x) if x in own.axes else []
        tables = [own.table(metric_table(own, [metric]))] if x in axes else []
        return [*(own.figure(curve, metric) for curve in curves), *tables]

    def maps(metric: str, own: Averaged) -> list[Block]:
        figure = metric_map(own, metric, own.palette.labels, REPORT)
        return [own.figure(figure, metric)] if figure.data is not None and figure.data.height else []

    def by_metric(metrics: Sequence[str], blocks: Callable[[str], Sequence[Block]]) -> list[Block]:
        return context.by_metric({metric: blocks(metric) for metric in metrics})

    along = list(dict.fromkeys([*axes, *averaged().axes]))
    curves = by_metric(
        context.measured, lambda m: switch("Against", {x: against(m, x) for x in along}, falls_back=True)
    )
    heat = by_metric(
        context.measured, lambda m: switch("Over", {k: maps(m, own) for k, own in pairs.items()})
    )
    return [
        PageSection("Winners", by_metric(advised, winners)),
        PageSection("What matters", by_metric(context.measured, lambda m: advice.effects_table(context, m))),
        PageSection("Averages", [averaged().table(metric_table(averaged(), context.measured)), *curves]),
        PageSection("Heat maps", heat),
    ]


def _axes(context: Context) -> list[str]:
    """The settings, from that which changes the gaps between methods most."""
    usual, metric = context.settings.usual(derived=True), [*advice.advised(context), *context.measured][0]
    if context.factorial.why_not(metric, ranking=False):
        return usual[:MOST_AXES]
    single = context.factorial.effects(metric).filter(pl.col("settings").list.len() == 1)
    ordered = single.sort("share", descending=True, maintain_order=True)["settings"].list.first().to_list()
    return [*(ordered or usual), *([SHAPE] if ordered and SHAPE in usual else [])][:MOST_AXES]


def _pairs(context: Context, axes: list[str]) -> list[tuple[str, str]]:
    """Pairs of the leading settings, and n/p with the first that is no part of it."""
    plain = [name for name in axes if name != SHAPE]
    pairs = list(combinations(plain[:3], 2))
    if SHAPE in axes:
        pairs += [(SHAPE, name) for name in plain if name not in context.settings.ingredients(SHAPE)]
    return pairs[:MOST_MAPS]

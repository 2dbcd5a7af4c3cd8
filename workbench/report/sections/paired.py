"""Each method against the best, or against any other, on the replications that both completed."""

from functools import partial

import polars as pl

from workbench.analysis.records import ScenarioInfo, Stat
from workbench.report import text
from workbench.report.cells import TableCell
from workbench.report.charts.differences import BEST, FINDINGS, difference_chart, with_findings
from workbench.report.context import Context
from workbench.report.page import Block, Choice, ExportOnly, PageSection, Text
from workbench.report.table import FormattedTable

MOST_COMPARISONS = 30_000
"""Beyond this many, later metrics are left to ``Results.paired``."""


def sections(context: Context) -> list[PageSection]:
    analysis = context.analysis
    if not analysis.contestants or len(analysis.roles) < 2:
        return []
    per_stat, total = len(context.scenarios) * len(analysis.contestants) * len(analysis.roles), 0
    metrics: list[str] = []
    for metric in dict.fromkeys([*context.directed, *context.measured]):
        total += per_stat * len(context.stats(metric))
        if total <= MOST_COMPARISONS or not metrics:
            metrics.append(metric)
    blocks = context.by_metric_and_stat(
        metrics, lambda metric, stat: context.by_scenario(partial(_blocks, context, metric, stat))
    )
    if not blocks:
        return []
    if len(metrics) < len(context.measured):
        blocks.append(Text("To keep the page small, other metrics are left to results.paired.", "note"))
    references = {BEST: "the best", **{method: method for method in analysis.roles}}
    return [PageSection("Paired comparisons", [Choice("Reference", references), *blocks])]


def _blocks(context: Context, metric: str, stat: Stat, scenario: ScenarioInfo) -> list[Block]:
    pairs = context.analysis.against_each(scenario.label, metric, stat).filter(pl.col("reps") > 0)
    if pairs.is_empty():
        return []
    best = context.analysis.against_best(scenario.label, metric, stat)

    def tables() -> list[FormattedTable]:
        families = {f"the baseline {name}": pairs.filter(other=name) for name in context.analysis.baselines}
        if best is not None:
            families = {"the best": best.filter(pl.col("reps") > 0), **families}
        return [_table(context, rows, metric, stat, role) for role, rows in families.items() if rows.height]

    return [difference_chart(context, pairs, best, metric, stat), ExportOnly(tables)]


def _table(context: Context, pairs: pl.DataFrame, metric: str, stat: Stat, role: str) -> FormattedTable:
    sign = context.analysis.signs[metric]
    pairs = pairs.sort(-sign * pl.col("difference"), maintain_order=True)
    rows = []
    for pair in with_findings(pairs, sign).iter_rows(named=True):
        decimals = text.decimals_for(pair["se"])
        figures = (
            text.number(pair["difference"], decimals),
            text.interval(pair["low"], pair["high"], decimals),
            f"{pair['wins']} / {pair['ties']} / {pair['losses']}",
            text.p_value(pair["p_adjusted"]),
            FINDINGS[pair["finding"]],
        )
        rows.append([context.method_cell(pair["method"]), *map(TableCell, figures)])
    counts = "Wins / ties / losses" if sign else "Above / equal / below"
    header = [
        TableCell(name) for name in ("Method", "Difference", "95% interval", counts, "Adjusted p", "Finding")
    ]
    others = text.listing(pairs["other"].unique(maintain_order=True).to_list())
    title = f"{context.quantity(metric, stat)} against {f'{role}, {others}' if role == 'the best' else role}"
    note = "Each method minus that one. Intervals stand alone; p-values are adjusted for these comparisons."
    return FormattedTable(title, header, rows, pairs, "lrrrrl", note)

"""Each method against the best, and against each baseline, on the replications that both completed."""

import polars as pl

from workbench.analysis.records import ScenarioInfo
from workbench.analysis.uncertainty import ALPHA
from workbench.report import text
from workbench.report.charts.comparisons import difference_chart
from workbench.report.context import Context
from workbench.report.page import Block, PageSection
from workbench.report.table import FormattedTable, TableCell

MOST_COMPARISONS = 2000
"""Beyond this many rows, later metrics are left to ``Results.paired``."""


def sections(context: Context) -> list[PageSection]:
    per_metric = len(context.scenarios) * len(context.study.methods) * (1 + len(context.analysis.baselines))
    metrics = context.directed[: max(1, MOST_COMPARISONS // per_metric)]
    blocks = context.by_metric(
        metrics, lambda metric: context.by_scenario(lambda s: _blocks(context, s, metric))
    )
    return [PageSection("Paired comparisons", blocks)]


def _blocks(context: Context, scenario: ScenarioInfo, metric: str) -> list[Block]:
    analysis, stat = context.analysis, context.stat(metric)
    families = {"the best": analysis.against_best(scenario.label, metric, stat)}
    for baseline in analysis.baselines if analysis.contestants else []:
        families[f"the baseline {baseline}"] = analysis.against(baseline, scenario.label, metric, stat)
    blocks: list[Block] = []
    for role, pairs in families.items():
        if pairs is None or (pairs := pairs.filter(pl.col("reps") > 0)).is_empty():
            continue
        ordered = pairs.sort(-analysis.signs[metric] * pl.col("difference"), maintain_order=True)
        if not blocks and metric == context.headline and ordered.height > 1:
            blocks.append(difference_chart(context, ordered, metric, stat))
        blocks.append(_table(context, ordered, metric, role))
    return blocks


def _table(context: Context, pairs: pl.DataFrame, metric: str, role: str) -> FormattedTable:
    sign, other = context.analysis.signs[metric], pairs["other"][0]
    decimals = text.decimals_for(pairs["se"])
    rows = []
    for pair in pairs.iter_rows(named=True):
        wins, losses = (pair["above"], pair["below"]) if sign > 0 else (pair["below"], pair["above"])
        finding = TableCell("no clear difference" if pair["reps"] > 1 else "too few to test", mark="open")
        if pair["p_adjusted"] is not None and pair["p_adjusted"] < ALPHA:
            finding = (
                TableCell("better", mark="good")
                if sign * pair["difference"] > 0
                else TableCell("worse", mark="bad")
            )
        figures = (
            text.number(pair["difference"], decimals),
            text.interval(pair["low"], pair["high"], decimals),
            f"{wins} / {pair['ties']} / {losses}",
            text.p_value(pair["p_adjusted"]),
        )
        rows.append([context.method_cell(pair["method"]), *map(TableCell, figures), finding])
    header = ["Method", "Difference", "95% interval", "Wins / ties / losses", "Adjusted p", "Finding"]
    best = role == "the best"
    family = "all pairs of methods, because the data chose the best" if best else "the rows of this table"
    note = f"Each interval stands alone; the p-values have Holm's adjustment over {family}."
    if context.resplit:
        note += " Both are corrected for the overlap between splits."
    title = f"{context.stat(metric).capitalize()} {metric} against {f'{role}, {other}' if best else role}"
    return FormattedTable(title, [TableCell(name) for name in header], rows, pairs, "lrrrrl", note)

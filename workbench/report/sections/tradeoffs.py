"""One estimate against another: sensitivity and specificity, error and time, objective and time."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from workbench.analysis.solvers import OBJECTIVE, crossed_solvers, excess_objective
from workbench.records import CELL
from workbench.report.charts.estimates import scatter_chart
from workbench.report.context import Context
from workbench.report.page import Block, Row, Section

MOST_PANELS = 6
WITHIN_SHARES = pl.col("low", "high").clip(0, 1)
SECONDS = "Mean seconds per fit"


class Scatter(NamedTuple):
    across: pl.DataFrame
    up: pl.DataFrame
    axes: tuple[str, str]
    title: str
    note: str
    linear: bool = False


def sections(context: Context) -> list[Section]:
    analysis = context.analysis
    tradeoffs, solvers = [], []
    if {"sensitivity", "specificity"} <= set(context.measured):
        tradeoffs.append(
            Scatter(
                analysis.estimates("specificity").with_columns(WITHIN_SHARES),
                analysis.estimates("sensitivity").with_columns(WITHIN_SHARES),
                ("Mean specificity", "Mean sensitivity"),
                "Sensitivity against specificity",
                "Perfect selection is 1 on both.",
            )
        )
    if (metric := context.headline) is not None and metric not in ("seconds", OBJECTIVE):
        stat = context.stat(metric)
        tradeoffs.append(
            Scatter(
                analysis.timings,
                analysis.estimates(metric, stat),
                (SECONDS, f"{stat.capitalize()} {metric}"),
                f"{context.quantity(metric, stat)} against time",
                "Times include tuning, and depend on the machine and its load.",
            )
        )
    if OBJECTIVE in context.measured and crossed_solvers(context.study):
        solvers.append(
            Scatter(
                analysis.timings,
                excess_objective(context.study, analysis.samples),
                (SECONDS, "Objective above the lowest, %"),
                "Objective reached against time",
                "Measured from the lowest that any solver reached on the same problem and data.",
                linear=True,
            )
        )
    return [Section("Solvers", _blocks(context, solvers)), Section("Trade-offs", _blocks(context, tradeoffs))]


def _blocks(context: Context, scatters: Sequence[Scatter]) -> list[Block]:
    def charts(scenarios: list[str]) -> list[Block]:
        blocks: list[Block] = []
        for across, up, axes, title, note, linear in scatters:
            known = across.filter(pl.col("value").is_not_null(), pl.col("scenario").is_in(scenarios))
            both = up.drop_nulls("value").join(known, list(CELL), "semi", maintain_order="left")
            if both.height > 1:
                blocks.append(scatter_chart(context, across, both, axes, title, note, linear=linear))
        return [Row(blocks)] if len(scenarios) == 1 and len(blocks) > 1 else blocks

    if len(context.scenarios) <= MOST_PANELS:
        return charts(list(context.scenarios))
    return context.by_scenario(lambda scenario: charts([scenario.label]))

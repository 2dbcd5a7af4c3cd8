"""One estimate against another: sensitivity and specificity, error and time, objective and time."""

from collections.abc import Sequence

import polars as pl

from workbench.analysis.solvers import OBJECTIVE, crossed_solvers, excess_objective
from workbench.report.charts.estimates import scatter_chart
from workbench.report.context import Context
from workbench.report.page import Block, Section

MOST_PANELS = 6
SECONDS = "Mean seconds per fit"


def sections(context: Context) -> list[Section]:
    blocks: list[Block] = []
    analysis = context.analysis
    if {"sensitivity", "specificity"} <= set(context.measured):
        blocks += _scatter(
            context,
            analysis.estimates("specificity"),
            analysis.estimates("sensitivity"),
            ["Mean specificity", "Mean sensitivity"],
            "Sensitivity against specificity",
            "Perfect selection is at the top right.",
        )
    if (metric := context.headline) is not None and metric not in ("seconds", OBJECTIVE):
        stat = context.stat(metric)
        blocks += _scatter(
            context,
            analysis.timings,
            analysis.estimates(metric, stat),
            [SECONDS, f"{stat.capitalize()} {metric}"],
            f"{context.quantity(metric, stat)} against time",
            "Times include tuning, and depend on the machine and its load.",
        )
    solvers: list[Block] = []
    if OBJECTIVE in context.measured and crossed_solvers(context.study):
        solvers = _scatter(
            context,
            analysis.timings,
            excess_objective(context.study, analysis.samples),
            [SECONDS, "Objective above the lowest, %"],
            "Objective reached against time",
            "Each solver is measured from the lowest objective that any reached on the same problem and data.",
        )
    return [Section("Trade-offs", blocks), Section("Solvers", solvers)]


def _scatter(
    context: Context, across: pl.DataFrame, up: pl.DataFrame, titles: Sequence[str], title: str, note: str
) -> list[Block]:
    def chart(rows: pl.DataFrame) -> list[Block]:
        return [scatter_chart(context, across, rows, titles, title, note)] if rows.height else []

    both = up.drop_nulls("value").join(
        across.drop_nulls("value"), ["scenario", "method"], "semi", maintain_order="left"
    )
    if len(context.scenarios) <= MOST_PANELS:
        return chart(both)
    return context.by_scenario(lambda scenario: chart(both.filter(scenario=scenario.label)))

"""Where the truth is known: which variables are selected, and how well they are estimated."""

from dataclasses import replace

import polars as pl

from workbench.analysis.coefficients import estimates_of_true
from workbench.analysis.records import ScenarioInfo
from workbench.report.bias_table import bias_table
from workbench.report.charts.selection import box_chart, frequency_chart, recovery_chart
from workbench.report.context import Context
from workbench.report.page import Block, ExportOnly, PageSection
from workbench.report.sections.shares import share_blocks
from workbench.report.table import FormattedTable

MOST_COUNTED = 28
MOST_BOXED = 8
MOST_BOXED_REPS = 1000
MOST_TABULATED = 1500
MOST_POINTS = 150
POINT_BUDGET = 40_000


def sections(context: Context) -> list[PageSection]:
    fitted = set(context.analysis.counts.filter(pl.col("finished") > 0)["scenario"])
    simulated = [info for info in context.study.scenarios if info.has_truth and info.label in fitted]
    if not simulated:
        return []
    whole = context.by_variable
    true = whole.true_variables
    moving = set(true.filter(~pl.col("always"))["scenario"])
    varying = context.redrawn
    boxed = {s.label: context.notable(s, MOST_BOXED) for s in simulated if s.label not in varying}
    boxes = context.coefficient_estimates(boxed, MOST_BOXED_REPS)
    points = min(MOST_POINTS, POINT_BUDGET // (max(1, len(varying)) * len(context.study.methods)))
    recovered = estimates_of_true(context.records, sorted(varying), points) if varying else None

    def frequencies(scenario: ScenarioInfo) -> list[Block]:
        # If the true columns change between replicates, a column's frequency is meaningless.
        if scenario not in simulated or scenario.label in moving:
            return []
        if scenario.label not in whole.selecting_fits["scenario"]:
            return []
        scenario = whole.scenarios[scenario.label]
        if not (columns := whole.notable(scenario, MOST_COUNTED)):
            return []
        return [frequency_chart(whole, scenario, columns), *share_blocks(whole, scenario, len(columns))]

    def estimates(scenario: ScenarioInfo) -> list[Block]:
        if not scenario.has_estimand:
            return []
        if recovered is not None and (rows := recovered.filter(scenario=scenario.label)).height:
            return [recovery_chart(context, rows)]
        rows = boxes.filter(scenario=scenario.label)
        if rows.is_empty():
            return []

        def tables() -> list[FormattedTable]:
            table = bias_table(context, rows, context.palette.labels, {})
            first = f" From the first {MOST_BOXED_REPS:,} replications; results.coefficients uses all."
            return [replace(table, note=table.note + first) if scenario.reps > MOST_BOXED_REPS else table]

        return [
            box_chart(context, scenario, rows),
            *(tables() if boxes.height <= MOST_TABULATED else [ExportOnly(tables)]),
        ]

    return [
        PageSection("Selection", context.by_scenario(frequencies)),
        PageSection("Estimates", context.by_scenario(estimates)),
    ]

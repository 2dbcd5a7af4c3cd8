"""Where the truth is known: which variables are selected, and how well they are estimated."""

import polars as pl

from workbench.analysis.coefficients import VARIABLE, estimate_quantiles, estimates_of_true, notable_columns
from workbench.analysis.records import ScenarioInfo
from workbench.report.charts.selection import box_chart, frequency_chart, recovery_chart
from workbench.report.context import Context
from workbench.report.page import Block, PageSection

MOST_COUNTED = 28
MOST_BOXED = 8
MOST_POINTS = 150
POINT_BUDGET = 40_000


def sections(context: Context) -> list[PageSection]:
    fitted = set(context.analysis.counts.filter(pl.col("finished") > 0)["scenario"])
    simulated = [info for info in context.study.scenarios if info.has_truth and info.label in fitted]
    if not simulated:
        return []
    true = context.true_variables
    moving = set(true.filter(~pl.col("always"))["scenario"])
    varying = set(true.filter(pl.col("truth").is_null())["scenario"])

    def notable(scenario: ScenarioInfo, most: int) -> list[int]:
        label = scenario.label
        return notable_columns(context.frequency[label], context.support(label), scenario.p, most)

    boxed = [
        (s.label, column) for s in simulated if s.label not in varying for column in notable(s, MOST_BOXED)
    ]
    variables = pl.DataFrame(boxed, {"scenario": pl.String, "column": pl.UInt32}, orient="row")
    boxes = estimate_quantiles(context.records, variables)
    boxes = boxes.join(true.drop("always"), VARIABLE, "left", maintain_order="left")
    boxes = boxes.with_columns(pl.col("truth").fill_null(0.0))
    points = min(MOST_POINTS, POINT_BUDGET // (max(1, len(varying)) * len(context.study.methods)))
    recovered = estimates_of_true(context.records, sorted(varying), points) if varying else None

    def frequencies(scenario: ScenarioInfo) -> list[Block]:
        # If the true columns change between replicates, a column's frequency is meaningless.
        columns = (
            notable(scenario, MOST_COUNTED) if scenario in simulated and scenario.label not in moving else []
        )
        return [frequency_chart(context, scenario, columns)] if columns else []

    def estimates(scenario: ScenarioInfo) -> list[Block]:
        if recovered is not None and (rows := recovered.filter(scenario=scenario.label)).height:
            return [recovery_chart(context, rows)]
        rows = boxes.filter(scenario=scenario.label)
        return [box_chart(context, scenario, rows)] if rows.height else []

    return [
        PageSection("Selection", context.by_scenario(frequencies)),
        PageSection("Estimates", context.by_scenario(estimates)),
    ]

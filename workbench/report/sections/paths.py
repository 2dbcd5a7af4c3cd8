"""The first replicate's coefficient paths and tuning curves."""

import math
from dataclasses import replace

from workbench.analysis.records import SUPPORT, ScenarioInfo
from workbench.analysis.traces import chosen_branches
from workbench.report.charts.paths import path_chart, tuning_chart
from workbench.report.coefficient_words import contrast
from workbench.report.context import Context
from workbench.report.page import Block, PageSection

POINT_BUDGET = 110_000
MOST_VARIABLES = 30
MOST_CANDIDATES = 60


def sections(context: Context) -> list[PageSection]:
    traces = context.records.traces.collect()
    truths = context.records.truths.filter(rep=0).select("scenario", SUPPORT).collect()
    supports = dict(truths.rows())
    # A large study's paths are drawn more coarsely, with fewer variables and fewer points on each.
    wanted = len(context.scenarios) * len(context.study.methods) * MOST_VARIABLES * MOST_CANDIDATES
    detail = min(1, math.sqrt(POINT_BUDGET / wanted))
    caution = f"From the first {context.replication} alone: an illustration, not evidence."

    def charts(scenario: ScenarioInfo) -> list[Block]:
        candidates = max(8, int(detail * MOST_CANDIDATES))
        branches = chosen_branches(traces.filter(scenario=scenario.label), candidates)
        if branches.is_empty():
            return []
        true, most = supports.get(scenario.label, []), max(4, int(detail * MOST_VARIABLES))
        tuning = tuning_chart(branches, context.palette)
        linear = branches.drop_nulls("values")
        names = [contrast(name, scenario.references) for name in scenario.names or ()]
        paths = path_chart(linear, context.palette, names, true, most) if len(linear) else None
        # A single panel has no heading, so the caption names its method.
        return [
            replace(
                chart,
                title=chart.title + (f" of {rows['method'][0]}" if rows["method"].n_unique() == 1 else ""),
                note=f"{caution} {chart.note}",
            )
            for chart, rows in ((paths, linear), (tuning, branches))
            if chart
        ]

    return [PageSection("Paths and tuning", context.by_scenario(charts))]

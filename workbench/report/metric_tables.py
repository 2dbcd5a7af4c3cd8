"""Tables of means or medians with their errors, and the best marked."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from workbench.records import Stat
from workbench.report import text
from workbench.report.context import Context
from workbench.report.table import ERRATIC, FAILED, UNCONVERGED, Cell, Mark, Table

MARKS: dict[str | None, Mark] = {"best": "best", "tied": "tied"}
MOST_SCENARIO_COLUMNS = 6

Row = dict[str, Any]


def metric_table(
    context: Context,
    metrics: Sequence[str],
    stat: Stat = "mean",
    scenarios: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
) -> Table:
    """One metric as methods by scenarios, or several as a column each. Marks refer to all the methods."""
    scenarios = list(scenarios or context.scenarios)
    methods = list(methods or context.analysis.roles)
    frame = pl.concat(
        context.analysis.figures(metric, stat).clone().insert_column(2, pl.lit(metric).alias("metric"))
        for metric in metrics
    ).filter(pl.col("scenario").is_in(scenarios), pl.col("method").is_in(methods))
    cells: dict[tuple[str, str, str], Cell] = {}
    for (scenario, metric), group in frame.partition_by("scenario", "metric", as_dict=True).items():
        decimals = text.decimals_for(group["se"])
        for row in group.iter_rows(named=True):
            cells[str(scenario), row["method"], str(metric)] = _cell(context, row, decimals)

    title = f"{stat.capitalize()} of each metric"
    if len(metrics) > 1 or len(scenarios) == 1:
        several = len(scenarios) > 1
        labels = [Cell("Scenario")] * several + [Cell("Method")]
        header = [Cell(metric, hint=context.metrics[metric].summary) for metric in metrics]
        rows = [
            [context.scenario_cell(scenario) if method == methods[0] else Cell("")] * several
            + [context.method_cell(method), *(cells[scenario, method, metric] for metric in metrics)]
            for scenario in scenarios
            for method in methods
        ]
    elif len(scenarios) <= min(MOST_SCENARIO_COLUMNS, len(methods)):
        labels, header = [Cell("Method")], [context.scenario_cell(scenario) for scenario in scenarios]
        rows = [[context.method_cell(m), *(cells[s, m, metrics[0]] for s in scenarios)] for m in methods]
    else:
        labels, header = [Cell("Scenario")], [context.method_cell(method) for method in methods]
        rows = [[context.scenario_cell(s), *(cells[s, m, metrics[0]] for m in methods)] for s in scenarios]
    return Table(
        context.quantity(metrics[0], stat) if len(metrics) == 1 else title,
        labels + header,
        rows,
        frame.rename({"value": stat}),
        "l" * len(labels) + "r" * len(header),
        _note(context, stat, list(cells.values())),
    )


def _cell(context: Context, row: Row, decimals: int | None) -> Cell:
    if not row["reps"]:
        reason = "failed" if row["failed"] else "skipped" if row["skipped"] else text.MISSING
        return Cell(reason, mark="muted")
    trouble = [f"{row[kind]:,} {kind}" for kind in ("failed", "skipped", "unconverged") if row[kind]]
    own = text.decimals_for([row["se"]])
    if own is not None and decimals is not None and own + 1 < decimals:
        # Far noisier than its neighbours, so their decimals would be false precision.
        decimals = own
    contestant = context.analysis.roles[row["method"]] == "contestant"
    return Cell(
        text.number(row["value"], decimals),
        error=text.error(row["se"], decimals),
        mark=MARKS.get(row["standing"], "") if contestant else "muted",
        flag=FAILED * bool(row["failed"] + row["skipped"])
        + UNCONVERGED * bool(row["unconverged"])
        + ERRATIC * (row["standing"] == "erratic"),
        hint=", ".join([text.count(row["reps"], context.replication), *trouble]) if trouble else "",
    )


def _note(context: Context, stat: Stat, cells: Sequence[Cell]) -> str:
    flags, marks = "".join(cell.flag for cell in cells), {cell.mark for cell in cells}
    kind = "Bootstrap standard errors" if stat == "median" else "Standard errors"
    corrected = ", corrected for the overlap between splits" * context.resplit
    sentences = {
        f"{kind} in brackets{corrected}.": any(cell.error for cell in cells),
        "Bold: the best. Underlined: cannot be told from it.": bool(marks & {"best", "tied"}),
        f"{FAILED} Some fits failed or were skipped, so it is not ranked.": FAILED in flags,
        f"{UNCONVERGED} Includes fits that did not converge.": UNCONVERGED in flags,
        f"{ERRATIC} Too erratic to compare with the best.": ERRATIC in flags,
        f"{text.MISSING} Undefined, or not run.": any(cell.text == text.MISSING for cell in cells),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)

"""Tables of means or medians with their errors, and the best marked."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from workbench.analysis.records import Stat
from workbench.report import text
from workbench.report.context import Context
from workbench.report.table import FAILED, NOISY, UNCONVERGED, FormattedTable, Mark, TableCell

MARKS: dict[str | None, Mark] = {"best": "best", "tied": "tied"}
MOST_SCENARIO_COLUMNS = 6


def metric_table(
    context: Context,
    metrics: Sequence[str],
    stat: Stat = "mean",
    scenarios: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
) -> FormattedTable:
    """One metric as methods by scenarios, or several as a column each. Marks refer to all the methods."""
    scenarios = list(scenarios or context.scenarios)
    methods = list(methods or context.analysis.roles)
    frame = pl.concat(
        context.analysis.ranked(metric, stat).clone().insert_column(2, pl.lit(metric).alias("metric"))
        for metric in metrics
    ).filter(pl.col("scenario").is_in(scenarios), pl.col("method").is_in(methods))
    cells: dict[tuple[str, str, str], TableCell] = {}
    for (scenario, metric), group in frame.partition_by("scenario", "metric", as_dict=True).items():
        decimals = text.decimals_for(group["se"])
        for row in group.iter_rows(named=True):
            cells[str(scenario), row["method"], str(metric)] = _cell(context, row, decimals)

    title = f"{stat.capitalize()} of each metric"
    if len(metrics) > 1 or len(scenarios) == 1:
        labels = [TableCell("Scenario"), TableCell("Method")]
        header = [TableCell(metric, hint=context.metrics[metric].summary) for metric in metrics]
        rows = [
            [
                context.scenario_cell(scenario) if method == methods[0] else TableCell(""),
                context.method_cell(method),
                *(cells[scenario, method, metric] for metric in metrics),
            ]
            for scenario in scenarios
            for method in methods
        ]
        if len(scenarios) == 1:
            labels, rows = labels[1:], [row[1:] for row in rows]
    elif len(scenarios) <= min(MOST_SCENARIO_COLUMNS, len(methods)):
        labels, header = [TableCell("Method")], [context.scenario_cell(scenario) for scenario in scenarios]
        rows = [[context.method_cell(m), *(cells[s, m, metrics[0]] for s in scenarios)] for m in methods]
    else:
        labels, header = [TableCell("Scenario")], [context.method_cell(method) for method in methods]
        rows = [[context.scenario_cell(s), *(cells[s, m, metrics[0]] for m in methods)] for s in scenarios]
    return FormattedTable(
        context.caption(metrics[0], stat) if len(metrics) == 1 else title,
        labels + header,
        rows,
        frame.rename({"value": stat}),
        "l" * len(labels) + "r" * len(header),
        _note(context, stat, list(cells.values())),
    )


def _cell(context: Context, row: dict[str, Any], decimals: int | None) -> TableCell:
    if not row["reps"]:
        reason = "failed" if row["failed"] else "skipped" if row["skipped"] else text.MISSING
        return TableCell(reason, mark="muted")
    problems = [f"{row[kind]:,} {kind}" for kind in ("failed", "skipped", "unconverged") if row[kind]]
    own = text.decimals_for([row["se"]])
    if own is not None and decimals is not None and own + 1 < decimals:
        # Its error is far larger than the others', so it is shown with fewer decimals.
        decimals = own
    contestant = context.analysis.roles[row["method"]] == "contestant"
    flags = {
        FAILED: row["failed"] + row["skipped"],
        UNCONVERGED: row["unconverged"],
        NOISY: row["standing"] == "noisy",
    }
    return TableCell(
        text.number(row["value"], decimals),
        error=text.error(row["se"], decimals),
        mark=MARKS.get(row["standing"], "") if contestant else "muted",
        flag="".join(flag for flag, applies in flags.items() if applies),
        hint=", ".join([text.count(row["reps"], context.replication), *problems]) if problems else "",
    )


def _note(context: Context, stat: Stat, cells: Sequence[TableCell]) -> str:
    flags, marks = "".join(cell.flag for cell in cells), {cell.mark for cell in cells}
    kind = "Bootstrap standard errors" if stat == "median" else "Standard errors"
    corrected = ", corrected for the overlap between splits" if context.resplit else ""
    sentences = {
        f"{kind} in brackets{corrected}.": any(cell.error for cell in cells),
        "Bold: the best. Underlined: not significantly worse.": bool(marks & {"best", "tied"}),
        f"{FAILED} Some fits failed or were skipped, so it is not ranked.": FAILED in flags,
        f"{UNCONVERGED} Includes fits that did not converge.": UNCONVERGED in flags,
        f"{NOISY} Too noisy to place.": NOISY in flags,
        f"{text.MISSING} Undefined, or not run.": any(cell.text == text.MISSING for cell in cells),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)

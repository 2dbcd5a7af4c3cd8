"""Tables of means or medians with their errors, and the best marked."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from workbench.analysis.records import Stat
from workbench.analysis.scenarios import parameter_frame
from workbench.errors import UsageError
from workbench.report import text
from workbench.report.cells import Mark, TableCell
from workbench.report.context import Context
from workbench.report.pivot import Dimension, method_dimension, pivoted, scenario_dimensions
from workbench.report.table import BROKEN, NOISY, UNCONVERGED, FormattedTable
from workbench.report.text import FAILED

MARKS: dict[str | None, Mark] = {"best": "best", "tied": "tied"}
MOST_COLUMNS = 6


def metric_table(
    context: Context,
    metrics: Sequence[str],
    stat: Stat = "mean",
    scenarios: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    *,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
) -> FormattedTable:
    """The arguments are those of ``Results.table``. Marks refer to all the methods."""
    analysis, labels = context.analysis, labels or {}
    scenarios, methods = list(scenarios or context.scenarios), list(methods or analysis.roles)
    stats = {metric: analysis.usable_stat(metric, stat) for metric in metrics}
    if len(set(stats.values())) == 1:
        stat = stats[metrics[0]]
    frame = pl.concat(
        analysis.ranked(metric, own).clone().insert_column(2, pl.lit(metric).alias("metric"))
        for metric, own in stats.items()
    ).filter(pl.col("scenario").is_in(scenarios), pl.col("method").is_in(methods))
    found = {(row["scenario"], row["method"], row["metric"]): row for row in frame.iter_rows(named=True)}
    broken = set(analysis.level_checks.filter(~pl.col("kept"))["scenario", "method", "metric"].rows())
    keys = [(scenario, method, metric) for scenario in scenarios for method in methods for metric in metrics]
    cells: dict[tuple[str, ...], TableCell] = {key: _cell(context, found[key], key in broken) for key in keys}

    headings = {
        metric: TableCell(
            labels.get(
                metric,
                text.capitalised(context.words[metric])
                if context.metrics[metric].title and context.metrics[metric].name == metric
                else context.words[metric],
            )
            + ("" if own == stat else f" ({own})"),
            hint=context.metrics[metric].summary,
        )
        for metric, own in stats.items()
    }
    rows, columns = ([_dimension_name(context, name) for name in side] for side in (rows, columns))
    settings = [name for name in (*rows, *columns) if name not in ("method", "metric")]
    by_scenario = scenario_dimensions(context, scenarios, labels, settings)
    by_method = method_dimension(context, labels)
    by_metric = Dimension("metric", "Metric", lambda key: headings[key[2]])
    if rows or columns:
        shows_metric = len(metrics) > 1 or "metric" in (*rows, *columns)
        down, across = _as_asked(
            [*by_scenario, by_method, *([by_metric] if shows_metric else [])], rows, columns
        )
    elif len(metrics) > 1 or not by_scenario:
        down, across = [*by_scenario, by_method], [by_metric]
    elif len(scenarios) <= MOST_COLUMNS < len(methods):
        down, across = [by_method], scenario_dimensions(context, scenarios, labels, ["scenario"])
    else:
        down, across = by_scenario, [by_method]

    if any(own != stat for own in stats.values()):
        frame = frame.with_columns(stat=pl.col("metric").replace(stats))
    frame = frame.rename({"value": stat}).drop(
        "left_out", [] if any(analysis.levels[m] for m in metrics) else "level"
    )
    parameters = parameter_frame(context.study.scenarios).rename(
        lambda name: f"data_{name}" if name != "scenario" and name in frame.columns else name
    )
    return pivoted(
        context.caption(metrics[0], stat) if len(metrics) == 1 else f"{stat.capitalize()} of each metric",
        cells,
        down,
        across or [by_metric],
        frame.join(parameters, "scenario", maintain_order="left"),
        _note(context, stat, metrics, list(cells.values())),
    )


def _dimension_name(context: Context, name: str) -> str:
    return name if name in ("method", "metric", "scenario") else context.setting(name, "a row or column")


def _as_asked(
    dimensions: Sequence[Dimension], rows: Sequence[str], columns: Sequence[str]
) -> tuple[list[Dimension], list[Dimension]]:
    """What is not named goes down the side; or along the top, if only rows are named."""
    by_name = {dimension.name: dimension for dimension in dimensions}
    named = [*rows, *columns]
    if len(set(named)) < len(named) or not by_name.keys() >= set(named):
        raise UsageError('rows and columns may name each thing once, and not both "scenario" and a parameter')
    rest = [dimension for dimension in dimensions if dimension.name not in named]
    down, across = [by_name[name] for name in rows], [by_name[name] for name in columns]
    return (down + rest, across) if columns else (down, rest)


def _cell(context: Context, row: dict[str, Any], broken: bool) -> TableCell:
    if not row["reps"]:
        reason = "failed" if row["failed"] else "skipped" if row["skipped"] else text.MISSING
        return TableCell(reason, mark="muted")
    problems = [f"{row[kind]:,} {kind}" for kind in ("failed", "skipped", "unconverged") if row[kind]]
    decimals = text.decimals_for(row["se"])
    contestant = context.analysis.roles[row["method"]] == "contestant"
    flags = {
        FAILED: row["failed"] + row["skipped"],
        UNCONVERGED: row["unconverged"],
        NOISY: row["standing"] == "noisy",
        BROKEN: broken,
    }
    return TableCell(
        text.number(row["value"], decimals),
        error=text.error(row["se"], decimals),
        mark=MARKS.get(row["standing"], "") if contestant else "muted",
        flag="".join(flag for flag, applies in flags.items() if applies),
        hint=", ".join([text.count(row["reps"], context.replication), *problems]) if problems else "",
    )


def _note(context: Context, stat: Stat, metrics: Sequence[str], cells: Sequence[TableCell]) -> str:
    flags, marks = "".join(cell.flag for cell in cells), {cell.mark for cell in cells}
    kind = "Bootstrap standard errors" if stat == "median" else "Standard errors"
    corrected = ", corrected for the overlap between splits" if context.resplit else ""
    one_sided = [metric for metric in metrics if context.metrics[metric].side]
    promised = [context.words[metric] for metric in one_sided if context.analysis.promises(metric)]
    unranked = [context.words[metric] for metric in one_sided if context.words[metric] not in promised]
    sentences = {
        context.sample_note: True,
        context.metrics[metrics[0]].summary.replace("``", ""): len(metrics) == 1,
        f"{kind} in brackets{corrected}.": any(cell.error for cell in cells),
        f"On {text.listing(promised)}, only methods that promise the same level and are not shown to "
        "break it are compared.": promised,
        f"One side of a trade-off has no best: {text.listing(unranked)}.": unranked,
        f"{text.MISSING} Undefined, or not run.": any(cell.text == text.MISSING for cell in cells),
    }
    signs = {
        "Bold: the best. Underlined: not significantly worse.": bool(marks & {"best", "tied"}),
        f"{FAILED} Leaves out fits that failed or were skipped; not ranked if a rival completed them.": FAILED
        in flags,
        f"{UNCONVERGED} Includes fits that did not converge.": UNCONVERGED in flags,
        f"{NOISY} Too noisy to place.": NOISY in flags,
        f"{BROKEN} Significantly beyond the level that it promises.": BROKEN in flags,
    }
    return "\n".join(
        " ".join(sentence for sentence, applies in part.items() if sentence and applies)
        for part in (sentences, signs)
    ).rstrip()

"""Fits that failed, were skipped or did not converge, choices at a limit, and notices."""

from functools import partial
from typing import NamedTuple

import polars as pl

from workbench.analysis.fits import notices, skips
from workbench.analysis.records import CELL
from workbench.report.context import Context
from workbench.report.page import Block, CodeBlock, Details, PageSection, Text
from workbench.report.sections.bounded import bounded
from workbench.report.table import MOST_TYPESET, FormattedTable, TableCell
from workbench.report.text import count, listing


class Wording(NamedTuple):
    heading: str
    phrase: str
    advice: str = ""


COUNTS = {
    "failed": Wording("Failed", "failed"),
    "skipped": Wording("Skipped", "could not apply"),
    "unconverged": Wording("Unconverged", "did not converge", "Unconverged fits stay in every figure."),
    "at_edge": Wording(
        "At the grid's edge",
        "chose the smallest lambda of the grid",
        "At the edge a smaller lambda might have done better: lower lambda_ratio to find out.",
    ),
    "at_cap": Wording(
        "At the cap",
        "chose the largest model that was eligible",
        "At the cap the size limit chose the model, not the criterion: prefer cv or ebic there.",
    ),
}
MOST_ROWS_UNFOLDED = 15
MOST_COMMANDS = 2000
MOST_FAILING = 40
MOST_NOTICES = 40
LONGEST_MESSAGE = 600


def sections(context: Context) -> list[PageSection]:
    return [
        PageSection(
            "Diagnostics", [*_counts(context), *_failures(context), *_skips(context), *_notices(context)]
        )
    ]


def _counts(context: Context) -> list[Block]:
    counts = context.analysis.counts
    totals = counts.select(pl.col("finished", *COUNTS).sum()).row(0, named=True)
    finished = f"{count(totals['finished'], 'fit')} finished"
    if not (kinds := [kind for kind in COUNTS if totals[kind]]):
        return [Text(f"{finished}. None failed, was skipped, fell short of converging or chose an extreme.")]
    sentence = "; ".join([finished, *(f"{totals[kind]:,} {COUNTS[kind].phrase}" for kind in kinds)]) + "."
    cells = counts.filter(pl.sum_horizontal(kinds) > 0)
    columns = {"finished": "Finished"} | {kind: COUNTS[kind].heading for kind in kinds}
    note = " ".join(COUNTS[kind].advice for kind in kinds).strip()
    table = partial(_by_cell, context, "Fits to look at", columns=columns, note=note)
    # Failures first, and skips, which have a table of their own, last.
    notable = pl.struct("failed", "unconverged", "at_cap", "at_edge")
    return [
        Text(sentence),
        *_folded("Fits to look at", cells.height, bounded(context, cells, table, notable)),
    ]


def _failures(context: Context) -> list[Block]:
    failures = context.analysis.failures
    if failures.is_empty():
        return []
    cells = failures.partition_by("scenario", "method", as_dict=True)
    most = max(1, MOST_COMMANDS // len(cells)) if failures.height > MOST_COMMANDS else MOST_COMMANDS
    blocks: list[Block] = [
        Text("Failures", "heading"),
        Text("Each command reruns one fit and shows its traceback."),
    ]
    if context.sample is not context and len(cells) > MOST_FAILING:
        rest = f"These are {MOST_FAILING} of {len(cells):,} pairs of a method and a scenario"
        blocks.append(Text(f"{rest}; results.failures() lists them all.", "note"))
        # Each method's first, then each one's second, and so on.
        turns = failures.unique(list(CELL), maintain_order=True).sort(pl.row_index().rank().over("method"))
        cells = {cell: cells[cell] for cell in turns[list(CELL)].head(MOST_FAILING).rows()}
    for (scenario, method), failed in cells.items():
        inside: list[Block] = []
        for (message,), alike in failed.head(most).partition_by("message", as_dict=True).items():
            commands = (context.study.replay_command(str(scenario), str(method), rep) for rep in alike["rep"])
            inside += [Text(_shortened(str(message))), CodeBlock("\n".join(commands))]
        if failed.height > most:
            inside.append(
                Text(f"And {failed.height - most:,} more: results.failures() lists them all.", "note")
            )
        title, first = (
            f"{method} on {context.names[str(scenario)]}",
            _shortened(failed["message"][0] or "", 160),
        )
        blocks.append(
            Details(title, inside, f"{failed.height:,} failed", "bad", first, unfolded=len(cells) == 1)
        )
    return blocks


def _skips(context: Context) -> list[Block]:
    skipped = skips(context.records)
    table = partial(_by_cell, context, "Skipped", columns={"fits": "Fits", "reason": "Reason"})
    first_of_each = pl.col("method").is_first_distinct()
    return (
        _folded("Skipped", skipped.height, bounded(context, skipped, table, first_of_each))
        if skipped.height
        else []
    )


def _notices(context: Context) -> list[Block]:
    found = notices(context.records)
    if found.is_empty():
        return []
    shown = found.head(MOST_TYPESET)
    rows = [
        [
            TableCell(_shortened(notice)),
            TableCell(listing(methods)),
            TableCell(
                context.names[scenarios[0]] if len(scenarios) == 1 else count(len(scenarios), "scenario")
            ),
            TableCell(f"{fits:,}"),
        ]
        for notice, fits, methods, scenarios in shown.rows()
    ]
    header = [TableCell(name) for name in ("Notice", "Methods", "Where", "Fits")]
    if len(context.scenarios) == 1:
        for row in (header, *rows):
            del row[2]
    frame = found.with_columns(pl.col("methods", "scenarios").list.join("; "))
    table = FormattedTable("Notices", header, rows, frame, "l" * (len(header) - 1) + "r")
    return _folded("Notices", found.height, [table.cut_to(MOST_NOTICES, found.height, "commonest")])


def _by_cell(
    context: Context, title: str, frame: pl.DataFrame, columns: dict[str, str], note: str = ""
) -> FormattedTable:
    rows = [
        [context.scenario_cell(row["scenario"]), context.method_cell(row["method"])]
        + [
            TableCell(f"{row[key]:,}" if isinstance(row[key], int) else _shortened(row[key] or ""))
            for key in columns
        ]
        for row in frame.iter_rows(named=True)
    ]
    header = [TableCell(name) for name in ("Scenario", "Method", *columns.values())]
    align = "ll" + "".join("r" if frame.schema[key].is_numeric() else "l" for key in columns)
    if len(context.scenarios) == 1:
        header, rows, align = header[1:], [row[1:] for row in rows], align[1:]
    return FormattedTable(title, header, rows, frame, align, note)


def _folded(title: str, rows: int, blocks: list[Block]) -> list[Block]:
    return blocks if rows <= MOST_ROWS_UNFOLDED else [Details(title, blocks, count(rows, "row"))]


def _shortened(message: str, most: int = LONGEST_MESSAGE) -> str:
    return message if len(message) <= most else message[:most] + "…"

"""Tables with a row for each scenario, cut short where a study has very many."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from workbench.report.context import Context
from workbench.report.page import Block, ExportOnly
from workbench.report.table import FormattedTable

MOST_ROWS = 60


def bounded(
    context: Context,
    rows: pl.DataFrame,
    table: Callable[[pl.DataFrame], FormattedTable],
    first: pl.Expr | None = None,
) -> list[Block]:
    """A table of all the rows; or of those for which ``first`` is largest, with the whole left to export."""
    if context.sample is context or rows.height <= MOST_ROWS:
        return [table(rows)]
    ordered = (
        rows if first is None else rows.sort(first, descending=True, nulls_last=True, maintain_order=True)
    )
    short = table(ordered.head(MOST_ROWS))
    which = "first" if first is None else "most notable"
    note = f"The {which} {MOST_ROWS} of {rows.height:,} rows; workbench export writes all. {short.note}"
    return [
        replace(short, note=note.strip()),
        ExportOnly(lambda: [replace(table(rows), title=f"All rows: {short.title}")]),
    ]

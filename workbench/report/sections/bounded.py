"""Tables with a row for each scenario, cut short where a study has very many."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from workbench.report.context import Context
from workbench.report.page import Block
from workbench.report.table import MOST_TYPESET, FormattedTable

MOST_ROWS = 60


def bounded(
    context: Context, rows: pl.DataFrame, table: Callable[[pl.DataFrame], FormattedTable], first: pl.Expr
) -> list[Block]:
    """A table of all the rows, or one that shows those for which ``first`` is largest."""
    if context.sample is context or rows.height <= MOST_ROWS:
        return [table(rows)]
    ordered = rows.sort(first, descending=True, nulls_last=True, maintain_order=True)
    whole = replace(table(ordered.head(MOST_TYPESET)), frame=ordered)
    return [whole.cut_to(MOST_ROWS, rows.height, "most notable")]

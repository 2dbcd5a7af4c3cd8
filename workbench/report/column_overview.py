"""The table of a file's columns: role, type, range or levels, and missing count."""

from collections.abc import Sequence

import polars as pl

from workbench.contracts.generator import ColumnSummary
from workbench.report.table import FormattedTable
from workbench.tables.overview import MOST_COLUMNS, MOST_SHOWN

NOTE = (
    "Check the ranges: coded categories count as numbers until --categorical names them, and so does a code "
    "for missing that lies among the other values, until --na does. The first level is the reference."
)


def column_overview(columns: Sequence[ColumnSummary]) -> list[FormattedTable]:
    """The table, or nothing if no columns are known."""
    if not columns:
        return []
    frame = pl.DataFrame(list(map(vars, columns)))
    if len(columns) > MOST_SHOWN:
        # The target must not be among those that are cut.
        frame = frame.sort(pl.col("role") == "predictor", maintain_order=True)
    labels = ["label"] if any(column.label for column in columns) else []
    shown = frame.select("name", *labels, "role", "type", "missing", "values")
    shown = shown.rename({"name": "column", "values": "range or levels"}).rename(str.capitalize)
    limit = f" Only {MOST_COLUMNS:,} columns are described." if len(columns) == MOST_COLUMNS else ""
    return [FormattedTable.from_frame(shown, "Columns", NOTE + limit, MOST_SHOWN)]


def overview_lines(columns: Sequence[ColumnSummary]) -> list[str]:
    """For a terminal: one line for each column, however long."""
    from rich.cells import cell_len, set_cell_size

    lines = []
    for table in column_overview(columns):
        rows = [[_printable(cell.text) for cell in row] for row in (table.header, *table.shown.rows)]
        widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
        lines += ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
        lines += [f"These are {table.cut.words(table.cut.shown)} columns."] if table.cut else []
    return lines


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)

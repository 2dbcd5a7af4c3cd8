"""The table of a file's columns: role, type, range or levels, and missing count."""

from collections.abc import Sequence
from dataclasses import asdict

import polars as pl

from workbench.contracts.generator import ColumnSummary
from workbench.report.table import FormattedTable
from workbench.tables.overview import MOST_COLUMNS

NOTE = (
    "Check the ranges: coded categories count as numbers until --categorical names them, and so does a code "
    "for missing that lies among the other values, until --na does. The first level is the reference."
)


def column_overview(columns: Sequence[ColumnSummary]) -> list[FormattedTable]:
    """The table, or nothing if no columns are known."""
    if not columns:
        return []
    frame = pl.DataFrame([asdict(column) for column in columns])
    labels = ["label"] if any(column.label for column in columns) else []
    shown = frame.select("name", *labels, "role", "type", "missing", "values")
    shown = shown.rename({"name": "column", "values": "range or levels"}).rename(str.capitalize)
    part = (
        f" At most {MOST_COLUMNS} columns are described, and plain numeric predictors are the first left out."
    )
    return [FormattedTable.from_frame(shown, "Columns", NOTE + part * (len(columns) == MOST_COLUMNS))]


def overview_lines(columns: Sequence[ColumnSummary]) -> list[str]:
    """For a terminal: one line for each column, however long."""
    from rich.cells import cell_len, set_cell_size

    lines = []
    for table in column_overview(columns):
        rows = [[_printable(cell.text) for cell in row] for row in (table.header, *table.rows)]
        widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
        lines += ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
    return lines


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)

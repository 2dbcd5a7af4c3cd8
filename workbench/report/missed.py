"""Marking, in every table and chart, the methods whose figures lack some replications."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from workbench.report.cells import TableCell
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.page import Block, Details, ExportOnly, Search, SideBySide, Switch
from workbench.report.table import FormattedTable
from workbench.report.text import FAILED, count, listing


class Missed:
    """Those of some scenarios; by default of all."""

    def __init__(self, context: Context, scenarios: Collection[str] | None = None) -> None:
        self._context, self._scenarios = context, list(scenarios or context.scenarios)
        self._cells = context.analysis.missed.filter(pl.col("scenario").is_in(self._scenarios))

    def among(self, shown: Iterable[str]) -> list[str]:
        return self._context.palette.among(set(shown) & set(self._cells["method"]))

    def footnote(self, methods: Sequence[str]) -> str:
        parts = []
        for method in methods:
            own = self._cells.filter(method=method)
            where = f" in {count(own.height, 'scenario')}" if len(self._scenarios) > 1 else ""
            tried = count(int(own["tried"].sum()), self._context.replication)
            parts.append(f"{method} missed {own['missed'].sum():,} of {tried}{where}")
        return f"{FAILED} {listing(parts)}."

    def blocks(self, blocks: Sequence[Block]) -> Sequence[Block]:
        return [self._block(block) for block in blocks] if self._cells.height else blocks

    def table(self, table: FormattedTable) -> FormattedTable:
        cells = [*table.header, *(cell for row in table.rows for cell in row)]
        methods = self.among(cell.text for cell in cells)
        # A table of metrics marks each figure, which says more.
        if not methods or any(FAILED in cell.flag for cell in cells):
            return table
        header, rows = _flagged(table.header, methods), [_flagged(row, methods) for row in table.rows]
        return replace(table, header=header, rows=rows, note=self._noted(table.note, methods))

    def _block(self, block: Block) -> Block:
        match block:
            case FormattedTable():
                return self.table(block)
            case Figure():
                return self._figure(block)
            case Search():
                if methods := self.among(cell.text for cell in block.columns):
                    columns = _flagged(block.columns, methods)
                    return replace(block, columns=columns, note=self._noted(block.note, methods))
            case Details() | SideBySide():
                return replace(block, blocks=self.blocks(block.blocks))
            case ExportOnly(tables):
                return ExportOnly(lambda: [self.table(table) for table in tables()])
            case Switch():
                panels = {key: self._within(block, key).blocks(own) for key, own in block.panels.items()}
                return replace(block, panels=panels)
        return block

    def _figure(self, figure: Figure) -> Figure:
        data: Any = figure.chart.data if figure.data is None else figure.data
        methods = self.among(data["method"] if "method" in getattr(data, "columns", ()) else ())
        if not methods:
            return figure
        if figure.data is not None and _has_panel_per_method(figure.data):
            mark = pl.when(pl.col("method").is_in(methods)).then(pl.lit(f" {FAILED}")).otherwise(pl.lit(""))
            figure = replace(figure, data=figure.data.with_columns(pl.col("heading") + mark))
        return replace(figure, note=self._noted(figure.note, methods), marked=tuple(methods))

    def _within(self, switch: Switch, key: str) -> "Missed":
        scenarios = [label for label, name in self._context.names.items() if name == key]
        return Missed(self._context, scenarios) if switch.label == "Scenario" else self

    def _noted(self, note: str, methods: Sequence[str]) -> str:
        return f"{note} {self.footnote(methods)}".strip()


def _flagged(cells: Sequence[TableCell], methods: Collection[str]) -> list[TableCell]:
    return [cell._replace(flag=FAILED + cell.flag) if cell.text in methods else cell for cell in cells]


def _has_panel_per_method(data: pl.DataFrame) -> bool:
    if "heading" not in data.columns:
        return False
    return data.n_unique(["heading", "method"]) == data["heading"].n_unique() == data["method"].n_unique()

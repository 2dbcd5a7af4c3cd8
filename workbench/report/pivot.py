"""Cells laid out with some of their keys down the side and the rest along the top."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

import polars as pl

from workbench.analysis.design import KIND
from workbench.analysis.scenarios import has_own_label, shown_values
from workbench.errors import UsageError
from workbench.report.cells import TableCell
from workbench.report.context import Context
from workbench.report.table import FormattedTable
from workbench.report.text import MISSING, listing

Key = tuple[str, ...]
"""A scenario's label, a method's, and then whatever else tells the cells apart."""


@dataclass(frozen=True)
class Dimension:
    name: str
    title: str
    cell: Callable[[Key], TableCell]
    prefix: str = ""
    """What stands before a value in a column's heading."""


def scenario_dimensions(
    context: Context, scenarios: Sequence[str], labels: Mapping[str, str], named: Sequence[str] = ()
) -> list[Dimension]:
    """Each setting that varies; or the scenario's name, if the user gave names and ``named`` is empty."""
    varying = context.design.varying(scenarios)
    settings = [context.design.settings[scenario] for scenario in scenarios]
    told_apart = len({tuple(map(own.get, varying)) for own in settings}) == len(scenarios)
    own_names = any(has_own_label(context.scenarios[scenario]) for scenario in scenarios)
    if "scenario" in named or not told_apart or (own_names and not named and len(scenarios) > 1):
        return [Dimension("scenario", "Scenario", lambda key: renamed(context.scenario_cell(key[0]), labels))]

    def setting(name: str) -> Dimension:
        values, title = shown_values(context.design, scenarios, name), labels.get(name, name)
        shown = {s: labels.get(f"{name}={value}", value) or MISSING for s, value in values.items()}
        return Dimension(
            name, title, lambda key: TableCell(shown[key[0]]), "" if name == KIND else f"{title}="
        )

    names = context.design.outermost_first(dict.fromkeys([*varying, *named]), scenarios)
    return [setting(name) for name in names]


def method_dimension(context: Context, labels: Mapping[str, str]) -> Dimension:
    return Dimension("method", "Method", lambda key: renamed(context.method_cell(key[1]), labels))


def renamed(cell: TableCell, labels: Mapping[str, str]) -> TableCell:
    return cell._replace(text=labels[cell.text]) if cell.text in labels else cell


def pivoted(
    title: str,
    cells: Mapping[Key, TableCell],
    down: Sequence[Dimension],
    across: Sequence[Dimension],
    frame: pl.DataFrame,
    note: str,
) -> FormattedTable:
    """Rows and columns come in the order of ``cells``, with equal outer labels brought together."""
    placed = {
        (tuple(d.cell(key) for d in down), tuple(d.cell(key) for d in across)): cell
        for key, cell in cells.items()
    }
    if len(placed) < len(cells):
        raise UsageError(
            f"{listing([d.name for d in (*down, *across)], 9)} do not tell the table's cells apart"
        )
    sides, tops = (_nested([pair[k] for pair in placed]) for k in (0, 1))
    rows = []
    for above, side in zip([(), *sides], sides, strict=False):
        same = sum(takewhile(bool, map(eq, above, side)))
        labels = [cell._replace(repeated=True) if j < same else cell for j, cell in enumerate(side)]
        rows.append([*labels, *(placed.get((side, top), TableCell("")) for top in tops)])
    header, spans = [TableCell(d.title) for d in down], [""] * len(down)
    for top in tops:
        *outer, inner = [
            cell._replace(text=d.prefix + cell.text) for d, cell in zip(across, top, strict=True)
        ]
        header.append(inner)
        spans.append(", ".join(cell.text for cell in outer))
    return FormattedTable(
        title, header, rows, frame, "l" * len(down) + "r" * len(tops), note, spans if any(spans) else ()
    )


def _nested(keys: Sequence[tuple[TableCell, ...]]) -> list[tuple[TableCell, ...]]:
    first: dict[tuple[TableCell, ...], int] = {}
    for place, key in enumerate(keys):
        for depth in range(len(key)):
            first.setdefault(key[: depth + 1], place)
    return sorted(dict.fromkeys(keys), key=lambda key: [first[key[: depth + 1]] for depth in range(len(key))])

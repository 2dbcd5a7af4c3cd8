"""The layout of small multiples, and what an author may choose about a chart."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import altair as alt
import polars as pl

from workbench.analysis.scenarios import descriptions, shown_values
from workbench.errors import UsageError
from workbench.report.charts.common import (
    CHARACTER_WIDTH,
    LOG_RATIO,
    PAGE_WIDTH,
    Spacing,
    layered,
    spacing_for,
)
from workbench.report.context import Context
from workbench.report.figure import DATASET
from workbench.report.text import listing

PRINT_SCALE = 0.7
"""The size of type in print, in points, over that on a screen, in pixels."""
LONGEST_HEADING = 260


@dataclass(frozen=True)
class Options:
    """The arguments of ``Results.chart`` that concern its look."""

    facet: tuple[str | None, str | None] | None = None
    """The settings of the rows and of the columns."""
    log: str | None = ""
    """The axes that are logarithmic. With None, those whose values span a large ratio."""
    shared: bool = True
    reference: float | None = None
    width: float | None = None
    """In points, for print."""
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def for_print(self) -> bool:
        return self.width is not None

    def say(self, name: str, default: str | None = None) -> str:
        return self.labels.get(name, default or name)

    def spacing(
        self,
        axis: str,
        data: pl.DataFrame,
        column: str,
        within: str | None = None,
        log_from: float = LOG_RATIO,
    ) -> Spacing:
        if self.log is None:
            return spacing_for(data, column, within, log_from)
        if axis not in self.log:
            return "linear"
        if (data[column] <= 0).any():
            raise UsageError(f"the {axis} axis cannot be logarithmic: it has values of 0 or less")
        return "decades" if spacing_for(data, column, None, log_from) == "decades" else "log"


REPORT = Options(log=None, shared=False)


@dataclass(frozen=True)
class Panels:
    """Sizes are in pixels."""

    fields: tuple[str, ...]
    """The data's columns that hold headings: "heading" for panels that wrap, or "row" and "column"."""
    columns: int
    width: int
    gap: int
    margin: int
    narrowest: int
    independent: tuple[str, ...]
    for_print: bool

    @property
    def height(self) -> int:
        """For two axes of numbers."""
        if self.for_print:
            return min(190, max(85, round(0.72 * self.width)))
        return 210 if self.fields else 300

    def titles(self, x: str, y: str) -> tuple[Any, Any]:
        """Axis titles, in several lines if they are longer than a panel."""
        room = ((x, self.width + self.gap), (y, self.height + 10))
        across, up = (
            textwrap.wrap(title, self.characters(1.1 * pixels), break_long_words=False)
            for title, pixels in room
        )
        return across if len(across) > 1 else x, up if len(up) > 1 else y

    def characters(self, pixels: float) -> int:
        return int(pixels / (CHARACTER_WIDTH * (PRINT_SCALE if self.for_print else 1)))

    def draw(self, *layers: alt.Chart, height: int | alt.Step) -> alt.LayerChart | alt.FacetChart:
        # The page's script reads these to fit the chart to a narrow window.
        sizes = {"margin": self.margin, "gap": self.gap, "narrowest": self.narrowest}
        if not self.fields:
            return layered(layers, width=self.width, height=height, usermeta=sizes)
        common: dict[str, Any] = {"data": alt.NamedData(DATASET), "usermeta": sizes}
        lines = "slice(split(datum.value, '\\n'), 1)"
        above = alt.Header(title=None, labelExpr=lines, labelAnchor="start", labelPadding=2)
        beside = alt.Header(
            title=None, labelExpr=lines, labelOrient="right", labelAlign="center", labelPadding=4
        )
        if self.fields == ("heading",):
            common |= {"facet": alt.Facet("heading:O", header=above), "columns": self.columns}
        else:
            column = alt.Column("column:O", header=above) if "column" in self.fields else alt.Undefined
            common["facet"] = alt.FacetMapping(row=alt.Row("row:O", header=beside), column=column)
        panels = alt.FacetChart(
            spec=alt.LayerChart(width=self.width, height=height),
            resolve=alt.Resolve(scale=dict.fromkeys(self.independent, "independent")),
            **common,
        )
        # As in ``layered``.
        panels.spec.layer = list(layers)
        return panels


def lay_out(
    data: pl.DataFrame,
    titles: Iterable[str],
    *,
    widest: int = 560,
    narrowest: int = 230,
    margin: int = 60,
    independent: tuple[str, ...] = (),
    titled: bool = False,
    grid: Sequence[str] = (),
    print_width: float | None = None,
) -> tuple[pl.DataFrame, Panels]:
    """A panel for each value of the data's ``panel`` column, in the order of ``titles``.

    A single panel has no heading unless ``titled``. Otherwise the data gain a ``heading`` column. With a
    ``grid``, the data have instead the columns that it names, "row" and perhaps "column", in order.
    """
    present = set(data["panel"].unique())
    titles = [title for title in titles if title in present]
    gap = 62 if "y" in independent else 24
    if print_width is not None:
        gap, margin, narrowest = round(gap / 2), round(margin * PRINT_SCALE), round(narrowest * 0.37)
    room = int(print_width or PAGE_WIDTH) - margin + gap
    count = max(1, len(titles))
    columns = math.ceil(count / math.ceil(count / max(1, room // (narrowest + gap))))
    if grid:
        columns = data["column"].n_unique() if "column" in grid else 1
    width = max(40, min(widest, room // columns - gap - 4))
    fields = tuple(grid) or (("heading",) if count > 1 or titled else ())
    panels = Panels(fields, columns, width, gap, margin, narrowest, independent, print_width is not None)
    characters = panels.characters(min(width, LONGEST_HEADING))
    if grid:
        return data.with_columns(
            _headings(
                name,
                data[name].unique(maintain_order=True).to_list(),
                characters if name == "column" else panels.characters(1.2 * panels.height),
            )
            for name in grid
        ), panels
    return (data.with_columns(heading=_headings("panel", titles, characters)) if fields else data), panels


def _headings(column: str, titles: Sequence[str], characters: int) -> pl.Expr:
    """Each title as its number, which orders the panels, and then its lines."""
    # Vega does not wrap text, and shifts a panel whose title has fewer lines than its neighbours'.
    wrapped = [textwrap.wrap(title, characters, break_long_words=False) or [""] for title in titles]
    tallest = max(map(len, wrapped), default=1)
    headings = [
        "\n".join([f"{number:04}", *[" "] * (tallest - len(lines)), *lines])
        for number, lines in enumerate(wrapped)
    ]
    return pl.col(column).replace_strict(titles, headings, return_dtype=pl.String)


def by_scenario(
    context: Context,
    data: pl.DataFrame,
    options: Options,
    *,
    along: Sequence[str] = (),
    free: tuple[str, ...] = (),
    **sizes: int,
) -> tuple[pl.DataFrame, Panels]:
    """A panel for each scenario, or for each ``line`` of them if the data have that column.

    ``along`` are the settings that change within a panel, and ``free`` the axes that need not be shared.
    """
    key = "line" if "line" in data.columns else "scenario"
    present = set(data[key])
    labels = [label for label in context.scenarios if label in present]
    titles = {label: options.say(label, context.names[label]) for label in labels}
    if key == "line":
        titles = descriptions(context.design, labels, along, options.labels, "\xa0=\xa0")
    grid: dict[str, dict[str, str]] = {}
    if options.facet:
        named = zip(("row", "column"), options.facet, strict=True)
        grid = {side: _facet_titles(context, labels, name, options) for side, name in named if name}
        titles = {label: ", ".join(side[label] for side in grid.values()) for label in labels}
        _refuse_shared_panels(context, titles, [*along, *filter(None, options.facet)])
    data = data.with_columns(
        panel=pl.col(key).replace_strict(titles),
        **{side: pl.col(key).replace_strict(names) for side, names in grid.items()},
    )
    return lay_out(
        data,
        dict.fromkeys(titles.values()),
        independent=() if options.shared else free,
        titled=bool(grid),
        grid=list(grid) if "row" in grid else (),
        print_width=options.width,
        **sizes,
    )


def _facet_titles(context: Context, labels: Sequence[str], name: str, options: Options) -> dict[str, str]:
    values = shown_values(context.design, labels, name)
    return {
        label: options.say(f"{name}={value}", f"{options.say(name)}\xa0=\xa0{value or 'None'}")
        for label, value in values.items()
    }


def _refuse_shared_panels(context: Context, titles: Mapping[str, str], used: Sequence[str]) -> None:
    for title in dict.fromkeys(titles.values()):
        if len(together := [label for label, own in titles.items() if own == title]) > 1:
            others = [name for name in context.design.varying(together) if name not in used]
            raise UsageError(
                f"the panel {title.replace(chr(160), '')} would mix scenarios that differ in "
                f"{listing(others) or 'their labels'}. Name that in facet=, or pick one value with where="
            )

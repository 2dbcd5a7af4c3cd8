"""One offline HTML page: sections of text, tables and charts. Every string given to it stays text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from workbench.report.figure import Figure
from workbench.report.files import write_text
from workbench.report.place import Place
from workbench.report.table import FormattedTable, TableCell
from workbench.report.templates import NO_CHARTS, environment, section_html, vega_bundle
from workbench.report.text import slug

Tone = Literal["good", "bad", "open"]


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "lead", "heading", "note", "warning"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class CodeBlock:
    """Preformatted text with a button that copies it."""

    text: str


@dataclass(frozen=True)
class Details:
    """Blocks folded away behind a line of text, which may carry a verdict as a badge."""

    summary: str
    blocks: Sequence["Block"]
    badge: str = ""
    tone: Tone = "open"
    aside: str = ""
    unfolded: bool = False
    printed: bool = False
    """It is unfolded on paper."""


@dataclass(frozen=True)
class Switch:
    """Shows one panel at a time. Switches with the same label move together."""

    label: str
    panels: Mapping[str, Sequence["Block"]]
    print_all: bool = False
    """Otherwise only the panel on show is printed."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What to show for a panel's key, if not the key itself."""
    falls_back: bool = False
    """If the reader has chosen a panel that it lacks, it shows its first. Otherwise it says so."""
    note: str = ""

    @property
    def options(self) -> dict[str, str]:
        return {key: self.names.get(key, key) for key in self.panels}


@dataclass(frozen=True)
class Choice:
    """Sets the parameter that is named ``label`` in every chart that has one."""

    label: str
    options: Mapping[str, str]
    """Values, and what to show for them."""


@dataclass(frozen=True)
class Terms:
    """The columns of the variables in a ``Search``."""

    names: Sequence[str] = ()
    variables: Sequence[int] = ()
    """For each, the place of its variable among the search's names."""
    figures: Mapping[str, Mapping[str, Sequence[float | None]]] = field(default_factory=dict)
    """By kind and then by method, a figure for each."""


@dataclass(frozen=True)
class Search:
    """A table of shares that is too long to show. The reader searches and sorts it."""

    title: str
    names: Sequence[str]
    columns: Sequence[TableCell]
    counts: Sequence[Sequence[int]]
    """For each column, a count for each name."""
    totals: Sequence[int]
    terms: Terms
    note: str = ""


@dataclass(frozen=True)
class ExportOnly:
    """Tables that are not in the page. They are made only when files are exported."""

    tables: Callable[[], Sequence[FormattedTable]]


@dataclass(frozen=True, eq=False)
class Tabular:
    """A polars frame as a table of a section, with a caption.

    Args:
        title: the caption, from which exported files get their names.
        frame: all its rows, which its CSV has too.
        note: small print under it, and in its LaTeX.
        shown: about how many rows the page shows. It says if there are more.

    Example:
        >>> wb.Tabular("Every summary", results.summary(), "Means of all replications.", shown=30)
    """

    title: str
    frame: pl.DataFrame
    note: str = ""
    shown: int = 200


@dataclass(frozen=True)
class SideBySide:
    """Narrow blocks of a section next to one another, where the window is wide enough.

    Args:
        blocks: anything that a section may return.

    Example:
        >>> wb.SideBySide([results.chart("rpe"), results.chart("model_size")])
    """

    blocks: Sequence[Any]


Block = (
    SideBySide
    | Text
    | Bullets
    | CodeBlock
    | Details
    | Switch
    | Choice
    | Search
    | ExportOnly
    | FormattedTable
    | Figure
)


def switch(label: str, panels: Mapping[str, Sequence[Block]], **settings: Any) -> list[Block]:
    """A switch between the panels that are not empty, or just the blocks if there is only one panel."""
    filled = {name: blocks for name, blocks in panels.items() if blocks}
    if len(panels) > 1 and filled:
        return [Switch(label, filled, **settings)]
    return [block for blocks in filled.values() for block in blocks]


@dataclass(frozen=True)
class PageSection:
    """An entry in the contents list. One without blocks is left out."""

    title: str
    blocks: Sequence[Block]
    place: Place = field(default_factory=Place)

    @cached_property
    def html(self) -> str:
        return section_html(self.blocks, self.place)

    def tables_and_figures(self) -> Iterator[tuple[Place, FormattedTable | Figure]]:
        return _tables_and_figures(self.blocks, self.place)


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[PageSection]
    facts: Sequence[str] = ()
    """Short phrases under the title."""
    description: str = ""
    methods: Mapping[str, str] = field(default_factory=dict)
    """The colours of those that the reader may highlight or hide, by label."""

    def html(self) -> str:
        by_anchor: dict[str, PageSection] = {}
        for section in self.sections:
            if section.blocks:
                anchor = slug(section.title)
                by_anchor[f"{anchor}--{len(by_anchor)}" if anchor in by_anchor else anchor] = section
        template = environment().get_template("page.html")
        return template.render(page=self, sections=by_anchor, vega=vega_bundle(), no_charts=NO_CHARTS)

    def write(self, path: str | Path) -> Path:
        return write_text(path, self.html())


def _tables_and_figures(
    blocks: Sequence[Block], place: Place
) -> Iterator[tuple[Place, FormattedTable | Figure]]:
    for block in blocks:
        if isinstance(block, FormattedTable | Figure):
            yield place, block
        elif isinstance(block, ExportOnly):
            yield from _tables_and_figures(block.tables(), place)
        elif isinstance(block, Details | SideBySide):
            yield from _tables_and_figures(block.blocks, place)
        elif isinstance(block, Switch):
            for key, name in block.options.items():
                yield from _tables_and_figures(block.panels[key], place.inside(block.label, key, name))

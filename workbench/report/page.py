"""One offline HTML page: sections of text, tables and charts. Every string given to it stays text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from workbench.report.chart import Chart
from workbench.report.files import write_text
from workbench.report.table import Table
from workbench.report.templates import environment, vega_bundle

Tone = Literal["good", "bad", "open"]


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "lead", "heading", "note", "warning"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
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


@dataclass(frozen=True)
class Switch:
    """Shows one panel at a time. Switches with the same label move together."""

    label: str
    panels: Mapping[str, Sequence["Block"]]
    print_all: bool = False
    """Otherwise only the panel on show is printed."""


@dataclass(frozen=True)
class Row:
    """Narrow charts side by side, where there is room."""

    blocks: Sequence["Block"]


Block = Row | Text | Bullets | Code | Details | Switch | Table | Chart


def switch(label: str, panels: Mapping[str, Sequence[Block]], *, print_all: bool = False) -> list[Block]:
    """A switch between the panels that are not empty, or just the blocks if there was never a choice."""
    filled = {name: blocks for name, blocks in panels.items() if blocks}
    if len(panels) > 1 and filled:
        return [Switch(label, filled, print_all)]
    return [block for blocks in filled.values() for block in blocks]


@dataclass(frozen=True)
class Section:
    """An entry in the contents list. One without blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    facts: Sequence[str] = ()
    """Short phrases under the title."""
    description: str = ""

    def html(self) -> str:
        sections = [section for section in self.sections if section.blocks]
        template = environment().get_template("page.html")
        return template.render(page=self, sections=sections, vega=vega_bundle())

    def write(self, path: str | Path) -> Path:
        return write_text(path, self.html())

    def exhibits(self) -> Iterator[tuple[tuple[str, ...], Table | Chart]]:
        """Every table and chart, with the names of the panels that it sits in."""
        for section in self.sections:
            yield from _exhibits(section.blocks, ())


def _exhibits(
    blocks: Sequence[Block], within: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Table | Chart]]:
    for block in blocks:
        if isinstance(block, Table | Chart):
            yield within, block
        elif isinstance(block, Details | Row):
            yield from _exhibits(block.blocks, within)
        elif isinstance(block, Switch):
            for name, panel in block.panels.items():
                yield from _exhibits(panel, (*within, name))

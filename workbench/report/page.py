"""One offline HTML page: sections of text, tables and charts. Every string given to it stays text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from workbench.report.figure import Figure
from workbench.report.files import write_text
from workbench.report.table import FormattedTable
from workbench.report.templates import environment, section_html, vega_bundle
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


@dataclass(frozen=True)
class Switch:
    """Shows one panel at a time. Switches with the same label move together."""

    label: str
    panels: Mapping[str, Sequence["Block"]]
    print_all: bool = False
    """Otherwise only the panel on show is printed."""


@dataclass(frozen=True)
class SideBySide:
    """Narrow blocks of a section next to one another, where the window is wide enough.

    Args:
        blocks: anything that a section may return.

    Example:
        >>> wb.SideBySide([results.chart("rpe"), results.chart("model_size")])
    """

    blocks: Sequence[Any]


Block = SideBySide | Text | Bullets | CodeBlock | Details | Switch | FormattedTable | Figure


def switch(label: str, panels: Mapping[str, Sequence[Block]], *, print_all: bool = False) -> list[Block]:
    """A switch between the panels that are not empty, or just the blocks if there is only one panel."""
    filled = {name: blocks for name, blocks in panels.items() if blocks}
    if len(panels) > 1 and filled:
        return [Switch(label, filled, print_all)]
    return [block for blocks in filled.values() for block in blocks]


@dataclass(frozen=True)
class PageSection:
    """An entry in the contents list. One without blocks is left out."""

    title: str
    blocks: Sequence[Block]

    @cached_property
    def html(self) -> str:
        return section_html(self.blocks)

    def tables_and_figures(self) -> Iterator[tuple[tuple[str, ...], FormattedTable | Figure]]:
        """Each with the names of the switch panels that it is in."""
        return _tables_and_figures(self.blocks, ())


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[PageSection]
    facts: Sequence[str] = ()
    """Short phrases under the title."""
    description: str = ""

    def html(self) -> str:
        by_anchor: dict[str, PageSection] = {}
        for section in self.sections:
            if section.blocks:
                anchor = slug(section.title)
                by_anchor[f"{anchor}--{len(by_anchor)}" if anchor in by_anchor else anchor] = section
        template = environment().get_template("page.html")
        return template.render(page=self, sections=by_anchor, vega=vega_bundle())

    def write(self, path: str | Path) -> Path:
        return write_text(path, self.html())


def _tables_and_figures(
    blocks: Sequence[Block], within: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], FormattedTable | Figure]]:
    for block in blocks:
        if isinstance(block, FormattedTable | Figure):
            yield within, block
        elif isinstance(block, Details | SideBySide):
            yield from _tables_and_figures(block.blocks, within)
        elif isinstance(block, Switch):
            for name, panel in block.panels.items():
                yield from _tables_and_figures(panel, (*within, name))

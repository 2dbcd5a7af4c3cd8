"""The sections that plugins offer. One that fails is replaced by a warning, and harms nothing else."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace

import altair as alt
import polars as pl

from workbench import specs
from workbench.contracts.section import Section
from workbench.errors import ContractError
from workbench.registry.catalog import catalog
from workbench.report.figure import Figure, unvalidated
from workbench.report.page import Block, PageSection, SideBySide, Switch, Tabular, Text
from workbench.report.place import Place
from workbench.report.table import FormattedTable
from workbench.system.terminal import say


def plugin_sections(results: object, place: Place) -> Iterator[tuple[int, PageSection]]:
    """Each installed section with its position, in order of name."""
    for name, offer in sorted(catalog().of_kind("section").items()):
        offered = offer.item
        try:
            # Standard output is for results.
            with redirect_stdout(sys.stderr), unvalidated():
                section = page_section(specs.one("section", name), results, place)
        except (Exception, SystemExit) as error:
            message = (
                f"The section {name!r} of {offer.plugin.title} failed, and is left out: "
                f"{type(error).__name__}: {error}"
            )
            say(f"notice: {message}")
            title = offered.title if isinstance(offered.title, str) and offered.title else name
            section = PageSection(title, [Text(message, "warning")])
        yield offered.position if isinstance(offered.position, int) else Section.position, section


def page_section(section: Section, results: object, place: Place | None = None) -> PageSection:
    """Raises whatever would go wrong in writing it."""
    if not isinstance(section.title, str) or not section.title:
        raise ContractError(f"its title must be text, not {section.title!r}")
    if not isinstance(section.position, int):
        raise ContractError(f"its position must be a whole number, not {section.position!r}")
    built = PageSection(section.title, _blocks(section.blocks(results), section.title), place or Place())
    _ = built.html
    return built


def _blocks(given: object, title: str) -> list[Block]:
    if not isinstance(given, list | tuple):
        raise ContractError(f"blocks must be in a list, but it gave {type(given).__name__}")
    return [_block(block, title) for block in given]


def _block(block: object, title: str) -> Block:
    match block:
        case str():
            return Text(block)
        case pl.DataFrame():
            return _table(Tabular(title, block))
        case Tabular(frame=pl.DataFrame()):
            return _table(block)
        case FormattedTable() | Figure(chart=alt.TopLevelMixin(), data=pl.DataFrame() | None):
            return block
        case SideBySide():
            return SideBySide(_blocks(block.blocks, title))
        case Switch():
            return replace(
                block, panels={name: _blocks(panel, title) for name, panel in block.panels.items()}
            )
        case Figure():
            raise ContractError(
                "wb.Figure takes a title, an Altair chart, a note, and a polars frame as data"
            )
    if alt.typing.is_chart_type(block):
        return Figure(title, block)
    raise ContractError(f"a block is text, a polars frame or an Altair chart, not {type(block).__name__}")


def _table(given: Tabular) -> FormattedTable:
    # CSV has no lists.
    frame = given.frame.with_columns(
        pl.Series(
            column.name, [None if value is None else str(value) for value in column.to_list()], pl.String
        )
        for column in given.frame
        if column.dtype.is_nested()
    )
    return FormattedTable.from_frame(frame, given.title, given.note, given.shown)

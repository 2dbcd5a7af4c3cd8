"""A source's cells, with where they came from and what their columns are called."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.arrays import BoolArray, IntArray
from workbench.errors import UsageError, suggest
from workbench.tables.cells import Cells
from workbench.tables.wording import places, quoted

HEADER_SEARCH = 100
"""The column names must be within this many rows of the top, unless --header gives their line."""
SAMPLE_COLUMNS = 300

TEXT, NO_NUMBER, MISSING_MARK, BLANK = range(4)
"""How surely a word means "missing": not at all; only among numbers, as "-"; usually, as "NA"; always."""


@dataclass(slots=True)
class Column:
    """What is known of a column besides its name and cells."""

    unnamed: bool = False
    repeated: bool = False
    """The source gave its name to several columns."""
    categorical: bool = False
    """The source itself says so."""
    order: tuple[str, ...] = ()
    """Its levels, if the source puts them in order."""
    label: str = ""
    worded: bool = False
    """Some cell is neither a plain number nor blank."""
    decimal_comma: bool = False
    # No frame has these, and a frame's digest, on which its splits depend, covers the repr.
    labels: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The source's value labels, by the text of their codes."""
    na: tuple[float, ...] = field(default=(), repr=False)
    """The codes whose labels mean "missing"."""
    dates: bool = field(default=False, repr=False)
    """The source says so. A cell that is still a number is out of range."""


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str
    cells: Cells
    lines: IntArray
    """Where each row is in the source, counting from 1."""
    unit: str = "line"
    names: list[str] = field(default_factory=list)
    """Empty while the names are still among the cells."""
    columns: list[Column] = field(default_factory=list)
    separator: str | None = None
    widths: IntArray | None = None
    """How many cells each line of a text file had."""
    notes: tuple[str, ...] = ()
    absence: NDArray[np.int8] = field(default_factory=lambda: np.zeros(0, dtype=np.int8))
    units: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, dtype=object))
    """For each of the cells' words, once they are parsed: the grade from TEXT to BLANK, and the unit."""
    joined: Sheet | None = field(default=None, repr=False)
    """The matching rows of a second file, whose columns are the last ones here."""
    questions: list[str] = field(default_factory=list)
    """Shared by all the sheets of one reading."""

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: IntArray | BoolArray | slice) -> Sheet:
        joined = None if self.joined is None else self.joined.take(rows)
        widths = None if self.widths is None else self.widths[rows]
        return replace(self, cells=self.cells[rows], lines=self.lines[rows], widths=widths, joined=joined)

    def skipping(self, rows: BoolArray, what: str) -> Sheet:
        if not rows.any():
            return self
        return self.take(~rows).noting(
            f"Skipped {places(self.unit, self.lines[rows])} of {self.source}: {what}."
        )

    def noting(self, *notes: str) -> Sheet:
        return replace(self, notes=(*self.notes, *notes))

    def ask(self, question: str) -> None:
        self.questions.append(question)

    def text(self, column: int) -> pl.Series:
        text, about = self.cells[:, column].text(), self.columns[column]
        return text.replace(about.labels) if about.categorical and about.labels else text

    def row(self, row: int) -> list[str]:
        return self.cells[row].text().to_list()

    def absent(self, column: int | IntArray | slice, grade: int = NO_NUMBER) -> BoolArray:
        """The cells that have no number, and whose text means "missing" at least as surely as ``grade``."""
        cells = self.cells[:, column]
        return np.isnan(cells.values) & (self.absence[cells.at] >= grade)

    def non_numeric(self, column: int | slice) -> BoolArray:
        """The cells that are neither numbers nor missing."""
        cells = self.cells[:, column]
        other: BoolArray = np.isnan(cells.values) & (self.absence[cells.at] == TEXT)
        return other

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def cell(self, row: int, column: int) -> str:
        """The start of a message about one cell."""
        own = self
        if self.joined is not None and column >= len(self.names) - len(self.joined.names):
            own = self.joined
        text = self.cells[row, column].text().item()
        content = quoted(text) if text else "no value"
        return f"{own.source}, {own.place(row)}: column {quoted(self.names[column])} has {content}"

    @cached_property
    def _exact_names(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    @cached_property
    def _loose_names(self) -> dict[str, int | None]:
        columns: dict[str, int | None] = {}
        for column, name in enumerate(self.names):
            key = name_key(name)
            columns[key] = None if key in columns else column
        return columns

    def look_up(self, name: str) -> int | None:
        """The column of that name, or else the only one that differs just in case, width or spacing."""
        column = self._exact_names.get(name)
        return self._loose_names.get(name_key(name)) if column is None else column

    def positions(self, names: Iterable[str | None]) -> list[int]:
        """The columns of those names that the sheet has."""
        found = (self.look_up(name) for name in names if name is not None)
        return [column for column in found if column is not None]

    def find(self, name: str, option: str, *, unique: bool = True) -> int:
        """The column of that name, or an error. With ``unique``, a name that several share is an error."""
        column = self.look_up(name)
        if column is None:
            hint = suggest(name, self.names)
            if pl.Series(self.names).cast(pl.Float64, strict=False).is_not_null().mean() > 0.5:  # type: ignore[operator]
                hint += " These look like data: the file needs a first line of column names."
            elif len(self.names) == 1:
                hint += " If it has more than one column, give --separator."
            elif name_key(name) in map(name_key, self.text(0).head(100_000)):
                hint += " A row has that name: if the variables are rows, give --transpose."
            hint += "".join(f" {note}" for note in self.notes if "--encoding" in note or "--sheet" in note)
            raise UsageError(f"{self.source} has no column {quoted(name)} ({option}). {hint}")
        if self.columns[column].repeated and unique:
            raise UsageError(f"{self.source} has several columns named {quoted(name)} ({option}): rename one")
        return column


def name_key(name: str) -> str:
    """A name normalised for matching: without differences of case, character width or spacing."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())

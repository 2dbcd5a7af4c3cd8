"""A rectangle of cells, as text and as plain numbers.

All cells are kept in one flat ``CellStore``, and a table is a matrix of positions in it. So each step takes
time in proportion to the number of cells, whatever the table's shape, and transposing copies no text.
"""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.checks import LARGEST
from workbench.contracts.errors import UsageError, suggest
from workbench.tables.wording import quoted

Positions = NDArray[np.uint32]
BLANK = 0
"""The position of every empty cell."""
HEADER_SEARCH = 100
"""The column names must be within this many rows of the top, unless --header gives their line."""
SAMPLE_COLUMNS = 300
PADDING = " \t\r\n\x00\u00a0\u2007\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True, eq=False)
class CellStore:
    text: pl.Series
    plain: FloatArray
    """The value of text such as ``-1.5e3``; NaN for all else, and for a number too large to square."""
    exact: BoolArray
    """Stored as a number, so that its point is a decimal point whatever the rest of the file says."""

    @staticmethod
    def of(text: pl.Series, exact: BoolArray | bool = False) -> tuple[CellStore, Positions]:
        """A store of these cells, and the position of each in it."""
        text = pl.concat([pl.Series([""]), text.alias("").str.strip_chars(PADDING).fill_null("")]).rechunk()
        plain = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
        plain[np.abs(plain) > LARGEST] = np.nan
        positions = np.arange(len(text), dtype=np.uint32) * (text != "").to_numpy()
        return CellStore(text, plain, np.append(False, np.broadcast_to(exact, len(text) - 1))), positions[1:]

    def extended(self, other: CellStore, positions: Positions) -> tuple[CellStore, Positions]:
        """One store with the cells of both, and the other's ``positions`` within it."""
        text = pl.concat([self.text, other.text]).rechunk()
        store = CellStore(text, np.append(self.plain, other.plain), np.append(self.exact, other.exact))
        return store, np.where(positions == BLANK, positions, positions + np.uint32(len(self.plain)))

    def words(self, positions: Positions) -> list[str]:
        words: list[str] = self.text.gather(positions).to_list()
        return words


@dataclass(frozen=True, eq=False)
class Cells:
    """A source's cells, before the header is separated from the data."""

    source: str
    store: CellStore
    at: Positions
    lines: IntArray
    """Where each row is in the source, counting from 1."""
    unit: str = "line"
    widths: IntArray | None = None
    """How many cells each line of a text file had."""
    names: list[str] | None = None
    """The column names of a source that keeps them apart from its cells."""
    categories: frozenset[str] = frozenset()
    """Columns that the source itself declares categorical."""
    point_is_ambiguous: bool = False
    """Set for semicolon-separated files, in which the point of 1.234 may be a thousands separator."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Sheet:
    """Rows of data under unique column names."""

    source: str
    store: CellStore
    at: Positions
    lines: IntArray
    unit: str
    names: list[str]
    unnamed: frozenset[str] = frozenset()
    repeated: frozenset[str] = frozenset()
    """Names that the source gave to several columns."""
    categories: frozenset[str] = frozenset()
    point_is_ambiguous: bool = False
    notes: tuple[str, ...] = ()
    joined: Sheet | None = field(default=None, repr=False)
    """The matching rows of a second file, whose columns are the last ones here."""

    def take(self, rows: IntArray | BoolArray) -> Sheet:
        joined = None if self.joined is None else self.joined.take(rows)
        return replace(self, at=self.at[rows], lines=self.lines[rows], joined=joined)

    def noting(self, *notes: str) -> Sheet:
        return replace(self, notes=(*self.notes, *notes))

    def text(self, column: int) -> pl.Series:
        return self.store.text.gather(self.at[:, column])

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def cell(self, row: int, column: int) -> str:
        """The start of a message about one cell."""
        own = self
        if self.joined is not None and column >= len(self.names) - len(self.joined.names):
            own = self.joined
        text = self.store.text[int(self.at[row, column])]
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
        if self.names[column] in self.repeated and unique:
            raise UsageError(f"{self.source} has several columns named {quoted(name)} ({option}): rename one")
        return column


def name_key(name: str) -> str:
    """A name normalised for matching: without differences of case, character width or spacing."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())

"""A rectangle of cells, each with a number, a text, or both.

The numbers are one matrix, and the texts a matrix of positions in one list. So each step takes time in
proportion to the number of cells, whatever the table's shape, and stored numbers never become text.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.arrays import BoolArray, FloatArray
from workbench.inputs.checks import LARGEST

Positions = NDArray[np.uint32]
PADDING = " \t\r\n\x00\x1a\u00a0\u2007\u200b\u202f\u3000\ufeff"
LARGEST_EXACT = 1e15
"""A larger whole number may have more digits than a float holds."""
CELLS_PER_BATCH = 500_000


@dataclass(frozen=True, eq=False)
class Cells:
    words: pl.Series
    at: Positions
    """Each cell's text in ``words``. The first is empty: such a cell is blank, or was stored as a number."""
    values: FloatArray
    """NaN where a cell is not a number."""

    @staticmethod
    def of(text: pl.Series) -> Cells:
        """A flat array of cells. Text that is not a plain number, such as ``-1.5e3``, is listed only once."""
        text = text.alias("").str.strip_chars(PADDING).fill_null("")
        values = _plain(text)
        other = np.isnan(values)
        distinct = pl.concat([pl.Series([""]), text.filter(other)]).unique(maintain_order=True)
        at = np.cumsum(~other, dtype=np.uint32) + np.uint32(len(distinct) - 1)
        at[other] = text.filter(other).replace_strict(distinct, pl.int_range(len(distinct), eager=True))
        return Cells(pl.concat([distinct, text.filter(~other)]).rechunk(), at, values)

    @staticmethod
    def from_frames(frames: Iterable[pl.DataFrame], most_rows: int, numeric: BoolArray) -> Cells:
        """The rows of frames that hold numbers and text.

        Numbers in ``numeric`` columns keep their text only in the first frame, where they may be names.
        """
        values = np.empty((most_rows, len(numeric)))
        texts, places, end = [pl.Series(dtype=pl.String)], [np.zeros(0, dtype=np.intp)], 0
        for frame in frames:
            start, end = end, end + frame.height
            block, typed = values[start:end], np.array([dtype.is_numeric() for dtype in frame.dtypes])
            if typed.any():
                block[:, slice(None) if typed.all() else typed] = frame[:, typed.tolist()].to_numpy()
            block[:, ~typed] = np.nan
            largest = max(
                np.fmax.reduce(block, axis=None, initial=0), -np.fmin.reduce(block, axis=None, initial=0)
            )
            large = largest >= LARGEST_EXACT and (np.abs(block) >= LARGEST_EXACT).any(axis=0)
            columns = np.flatnonzero(~typed | large)
            if len(columns):
                text = pl.concat(frame[:, columns.tolist()].cast(pl.String).get_columns())
                plain = _plain(text).reshape(len(columns), -1).T
                block[:, columns] = plain
                stored = (np.abs(plain) < LARGEST_EXACT) & numeric[columns] & (start > 0)
                kept = ~stored.T.ravel() & text.is_not_null().to_numpy()
                texts.append(text.filter(kept).alias(""))
                places.append((columns[:, None] + len(numeric) * np.arange(start, end)).ravel()[kept])
        worded, place = Cells.of(pl.concat(texts)), np.concatenate(places)
        at = np.zeros((end, len(numeric)), dtype=np.uint32)
        at.ravel()[place], values.ravel()[place] = worded.at, worded.values
        return Cells(worded.words, at, values[:end])

    def __getitem__(self, index: Any) -> Cells:
        return Cells(self.words, np.asarray(self.at[index]), np.asarray(self.values[index]))

    def transposed(self) -> Cells:
        return Cells(self.words, self.at.T, np.ascontiguousarray(self.values.T))

    def beside(self, other: Cells) -> Cells:
        """These columns and then the other's, whose words follow these."""
        moved = np.where(other.at == 0, other.at, other.at + np.uint32(len(self.words)))
        words = pl.concat([self.words, other.words]).rechunk()
        return Cells(words, np.hstack([self.at, moved]), np.hstack([self.values, other.values]))

    def filled(self) -> BoolArray:
        filled: BoolArray = self.values == self.values
        return np.logical_or(filled, self.at, out=filled)

    def text(self) -> pl.Series:
        """The cells as text, row by row."""
        at = self.at.ravel()
        if at.all():
            return self.words.gather(at)
        numbers = pl.Series(self.values.ravel(), nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
        return self.words.gather(at).zip_with(pl.Series(at > 0), numbers.fill_null(""))

    def words_at(self, positions: Positions) -> list[str]:
        # For a few, this is many times faster than one call of polars.
        if len(positions) < 50:
            return [self.words[position] for position in positions.tolist()]
        return self.words.gather(positions).to_list()

    def matching(self, pattern: str) -> BoolArray:
        return self.text().str.contains(pattern).to_numpy().reshape(self.at.shape)


def _plain(text: pl.Series) -> FloatArray:
    values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
    values[np.abs(values) > LARGEST] = np.nan
    return values


def batches(rows: int, columns: int) -> Iterator[slice]:
    """Runs of rows that are small enough to copy."""
    step = max(CELLS_PER_BATCH // max(columns, 1), 1_000)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

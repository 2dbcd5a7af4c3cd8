"""Long text files of plain numbers, read in pieces by polars. ``delimited`` gives the same, more slowly."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from os import SEEK_END
from typing import BinaryIO

import numpy as np
import polars as pl

from workbench.arrays import BoolArray
from workbench.errors import UsageError
from workbench.inputs import limits
from workbench.tables.cells import Cells
from workbench.tables.io import delimited
from workbench.tables.options import TableOptions
from workbench.tables.sheet import HEADER_SEARCH, Sheet, name_key

SAMPLE_LINES = 1_000
BYTES_PER_PIECE = 4_000_000
CODE = r"^[-+]?(0\d|\d{16,}$)"
"""A number that would not be the same without its text."""


class Irregular(Exception):
    """The lines are not all alike."""


def read(name: str, file: BinaryIO, options: TableOptions, labels: Collection[str]) -> Sheet | None:
    """None if the file is short or irregular. The columns named in ``labels`` keep their text."""
    start = b"".join(islice(file, SAMPLE_LINES))
    if options.encoding or options.decimal == "comma" or len(file.read(BYTES_PER_PIECE)) < BYTES_PER_PIECE:
        return None
    try:
        top = delimited.read(name, start.removesuffix(b"\n").removesuffix(b"\r"), options.separator, None)
    except UsageError:
        return None
    sample = top.cells[HEADER_SEARCH:]
    width = sample.at.shape[1]
    if (
        top.notes
        or b"\0" in start
        or top.separator in (";", " ")
        or sample.matching(r"^[^\p{L}]*\d,\d").any()
    ):
        return None
    numeric = (np.isfinite(sample.values).mean(axis=0) > 0.5) & ~sample.matching(CODE).any(axis=0)
    keys = set(map(name_key, labels))
    for row, column in np.argwhere(np.isnan(top.cells.values[:HEADER_SEARCH])).tolist() if keys else ():
        numeric[column] &= name_key(top.cells.words[int(top.cells.at[row, column])]) not in keys

    # Room that no row uses costs no memory.
    expected = SAMPLE_LINES * file.seek(0, SEEK_END) // len(start)
    most_rows = min(3 * expected, limits.MOST_ROWS, limits.MOST_CELLS // width)
    if most_rows < len(top):
        return None
    file.seek(len(start))
    text = top.cells.text().replace("", None).reshape((len(top), width)).arr.to_struct().struct.unnest()
    try:
        cells = Cells.from_frames(
            _frames(text, file, top.separator or ",", numeric, most_rows), most_rows, numeric
        )
    except (Irregular, pl.exceptions.PolarsError):
        return None
    added = np.arange(1, len(cells.at) - len(top) + 1)
    assert top.widths is not None
    lines, widths = (
        np.append(top.lines, SAMPLE_LINES + added),
        np.append(top.widths, np.full(len(added), width)),
    )
    return replace(top, cells=cells, lines=lines, widths=widths)


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    while piece := file.read(BYTES_PER_PIECE):
        end = file.readline()
        if piece := piece + end if end else piece.rstrip(b"\r\n"):
            yield piece


def _count(piece: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(character)))


def _frames(
    top: pl.DataFrame, file: BinaryIO, separator: str, numeric: BoolArray, room: int
) -> Iterator[pl.DataFrame]:
    yield top
    room -= top.height
    typed = {
        name: pl.Float64 if number else pl.String for name, number in zip(top.columns, numeric, strict=True)
    }
    for piece in _pieces(file):
        try:
            frame = pl.read_csv(piece, has_header=False, separator=separator, schema=typed)
        except pl.exceptions.ComputeError:
            frame = pl.read_csv(piece, has_header=False, separator=separator, schema=top.schema)
        # polars fills a short line with nulls, and reads quotation marks after a space as text.
        separators = frame.height * (frame.width - 1)
        if b'"' in piece:
            inside = frame.select(pl.col(pl.String).str.count_matches(separator, literal=True).sum())
            separators += sum(inside.row(0)) if inside.width else 0
            lines = _count(piece, "\n") + (not piece.endswith(b"\n"))
            if lines != frame.height or f'{separator} "'.encode() in piece:
                raise Irregular
        room -= frame.height
        if room < 0 or separators != _count(piece, separator):
            raise Irregular
        yield frame

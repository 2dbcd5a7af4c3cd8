"""Pieces: the Parquet files that hold a run's rows. They are written once and never changed."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from workbench.analysis.records import SELECTION
from workbench.arrays import IntArray
from workbench.study.store.manifest import Manifest
from workbench.study.workers.job import ALL_ROWS, TRUTH_KEY

COLUMNS: dict[str, pl.DataType] = {
    "scenario": pl.String(),
    "method": pl.String(),
    "rep": pl.Int32(),
    "status": pl.String(),
    "message": pl.String(),
    "notices": pl.List(pl.String),
    "seconds": pl.Float64(),
    "params": pl.String(),
    "at_edge": pl.Boolean(),
    "at_cap": pl.Boolean(),
    "intercept": pl.Float64(),
    "columns": pl.List(pl.UInt32),
    "values": pl.List(pl.Float64),
    "metrics": pl.String(),
    "scores": pl.List(pl.Float64),
    "faults": pl.String(),
    "timeout": pl.Float64(),
    "trace": pl.String(),
    "y": pl.List(pl.Float32),
    "predicted": pl.List(pl.Float32),
    "event": pl.List(pl.Boolean),
    "entry": pl.List(pl.Float32),
    "stratum": pl.List(pl.UInt32),
    **SELECTION,
}

StoredPiece = Path | bytes
"""A file, or its content for a run that has no folder."""


def parse(lines: bytes) -> pl.DataFrame:
    return pl.read_ndjson(io.BytesIO(lines), schema=COLUMNS)


def serialise(rows: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    rows.write_parquet(buffer)
    return buffer.getvalue()


def scan(pieces: Sequence[StoredPiece]) -> pl.LazyFrame:
    # A run has its pieces either all in memory or all in its folder.
    held: list[IO[bytes]] = [io.BytesIO(piece) for piece in pieces if isinstance(piece, bytes)]
    # Pieces of one format may have fewer or more columns than this version writes.
    return pl.scan_parquet(
        held or [piece for piece in pieces if isinstance(piece, Path)],
        glob=False,
        hive_partitioning=False,
        schema=COLUMNS,
        missing_columns="insert",
        extra_columns="ignore",
    )


def take(piece: StoredPiece, rows: IntArray) -> pl.LazyFrame:
    wanted = pl.col("row").is_in(pl.Series(rows, dtype=pl.UInt32).implode())
    return scan([piece]).with_row_index("row").filter(wanted).drop("row")


def size(piece: StoredPiece) -> int:
    return len(piece) if isinstance(piece, bytes) else piece.stat().st_size


class Layout:
    """Gives every row that a study can have a place in one flat array.

    A scenario's block has a line for its fit to all rows, then one per replicate. The truth comes first.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.reps = manifest.reps
        self.methods = [TRUTH_KEY, *dict.fromkeys(manifest.methods)]
        self.width = len(self.methods)
        self.starts = np.cumsum([0, *((reps + 1) * self.width for reps in self.reps.values())]).tolist()
        self.size: int = self.starts[-1]

    def blocks(self, flat: np.ndarray) -> list[np.ndarray]:
        return [block.reshape(-1, self.width) for block in np.split(flat, self.starts[1:-1])]

    def place(self) -> pl.Expr:
        """Null for a row that is no part of this study."""

        def look_up(column: str, keys: Sequence[str], values: Sequence[int]) -> pl.Expr:
            return pl.col(column).replace_strict(keys, values, default=None, return_dtype=pl.Int64)

        scenarios, rep = list(self.reps), pl.col("rep").cast(pl.Int64)
        return pl.when(rep < look_up("scenario", scenarios, list(self.reps.values()))).then(
            look_up("scenario", scenarios, self.starts[:-1])
            + (rep - ALL_ROWS) * self.width
            + look_up("method", self.methods, list(range(self.width)))
        )


@dataclass(frozen=True)
class CurrentRows:
    """Those rows of a piece that belong to the study and that no later piece replaces."""

    piece: StoredPiece
    index: pl.DataFrame
    """Their short columns, with ``row`` (in the piece) and ``place`` (in the layout)."""
    is_whole: bool


def current_rows(pieces: Sequence[StoredPiece], layout: Layout) -> Iterator[CurrentRows]:
    seen = np.zeros(layout.size, dtype=bool)
    short = ("scenario", "method", "rep", "status", "metrics", "faults", "timeout")
    place = layout.place()
    for piece in reversed(pieces):
        rows = scan([piece]).select(*short, place=place).with_row_index("row").collect()
        index = rows.drop_nulls("place")
        places = index["place"].to_numpy()
        index = index.filter(~seen[places])
        seen[places] = True
        if index.height:
            yield CurrentRows(piece, index, index.height == rows.height)

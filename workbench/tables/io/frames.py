"""Sources whose columns have names and types: Parquet files, and polars and pandas frames."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from workbench.errors import UsageError
from workbench.inputs import limits
from workbench.tables.cells import CELLS_PER_BATCH, Cells, batches
from workbench.tables.options import Frame
from workbench.tables.sheet import Column, Sheet

NAME = "the data frame"


def wrap(frame: Any) -> Frame:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        sheet = from_polars(NAME, frame)
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        sheet = _from_pandas(frame)
    else:
        raise UsageError(
            f"a table must be a file's path, or a polars or pandas frame, not {type(frame).__name__}"
        )
    digest = hashlib.sha256(repr((sheet.names, sheet.columns)).encode())
    digest.update(sheet.cells.words.str.join("\0").item().encode())
    digest.update(sheet.cells.at.data)
    digest.update(sheet.cells.values.data)
    return Frame((len(sheet), len(sheet.names)), digest.hexdigest()[:12], sheet)


def read_parquet(name: str, file: BinaryIO) -> Sheet:
    try:
        scan = pl.scan_parquet(file)
        pandas = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        scan = _with_index(scan, pandas.get("index_columns", ()))
        height = scan.select(pl.len()).collect().item()
        schema = scan.collect_schema()
        step = max(CELLS_PER_BATCH // max(len(schema), 1), 1_000)
        sheet = _from_batches(name, schema, height, scan.collect_batches(chunk_size=step, lazy=True))
    except (pl.exceptions.PolarsError, OSError) as error:
        raise UsageError(f"{name} is not a readable Parquet file ({str(error).splitlines()[0]})") from None
    # pandas stores a categorical column of numbers as plain numbers, and says so here.
    described = pandas.get("columns", ())
    for column in sheet.positions(
        each["field_name"] for each in described if each["pandas_type"] == "categorical"
    ):
        sheet.columns[column].categorical = True
    return sheet


def _with_index(scan: pl.LazyFrame, levels: Iterable[Any]) -> pl.LazyFrame:
    """With a pandas index first, or left out, as for the frame itself. A range is stored by its ends."""
    for level in reversed(list(levels)):
        schema = scan.collect_schema()
        if isinstance(level, dict):
            if level["name"] is not None and (name := str(level["name"])) not in schema:
                numbers = pl.int_range(pl.len()) * level["step"] + level["start"]
                scan = scan.select(numbers.alias(name), pl.all())
        elif level in schema:
            is_dropped = level.startswith("__index_level_") and schema[level].is_numeric()
            scan = scan.select(
                *[pl.nth(schema.names().index(level))] * (not is_dropped), ~pl.selectors.by_name(level)
            )
    return scan


def from_polars(source: str, frame: pl.DataFrame) -> Sheet:
    return _from_batches(source, frame.schema, frame.height, (frame[rows] for rows in batches(*frame.shape)))


def _from_pandas(frame: Any) -> Sheet:
    limits.check_shape(NAME, *frame.shape)
    # An index is a column if it has a name, or holds something other than numbers.
    for level, name in reversed(list(enumerate(frame.index.names))):
        index = frame.index.get_level_values(level)
        if (name is not None or index.dtype.kind not in "iuf") and name not in frame.columns:
            frame = frame.copy(deep=False)
            frame.insert(
                0, f"__index_level_{level}__" if name is None else name, index, allow_duplicates=True
            )
    columns = {}
    for number, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns[str(number)] = pl.Series(column.to_numpy(), nan_to_null=True)
            continue
        cells = zip(column.tolist(), column.isna().tolist(), strict=True)
        text = pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)
        if column.dtype.name == "category":
            levels = list(dict.fromkeys(map(str, column.cat.categories)))
            text = text.cast(pl.Enum(levels) if column.cat.ordered else pl.Categorical)
        columns[str(number)] = text.cast(pl.Float64) if column.dtype.kind == "f" else text
    return replace(from_polars(NAME, pl.DataFrame(columns)), names=[str(name) for name in frame.columns])


def _from_batches(source: str, schema: pl.Schema, height: int, frames: Iterable[pl.DataFrame]) -> Sheet:
    if not len(schema):
        raise UsageError(f"{source} is empty")
    limits.check_shape(source, height, len(schema))
    numeric = np.array([dtype.is_numeric() for dtype in schema.dtypes()])
    others = [_as_text(place, *item) for place, item in enumerate(schema.items()) if not numeric[place]]
    frames = (
        frame.with_columns(*others, pl.col(pl.Decimal, pl.Float32).cast(pl.Float64)) for frame in frames
    )
    columns = [
        Column(
            categorical=isinstance(dtype, pl.Categorical | pl.Enum),
            order=tuple(dtype.categories) if isinstance(dtype, pl.Enum) else (),
        )
        for dtype in schema.dtypes()
    ]
    cells = Cells.from_frames(frames, height, numeric)
    return Sheet(source, cells, np.arange(1, height + 1), "row", schema.names(), columns)


def _as_text(place: int, name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.nth(place)
    if dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary):
        return pl.lit(None, pl.String).alias(name)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True).cast(pl.String) + " s"
    return column.cast(pl.String)

"""Sources whose columns have names and types: Parquet files, and polars and pandas frames."""

import hashlib
import io
from typing import Any

import numpy as np
import polars as pl

from workbench.contracts.errors import UsageError
from workbench.tables import limits
from workbench.tables.cells import Cells, CellStore
from workbench.tables.options import Frame

NAME = "the data frame"


def wrap(frame: Any) -> Frame:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        cells = _from_polars(NAME, frame)
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        cells = _from_pandas(frame)
    else:
        raise UsageError(
            f"a table must be a file's path, or a polars or pandas frame, not {type(frame).__name__}"
        )
    digest = hashlib.sha256(repr((cells.names, sorted(cells.categories))).encode())
    digest.update(cells.store.text.str.join("\0").item().encode())
    return Frame((len(cells.at), cells.at.shape[1]), digest.hexdigest()[:12], cells)


def read_parquet(name: str, content: bytes) -> Cells:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        limits.check_shape(name, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise UsageError(f"{name} is not a readable Parquet file ({str(error).splitlines()[0]})") from None
    return _from_polars(name, frame)


def _from_polars(source: str, frame: pl.DataFrame) -> Cells:
    limits.check_shape(source, *frame.shape)
    return _from_columns(source, frame.columns, frame.get_columns(), frame.height)


def _from_pandas(frame: Any) -> Cells:
    limits.check_shape(NAME, *frame.shape)
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        labels = [name or f"__index_level_{level}__" for level, name in enumerate(frame.index.names)]
        if not set(labels) & set(frame.columns):
            frame = frame.rename_axis(labels).reset_index()
    columns = []
    for _, column in frame.items():
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(column.to_numpy(), nan_to_null=True))
            continue
        cells = zip(column.tolist(), column.isna().tolist(), strict=True)
        text = pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)
        columns.append(text.cast(pl.Categorical) if column.dtype.name == "category" else text)
    return _from_columns(NAME, [str(name) for name in frame.columns], columns, len(frame))


def _from_columns(source: str, names: list[str], columns: list[pl.Series], height: int) -> Cells:
    types = [column.dtype for column in columns]
    exact = np.repeat(np.array([dtype.is_numeric() for dtype in types], dtype=bool), height)
    store, positions = CellStore.of(pl.concat([pl.Series(dtype=pl.String), *map(_as_text, columns)]), exact)
    categories = frozenset(
        name for name, dtype in zip(names, types, strict=True) if isinstance(dtype, pl.Categorical | pl.Enum)
    )
    at = positions.reshape(len(columns), height).T
    return Cells(source, store, at, np.arange(1, height + 1), "row", names=names, categories=categories)


def _as_text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary):
        return pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if isinstance(dtype, pl.Duration):
        column = column.dt.total_seconds(fractional=True)
    elif dtype.is_float():
        column = column.cast(pl.Float64)
    return column.cast(pl.String)

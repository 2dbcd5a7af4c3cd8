"""Data frames given as X or y, whose columns say more than their values: a category coded 3 is not 3."""

from numbers import Number
from typing import Any

import numpy as np

from workbench.errors import UsageError
from workbench.inputs.labels import is_pandas

USE_FIT_TABLE = "wb.fit_table(frame, target) encodes text and categories, and fills missing cells"


def require_numbers(values: Any, what: str) -> None:
    """Refuse a polars or pandas frame or series that holds categories, text or anything else but numbers."""
    for column in _columns_of_other_types(values):
        if _is_categorical(column.dtype):
            # An outcome of 0 and 1 means the same either way.
            if what == "y" and set(column.to_list()) <= {0, 1}:
                continue
            fault = "is categorical"
        else:
            cells = (column.dropna() if is_pandas(column) else column.drop_nulls()).to_list()
            other = next((cell for cell in cells if not isinstance(cell, Number | np.bool_)), None)
            if other is None:
                continue
            fault = f"holds values such as {other!r:.40}"
        where = f"column {column.name!r} of {what}" if hasattr(values, "columns") else what
        raise UsageError(f"{what} must hold only real numbers, but {where} {fault}. {USE_FIT_TABLE}")


def _columns_of_other_types(values: Any) -> list[Any]:
    if is_pandas(values):
        frame = values if values.ndim == 2 else values.to_frame()
        return [frame.iloc[:, j] for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    if type(values).__module__.startswith("polars."):
        columns = values.get_columns() if hasattr(values, "get_columns") else [values]
        return [column for column in columns if hasattr(column, "dtype") and not _is_plain(column.dtype)]
    return []


def _is_plain(dtype: Any) -> bool:
    # A series of arrays is a matrix.
    return bool(dtype.is_numeric() or dtype.is_nested() or dtype.to_python() is bool)


def _is_categorical(dtype: object) -> bool:
    return str(dtype).lower().startswith(("categor", "enum", "dictionary"))

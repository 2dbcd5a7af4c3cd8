"""Arrays laid out for vectorised loops, which are slow on a remainder and across two cache lines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CACHE_LINE, PADDED_TO = 64, 128
"""In bytes."""


def padded_length(count: int, dtype: type[np.generic] = np.float64) -> int:
    step = PADDED_TO // np.dtype(dtype).itemsize
    return -(-count // step) * step


def padded_matrix(rows: int, columns: int, dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    """Empty, with rows of a ``padded_length`` that each start at a cache line."""
    columns = padded_length(columns, dtype)
    cells = np.empty(rows * columns + CACHE_LINE, dtype)
    skipped = -cells.__array_interface__["data"][0] % CACHE_LINE // cells.itemsize
    return cells[skipped : skipped + rows * columns].reshape(rows, columns)


def padded_zeros(rows: int, columns: int, dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    matrix = padded_matrix(rows, columns, dtype)
    matrix.fill(0)
    return matrix

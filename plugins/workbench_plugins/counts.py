"""The sample size and the variables, as methods, tuners and metrics count them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import workbench as wb


def rows_in_use(data: wb.Data) -> int:
    """A row of weight 0 counts for nothing, as if it had been dropped."""
    return data.n if data.weights is None else int(np.count_nonzero(data.weights))


def sample_size(data: wb.Data) -> int:
    """The rows in use, or of survival times the events: a censored row says little."""
    return rows_in_use(data) if data.status is None else data.loss.sample_size


def screening_size(data: wb.Data) -> int:
    """n / ln n: Fan and Lv's limit on how many of very many columns the rows can support."""
    n = max(sample_size(data), 2)
    return math.floor(n / math.log(n))


def by_variable(values: NDArray[Any], data: wb.Data) -> NDArray[Any]:
    """From a value for each column along the last axis, the largest in each block. Of masks, that is any."""
    if data.blocks is None:
        return values
    order = data.variables.argsort(kind="stable")
    starts = np.diff(data.variables[order], prepend=-1).nonzero()[0]
    return np.maximum.reduceat(values[..., order], starts, axis=-1)

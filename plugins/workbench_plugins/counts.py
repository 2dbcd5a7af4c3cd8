"""The sample size in the formulas of methods and tuners."""

import numpy as np

import workbench as wb


def rows_in_use(data: wb.Data) -> int:
    """A row of weight 0 counts for nothing, as if it had been dropped."""
    return data.n if data.weights is None else int(np.count_nonzero(data.weights))


def sample_size(data: wb.Data) -> int:
    """The rows in use, or of survival times the events: a censored row says little."""
    if data.status is None:
        return rows_in_use(data)
    return max(int(np.count_nonzero(data.status if data.weights is None else data.status * data.weights)), 1)

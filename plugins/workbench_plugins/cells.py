"""The cells of X as they were given, before any is filled."""

import numpy as np

import workbench as wb


def with_cells(data: wb.Data, cells: wb.FloatArray) -> wb.Data:
    """The same data with these cells, which may be missing, for X."""
    return wb.Data(
        cells,
        data.y,
        names=data.names,
        family=data.family,
        weights=data.weights,
        penalty_weights=data.penalty_weights,
        blocks=data.blocks,
        groups=data.groups,
        time=data.time,
        folds=data.rows.fold_numbers,
        missing=bool(np.isnan(cells).any()),
        seed=data.rows.seed,
        **data.beside_y,
    ).given(data.truth, data.validation)


def complete_rows(data: wb.Data) -> wb.BoolArray:
    """Those with no missing cell in a column that a method may use."""
    if not data.rows.incomplete:
        return np.ones(data.n, dtype=bool)
    used = True if data.penalty_weights is None else data.penalty_weights < np.inf
    return np.asarray(~(np.isnan(data.rows.cells()) & used).any(axis=1))

"""Finding the rows whose outlying cells swamp a cross-validation."""

import math

import numpy as np

import workbench as wb

WILD = 10
"""A fold's mean deviance, over that of the median fold."""
FAR = 10
"""A cell's distance from the mean of the training rows, in their standard deviations."""
MOST_NAMED = 3


def outlier_notices(data: wb.Data, folds: list[wb.Fold], means: wb.FloatArray, index: int) -> tuple[str, ...]:
    """``means`` is folds x candidates of mean deviances, and ``index`` the chosen candidate."""
    if math.isnan(means.item(0, -1)):
        # Cross-validation may have ended early.
        scored = ~np.isnan(means).all(axis=0)
        means, index = means[:, scored], int(scored[:index].sum())
    richest = sorted(means[:, -1].tolist())
    if richest[-1] <= WILD * richest[(len(folds) - 1) // 2]:
        return ()
    usual = np.quantile(means, 0.5, axis=0, method="lower")
    # The choice may be the empty model only because the others extrapolate wildly.
    compared = [index or -1, int(np.nan_to_num(usual, nan=np.inf).argmin())]
    is_wild = ~(means[:, compared] <= WILD * usual[compared]).all(axis=1)
    found = (_farthest_cell(data, folds[number]) for number in is_wild.nonzero()[0])
    return tuple(filter(None, found))[:MOST_NAMED]


def _farthest_cell(data: wb.Data, fold: wb.Fold) -> str | None:
    problem, cells = wb.prepare(fold.train.with_constraints(())), fold.matrix
    extremes = np.array([wb.dense(cells.min(axis=0)), wb.dense(cells.max(axis=0))])
    distances = np.abs(extremes - problem.x_mean) * problem.inverse_scale
    side, column = np.unravel_index(distances.argmax(), distances.shape)
    if distances[side, column] < FAR:
        return None
    row = (wb.dense(cells[:, [column]]) == extremes[side, column]).argmax()
    number = fold.test[row] if data.rows.index is None else data.rows.index.searchsorted(fold.test[row])
    return (
        f"Row {number} of those fitted (counting from 0) has {extremes[side, column]:.6g} in "
        f"{data.column_name(int(column))}, {distances[side, column]:,.0f} standard deviations from the rest. "
        "Its held-out error swamps the cross-validation, so the tuning is unreliable. Correct the cell, "
        "or transform the column."
    )

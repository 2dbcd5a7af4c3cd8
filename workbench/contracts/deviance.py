"""The deviance of every candidate of a path, on rows that may have a status or an offset."""

from collections.abc import Callable

import numpy as np

from workbench.contracts.arrays import FloatArray, IntArray
from workbench.contracts.loss import linear_predictor
from workbench.contracts.path import Path
from workbench.contracts.rows import Rows

CELLS_AT_ONCE = 200_000
FEWEST_CANDIDATES = 8


def on_rows(path: Path, rows: Rows, training: Rows) -> FloatArray:
    """The total on ``rows``, whose missing cells are filled from ``training``."""
    return _by_candidates(path, rows, training, lambda eta: _total(rows, eta))


def of_fold(path: Path, rows: Rows, training: Rows, test: IntArray) -> FloatArray:
    """The total on the ``test`` rows of the shared matrix, which are among ``rows``."""
    index = np.arange(len(rows.y)) if rows.index is None else rows.index
    assert training.index is not None
    if training.loss().scores_rows_alone:
        return on_rows(path, rows.subset(np.isin(index, test).nonzero()[0], 0), training)
    # Verweij and van Houwelingen's score. Folds in time leave the later rows out of both terms.
    if len(test) + len(training.index) < len(index):
        rows = rows.subset(np.isin(index, np.r_[training.index, test]).nonzero()[0], 0)
        assert rows.index is not None
        index = rows.index
    trained = np.searchsorted(index, training.index)
    return _by_candidates(
        path, rows, training, lambda eta: _total(rows, eta) - _total(training, eta.take(trained, axis=1))
    )


def _total(rows: Rows, eta: FloatArray) -> FloatArray:
    return rows.total_weight * rows.loss().deviance(eta)


def _by_candidates(
    path: Path, rows: Rows, training: Rows, score: Callable[[FloatArray], FloatArray]
) -> FloatArray:
    """A few candidates and rows at a time, so that neither X nor the path's predictions are held whole."""
    index = np.arange(len(rows.y)) if rows.index is None else rows.index
    if len(index) * (len(path) + path.p) <= CELLS_AT_ONCE:
        cells = training.fill(rows.cells()) if rows.incomplete else rows.cells()
        return score(path.linear_predictor(cells).T)
    candidates = max(CELLS_AT_ONCE // len(index), FEWEST_CANDIDATES)
    scores = []
    for first in range(0, len(path), candidates):
        values, intercepts = path.values[first:][:candidates], path.intercepts[first:][:candidates]
        used = values.any(axis=0)
        # Picking a few columns saves work, but whole rows are copied far faster than most of their cells.
        whole_rows = 3 * used.sum() > path.p
        columns = np.arange(path.p) if whole_rows else path.columns[used]
        values = path.coefs[first:][:candidates] if whole_rows else values[:, used]
        eta, step = np.empty((len(values), len(index))), CELLS_AT_ONCE // (len(columns) + 1) + 1
        for start in range(0, len(index), step):
            block = index[start : start + step]
            cells = rows.source.take(block, axis=0) if whole_rows else rows.source[block[:, None], columns]
            if rows.incomplete:
                cells = np.where(np.isnan(cells), training.fill_values()[columns], cells)
            eta[:, start : start + step] = linear_predictor(cells, values, intercepts)
        scores.append(score(eta))
    return np.concatenate(scores)

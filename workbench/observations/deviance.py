"""The deviance of every candidate of a path, on rows that may have a status or an offset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray, indices, linear_predictor, ones, read_only
from workbench.observations.rows import Rows
from workbench.observations.scored import Candidates, Scoring
from workbench.observations.stacked_paths import MOST_CELLS, HeldOut, StackedPaths
from workbench.sparse import is_sparse

CELLS_AT_ONCE, BLOCK_CELLS = 200_000, 40_000
FEWEST_CANDIDATES = 8
ROWS_AT_ONCE = 2048


def on_rows(scoring: Scoring, path: Candidates, rows: Rows, training: Rows) -> FloatArray:
    """The total on ``rows``, whose missing cells are filled from ``training``."""
    if scoring.row_deviance is None:
        return _by_candidates(path, rows, training, lambda eta: _total(scoring, rows, eta))
    rows = rows.merged()
    if len(rows.y) <= ROWS_AT_ONCE:
        return _total(scoring, rows, _all_at_once(path, rows, training))
    blocks = np.array_split(np.arange(len(rows.y)), len(rows.y) // ROWS_AT_ONCE + 1)
    return np.asarray(
        np.sum([on_rows(scoring, path, rows.subset(block, 0), training) for block in blocks], axis=0)
    )


def of_folds(
    scoring: Scoring,
    paths: Iterable[Candidates],
    rows: Rows,
    trainings: Sequence[Rows],
    tests: Sequence[IntArray],
) -> tuple[FloatArray, BoolArray]:
    """``of_fold`` for each fold, and whether each of its candidates converged."""
    # Kept with the training rows, so that it lasts as long as the folds do.
    key = ("held out", *map(np.ndarray.tobytes, tests))
    if scoring.row_deviance and (
        held_out := trainings[0].shared(key, partial(_held_out, rows, trainings, tests))
    ):
        count, longest, p = held_out.cells.shape
        # A deviance makes several copies of the predictions.
        most = MOST_CELLS // (count * max(p, 4 * longest))
        if not (isinstance(paths, StackedPaths) and paths.is_whole):
            paths = _stacked_if_few(_equally_long(paths), most)
        if (
            isinstance(paths, StackedPaths)
            and len(paths.values) == count
            and paths.converged.shape[1] <= most
        ):
            # Where this fails the paths are made, which checks their coefficients.
            stacked = paths.deviances(scoring.row_deviance, held_out)
            if stacked is not None:
                return stacked, paths.converged
    totals, converged = [], []
    for path, training, test in zip(_equally_long(paths), trainings, tests, strict=True):
        totals.append(of_fold(scoring, path, rows, training, test))
        converged.append(path.converged)
    return np.array(totals), np.array(converged)


def _equally_long(paths: Iterable[Candidates]) -> Iterator[Candidates]:
    length = None
    for path in paths:
        if len(path) != (length := length or len(path)):
            raise ValueError(f"it returned {length} candidates in one fold, but {len(path)} in another")
        yield path


def _held_out(rows: Rows, trainings: Sequence[Rows], tests: Sequence[IntArray]) -> HeldOut | None:
    """None if the folds must be scored one at a time."""
    sizes = list(map(len, tests))
    count, longest = len(sizes), max(sizes)
    if count * longest * rows.source.shape[1] > MOST_CELLS or is_sparse(rows.source):
        return None
    test, padding = np.concatenate(tests), None
    if min(sizes) < longest:
        padding = indices(longest) >= np.array(sizes)[:, None]
        test = test[(~padding).cumsum() - 1]
    test = test.reshape(count, longest)
    if rows.incomplete:
        cells = np.array([each.filled(rows, index) for each, index in zip(trainings, test, strict=True)])
    else:
        cells = rows.source.take(test, axis=0)
    own = _places(rows, test)
    weights = (ones(len(rows.y)) if rows.weights is None else rows.weights).take(own)
    if padding is not None:
        weights[padding] = 0
    offset = None if rows.offset is None else rows.offset.take(own)
    return HeldOut(cells, read_only(rows.y.take(own)), offset, weights, padding)


def _stacked_if_few(paths: Iterator[Candidates], most_candidates: int) -> Iterator[Candidates]:
    first = list(islice(paths, 1))
    if first and first[0].is_linear and len(first[0]) <= most_candidates:
        first += paths
        if all(path.is_linear for path in first):
            return StackedPaths.of(first)
    return chain(first, paths)


def _places(rows: Rows, index: IntArray) -> IntArray:
    """Where some rows of the shared matrix lie among ``rows``."""
    return index if rows.index is None else rows.index.searchsorted(index)


def of_fold(scoring: Scoring, path: Candidates, rows: Rows, training: Rows, test: IntArray) -> FloatArray:
    """The total on the ``test`` rows of the shared matrix, which are among ``rows``."""
    if scoring.row_deviance or training.loss(scoring.bind).scores_rows_alone:
        return on_rows(scoring, path, rows.subset(_places(rows, test), 0), training)
    index = np.arange(len(rows.y)) if rows.index is None else rows.index
    assert training.index is not None
    # Verweij and van Houwelingen's score. Folds in time leave the later rows out of both terms.
    if len(test) + len(training.index) < len(index):
        rows = rows.subset(np.isin(index, np.r_[training.index, test]).nonzero()[0], 0)
        assert rows.index is not None
        index = rows.index
    trained = np.searchsorted(index, training.index)
    return _by_candidates(
        path,
        rows,
        training,
        lambda eta: _total(scoring, rows, eta) - _total(scoring, training, eta.take(trained, axis=1)),
    )


def _total(scoring: Scoring, rows: Rows, eta: FloatArray) -> FloatArray:
    return rows.total_weight * rows.loss(scoring.bind).deviance(eta)


def _all_at_once(path: Candidates, rows: Rows, training: Rows) -> FloatArray:
    return path.linear_predictor(training.filled(rows)).T


def _by_candidates(
    path: Candidates, rows: Rows, training: Rows, score: Callable[[FloatArray], FloatArray]
) -> FloatArray:
    """A few candidates and rows at a time, so that neither X nor the path's predictions are held whole."""
    index = np.arange(len(rows.y)) if rows.index is None else rows.index
    if not path.is_linear or len(index) * (len(path) + path.p) <= CELLS_AT_ONCE:
        return score(_all_at_once(path, rows, training))
    if rows.incomplete:
        rows = replace(rows, source=training.filled(rows), index=None)
    held = rows.held()[:, path.columns] if is_sparse(rows.source) else None
    candidates = max(CELLS_AT_ONCE // len(index), FEWEST_CANDIDATES)
    scores = []
    for first in range(0, len(path), candidates):
        values, intercepts = path.values[first:][:candidates], path.intercepts[first:][:candidates]
        if held is not None:
            scores.append(score(np.ascontiguousarray(linear_predictor(held, values, intercepts))))
            continue
        used = values.any(axis=0)
        # Picking a few columns saves work, but whole rows are copied far faster than most of their cells.
        whole_rows = 3 * used.sum() > path.p
        columns = np.arange(path.p) if whole_rows else path.columns[used]
        values = path.coefs[first:][:candidates] if whole_rows else values[:, used]
        eta, step = np.empty((len(values), len(index))), BLOCK_CELLS // (len(columns) + 1) + 1
        for start in range(0, len(index), step):
            block = index[start : start + step]
            cells = rows.source[start : start + step] if rows.index is None else rows.source
            if rows.index is not None:
                cells = cells.take(block, axis=0) if whole_rows else cells[block[:, None], columns]
            elif not whole_rows:
                cells = cells.take(columns, axis=1)
            eta[:, start : start + step] = linear_predictor(cells, values, intercepts)
        scores += [score(part) for part in np.array_split(eta, min(len(eta), 4))]
        del eta
    return np.concatenate(scores)

"""The loss of every candidate on some rows, and the choice of the lowest."""

import numpy as np

import workbench as wb

ROWS_AT_ONCE = 8192
FEW_CELLS = 100
TIE = 1e-9
"""Scores this close differ only by rounding, which must not decide: it changes with the data's units."""


@wb.kernel
def _squared_errors(
    X: wb.FloatArray, y: wb.FloatArray, values: wb.FloatArray, intercepts: wb.FloatArray
) -> wb.FloatArray:
    if X.shape[1] != values.shape[1] or len(values) != len(intercepts):
        raise ValueError("a path's coefficients, columns and intercepts do not match in shape")
    totals = np.empty(len(values))
    for candidate in range(len(values)):
        total = 0.0
        for i in range(len(y)):
            error = y[i] - intercepts[candidate]
            for j in range(X.shape[1]):
                error -= X[i, j] * values[candidate, j]
            total += error * error
        totals[candidate] = total
    return totals


class Scoring(wb.Tuner):
    """A tuner that uses ``mean_deviance`` or ``fold_deviance``."""

    supports = frozenset({"offset", "status"})

    def warm_up(self) -> None:
        total_deviance(wb.Path([0], 0), wb.Gaussian(), np.zeros((1, 1)), np.zeros(1), None)


def total_deviance(
    path: wb.Path, family: wb.Loss, X: wb.FloatArray, y: wb.FloatArray, weights: wb.FloatArray | None
) -> wb.FloatArray:
    """Each candidate's weighted sum of deviances: the quick way, for data that have no features."""
    if len(y) * len(path.columns) <= FEW_CELLS and weights is None and family.is_least_squares:
        # On a fold this small, numpy's calls would cost more than the arithmetic.
        values, intercepts = np.ascontiguousarray(path.values), np.ascontiguousarray(path.intercepts)
        return _squared_errors(X.take(path.columns, axis=1), y.copy(), values, intercepts)
    if len(y) > ROWS_AT_ONCE:
        blocks = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(y), ROWS_AT_ONCE))
        parts = [
            total_deviance(path, family, X[b], y[b], None if weights is None else weights[b]) for b in blocks
        ]
        return np.asarray(np.sum(parts, axis=0))
    return family.held_out(y, path.linear_predictor(X).T, np.ones(len(y)) if weights is None else weights)


def total_weight(y: wb.FloatArray, weights: wb.FloatArray | None) -> float:
    return len(y) if weights is None else float(weights.sum())


def mean_deviance(path: wb.Path, data: wb.Data, scored: wb.Data) -> wb.FloatArray:
    """Of candidates that were fitted to ``data``."""
    with np.errstate(over="ignore", invalid="ignore"):
        if data.features:
            return data.deviance(path, scored)
        total = total_deviance(path, data.family, data.filled(scored), scored.y, scored.weights)
        return total / total_weight(scored.y, scored.weights)


def fold_deviance(path: wb.Path, data: wb.Data, fold: wb.Fold) -> wb.FloatArray:
    if data.features:
        return data.fold_deviance(path, fold)
    return total_deviance(path, data.family, fold.X, fold.y, fold.weights)


def lowest(score: wb.FloatArray, scale: float | None = None) -> int:
    """The simplest candidate that ties for the lowest score. ``scale`` is what a tie is relative to."""
    best = float(np.fmin.reduce(score))
    return int((score <= best + TIE * (abs(best) if scale is None else scale)).argmax())

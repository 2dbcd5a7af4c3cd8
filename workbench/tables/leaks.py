"""Predictors that give the outcome away, as one does that was recorded after it or computed from it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaln

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.tables.coding import Variable

FACT = "Possible leak"
"""The heading, among a table's facts, of the names of such columns."""
PERFECT_AUC, PERFECT_R_SQUARED = 0.995, 0.9999
"""The second is higher because two trends can be nearly proportional."""
FEWEST_ROWS, SAMPLE_ROWS, BATCH, MOST_CANDIDATES, BY_CHANCE = 20, 2_000, 1_000, 20, 1e-4


def caution(names: str) -> str:
    return (
        f"The outcome can be told almost perfectly from a single column: {names}. That may be a leak: "
        "if it was recorded after the outcome, or computed from it, leave it out with --drop."
    )


def find(data: Data, variables: Sequence[Variable]) -> list[str]:
    """The variables that alone predict the outcome almost perfectly, where chance could not."""
    X, y = data.rows.source, data.y
    events = y.sum()
    if data.n < FEWEST_ROWS or (
        # One ordering in n-choose-events separates the classes.
        data.family.is_binary
        and betaln(events + 1, data.n - events + 1) + np.log((data.n + 1) * data.p) > np.log(BY_CHANCE)
    ):
        return []
    rows = np.arange(0, data.n, data.n // SAMPLE_ROWS + 1)
    if data.family.is_binary and data.n > SAMPLE_ROWS:
        # Rare events would be missing from a plain sample.
        rows = np.concatenate([np.flatnonzero(y == value)[: SAMPLE_ROWS // 2] for value in (0, 1)])
    widths = np.array([len(variable.columns) for variable in variables])
    starts = np.cumsum(widths) - widths
    by_column = [_r_squared(X[rows, at : at + BATCH], y[rows]) for at in range(0, data.p, BATCH)]
    likeness = np.add.reduceat(np.concatenate(by_column), starts)
    found = []
    for number in np.sort(np.argsort(-likeness)[:MOST_CANDIDATES]):
        if likeness[number] < (0.05 if data.family.is_binary else 0.3) or 10 * widths[number] > data.n:
            continue
        score = X[:, starts[number]]
        if widths[number] > 1:
            # With several levels, a row's score is the mean outcome of its level.
            block = X[:, starts[number] : starts[number] + widths[number]]
            level = np.nan_to_num(block @ np.arange(1, widths[number] + 1)).astype(np.intp)
            score = np.bincount(level, y)[level] / np.bincount(level)[level]
        if (
            _auc(score, y) >= PERFECT_AUC
            if data.family.is_binary
            else _r_squared(score[:, None], y)[0] >= PERFECT_R_SQUARED
        ):
            found.append(variables[number].name)
    return found


def _r_squared(X: FloatArray, y: FloatArray) -> FloatArray:
    """Of y on each column, with its mean in the missing cells."""
    missing = np.isnan(X)
    centred = np.where(missing, 0, X)
    centred -= centred.sum(axis=0) / np.maximum(len(X) - missing.sum(axis=0), 1)
    centred[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred)) * np.linalg.norm(y - y.mean())
    return np.asarray(((y - y.mean()) @ centred / np.where(spread > 0, spread, np.inf)) ** 2)


def _auc(score: FloatArray, y: FloatArray) -> float:
    """In whichever direction is the better."""
    score = np.nan_to_num(score, nan=np.nanmean(score))
    others, events = np.sort(score[y == 0]), np.sort(score[y == 1])
    below = sum(others.searchsorted(events, side).mean() for side in ("left", "right")) / (2 * len(others))
    return float(max(below, 1 - below))

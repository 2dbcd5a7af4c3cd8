"""When cross-validation may end. Most of its time would go to small lambdas that are never chosen."""

from functools import cached_property

import numpy as np

import workbench as wb
from workbench_plugins.tuners.scoring import lowest

RISE = 0.25
"""How far the score must stand above its best."""
PATIENCE, PATIENCE_SHARE = 30, 0.3
"""How many lambdas must follow the best one, and what share of all."""
CANCELLING = 2.5
"""The length of the standardised slopes over the spread of their fit. It is 1 for uncorrelated columns."""
WORTHWHILE = 0.75
"""A stretch that would go beyond this share of the lambdas goes to their end."""
COSTLY = 1000
"""Unless the path comes to use this many columns: its last fits then cost more than all the others."""
FEWEST_COLUMNS = 20
FEWEST_FOR_LEAST_SQUARES, FEWEST_CELLS = 50, 10_000
MOST_ROWS_PER_COLUMN = 5


def is_worth_trying(method: wb.Method, data: wb.Data, path: wb.Path) -> bool:
    """Each stretch has a fixed cost, which a small problem does not win back."""
    if data.p < FEWEST_COLUMNS or not (path.has_default_grid and method.resumes):
        return False
    if not data.family.is_least_squares:
        return _columns_used(path) >= FEWEST_COLUMNS
    # Ridge has every column from the start. Its cost is a decomposition, which each stretch would repeat.
    if np.count_nonzero(path.values[0]) == _columns_used(path):
        return False
    # With few columns for its rows, least squares cannot overfit enough for its error to turn up.
    fewest = max(FEWEST_FOR_LEAST_SQUARES, data.n / MOST_ROWS_PER_COLUMN)
    return data.n * data.p >= FEWEST_CELLS and _columns_used(path) >= fewest


def _columns_used(path: wb.Path) -> int:
    return int(path.values.any(axis=0).sum())


class Stopping:
    """Says how deep the folds must go. A candidate's depth is its place among the lambdas of its branch."""

    def __init__(self, data: wb.Data, path: wb.Path) -> None:
        self._data, self._path = data, path
        self._branches: list[wb.IntArray] = []
        self.depths = np.full(len(path), -1)
        while self.depths.min() < 0:
            self._branches.append(branch := path.branch(int(self.depths.argmin())))
            self.depths[branch] = np.arange(len(branch))
        self._length = max(map(len, self._branches))
        self._worthwhile = self._length * (WORTHWHILE if _columns_used(path) < COSTLY else 1)
        self._patience = max(PATIENCE, int(PATIENCE_SHARE * self._length))

    def next_depth(self, depth: int, score: wb.FloatArray, deviance: wb.FloatArray, rise: float) -> int:
        """From the curve before ``depth``, where to look at it again. That is ``depth`` if it may end.

        ``deviance`` is folds x candidates. A solver takes time to resume, so stretches are few and long.
        """
        further: float
        if depth:
            begun = (branch[:depth] for branch in self._branches if depth < len(branch))
            further = max((self._needed(score[own], deviance[:, own], rise) for own in begun), default=depth)
        else:
            further = self._patience * 5 / 3
        if further == depth < self._length:
            further = max(further, self._end_of_cancelling)
        return int(further) if further <= max(depth, self._worthwhile) else self._length

    def _needed(self, score: wb.FloatArray, deviance: wb.FloatArray, rise: float) -> float:
        """The depth that one branch asks for, from its curve so far."""
        depth, best = len(score), lowest(score)
        earliest, since = best + self._patience + 1, depth - 1 - best
        risen, enough = float(score[-1] - score[best]), rise * self._scale(float(score[best]))
        # One outlier can make a hump in the mean.
        most_folds_agree = np.mean(deviance[:, -1] > deviance[:, best]) > 0.5
        if risen > enough and most_folds_agree:
            return max(depth, earliest)
        if since < self._patience * 2 / 3:
            return earliest
        at_this_rate = best + since * enough / risen if risen > 0 else self._length
        return max(earliest, depth + self._patience / 3, at_this_rate)

    def _scale(self, best: float) -> float:
        """What a rise is relative to."""
        if self._data.status is None:
            return abs(best)
        # A partial likelihood holds a constant that grows with the risk sets. Without it an event has
        # a deviance of about 1, as an exponential time has.
        return float(np.average(self._data.status, weights=self._data.weights))

    @cached_property
    def _end_of_cancelling(self) -> int:
        """The depth after the last candidate whose slopes largely cancel, on all the rows.

        Columns that predict only by their difference enter late, after noise has made the error rise.
        """
        problem, used = wb.prepare(self._data.with_constraints(())), self._path.values.any(axis=0)
        columns = self._path.columns[used]
        slopes = self._path.values[:, used] * problem.x_scale[columns]
        variances = problem.weights @ np.square(problem.matrix(columns) @ slopes.T)
        cancels = np.square(slopes).sum(axis=1) > CANCELLING**2 * variances
        return int(self.depths[cancels].max(initial=-1)) + 1

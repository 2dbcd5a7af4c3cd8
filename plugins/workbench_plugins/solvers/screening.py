"""Paths on wide data: solve on a working set, and check all other columns for many lambdas at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.working_set import WorkingSet

SINGLE_EPSILON = 2.0**-24
BATCH = 6
CUSHION = 0.9


@wb.kernel
def first_doubt(
    pulls: NDArray[np.float32],
    rescale: wb.FloatArray,
    margins: wb.FloatArray,
    spread: wb.FloatArray,
    levels: wb.FloatArray,
    weights: wb.FloatArray,
    tolerance: float,
    doubtful: wb.BoolArray,
) -> int:
    """Mark the columns that may violate stationarity at any lambda, and return the first such lambda."""
    first = len(pulls)
    for row in range(len(pulls) - 1, -1, -1):
        found = 0
        for j in range(len(weights)):
            largest = (abs(pulls[row, j]) + margins[row] * spread[j]) * rescale[j]
            doubt = (weights[j] < np.inf) & ~(largest <= levels[row] * weights[j] + tolerance)
            doubtful[j] |= doubt
            found += doubt
        if found:
            first = row
    return first


def entry_levels(penalty: wb.Penalty, task: wb.Task) -> wb.FloatArray:
    if penalty.entry_rate is not None:
        return penalty.entry_rate * task.lambdas
    # Otherwise a bound that holds for every weight and scale present.
    problem, weights = task.problem, task.weights[(task.weights > 0) & (task.weights < np.inf)]
    lambdas, levels = penalty.entry_levels(problem.spread[problem.varies].min() ** 2)
    tried = np.geomspace(weights.min(initial=1), weights.max(initial=1), 32)[:, None]
    with np.errstate(divide="ignore"):
        logs = np.interp(np.log(task.lambdas * tried), np.log(lambdas), np.log(levels), left=-np.inf)
    return np.asarray(CUSHION * (np.exp(logs) / tried).min(axis=0))


class Screened:
    """One problem's progress along its path."""

    def __init__(self, working: WorkingSet, task: wb.Task, penalty: wb.Penalty) -> None:
        self.working, self.task = working, task
        # A column of weight w stays at zero while its gradient is within w times the lambda's level.
        self.levels = levels = entry_levels(penalty, task)
        problem = task.problem
        self.outside = task.weights.copy()
        self.accepted: list[wb.Solution] = []
        self.done = 0
        self.rescale = problem.whole.x_scale * problem.inverse_scale
        self.share = float(problem.whole.weights[problem.index].sum())
        self.pull, self.pull_level = problem.correlations, float(levels[0])
        self.trend = np.zeros(problem.p)
        self.doubtful = task.weights == 0
        self.batch = BATCH

    def propose(self) -> wb.FloatArray:
        """Solve the next lambdas on a set that should suffice, and return their weighted residuals."""
        end = min(self.done + self.batch, len(self.levels))
        level = self.levels[end - 1]
        expected = np.abs(self.pull + self.trend * (self.pull_level - level))
        with np.errstate(invalid="ignore"):
            likely = (expected > CUSHION * level * self.outside) | self.doubtful
        columns = likely.nonzero()[0]
        most = max(64, len(self.working.columns) // 2)
        if len(columns) > most:
            with np.errstate(divide="ignore", invalid="ignore"):
                eagerness = np.maximum(expected[columns], np.abs(self.pull[columns])) / self.outside[columns]
            columns = np.sort(columns[np.lexsort((-eagerness, ~self.doubtful[columns]))[:most]])
        self.outside[columns] = np.inf
        self.working.admit(columns)
        self.trial = self.working.solve(
            self.task.lambdas[self.done : end], self.task.weights[self.working.columns]
        )
        problem = self.task.problem
        residuals = self.working.residuals(self.trial)
        # Centred, they give the same product with the shared matrix as with this fold's own columns.
        residuals -= (residuals @ problem.weights)[:, None]
        size = np.sqrt(np.square(residuals) @ problem.weights / self.share)
        self.margins = (problem.whole.n + 4) * SINGLE_EPSILON * size
        return residuals * problem.weights

    def review(self, pulls: NDArray[np.float32]) -> None:
        """Accept the proposed lambdas up to the first at which an outside column may belong in the model."""
        levels = self.levels[self.done : self.done + len(pulls)]
        self.doubtful = np.zeros(len(self.outside), dtype=bool)
        good = first_doubt(
            pulls,
            self.rescale,
            self.margins,
            self.task.problem.whole.spread,
            levels,
            self.outside,
            self.working.tolerance / 1000,
            self.doubtful,
        )
        latest = np.nan_to_num(pulls[-1] * self.rescale)
        if levels[-1] < self.pull_level:
            self.trend = (latest - self.pull) / (self.pull_level - levels[-1])
        self.pull, self.pull_level = latest, float(levels[-1])
        columns, values, converged, intercepts = self.trial
        if good:
            self.accepted.append(
                wb.Solution(
                    columns,
                    values[:good],
                    converged[:good],
                    None if intercepts is None else intercepts[:good],
                )
            )
            self.done += good
        if good < len(pulls):
            self.working.rewind(self.accepted[-1] if self.accepted else None)


def solve_together(screens: Sequence[Screened]) -> None:
    """Advance folds of one matrix in step, so that a single pass over it checks them all."""
    matrix = screens[0].task.problem.whole.single_precision
    while going := [screen for screen in screens if screen.done < len(screen.levels)]:
        blocks = [screen.propose() for screen in going]
        ends = np.cumsum([len(block) for block in blocks]).tolist()
        stacked = np.zeros((ends[-1], len(matrix)), dtype=np.float32)
        for screen, block, end in zip(going, blocks, ends, strict=True):
            stacked[end - len(block) : end, screen.task.problem.index] = block
        pulls = stacked @ matrix
        for screen, block, end in zip(going, blocks, ends, strict=True):
            screen.review(pulls[end - len(block) : end])

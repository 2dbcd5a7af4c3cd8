"""Paths on wide data: solve on a working set, and check all other columns for many lambdas at once.

The check is one single-precision product with a rigorous margin for its rounding. A column that it cannot
clear joins the working set, and the lambdas from there on are solved again.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.filter import first_possible_violation, forecast, place_residuals
from workbench_plugins.solvers.working_set import NewtonSet, WorkingSet

SINGLE_EPSILON = 2.0**-24
# A column joins in advance when its gradient is forecast to come this close to entering.
NEAR_ENTRY = 0.98
BATCH, LONG_BATCH, CONVEX_LIKELIHOOD_BATCH = 8, 16, 13
# Longer batches need more columns in advance, which costs little while the set is this small.
FEW_COLUMNS = 100
# A likelihood's lambdas cost more to solve again, so it takes more columns that may not be needed.
FEWEST_ADMITTED, FEWEST_FOR_LIKELIHOOD = 48, 96


def entry_levels(penalty: wb.Penalty, task: wb.Task) -> wb.FloatArray:
    """A column of weight w stays at zero while its gradient is within w times the lambda's level."""
    if penalty.entry_rate is not None:
        return penalty.entry_rate * task.lambdas
    # Otherwise a bound that holds for every weight and scale present.
    problem, weights = task.problem, task.weights[(task.weights > 0) & (task.weights < np.inf)]
    lambdas, levels = penalty.entry_levels(problem.spread[problem.varies].min() ** 2)
    tried = np.geomspace(weights.min(initial=1), weights.max(initial=1), 32)[:, None]
    with np.errstate(divide="ignore"):
        logs = np.interp(np.log(task.lambdas * tried), np.log(lambdas), np.log(levels), left=-np.inf)
    return np.asarray(0.9 * (np.exp(logs) / tried).min(axis=0))


class ScreenedPath:
    """One problem's progress along its path."""

    def __init__(self, working: WorkingSet, task: wb.Task, penalty: wb.Penalty) -> None:
        problem = task.problem
        self.working, self.task, self.levels = working, task, entry_levels(penalty, task)
        # The local minimum of a penalty that is not convex may depend on the set, which is then kept small.
        generous = isinstance(working, NewtonSet) and penalty.shape.convex
        self._fewest = FEWEST_FOR_LIKELIHOOD if generous else FEWEST_ADMITTED
        self._batch = CONVEX_LIKELIHOOD_BATCH if generous else LONG_BATCH
        if isinstance(working, NewtonSet):
            working.keeps_residuals = True
        self.accepted: list[wb.Solution] = []
        self.done, self.end = 0, min(self._batch, len(self.levels))
        working.admit((task.weights == 0).nonzero()[0])
        self._outside = np.where(task.weights == 0, np.inf, task.weights)
        self._rescale = problem.whole.x_scale * problem.inverse_scale
        self._slack = working.tolerance / 1000 / float(problem.strictness.max())
        share, self._index = float(problem.whole.weights[problem.index].sum()), problem.index.copy()
        self._rounding = (problem.whole.n + 4) * SINGLE_EPSILON / share**0.5
        self._neg_gradient, self._gradient_level = problem.correlations.copy(), float(self.levels[0])
        self._priority = np.abs(self._neg_gradient) / self._outside

    def propose(self, out: NDArray[np.float32]) -> None:
        """Solve the next lambdas on a set that should suffice, and fill ``out`` with weighted residuals."""
        problem, working = self.task.problem, self.working
        columns = (self._priority > NEAR_ENTRY * self.levels[self.end - 1]).nonzero()[0]
        most = max(self._fewest, int(np.count_nonzero(working.coefs)) // 2)
        if len(columns) > most:
            priority = self._priority[columns]
            columns = columns[priority >= np.partition(priority, -most)[-most]]
        if len(columns) > most:
            strength = np.abs(self._neg_gradient[columns]) / self._outside[columns]
            columns = np.sort(columns[np.lexsort((-strength, -self._priority[columns]))[:most]])
        self._outside[columns] = np.inf
        working.admit(columns)
        self._trial = working.solve(
            self.task.lambdas[self.done : self.end], self.task.weights[working.columns]
        )
        residuals, self._margins = np.ascontiguousarray(working.residuals(self._trial)), np.empty(len(out))
        place_residuals(residuals, problem.weights, self._index, self._rounding, out, self._margins)

    def review(self, neg_gradients: NDArray[np.float32]) -> None:
        """Accept the proposed lambdas up to the first at which an outside column may belong in the model."""
        levels, working = self.levels[self.done : self.end], self.working
        spread = self.task.problem.whole.spread
        self._priority[:] = 0
        good = first_possible_violation(
            neg_gradients,
            self._margins,
            levels,
            self._rescale,
            spread,
            self._outside,
            self._slack,
            self._priority,
        )
        if good:
            self.accepted.append(self._trial.rows(slice(good)))
        if good < len(neg_gradients):
            working.rewind(self.accepted[-1] if self.accepted else None)
        self.done += good
        short = len(working.columns) > FEW_COLUMNS and self.task.problem.family.is_least_squares
        self.end = min(self.done + (BATCH if short else self._batch), len(self.levels))
        fallen = self._gradient_level - levels[-1]
        step_ratio = min((levels[-1] - self.levels[self.end - 1]) / fallen, 1.0) if fallen > 0 else 0.0
        forecast(
            neg_gradients[-1], self._rescale, self._outside, step_ratio, self._neg_gradient, self._priority
        )
        self._gradient_level = float(levels[-1])


def solve_together(screens: Sequence[ScreenedPath]) -> None:
    """Advance folds of one matrix in step, so that a single pass over it checks them all."""
    matrix = screens[0].task.problem.whole.single_precision
    while going := [screen for screen in screens if screen.done < len(screen.levels)]:
        parts = [
            slice(*ends) for ends in pairwise(accumulate((each.end - each.done for each in going), initial=0))
        ]
        stacked = np.zeros((parts[-1].stop, len(matrix)), dtype=np.float32)
        for screen, part in zip(going, parts, strict=True):
            screen.propose(stacked[part])
        with np.errstate(all="ignore"):
            neg_gradients = stacked @ matrix
        for screen, part in zip(going, parts, strict=True):
            screen.review(neg_gradients[part])

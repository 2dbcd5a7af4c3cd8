"""Paths on wide data: solve on a working set, and check all other variables for many lambdas at once.

The check is one single-precision product with a rigorous margin for its rounding. A variable that it cannot
clear joins the working set, and the lambdas from there on are solved again.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.filter import first_possible_violation, forecast, place_residuals
from workbench_plugins.solvers.kernels.members import NEAR_ENTRY
from workbench_plugins.solvers.newton import NewtonSet
from workbench_plugins.solvers.routes import Route
from workbench_plugins.solvers.variables import Fits

SINGLE_EPSILON = 2.0**-24
NO_SCREENING_UP_TO = 128
# Its kernel evaluates the earlier fits again for each batch, and spends little on columns that stay at zero.
NO_SCREENING_OF_LIKELIHOOD_UP_TO = 512
BATCH, LONG_BATCH, CONVEX_LIKELIHOOD_BATCH = 8, 16, 13
# Longer batches need more columns in advance, which costs little while the set is this small.
FEW_COLUMNS = 100
FEW_FITS = 3
"""A kernel should have so many to extrapolate from."""
# A likelihood's lambdas cost more to solve again, so it takes more columns that may not be needed.
FEWEST_ADMITTED, FEWEST_FOR_LIKELIHOOD = 48, 96
SPARSE_NEAR_ENTRY, SPARSE_BATCH = 0.85, 12
"""A sparse column that stays at zero costs next to nothing."""


def _is_convex_likelihood(route: Route) -> bool:
    """The local minimum of a penalty that is not convex may depend on the set, which is then kept small."""
    return bool(route.form and route.form.convex and not route.working.problem.family.is_least_squares)


def needs_screening(route: Route) -> bool:
    variables = route.working.variables
    most = NO_SCREENING_OF_LIKELIHOOD_UP_TO if _is_convex_likelihood(route) else NO_SCREENING_UP_TO
    return not variables.task.problem.has_full_gram and variables.coefficient_count > most


def entry_levels(penalty: wb.Penalty, task: wb.Task) -> wb.FloatArray:
    """A variable of weight w stays at zero while its gradient is within w times the lambda's level."""
    if penalty.entry_rate is not None:
        return penalty.entry_rate * task.lambdas
    # Otherwise a bound that holds for every weight and scale present.
    problem, weights = task.problem, task.weights[(task.weights > 0) & (task.weights < np.inf)]
    lambdas, levels = penalty.entry_levels(problem.spread[problem.varies].min() ** 2)
    tried = np.geomspace(weights.min(initial=1), weights.max(initial=1), 32)[:, None]
    with np.errstate(divide="ignore"):
        logs = np.interp(np.log(task.lambdas * tried), np.log(lambdas), np.log(levels), left=-np.inf)
    return np.asarray(0.9 * (np.exp(logs) / tried).min(axis=0))


def rounding_of(problem: wb.Problem) -> float:
    """The most by which a single-precision product is off, for a column and residuals of unit spread."""
    if problem.is_sparse:
        # Only the residuals and the result are rounded.
        return 4 * SINGLE_EPSILON
    share = float(problem.whole.weights[problem.index].sum())
    return float((problem.whole.n + 4) * SINGLE_EPSILON / share**0.5)


class ScreenedPath:
    """One problem's progress along its path."""

    def __init__(self, route: Route, start: wb.Solution | None) -> None:
        self._route, working, variables = route, route.working, route.working.variables
        problem, self.lambdas, _ = variables.task
        self.whole, self._levels = problem.whole, entry_levels(route.penalty, variables.task)
        generous = _is_convex_likelihood(route)
        self._fewest = FEWEST_FOR_LIKELIHOOD if generous else FEWEST_ADMITTED
        self._batch = CONVEX_LIKELIHOOD_BATCH if generous else LONG_BATCH
        # The kernels of a group lasso take longer to start a batch.
        self._shortens = problem.family.is_least_squares and not (
            variables.are_blocks and route.penalty.shape.convex
        )
        if isinstance(working, NewtonSet):
            working.is_screened = True
        self._near = NEAR_ENTRY
        if working.is_sparse:
            self._near, self._fewest, self._batch, self._shortens = (
                SPARSE_NEAR_ENTRY,
                problem.p,
                SPARSE_BATCH,
                False,
            )
        self._failures = 0
        self._accepted = [working.begin(self.lambdas, start)]
        working.admit((working.outside() == 0).nonzero()[0])
        self._outside, (self._rescale, self._spread) = working.outside(), variables.screening_scales()
        # At lambda 0, all gradients are as small as the tolerance leaves them, and no smaller.
        self._slack = working.tolerance / (1000 if self.lambdas[-1] else 1) / float(problem.strictness.max())
        self._index, self._rounding = problem.index.copy(), rounding_of(problem)
        self._neg_gradient, self._gradient_level = variables.null_gradients(), float(self._levels[0])
        self._priority = np.abs(self._neg_gradient) / self._outside
        self.done, self.end, self._given = 0, min(self._batch, len(self.lambdas)), 0
        if start:
            # The last given fit is checked again, for its gradients.
            self._given = self.end = len(start.values)
            self.done, self._gradient_level, self._priority[:] = self.end - 1, 0.0, 0.0

    def propose(self, out: NDArray[np.float32]) -> int:
        """Solve the next lambdas on a set that should suffice.

        Their weighted residuals go in the first rows of ``out``, and their number is returned.
        """
        working, earlier = self._route.working, self._accepted[-1]
        if len(earlier.values) < FEW_FITS:
            earlier = Fits.join(self._accepted[-FEW_FITS:])
        joining = (self._priority > self._near * self._levels[self.end - 1]).nonzero()[0]
        # In variables, of which a block has several coefficients.
        selected = np.count_nonzero(earlier.values[-1]) * len(self._outside) / working.problem.p
        most = max(self._fewest, int(selected) // 2) << max(self._failures - 1, 0)
        if len(joining) > most:
            priority = self._priority[joining]
            joining = joining[priority >= np.partition(priority, -most)[-most]]
        if len(joining) > most:
            strength = np.abs(self._neg_gradient[joining]) / self._outside[joining]
            joining = np.sort(joining[np.lexsort((-strength, -self._priority[joining]))[:most]])
        self._outside[joining] = np.inf
        working.admit(joining)
        if self.done < self._given:
            self._trial = Fits(earlier.lambdas[-1:], working.padded(earlier)[-1:], earlier.converged[-1:])
        else:
            self._trial = self._route.advance(self.lambdas[self.done : self.end], earlier)
        residuals = np.ascontiguousarray(working.residuals(self._trial))
        self.end, self._margins = self.done + len(residuals), np.empty(len(residuals))
        rows = working.problem.weights, self._index, working.problem.is_centred
        place_residuals(residuals, *rows, self._rounding, out, self._margins)
        return len(residuals)

    def review(self, neg_gradients: NDArray[np.float32]) -> None:
        """Accept the proposed lambdas up to the first at which another variable may belong in the model."""
        levels, working = self._levels[self.done : self.end], self._route.working
        neg_gradients, self._priority[:] = working.variables.screened(neg_gradients), 0
        scales = self._rescale, self._spread, self._outside
        good = first_possible_violation(
            neg_gradients, self._margins, levels, *scales, self._slack, self._priority
        )
        if self.done < self._given:
            good = 1
        elif good:
            self._accepted.append(self._trial.rows(slice(good)))
        self.done += good
        # A convex path may start cold at a small lambda, where thousands of variables have to join.
        self._failures = 0 if good or not self._route.penalty.shape.convex else self._failures + 1
        short = self._shortens and working.starts[-1] > FEW_COLUMNS
        self.end = min(self.done + (BATCH if short else self._batch), len(self.lambdas))
        fallen = self._gradient_level - levels[-1]
        step_ratio = min((levels[-1] - self._levels[self.end - 1]) / fallen, 1.0) if fallen > 0 else 0.0
        forecast(
            neg_gradients[-1], self._rescale, self._outside, step_ratio, self._neg_gradient, self._priority
        )
        self._gradient_level = float(levels[-1])

    def solution(self) -> wb.Solution:
        return self._route.working.solution(Fits.join(self._accepted[1:]))


def solve_together(screens: Sequence[ScreenedPath]) -> Iterator[wb.Solution]:
    """Advance folds of one matrix in step, so that a single pass over it checks them all."""
    whole = screens[0].whole
    matrix: Any = whole.matrix(np.arange(whole.p)) if whole.is_sparse else whole.single_precision
    while going := [screen for screen in screens if screen.done < len(screen.lambdas)]:
        stacked = np.zeros(
            (sum(each.end - each.done for each in going), len(whole.weights)), dtype=np.float32
        )
        ends = [0]
        for screen in going:
            ends.append(ends[-1] + screen.propose(stacked[ends[-1] :]))
        with np.errstate(all="ignore"):
            neg_gradients = np.ascontiguousarray(stacked[: ends[-1]] @ matrix, np.float32)
        for screen, (first, end) in zip(going, pairwise(ends), strict=True):
            screen.review(neg_gradients[first:end])
    return map(ScreenedPath.solution, screens)

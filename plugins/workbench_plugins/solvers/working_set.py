"""The columns that the compiled kernels are looking at, and their state on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.families.cox import Cox, PartialLikelihood
from workbench_plugins.families.risk_sets import new_sums
from workbench_plugins.solvers.dual import dual_path, has_ridge_term
from workbench_plugins.solvers.kernels.anchored import Anchor
from workbench_plugins.solvers.kernels.descent import new_state
from workbench_plugins.solvers.kernels.least_squares import gram_path
from workbench_plugins.solvers.kernels.likelihood import PRODUCTS_AT_ONCE, CoxWork
from workbench_plugins.solvers.kernels.newton import NO_HESSIAN, new_scratch, newton_path
from workbench_plugins.solvers.kernels.quadratic_model import new_model
from workbench_plugins.solvers.kernels.rescaled import rescaled_path
from workbench_plugins.solvers.kernels.shared_rows import SharedRows, read_columns
from workbench_plugins.solvers.kernels.table_descent import table_path

# Past this many active columns per row, the n x n dual system is the smaller problem.
# A likelihood's kernel keeps its factor from one lambda to the next, and so stays ahead for longer.
CROWDED, LIKELIHOOD_CROWDED = 1.25, 3
FEWEST_FOR_DUAL = 100
SPARE_MEMBERS = 48
FEW_CELLS = 30_000
"""A matrix no larger gains less from ``read_columns`` than it would cost to compile."""
# A path is extrapolated by a polynomial in this power of lambda, through this many fits. A lasso's is nearly
# linear in lambda on tall data, and in its logarithm where classes separate. A ridge's has no kinks.
# On wide data the kinks are so many that a longer history misleads.
KINKED_PATH, WIDE_PATH, SMOOTH_PATH = (0.5, 4), (0.5, 3), (0.01, 6)


def is_compiled(family: wb.Loss) -> bool:
    return family.is_least_squares or _likelihood(family) is not None or type(family).bind is Cox.bind


@lru_cache(maxsize=64)
def _likelihood(family: wb.Loss) -> Literal["logistic", "poisson"] | None:
    """Which of the kernels' two likelihoods this is. With a canonical link, the mean settles that."""
    if not family.is_canonical:
        return None
    eta = np.array([-4.0, -0.7, 0.3, 2.5])
    with np.errstate(all="ignore"):
        mean = family.mean(eta)
    if np.allclose(mean, np.exp(eta), rtol=1e-12, atol=0):
        return "poisson"
    return "logistic" if np.allclose(mean / (1 - mean), np.exp(eta), rtol=1e-12, atol=0) else None


def loss_arguments(
    problem: wb.Problem,
) -> tuple[wb.FloatArray, wb.FloatArray, wb.FloatArray, bool, CoxWork | None]:
    """A likelihood as kernels take it: y, the weights, the offset, whether it is logistic, and Cox's sums."""
    loss, cox = problem.bound_loss, None
    offset = np.zeros(problem.n) if loss.offset is None else loss.offset.copy()
    if isinstance(loss, PartialLikelihood):
        products = np.empty((min(PRODUCTS_AT_ONCE, problem.p + 1) + 1, problem.n))
        cox = CoxWork(loss.sets, new_sums(loss.sets), new_sums(loss.sets), products)
    return problem.y, problem.weights, offset, _likelihood(problem.family) == "logistic", cox


def working_set(
    problem: wb.Problem, pieces: wb.FloatArray, jumps: bool = False, by_curvature: bool = False
) -> "WorkingSet":
    if problem.family.is_least_squares:
        return GramSet(problem, pieces, jumps)
    return NewtonSet(problem, pieces, by_curvature, jumps)


def least_squares_kernel(pieces: wb.FloatArray) -> Callable[..., tuple[wb.FloatArray, wb.BoolArray]]:
    """``pieces``, here and below, may also be a formula's table."""
    return gram_path if pieces.ndim == 3 else table_path


def _enlarged(array: wb.FloatArray, shape: tuple[int, ...], used: tuple[int, ...]) -> wb.FloatArray:
    larger = np.empty(shape)
    kept = tuple(slice(count) for count in used)
    larger[kept] = array[kept]
    return larger


class WorkingSet(ABC):
    """Solves a penalised problem on a growing set of columns, each time from the last solution."""

    growth = 2.5
    """Room for this many times the columns is made at once."""

    def __init__(self, problem: wb.Problem, pieces: wb.FloatArray) -> None:
        self.problem, self.pieces = problem, pieces
        self.tolerance = wb.TOLERANCE * problem.gradient_scale
        self.columns: wb.IntArray = np.zeros(0, dtype=np.intp)
        self.coefs = np.zeros(0)
        self.intercept = problem.null_intercept
        # The intercept's ones, then the standardised columns: each a row, for the kernels' sake.
        self.rows = np.ones((1, problem.n))
        self.strictness = np.array([problem.intercept_strictness])
        self._absent = (problem.weights == 0).nonzero()[0]

    @cached_property
    def _source(self) -> tuple[wb.FloatArray, wb.IntArray, wb.FloatArray, wb.FloatArray]:
        """What ``read_columns`` needs. A row of weight 0 may hold anything, so another stands in for it."""
        problem = self.problem
        index = np.where(problem.weights > 0, problem.index, problem.index[problem.weights.argmax()])
        return problem.source, index, problem.x_mean, problem.inverse_scale

    def admit(self, columns: wb.IntArray, cells: wb.FloatArray | None = None) -> None:
        """Add columns of the problem, or ``cells`` in their place, at zero."""
        problem, old, new = self.problem, len(self.columns) + 1, len(self.columns) + len(columns) + 1
        if new > len(self.rows):
            capacity = min(max(int(self.growth * new), 384) + 8, problem.p + 1)
            self.rows = _enlarged(self.rows, (capacity, problem.n), (old,))
        if cells is None and problem.source.size > FEW_CELLS:
            read_columns(*self._source, np.array(columns, np.intp), self.rows[old:new])
        else:
            self.rows[old:new] = (problem.columns(columns) if cells is None else cells).T
        if len(self._absent):
            # A row of weight 0 may hold anything, which must not overflow or hold back a step.
            self.rows[old:new, self._absent] = 0
        self._add(columns, problem.strictness[columns] if cells is None else np.ones(len(columns)))

    def _add(self, columns: wb.IntArray, strictness: wb.FloatArray) -> None:
        self.strictness = np.concatenate([self.strictness, strictness])
        self.columns = np.concatenate([self.columns, columns])
        self.coefs = np.concatenate([self.coefs, np.zeros(len(columns))])

    def rewind(self, earlier: wb.Solution | None) -> None:
        """Go back to the last row of an earlier solution, or to the empty model."""
        self.coefs[:], self.intercept = 0, self.problem.null_intercept
        if earlier is not None:
            self.coefs[: len(earlier.columns)] = earlier.values[-1]
            self.intercept = 0.0 if earlier.intercepts is None else earlier.intercepts[-1]

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        """``weights`` has an entry for each column of the set; for a likelihood's lasso, it may have rows."""
        most = CROWDED if self.problem.family.is_least_squares else LIKELIHOOD_CROWDED
        crowded = np.count_nonzero(self.coefs) > max(most * self.problem.n, FEWEST_FOR_DUAL)
        if crowded and self.problem.family.is_canonical and has_ridge_term(self.pieces) and lambdas.all():
            rows, start = self.rows[: len(weights) + 1], np.r_[self.intercept, self.coefs]
            path = dual_path(
                self.problem,
                rows,
                start,
                np.r_[0, weights],
                lambdas,
                self.pieces,
                self.tolerance / 10 / self.strictness,
            )
            if path is not None:
                self.intercept, self.coefs = path[-1, 0], path[-1, 1:].copy()
                intercepts = None if self.problem.family.is_least_squares else path[:, 0]
                return wb.Solution(self.columns, path[:, 1:], np.ones(len(path), dtype=bool), intercepts)
        return self._solve_by_kernel(lambdas, weights)

    @abstractmethod
    def _solve_by_kernel(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution: ...

    def residuals(self, solution: wb.Solution) -> wb.FloatArray:
        """Lambdas x rows."""
        eta = solution.values @ self.rows[1 : len(solution.columns) + 1]
        if solution.intercepts is not None:
            eta += solution.intercepts[:, None]
        return self.problem.neg_gradient(eta)


class GramSet(WorkingSet):
    """Least squares needs only the Gram matrix of the set."""

    def __init__(self, problem: wb.Problem, pieces: wb.FloatArray, jumps: bool) -> None:
        super().__init__(problem, pieces)
        self._jumps = jumps
        self._gram = np.empty((0, 0))
        self._state = new_state(0)
        self._covered = 0

    def _extend_gram(self) -> None:
        old, new = self._covered, len(self.columns)
        if new > len(self._gram):
            self._grow(len(self.rows) - 1, old)
        rows = self.rows[1 : new + 1]
        block = (rows[old:] * self.problem.weights) @ rows.T
        self._gram[old:new, :new] = block
        self._gram[:old, old:new] = block[:, :old].T
        self._covered = new

    def _grow(self, capacity: int, used: int) -> None:
        self._gram = _enlarged(self._gram, (capacity, capacity), (used, used))
        R, reals, integers = self._state
        self._state = new_R, new_reals, new_integers = new_state(capacity)
        size = integers[0, 0]
        new_R[:size, :size] = R[:size, :size]
        new_reals[:, : reals.shape[1]], new_integers[:, : integers.shape[1]] = reals, integers

    def _solve_by_kernel(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        if self._covered < len(self.columns):
            self._extend_gram()
        c, strictness = self.problem.correlations[self.columns], self.strictness[1:]
        # Read-only, like the problem's own, or the kernel would be compiled twice.
        strictness.setflags(write=False)
        values, converged = least_squares_kernel(self.pieces)(
            self._gram,
            c,
            self.coefs,
            weights,
            lambdas,
            self.pieces,
            self._jumps,
            self.tolerance,
            strictness,
            *self._state,
        )
        return wb.Solution(self.columns, values, converged)


class Stretch(NamedTuple):
    """Consecutive fits of a path, with the intercept first, and the penalty weights behind them."""

    lambdas: wb.FloatArray
    values: wb.FloatArray
    weights: wb.FloatArray

    def before(self, lam: float, start: wb.FloatArray, weights: wb.FloatArray) -> int:
        """How many of the fits lead up to this call, which may have more columns. 0 if it is another path."""
        count, m = np.count_nonzero(self.lambdas > lam), self.values.shape[1]
        is_same = (
            self.values[count - 1].tobytes() == start[:m].tobytes()
            and self.weights.tobytes() == weights[:, :m].tobytes()
            and not np.count_nonzero(start[m:])
        )
        return int(count) if is_same else 0


class NewtonSet(WorkingSet):
    """A likelihood's curvature changes along the path, so the kernel keeps its own Hessian."""

    growth = 1.25
    _shared: SharedRows | None = None
    _anchor: Anchor | None = None
    keeps_residuals = False
    """Whether ``residuals`` will be asked for, which the kernel then saves."""

    def __init__(
        self, problem: wb.Problem, pieces: wb.FloatArray, by_curvature: bool = False, jumps: bool = False
    ) -> None:
        super().__init__(problem, pieces)
        self._by_curvature, self._jumps = by_curvature, jumps
        self._loss = loss_arguments(problem)
        self._ridge, self._rest = 0.0, pieces
        if has_ridge_term(pieces):
            self._ridge, self._rest = pieces.item(1, 0, 2), pieces * [1, 1, 0]
        self._smooth = bool(self._ridge) and not pieces.item(1, 0, 1)
        is_lasso = pieces.ndim == 3 and pieces.shape[1] == 1 and np.count_nonzero(self._rest) == 1
        self._scalable = bool(self._loss[3] and is_lasso and pieces.item(1, 0, 1))
        self._latest: Stretch | None = None
        self._capacity = self._most_members = 0

    def _solve_by_kernel(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        m = len(self.columns) + 1
        start, padded = np.empty(m), np.empty((len(weights) if weights.ndim == 2 else 1, m))
        start[0], start[1:] = self.intercept, self.coefs
        padded[:, 0], padded[:, 1:] = 0.0 if self.problem.family.has_intercept else np.inf, weights
        solve = self._rescaled if self._by_curvature else self._newton
        # A little inside the tolerance, so that a check with other rounding agrees.
        values, converged = solve(start, padded, lambdas, 0.9 * self.tolerance)
        self.intercept, self.coefs = values[-1, 0], values[-1, 1:].copy()
        self._solution = wb.Solution(self.columns, values[:, 1:], converged, values[:, 0])
        return self._solution

    def _rescaled(
        self, start: wb.FloatArray, weights: wb.FloatArray, lambdas: wb.FloatArray, tolerance: float
    ) -> tuple[wb.FloatArray, wb.BoolArray]:
        return rescaled_path(
            self.rows,
            *self._loss,
            start,
            weights[0],
            lambdas,
            self.pieces,
            tolerance,
            self.strictness,
            *new_model(len(start), len(start), self.problem.n),
            *new_state(len(start)),
            np.append(1.0, self.problem.spread[self.columns]),
            self._jumps,
        )

    def _make_room(self, members: int) -> None:
        """Start again with no Hessian."""
        self._capacity, self._most_members = len(self.rows), members
        members = min(members, self._capacity)
        model = new_model(self._capacity, members, self.problem.n)
        self._model, self._state, self._age = model, new_state(members), np.array(NO_HESSIAN)

    def _newton(
        self, start: wb.FloatArray, weights: wb.FloatArray, lambdas: wb.FloatArray, tolerance: float
    ) -> tuple[wb.FloatArray, wb.BoolArray]:
        m, n, count = len(start), self.problem.n, len(lambdas)
        ridge = np.zeros(m)
        if self._ridge:
            usable = weights[0] < np.inf
            np.multiply(weights[0], self._ridge, out=ridge, where=usable)
            if self._smooth:
                weights[0, usable] = 0
        power, history = SMOOTH_PATH if self._smooth else WIDE_PATH if self.problem.p > n else KINKED_PATH
        # Fits under different weights do not lie on one curve.
        history = history if len(weights) == 1 else 1
        earlier, fits, latest = lambdas[:1], start[None], self._latest
        if latest is not None and (end := latest.before(lambdas[0], start, weights)):
            earlier, fits = latest.lambdas[:end][-history:], latest.values[:end][-history:]
        if latest is None or not end or m > self._capacity:
            # A lasso has hardly more members than rows. Spare room would cost page faults.
            self._make_room(max(self._most_members, n * (2 if self._ridge else 1) + SPARE_MEMBERS))
        lambdas, values = np.concatenate([earlier, lambdas]), np.zeros((len(fits) + count, m))
        values[: len(fits), : fits.shape[1]] = fits
        converged, self._residuals = np.empty(count, bool), np.empty((count * self.keeps_residuals, n))
        every, fit_scratch, points, memory = new_scratch(m, n, history)
        done = skipped = 0
        while True:
            done += newton_path(
                self.rows,
                *self._loss,
                self._shared,
                self._anchor,
                weights[min(done, len(weights) - 1) :],
                ridge,
                lambdas[skipped:],
                self._rest,
                tolerance,
                self.strictness,
                lambdas[skipped:] ** power,
                history,
                self._scalable,
                *self._model,
                *self._state,
                self._age,
                every,
                fit_scratch,
                points,
                memory,
                values[skipped:],
                converged[done:],
                self._residuals[done:],
            )
            if done == count:
                break
            skipped = len(fits) + done - 1
            self._make_room(self._most_members * 3 // 2)
        # A lone start is at no lambda of its own.
        first = int(len(fits) == 1)
        self._latest = Stretch(lambdas[first:], values[first:], weights)
        return values[-count:], converged

    def residuals(self, solution: wb.Solution) -> wb.FloatArray:
        if self.keeps_residuals and self._latest and solution is self._solution:
            return self._residuals
        return super().residuals(solution)

"""The columns that a solver is looking at, and its state on them."""

from abc import ABC, abstractmethod

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import new_state
from workbench_plugins.solvers.kernels.least_squares import gram_path


class WorkingSet(ABC):
    """Solves a penalised problem on a growing set of columns, each time from the last solution."""

    def __init__(self, problem: wb.Problem, pieces: wb.FloatArray, jumps: bool) -> None:
        self.problem, self.pieces, self.jumps = problem, pieces, jumps
        self.tolerance = wb.TOLERANCE * problem.gradient_scale
        self.columns: wb.IntArray = np.zeros(0, dtype=np.intp)

    @abstractmethod
    def admit(self, columns: wb.IntArray) -> None:
        """Add columns, at zero."""

    @abstractmethod
    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        """``weights`` has one entry for each column of the set."""

    @abstractmethod
    def residuals(self, solution: wb.Solution) -> wb.FloatArray:
        """Lambdas x rows, for the solution just returned."""

    @abstractmethod
    def rewind(self, values: wb.FloatArray, intercept: float) -> None:
        """Go back to an earlier solution, which may cover only the first columns."""


def enlarged(array: wb.FloatArray, shape: tuple[int, ...], used: tuple[int, ...]) -> wb.FloatArray:
    larger = np.empty(shape)
    kept = tuple(slice(count) for count in used)
    larger[kept] = array[kept]
    return larger


class Factor:
    """The kernel's Cholesky factor and scratch space."""

    def __init__(self, capacity: int = 0) -> None:
        self.arrays = new_state(capacity)

    def grow(self, capacity: int) -> None:
        R, reals, integers = self.arrays
        self.arrays = new_R, new_reals, new_integers = new_state(capacity)
        size = integers[0, 0]
        new_R[:size, :size] = R[:size, :size]
        new_reals[:, : reals.shape[1]], new_integers[:, : integers.shape[1]] = reals, integers


class GramSet(WorkingSet):
    """Least squares needs only the Gram matrix of the set."""

    def __init__(self, problem: wb.Problem, pieces: wb.FloatArray, jumps: bool) -> None:
        super().__init__(problem, pieces, jumps)
        self._rows = np.empty((0, problem.n))
        self._gram = np.empty((0, 0))
        self._coefs = np.zeros(0)
        self._factor = Factor()

    def admit(self, columns: wb.IntArray) -> None:
        old, new = len(self.columns), len(self.columns) + len(columns)
        if new > len(self._gram):
            capacity = min(max(2 * new, 256) + 8, self.problem.p)
            self._rows = enlarged(self._rows, (capacity, self.problem.n), (old,))
            self._gram = enlarged(self._gram, (capacity, capacity), (old, old))
            self._factor.grow(capacity)
        self._rows[old:new] = self.problem.columns(columns).T
        block = (self._rows[old:new] * self.problem.weights) @ self._rows[:new].T
        self._gram[old:new, :new] = block
        self._gram[:old, old:new] = block[:, :old].T
        self.columns = np.concatenate([self.columns, columns])
        self._coefs = np.concatenate([self._coefs, np.zeros(len(columns))])

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.Solution:
        c = self.problem.correlations[self.columns]
        values, converged = gram_path(
            self._gram, c, self._coefs, weights, lambdas, self.pieces, self.jumps, self.tolerance, *self._factor.arrays
        )
        return wb.Solution(self.columns, values, converged)

    def residuals(self, solution: wb.Solution) -> wb.FloatArray:
        return self.problem.y - solution.values @ self._rows[: len(self.columns)]

    def rewind(self, values: wb.FloatArray, intercept: float) -> None:
        self._coefs[:] = 0
        self._coefs[: len(values)] = values

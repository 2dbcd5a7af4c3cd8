"""The variables that a task's penalty falls on, as a solver reads them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.design import read_columns

LONGEST_HISTORY = 6
"""No kernel extrapolates from more fits."""


def floor_of(problem: wb.Problem) -> float:
    """The least that a column's coefficient may be."""
    return 0.0 if problem.positive else -np.inf


def times_weights(lambdas: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
    """A row for each lambda. Also at 0, an infinite weight removes its variable."""
    if lambdas[-1]:
        return lambdas[:, None] * weights
    return np.where(weights < np.inf, lambdas[:, None], 1.0) * weights


class Fits(NamedTuple):
    """Consecutive fits on a working set. Each has the intercept, then the coefficients in the set's order."""

    lambdas: wb.FloatArray
    """NaN for a start that is at none."""
    values: wb.FloatArray
    converged: wb.BoolArray
    residuals: wb.FloatArray | None = None
    """Times their weights, if a kernel has kept them."""

    @classmethod
    def start(cls, coefs: wb.FloatArray) -> Self:
        return cls(np.array([np.nan]), coefs[None], np.array([True]))

    @classmethod
    def join(cls, parts: Sequence["Fits"]) -> "Fits":
        """The set may have grown from one to the next."""
        if len(parts) == 1:
            return parts[0]
        lambdas = np.concatenate([part.lambdas for part in parts])
        values, row = np.zeros((len(lambdas), parts[-1].values.shape[1])), 0
        for part in parts:
            values[row : row + len(part.values), : part.values.shape[1]] = part.values
            row += len(part.values)
        return cls(lambdas, values, np.concatenate([part.converged for part in parts]))

    def rows(self, chosen: slice) -> "Fits":
        residuals = None if self.residuals is None else self.residuals[chosen]
        return Fits(self.lambdas[chosen], self.values[chosen], self.converged[chosen], residuals)


class Variables:
    """Each is a column. ``blocks/variables.py`` makes them blocks."""

    are_blocks = False

    def __init__(self, task: wb.Task) -> None:
        self.task, self.problem, self.weights = task, task.problem, task.weights

    @property
    def coefficient_count(self) -> int:
        return int(np.count_nonzero(self.weights < np.inf))

    def ends(self, chosen: wb.IntArray) -> wb.IntArray:
        """Where each one's coefficients end, if they come one after another."""
        return np.arange(1, len(chosen) + 1)

    def scales(self, chosen: wb.IntArray) -> tuple[wb.FloatArray, wb.FloatArray, wb.FloatArray]:
        """Their spreads, ranks and strictness, as a ``Design`` has them."""
        return self.problem.spread[chosen], np.ones(len(chosen)), self.problem.strictness[chosen]

    def read(self, chosen: wb.IntArray, out: wb.FloatArray) -> None:
        """Begin a row with the cells of each of their coefficients."""
        if self.problem.is_sparse:
            out[:, : self.problem.n] = self.problem.columns(chosen).T
        else:
            read_columns(*self._source, np.array(chosen, np.intp), out)

    def sparse(self, chosen: wb.IntArray) -> wb.SparseColumns:
        """Of sparse X: a column for each of their coefficients."""
        return cast(wb.SparseColumns, self.problem.matrix(chosen))

    @cached_property
    def _source(self) -> tuple[wb.FloatArray, wb.IntArray, wb.FloatArray, wb.FloatArray]:
        problem = self.problem
        return problem.source, problem.index.copy(), problem.x_mean, problem.inverse_scale

    def null_gradients(self) -> wb.FloatArray:
        """Each variable's at the empty model, up to sign. It is 0 if it points where that may not go."""
        return np.maximum(self.problem.correlations, floor_of(self.problem))

    def screening_scales(self) -> tuple[wb.FloatArray, wb.FloatArray]:
        """What turns ``screened`` gradients into this problem's; and their error for a unit margin."""
        problem = self.problem
        return problem.whole.x_scale * problem.inverse_scale, problem.whole.spread

    def screened(self, neg_gradients: NDArray[np.float32]) -> NDArray[np.float32]:
        """From the gradients in the columns of the shared matrix, one for each variable."""
        return np.maximum(neg_gradients, 0) if self.problem.positive else neg_gradients

    def first_fit(self) -> wb.Solution | None:
        """Where a path starts, if not at the empty model."""
        return None

    def from_solution(self, solution: wb.Solution) -> tuple[wb.IntArray, wb.FloatArray]:
        """The variables that it uses, and their coefficients."""
        used = solution.values.any(axis=0)
        return solution.columns[used], solution.values[:, used]

    def to_columns(self, chosen: wb.IntArray, values: wb.FloatArray) -> tuple[wb.IntArray, wb.FloatArray]:
        """From fits on these variables, with the intercept first, the columns in use and their values."""
        used = values.any(axis=0)[1:].nonzero()[0]
        used = used[chosen[used].argsort()]
        return chosen[used], values.take(used + 1, axis=1)

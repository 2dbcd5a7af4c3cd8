"""Accelerator for least squares on columns: the model is the loss, so a path needs only a Gram matrix."""

from collections.abc import Callable
from functools import lru_cache
from threading import get_ident

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import State, new_state
from workbench_plugins.solvers.kernels.least_squares import gram_path
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.pieces import Pieces
from workbench_plugins.solvers.kernels.table import Table
from workbench_plugins.solvers.kernels.table_descent import table_path
from workbench_plugins.solvers.tabulation import disagreeing
from workbench_plugins.solvers.variables import Fits, Variables, floor_of
from workbench_plugins.solvers.working_set import WorkingSet


def path_on_gram(
    form: Form,
    gram: wb.FloatArray,
    correlations: wb.FloatArray,
    start: wb.FloatArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    tolerance: float,
    state: State,
) -> tuple[wb.FloatArray, wb.BoolArray]:
    """The values at each lambda, and whether they converged."""
    values, converged = np.empty((len(lambdas), len(start))), np.empty(len(lambdas), bool)
    kernel: Callable[..., None] = gram_path if isinstance(form, Pieces) else table_path
    kernel(form, gram, correlations, start, weights, lambdas, tolerance, state, values, converged)
    return values, converged


@lru_cache(maxsize=1)
def _scratch(p: int, thread: int) -> tuple[wb.IntArray, State]:
    """On small data, making these anew would take longer than the fit."""
    columns = np.arange(p)
    columns.setflags(write=False)
    return columns, new_state(p)


def on_full_gram(
    penalty: wb.Penalty, form: Form, task: wb.Task, start: wb.Solution | None
) -> wb.Solution | None:
    """Where the problem keeps its whole Gram matrix, no cell is read."""
    problem, lambdas, weights = task
    if not (problem.has_full_gram and problem.family.is_least_squares):
        return None
    (columns, state), coefs = _scratch(problem.p, get_ident()), np.zeros(problem.p)
    state.size[:2], state.strictness[:-1], state.floor[:] = 0, problem.strictness, floor_of(problem)
    tolerance = wb.TOLERANCE * problem.gradient_scale
    if start:
        coefs[start.columns], lambdas = start.values[-1], lambdas[len(start.values) :]
    values, converged = path_on_gram(
        form, problem.full_gram, problem.correlations, coefs, weights, lambdas, tolerance, state
    )
    if np.count_nonzero(converged) < len(lambdas):
        return None
    if isinstance(form, Table) and len(
        disagreeing(penalty, form, values, lambdas, weights, tolerance, problem.strictness)
    ):
        return None
    return wb.Solution(columns, values, converged)


class GramSet(WorkingSet):
    """It keeps the Gram matrix of the set, and the kernel's factor."""

    def __init__(self, variables: Variables, form: Form) -> None:
        super().__init__(variables)
        self._form, self._gram, self._state, self._covered = form, np.empty((0, 0)), new_state(0), 0

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray, earlier: Fits) -> Fits:
        if self._covered < len(self.chosen):
            self._extend_gram()
        start, correlations = (
            self.padded(earlier.rows(slice(-1, None)))[0],
            self.problem.correlations[self.chosen],
        )
        self._state.strictness[: len(self.chosen)] = self.strictness[1:]
        values = np.zeros((len(lambdas), len(start)))
        values[:, 1:], converged = path_on_gram(
            self._form, self._gram, correlations, start[1:], weights[1:], lambdas, self.tolerance, self._state
        )
        return Fits(lambdas, values, converged)

    def _extend_gram(self) -> None:
        old, new, rows = self._covered, len(self.chosen), self.rows[1:]
        if new > len(self._gram):
            earlier, self._gram = self._gram, np.empty((self.capacity - 1, self.capacity - 1))
            self._gram[:old, :old], self._state = earlier[:old, :old], new_state(self.capacity - 1)
            self._state.floor[:] = floor_of(self.problem)
        block = (rows[old:] * self.problem.weights) @ rows.T
        self._gram[old:new, :new] = block
        self._gram[:old, old:new] = block[:, :old].T
        self._covered = new

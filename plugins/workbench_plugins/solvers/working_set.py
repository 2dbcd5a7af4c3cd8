"""The variables that a solver is looking at, with their cells."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.design import Design
from workbench_plugins.solvers.padding import padded_length, padded_matrix
from workbench_plugins.solvers.variables import Fits, Variables, floor_of

GROWTH, SMALLEST_CAPACITY = 2, 384
NO_VARIABLES, INTERCEPT_ALONE, ONE = np.zeros(0, np.intp), np.arange(2), np.ones(1)


class WorkingSet(ABC):
    """A growing set. Its arrays have the intercept first, and so have the weights that ``solve`` takes."""

    is_sparse = False

    def __init__(self, variables: Variables) -> None:
        self.variables, self.problem = variables, variables.problem
        self.tolerance = wb.TOLERANCE * variables.task.problem.gradient_scale
        self.chosen, self.starts, self.spreads, self.ranks = NO_VARIABLES, INTERCEPT_ALONE, ONE, ONE
        self.strictness = np.array([self.problem.intercept_strictness])
        # Centring has fitted the intercept of least squares.
        moves = self.problem.has_intercept and not self.problem.family.is_least_squares
        self.weights = np.array([0.0 if moves else np.inf])
        self._cells, self._absent = (
            np.zeros((1, padded_length(self.problem.n))),
            (self.problem.weights == 0).nonzero()[0],
        )
        self._cells[0, : self.problem.n] = 1.0

    @property
    def capacity(self) -> int:
        """How many coefficients there is room for."""
        return len(self._cells)

    @property
    def rows(self) -> wb.FloatArray:
        """The cells of each coefficient."""
        return self._cells[: self.starts[-1], : self.problem.n]

    @property
    def floors(self) -> wb.FloatArray:
        """The least that each coefficient may be."""
        floors = np.full(self.starts[-1], floor_of(self.problem))
        floors[0] = -np.inf
        return floors

    @property
    def _design_rows(self) -> Any:
        return self._cells[: self.starts[-1]]

    @property
    def design(self) -> Design:
        starts = self.starts if self.variables.are_blocks else None
        return Design(self._design_rows, starts, self.spreads, self.ranks, self.strictness, self.floors)

    def admit(self, chosen: wb.IntArray) -> None:
        if not len(chosen):
            return
        old = int(self.starts[-1])
        self.starts = np.concatenate([self.starts, old + self.variables.ends(chosen)])
        self._read(chosen, old, int(self.starts[-1]))
        spreads, ranks, strictness = self.variables.scales(chosen)
        self.spreads, self.ranks = (
            np.concatenate([self.spreads, spreads]),
            np.concatenate([self.ranks, ranks]),
        )
        self.strictness = np.concatenate([self.strictness, strictness])
        self.weights = np.concatenate([self.weights, self.variables.weights[chosen]])
        self.chosen = np.concatenate([self.chosen, chosen])

    def _read(self, chosen: wb.IntArray, old: int, new: int) -> None:
        if new > self.capacity:
            capacity = min(max(GROWTH * new, SMALLEST_CAPACITY), self.variables.coefficient_count + 1)
            earlier, self._cells = self._cells, padded_matrix(max(capacity, new), self.problem.n)
            self._cells[:old] = earlier[:old]
        self._cells[old:new, self.problem.n :] = 0
        self.variables.read(chosen, self._cells[old:new])
        if len(self._absent):
            # A row of weight 0 may hold anything, which must not overflow or hold back a step.
            self._cells[old:new, self._absent] = 0

    def begin(self, lambdas: wb.FloatArray, start: wb.Solution | None) -> Fits:
        """Admit to an empty set what the earlier fits at the first of these lambdas use, and return those."""
        solution = start or self.variables.first_fit()
        if solution is None:
            return Fits.start(np.array([self.problem.null_intercept]))
        chosen, coefs = self.variables.from_solution(solution)
        self.admit(chosen)
        values = np.empty((len(coefs), self.starts[-1]))
        values[:, 0] = self.problem.null_intercept if solution.intercepts is None else solution.intercepts
        # An intercept that is held at zero may have picked up a rounding error.
        values[:, 0] *= self.weights[0] == 0
        values[:, 1:] = coefs
        return Fits(lambdas[: len(values)], values, solution.converged) if start else Fits.start(values[0])

    def outside(self) -> wb.FloatArray:
        """The weights of all variables, with infinity for those in the set."""
        weights = self.variables.weights.copy()
        weights[self.chosen] = np.inf
        return weights

    @abstractmethod
    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray, earlier: Fits) -> Fits:
        """The fits that follow the earlier ones."""

    def residuals(self, fits: Fits) -> wb.FloatArray:
        """Fits x observations, times their weights."""
        if fits.residuals is not None:
            return fits.residuals
        return self.problem.neg_gradient(self._eta(fits)) * self.problem.weights

    def _eta(self, fits: Fits) -> wb.FloatArray:
        return fits.values @ self.rows[: fits.values.shape[1]]

    def solution(self, fits: Fits) -> wb.Solution:
        intercepts = None if self.problem.family.is_least_squares else fits.values[:, 0].copy()
        return wb.Solution(*self.variables.to_columns(self.chosen, fits.values), fits.converged, intercepts)

    def padded(self, fits: Fits) -> wb.FloatArray:
        """Their values, with zeros for the coefficients that have joined since."""
        values = np.zeros((len(fits.values), self.starts[-1]))
        values[:, : fits.values.shape[1]] = fits.values
        return values

"""The problems of several small sets of rows, side by side, as every penalised method needs them."""

import math
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.arrays import FloatArray, are_ones, read_only
from workbench.compiling.compiled import kernel
from workbench.contracts.data import Data
from workbench.contracts.family import Gaussian
from workbench.contracts.path import Path
from workbench.contracts.solver import Solution, Task
from workbench.fitting.problem import level_at_mean, prepare
from workbench.observations.scored import RowDeviance
from workbench.observations.stacked_paths import MOST_CELLS, HeldOut, StackedPaths


def prepare_stack(datasets: Sequence[Data], standardize: bool, candidates: int) -> "ProblemStack | None":
    """None unless the paths are small, and of one width and one family with an intercept."""
    rows = [data.rows for data in datasets]
    if not rows or len(rows) * candidates * rows[0].source.shape[1] > MOST_CELLS:
        return None
    # Weak, because the first of the rows keeps this key.
    key = ("stack", standardize, *map(weakref.ref, rows))
    return datasets[0].shared(
        key, lambda: ProblemStack(datasets, standardize) if _are_alike(datasets) else None
    )


def _are_alike(datasets: Sequence[Data]) -> bool:
    kinds = {(data.rows.source.shape[1], id(data.family)) for data in datasets}
    return len(kinds) == 1 and datasets[0].family.has_intercept


class ProblemStack:
    """Its arrays have the sets along their first axis."""

    def __init__(self, datasets: Sequence[Data], standardize: bool) -> None:
        self._problems = problems = [prepare(data, standardize) for data in datasets]
        self.is_least_squares = problems[0].family.is_least_squares
        self._y_means: FloatArray = np.array([problem.y_mean for problem in problems]).reshape(-1, 1)
        self._y_scales = np.array([problem.y_scale for problem in problems]).reshape(-1, 1)
        self._centres = np.array([problem.x_mean for problem in problems])
        self._factors = np.array([problem.inverse_scale for problem in problems]) * self._y_scales
        self._weights = np.array([problem.usable_weights(None) for problem in problems])
        self.sets_none_aside = are_ones(self._weights)
        """Whether every set has use for every column."""

    def tasks(self, kind: type[Task], lambdas: FloatArray) -> list[Task]:
        """With equal penalty weights. ``lambdas`` are in the units of y."""
        fields = zip(self._problems, lambdas / self._y_scales, self._weights.copy(), strict=True)
        return [kind(*each) for each in fields]

    def paths(self, solutions: Sequence[Solution], paths: Iterator[Path]) -> StackedPaths[Path]:
        """``paths`` gives ``to_path`` of each solution."""
        columns, values, flags, intercepts = zip(*solutions, strict=True)
        converged, levels = np.array(flags), self._y_means
        if not self.is_least_squares:
            levels = np.empty(converged.shape)
            for fold, problem in enumerate(self._problems):
                levels[fold] = level_at_mean(problem, intercepts[fold])
        return _SolvedPaths(paths, columns, values, levels, converged, self)

    def standardized(self, cells: FloatArray) -> FloatArray:
        """Sets x rows x p, each on its own set's scale, and times that of its y."""
        if cells.shape[::2] != self._centres.shape:
            raise ValueError(
                f"paths over {self._centres.shape[1]} columns cannot predict from {cells.shape[2]}"
            )
        out = np.empty(cells.shape)
        _standardize(cells, self._centres, self._factors, out)
        return out


@dataclass(eq=False)
class _SolvedPaths(StackedPaths[Path]):
    stack: ProblemStack

    def scaled(self, cells: FloatArray) -> FloatArray:
        return self.stack.standardized(cells)

    def deviances(self, deviance: RowDeviance, held_out: HeldOut) -> FloatArray | None:
        cells, y, offset, weights, _ = held_out
        if getattr(deviance, "__func__", None) is not Gaussian.deviance or not self.stack.is_least_squares:
            return super().deviances(deviance, held_out)
        totals, outcome = np.zeros(self.converged.shape), y if offset is None else read_only(y - offset)
        return (
            totals
            if _add_squared_errors(self.products(cells), self.levels, outcome, weights, totals)
            else None
        )


@kernel
def _standardize(cells: FloatArray, centres: FloatArray, factors: FloatArray, out: FloatArray) -> None:
    count, rows, p = cells.shape
    for k in range(count):
        for i in range(rows):
            for j in range(p):
                out[k, i, j] = (cells[k, i, j] - centres[k, j]) * factors[k, j]


@kernel
def _add_squared_errors(
    products: FloatArray, levels: FloatArray, y: FloatArray, weights: FloatArray, totals: FloatArray
) -> bool:
    """Returns whether all totals are finite."""
    count, rows, candidates = products.shape
    finite = True
    for k in range(count):
        for i in range(rows):
            target, weight = y[k, i] - levels[k, 0], weights[k, i]
            for candidate in range(candidates):
                error = target - products[k, i, candidate]
                totals[k, candidate] += weight * error * error
        for candidate in range(candidates):
            finite &= totals[k, candidate] < math.inf
    return finite

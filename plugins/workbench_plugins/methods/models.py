"""Unpenalised fits that gain or lose one variable at a time, and know what each such move would do."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple, Self

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.methods.columns import DEPENDENT, EXACT_FIT, kept_and_free
from workbench_plugins.methods.neighbours import unit_rows

ROUNDING = 1e-14

Critical = Callable[[int], float]
"""For each df, the likelihood-ratio statistic that a variable needs to be in the model."""


class Moves(NamedTuple):
    """Variables that could be added, or dropped."""

    variables: wb.IntArray
    """A row of columns for each."""
    gains: wb.FloatArray
    """How much lower the deviance is with each than without it."""
    df: wb.IntArray


class LeastSquares:
    """The fit is held as every column's coordinates in an orthonormal basis of the model's columns.

    It starts with the kept columns alone. Its deviance is the share of y's variance that is left.
    """

    def __init__(self, data: wb.Data, whole_blocks: bool = True) -> None:
        self.problem = problem = wb.prepare(data.merged())
        self.rows = rows_in_use(data)
        self.columns: list[int] = []
        self.aliased: list[int] = []
        """Columns of the model's variables that add nothing to those before them."""
        self.inside = np.zeros(problem.p, dtype=bool)
        self.along, self.along_y = np.empty((0, problem.p)), np.empty(0)
        self.root = np.empty((0, 0))
        """The model's columns times this are the basis."""
        self.left = problem.varies.astype(float)
        """The variance of each column that the model does not explain."""
        self.neg_gradient = problem.correlations.copy()
        """The covariance of each column with the residuals."""
        self.unexplained = float(problem.gradient_scale > 0)
        self._ones = np.ones(problem.p, dtype=np.intp)
        self._grams: dict[int, wb.FloatArray] = {}
        """Of each block, by its first column."""
        kept, free = kept_and_free(problem, data)
        self._extend(kept)
        self.aliased, self.kept = [], len(self.columns)
        self.by_width = [free[:, None]]
        """The variables to choose from. Those with as many columns are the rows of one array."""
        if whole_blocks and data.blocks is not None:
            self.by_width = self._blocks(data, free)
        self._variables = data.variables
        self._margins = self._margins_of(data) if data.margins else None

    def _margins_of(self, data: wb.Data) -> wb.IntArray:
        """Rows of interactions and of their lower terms. One that could never enter holds nothing up."""
        number = {data.block_name(column): variable for column, variable in enumerate(data.variables)}
        free = {variable for each in self.by_width for variable in data.variables[each[:, 0]]}
        pairs = ((name, lower) for name in data.margins if name in number for lower in data.margins[name])
        found = [(number[name], number[lower]) for name, lower in pairs if number.get(lower) in free]
        return np.array(found, dtype=np.intp).reshape(-1, 2).T

    def movable(self, adding: bool) -> list[wb.IntArray]:
        """As in R's step, an interaction enters after its lower terms, and leaves before them."""
        if self._margins is None:
            return self.by_width
        (upper, lower), inside = self._margins, np.bincount(self._variables, self.inside) > 0
        held = upper[~inside[lower]] if adding else lower[inside[upper]]
        free = (each[~np.isin(self._variables[each[:, 0]], held)] for each in self.by_width)
        return [each for each in free if len(each)]

    def _blocks(self, data: wb.Data, free: wb.IntArray) -> list[wb.IntArray]:
        # A level stays in its factor even if some other column equals it.
        weights = self.problem.after_kept(self.problem.usable_weights(data.penalty_weights, keep_twins=True))
        usable = (weights > 0) & (weights < np.inf) & (np.bincount(data.variables)[data.variables] > 1)
        columns = np.union1d(free, usable.nonzero()[0])
        columns = columns[data.variables[columns].argsort(kind="stable")]
        by_width: dict[int, list[wb.IntArray]] = {}
        for block in np.split(columns, np.diff(data.variables[columns]).nonzero()[0] + 1):
            if len(block := self._independent(block) if len(block) > 1 else block):
                by_width.setdefault(len(block), []).append(block)
        return [np.array(blocks) for _, blocks in sorted(by_width.items())]

    def _independent(self, block: wb.IntArray) -> wb.IntArray:
        """Without the last of a full set of indicators, for example."""
        gram, along, needed = self.problem.gram(block), self.along[: self.kept, block], []
        left = gram - along.T @ along
        for place in range(len(block)):
            if left[place, place] > DEPENDENT:
                left = left - np.outer(left[place], left[place] / left[place, place])
                needed.append(place)
        if needed:
            self._grams[block.item(needed[0])] = gram[np.ix_(needed, needed)]
        return block[needed]

    @property
    def deviance(self) -> float:
        return self.unexplained

    @property
    def is_saturated(self) -> bool:
        return self.unexplained <= EXACT_FIT

    @property
    def separates(self) -> bool:
        """Whether the likelihood has no maximum."""
        return False

    def solution(self) -> wb.Solution:
        count = len(self.columns)
        values = self.root[:count, :count] @ self.along_y[:count]
        return wb.Solution(np.array(self.columns, dtype=np.intp), values[None], np.array([True]))

    def nested(self, counts: list[int]) -> wb.Solution:
        """If nothing was ever dropped: a fit of the first so many columns, for each count."""
        size = len(self.columns)
        values = np.vstack([np.zeros(size), (self.root[:size, :size] * self.along_y[:size]).T.cumsum(axis=0)])
        return wb.Solution(np.array(self.columns, dtype=np.intp), values[counts], np.ones(len(counts), bool))

    def statistics(self, moves: Moves, adding: bool) -> wb.FloatArray:
        """Twice the log of each likelihood ratio."""
        without = self.unexplained + (0 if adding else moves.gains)
        return self.rows * np.log(
            np.maximum(without, EXACT_FIT) / np.maximum(without - moves.gains, EXACT_FIT)
        )

    def p_values(self, moves: Moves, adding: bool) -> wb.FloatArray:
        """Of the F test."""
        from scipy.special import betainc

        residual_df = self.rows - 1 - len(self.columns) - (moves.df if adding else 0)
        share_left = np.exp(-self.statistics(moves, adding) / self.rows)
        return np.where(moves.df > 0, betainc(residual_df / 2, moves.df / 2, share_left), 1.0)

    def additions(self, variables: wb.IntArray, critical: Critical | None = None) -> Moves:
        """Of those that add something. With ``critical``, only each df's best need be exact, if it passes."""
        if variables.shape[1] == 1:
            columns = variables[self.left[variables] > DEPENDENT]
            gains = self.neg_gradient[columns] ** 2 / self.left[columns]
            return Moves(columns[:, None], gains, self._ones[: len(columns)])
        variables = variables[(self.left[variables] > DEPENDENT).any(axis=1)]
        along = self.along[: len(self.columns), variables].transpose(1, 0, 2)
        explained = along.mT @ along
        grams = np.reshape([self._grams[first] for first in variables[:, 0].tolist()], explained.shape)
        values, vectors = np.linalg.eigh(grams - explained)
        spanned = values > DEPENDENT
        along = np.vecdot(vectors.mT, self.neg_gradient[variables][:, None])
        gains = (along**2 / np.where(spanned, values, np.inf)).sum(axis=1)
        return Moves(variables, gains, spanned.sum(axis=1))

    def removals(self, variables: wb.IntArray, critical: Critical) -> Moves:
        """Of those that are in the model. Only each df's worst need be exact, if it fails."""
        variables = variables[self.inside[variables[:, 0]]]
        if not self.aliased or not len(variables):
            places = np.zeros(self.problem.p, dtype=np.intp)
            places[self.columns] = np.arange(len(self.columns))
            return Moves(
                variables,
                self._losses(places[variables], critical),
                np.full(len(variables), variables.shape[1]),
            )
        # Aliased columns may take the place of those that leave.
        smaller = map(self._without, variables)
        deviances, ranks = np.array([(each.deviance, len(each.columns)) for each in smaller]).T
        return Moves(
            variables, np.maximum(deviances - self.deviance, 0), len(self.columns) - ranks.astype(int)
        )

    def _losses(self, places: wb.IntArray, critical: Critical) -> wb.FloatArray:
        """For each row of places in the model, how far the deviance rises without those columns."""
        count = len(self.columns)
        return np.asarray(np.square(unit_rows(self.root[places, :count]) @ self.along_y[:count]).sum(axis=1))

    def _without(self, variable: wb.IntArray) -> Self:
        other = copy(self)
        vars(other).update({k: v.copy() for k, v in vars(self).items() if isinstance(v, list | np.ndarray)})
        other.drop(variable)
        return other

    def add(self, columns: wb.IntArray) -> None:
        self.inside[columns] = True
        self._extend(columns)

    def drop(self, columns: wb.IntArray) -> None:
        self.inside[columns] = False
        for column in set(self.columns).intersection(columns.tolist()):
            self._remove(self.columns.index(column))
        waiting, self.aliased = np.array(self.aliased, dtype=np.intp), []
        self._extend(waiting[self.inside[waiting]])

    def _extend(self, columns: wb.IntArray) -> None:
        for column in columns.tolist():
            count = len(self.columns)
            slopes = self.root[:count, :count] @ self.along[:count, column]
            # Large slopes, as on two nearly equal columns, magnify the rounding in what is left.
            if self.left[column] > max(DEPENDENT, ROUNDING * (slopes @ slopes)):
                self._append(column, slopes)
            else:
                self.aliased.append(column)
                self.left[column] = 0.0

    def _append(self, column: int, slopes: wb.FloatArray) -> None:
        """A step of Gram and Schmidt, given the column's regression on the model."""
        problem, count = self.problem, len(self.columns)
        if count == len(self.root):
            self._grow(2 * count + 16)
        if problem.has_full_gram:
            products = problem.full_gram[column]
        else:
            products = problem.cross(problem.columns(np.array([column]))[:, 0])
        norm, earlier = self.left[column] ** 0.5, self.along[:count]
        along = self.along[count] = (products - earlier[:, column] @ earlier) / norm
        along_y = self.along_y[count] = self.neg_gradient[column] / norm
        self.root[:count, count] = slopes / -norm
        self.root[count, :count], self.root[count, count] = 0.0, 1 / norm
        self.left -= along * along
        self.left[column] = 0.0
        self.neg_gradient -= along_y * along
        self.unexplained -= along_y**2
        self.columns.append(column)

    def _grow(self, size: int) -> None:
        old, count = (self.along, self.along_y, self.root), len(self.root)
        self.along, self.along_y, self.root = (
            np.empty((size, self.problem.p)),
            np.empty(size),
            np.empty((size, size)),
        )
        self.along[:count], self.along_y[:count], self.root[:count, :count] = old

    def _remove(self, place: int) -> None:
        """Reflect the basis so that only its last vector needs this column, and give that vector up."""
        count = len(self.columns)
        mirror = self.root[place, :count] / np.linalg.norm(self.root[place, :count])
        mirror[-1] += np.copysign(1.0, mirror[-1])
        for part in (self.along[:count], self.along_y[:count], self.root[:count, :count].T):
            part -= np.multiply.outer(mirror, mirror @ part / abs(mirror[-1]))
        along, along_y = self.along[count - 1], self.along_y[count - 1]
        self.left += along * along
        self.neg_gradient += along_y * along
        self.unexplained += along_y**2
        self.root[place : count - 1] = self.root[place + 1 : count]
        del self.columns[place]

"""The orthonormal blocks that a solver works on: all of them, or on wide data those that have come near."""

from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import mean_squares
from workbench_plugins.blocks.kernels import outside as kernels
from workbench_plugins.blocks.kernels.outside import OVERFLOWED, SPARE, Outside
from workbench_plugins.blocks.kernels.vectors import aligned
from workbench_plugins.blocks.rounded import Rounded
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.solvers.kernels.quadratic_model import HISTORY
from workbench_plugins.solvers.screening import entry_levels

NEGLIGIBLE_WEIGHT = 1e-300
KEPT_FITS = 2
"""How many earlier fits a kernel is given, to extrapolate from."""


class Design(NamedTuple):
    """Orthonormal blocks as the rows of a matrix. The first block is the intercept's ones."""

    problem: wb.Problem
    rows: wb.FloatArray
    starts: wb.IntArray
    mean_squares: wb.FloatArray | None
    """From ``mean_squares``, where the curvature rescales the penalty."""


def _nothing_outside() -> Outside:
    X, integers, reals, by_row = np.zeros((0, 0)), np.zeros(0, np.intp), np.zeros(0), np.zeros((6, 0))
    X.setflags(write=False)
    return Outside(
        *(X, integers, reals, reals, np.zeros((0, 0), np.int16), integers, integers, integers, reals, reals),
        *(by_row, by_row, np.zeros((HISTORY, 1, 0)), reals, integers),
        *(np.zeros(2, np.intp), integers, np.zeros(0, np.float32), np.zeros(0, np.float32)),
    )


NOTHING_OUTSIDE = _nothing_outside()


class BlockSet:
    """Block k has the ``rows`` ``starts[k]:starts[k + 1]``. The first is the intercept's ones.

    It begins with the task's ``first`` blocks, and has ``room`` for so many in all.
    ``problem`` is the task's, or one with the same gradient.
    """

    starts: wb.IntArray
    weights: wb.FloatArray

    def __init__(self, task: BlockTask, problem: wb.Problem, first: int, room: int) -> None:
        self.task, self.problem, self.outside, self._first = task, problem, NOTHING_OUTSIDE, first
        bases, layout = task.bases, task.bases.layout
        count = len(layout.columns)
        if first < room:
            sizes = np.sort(layout.sizes)
            count = sizes[-room:].sum() + sizes[-1]
        self.rows, self.starts = aligned(count + 1, problem.n, np.float64), np.zeros(room + 2, np.intp)
        self.weights = np.zeros(room + 1)
        self.rows[0], self.starts[1 : first + 2] = 1, layout.starts[: first + 1] + 1
        self.weights[1 : first + 1] = bases.weights[:first]
        bases.fill_rows(problem, first, self.rows[1:])

    def watch_the_rest(self, penalty: wb.Penalty, lambdas: wb.FloatArray, rounded: Rounded) -> None:
        """From now on, other blocks join the set when a fit at one of these lambdas needs them."""
        problem, bases, layout = self.problem, self.task.bases, self.task.bases.layout
        by_row, by_block = np.zeros((6, problem.n)), np.full((3, len(bases.weights)), np.inf)
        by_row[kernels.ROW_WEIGHT] = problem.weights
        np.divide(
            1, problem.weights, out=by_row[kernels.INVERSE_WEIGHT], where=problem.weights > NEGLIGIBLE_WEIGHT
        )
        by_block[kernels.WEIGHT, self._first :] = bases.weights[self._first :]
        self.outside = Outside(
            X=problem.source,
            own_rows=problem.index.copy(),
            mean=problem.x_mean.copy(),
            inverse_scale=problem.inverse_scale.copy(),
            rounded=rounded.cells,
            columns=layout.columns,
            starts=layout.starts,
            offsets=layout.offsets,
            T=bases.T,
            scaled=np.empty(len(bases.T)),
            by_block=by_block,
            by_row=by_row,
            past=np.zeros((HISTORY, 1, problem.n)),
            levels=entry_levels(penalty, self.task.at(lambdas)),
            admitted=np.arange(len(bases.weights) + 1),
            counts=np.array([len(self.weights) - 1 - self._first, 0]),
            scattered=np.zeros(rounded.cells.shape[1], np.float32),
            listed=np.zeros(problem.p + 8, np.intp),
            gradients=np.zeros(problem.p + 4, np.float32),
        )
        kernels.scale_bases(self.outside, rounded.units * problem.inverse_scale)

    @property
    def size(self) -> int:
        """In blocks, with the intercept's."""
        return len(self.weights) - int(self.outside.counts[SPARE])

    @property
    def overflowed(self) -> bool:
        """Whether a block found no room, so that the fits are worthless."""
        return bool(self.outside.counts[OVERFLOWED])

    def outside_from(self, row: int) -> Outside:
        """For a kernel that is given the lambdas from this one on."""
        return self.outside._replace(levels=self.outside.levels[row:]) if row else self.outside

    def design(self) -> Design:
        """The set as it is now."""
        starts = self.starts[: self.size + 1]
        squares = mean_squares(self.rows, starts, self.problem.weights) if self.task.by_curvature else None
        return Design(self.problem, self.rows[: starts[-1]], starts, squares)

    def admit(self, eta: wb.FloatArray, row: int) -> bool:
        """Add blocks that the fit at this row's lambda may need. True if there are any."""
        if self.outside is NOTHING_OUTSIDE:
            return False
        residuals = self.problem.weights * self.problem.neg_gradient(eta)
        return kernels.admit_at(self.outside, self.rows, self.starts, self.weights, residuals, row)

    def to_columns(self, values: wb.FloatArray) -> tuple[wb.IntArray, wb.FloatArray]:
        """From fits in the set's rows, its columns and their coefficients."""
        count = self.size - 1
        blocks = np.arange(count) if self.outside is NOTHING_OUTSIDE else self.outside.admitted[:count]
        return self.task.bases.to_columns(values, blocks)

"""Paths of a penalty on blocks."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

import workbench as wb
from workbench_plugins.blocks.compression import compressed
from workbench_plugins.blocks.continuation import Continuation
from workbench_plugins.blocks.rounded import Rounded
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.blocks.working_set import BlockSet
from workbench_plugins.solvers.active_set import NO_SCREENING_UP_TO

SPARE_ROWS = 200
SPARE_BLOCKS = 32


class BlockDescent(wb.Solver):
    """Takes a ``BlockTask`` alone, so it is not offered as a solver for other methods."""

    name = "block_descent"
    supports = frozenset({"by_curvature", "loss", "offset", "status"})

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        return next(self.solve_all(penalty, [task]))

    def solve_all(self, penalty: wb.Penalty, tasks: Sequence[wb.Task]) -> Iterator[wb.Solution]:
        own = [task for task in tasks if isinstance(task, BlockTask)]
        for whole, run in groupby(own, _screened_in):
            rounded = None if whole is None else Rounded.of(whole)
            yield from (_solve(penalty, task, rounded) for task in run)


def _screened_in(task: BlockTask) -> wb.Problem | None:
    """The problem whose matrix checks the blocks outside a working set. None if all are in the set."""
    few = task.problem.has_full_gram or len(task.bases.layout.columns) <= NO_SCREENING_UP_TO
    return None if few else task.problem.whole


def _solve(penalty: wb.Penalty, task: BlockTask, rounded: Rounded | None) -> wb.Solution:
    problem, bases, kept = task.problem, task.bases, _kept_fit(task)
    count, least_squares = len(bases.weights), problem.family.is_least_squares
    tall = problem.has_full_gram and problem.n > 2 * problem.p + SPARE_ROWS
    if tall and least_squares and bases.well_conditioned:
        problem = compressed(problem)
    lambdas = np.concatenate([task.lambdas[:1], task.lambdas])
    # A lasso selects at most one block for each row, but some leave again.
    first, room = (count, count) if rounded is None else (int(kept is not None), 2 * problem.n + SPARE_BLOCKS)
    while True:
        blocks = BlockSet(task, problem, first, min(room, count))
        if rounded is not None:
            blocks.watch_the_rest(penalty, lambdas, rounded)
        values = np.zeros((len(lambdas), len(blocks.rows)))
        values[0, 0] = problem.null_intercept
        if kept is not None:
            values[0, 0] = 0.0 if kept.intercepts is None else kept.intercepts[0]
            values[0, 1 : 1 + len(kept.columns)] = kept.values[0]
        converged = Continuation(penalty, blocks).fill(lambdas, values)
        if not blocks.overflowed:
            return wb.Solution(
                *blocks.to_columns(values[1:]), converged, None if least_squares else values[1:, 0].copy()
            )
        room *= 4


def _kept_fit(task: BlockTask) -> wb.Solution | None:
    """A path starts from the exact fit of the kept columns, if there are any, as its grid does."""
    bases, layout = task.bases, task.bases.layout
    if not len(bases.weights) or bases.weights[0]:
        return None
    return bases.to_bases(wb.refit(task.problem, layout.columns[: layout.starts[1]]))

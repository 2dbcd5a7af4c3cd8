"""Paths of a penalty on blocks."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.blocks.direct import solve_directly
from workbench_plugins.blocks.kernels.matrices import gradient_lengths
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.blocks.working_set import BlockSet
from workbench_plugins.solvers.active_set import NO_SCREENING_UP_TO
from workbench_plugins.solvers.screening import ScreenedPath, solve_together
from workbench_plugins.solvers.stacking import stack

FOLDS_TOGETHER = 3


class ScreenedBlocks(ScreenedPath):
    """Each block is screened as if it were its first column, with the length of the block's gradient."""

    def __init__(self, penalty: wb.Penalty, task: BlockTask) -> None:
        self.bases = bases = task.bases
        weights = np.full(task.problem.p, np.inf)
        weights[bases.layout.leaders] = bases.weights
        super().__init__(BlockSet(penalty, task), task._replace(weights=weights), penalty)
        self._column_rescale, self._rescale = self._rescale, np.ones(len(weights))

    def review(self, neg_gradients: NDArray[np.float32]) -> None:
        bases = self.bases
        gradient_lengths(
            neg_gradients,
            self._column_rescale,
            self._margins,
            bases.T,
            bases.layout.offsets,
            bases.layout.starts,
            bases.layout.columns,
        )
        super().review(neg_gradients)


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
            alike = list(run)
            if whole is None:
                yield from (solve_directly(penalty, task) for task in alike)
                continue
            for first in range(0, len(alike), FOLDS_TOGETHER):
                screens = [ScreenedBlocks(penalty, task) for task in alike[first : first + FOLDS_TOGETHER]]
                solve_together(screens)
                while screens:
                    yield stack([screens[0].bases.to_columns(stack(screens.pop(0).accepted))])


def _screened_in(task: BlockTask) -> wb.Problem | None:
    """The problem whose matrix checks the blocks outside a working set. None if all are in the set."""
    few = task.problem.has_full_gram or len(task.bases.layout.columns) <= NO_SCREENING_UP_TO
    return None if few else task.problem.whole

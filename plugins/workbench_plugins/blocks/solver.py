"""Paths of a penalty on blocks."""

import workbench as wb
from workbench_plugins.blocks.row_space import RowSpace
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.blocks.variables import Blocks
from workbench_plugins.solvers.base import PathSolver
from workbench_plugins.solvers.routes import Route, general_route


class BlockDescent(PathSolver):
    """Takes a ``BlockTask`` alone, so it is not offered as a solver for other methods."""

    name = "block_descent"
    supports = PathSolver.supports - {"positive", "no_intercept"}

    def route(self, penalty: wb.Penalty, task: wb.Task, start: wb.Solution | None) -> Route:
        assert isinstance(task, BlockTask)
        route = general_route(penalty, Blocks(task))
        return route._replace(accelerator=RowSpace(route.form, route.working))

from dataclasses import dataclass
from functools import partial

import numpy as np

import workbench as wb
from workbench_plugins.blocks.levels import with_unseen_levels
from workbench_plugins.blocks.measures import Measures
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.counts import by_variable


@dataclass(frozen=True)
class BlockPenalized(wb.Penalized):
    """``wb.Penalized``, with its grids and its steps along a non-convex path, on blocks."""

    def task(self, data: wb.Data) -> BlockTask:
        return BlockTask.of(data, self.penalty, self.rescales(data))

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        path = with_unseen_levels(super().path(data, rng, grid), data)
        path.measures["blocks"] = partial(_selected_blocks, path.replace(measures=None), data)
        return path

    def measures(self, task: wb.Task, solution: wb.Solution, path: wb.Path) -> dict[str, wb.Measure]:
        assert isinstance(task, BlockTask)
        measures, root_ranks = Measures(self.penalty, task, solution), np.sqrt(task.bases.ranks)
        return {
            "df": measures.df,
            "effective_df": measures.effective_df,
            "objective": measures.objective,
            "shortfall": wb.shortfall(
                task.problem,
                path,
                task.weights,
                unshrunk=None if self.penalty.shape.convex else measures.unshrunk,
                dimensions=measures.dimensions,
                gradient_sizes=lambda gradient: (
                    task.gradient_sizes(gradient) / task.bases.layout.by_column(root_ranks, 1)
                ),
            ),
        }


def _selected_blocks(path: wb.Path, data: wb.Data) -> wb.FloatArray:
    return np.asarray(by_variable(path.supports, data).sum(axis=1), dtype=float)

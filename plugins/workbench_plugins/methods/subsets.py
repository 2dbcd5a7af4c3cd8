from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.methods.columns import kept_and_free
from workbench_plugins.methods.wald import with_naive_intervals


@dataclass(frozen=True)
class SubsetSearch(wb.Method):
    """An unpenalised fit of one subset of each size. Implement ``search``.

    Sizes do not count the columns of penalty weight 0, which are in every subset.
    """

    supports = frozenset({"offset"})
    size: Annotated[int, wb.Range(ge=0)] | None = None
    max_size: Annotated[int, wb.Range(ge=1)] | None = None

    def __post_init__(self) -> None:
        if self.size is not None and self.max_size is not None:
            raise ValueError("give size or max_size, not both")

    def search(self, data: wb.Data, kept: wb.IntArray, free: wb.IntArray, most: int) -> wb.Solution:
        """A row for each of the sizes 0, 1, ... It may stop short of ``most``."""
        raise NotImplementedError

    @property
    def tunable(self) -> bool:
        return self.size is None

    def largest(self, data: wb.Data, kept: int, free: int) -> int:
        """Where the columns could fit y exactly, the default stops at half the rows."""
        spare = max(rows_in_use(data) - 1 - kept, 0)
        asked = self.max_size if self.size is None else self.size
        if asked is None:
            return free if free < spare else min(free, (spare + 1) // 2)
        return min(asked, free, spare)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        problem = wb.prepare(data.merged())
        kept, free = kept_and_free(problem, data)
        if grid is not None and "size" not in grid:
            raise wb.UsageError(f"{self.name} has no lambda: its candidates are sizes")
        most = self.largest(data, len(kept), len(free)) if grid is None else int(grid["size"].max())
        found = self.search(data, kept, free, min(most, len(free)))
        if grid is not None:
            sizes = grid["size"]
        else:
            sizes = np.arange(len(found.values)) if self.size is None else np.array([self.size])
        # A fold may run out of columns sooner than the whole did.
        columns, values, converged, intercepts = found.rows(np.minimum(sizes, len(found.values) - 1))
        path = problem.to_path(
            columns,
            values,
            {"size": sizes},
            intercepts=intercepts,
            converged=converged,
            notices=problem.notices(data),
        )
        # A fold's fits are only scored.
        return path if grid else with_naive_intervals(path, data)

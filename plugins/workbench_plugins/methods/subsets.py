from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.methods.columns import kept_and_free, needs_least_squares


@dataclass(frozen=True)
class SubsetSearch(wb.Method):
    """Least squares on one subset of each size. Implement ``search``.

    Sizes do not count the columns of penalty weight 0, which are in every subset.
    """

    supports = frozenset({"offset"})
    size: Annotated[int, wb.Range(ge=0)] | None = None
    max_size: Annotated[int, wb.Range(ge=1)] | None = None

    def __post_init__(self) -> None:
        if self.size is not None and self.max_size is not None:
            raise ValueError("give size or max_size, not both")

    def search(
        self, problem: wb.Problem, kept: wb.IntArray, free: wb.IntArray, most: int
    ) -> tuple[wb.IntArray, wb.FloatArray]:
        """Columns, and a row of their coefficients for sizes 0, 1, ... It may stop short of ``most``."""
        raise NotImplementedError

    @property
    def tunable(self) -> bool:
        return self.size is None

    def refuses(self, data: wb.Data) -> str | None:
        return needs_least_squares(data)

    def largest(self, data: wb.Data, kept: int, free: int) -> int:
        """Where the columns could fit y exactly, the default stops at half the rows."""
        spare = max(rows_in_use(data) - 1 - kept, 0)
        asked = self.max_size if self.size is None else self.size
        if asked is None:
            return free if free < spare else min(free, (spare + 1) // 2)
        return min(asked, free, spare)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        problem = wb.prepare(data)
        kept, free = kept_and_free(problem, data)
        if grid is not None and "size" not in grid:
            raise wb.UsageError(f"{self.name} has no lambda: its candidates are sizes")
        most = self.largest(data, len(kept), len(free)) if grid is None else int(grid["size"].max())
        columns, values = self.search(problem, kept, free, min(most, len(free)))
        if grid is not None:
            sizes = grid["size"]
        else:
            sizes = np.arange(len(values)) if self.size is None else np.array([self.size])
        # A fold may run out of columns sooner than the whole did.
        rows = np.minimum(sizes, len(values) - 1)
        return problem.to_path(columns, values[rows], {"size": sizes}, notices=problem.notices(data))

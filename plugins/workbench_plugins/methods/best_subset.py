import math
from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.methods.branch_and_bound import best_subsets
from workbench_plugins.methods.columns import Given, kept_and_free, needs_least_squares
from workbench_plugins.methods.subsets import SubsetSearch

ANY_SIZE_UP_TO = 40
MOST_COLUMNS = 1000
FEW_SUBSETS = 2**25
"""So many can all be tried."""
MOST_WORK = 4e10
"""Operations in one search: about half a minute. A count, so that every machine refuses the same data."""


@dataclass(frozen=True)
class BestSubset(SubsetSearch):
    """The subset of each size with the least residual sum of squares, found exactly by branch and bound.

    It takes up to 40 columns, or 25 with no more rows than columns, or 1,000 with a small ``max_size``.
    Where very many subsets fit about equally well, it gives up after about half a minute. The size is tuned
    unless ``size`` gives it.
    """

    name = "best_subset"

    def refuses(self, data: wb.Data) -> str | None:
        if (reason := needs_least_squares(data)) or 2 ** min(data.p, 64) <= FEW_SUBSETS:
            return reason
        kept, free = map(len, kept_and_free(wb.prepare(data), data))
        if free > MOST_COLUMNS:
            return (
                f"an exact search takes at most {MOST_COLUMNS} columns, not {free}; try sis(then=best_subset)"
            )
        # Columns that can fit y exactly give no bounds.
        bounded = kept + free < rows_in_use(data)
        size = _largest_size(free, 2**ANY_SIZE_UP_TO if bounded else FEW_SUBSETS)
        if self.largest(data, kept, free) > size:
            return f"an exact search of {free} columns takes too long beyond max_size={size}"
        return None

    def search(self, data: wb.Data, kept: wb.IntArray, free: wb.IntArray, most: int) -> wb.Solution:
        problem = wb.prepare(data)
        given = Given.kept(problem, kept, free)
        unexplained = (problem.gradient_scale > 0) - given.kept_alone @ problem.correlations[kept]
        subsets = best_subsets(given.gram, given.correlations, float(unexplained), most, MOST_WORK)
        if subsets is None:
            raise wb.NotApplicable(
                f"an exact search of these {len(free)} columns takes too long, because too many subsets fit "
                f"about equally well; try max_size={_largest_size(len(free), FEW_SUBSETS)}, or forward"
            )
        values = given.with_kept(_fits(given, subsets))
        return wb.Solution(np.concatenate([kept, free]), values, np.ones(len(values), dtype=bool))


def _largest_size(columns: int, most_subsets: int) -> int:
    subsets = 0
    for size in range(columns + 1):
        subsets += math.comb(columns, size)
        if subsets > most_subsets:
            return size - 1
    return columns


def _fits(given: Given, subsets: wb.IntArray) -> wb.FloatArray:
    """Least squares on each row's columns, in one call: the padding gets equations of its own."""
    used = subsets >= 0
    grams = np.where(
        used[:, :, None] & used[:, None],
        given.gram[subsets[:, :, None], subsets[:, None]],
        np.eye(subsets.shape[1]),
    )
    values = np.zeros((len(subsets), len(given.gram)))
    values[used.nonzero()[0], subsets[used]] = np.linalg.solve(grams, given.correlations[subsets, None])[
        used, 0
    ]
    return values

import math
from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import DEPENDENT, EXACT_FIT, Given, kept_and_free
from workbench_plugins.methods.subsets import SubsetSearch

MOST_SUBSETS = 2**25
MOST_COLUMNS = 1000


@dataclass(frozen=True)
class BestSubset(SubsetSearch):
    """The subset of each size with the least residual sum of squares, found exactly by trying them all.

    It takes up to 25 columns, or up to 1,000 if ``max_size`` keeps the subsets within 2^25.
    The size is tuned unless ``size`` gives it.
    """

    name = "best_subset"

    def refuses(self, data: wb.Data) -> str | None:
        if (reason := super().refuses(data)) or 2**data.p <= MOST_SUBSETS:
            return reason
        kept, free = map(len, kept_and_free(wb.prepare(data), data))
        if free > MOST_COLUMNS:
            return (
                f"an exact search takes at most {MOST_COLUMNS} columns, not {free}; try sis(then=best_subset)"
            )
        subsets = 0
        for size in range(self.largest(data, kept, free) + 1):
            subsets += math.comb(free, size)
            if subsets > MOST_SUBSETS:
                return f"an exact search of {free} columns takes too long beyond max_size={size - 1}"
        return None

    def search(
        self, problem: wb.Problem, kept: wb.IntArray, free: wb.IntArray, most: int
    ) -> tuple[wb.IntArray, wb.FloatArray]:
        given = Given.kept(problem, kept, free)
        unexplained = (problem.gradient_scale > 0) - given.kept_alone @ problem.correlations[kept]
        products = np.empty((len(free) + 1, len(free) + 1))
        products[:-1, :-1], products[:-1, -1], products[-1, -1] = given.gram, given.correlations, unexplained
        rss, subsets = _try_all(products, most, DEPENDENT)
        values = np.zeros((most + 1, len(free)))
        size = 0
        while size < most and rss[size] > EXACT_FIT and rss[size + 1] < np.inf:
            size += 1
            chosen = subsets[size, :size]
            values[size, chosen] = np.linalg.solve(given.gram[chosen][:, chosen], given.correlations[chosen])
        return np.concatenate([kept, free]), given.with_kept(values[: size + 1])

    def warm_up(self) -> None:
        _try_all(np.eye(2), 1, DEPENDENT)


@wb.kernel
def _try_all(products: wb.FloatArray, most: int, dependent: float) -> tuple[wb.FloatArray, wb.IntArray]:
    """Each size's least RSS and its subset, from the upper triangle of [Z y]'W[Z y].

    Depth first. Each level holds the products of the later columns given the chosen ones, and most subsets
    have few later columns, so the average subset costs a handful of operations.
    """
    y = len(products) - 1
    levels = np.empty((most + 1, y + 1, y + 1))
    for a in range(y + 1):
        for b in range(a, y + 1):
            levels[0, a, b] = products[a, b]
    least = np.full(most + 1, np.inf)
    least[0] = products[y, y]
    subsets = np.zeros((most + 1, most + 1), dtype=np.intp)
    chosen = np.zeros(most + 1, dtype=np.intp)
    depth, j = 0, 0
    while most > 0 and (j < y or depth > 0):
        if j == y:
            depth -= 1
            j = chosen[depth]
        elif levels[depth, j, j] > dependent:
            chosen[depth] = j
            inverse = 1 / levels[depth, j, j]
            rss = levels[depth, y, y] - levels[depth, j, y] ** 2 * inverse
            if rss < least[depth + 1]:
                least[depth + 1] = rss
                for k in range(depth + 1):
                    subsets[depth + 1, k] = chosen[k]
            if depth + 1 < most and j + 1 < y:
                levels[depth + 1, y, y] = rss
                for a in range(j + 1, y):
                    factor = levels[depth, j, a] * inverse
                    # The last level reads only the diagonal and y's column.
                    for b in range(a, y if depth + 2 < most else a + 1):
                        levels[depth + 1, a, b] = levels[depth, a, b] - factor * levels[depth, j, b]
                    levels[depth + 1, a, y] = levels[depth, a, y] - factor * levels[depth, j, y]
                depth += 1
        j += 1
    return least, subsets

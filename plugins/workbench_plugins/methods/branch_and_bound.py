"""The subset of each size with the least residual sum of squares (RSS), by branch and bound.

A node of the tree has chosen some columns, and lists the candidates that may still join them. Its child i
chooses candidate i, and keeps those before it as candidates. Nothing below that child fits better than all of
these together, which is its bound. Listing the least useful candidates first keeps the bounds high, and one
pivoted Cholesky factorisation gives both that order and all the bounds.

Those bounds take no account of size. So each node also has a floor for each size: leaving candidates out
costs at least their squared coefficients times the smallest eigenvalue of the Gram matrix.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import DEPENDENT, EXACT_FIT

ROUNDING = 1e-14
"""As a share of a variance."""
TIE = 1e-10
"""Relative differences below this must not decide anything: they change with the data's units."""
WORK_AT_ONCE = 50_000_000
"""Compiled code cannot be interrupted, so it returns after this many operations."""


class Tree(NamedTuple):
    """The nodes from the root to the present one, a row for each. Products are given its chosen columns."""

    gram: wb.FloatArray
    variances: wb.FloatArray
    correlations: wb.FloatArray
    rss: wb.FloatArray
    columns: wb.IntArray  # the candidates, in the order of the products
    order: wb.IntArray  # their positions, least useful first
    bounds: wb.FloatArray  # of the children, in that order
    floors: wb.FloatArray
    waiting: wb.IntArray  # how many children are yet to be visited
    chosen: wb.IntArray
    scratch: wb.FloatArray
    eigenvalue: float


def best_subsets(
    gram: wb.FloatArray, correlations: wb.FloatArray, rss: float, most: int, most_work: float
) -> wb.IntArray | None:
    """A row of columns for each size from 0, padded with -1. None if it takes over ``most_work`` operations.

    The rows stop short of ``most`` where more columns would explain no more.
    """
    p, sizes = len(gram), most + 1
    tree = Tree(
        gram=np.empty((max(most - 1, 1), p, p)),
        variances=np.empty((sizes, p)),
        correlations=np.empty((sizes, p)),
        rss=np.full(sizes, rss),
        columns=np.empty((sizes, p), dtype=np.intp),
        order=np.empty((sizes, p), dtype=np.intp),
        bounds=np.empty((sizes, p)),
        floors=np.zeros((sizes, sizes)),
        waiting=np.full(sizes, p),
        chosen=np.empty(sizes, dtype=np.intp),
        scratch=np.empty((p + 3, p)),
        eigenvalue=float(np.linalg.eigvalsh(gram)[0]) if most > 2 else 0.0,
    )
    tree.gram[0], tree.variances[0], tree.correlations[0] = gram, gram.diagonal(), correlations
    tree.columns[0] = np.arange(p)
    least, subsets = np.full(sizes, rss), np.full((sizes, most), -1)
    depth, work = 0, 0
    while most and (depth := _search(tree, depth, least, subsets, not work, WORK_AT_ONCE)) >= 0:
        work += WORK_AT_ONCE
        if work > most_work:
            return None
    return subsets[: np.count_nonzero(least[:-1] > np.maximum(least[-1], EXACT_FIT)) + 1]


@wb.kernel
def _search(
    tree: Tree, depth: int, least: wb.FloatArray, subsets: wb.IntArray, starting: bool, work: int
) -> int:
    """Go on depth first, and return the depth at which to resume, or -1 at the end.

    ``least`` holds the least RSS so far with at most so many columns, and ``subsets`` those columns.
    """
    most = len(least) - 1
    if starting:
        _add_best(tree, depth, tree.waiting[0], least, subsets)
        _order_children(tree, depth, tree.waiting[0], most, -math.inf)
    while depth >= 0 and work > 0:
        tree.waiting[depth] -= 1
        count, child = tree.waiting[depth], depth + 1
        bound = tree.bounds[depth, max(count, 0)]
        # The largest size that the child could improve. Its own was tried with the node's single additions.
        size = min(most, child + count)
        while size > child and not _beats(max(bound, tree.floors[depth, size]), least[size]):
            size -= 1
        if size <= child:
            # The remaining children have higher bounds still.
            depth -= 1
        elif tree.variances[depth, tree.order[depth, count]] > DEPENDENT:
            _choose(tree, depth, count, size > child + 1)
            _add_best(tree, child, count, least, subsets)
            work -= 50 + 8 * count
            if size > child + 1:
                work -= 3 * count * count + _order_children(tree, child, count, size - child, bound)
                depth, tree.waiting[child] = child, count
    return depth


@wb.subroutine
def _beats(rss: float, least: float) -> bool:
    return least > EXACT_FIT and rss < least * (1 - TIE) - ROUNDING


@wb.subroutine
def _choose(tree: Tree, depth: int, count: int, has_children: bool) -> None:
    """Make the child that has ``count`` candidates, by projecting its new column out of them."""
    gram, order, products, child = tree.gram[depth], tree.order[depth], tree.scratch[0], depth + 1
    j = order[count]
    inverse = 1 / tree.variances[depth, j]
    slope = tree.correlations[depth, j] * inverse
    tree.chosen[depth] = tree.columns[depth, j]
    tree.rss[child] = tree.rss[depth] - slope * tree.correlations[depth, j]
    for a in range(count):
        # An unsigned index is not checked for being negative.
        k = np.uintp(order[a])
        products[a] = gram[j, k]
        tree.variances[child, a] = tree.variances[depth, k] - products[a] * inverse * products[a]
        tree.correlations[child, a] = tree.correlations[depth, k] - products[a] * slope
        tree.columns[child, a] = tree.columns[depth, k]
    if has_children:
        out = tree.gram[child]
        for a in range(count):
            row, factor = gram[order[a]], products[a] * inverse
            for b in range(a + 1):
                out[a, b] = out[b, a] = row[np.uintp(order[b])] - factor * products[b]
        for size in range(tree.floors.shape[1]):
            tree.floors[child, size] = tree.floors[depth, size]


@wb.subroutine
def _add_best(tree: Tree, depth: int, count: int, least: wb.FloatArray, subsets: wb.IntArray) -> None:
    """Record the node's best single addition, if it beats the best subset of that size."""
    variances, correlations, rss = tree.variances[depth], tree.correlations[depth], tree.rss[depth]
    needed = rss - least[depth + 1]
    for a in range(count):
        if correlations[a] ** 2 > needed * variances[a] and variances[a] > DEPENDENT:
            left, size = rss - correlations[a] ** 2 / variances[a], depth + 1
            while size < len(least) and _beats(left, least[size]):
                for at in range(size):
                    subsets[size, at] = tree.chosen[at] if at < depth else -1
                least[size], subsets[size, depth] = left, tree.columns[depth, a]
                size += 1


@wb.subroutine
def _order_children(tree: Tree, depth: int, count: int, additions: int, bound: float) -> int:
    """Fill in the node's order, bounds and floors, and return the work. ``bound`` is the node's own."""
    order, bounds = tree.order[depth], tree.bounds[depth]
    variances, correlations, along_y = tree.scratch[0], tree.scratch[1], tree.scratch[2]
    factor = tree.scratch[3:]
    for a in range(count):
        order[a], bounds[a] = a, bound
        variances[a], correlations[a] = tree.variances[depth, a], tree.correlations[depth, a]
    if additions <= 2:
        # Trying every pair costs less than the bounds would.
        return 0
    rss, rank = tree.rss[depth], 0
    for place in range(count):
        best, smallest = place, math.inf
        for at in range(place, count):
            k = np.uintp(order[at])
            # Far below DEPENDENT, because a bound must count even what a nearly dependent column adds.
            if variances[k] <= 10 * ROUNDING:
                best, smallest = at, math.nan
                break
            if correlations[k] ** 2 < smallest * variances[k]:
                best, smallest = at, correlations[k] ** 2 / variances[k] * (1 - TIE) - ROUNDING
        j = order[best]
        order[best], order[place] = order[place], j
        if not math.isnan(smallest):
            row, scale = factor[rank, :count], 1 / math.sqrt(variances[j])
            _residual_products(tree.gram[depth, j], factor[:rank], j, row)
            along_y[rank] = along = correlations[j] * scale
            for a in range(count):
                row[a] *= scale
                variances[a] -= row[a] * row[a]
                correlations[a] -= row[a] * along
            rss, rank = rss - along * along, rank + 1
        bounds[place] = rss
    if rank == count and tree.eigenvalue > DEPENDENT:
        _raise_floors(tree, depth, count)
    return count * (rank * rank // 2 + 8 * count)


@wb.inlined
def _residual_products(products: wb.FloatArray, factor: wb.FloatArray, j: int, out: wb.FloatArray) -> None:
    """Column j's products with all others, less the part along the rows of ``factor``, four at a time."""
    for a in range(len(out)):
        out[a] = products[a]
    whole = len(factor) - len(factor) % 4
    for t in range(0, whole, 4):
        r0, r1, r2, r3 = factor[t], factor[t + 1], factor[t + 2], factor[t + 3]
        f0, f1, f2, f3 = r0[j], r1[j], r2[j], r3[j]
        for a in range(len(out)):
            out[a] -= f0 * r0[a] + f1 * r1[a] + f2 * r2[a] + f3 * r3[a]
    for t in range(whole, len(factor)):
        r0, f0 = factor[t], factor[t, j]
        for a in range(len(out)):
            out[a] -= f0 * r0[a]


@wb.inlined
def _raise_floors(tree: Tree, depth: int, count: int) -> None:
    """From the factorisation in ``scratch``, which gives the coefficients of the fit with every candidate."""
    order, costs, coefs, factor = tree.order[depth], tree.scratch[0], tree.scratch[2], tree.scratch[3:]
    for place in range(count - 1, -1, -1):
        total = coefs[place]
        for at in range(place + 1, count):
            total -= factor[place, np.uintp(order[at])] * coefs[at]
        coefs[place] = total / factor[place, order[place]]
    for place in range(count):
        cost, at = tree.eigenvalue * coefs[place] ** 2, place
        while at and costs[at - 1] > cost:
            costs[at], at = costs[at - 1], at - 1
        costs[at] = cost
    floor = tree.bounds[depth, count - 1]
    for left_out in range(1, count):
        floor, size = floor + costs[left_out - 1], depth + count - left_out
        if size < tree.floors.shape[1]:
            tree.floors[depth, size] = max(tree.floors[depth, size], floor)

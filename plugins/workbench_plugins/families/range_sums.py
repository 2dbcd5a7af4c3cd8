"""Sums over many ranges of an array, by additions alone.

With late entry, rows leave the risk set as well as join it. A running sum would subtract them, and one row of
very high risk would take the digits of all the others with it. Here a range is instead the end of one block,
some whole blocks, and the start of another. Ranges share those partial sums, so each costs a few additions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb

SHORT = 16
"""A range of up to this many cells is added up directly."""


class RangeSums(NamedTuple):
    """Node 0 is zero. Next come the array's cells, and every later node is the sum of two earlier ones."""

    terms: NDArray[np.uint32]  # those two, for each later node
    results: NDArray[np.uint32]  # the node of each range
    nodes: wb.FloatArray  # scratch


NO_RANGES = RangeSums(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0))


class _Plan:
    def __init__(self, cells: int) -> None:
        self.size, self.terms = cells + 1, list[wb.IntArray]()

    def add(self, left: wb.IntArray, right: wb.IntArray) -> wb.IntArray:
        self.terms.append(np.column_stack([left, right]).ravel())
        self.size += len(left)
        return np.arange(self.size - len(left), self.size)

    def run(self, nodes: wb.IntArray, first: wb.IntArray, count: wb.IntArray, step: int = 1) -> wb.IntArray:
        """The sums of ``count`` nodes from each ``first``. Those with one start share a running sum."""
        longest = np.zeros(len(nodes), np.intp)
        np.maximum.at(longest, first, count)
        begins, start = longest.cumsum() - longest, np.arange(len(nodes)).repeat(longest)
        before, new = self.size - 1, np.arange(len(start))
        within = new - begins[start]
        self.add(np.where(within > 0, before + new, 0), nodes[start + step * within])
        return np.where(count > 0, before + begins[first] + count, 0)


def range_sums(low: wb.IntArray, high: wb.IntArray) -> RangeSums:
    """For the ranges from each ``low`` to its ``high``, both included. The cells are numbered from 1."""
    cells, length = np.arange(high.max() + 1), high - low + 1
    plan, left, bits = _Plan(len(cells) - 1), length > SHORT, len(cells).bit_length()
    results = plan.run(cells, low, np.where(left, 0, length))
    while left.any():
        # The ranges that are left lie within one of the last blocks. The next have the root of their size.
        bits //= 2
        here = left & (low >> bits != high >> bits)
        first, last = low[here] >> bits, high[here] >> bits
        starts = cells[:: 1 << bits]
        is_whole = np.bincount(first + 1, minlength=len(starts)) - np.bincount(last, minlength=len(starts))
        lengths = np.r_[(is_whole.cumsum() > 0) << bits, high[here] + 1 - starts[last]]
        blocks, tail = np.split(plan.run(cells, np.r_[starts, starts[last]], lengths), [len(starts)])
        head = plan.run(cells, starts[first + 1] - 1, starts[first + 1] - low[here], -1)
        results[here] = plan.add(plan.add(head, plan.run(blocks, first + 1, last - first - 1)), tail)
        left &= ~here
    return RangeSums(
        np.concatenate(plan.terms).astype(np.uint32), results.astype(np.uint32), np.empty(plan.size)
    )


@wb.subroutine
def sum_each_range(ranges: RangeSums, values: wb.FloatArray) -> None:
    """In place, and both from place 1: from the value of each cell, to the sum of each range."""
    terms, results, nodes = ranges
    later = len(nodes) - len(terms) // 2
    nodes[0] = 0.0
    for cell in range(1, later):
        nodes[cell] = values[cell]
    for k in range(len(terms) // 2):
        nodes[later + k] = nodes[terms[2 * k]] + nodes[terms[2 * k + 1]]
    for at in range(len(results)):
        values[at + 1] = nodes[results[at]]


@wb.subroutine
def sum_over_ranges(ranges: RangeSums, values: wb.FloatArray) -> None:
    """The transpose: from a value for each range, to each cell's sum over the ranges that hold it."""
    terms, results, nodes = ranges
    later = len(nodes) - len(terms) // 2
    for node in range(len(nodes)):
        nodes[node] = 0.0
    for at in range(len(results)):
        nodes[results[at]] += values[at + 1]
    for k in range(len(terms) // 2 - 1, -1, -1):
        nodes[terms[2 * k]] += nodes[later + k]
        nodes[terms[2 * k + 1]] += nodes[later + k]
    for cell in range(1, later):
        values[cell] = nodes[cell]


@wb.kernel
def highest_over_ranges(ranges: RangeSums, values: wb.FloatArray) -> wb.FloatArray:
    """By node, as ``sum_over_ranges`` with maxima for sums. ``values`` has a row for each range."""
    terms, results, nodes = ranges
    highest, later = np.full((len(nodes), values.shape[1]), -np.inf), len(nodes) - len(terms) // 2
    for j in range(values.shape[1]):
        for at in range(len(results)):
            highest[results[at], j] = max(highest[results[at], j], values[at, j])
        for k in range(len(terms) - 1, -1, -1):
            highest[terms[k], j] = max(highest[terms[k], j], highest[later + k // 2, j])
    return highest

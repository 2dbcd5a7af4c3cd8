"""Filling a missing cell with its regression on the rest of its row. It never sees y.

A mean in its place would leave part of the variable's effect to be picked up by whatever correlates with it.
Each column has a few predictors, and their joint moments in the rows where it is known. A cell gets its
conditional mean given those of them that its own row has.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.compiling.compiled import kernel, subroutine

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

MOST_PREDICTORS, MOST_IF_WIDE = 10, 5
ROWS_PER_PREDICTOR = 10
ROWS_TO_CHOOSE = 1000
"""Known cells of each column that are enough to choose its predictors. The regression uses all."""
RIDGE = 1e-8
CORRELATIONS_AT_ONCE = 1_000_000
NONE = -1


class Margins(NamedTuple):
    """Of each column's known cells."""

    mean: Floats
    inverse_scale: Floats
    """0 for a constant column."""
    low: Floats
    high: Floats
    counts: Floats


class Regressions(NamedTuple):
    """Each array has a row for each column that it can fill."""

    members: Indices
    """That column and then its predictors, padded with NONE."""
    centres: Floats
    inverse_scales: Floats
    precisions: Floats
    """The inverse covariance of the members, each less its centre and times its inverse scale."""
    limits: Floats
    """The least and the greatest known cell, beyond which nothing is extrapolated."""

    def fill(self, cells: Floats) -> Floats:
        filled = np.array(cells, order="C")
        _fill(filled, *self)
        return filled


def margins(cells: Floats, weights: Floats) -> Margins:
    """A column with no known cell has the mean 0."""
    sums = np.zeros((6, cells.shape[1]))
    _add_margins(cells, weights, sums)
    total, mean, squares, low, high, count = sums
    spread = np.sqrt(squares / np.where(total, total, 1))
    inverse_scale = np.divide(1, spread, out=np.zeros(len(spread)), where=(low < high) & (spread > 0))
    return Margins(mean, inverse_scale, low, high, count)


def best_predictors(cells: Floats, weights: Floats, known: Margins, columns: Indices) -> Indices:
    """For each of these columns: all the others if there is room, or else the most clearly correlated."""
    counts, p = known.counts[columns], cells.shape[1]
    most = min(MOST_PREDICTORS if p <= np.count_nonzero(weights) else MOST_IF_WIDE, p - 1)
    room = np.minimum(counts // ROWS_PER_PREDICTOR, most).astype(np.intp)
    sample = np.flatnonzero(weights)
    if (fewest := counts.min(initial=len(sample))) > 2 * ROWS_TO_CHOOSE:
        # Not every so many rows, as gaps may have a period too.
        sample = sample[np.random.default_rng(0).random(len(sample)) < ROWS_TO_CHOOSE / fewest]
    # About the largest correlation that p unrelated columns reach by chance.
    least = np.where(room < p - 1, math.sqrt(2 * math.log(p) / max(len(sample), 1)), -1.0)
    design = _standardized(cells, weights, known, sample, np.arange(p))[:, :p]
    lengths = np.sqrt(np.einsum("ij,ij->j", design, design))
    unit = (design / np.where(lengths, lengths, 1)).astype(np.float32)
    chosen = np.full((len(columns), most), NONE)
    step = CORRELATIONS_AT_ONCE // p + 1
    for part in (slice(start, start + step) for start in range(0, len(columns), step)):
        correlations = unit.take(columns[part], axis=1).T @ unit
        _choose(cells, sample, columns[part], correlations, room[part], least[part], chosen[part])
    return chosen[:, (chosen != NONE).any(axis=0)]


def regressions(cells: Floats, weights: Floats, known: Margins, members: Indices) -> Regressions:
    """``members`` has a row for each column to fill: that column, and then its predictors.

    Each is learnt from the rows where its column is known. There, a missing predictor counts as its mean.
    """
    count, size = members.shape
    rows, used = np.flatnonzero(weights), np.unique(members[members != NONE])
    design = _standardized(cells, weights, known, rows, used)
    # The column of ones comes last, and gives the sums and the total weight.
    places = np.column_stack([used.searchsorted(members), np.full(count, len(used))])
    places[:, :-1][members == NONE] = NONE
    is_gap = np.isnan(cells).take(members[:, 0], axis=1)[rows].astype(np.int8)
    if len(used) <= len(rows):
        # One product serves all regressions, less the few rows that each must leave out.
        products = (design.T @ design)[places[:, :, None], places[:, None, :]]
        _add_products(design, places, -is_gap, products)
    else:
        products = np.zeros((count, size + 1, size + 1))
        _add_products(design, places, 1 - is_gap, products)
    limits = np.column_stack([known.low[members[:, 0]], known.high[members[:, 0]]])
    found = Regressions(
        members, known.mean[members], known.inverse_scale[members], np.zeros((count, size, size)), limits
    )
    _solve(products, known.counts, *found[:-1])
    return found


@kernel
def _add_margins(cells: Floats, weights: Floats, sums: Floats) -> None:
    """By Welford's updates, which leave a constant column with exactly its value as its mean."""
    total, mean, squares, low, high, count = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    for i in range(len(cells)):
        for j in range(cells.shape[1] if weights[i] > 0 else 0):
            cell = cells[i, j]
            if not math.isnan(cell):
                low[j] = min(low[j], cell) if count[j] else cell
                high[j] = max(high[j], cell) if count[j] else cell
                count[j] += 1
                total[j] += weights[i]
                before = cell - mean[j]
                mean[j] += before * (weights[i] / total[j])
                squares[j] += weights[i] * before * (cell - mean[j])


def _standardized(cells: Floats, weights: Floats, known: Margins, rows: Indices, columns: Indices) -> Floats:
    """Those cells, with 0 for a missing one, and last a column of ones. Rows are times their root weights."""
    out = np.empty((len(rows), len(columns) + 1))
    _standardize(cells, weights, rows, columns, known.mean[columns], known.inverse_scale[columns], out)
    return out


@kernel
def _standardize(
    cells: Floats,
    weights: Floats,
    rows: Indices,
    columns: Indices,
    mean: Floats,
    inverse_scale: Floats,
    out: Floats,
) -> None:
    for i in range(len(rows)):
        out[i, -1] = root = math.sqrt(weights[rows[i]])
        for j in range(len(columns)):
            value = root * (cells[rows[i], columns[j]] - mean[j]) * inverse_scale[j]
            out[i, j] = 0.0 if math.isnan(value) else value


@kernel
def _choose(
    cells: Floats,
    rows: Indices,
    columns: Indices,
    correlations: NDArray[np.float32],
    room: Indices,
    least: Floats,
    chosen: Indices,
) -> None:
    gaps, strengths = np.empty(len(rows), np.intp), np.empty(chosen.shape[1])
    for c in range(len(columns)):
        gap_count, weakest, own = 0, least[c], correlations[c]
        for i in rows:
            if math.isnan(cells[i, columns[c]]):
                gaps[gap_count] = i
                gap_count += 1
        for at in range(len(strengths)):
            strengths[at] = weakest
        for j in range(len(own) if room[c] else 0):
            if abs(own[j]) <= weakest or j == columns[c]:
                continue
            present = 0
            for gap in range(gap_count):
                present += not math.isnan(cells[gaps[gap], j])
            # One that is missing together with the column would waste a place.
            if 4 * present < gap_count:
                continue
            at = room[c] - 1
            while at > 0 and strengths[at - 1] < abs(own[j]):
                strengths[at], chosen[c, at] = strengths[at - 1], chosen[c, at - 1]
                at -= 1
            strengths[at], chosen[c, at] = abs(own[j]), j
            weakest = strengths[room[c] - 1]


@kernel
def _add_products(design: Floats, places: Indices, factors: NDArray[np.int8], products: Floats) -> None:
    """To each regression's lower triangle, those of its members in each row, times ``factors`` there."""
    values = np.zeros(places.shape[1])
    for i in range(len(design)):
        for c in range(len(places)):
            for a in range(len(values) if factors[i, c] else 0):
                if places[c, a] == NONE:
                    continue
                values[a] = design[i, places[c, a]]
                scaled = factors[i, c] * values[a]
                for b in range(a + 1):
                    products[c, a, b] += scaled * values[b]


@kernel
def _solve(
    products: Floats,
    counts: Floats,
    members: Indices,
    centres: Floats,
    inverse_scales: Floats,
    precisions: Floats,
) -> None:
    """Complete the regressions, whose centres and scales come in as the margins'."""
    for c in range(len(members)):
        matrix, sums, size = precisions[c], products[c, -1], 0
        total = sums[-1] if counts[members[c, 0]] else 1.0
        while size < members.shape[1] and members[c, size] != NONE:
            size += 1
        for a in range(size):
            centres[c, a] += sums[a] / total / inverse_scales[c, a] if inverse_scales[c, a] else 0.0
            for b in range(a + 1):
                matrix[a, b] = matrix[b, a] = (products[c, a, b] - sums[a] * sums[b] / total) / total
            matrix[a, a] += RIDGE
        variance = matrix[0, 0]
        _invert(matrix, size)
        # Copas's shrinkage by 1 - 1 / F, so that unrelated predictors give the mean and not noise.
        explained = (matrix[0, 0] * variance - 1) * (counts[members[c, 0]] - size)
        # A narrower scale of the column shrinks its regression on any subset of the predictors.
        inverse_scales[c, 0] *= explained / (explained - size + 1) if explained > size - 1 > 0 else 0.0


@subroutine
def _invert(matrix: Floats, size: int) -> None:
    """Its leading block, in place, by Gauss-Jordan elimination."""
    for pivot in range(size):
        factor, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for b in range(size):
            matrix[pivot, b] *= factor
        for a in range(size):
            if a != pivot:
                factor, matrix[a, pivot] = matrix[a, pivot], 0.0
                for b in range(size):
                    matrix[a, b] -= factor * matrix[pivot, b]


@kernel
def _fill(
    cells: Floats,
    members: Indices,
    centres: Floats,
    inverse_scales: Floats,
    precisions: Floats,
    limits: Floats,
) -> None:
    """With the precision Q, the unknown members U of a row have the mean -inverse(Q[U, U]) Q[U, K] z[K]."""
    size = members.shape[1]
    row, values = np.empty(cells.shape[1]), np.empty(size)
    unknown, system, right = np.empty(size, np.intp), np.empty((size, size)), np.empty(size)
    for i in range(len(cells)):
        for j in range(len(row)):
            row[j] = cells[i, j]
        for c in range(len(members)):
            if not math.isnan(row[members[c, 0]]):
                continue
            count = 0
            for a in range(size):
                j, values[a] = members[c, a], 0.0
                if j != NONE and math.isnan(row[j]):
                    unknown[count] = a
                    count += 1
                elif j != NONE:
                    values[a] = (row[j] - centres[c, a]) * inverse_scales[c, a]
            for u in range(count):
                right[u] = 0.0
                for a in range(size):
                    right[u] -= precisions[c, unknown[u], a] * values[a]
                for v in range(count):
                    system[u, v] = precisions[c, unknown[u], unknown[v]]
            # Eliminating from the last leaves the first unknown, which is the cell.
            for pivot in range(count - 1, 0, -1):
                for u in range(pivot):
                    factor = system[u, pivot] / system[pivot, pivot]
                    right[u] -= factor * right[pivot]
                    for v in range(pivot):
                        system[u, v] -= factor * system[pivot, v]
            change = right[0] / system[0, 0] / inverse_scales[c, 0] if inverse_scales[c, 0] else 0.0
            cells[i, members[c, 0]] = min(max(centres[c, 0] + change, limits[c, 0]), limits[c, 1])

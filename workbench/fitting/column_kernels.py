"""Single passes over the rows ``index`` of a row-major matrix, which is never copied whole.

Where there is ``starts``, several sets of rows lie end to end, and set k runs from ``starts[k]`` to
``starts[k + 1]``. Results go into arrays that the caller gives: making one in a kernel is slow to compile.
"""

import math

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import FloatArray, IntArray
from workbench.compiling.compiled import inlined, kernel

# A spread this small beside the mean is rounding, as between 0.3 and 0.1 + 0.2.
CONSTANT_BELOW = 16 * 2.0**-52
# Standardised columns that differ by less than this, in root mean square, are one column.
TWIN_WITHIN = 1e-7
# Discrete data can be exactly uncorrelated with y. Rounding must not then set the scale of a path.
UNCORRELATED = 1e-12
# The rows of each set's ``stats``. Kernels pass one array, since numba is slow to unbox named tuples.
MEAN, SPREAD, WITH_Y, WITH_PROBE, SCALE, INVERSE_SCALE, SCALED_SPREAD, COVARIANCE = range(8)
# The numbers in each set's ``summary``.
Y_MEAN, Y_SPREAD, Y_SCALE, LARGEST_COVARIANCE, SET_ASIDE = range(5)


@inlined
def _probe(row: int) -> float:
    """A fixed, irregular number for each row. Equal columns have equal covariance with it."""
    square = (row + 7) * (row + 7) % 1000003
    return square * square % 1000003 / 1000003 - 0.5


@kernel
def centre(
    y: FloatArray,
    weights: FloatArray,
    starts: IntArray,
    standardize: bool,
    anchors: IntArray,
    shares: FloatArray,
    deviations: FloatArray,
    summary: FloatArray,
) -> None:
    """Weights that sum to 1, and y's deviations, mean, spread (0 if it is constant) and scale.

    Each set is measured from its anchor, which is its heaviest row.
    """
    for k in range(len(anchors)):
        first, end = starts[k], starts[k + 1]
        anchor, total, shift, variance = first, 0.0, 0.0, 0.0
        for i in range(first, end):
            total += weights[i]
            if weights[i] > weights[anchor]:
                anchor = i
        for i in range(first, end):
            shares[i] = weights[i] / total
            shift += shares[i] * (y[i] - y[anchor])
        for i in range(first, end):
            deviations[i] = (y[i] - y[anchor]) - shift
            variance += shares[i] * deviations[i] * deviations[i]
        mean, spread = y[anchor] + shift, math.sqrt(variance)
        if spread <= CONSTANT_BELOW * math.fabs(mean):
            spread = 0.0
            for i in range(first, end):
                deviations[i] = 0.0
        anchors[k], summary[k, Y_MEAN], summary[k, Y_SPREAD] = anchor, mean, spread
        summary[k, Y_SCALE] = spread if standardize and spread > 0 else 1.0


@kernel
def column_sums(
    X: FloatArray,
    index: IntArray,
    starts: IntArray,
    weights: FloatArray,
    y: FloatArray,
    origins: FloatArray,
    sums: FloatArray,
) -> None:
    """Adds weighted sums of d, d^2, d y and d probe, for d = x - origin. A last column has those of d = 1."""
    p = X.shape[1]
    for k in range(len(origins)):
        origin, plain, squares, with_y, with_probe = (
            origins[k],
            sums[k, 0],
            sums[k, 1],
            sums[k, 2],
            sums[k, 3],
        )
        # Two rows at a time halve the traffic on the sums.
        for i in range(starts[k], starts[k + 1], 2):
            paired = i + 1 < starts[k + 1]
            other = i + paired
            a, b = X[index[i]], X[index[other]]
            wa, wb = weights[i], weights[other] * paired
            ya, yb, ha, hb = y[i], y[other], _probe(index[i]), _probe(index[other])
            for j in range(p):
                da, db = a[j] - origin[j], b[j] - origin[j]
                va, vb = wa * da, wb * db
                plain[j] += va + vb
                squares[j] += va * da + vb * db
                with_y[j] += va * ya + vb * yb
                with_probe[j] += va * ha + vb * hb
            plain[p] += wa + wb
            with_y[p] += wa * ya + wb * yb
            with_probe[p] += wa * ha + wb * hb


@kernel
def moments(sums: FloatArray, origins: FloatArray, stats: FloatArray) -> None:
    """From ``column_sums``: the mean, the spread, and the covariances with y and the probe over the spread.

    All but the mean stay 0 for a constant column.
    """
    count, p = origins.shape
    for k in range(count):
        total = sums[k, 0, p]
        for j in range(p):
            shift = sums[k, 0, j] / total
            stats[k, MEAN, j] = mean = origins[k, j] + shift
            spread = math.sqrt(sums[k, 1, j] / total - shift * shift)
            # Rounding can make the variance negative, and the spread then NaN.
            if spread > CONSTANT_BELOW * math.fabs(mean):
                stats[k, SPREAD, j] = spread
                stats[k, WITH_Y, j] = (sums[k, 2, j] - shift * sums[k, 2, p]) / (total * spread)
                stats[k, WITH_PROBE, j] = math.fabs(sums[k, 3, j] - shift * sums[k, 3, p]) / (total * spread)


@kernel
def first_twins(
    X: FloatArray,
    index: IntArray,
    starts: IntArray,
    weights: FloatArray,
    stats: FloatArray,
    order: IntArray,
    twins: IntArray,
) -> None:
    """For each column, the first that equals it up to location, scale and sign.

    ``order`` sorts the columns by their covariance with the probe, so only neighbours need comparing.
    """
    count, p = order.shape
    for k in range(count):
        for j in range(p):
            twins[k, j] = -1
        for position in range(p):
            a = first = order[k, position]
            if twins[k, a] >= 0:
                continue
            twins[k, a], end = a, position + 1
            while end < p and stats[k, SPREAD, a] > 0:
                b = order[k, end]
                if stats[k, WITH_PROBE, b] - stats[k, WITH_PROBE, a] > TWIN_WITHIN:
                    break
                end += 1
                if stats[k, SPREAD, b] == 0 or twins[k, b] >= 0:
                    continue
                apart = opposed = 0.0
                for i in range(starts[k], starts[k + 1]):
                    za = (X[index[i], a] - stats[k, MEAN, a]) / stats[k, SPREAD, a]
                    zb = (X[index[i], b] - stats[k, MEAN, b]) / stats[k, SPREAD, b]
                    apart += weights[i] * (za - zb) * (za - zb)
                    opposed += weights[i] * (za + zb) * (za + zb)
                    if apart > TWIN_WITHIN * TWIN_WITHIN and opposed > TWIN_WITHIN * TWIN_WITHIN:
                        break
                else:
                    twins[k, b], first = a, b if b < first else first
            for later in range(position, end):
                if twins[k, order[k, later]] == a:
                    twins[k, order[k, later]] = first


@kernel
def scales(stats: FloatArray, twins: IntArray, standardize: bool, summary: FloatArray) -> None:
    """Each column's scale, its inverse, and the spread and covariance with y that it then has.

    Also the largest covariance, and the number of columns that are constant or repeat another.
    """
    count, p = twins.shape
    for k in range(count):
        unit = largest = set_aside = 0.0
        for j in range(p):
            if math.fabs(stats[k, WITH_Y, j]) > UNCORRELATED * summary[k, Y_SPREAD]:
                unit = 1 / summary[k, Y_SCALE]
        for j in range(p):
            spread = stats[k, SPREAD, j]
            stats[k, SCALE, j] = scale = spread if standardize and spread > 0 else 1.0
            stats[k, INVERSE_SCALE, j], stats[k, SCALED_SPREAD, j] = (spread > 0) / scale, spread / scale
            stats[k, COVARIANCE, j] = covariance = stats[k, WITH_Y, j] * (spread / scale) * unit
            if math.fabs(covariance) > largest:
                largest = math.fabs(covariance)
            set_aside += spread == 0 or twins[k, j] != j
        summary[k, LARGEST_COVARIANCE], summary[k, SET_ASIDE] = largest, set_aside


@kernel
def gather(
    X: FloatArray,
    index: IntArray,
    columns: IntArray,
    all_in_order: bool,
    mean: FloatArray,
    inverse_scale: FloatArray,
    out: FloatArray,
) -> None:
    """Some standardised columns, rows x columns. ``mean`` and ``inverse_scale`` are theirs alone."""
    for i in range(len(index)):
        row, target = X[index[i]], out[i]
        if all_in_order:
            for j in range(len(columns)):
                target[j] = (row[j] - mean[j]) * inverse_scale[j]
        else:
            for j in range(len(columns)):
                target[j] = (row[columns[j]] - mean[j]) * inverse_scale[j]


@kernel
def standardized_rows(
    X: FloatArray, index: IntArray, starts: IntArray, weights: FloatArray, stats: FloatArray, out: FloatArray
) -> None:
    """Sets x rows x p: each set's standardised rows, times the roots of their weights."""
    for k in range(len(out)):
        for i in range(starts[k], starts[k + 1]):
            row, place, root = index[i], i - starts[k], math.sqrt(weights[i])
            for j in range(X.shape[1]):
                out[k, place, j] = (X[row, j] - stats[k, MEAN, j]) * stats[k, INVERSE_SCALE, j] * root


@kernel
def single_precision(
    X: FloatArray, mean: FloatArray, inverse_scale: FloatArray, out: NDArray[np.float32]
) -> None:
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            out[i, j] = (X[i, j] - mean[j]) * inverse_scale[j]


@kernel
def centred_product(
    X: FloatArray, index: IntArray, mean: FloatArray, vector: FloatArray, out: FloatArray
) -> None:
    """Adds (X - mean)' vector, centring first so that a large mean costs no digits."""
    for i in range(len(index)):
        row, factor = index[i], vector[i]
        for j in range(X.shape[1]):
            out[j] += (X[row, j] - mean[j]) * factor

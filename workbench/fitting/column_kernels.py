"""Single passes over the rows ``index`` of a row-major matrix, which is never copied whole."""

import numpy as np
from numpy.typing import NDArray

from workbench.contracts.arrays import FloatArray, IntArray
from workbench.fitting.compiled import kernel, subroutine

# A spread this small beside the mean is rounding, as between 0.3 and 0.1 + 0.2.
CONSTANT_BELOW = 16 * 2.0**-52
# Standardised columns that differ by less than this, in root mean square, are one column.
TWIN_WITHIN = 1e-7
# Discrete data can be exactly uncorrelated with y. Rounding must not then set the scale of a path.
UNCORRELATED = 1e-12
# The rows of ``moments``. Kernels pass one array, since numba is slow to box and unbox named tuples.
MEAN, SPREAD, WITH_Y, WITH_PROBE = range(4)


@subroutine
def _probe(row: int) -> float:
    """A fixed, irregular number for each row. Equal columns have equal covariance with it."""
    square = (row + 7) * (row + 7) % 1000003
    return square * square % 1000003 / 1000003 - 0.5


@subroutine
def _check_range(columns: IntArray, p: int) -> None:
    for j in columns:
        if not 0 <= j < p:
            raise IndexError("a column index is out of range")


@kernel
def centre(y: FloatArray, weights: FloatArray, anchor: int) -> tuple[FloatArray, FloatArray, float, float]:
    """Weights that sum to 1, and the outcome's deviations, mean and spread (0 if it is constant)."""
    n = len(y)
    shares, deviations = np.empty(n), np.empty(n)
    total = shift = variance = 0.0
    for i in range(n):
        total += weights[i]
        deviations[i] = y[i] - y[anchor]
    for i in range(n):
        shares[i] = weights[i] / total
        shift += shares[i] * deviations[i]
    for i in range(n):
        deviations[i] -= shift
        variance += shares[i] * deviations[i] * deviations[i]
    if np.sqrt(variance) <= CONSTANT_BELOW * abs(y[anchor] + shift):
        variance = 0.0
        for i in range(n):
            deviations[i] = 0.0
    return shares, deviations, y[anchor] + shift, np.sqrt(variance)


@kernel
def column_sums(
    X: FloatArray, index: IntArray, weights: FloatArray, y: FloatArray, origin: FloatArray
) -> FloatArray:
    """Weighted sums of d, d^2, d y and d probe, for d = x - origin. A last column has those of d = 1."""
    n, p = len(index), X.shape[1]
    sums = np.zeros((4, p + 1))
    plain, squares, with_y, with_probe = sums[0], sums[1], sums[2], sums[3]
    # Two rows at a time halve the traffic on the sums.
    for i in range(0, n, 2):
        k = min(i + 1, n - 1)
        a, b = X[index[i]], X[index[k]]
        wa, wb = weights[i], weights[k] if k > i else 0.0
        ya, yb, ha, hb = y[i], y[k], _probe(index[i]), _probe(index[k])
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
    return sums


@kernel
def moments(sums: FloatArray, origin: FloatArray) -> FloatArray:
    """From ``column_sums``: the mean, the spread (0 if constant), and the covariances with y and the probe,
    each over the spread."""
    p = len(origin)
    out = np.zeros((4, p))
    plain, squares, with_y, with_probe = sums[0], sums[1], sums[2], sums[3]
    total = plain[p]
    for j in range(p):
        shift = plain[j] / total
        out[MEAN, j] = origin[j] + shift
        spread = np.sqrt(max(squares[j] / total - shift * shift, 0.0))
        if spread > CONSTANT_BELOW * abs(out[MEAN, j]):
            out[SPREAD, j] = spread
            out[WITH_Y, j] = (with_y[j] - shift * with_y[p]) / (total * spread)
            out[WITH_PROBE, j] = abs(with_probe[j] - shift * with_probe[p]) / (total * spread)
    return out


@kernel
def first_twins(
    X: FloatArray, index: IntArray, weights: FloatArray, stats: FloatArray, order: IntArray
) -> IntArray:
    """For each column, the first that equals it up to location, scale and sign.

    ``order`` sorts the columns by their covariance with the probe, so only neighbours need comparing.
    """
    mean, spread, key = stats[MEAN], stats[SPREAD], stats[WITH_PROBE]
    p = len(order)
    leader, first = np.empty(p, np.intp), np.empty(p, np.intp)
    for j in range(p):
        leader[j] = first[j] = j
    for position in range(p):
        a = order[position]
        if spread[a] == 0 or leader[a] != a:
            continue
        for later in range(position + 1, p):
            b = order[later]
            if key[b] - key[a] > TWIN_WITHIN:
                break
            if spread[b] == 0 or leader[b] != b:
                continue
            apart = opposed = 0.0
            for i in range(len(index)):
                za, zb = (X[index[i], a] - mean[a]) / spread[a], (X[index[i], b] - mean[b]) / spread[b]
                apart += weights[i] * (za - zb) * (za - zb)
                opposed += weights[i] * (za + zb) * (za + zb)
                if min(apart, opposed) > TWIN_WITHIN * TWIN_WITHIN:
                    break
            else:
                leader[b] = a
                first[a] = min(first[a], b)
    for j in range(p):
        leader[j] = first[leader[j]]
    return leader


@kernel
def scales(
    stats: FloatArray, twin: IntArray, standardize: bool, y_spread: float, y_scale: float
) -> tuple[FloatArray, float, bool]:
    """Each column's scale, its inverse, and the spread and covariance with y that it then has.

    Also the largest covariance, and whether all columns vary and differ from one another.
    """
    out = np.empty((4, len(twin)))
    scale, inverse_scale, scaled_spread, covariance = out[0], out[1], out[2], out[3]
    strongest, distinct = 0.0, True
    for j in range(len(twin)):
        strongest = max(strongest, abs(stats[WITH_Y, j]))
        distinct &= stats[SPREAD, j] > 0 and twin[j] == j
    unit = 1 / y_scale if strongest > UNCORRELATED * y_spread else 0.0
    largest = 0.0
    for j in range(len(twin)):
        spread = stats[SPREAD, j]
        scale[j] = spread if standardize and spread > 0 else 1.0
        inverse_scale[j] = (spread > 0) / scale[j]
        scaled_spread[j] = spread / scale[j]
        covariance[j] = stats[WITH_Y, j] * scaled_spread[j] * unit
        largest = max(largest, abs(covariance[j]))
    return out, largest, distinct


@kernel
def small_gram(
    X: FloatArray, index: IntArray, weights: FloatArray, mean: FloatArray, inverse_scale: FloatArray
) -> FloatArray:
    """Z'WZ in one call, for a matrix so small that calls cost more than arithmetic."""
    p = len(mean)
    gram, z = np.zeros((p, p)), np.empty(p)
    for i in range(len(index)):
        for j in range(p):
            z[j] = (X[index[i], j] - mean[j]) * inverse_scale[j]
        for j in range(p):
            for k in range(p):
                gram[j, k] += weights[i] * (z[j] * z[k])
    return gram


@kernel
def gather(
    X: FloatArray, index: IntArray, columns: IntArray, mean: FloatArray, inverse_scale: FloatArray
) -> FloatArray:
    """Some standardised columns, rows x columns."""
    _check_range(columns, len(mean))
    n, m = len(index), len(columns)
    out = np.empty((n, m))
    all_in_order = m == X.shape[1]
    for k in range(m):
        all_in_order &= columns[k] == k
    for i in range(n):
        row, target = X[index[i]], out[i]
        if all_in_order:
            for j in range(m):
                target[j] = (row[j] - mean[j]) * inverse_scale[j]
        else:
            for k in range(m):
                j = columns[k]
                target[k] = (row[j] - mean[j]) * inverse_scale[j]
    return out


@kernel
def single_precision(
    X: FloatArray, mean: FloatArray, inverse_scale: FloatArray, out: NDArray[np.float32]
) -> None:
    for i in range(X.shape[0]):
        row, target = X[i], out[i]
        for j in range(len(row)):
            target[j] = (row[j] - mean[j]) * inverse_scale[j]


@kernel
def centred_product(X: FloatArray, index: IntArray, mean: FloatArray, vector: FloatArray) -> FloatArray:
    """(X - mean)' vector, centring first so that a large mean costs no digits."""
    out = np.zeros(X.shape[1])
    for i in range(len(index)):
        row, factor = X[index[i]], vector[i]
        for j in range(len(row)):
            out[j] += (row[j] - mean[j]) * factor
    return out

"""Reading a tabulated penalty, whose derivative is ``lam^a f(t / lam^b)``.

Each row covers an interval of f's argument with a polynomial, or names the rows of its two halves. The
leading bits of the argument give the first row to read.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb

DEGREE = 7
"""``_polynomial`` and its callers are written out for this degree."""
HALVES, VALUE, RADIUS, COEFS = 0, 1, 2, 3
"""A row's columns. The value is f's integral up to the centre, and the polynomial is on [-1, 1]."""
LOCAL_BITS = 49
"""Those of a float that lie within one of the eight intervals of an octave."""
SMALLEST, LARGEST = 2.0**-1000, math.nextafter(2.0**60, 0)
FIRST_INTERVAL = int(np.float64(SMALLEST).view(np.int64)) >> LOCAL_BITS
NEARLY_FLAT = 1e-18


class Table(NamedTuple):
    rows: wb.FloatArray
    height_power: float  # a
    width_power: float  # b
    at_zero: float  # f there
    steepest: float  # a lower bound on f's slope
    convex: bool
    sparse: bool
    jumps: bool
    continuous: bool  # whether f is


@wb.subroutine
def _power(lam: float, exponent: float) -> float:
    return lam if exponent == 1 else 1.0 if exponent == 0 else lam**exponent


@wb.subroutine
def _locate(T: Table, argument: float) -> tuple[np.uintp, float]:
    """Its row, and its place in that row's interval."""
    bits = np.float64(min(argument, LARGEST) if argument > SMALLEST else SMALLEST).view(np.int64)
    row = np.uintp((bits >> LOCAL_BITS) - FIRST_INTERVAL)
    x = (bits & (2**LOCAL_BITS - 1)) * 2.0**-LOCAL_BITS
    while T.rows[row, HALVES] > 0:
        half = int(2 * x)
        row, x = np.uintp(T.rows[row, HALVES] + half), 2 * x - half
    return row, 2 * x - 1


@wb.subroutine
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """By Estrin's scheme, whose steps need not wait for one another as Horner's do."""
    square = x * x
    low, high = (c[0] + c[1] * x) + square * (c[2] + c[3] * x), (c[4] + c[5] * x) + square * (c[6] + c[7] * x)
    return low + square * square * high


@wb.subroutine
def derivatives(T: Table, lam: float, t: float) -> tuple[float, float]:
    if lam == 0 or t == 0:
        return slope_at_zero(T, lam), 0.0
    height, width = _power(lam, T.height_power), _power(lam, T.width_power)
    row, x = _locate(T, t / width)
    c = T.rows[row, COEFS:]
    first = c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]
    second = c[1], 2 * c[2], 3 * c[3], 4 * c[4], 5 * c[5], 6 * c[6], 7 * c[7], 0.0
    return height * _polynomial(first, x), height / (T.rows[row, RADIUS] * width) * _polynomial(second, x)


@wb.subroutine
def slope_at_zero(T: Table, lam: float) -> float:
    return 0.0 if lam == 0 else _power(lam, T.height_power) * T.at_zero


@wb.subroutine
def value_at(T: Table, lam: float, t: float) -> float:
    """The penalty's rise from zero."""
    if t == 0 or lam == 0:
        return 0.0
    height, width = _power(lam, T.height_power), _power(lam, T.width_power)
    row, x = _locate(T, t / width)
    c = T.rows[row, COEFS:]
    integral = c[0], c[1] / 2, c[2] * (1 / 3), c[3] / 4, c[4] * 0.2, c[5] * (1 / 6), c[6] * (1 / 7), c[7] / 8
    return float(height * width * (T.rows[row, VALUE] + T.rows[row, RADIUS] * x * _polynomial(integral, x)))


@wb.subroutine
def value_between(T: Table, lam: float, old: float, new: float) -> float:
    if abs(new - old) < 1e-6 * old:
        # A difference would lose the digits of so small a move.
        return (new - old) * derivatives(T, lam, (old + new) / 2)[0]
    return value_at(T, lam, new) - value_at(T, lam, old)


@wb.subroutine
def local_size(T: Table, lam: float, curvature: float, neg_gradient: float, t: float) -> float:
    """A local minimum of curvature t^2 / 2 - neg_gradient t + p(t), by Newton's method from t > 0."""
    low, high = SMALLEST if neg_gradient > slope_at_zero(T, lam) else 0.0, neg_gradient / curvature
    for _ in range(100):
        slope, second = derivatives(T, lam, t)
        excess = curvature * t + slope - neg_gradient
        low, high = (low, t) if excess > 0 else (t, high)
        following = t - excess / (curvature + second)
        if abs(following - t) <= 1e-9 * t:
            return following
        if not (curvature + second > 0 and low < following <= high):
            following = math.sqrt(low) * math.sqrt(high)
        t = following
        if t == 0 or high - low <= 1e-9 * high:
            break
    return t


@wb.subroutine
def best_size(T: Table, lam: float, curvature: float, neg_gradient: float, now: float) -> float:
    """The better of at most two local minima of the same; ``now`` unless that is clearly worse."""
    if neg_gradient == 0:
        return 0.0
    best, lowest = now, -1e-12 * neg_gradient * neg_gradient / curvature
    for start in (neg_gradient, neg_gradient - slope_at_zero(T, lam)):
        t = local_size(T, lam, curvature, neg_gradient, start / curvature) if start > 0 else 0.0
        if abs(t - now) > 1e-4 * now:
            change = (t - now) * (curvature * (t + now) / 2 - neg_gradient) + value_between(T, lam, now, t)
            if change < lowest:
                best, lowest = t, change
    return best


@wb.subroutine
def threshold(
    T: Table, lam: float, curvature: float, neg_gradient: float, now: float, margin: float
) -> float:
    best = best_size(T, lam, curvature, max(neg_gradient - (0.0 if now else margin), 0.0), now)
    return local_size(T, lam, curvature, neg_gradient, best) if best else 0.0


@wb.subroutine
def size_after_jump(T: Table, lam: float, curvature: float, neg_gradient: float, now: float) -> float:
    """``best_size``, but quicker, for a ``now`` that is a local minimum."""
    if curvature * _power(lam, T.width_power) + _power(lam, T.height_power) * T.steepest > 0:
        # The sum is convex.
        return now
    if now and T.at_zero == math.inf:
        # The only other minimum is at zero.
        gain = now * (neg_gradient - curvature * now / 2) - value_at(T, lam, now)
        return now if gain > -1e-12 * neg_gradient * neg_gradient / curvature else 0.0
    return best_size(T, lam, curvature, neg_gradient, now)


@wb.kernel
def tabulated_derivatives(
    T: Table, values: wb.FloatArray, lambdas: wb.FloatArray, weights: wb.FloatArray
) -> tuple[wb.FloatArray, wb.IntArray]:
    """For the penalised non-zero cells of a path: sizes, lambdas and derivatives; and rows and columns."""
    found, places, count = np.empty((3, values.size)), np.empty((2, values.size), np.intp), 0
    for row in range(len(values)):
        for j in range(values.shape[1]):
            t, lam = abs(values[row, j]), lambdas[row] * weights[j]
            if t != 0 and lam > 0:
                found[0, count], found[1, count], found[2, count] = t, lam, derivatives(T, lam, t)[0]
                places[0, count], places[1, count] = row, j
                count += 1
    return found[:, :count], places[:, :count]


@wb.kernel
def invert_derivatives(
    T: Table, neg_gradients: wb.FloatArray, lambdas: wb.FloatArray, near: wb.FloatArray
) -> tuple[wb.FloatArray, wb.FloatArray]:
    """Where a strictly convex penalty balances each gradient, and how fast that moves with the gradient."""
    coefs, rates = np.zeros(len(near)), np.zeros(len(near))
    for j in range(len(near)):
        if abs(neg_gradients[j]) > slope_at_zero(T, lambdas[j]):
            t = local_size(
                T, lambdas[j], NEARLY_FLAT, abs(neg_gradients[j]), abs(near[j]) if near[j] else 1e-3
            )
            coefs[j] = math.copysign(t, neg_gradients[j])
            rates[j] = 1 / max(derivatives(T, lambdas[j], t)[1], NEARLY_FLAT)
    return coefs, rates

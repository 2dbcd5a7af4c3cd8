"""Reading a tabulated penalty, whose derivative is ``lam^a f(t / lam^b)``.

Row 0 of the table holds a, b, f at zero, and a lower bound on f's slope. Each other row covers an interval of
f's argument with a polynomial, or names the rows of its two halves. The leading bits of the argument give the
first row to read.
"""

import math

import numpy as np

import workbench as wb

DEGREE = 7
HALVES, VALUE, RADIUS, COEFS = 0, 1, 2, 3
"""A row's columns. The value is f's integral up to the centre, and the polynomial is on [-1, 1]."""
LOCAL_BITS = 49
"""Those of a float that lie within one of the eight intervals of an octave."""
SMALLEST, LARGEST = 2.0**-1000, math.nextafter(2.0**60, 0)
FIRST_INTERVAL = int(np.float64(SMALLEST).view(np.int64)) >> LOCAL_BITS
NEARLY_FLAT = 1e-18


@wb.subroutine
def _power(lam: float, exponent: float) -> float:
    return lam if exponent == 1 else 1.0 if exponent == 0 else lam**exponent


@wb.subroutine
def expansion(T: wb.FloatArray, lam: float, t: float) -> tuple[float, float, float]:
    """The penalty's rise from zero, its derivative and its second derivative, at t > 0."""
    if lam == 0:
        return 0.0, 0.0, 0.0
    height, width = _power(lam, T[0, 0]), _power(lam, T[0, 1])
    argument = t / width
    bits = int(np.float64(min(argument, LARGEST) if argument > SMALLEST else SMALLEST).view(np.int64))
    row, x = (bits >> LOCAL_BITS) - FIRST_INTERVAL + 1, (bits & (2**LOCAL_BITS - 1)) * 2.0**-LOCAL_BITS
    while T[row, HALVES] > 0:
        half = int(2 * x)
        row, x = int(T[row, HALVES]) + half, 2 * x - half
    x, integral, f, slope = 2 * x - 1, 0.0, 0.0, 0.0
    for power in range(DEGREE, -1, -1):
        integral = integral * x + T[row, COEFS + power] * (1 / (power + 1))
        slope = slope * x + f
        f = f * x + T[row, COEFS + power]
    radius = T[row, RADIUS]
    return (
        height * width * (T[row, VALUE] + radius * x * integral),
        height * f,
        height * slope / (radius * width),
    )


@wb.subroutine
def slope_at_zero(T: wb.FloatArray, lam: float) -> float:
    return 0.0 if lam == 0 else _power(lam, T[0, 0]) * T[0, 2]


@wb.subroutine
def derivative_at(T: wb.FloatArray, lam: float, t: float) -> float:
    return slope_at_zero(T, lam) if t == 0 else expansion(T, lam, t)[1]


@wb.subroutine
def value_at(T: wb.FloatArray, lam: float, t: float) -> float:
    return 0.0 if t == 0 else expansion(T, lam, t)[0]


@wb.subroutine
def value_between(T: wb.FloatArray, lam: float, old: float, new: float) -> float:
    if abs(new - old) < 1e-6 * old:
        # A difference would lose the digits of so small a move.
        return (new - old) * derivative_at(T, lam, (old + new) / 2)
    return value_at(T, lam, new) - value_at(T, lam, old)


@wb.subroutine
def kkt_violation_at(T: wb.FloatArray, lam: float, b: float, g: float) -> tuple[int, float]:
    """As for pieces, of which a table counts as one."""
    slope = derivative_at(T, lam, abs(b))
    return 0, max(abs(g) - slope, 0.0) if b == 0 else (g if b > 0 else -g) - slope


@wb.subroutine
def local_size(T: wb.FloatArray, lam: float, curvature: float, neg_gradient: float, t: float) -> float:
    """A local minimum of curvature t^2 / 2 - neg_gradient t + p(t), by Newton's method from t > 0."""
    low, high = SMALLEST if neg_gradient > slope_at_zero(T, lam) else 0.0, neg_gradient / curvature
    for _ in range(100):
        _, slope, second = expansion(T, lam, t)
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
def best_size(T: wb.FloatArray, lam: float, curvature: float, neg_gradient: float, now: float) -> float:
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
def size_after_jump(T: wb.FloatArray, lam: float, curvature: float, neg_gradient: float, now: float) -> float:
    """``best_size``, but quicker, for a ``now`` that is a local minimum."""
    if curvature * _power(lam, T[0, 1]) + _power(lam, T[0, 0]) * T[0, 3] > 0:
        # The sum is convex.
        return now
    if now and T[0, 2] == math.inf:
        # The only other minimum is at zero.
        gain = now * (neg_gradient - curvature * now / 2) - value_at(T, lam, now)
        return now if gain > -1e-12 * neg_gradient * neg_gradient / curvature else 0.0
    return best_size(T, lam, curvature, neg_gradient, now)


@wb.kernel
def tabulated_derivatives(T: wb.FloatArray, sizes: wb.FloatArray, lambdas: wb.FloatArray) -> wb.FloatArray:
    derivatives = np.empty(len(sizes))
    for at in range(len(sizes)):
        derivatives[at] = derivative_at(T, lambdas[at], sizes[at])
    return derivatives


@wb.kernel
def invert_derivatives(
    T: wb.FloatArray, neg_gradients: wb.FloatArray, lambdas: wb.FloatArray, near: wb.FloatArray
) -> tuple[wb.FloatArray, wb.FloatArray]:
    """Where a strictly convex penalty balances each gradient, and how fast that moves with the gradient."""
    coefs, rates = np.zeros(len(near)), np.zeros(len(near))
    for j in range(len(near)):
        if abs(neg_gradients[j]) > slope_at_zero(T, lambdas[j]):
            t = local_size(
                T, lambdas[j], NEARLY_FLAT, abs(neg_gradients[j]), abs(near[j]) if near[j] else 1e-3
            )
            coefs[j] = math.copysign(t, neg_gradients[j])
            rates[j] = 1 / max(expansion(T, lambdas[j], t)[2], NEARLY_FLAT)
    return coefs, rates

"""The exponential function in plain arithmetic, which a compiler can vectorise, to about an ulp."""

import math

import numpy as np

import workbench as wb

LOWEST, HIGHEST = -708.0, 709.0
# Adding this rounds to an integer, and leaves that in the last bits with the bias of an exponent.
SHIFT = 1.5 * 2.0**52 + 1023
# The first part is short, so that its product with an exponent is exact.
LOG_2_HIGH, LOG_2_LOW = 726817 / 2**20, 4.7493250390316726e-07
TAYLOR = tuple(1 / math.factorial(power) for power in range(14))


@wb.subroutine
def exponentiate(values: wb.FloatArray) -> None:
    """In place. Results that would be subnormal are 0, and none overflows."""
    for i in range(len(values)):
        x = HIGHEST if values[i] > HIGHEST else values[i]
        shifted = x * (1 / math.log(2)) + SHIFT
        r = (x - (shifted - SHIFT) * LOG_2_HIGH) - (shifted - SHIFT) * LOG_2_LOW
        c, r2 = TAYLOR, r * r
        low = (c[2] + c[3] * r) + r2 * (c[4] + c[5] * r)
        middle = (c[6] + c[7] * r) + r2 * (c[8] + c[9] * r)
        high = (c[10] + c[11] * r) + r2 * (c[12] + c[13] * r)
        near_one = 1 + (r + r2 * (low + r2 * r2 * (middle + r2 * r2 * high)))
        power_of_2 = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
        values[i] = 0.0 if x < LOWEST else near_one * power_of_2

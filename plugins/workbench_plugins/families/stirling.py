import math

import numpy as np

import workbench as wb

SERIES_FROM = 20.0


def stirling_error(x: wb.FloatArray) -> wb.FloatArray:
    """log Gamma(x) less Stirling's formula. Likelihoods written in it do not cancel at a large x."""
    from scipy.special import gammaln

    direct, square = gammaln(x) - (x - 0.5) * np.log(x) + x - math.log(2 * math.pi) / 2, np.square(1 / x)
    series = (1 / 12 - (1 / 360 - (1 / 1260 - square / 1680) * square) * square) / x
    return np.where(x < SERIES_FROM, direct, series)

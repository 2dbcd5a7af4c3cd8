"""Two coefficients: where the loss's ellipses meet the penalty's contours."""

from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray

LIMIT = 6.0
"""Room for the largest ellipse."""
SIZES = np.linspace(0, LIMIT, 301)
LEAST_SQUARES = np.array([0.6, 2.4])
CORRELATION = 0.4
ANGLES = np.linspace(0, 2 * np.pi, 49)
SHARES = np.sin(np.linspace(0, np.pi / 2, 25)) ** 2
BEYOND = 1.1 * LIMIT

Curve = tuple[FloatArray, FloatArray]


class Tangency(NamedTuple):
    solution: FloatArray
    contours: list[Curve]
    """The first passes through the solution, unless that is the origin."""
    ellipses: list[Curve]
    plateaus: list[Curve]
    """If the penalty is flat at the solution, its contour there is these four regions, and not a line."""


def tangency(first: FloatArray, second: FloatArray) -> Tangency:
    """``first`` and ``second`` are each coefficient's penalty at SIZES."""
    d1, d2 = SIZES[:, None] - LEAST_SQUARES[0], SIZES - LEAST_SQUARES[1]
    loss = (d1**2 + 2 * CORRELATION * d1 * d2 + d2**2) / 2
    i, j = np.unravel_index(np.argmin(loss + first[:, None] + second), loss.shape)
    level = first[i] + second[j] or first[25] + second[25]
    radius = np.sqrt(2 * loss[i, j])
    highest = first[-1] + second[-1]
    levels = [share * level for share in (1, 0.3, 0.6, 1.4) if share * level <= highest]
    contours = [_contour(first, second, own, first[i]) for own in levels]
    ellipses = [_ellipse(size) for size in (radius, radius + 0.25, radius + 0.5)]
    plateaus = []
    if level >= highest * (1 - 1e-6):
        a, b = _reaching(first, first[-1]), _reaching(second, second[-1])
        x, y = np.array([a, BEYOND, BEYOND, a]), np.array([b, b, BEYOND, BEYOND])
        plateaus = [(across * x, up * y) for across in (1, -1) for up in (1, -1)]
    return Tangency(SIZES[[i, j]], contours, ellipses, plateaus)


def _reaching(penalty: FloatArray, value: FloatArray | float) -> FloatArray:
    """The least size at which a penalty has this value."""
    return np.asarray(np.interp(np.multiply(value, 1 - 1e-6), np.maximum.accumulate(penalty), SIZES))


def _contour(first: FloatArray, second: FloatArray, level: float, through: float) -> Curve:
    """One quadrant is found by sharing the level between the coefficients, and is then mirrored.

    ``through`` is a share of the first that must be among the points. Where a penalty has become flat, its
    coefficient can grow for nothing, and the contour runs straight out of the picture.
    """
    least, most = max(0, level - second[-1]), min(level, first[-1])
    shares = np.sort(np.append(least + (most - least) * SHARES, np.clip(through, least, most)))
    x, y = _reaching(first, shares), _reaching(second, level - shares)
    if second[-1] <= level * (1 + 1e-6):
        x, y = np.append(x[0], x), np.append(BEYOND, y)
    if first[-1] <= level * (1 + 1e-6):
        x, y = np.append(x, BEYOND), np.append(y, y[-1])
    return np.concatenate([x, x[::-1], -x, -x[::-1]]), np.concatenate([y, -y[::-1], -y, y[::-1]])


def _ellipse(radius: float) -> Curve:
    along = radius * np.cos(ANGLES) / np.sqrt(2 * (1 + CORRELATION))
    across = radius * np.sin(ANGLES) / np.sqrt(2 * (1 - CORRELATION))
    return LEAST_SQUARES[0] + along + across, LEAST_SQUARES[1] + along - across

"""Two coefficients: where the loss's ellipses meet the penalty's contours."""

from typing import NamedTuple

import numpy as np

from workbench.contracts.arrays import FloatArray

LIMIT = 4.0
SIZES = np.linspace(0, LIMIT, 201)
LEAST_SQUARES = np.array([0.6, 2.4])
CORRELATION = 0.4
ANGLES = np.linspace(0, 2 * np.pi, 49)
RAYS = np.linspace(0, np.pi / 2, 25)

Curve = tuple[FloatArray, FloatArray]


class Tangency(NamedTuple):
    solution: FloatArray
    contours: list[Curve]
    """The first passes through the solution, unless that is the origin."""
    ellipses: list[Curve]


def tangency(first: FloatArray, second: FloatArray) -> Tangency:
    """``first`` and ``second`` are each coefficient's penalty at SIZES."""
    d1, d2 = SIZES[:, None] - LEAST_SQUARES[0], SIZES - LEAST_SQUARES[1]
    loss = (d1**2 + 2 * CORRELATION * d1 * d2 + d2**2) / 2
    i, j = np.unravel_index(np.argmin(loss + first[:, None] + second), loss.shape)
    level = first[i] + second[j] or first[25] + second[25]
    radius = np.sqrt(2 * loss[i, j])
    contours = [_contour(first, second, share * level) for share in (1, 0.3, 0.6, 1.4)]
    ellipses = [_ellipse(size) for size in (radius, radius + 0.4, radius + 0.8)]
    return Tangency(SIZES[[i, j]], contours, ellipses)


def _contour(first: FloatArray, second: FloatArray, level: float) -> Curve:
    """One quadrant is found along rays from the origin, then mirrored. It may run out of the picture."""
    radii = np.linspace(0, 1.6 * LIMIT, 641)[:, None]
    heights = np.interp(radii * np.cos(RAYS), SIZES, first) + np.interp(radii * np.sin(RAYS), SIZES, second)
    found = np.array([np.interp(level * (1 - 1e-9), ray, radii[:, 0]) for ray in heights.T])
    x, y = found * np.cos(RAYS), found * np.sin(RAYS)
    return np.concatenate([x, -x[::-1], -x, x[::-1]]), np.concatenate([y, y[::-1], -y, -y[::-1]])


def _ellipse(radius: float) -> Curve:
    along = radius * np.cos(ANGLES) / np.sqrt(2 * (1 + CORRELATION))
    across = radius * np.sin(ANGLES) / np.sqrt(2 * (1 - CORRELATION))
    return LEAST_SQUARES[0] + along + across, LEAST_SQUARES[1] + along - across

"""The columns that one factor of a term stands for, with all that was learnt from the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from workbench.arrays import FloatArray
from workbench.tables.formulas.expressions import Columns, Operand, value

MOST_KNOTS, HIGHEST_DEGREE = 100, 10
ROUNDING = 1e-14


@dataclass(frozen=True)
class Basis:
    kind: Literal["numbers", "levels", "cr", "cc", "ns", "bs", "poly"]
    of: tuple[Operand, ...]
    """The numbers themselves; the indicators of all levels but the reference; or else the one argument."""
    knots: tuple[float, ...] = ()
    """With the two ends, which are all that a polynomial has."""
    degree: int = 3
    centres: tuple[float, ...] = ()
    norms: tuple[float, ...] = ()
    """These two are the three-term recurrence of orthogonal polynomials."""

    def __post_init__(self) -> None:
        if max(len(self.knots), len(self.centres)) > MOST_KNOTS or not 0 < self.degree <= HIGHEST_DEGREE:
            raise ValueError(
                f"it may have {MOST_KNOTS} knots at most, and a degree from 1 to {HIGHEST_DEGREE}"
            )

    @property
    def has_constant(self) -> bool:
        """Whether its columns add up to 1, so that the first is spare beside an intercept."""
        return self.kind in ("levels", "cr", "cc")

    def matrix(self, columns: Columns) -> FloatArray:
        """A row is NaN where it is not defined."""
        cells = np.column_stack([value(operand, columns) for operand in self.of])
        cells[~np.isfinite(cells)] = np.nan
        if self.kind == "numbers":
            return cells
        if self.kind == "levels":
            return np.column_stack([1 - cells.sum(axis=1), cells])
        x = cells[:, 0]
        if self.kind == "poly":
            return self._polynomials(x)
        # A natural spline goes on straight.
        inside = x.clip(self.knots[0], self.knots[-1]) if self.kind in ("cr", "ns") else x
        matrix: FloatArray = self._spline(inside)
        beyond = np.abs(x - inside) > 0
        matrix[beyond] += (x - inside)[beyond, None] * self._spline(inside[beyond], nu=1)
        # Standardised, a column of rounding errors would pass for a variable.
        matrix[np.abs(matrix) < ROUNDING] = 0
        return matrix

    def _polynomials(self, x: FloatArray) -> FloatArray:
        powers = [np.zeros(len(x)), np.full(len(x), 1 / self.norms[0])]
        for centre, last, norm in zip(self.centres, self.norms[:-1], self.norms[1:], strict=True):
            powers.append(((x - centre) * powers[-1] - last * powers[-2]) / norm)
        return np.column_stack(powers[2:])

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import BSpline, CubicSpline

        knots, count = np.array(self.knots), len(self.knots)
        # Each coefficient of these two is the curve's height at a knot.
        if self.kind == "cr":
            return CubicSpline(knots, np.eye(count), bc_type="natural")
        if self.kind == "cc":
            return CubicSpline(knots, np.eye(count - 1)[np.arange(count) % (count - 1)], bc_type="periodic")
        padded, all_but_first = (
            np.pad(knots, self.degree, mode="edge"),
            np.eye(count + self.degree - 1)[:, 1:],
        )
        spline = BSpline(padded, all_but_first, self.degree)
        if self.kind == "bs":
            return spline
        # The combinations with no curvature at either end.
        straight = np.linalg.qr(spline(knots[[0, -1]], nu=2).T, mode="complete").Q[:, 2:]
        return BSpline(padded, all_but_first @ straight, self.degree)


def orthogonal_polynomials(of: Operand, x: FloatArray, degree: int) -> Basis:
    """Those of length 1 over the values x."""
    centres, norms = [], [float(np.sqrt(len(x)))]
    before, last = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
    for _ in range(degree):
        centres.append(float(x @ last**2))
        following = (x - centres[-1]) * last - norms[-1] * before
        norms.append(float(np.linalg.norm(following)))
        before, last = last, following / norms[-1]
    return Basis("poly", (of,), (float(x.min()), float(x.max())), degree, tuple(centres), tuple(norms))

"""Penalties whose derivative is piecewise linear: they are data, and share one compiled kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.penalty import Lam, Penalty
from workbench.errors import ContractError


class Piece(NamedTuple):
    """From ``start`` up to the next piece's start, the derivative is ``intercept + slope * t``.

    Args:
        start: the size of coefficient at which the piece begins.
        intercept: the line's value at ``t = 0``.
        slope: the line's slope in ``t``.

    Example:
        >>> lam, a = 1.0, 3.0
        >>> mcp = [wb.Piece(0, lam, -1 / a), wb.Piece(a * lam, 0)]
    """

    start: float
    intercept: float
    slope: float = 0.0


@dataclass(frozen=True)
class PiecewisePenalty(Penalty):
    """Implement ``pieces``; value, derivative and threshold follow.

    Example:
        >>> class CappedL1(wb.PiecewisePenalty):
        ...     name = "capped_l1"
        ...     def pieces(self, lam): return [wb.Piece(0, lam), wb.Piece(2 * lam, 0)]
        >>> CappedL1().threshold(np.array([0.5, 1.5, 4.0]), 1.0)
        array([0. , 0.5, 4. ])
    """

    def pieces(self, lam: float) -> Sequence[Piece]:
        """The pieces of the derivative in order, the first starting at 0. Their number must not vary."""
        raise NotImplementedError

    @cached_property
    def affine_pieces(self) -> FloatArray | None:
        """Shape (2, pieces, 3), such that the pieces are ``[0] + lam * [1]``; None if they are not so."""
        at_one, at_two = self._table(1.0), self._table(2.0)
        rate = at_two - at_one
        for lam in (1e-6, 1e-3, 0.37, 11.0, 1e3):
            table = self._table(lam)
            if table.shape != rate.shape:
                raise ContractError(
                    f"penalty {self.name!r} must have as many pieces at lam={lam} as at lam=1"
                )
            if not np.allclose(table, at_one - rate + lam * rate, rtol=1e-9, atol=1e-14):
                return None
        return np.array([at_one - rate, rate])

    def _table(self, lam: float) -> FloatArray:
        table = np.array([Piece(*piece) for piece in self.pieces(lam)], dtype=float)
        if not len(table) or not np.isfinite(table).all() or table[0, 0] or np.any(np.diff(table[:, 0]) < 0):
            raise ContractError(
                f"penalty {self.name!r}: at lam={lam} the pieces must be finite and in order, starting at 0"
            )
        return table

    def _pieces_at(self, lam: Lam) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Starts, ends, intercepts and slopes, with the pieces along a new last axis."""
        lam = np.asarray(lam, dtype=float)
        if self.affine_pieces is None:
            distinct, where = np.unique(lam, return_inverse=True)
            tables = [self._table(value) if value else 0 * self._table(1.0) for value in distinct.tolist()]
            table = np.reshape(tables, (-1, *self._table(1.0).shape))[where.reshape(lam.shape)]
        else:
            table = self.affine_pieces[0] + lam[..., None, None] * self.affine_pieces[1]
        start = table[..., 0]
        end = np.concatenate([start[..., 1:], np.full((*lam.shape, 1), np.inf)], axis=-1)
        return start, end, table[..., 1], table[..., 2]

    def value(self, t: FloatArray, lam: Lam) -> FloatArray:
        start, end, intercept, slope = self._pieces_at(lam)
        reached = np.clip(np.asarray(t)[..., None], start, end)
        return np.asarray(((reached - start) * (intercept + slope * (reached + start) / 2)).sum(axis=-1))

    def derivative(self, t: FloatArray, lam: Lam) -> FloatArray:
        if self.affine_pieces is not None and self.affine_pieces.shape[1] == 1:
            at_zero, rate = (Piece(*part) for part in self.affine_pieces[:, 0].tolist())
            lam = np.asarray(lam, dtype=float)
            return np.asarray(
                at_zero.intercept + lam * rate.intercept + (at_zero.slope + lam * rate.slope) * t
            )
        start, end, intercept, slope = self._pieces_at(lam)
        t = np.asarray(t)[..., None]
        return np.asarray(((intercept + slope * t) * ((start <= t) & (t < end))).sum(axis=-1))

    def threshold(self, z: FloatArray, lam: Lam, step: Lam = 1.0) -> FloatArray:
        z, lam, step = np.broadcast_arrays(np.asarray(z, dtype=float), lam, step)
        start, end, intercept, slope = self._pieces_at(lam)
        size, step = np.abs(z)[..., None], step[..., None]
        # A piece's minimum is its clipped vertex; if it is not convex, one of the starts.
        curvature = 1 + step * slope
        vertex = (size - step * intercept) / np.where(curvature > 0, curvature, np.inf)
        t = np.concatenate([start, np.clip(vertex, start, end)], axis=-1)
        objective = t * (t / 2 - size) + step * self.value(t, lam[..., None])
        best = np.take_along_axis(t, objective.argmin(axis=-1)[..., None], axis=-1)[..., 0]
        return np.asarray(np.sign(z) * best)

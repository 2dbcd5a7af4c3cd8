"""The loss plus a penalty on each block's length, and how far a point is from stationary."""

from typing import NamedTuple

import numpy as np

import workbench as wb

EITHER_SIDE = np.array([[1 - 1e-12], [1 + 1e-12]])
SMALLEST_SIZE = 1e-150


class Design(NamedTuple):
    """Block k has the ``rows`` ``starts[k]:starts[k + 1]``. Any intercept is a block of ones."""

    problem: wb.Problem
    rows: wb.FloatArray
    """One for each variable. Within a block they are orthonormal, or zero."""
    starts: wb.IntArray
    by_curvature: bool
    strictness: wb.FloatArray | float = 1.0
    """How many times each block's violation counts."""
    floors: wb.FloatArray | float = -np.inf
    """0 for a coefficient that may not be negative. Its block has no other."""


class Point(NamedTuple):
    coefs: wb.FloatArray
    eta: wb.FloatArray
    neg_gradient: wb.FloatArray
    directions: wb.FloatArray
    """Of length 1 in each block. A block at zero faces its gradient."""
    unbalanced: wb.FloatArray
    """What the penalty leaves of ``neg_gradient``. The remaining fields have an entry for each block."""
    sizes: wb.FloatArray
    curvatures: wb.FloatArray
    """Of the loss, averaged over the block's variables."""
    v: wb.FloatArray
    """The factor on the size in the penalty."""
    slopes: wb.FloatArray
    """The penalty's derivative."""
    violations: wb.FloatArray


def mean_squares(rows: wb.FloatArray, starts: wb.IntArray, weights: wb.FloatArray) -> wb.FloatArray:
    """Blocks x rows. Their product with the rows' weighted curvatures is each block's mean curvature."""
    squares = np.add.reduceat(np.square(rows), starts[:-1])
    return np.asarray(squares / (squares @ weights)[:, None])


class Objective:
    """The loss plus each block's ``p(v * size; lam) / v``. Unless ``by_curvature``, v is 1."""

    def __init__(self, penalty: wb.Penalty, design: Design, lams: wb.FloatArray) -> None:
        self.problem, self.rows, self.starts, self.by_curvature, self.strictness, self.floors = design
        self.penalty, self.lams, self.penalised = penalty, lams, lams > 0
        self.slopes_at_zero = penalty.slope_at_zero(lams)
        self.block_of = np.arange(len(lams)).repeat(np.diff(self.starts))
        self.is_floored = self.sums(np.broadcast_to(self.floors, len(self.rows))) == 0
        self.squares = mean_squares(self.rows, self.starts, self.problem.weights) * self.problem.weights
        self.variances = np.square(self.rows) @ self.problem.weights
        self.mean_variances = self.sums(self.variances) / self.sums(np.sign(self.variances))

    def sums(self, values: wb.FloatArray) -> wb.FloatArray:
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def polar(self, vector: wb.FloatArray) -> tuple[wb.FloatArray, wb.FloatArray]:
        """Each block's length, and the vector with blocks of length 1."""
        lengths = np.hypot.reduceat(np.abs(vector), self.starts[:-1])
        return lengths, vector / np.where(lengths > 0, lengths, 1.0)[self.block_of]

    def derivative(self, sizes: wb.FloatArray) -> wb.FloatArray:
        return np.where(self.penalised, self.penalty.derivative(sizes, self.lams), 0.0)

    def at(self, coefs: wb.FloatArray) -> Point:
        coefs = np.maximum(coefs, self.floors)
        problem, eta = self.problem, coefs @ self.rows
        neg_gradient = self.rows @ (problem.weights * problem.neg_gradient(eta))
        neg_gradient = np.where(coefs == 0, np.maximum(neg_gradient, self.floors), neg_gradient)
        curvatures = self.squares @ problem.curvature(eta)
        v = curvatures if self.by_curvature else np.ones(len(curvatures))
        sizes, directions = self.polar(coefs)
        directions = np.where(sizes[self.block_of] > 0, directions, self.polar(neg_gradient)[1])
        # At zero or at a kink, any slope between those of the two sides will do.
        sides = self.derivative(np.maximum(v * sizes, SMALLEST_SIZE) * EITHER_SIDE)
        low = np.where(sizes > 0, sides.min(axis=0), 0.0)
        high = np.where(sizes > 0, sides.max(axis=0), self.slopes_at_zero)
        slopes = np.minimum(np.maximum(self.sums(neg_gradient * directions), low), high)
        unbalanced = neg_gradient - slopes[self.block_of] * directions
        violations = self.polar(unbalanced)[0] * self.strictness
        return Point(
            coefs,
            eta,
            neg_gradient,
            directions,
            unbalanced,
            sizes,
            curvatures * self.mean_variances,
            v,
            slopes,
            violations,
        )

    def threshold(
        self, z: wb.FloatArray, curvatures: wb.FloatArray, v: wb.FloatArray, blocks: slice = slice(None)
    ) -> wb.FloatArray:
        """Each of these blocks at its best, were its loss a parabola about z. The others stay at z."""
        sizes, directions = self.polar(np.maximum(z, self.floors))
        free, lams, v = sizes[blocks], self.lams[blocks], v[blocks]
        shrunk = self.penalty.threshold(v * free, lams, v / curvatures[blocks]) / v
        sizes[blocks] = np.where(lams > 0, shrunk, free)
        return sizes[self.block_of] * directions

    def value(self, point: Point, v: wb.FloatArray) -> float:
        costs = self.penalty.value(v * point.sizes, self.lams) / v
        return float(self.problem.loss(point.eta) + costs.sum(where=self.penalised))

    def is_lower(self, trial: Point, point: Point) -> bool:
        """Up to rounding, and with v held at the point's."""
        before = self.value(point, point.v)
        return self.value(trial, point.v) <= before + 1e-13 * abs(before)

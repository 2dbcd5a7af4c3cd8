"""The fit at one lambda, for any loss and penalty: three kinds of step, each kept only if it is progress."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.kernels.sweeps import Model, Single, curvature_bounds, descend, hessian_roots
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers.kernels.rescaled import REACH
from workbench_plugins.solvers.sweeps import HALVINGS, descent_direction

MOST_STEPS = 200
EITHER_SIDE = np.array([[1 - 1e-12], [1 + 1e-12]])
SMALLEST_SIZE = 1e-150
FEW_COEFFICIENTS = 100
"""Up to here a Newton step costs little more than another."""
LASSO = Lasso()


class Point(NamedTuple):
    coefs: wb.FloatArray
    eta: wb.FloatArray
    neg_gradient: wb.FloatArray
    sizes: wb.FloatArray
    """The length of each block's coefficients."""
    v: wb.FloatArray
    """The factor on each length in the penalty."""
    slopes: wb.FloatArray
    """The penalty's derivative in each length."""
    unbalanced: wb.FloatArray
    """What the penalty leaves of ``neg_gradient``."""
    violation: float


class Design(NamedTuple):
    """Orthonormal blocks as the rows of a matrix. The first block is the intercept's ones."""

    problem: wb.Problem
    rows: wb.FloatArray
    starts: wb.IntArray
    mean_squares: wb.FloatArray | None
    """From ``mean_squares``, where the curvature rescales the penalty."""


def mean_squares(rows: wb.FloatArray, starts: wb.IntArray, weights: wb.FloatArray) -> wb.FloatArray:
    """Blocks x rows. Their product with the rows' curvatures is the mean curvature within each block."""
    squares = np.add.reduceat(np.square(rows), starts[:-1]) * weights
    return np.asarray(squares / squares.sum(axis=1, keepdims=True))


class Steps:
    """``pieces`` are those of a convex penalty that the kernel can take."""

    def __init__(
        self,
        design: Design,
        penalty: wb.Penalty,
        pieces: wb.FloatArray | None,
        lams: wb.FloatArray,
        tolerance: float,
    ) -> None:
        self.problem, self.rows, self.starts, self.mean_squares = design
        self.penalty, self.pieces, self.lams, self.tolerance = penalty, pieces, lams, tolerance
        self.counts = self.starts[1:] - self.starts[:-1]
        self.penalised = lams > 0

    def solve(self, coefs: wb.FloatArray) -> Point:
        point, supports, jumps = self._at(coefs), set(), self.penalty.shape.jumps
        for _ in range(MOST_STEPS):
            if point.violation <= self.tolerance:
                # A jump can change the curvature that called for it, so jumps back and forth must end.
                support = (point.sizes > 0).tobytes()
                if not jumps or support in supports:
                    break
                supports.add(support)
                moved = self._threshold_step(point, only_zeros=self.mean_squares is not None)
            else:
                moved = self._model_step(point) or self._threshold_step(point, only_zeros=jumps)
                enough = 0.1 if np.count_nonzero(point.coefs) <= FEW_COEFFICIENTS else 0.8
                if moved is None or moved.violation > max(enough * point.violation, self.tolerance):
                    moved = self._newton_step(moved or point) or moved
                if moved is None and jumps:
                    moved = self._threshold_step(point, only_zeros=False)
            if moved is None:
                break
            point = moved
        return point

    def _at(self, coefs: wb.FloatArray) -> Point:
        problem, eta, sizes = self.problem, coefs @ self.rows, lengths(coefs, self.starts)
        neg_gradient = self.rows @ (problem.weights * problem.neg_gradient(eta))
        v = np.ones(len(sizes)) if self.mean_squares is None else self.mean_squares @ problem.curvature(eta)
        # A block at zero faces its gradient.
        directions = self._unit(np.where(sizes.repeat(self.counts) > 0, coefs, neg_gradient))
        outward = np.add.reduceat(neg_gradient * directions, self.starts[:-1])
        sides = self.penalty.derivative(np.maximum(v * sizes, SMALLEST_SIZE) * EITHER_SIDE, self.lams)
        low, high = np.where(self.penalised, np.sort(sides, axis=0), 0.0)
        if not self.penalty.shape.finite_slope:
            high[self.penalised & (sizes == 0)] = np.inf
        # At zero or at a kink, any slope between those of the two sides will do.
        balanced = np.minimum(np.maximum(outward, low * (sizes > 0)), high)
        unbalanced = neg_gradient - balanced.repeat(self.counts) * directions
        violation = float(lengths(unbalanced, self.starts).max())
        slopes = np.where(sizes > 0, balanced, high)
        return Point(coefs, eta, neg_gradient, sizes, v, slopes, unbalanced, violation)

    def _unit(self, vector: wb.FloatArray) -> wb.FloatArray:
        return vector / np.maximum(lengths(vector, self.starts), SMALLEST_SIZE).repeat(self.counts)

    def _model(self, point: Point) -> tuple[Single, wb.FloatArray]:
        roots = hessian_roots(self.rows, self.problem.weights * self.problem.curvature(point.eta))
        return roots, curvature_bounds(roots, self.starts)

    def _model_step(self, point: Point) -> Point | None:
        """Towards the minimum of the loss's quadratic model. A concave penalty is replaced by its tangents."""
        shape, pieces, lams = self.penalty.shape, self.pieces, self.lams
        if pieces is None:
            if not shape.concave or shape.jumps:
                return None
            pieces, lams = LASSO.affine_pieces, point.slopes
        assert pieces is not None
        (roots, bounds), target = self._model(point), point.coefs.copy()
        tolerance = max(point.violation / 1000, self.tolerance / 2)
        descend(Model(roots, self.starts, bounds, lams, pieces, point.neg_gradient), point.coefs, target, tolerance)
        step = target - point.coefs
        return self._search(point, step, lambda share: point.coefs + share * step)

    def _threshold_step(self, point: Point, only_zeros: bool) -> Point | None:
        """Move the blocks that are not at their own best: all at once, or else fewer and fewer."""
        bounds, v = self._model(point)[1], point.v
        for fraction in HALVINGS[::2]:
            z = point.coefs + point.neg_gradient * (fraction / bounds).repeat(self.counts)
            free = lengths(z, self.starts)
            best = self.penalty.threshold(v * free, self.lams, fraction * v / bounds) / v
            target = self._unit(z) * np.where(self.penalised, best, free).repeat(self.counts)
            moves = lengths(target - point.coefs, self.starts)
            if only_zeros:
                moves *= point.sizes == 0
            if point.violation <= self.tolerance:
                moves *= (moves > 1e-4 * point.sizes) & (moves * bounds > 2 * self.tolerance)
            order, count = np.argsort(-moves * np.sqrt(bounds)), int(np.count_nonzero(moves))
            if not count:
                break
            while count:
                moving = np.isin(np.arange(len(moves)), order[:count]).repeat(self.counts)
                trial = self._at(np.where(moving, target, point.coefs))
                if self._is_lower(trial, point):
                    return trial
                count //= 2
        return None

    def _newton_step(self, point: Point) -> Point | None:
        """On the blocks that are not at zero."""
        active = (point.sizes > 0) | ~self.penalised
        chosen, counts = active.repeat(self.counts), self.counts[active]
        sizes, v = np.maximum(point.sizes[active], SMALLEST_SIZE), point.v[active]
        here, ahead = self.penalty.derivative(v * sizes * np.array([[1], [1 + 1e-6]]), self.lams[active])
        radial = np.where(self.penalised[active], (ahead - here) / (1e-6 * sizes), 0.0)
        tangential = point.slopes[active] / sizes

        design, u, unbalanced = self.rows[chosen].T, self._unit(point.coefs)[chosen], point.unbalanced[chosen]
        owners = np.arange(len(counts)).repeat(counts)
        hessian = self.problem.hessian(point.eta, design) + np.diag(tangential[owners])
        hessian += (owners[:, None] == owners) * np.outer((radial - tangential)[owners] * u, u)
        # A singular block has coefficients that nothing depends on.
        hessian += np.diag(1e-14 * hessian.diagonal().clip(0) + ~design.any(axis=0))
        step = np.zeros(len(chosen))
        if self.mean_squares is not None:
            above, below = self.problem.curvature(point.eta + np.array([[1e-4], [-1e-4]]))
            v_gradient = (self.mean_squares[active] * ((above - below) / 2e-4)) @ design
            jacobian = hessian + ((radial * sizes / v)[owners] * u)[:, None] * v_gradient[owners]
            step[chosen] = _solve_or_zero(jacobian, unbalanced)
        # With the curvature's own derivative, a step may lead back to an unstable fit.
        if not step @ point.unbalanced > 0:
            step[chosen] = descent_direction(hessian, unbalanced)

        # A block that reaches zero stops there.
        inward = -np.add.reduceat(step * point.coefs, self.starts[:-1])
        stops = self.penalised & (inward > 0) & self.penalty.shape.sparse
        reach = np.where(stops, np.square(point.sizes) / inward, np.inf)
        most, reach = min(reach.min(), 1.0), reach.repeat(self.counts)
        return self._search(
            point, most * step, lambda share: (point.coefs + share * most * step) * (reach > share * most)
        )

    def _search(
        self, point: Point, step: wb.FloatArray, along: Callable[[float], wb.FloatArray]
    ) -> Point | None:
        """The first of ever shorter shares of a step that is progress."""
        longest = 1.0
        if not self.problem.family.is_least_squares:
            longest = min(REACH / (np.abs(step @ self.rows) / (1 + np.abs(point.eta) / 30)).max(), 1.0)
        for share in longest * HALVINGS[:12] if step.any() else ():
            trial = self._at(along(share))
            if trial.violation <= point.violation / 2 and not self.penalty.shape.jumps:
                return trial
            if self._is_lower(trial, point) if self.mean_squares is None else self._is_short(trial, point):
                return trial
        return None

    def _is_lower(self, trial: Point, point: Point) -> bool:
        costs = self.penalty.value(point.v * np.array([point.sizes, trial.sizes]), self.lams) / point.v
        losses = self.problem.loss(np.array([point.eta, trial.eta]))
        before, after = losses + costs[:, self.penalised].sum(axis=1)
        return bool(after <= before + 1e-13 * abs(before))

    def _is_short(self, trial: Point, point: Point) -> bool:
        """A rescaled penalty has no objective. A move is too long if the gradient then points well back."""
        move = trial.coefs - point.coefs

        def downhill(at: Point, other: Point) -> float:
            directions = self._unit(np.where(at.sizes.repeat(self.counts) > 0, at.coefs, other.coefs))
            growth = np.add.reduceat(directions * move, self.starts[:-1])
            return float(at.neg_gradient @ move - np.nan_to_num(at.slopes, posinf=0.0) @ growth)

        return downhill(trial, point) >= -abs(downhill(point, trial)) / 2


def _solve_or_zero(matrix: wb.FloatArray, right: wb.FloatArray) -> wb.FloatArray:
    try:
        return np.asarray(np.linalg.solve(matrix, right))
    except np.linalg.LinAlgError:
        return np.zeros(len(right))

"""The fit at one lambda, for any loss and penalty, where the kernels cannot finish it."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.kernels.least_squares import least_squares_path
from workbench_plugins.blocks.kernels.model import curvature_bounds
from workbench_plugins.blocks.working_set import NOTHING_OUTSIDE, Design
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers.kernels.rescaled import REACH
from workbench_plugins.solvers.rescaled_sweeps import kinks_near
from workbench_plugins.solvers.sweeps import HALVINGS, descent_direction

MOST_STEPS = 200
KINK_STEPS = 8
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


class Linearised(NamedTuple):
    """Derivatives in the ``chosen`` coefficients. In the last two, each row stands for its block."""

    chosen: wb.BoolArray
    hessian: wb.FloatArray
    """Of the objective, with v held fixed."""
    jacobian: wb.FloatArray
    """Of minus the unbalanced gradient."""
    outward: wb.FloatArray
    """Of the block's length."""
    growth: wb.FloatArray
    """Of v times that length, over v."""


class Steps:
    """Each step is kept only if it is progress. ``pieces`` are a convex penalty's, or its table."""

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

    def solve(self, start: wb.FloatArray, last: wb.FloatArray) -> Point:
        """A stationary point, or else the nearest to that of those met. ``last`` is the fit before."""
        point, supports = self._at(start), set()
        # On a nearly singular problem, sweeps in single precision may have diverged before they stalled.
        if self.mean_squares is None and not self._is_lower(point, earlier := self._at(last)):
            point = earlier
        nearest = point
        for _ in range(MOST_STEPS):
            moved = None
            if not point.violation <= self.tolerance:
                moved = self._improve(point)
            elif self.penalty.shape.jumps and (support := (point.sizes > 0).tobytes()) not in supports:
                # A jump can change the curvature that called for it, so jumps back and forth must end.
                supports.add(support)
                moved = self._threshold_step(point, only_zeros=self.mean_squares is not None)
            if moved is None:
                break
            point = moved
            nearest = min(point, nearest, key=attrgetter("violation"))
        return point if point.violation <= self.tolerance else nearest

    def _improve(self, point: Point) -> Point | None:
        """The cheapest step first, and dearer ones while the violation has not fallen enough."""
        jumps = self.penalty.shape.jumps
        share = 0.1 if np.count_nonzero(point.coefs) <= FEW_COEFFICIENTS else 0.8
        enough = max(share * point.violation, self.tolerance)
        moved = self._model_step(point) or self._threshold_step(point, only_zeros=jumps)
        if moved is None or moved.violation > enough:
            moved = self._newton_step(moved or point) or moved
        if jumps and self.mean_squares is not None and (moved is None or moved.violation > enough):
            moved = self._hold_at_kinks(moved or point) or moved
        return moved or (self._threshold_step(point, only_zeros=False) if jumps else None)

    def _at(self, coefs: wb.FloatArray) -> Point:
        problem, eta, sizes = self.problem, coefs @ self.rows, lengths(coefs, self.starts)
        neg_gradient = self.rows @ (problem.weights * problem.neg_gradient(eta))
        v = np.ones(len(sizes)) if self.mean_squares is None else self.mean_squares @ self._curvature(eta)
        # A block at zero faces its gradient.
        directions = self._unit(np.where(sizes.repeat(self.counts) > 0, coefs, neg_gradient))
        outward = self._sums(neg_gradient * directions)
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

    def _sums(self, vector: wb.FloatArray) -> wb.FloatArray:
        return np.add.reduceat(vector, self.starts[:-1])

    def _unit(self, vector: wb.FloatArray) -> wb.FloatArray:
        return vector / np.maximum(lengths(vector, self.starts), SMALLEST_SIZE).repeat(self.counts)

    def _curvature(self, eta: wb.FloatArray) -> wb.FloatArray:
        return self.problem.weights * self.problem.curvature(eta)

    def _model_step(self, point: Point) -> Point | None:
        """Towards the minimum of the loss's quadratic model. A concave penalty gives its tangents."""
        shape, pieces, lams = self.penalty.shape, self.pieces, self.lams
        if pieces is None:
            if not shape.concave or shape.jumps:
                return None
            pieces, lams = LASSO.affine_pieces, point.slopes
        assert pieces is not None
        problem, curvature, fits = self.problem, self._curvature(point.eta), np.array([point.coefs] * 2)
        weighted_y = problem.weights * problem.neg_gradient(point.eta) + curvature * point.eta
        tolerance = max(point.violation / 1000, self.tolerance / 2)
        path = self.starts, lams, np.ones(2), pieces, True, tolerance, NOTHING_OUTSIDE
        least_squares_path(self.rows, weighted_y, curvature, *path, len(self.rows), 0, fits, 1)
        step = fits[1] - point.coefs
        return self._search(point, step, lambda share: point.coefs + share * step)

    def _threshold_step(self, point: Point, only_zeros: bool) -> Point | None:
        """Move the blocks that are not at their own best: all at once, or else fewer and fewer."""
        roots = (self.rows * np.sqrt(self._curvature(point.eta))).astype(np.float32)
        bounds, v = curvature_bounds(roots, self.starts), point.v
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

    def _linearised(self, point: Point, slopes: wb.FloatArray) -> Linearised:
        active = (point.sizes > 0) | ~self.penalised
        chosen, owners = active.repeat(self.counts), np.arange(len(active)).repeat(self.counts * active)
        sizes = np.maximum(point.sizes, SMALLEST_SIZE)
        here, ahead = self.penalty.derivative(point.v * sizes * np.array([[1], [1 + 1e-6]]), self.lams)
        radial = np.where(self.penalised, (ahead - here) / (1e-6 * sizes), 0.0)[owners]
        tangential = (slopes / sizes)[owners]

        design, u = self.rows[chosen].T, self._unit(point.coefs)[chosen]
        outward = (owners[:, None] == owners) * u
        hessian = self.problem.hessian(point.eta, design) + ((radial - tangential) * u)[:, None] * outward
        # A singular block has coefficients that nothing depends on.
        hessian += np.diag(tangential + ~design.any(axis=0))
        if self.mean_squares is None:
            return Linearised(chosen, hessian, hessian, outward, outward)
        above, below = self._curvature(point.eta + np.array([[1e-4], [-1e-4]]))
        v_gradient = ((self.mean_squares * ((above - below) / 2e-4)) @ design)[owners]
        through_v = (sizes / point.v)[owners, None] * v_gradient
        jacobian = hessian + (radial * u)[:, None] * through_v
        return Linearised(chosen, hessian, jacobian, outward, outward + through_v)

    def _hold_at_kinks(self, point: Point) -> Point | None:
        """Where a rescaled derivative drops at a stroke, a block can be pushed back from either side.

        It is then stationary only at the kink, which Newton's method solves for in place of its length.
        """
        kinks = kinks_near(self.penalty, point.v * point.sizes, self.lams) * (point.sizes > 0)
        for _ in range(KINK_STEPS if kinks.any() else 0):
            u = self._unit(point.coefs)
            slopes = np.where(kinks > 0, self._sums(point.neg_gradient * u), point.slopes)
            chosen, _, jacobian, outward, growth = self._linearised(point, slopes)
            held = (u * (kinks > 0).repeat(self.counts))[chosen]
            gaps = (kinks / point.v - point.sizes).repeat(self.counts)[chosen]
            unbalanced = (point.neg_gradient - slopes.repeat(self.counts) * u)[chosen]
            jacobian = jacobian + held[:, None] * (growth - outward @ jacobian)
            step = np.zeros(len(chosen))
            step[chosen] = _solve_or_zero(jacobian, unbalanced + held * gaps)
            if not np.abs(step @ self.rows).max() <= REACH:
                break
            point = self._at(point.coefs + step)
            if lengths(point.unbalanced, self.starts)[point.sizes > 0].max() <= self.tolerance:
                return point
        return None

    def _newton_step(self, point: Point) -> Point | None:
        """On the blocks that are not at zero."""
        chosen, hessian, jacobian, _, _ = self._linearised(point, point.slopes)
        step, unbalanced = np.zeros(len(chosen)), point.unbalanced[chosen]
        if self.mean_squares is not None:
            step[chosen] = _solve_or_zero(jacobian, unbalanced)
        # With the curvature's own derivative, a step may lead back to an unstable fit.
        if not step @ point.unbalanced > 0:
            step[chosen] = descent_direction(hessian, unbalanced)

        # A block that reaches zero stops there.
        inward = -self._sums(step * point.coefs)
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
            growth = self._sums(directions * move)
            return float(at.neg_gradient @ move - np.nan_to_num(at.slopes, posinf=0.0) @ growth)

        return downhill(trial, point) >= -abs(downhill(point, trial)) / 2


def _solve_or_zero(matrix: wb.FloatArray, right: wb.FloatArray) -> wb.FloatArray:
    try:
        return np.asarray(np.linalg.solve(matrix, right))
    except np.linalg.LinAlgError:
        return np.zeros(len(right))

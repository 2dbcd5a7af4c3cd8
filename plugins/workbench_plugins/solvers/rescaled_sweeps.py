"""Coordinate descent where the loss's curvature rescales the penalty."""

from contextlib import suppress

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.rescaled import REACH
from workbench_plugins.solvers.sweeps import MOST_NEWTON_STEPS, MOST_SWEEPS, Sweeps, descent_direction

NEAR_KINK = 0.02


class RescaledSweeps(Sweeps):
    """The curvature moves with the coefficients, so there is no objective for the Newton steps to lower."""

    def solve(self, lam: float, sweeps: int = MOST_SWEEPS) -> wb.Solution:
        self._visited: set[bytes] = set()
        return super().solve(lam, sweeps)

    def _rescaling(self, Z: wb.FloatArray, row_curvature: wb.FloatArray) -> wb.FloatArray:
        squares = np.square(Z)
        return row_curvature @ squares / (self.problem.weights @ squares)

    def _rescaling_gradient(self, Z: wb.FloatArray) -> wb.FloatArray:
        """How each column's factor (a row) changes with each coefficient."""
        squares, weights = np.square(Z), self.problem.weights
        if isinstance(self.family, wb.Family):
            above, below = self.problem.curvature(self.eta + np.array([[1e-4], [-1e-4]]))
            change = Z * (weights * (above - below) / 2e-4)[:, None]
        else:
            # A row's curvature may depend on the other rows too.
            steps = 1e-4 / np.abs(Z).max(axis=0)[:, None]
            above, below = self.problem.curvature(self.eta + np.array([steps * Z.T, -steps * Z.T]))
            change = (weights * (above - below) / (2 * steps)).T
        return np.asarray((squares / (weights @ squares)).T @ change)

    def _newton_steps(self, lam: float) -> None:
        super()._newton_steps(lam)
        if self.penalty.shape.jumps:
            self._hold_at_kinks(lam)

    def _hold_at_kinks(self, lam: float) -> None:
        """Where the derivative drops at a stroke, a coefficient can be pushed back from either side.

        It is then stationary only at the kink, which Newton's method solves for in place of its gradient.
        """
        active = ((self.b != 0) | (self.weights == 0)).nonzero()[0]
        Z, lams, kinks = self.Z[:, active], lam * self.weights[active], None
        for _ in range(MOST_NEWTON_STEPS):
            b, (residual, row_curvature) = self.b[active], self._local_model()
            v, neg_gradient = self._rescaling(Z, row_curvature), (self.problem.weights * residual) @ Z
            if (
                wb.violation(self.penalty, v * b, neg_gradient, lams) * self.strictness[active]
            ).max() <= self.tolerance:
                return
            size = v * np.abs(b)
            kinks = kinks_near(self.penalty, size, lams) if kinks is None else kinks
            if not kinks.any():
                return
            slope, ahead = np.where(
                lams > 0, self.penalty.derivative(size * np.array([[1], [1 + 1e-6]]), lams), 0.0
            )
            # The derivative of each rescaled size in the coefficients.
            growth = np.diag(v * np.sign(b)) + np.abs(b)[:, None] * self._rescaling_gradient(Z)
            penalty_curvature = np.where(lams > 0, np.sign(b) * (ahead - slope) / (1e-6 * size), 0.0)
            jacobian = self.problem.hessian(self.eta, Z) + penalty_curvature[:, None] * growth
            step = np.linalg.lstsq(
                np.where(kinks[:, None] > 0, growth, jacobian),
                np.where(kinks > 0, kinks - size, neg_gradient - np.sign(b) * slope),
            )[0]
            if not np.abs(Z @ step).max() <= REACH:
                return
            crossing = np.where((lams > 0) & (step * b < 0), -b / step, np.inf)
            length = min(crossing.min(), 1.0)
            self.b[active] = np.where(crossing <= length, 0.0, b + length * step)
            self.eta = Z @ self.b[active]
            if length < 1:
                self._hold_at_kinks(lam)
                return

    def _may_jump(self) -> wb.BoolArray:
        # A jump changes the curvature that called for it, so jumps back and forth would never end.
        signs = np.sign(self.b).tobytes()
        new = signs not in self._visited
        self._visited.add(signs)
        return np.asarray((self.b == 0) & new)

    def _direction(
        self,
        Z: wb.FloatArray,
        hessian: wb.FloatArray,
        penalty_curvature: wb.FloatArray,
        neg_gradient: wb.FloatArray,
        b_over_v: wb.FloatArray,
    ) -> wb.FloatArray:
        """Newton's step with the curvature's own derivative, unless that leads back to an unstable fit."""
        change = self._rescaling_gradient(Z)
        jacobian = hessian + (penalty_curvature * b_over_v)[:, None] * change
        with suppress(np.linalg.LinAlgError):
            if (step := np.linalg.solve(jacobian, neg_gradient)) @ neg_gradient > 0:
                return np.asarray(step)
        return descent_direction(hessian, neg_gradient)

    def _take(self, active: wb.IntArray, new: wb.FloatArray, lam: float, neg_gradient: wb.FloatArray) -> bool:
        """Move there unless the unbalanced gradient then points well back."""
        Z, lams, old, before = self.Z[:, active], lam * self.weights[active], self.b[active], self.eta
        self.eta = before + Z @ (new - old)
        residual, row_curvature = self._local_model()
        size = np.maximum(self._rescaling(Z, row_curvature) * np.abs(new), 1e-150)
        slope = np.where(lams > 0, self.penalty.derivative(size, lams), 0.0)
        left = (self.problem.weights * residual) @ Z - np.sign(np.where(new == 0, old, new)) * slope
        near = (np.abs(self.eta - before) <= REACH * (1 + np.abs(before) / 30)).all()
        if near and left @ (new - old) >= -abs(neg_gradient @ (new - old)) / 2:
            self.b[active] = new
            return True
        self.eta = before
        return False


def kinks_near(penalty: wb.Penalty, size: wb.FloatArray, lams: wb.FloatArray) -> wb.FloatArray:
    """For each size, a nearby one at which the derivative drops at a stroke, found by bisection; else 0."""
    low, high = size * (1 - NEAR_KINK), size * (1 + NEAR_KINK)
    for _ in range(55):
        middle = (low + high) / 2
        left, centre, right = penalty.derivative(np.array([low, middle, high]), lams)
        below = left - centre > centre - right
        low, high = np.where(below, low, middle), np.where(below, middle, high)
    left, right = penalty.derivative(np.array([low, high]), lams)
    return np.where((lams > 0) & (left - right > 1e-6 * left), high, 0.0)

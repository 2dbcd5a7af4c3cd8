"""Coordinate descent on any penalty and family, in Python: sweeps of thresholding, and Newton steps."""

import numpy as np

import workbench as wb

MOST_SWEEPS = 100
MOST_NEWTON_STEPS = 30
MOST_UPDATES_PER_SWEEP = 32
HALVINGS = 0.5 ** np.arange(30)


class Sweeps:
    """The state along a path. Variable 0 is the intercept; the others are the columns met so far."""

    def __init__(self, penalty: wb.Penalty, task: wb.Task) -> None:
        self.penalty, self.problem = penalty, task.problem
        self.family = task.problem.family
        self.tolerance = wb.TOLERANCE * task.problem.gradient_scale / 4
        self.outside = task.weights.copy()
        self.columns = np.zeros(0, dtype=np.intp)
        self.Z, self.weights = np.ones((self.problem.n, 1)), np.zeros(1)
        self.b = np.array([self.problem.null_intercept])
        self.strictness = np.array([self.problem.intercept_strictness])
        self.eta = self.Z @ self.b
        self._admit(
            (task.weights < np.inf).nonzero()[0] if self.problem.p <= 32 else (task.weights == 0).nonzero()[0]
        )

    def solve(self, lam: float, sweeps: int = MOST_SWEEPS) -> wb.Solution:
        for _ in range(sweeps):
            self._newton_steps(lam)
            if not self._sweep(lam) and not (self._admit_violators(lam) and self._sweep(lam)):
                break
        return self.solution()

    def solution(self) -> wb.Solution:
        intercepts = None if self.family.is_least_squares else self.b[:1].copy()
        return wb.Solution(self.columns, self.b[None, 1:].copy(), np.ones(1, dtype=bool), intercepts)

    def start_from(self, columns: wb.IntArray, values: wb.FloatArray, intercept: float) -> None:
        self._admit(columns[self.outside[columns] < np.inf])
        coefs = np.zeros(self.problem.p)
        coefs[columns] = values
        self.b = np.append(intercept, coefs[self.columns])
        self.eta = self.Z @ self.b

    def _admit(self, columns: wb.IntArray) -> None:
        self.columns = np.concatenate([self.columns, columns])
        self.Z = np.hstack([self.Z, self.problem.columns(columns)])
        self.weights = np.concatenate([self.weights, self.outside[columns]])
        self.b = np.concatenate([self.b, np.zeros(len(columns))])
        self.strictness = np.concatenate([self.strictness, self.problem.strictness[columns]])
        self.outside[columns] = np.inf

    def _local_model(self) -> tuple[wb.FloatArray, wb.FloatArray]:
        """The residual and the curvature of each row."""
        return self.problem.neg_gradient(self.eta), self.problem.weights * self.problem.curvature(self.eta)

    def _rescaling(self, Z: wb.FloatArray, row_curvature: wb.FloatArray) -> wb.FloatArray:
        """For each of these columns, the factor on its coefficient in the penalty's derivative."""
        return np.ones(Z.shape[1])

    def _threshold(
        self, z: wb.FloatArray, lam: wb.FloatArray, curvature: wb.FloatArray, v: wb.FloatArray
    ) -> wb.FloatArray:
        return np.where(lam > 0, self.penalty.threshold(v * z, lam, v / curvature) / v, z)

    def _admit_violators(self, lam: float) -> bool:
        """Admit the columns that would leave zero."""
        candidates = (self.outside < np.inf).nonzero()[0]
        if not len(candidates):
            return False
        residual, row_curvature = self._local_model()
        neg_gradient, lams = np.abs(self.problem.cross(residual)[candidates]), lam * self.outside[candidates]
        violators = (
            neg_gradient
            > self.penalty.slope_at_zero(lams) + self.tolerance / self.problem.strictness[candidates]
        )
        order = np.argsort(-neg_gradient / self.outside[candidates])
        if self.penalty.shape.jumps:
            # With equal weights and scales, a column cannot jump unless every stronger one does.
            alike = np.ptp(lams) == 0 and np.ptp(self.problem.spread[candidates]) < 1e-9
            tried = order[:64] if alike else order
            curvature = self.problem.spread[candidates[tried]] ** 2 * row_curvature.sum()
            v = self._rescaling(self.Z[:, :1], row_curvature)
            violators[tried] |= (
                self._threshold(neg_gradient[tried] / curvature, lams[tried], curvature, v) != 0
            )
        chosen = order[violators[order]]
        self._admit(candidates[chosen[: 2 * MOST_UPDATES_PER_SWEEP] if self.penalty.shape.sparse else chosen])
        return bool(len(chosen))

    def _sweep(self, lam: float) -> bool:
        """Update, one at a time, the coordinates that are not at their own minimum."""
        residual, row_curvature = self._local_model()
        neg_gradient, curvature = (
            (self.problem.weights * residual) @ self.Z,
            row_curvature @ np.square(self.Z),
        )
        lams, v = lam * self.weights, self._rescaling(self.Z, row_curvature)
        kkt_violation = wb.violation(self.penalty, v * self.b, neg_gradient, lams)
        if self.penalty.shape.jumps:
            move = (
                self._threshold(self.b + neg_gradient / curvature, lams, curvature, v) - self.b
            ) * self._may_jump()
            kkt_violation = np.maximum(
                kkt_violation, np.abs(move) * curvature * (np.abs(move) > 1e-4 * np.abs(self.b))
            )
        kkt_violation *= self.strictness
        movers = np.argsort(-kkt_violation)[: np.count_nonzero(kkt_violation > self.tolerance)]
        movers = movers[:MOST_UPDATES_PER_SWEEP]
        moved = [self._update(movers[at : at + 1], lam) for at in range(len(movers))]
        return any(moved)

    def _may_jump(self) -> wb.BoolArray:
        """Which coefficients may leave a stationary point for a better one."""
        return np.ones(len(self.b), dtype=bool)

    def _update(self, j: wb.IntArray, lam: float) -> bool:
        residual, row_curvature = self._local_model()
        column = self.Z[:, j]
        neg_gradient, curvature = (
            (self.problem.weights * residual) @ column,
            row_curvature @ np.square(column),
        )
        v = self._rescaling(column, row_curvature)
        for fraction in HALVINGS[:1] if self.family.is_least_squares else HALVINGS:
            new = self._threshold(
                self.b[j] + fraction * neg_gradient / curvature,
                lam * self.weights[j],
                curvature / fraction,
                v,
            )
            if np.abs(new - self.b[j]) <= 1e-9 * np.abs(new):
                return False
            if self._descend(j, new, lam, v):
                return True
        return False

    def _descend(self, chosen: wb.IntArray, new: wb.FloatArray, lam: float, v: wb.FloatArray) -> bool:
        """Move there unless the objective rises."""
        lams, old = lam * self.weights[chosen], self.b[chosen]
        eta = self.eta + self.Z[:, chosen] @ (new - old)
        cost = np.where(lams > 0, self.penalty.value(v * np.abs([old, new]), lams) / v, 0.0).sum(axis=1)
        before, after = cost + self.problem.loss(np.array([self.eta, eta]))
        if not after <= before + 1e-13 * abs(before):
            return False
        self.b[chosen], self.eta = new, eta
        return True

    def _newton_steps(self, lam: float) -> None:
        """Newton steps on the coefficients that are not held at zero."""
        sparse = self.penalty.shape.sparse
        for _ in range(MOST_NEWTON_STEPS):
            active = ((self.b != 0) | (self.weights == 0) | (not sparse)).nonzero()[0]
            Z, b, lams = self.Z[:, active], self.b[active], lam * self.weights[active]
            residual, row_curvature = self._local_model()
            v = self._rescaling(Z, row_curvature)
            size, penalised = np.maximum(v * np.abs(b), 1e-150), lams > 0
            slopes = self.penalty.derivative(np.array([size, size * (1 + 1e-6)]), lams)
            slope, ahead = np.where(penalised, slopes, 0.0)
            neg_gradient = (self.problem.weights * residual) @ Z - np.sign(b) * slope
            if np.abs(neg_gradient * self.strictness[active]).max() <= self.tolerance / 4:
                return
            penalty_curvature = v * (ahead - slope) / (1e-6 * size)
            hessian = self.problem.hessian(self.eta, Z) + np.diag(penalty_curvature)
            step = self._direction(Z, hessian, penalty_curvature, neg_gradient, b / v)
            if sparse:
                # A coefficient that reaches zero stops there.
                reach = np.where(penalised & (step * b < 0), -b / step, np.inf)
                lengths = min(reach.min(), 1.0) * HALVINGS[:12]
                trials = (np.where(reach <= length, 0.0, b + length * step) for length in lengths)
            else:
                # Curvature can be unbounded near zero, so step in the argument of the threshold instead.
                curvature = row_curvature @ np.square(Z)
                z, change = b + np.sign(b) * slope / curvature, step * (1 + penalty_curvature / curvature)
                trials = (
                    self._threshold(z + length * change, lams, curvature, v) for length in HALVINGS[:12]
                )
            if not any(self._take(active, trial, lam, neg_gradient) for trial in trials):
                return

    def _direction(
        self,
        Z: wb.FloatArray,
        hessian: wb.FloatArray,
        penalty_curvature: wb.FloatArray,
        neg_gradient: wb.FloatArray,
        b_over_v: wb.FloatArray,
    ) -> wb.FloatArray:
        return descent_direction(hessian, neg_gradient)

    def _take(self, active: wb.IntArray, new: wb.FloatArray, lam: float, neg_gradient: wb.FloatArray) -> bool:
        """Move there if that is progress."""
        return self._descend(active, new, lam, np.ones(len(active)))


def descent_direction(hessian: wb.FloatArray, neg_gradient: wb.FloatArray) -> wb.FloatArray:
    """Newton's step; where the Hessian is not positive definite, with its eigenvalues made so."""
    from scipy.linalg.lapack import dposv

    _, step, failed = dposv(hessian, neg_gradient)
    if not failed:
        return np.asarray(step)
    eigenvalues, vectors = np.linalg.eigh(hessian)
    sizes = np.maximum(np.abs(eigenvalues), 1e-10 * np.abs(eigenvalues).max())
    return np.asarray(vectors @ (neg_gradient @ vectors / sizes))

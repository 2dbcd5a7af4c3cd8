from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers.coordinate_descent import CoordinateDescent
from workbench_plugins.solvers.stacking import stack
from workbench_plugins.solvers.working_set import WorkingSet, is_compiled, working_set

UNIT_LAMBDA = np.ones(1)
MOST_ADMITTED = 64


@dataclass(frozen=True)
class Lla(wb.Solver):
    """Local linear approximation (Zou and Li 2008): repeated weighted lassos, on the compiled kernel."""

    name = "lla"
    default_order = 30
    supports = frozenset({"by_curvature", "loss", "offset", "status"})
    max_iter: Annotated[int, wb.Range(ge=1)] = 2000

    def refuses(self, penalty: wb.Penalty) -> str | None:
        if not penalty.shape.finite_slope:
            return "its slope at zero is infinite, so the approximation would never leave zero"
        return None if penalty.shape.concave else "it is not concave, so a tangent does not lie above it"

    def is_default_for(self, penalty: wb.Penalty) -> bool:
        # Tangents cannot cross to a better minimum, which a discontinuous threshold calls for.
        return not penalty.shape.jumps and super().is_default_for(penalty)

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        problem, pieces = task.problem, Lasso().affine_pieces
        assert pieces is not None
        if task.by_curvature or not is_compiled(problem.family):
            return CoordinateDescent().solve(penalty, task)
        working = working_set(problem, pieces)
        # The lassos and the tangents each get half of the tolerance.
        working.tolerance /= 2
        waiting = (task.weights < np.inf).nonzero()[0]
        if len(waiting) <= MOST_ADMITTED:
            working.admit(waiting)
            waiting = waiting[:0]
        parts = []
        for lam in task.lambdas:
            while True:
                part = self._iterate(penalty, working, lam * task.weights[working.columns])
                if not len(waiting):
                    break
                neg_gradient = np.abs(problem.cross(working.residuals(part)[0])[waiting])
                excess = neg_gradient - penalty.slope_at_zero(lam * task.weights[waiting])
                excess *= problem.strictness[waiting]
                violators = np.argsort(-excess)[
                    : min(np.count_nonzero(excess > working.tolerance), MOST_ADMITTED)
                ]
                if not len(violators):
                    break
                working.admit(waiting[violators])
                waiting = np.delete(waiting, violators)
            parts.append(part)
        solution = stack(parts)
        return solution._replace(converged=wb.stationarity(penalty, task, solution) <= wb.TOLERANCE)

    def _iterate(self, penalty: wb.Penalty, working: WorkingSet, lams: wb.FloatArray) -> wb.Solution:
        def tangents() -> wb.FloatArray:
            with np.errstate(all="ignore"):
                return np.where(
                    lams > 0, penalty.derivative(np.maximum(np.abs(working.coefs), 1e-300), lams), 0.0
                )

        slopes = tangents()
        for _ in range(self.max_iter):
            part = working.solve(UNIT_LAMBDA, slopes)
            before, slopes = slopes, tangents()
            if not (np.abs(slopes - before) * working.strictness[1:]).max(initial=0) > working.tolerance:
                break
        return part

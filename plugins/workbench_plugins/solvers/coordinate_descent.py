from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.solvers.stacking import stack
from workbench_plugins.solvers.uncompiled.descent import FINISHING_PATIENCE, PATIENCE, descend
from workbench_plugins.solvers.uncompiled.objective import Design

NO_SCREENING_UP_TO = 32
MOST_ADMITTED = 64


@dataclass(frozen=True)
class CoordinateDescent(wb.Solver):
    """Any penalty and family. Thresholding decides which coefficients are non-zero; Newton steps finish."""

    name = "coordinate_descent"
    default_order = 40
    supports = frozenset({"by_curvature", "loss", "offset", "status"})

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        columns = _Columns(penalty, task)
        return _checked(penalty, task, [columns.solve(lam, PATIENCE) for lam in task.lambdas])


def finish(penalty: wb.Penalty, task: wb.Task, solution: wb.Solution) -> wb.Solution:
    """Go on with a kernel's unconverged fits, on the formula itself. That is slower, and stalls less."""
    columns, parts = _Columns(penalty, task), []
    intercepts = np.zeros(len(task.lambdas)) if solution.intercepts is None else solution.intercepts
    for row, lam in enumerate(task.lambdas):
        columns.start_from(solution.columns, solution.values[row], intercepts[row])
        parts.append(columns.fit() if solution.converged[row] else columns.solve(lam, FINISHING_PATIENCE))
    return _checked(penalty, task, parts)


def _checked(penalty: wb.Penalty, task: wb.Task, parts: list[wb.Solution]) -> wb.Solution:
    solution = stack(parts)
    return solution._replace(converged=wb.stationarity(penalty, task, solution) <= wb.TOLERANCE)


class _Columns:
    """The columns met so far along a path. In ``rows`` and ``coefs``, the intercept comes before them."""

    def __init__(self, penalty: wb.Penalty, task: wb.Task) -> None:
        self.penalty, self.task, problem = penalty, task, task.problem
        self.tolerance = wb.TOLERANCE * problem.gradient_scale / 4
        self.outside, self.columns = task.weights < np.inf, np.zeros(0, dtype=np.intp)
        self.rows, self.coefs = np.ones((1, problem.n)), np.array([problem.null_intercept])
        self._admit(np.flatnonzero(self.outside if problem.p <= NO_SCREENING_UP_TO else task.weights == 0))

    def solve(self, lam: float, patience: int) -> wb.Solution:
        problem, _, weights = self.task
        while True:
            strictness = np.append(problem.intercept_strictness, problem.strictness[self.columns])
            starts, lams = np.arange(len(self.rows) + 1), np.append(0.0, lam * weights[self.columns])
            design = Design(problem, self.rows, starts, self.task.by_curvature, strictness)
            self.coefs, converged = descend(self.penalty, design, lams, self.coefs, self.tolerance, patience)
            if not converged or not len(violators := self._violators(lam)):
                return self.fit()
            self._admit(violators[:MOST_ADMITTED] if self.penalty.shape.sparse else violators)

    def fit(self) -> wb.Solution:
        intercepts = None if self.task.problem.family.is_least_squares else self.coefs[:1]
        return wb.Solution(self.columns, self.coefs[None, 1:], np.ones(1, dtype=bool), intercepts)

    def start_from(self, columns: wb.IntArray, values: wb.FloatArray, intercept: float) -> None:
        self._admit(columns[self.outside[columns]])
        coefs = np.zeros(self.task.problem.p)
        coefs[columns] = values
        self.coefs = np.append(intercept, coefs[self.columns])

    def _admit(self, columns: wb.IntArray) -> None:
        self.outside[columns], self.columns = False, np.append(self.columns, columns)
        self.rows = np.vstack([self.rows, self.task.problem.columns(columns).T])
        self.coefs = np.append(self.coefs, np.zeros(len(columns)))

    @np.errstate(all="ignore")
    def _violators(self, lam: float) -> wb.IntArray:
        """The columns outside that would leave zero, the strongest first."""
        (problem, _, weights), outside = self.task, np.flatnonzero(self.outside)
        if not len(outside):
            return outside
        eta, lams = self.coefs @ self.rows, lam * weights[outside]
        gradients = np.abs(problem.cross(problem.neg_gradient(eta))[outside])
        leaves = gradients > self.penalty.slope_at_zero(lams) + self.tolerance / problem.strictness[outside]
        order = np.argsort(-gradients / weights[outside])
        if self.penalty.shape.jumps:
            # With equal weights and scales, a column cannot jump unless every stronger one does.
            alike = np.ptp(lams) == 0 and np.ptp(problem.spread[outside]) < 1e-9
            tried = order[:MOST_ADMITTED] if alike else order
            mean_curvature = problem.weights @ problem.curvature(eta)
            v = mean_curvature if self.task.by_curvature else 1.0
            steps = v / (mean_curvature * problem.spread[outside[tried]] ** 2)
            leaves[tried] |= self.penalty.threshold(steps * gradients[tried], lams[tried], steps) != 0
        return outside[order[leaves[order]]]

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import new_state
from workbench_plugins.solvers.kernels.least_squares import gram_path
from workbench_plugins.solvers.screening import Screened, solve_together
from workbench_plugins.solvers.stacking import stack
from workbench_plugins.solvers.working_set import GramSet


@dataclass(frozen=True)
class ActiveSet(wb.Solver):
    """Compiled and exact, for every piecewise-quadratic penalty: Cholesky solves on the active variables."""

    name = "active_set"

    def refuses(self, penalty):
        return None if isinstance(penalty, wb.PiecewisePenalty) else "not piecewise"

    def solve(self, penalty, task):
        return next(self.solve_all(penalty, [task]))

    def solve_all(self, penalty, tasks):
        pieces, jumps = penalty.affine_pieces, penalty.shape.jumps
        if not tasks:
            return
        if tasks[0].problem.has_full_gram:
            for problem, lambdas, weights in tasks:
                p = problem.p
                values, converged = gram_path(problem.full_gram, problem.correlations, np.zeros(p), weights, lambdas, pieces, jumps, wb.TOLERANCE * problem.gradient_scale, *new_state(p))
                yield wb.Solution(np.arange(p), values, converged)
            return
        screens = [Screened(GramSet(t.problem, pieces, jumps), t, penalty.slope_at_zero(t.lambdas)) for t in tasks]
        for s in screens:
            solve_together([s])
            yield stack(s.accepted)

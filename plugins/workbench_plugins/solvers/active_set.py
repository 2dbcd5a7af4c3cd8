from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

import workbench as wb
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers.coordinate_descent import CoordinateDescent, finish
from workbench_plugins.solvers.kernels.descent import new_state
from workbench_plugins.solvers.kernels.least_squares import gram_path
from workbench_plugins.solvers.ridge_term import by_guessing_signs
from workbench_plugins.solvers.screening import ScreenedPath, solve_together
from workbench_plugins.solvers.stacking import stack
from workbench_plugins.solvers.working_set import is_compiled, working_set

NO_SCREENING_UP_TO = 128
FOLDS_TOGETHER = 5


@dataclass(frozen=True)
class ActiveSet(wb.Solver):
    """Compiled and exact, for every piecewise-quadratic penalty: Cholesky solves on the active variables."""

    name = "active_set"
    default_order = 20
    supports = frozenset({"by_curvature", "loss", "offset", "status"})

    def refuses(self, penalty: wb.Penalty) -> str | None:
        if not isinstance(penalty, wb.PiecewisePenalty):
            return "it takes only a PiecewisePenalty"
        return _refusal(penalty)

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def warm_up(self) -> None:
        data = wb.Data(np.cos(np.arange(4 * 2 * NO_SCREENING_UP_TO).reshape(4, -1) ** 2), np.arange(4))
        self.solve(Lasso(), wb.Task(wb.prepare(data), np.array([0.9]), np.ones(data.p)))

    def warm_up_for(self, penalty: wb.Penalty) -> None:
        if penalty.shape.strictly_convex and not self.refuses(penalty):
            self.solve(penalty, wb.Task(wb.prepare(wb.Data(np.eye(3), np.arange(3))), np.ones(1), np.ones(3)))

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        return next(self.solve_all(penalty, [task]))

    def solve_all(self, penalty: wb.Penalty, tasks: Sequence[wb.Task]) -> Iterator[wb.Solution]:
        solutions = self._solve_all(penalty, tasks)
        if penalty.shape.convex or penalty.shape.jumps:
            return solutions
        return (
            finish(penalty, task, solution)
            if task.by_curvature and not solution.converged.all()
            else solution
            for task, solution in zip(tasks, solutions, strict=True)
        )

    def _solve_all(self, penalty: wb.Penalty, tasks: Sequence[wb.Task]) -> Iterator[wb.Solution]:
        assert isinstance(penalty, wb.PiecewisePenalty)
        pieces = penalty.affine_pieces
        assert pieces is not None
        waiting: list[ScreenedPath] = []
        for task in tasks:
            problem = task.problem
            # Rescaled steps are weighted lassos, which neither jump nor serve a penalty that never selects.
            lasso_like = penalty.shape.sparse and not penalty.shape.jumps
            compiled = is_compiled(problem.family) and (lasso_like or not task.by_curvature)
            screen = compiled and _needs_screening(task)
            if waiting and (
                not screen
                or len(waiting) == FOLDS_TOGETHER
                or problem.whole is not waiting[0].task.problem.whole
            ):
                yield from _finish(waiting)
            if screen:
                waiting.append(
                    ScreenedPath(
                        working_set(problem, pieces, penalty.shape.jumps, task.by_curvature), task, penalty
                    )
                )
            elif compiled:
                yield _solve_directly(task, pieces, penalty.shape.jumps)
            else:
                yield CoordinateDescent().solve(penalty, task)
        yield from _finish(waiting)


@lru_cache(maxsize=256)
def _refusal(penalty: wb.PiecewisePenalty) -> str | None:
    if penalty.affine_pieces is None:
        return "its pieces must be linear in lambda"
    if penalty.affine_pieces[0, :, 1:].any() and penalty.value(np.geomspace(1e-6, 1e6, 13), 0.0).any():
        return "it must vanish at lambda 0"
    for lam in (1e-3, 1.0):
        for below, above in pairwise(wb.Piece(*piece) for piece in penalty.pieces(lam)):
            rise = above.intercept - below.intercept + (above.slope - below.slope) * above.start
            if rise > 1e-9 * lam:
                return "its derivative must not jump upward"
    return None


def _needs_screening(task: wb.Task) -> bool:
    return (
        not task.problem.has_full_gram and int(np.count_nonzero(task.weights < np.inf)) > NO_SCREENING_UP_TO
    )


def _solve_directly(task: wb.Task, pieces: wb.FloatArray, jumps: bool) -> wb.Solution:
    problem, lambdas, weights = task
    if problem.has_full_gram and problem.family.is_least_squares:
        if solution := by_guessing_signs(task, pieces):
            return solution
        p, tolerance = problem.p, wb.TOLERANCE * problem.gradient_scale
        values, converged = gram_path(
            problem.full_gram,
            problem.correlations,
            np.zeros(p),
            weights,
            lambdas,
            pieces,
            jumps,
            tolerance,
            problem.strictness,
            *new_state(p),
        )
        return wb.Solution(np.arange(p), values, converged)
    working = working_set(problem, pieces, jumps, task.by_curvature)
    working.admit((weights < np.inf).nonzero()[0])
    return working.solve(lambdas, weights[working.columns])


def _finish(waiting: list[ScreenedPath]) -> Iterator[wb.Solution]:
    if waiting:
        solve_together(waiting)
    while waiting:
        yield stack(waiting.pop(0).accepted)

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

import workbench as wb
from workbench_plugins.solvers.coordinate_descent import CoordinateDescent, finish
from workbench_plugins.solvers.gram import has_gram, solve_on_grams
from workbench_plugins.solvers.large import fixed_set
from workbench_plugins.solvers.screening import ScreenedPath, solve_together
from workbench_plugins.solvers.stacking import stack
from workbench_plugins.solvers.table_dual import table_dual_path
from workbench_plugins.solvers.tabulation import Form, disagreeing, tabulate
from workbench_plugins.solvers.working_set import is_compiled, working_set

NO_SCREENING_UP_TO = 128
# Its kernel starts afresh for each batch of lambdas, and spends little on the columns that stay at zero.
NO_SCREENING_OF_LIKELIHOOD_UP_TO = 512
FOLDS_TOGETHER = 5


@dataclass(frozen=True)
class ActiveSet(wb.Solver):
    """Compiled: Cholesky solves on the active variables, from a penalty's pieces or its formula."""

    name = "active_set"
    default_order = 20
    supports = frozenset({"by_curvature", "loss", "offset", "status"})

    def refuses(self, penalty: wb.Penalty) -> str | None:
        form = penalty.derived(_form)
        return form if isinstance(form, str) else None

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        return next(self.solve_all(penalty, [task]))

    def solve_all(self, penalty: wb.Penalty, tasks: Sequence[wb.Task]) -> Iterator[wb.Solution]:
        form = penalty.derived(_form)
        if isinstance(form, str):
            raise wb.NotApplicable(f"solver {self.name!r} cannot take {penalty.name}: {form}")
        on_grams = all(map(has_gram, tasks))
        if on_grams:
            solutions = solve_on_grams(tasks, form.pieces, penalty.shape.jumps)
        else:
            solutions = self._solve_all(penalty, form, tasks)
        if form.pieces.ndim == 3 and (on_grams or penalty.shape.convex):
            return solutions
        return map(partial(_finished, penalty, form), tasks, solutions)

    def _solve_all(self, penalty: wb.Penalty, form: Form, tasks: Sequence[wb.Task]) -> Iterator[wb.Solution]:
        pieces = form.pieces
        waiting: list[ScreenedPath] = []
        for task in tasks:
            problem = task.problem
            compiled = _suits_kernels(penalty, form, task)
            in_rows = _in_row_space(penalty, pieces, task) if compiled else None
            screen = compiled and not in_rows and _needs_screening(penalty, task)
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
            elif in_rows:
                yield in_rows
            elif compiled:
                yield _solve_directly(task, pieces, penalty.shape.jumps)
            else:
                yield CoordinateDescent().solve(penalty, task)
        yield from _finish(waiting)


def _suits_kernels(penalty: wb.Penalty, form: Form, task: wb.Task) -> bool:
    problem, shape = task.problem, penalty.shape
    if not is_compiled(problem.family):
        return False
    if task.by_curvature:
        # Rescaled steps are weighted lassos, which cannot stop at a kink, and which select.
        return shape.sparse and form.continuous
    if form.pieces.ndim == 3:
        return True
    # Only least squares looks for jumps here.
    return problem.family.is_least_squares or not shape.jumps


def _in_row_space(penalty: wb.Penalty, pieces: wb.FloatArray, task: wb.Task) -> wb.Solution | None:
    if pieces.ndim == 3 or not (penalty.shape.strictly_convex and task.lambdas.all()):
        return None
    if np.count_nonzero(task.weights < np.inf) <= max(NO_SCREENING_UP_TO, 2 * task.problem.n):
        return None
    with np.errstate(all="ignore"):
        return table_dual_path(task, pieces)


def _finished(penalty: wb.Penalty, form: Form, task: wb.Task, solution: wb.Solution) -> wb.Solution:
    tabulated = form.pieces.ndim == 2
    if not ((tabulated or task.by_curvature) and _suits_kernels(penalty, form, task)):
        return solution
    if tabulated:
        # A fit that is stationary on the table might not be on the formula itself.
        (problem, lambdas, weights), columns = task, solution.columns
        values = solution.values * wb.curvatures(task, solution) if task.by_curvature else solution.values
        allowed = wb.TOLERANCE / 20 * problem.gradient_scale / problem.strictness[columns]
        doubtful = disagreeing(penalty, form.pieces, values, lambdas, weights[columns], allowed)
        solution.converged[doubtful] = False
    return solution if solution.converged.all() else finish(penalty, task, solution)


def _form(penalty: wb.Penalty) -> Form | str:
    """What the kernels read, or the reason why they cannot."""
    if isinstance(penalty, wb.PiecewisePenalty) and penalty.affine_pieces is not None:
        return _piecewise_form(penalty)
    return penalty.derived(tabulate)


def _piecewise_form(penalty: wb.PiecewisePenalty) -> Form | str:
    pieces, continuous = penalty.affine_pieces, True
    assert pieces is not None
    if pieces[0, :, 1:].any() and penalty.value(np.geomspace(1e-6, 1e6, 13), 0.0).any():
        return "it must vanish at lambda 0"
    for lam in (1e-3, 1.0):
        for below, above in pairwise(wb.Piece(*piece) for piece in penalty.pieces(lam)):
            rise = above.intercept - below.intercept + (above.slope - below.slope) * above.start
            if rise > 1e-9 * lam:
                return "its derivative must not jump upward"
            continuous &= rise >= -1e-9 * lam
    return Form(pieces, continuous)


def _needs_screening(penalty: wb.Penalty, task: wb.Task) -> bool:
    convex_likelihood = penalty.shape.convex and not task.problem.family.is_least_squares
    most = NO_SCREENING_OF_LIKELIHOOD_UP_TO if convex_likelihood else NO_SCREENING_UP_TO
    return not task.problem.has_full_gram and int(np.count_nonzero(task.weights < np.inf)) > most


def _solve_directly(task: wb.Task, pieces: wb.FloatArray, jumps: bool) -> wb.Solution:
    problem, lambdas, weights = task
    if has_gram(task):
        return next(solve_on_grams([task], pieces, jumps))
    columns = (weights < np.inf).nonzero()[0]
    if not (problem.family.is_least_squares or task.by_curvature):
        return fixed_set(problem, pieces, columns).solve(lambdas, weights[columns])
    working = working_set(problem, pieces, jumps, task.by_curvature)
    working.admit(columns)
    return working.solve(lambdas, weights[columns])


def _finish(waiting: list[ScreenedPath]) -> Iterator[wb.Solution]:
    if waiting:
        solve_together(waiting)
    while waiting:
        yield stack(waiting.pop(0).accepted)

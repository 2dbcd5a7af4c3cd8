"""What the built-in solvers share: a path on a working set, which screening grows on wide data."""

from collections.abc import Iterator, Sequence

import workbench as wb
from workbench_plugins.solvers.routes import Route
from workbench_plugins.solvers.screening import ScreenedPath, needs_screening, solve_together

FOLDS_TOGETHER = 5


class PathSolver(wb.Solver):
    supports = frozenset(
        {"by_curvature", "loss", "positive", "no_intercept", "offset", "status", "entry", "strata"}
    )

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def route(self, penalty: wb.Penalty, task: wb.Task, start: wb.Solution | None) -> Route | wb.Solution:
        """How to solve the task, or else its solution from an accelerator."""
        raise NotImplementedError

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        return next(self.solve_all(penalty, [task]))

    def solve_all(self, penalty: wb.Penalty, tasks: Sequence[wb.Task]) -> Iterator[wb.Solution]:
        return self._solutions(penalty, tasks, [None] * len(tasks))

    def resume(
        self, penalty: wb.Penalty, tasks: Sequence[wb.Task], starts: Sequence[wb.Solution]
    ) -> Iterator[wb.Solution]:
        return self._solutions(penalty, tasks, starts)

    def _solutions(
        self, penalty: wb.Penalty, tasks: Sequence[wb.Task], starts: Sequence[wb.Solution | None]
    ) -> Iterator[wb.Solution]:
        waiting: list[ScreenedPath] = []
        for task, start in zip(tasks, starts, strict=True):
            route = self.route(penalty, task, start)
            screened = isinstance(route, Route) and needs_screening(route)
            if waiting and not (
                screened and len(waiting) < FOLDS_TOGETHER and task.problem.whole is waiting[0].whole
            ):
                yield from solve_together(waiting)
                waiting = []
            if isinstance(route, wb.Solution):
                yield route
            elif screened:
                waiting.append(ScreenedPath(route, start))
            else:
                yield route.solve_unscreened(start)
        if waiting:
            yield from solve_together(waiting)

from dataclasses import dataclass
from functools import partial

import workbench as wb
from workbench_plugins.solvers.base import PathSolver
from workbench_plugins.solvers.dual import dual_path
from workbench_plugins.solvers.forms import form_of
from workbench_plugins.solvers.gram import on_full_gram
from workbench_plugins.solvers.routes import Route, general_route
from workbench_plugins.solvers.table_dual import table_dual_path
from workbench_plugins.solvers.variables import Variables


@dataclass(frozen=True)
class ActiveSet(PathSolver):
    """Compiled: Cholesky solves on the active variables, from a penalty's pieces or its formula."""

    name = "active_set"
    default_order = 20

    def refuses(self, penalty: wb.Penalty) -> str | None:
        form = form_of(penalty)
        return form if isinstance(form, str) else None

    def route(self, penalty: wb.Penalty, task: wb.Task, start: wb.Solution | None) -> Route | wb.Solution:
        form = form_of(penalty)
        if isinstance(form, str):
            raise wb.NotApplicable(f"solver {self.name!r} cannot take {penalty.name}: {form}")
        for accelerator in (on_full_gram, table_dual_path):
            if solution := accelerator(penalty, form, task, start):
                return solution
        route = general_route(penalty, Variables(task))
        return route._replace(accelerator=partial(dual_path, form, route.working))

from dataclasses import dataclass

import workbench as wb
from workbench_plugins.solvers.base import PathSolver
from workbench_plugins.solvers.on_formula import FormulaSet
from workbench_plugins.solvers.routes import Route
from workbench_plugins.solvers.variables import Variables


@dataclass(frozen=True)
class CoordinateDescent(PathSolver):
    """Any penalty and family. Thresholding decides which coefficients are non-zero; Newton steps finish."""

    name = "coordinate_descent"
    default_order = 40

    def route(self, penalty: wb.Penalty, task: wb.Task, start: wb.Solution | None) -> Route:
        return Route(penalty, None, FormulaSet(Variables(task), penalty))

"""The built-in solvers."""

import workbench as wb
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.coordinate_descent import CoordinateDescent
from workbench_plugins.solvers.lla import Lla
from workbench_plugins.solvers.lqa import Lqa
from workbench_plugins.solvers.svd import Svd


@wb.hookimpl
def workbench_solvers() -> list[type[wb.Solver]]:
    return [ActiveSet, Svd, CoordinateDescent, Lla, Lqa]

"""The built-in solvers."""

import workbench as wb
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.svd import Svd


@wb.hookimpl
def workbench_solvers() -> list[type[wb.Solver]]:
    return [ActiveSet, Svd]

"""Sources of data: simulated designs, and the user's own table."""

import workbench as wb
from workbench_plugins.generators.categorical import Categorical
from workbench_plugins.generators.grouped import Grouped
from workbench_plugins.generators.hidden_variable import HiddenVariable
from workbench_plugins.generators.linear import Linear
from workbench_plugins.generators.observed import Observed
from workbench_plugins.generators.orthonormal import Orthonormal
from workbench_plugins.generators.planted import Planted
from workbench_plugins.generators.table import TableSplits


@wb.hookimpl
def workbench_generators() -> list[type[wb.Generator]]:
    return [Linear, Grouped, Categorical, Orthonormal, HiddenVariable, Observed, TableSplits, Planted]

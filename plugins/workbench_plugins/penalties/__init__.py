"""The built-in penalties. Each declares the pieces of its derivative; all else follows."""

import workbench as wb
from workbench_plugins.penalties.elastic_net import ElasticNet
from workbench_plugins.penalties.hard_penalty import HardPenalty
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.penalties.mcp import Mcp
from workbench_plugins.penalties.ridge import Ridge
from workbench_plugins.penalties.scad import Scad


@wb.hookimpl
def workbench_penalties() -> list[type[wb.Penalty]]:
    return [Lasso, Ridge, ElasticNet, Scad, Mcp, HardPenalty]

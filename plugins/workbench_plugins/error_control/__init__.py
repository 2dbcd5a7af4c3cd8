"""Methods that promise an error rate."""

import workbench as wb
from workbench_plugins.error_control.bh import BH
from workbench_plugins.error_control.debiased_lasso import DebiasedLasso
from workbench_plugins.error_control.knockoff import Knockoff
from workbench_plugins.error_control.multi_split import MultiSplit


@wb.hookimpl
def workbench_methods() -> list[type[wb.Method]]:
    return [Knockoff, BH, MultiSplit, DebiasedLasso]

"""Methods that are more than a penalty: two stages, screening, subset search, and points of reference."""

import workbench as wb
from workbench_plugins.blocks.methods import Group, GroupLasso, GroupMcp, GroupScad
from workbench_plugins.methods.adaptive_lasso import AdaptiveLasso
from workbench_plugins.methods.baselines import KeptOnly, MeanOnly
from workbench_plugins.methods.best_subset import BestSubset
from workbench_plugins.methods.forward import Forward
from workbench_plugins.methods.garrote import Garrote
from workbench_plugins.methods.isis import ISIS
from workbench_plugins.methods.ols import OLS
from workbench_plugins.methods.oracle import Oracle
from workbench_plugins.methods.r import R
from workbench_plugins.methods.relaxed_lasso import RelaxedLasso
from workbench_plugins.methods.sis import SIS
from workbench_plugins.methods.stability import Stability
from workbench_plugins.methods.stepwise import Backward, Stepwise, Univariable
from workbench_plugins.methods.susie import Susie
from workbench_plugins.methods.thresholds import HardThreshold, SoftThreshold


@wb.hookimpl
def workbench_methods() -> list[type[wb.Method]]:
    return [
        AdaptiveLasso,
        RelaxedLasso,
        GroupLasso,
        GroupScad,
        GroupMcp,
        Group,
        Garrote,
        HardThreshold,
        SoftThreshold,
        SIS,
        ISIS,
        Forward,
        BestSubset,
        Backward,
        Stepwise,
        Univariable,
        Susie,
        Stability,
        R,
        OLS,
        Oracle,
        MeanOnly,
        KeptOnly,
    ]

"""The built-in kinds of outcome, and the losses that a method can take in place of least squares."""

import workbench as wb
from workbench_plugins.families.binomial import Binomial
from workbench_plugins.families.cox import Cox
from workbench_plugins.families.gamma import Gamma
from workbench_plugins.families.huber import Huber
from workbench_plugins.families.negative_binomial import NegativeBinomial
from workbench_plugins.families.poisson import Poisson
from workbench_plugins.families.quantile import Quantile


@wb.hookimpl
def workbench_families() -> list[type[wb.Loss]]:
    return [wb.Gaussian, Binomial, Poisson, NegativeBinomial, Gamma, Cox, Huber, Quantile]

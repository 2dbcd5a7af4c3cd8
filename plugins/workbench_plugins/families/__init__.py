"""The built-in kinds of outcome."""

import workbench as wb
from workbench_plugins.families.binomial import Binomial
from workbench_plugins.families.cox import Cox
from workbench_plugins.families.poisson import Poisson


@wb.hookimpl
def workbench_families() -> list[type[wb.Loss]]:
    return [wb.Gaussian, Binomial, Poisson, Cox]

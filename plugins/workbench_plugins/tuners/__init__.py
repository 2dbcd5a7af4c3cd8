"""Rules that pick one fit from a method's path."""

import workbench as wb
from workbench_plugins.tuners.criteria import AIC, BIC, EBIC, GCV
from workbench_plugins.tuners.cv import CV
from workbench_plugins.tuners.oracle_tuned import OracleTuned
from workbench_plugins.tuners.validation import Validation


@wb.hookimpl
def workbench_tuners() -> list[type[wb.Tuner]]:
    return [CV, GCV, AIC, BIC, EBIC, Validation, OracleTuned]

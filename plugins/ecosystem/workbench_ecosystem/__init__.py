"""Well-kept libraries as methods. Each is imported when it is first used, so that commands start quickly."""

import workbench as wb
from workbench_ecosystem.best_subset import Abess
from workbench_ecosystem.boosting import Boosting
from workbench_ecosystem.forest import RandomForest
from workbench_ecosystem.slope import Slope


@wb.hookimpl
def workbench_methods() -> list[type[wb.Method]]:
    return [Abess, Slope, RandomForest, Boosting]

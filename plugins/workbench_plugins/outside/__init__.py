"""Outside code that a spec names, with no plugin file."""

import workbench as wb
from workbench_plugins.outside.r import R


@wb.hookimpl
def workbench_methods() -> list[type[wb.Method]]:
    return [R]

"""Checks of a study file."""

from pathlib import Path

from workbench.errors import UsageError
from workbench.fitting.failure import Failure


def plans(path: Path) -> None:
    """its keys, specs and claims are valid, and each scenario can be drawn"""
    # Imported here, because planning loads the table libraries, which no other check needs.
    from workbench.study.plan.definition import read
    from workbench.study.plan.planning import make_plan

    try:
        make_plan(read(path, {}))
    except UsageError as error:
        raise Failure(str(error)) from error


PREREQUISITES = ()
CHECKS = (plans,)

"""How a check ends."""

from typing import Literal, NamedTuple


class Outcome(NamedTuple):
    """The result of one check of one component.

    Args:
        component: its kind and label, such as "penalty scad".
        check: the property that was checked.
        status: "passed", "failed" or "skipped".
        message: why it failed or was skipped.

    Example:
        >>> from workbench.testing import run_checks
        >>> [outcome.message for outcome in run_checks("poisson") if outcome.status == "failed"]
        []
    """

    component: str
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""

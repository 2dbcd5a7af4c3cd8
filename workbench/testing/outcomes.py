"""How a check ends."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")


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


class Failure(Exception):
    """Says what is wrong, and at which input."""


class Skip(Exception):
    """Says why the check does not apply."""


def attempt(where: str, work: Callable[[], T]) -> T:
    """Run a plugin's code. An error in it becomes a failure that names the input."""
    try:
        return work()
    except (Failure, Skip):
        raise
    except Exception as error:
        if "read-only" in str(error):
            raise Failure(f"{where}: it writes to its input; work on a copy") from error
        raise Failure(f"{where}: it raised {type(error).__name__}: {error}") from error

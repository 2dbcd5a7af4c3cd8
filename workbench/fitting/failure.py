"""How a check of a component fails, or is skipped."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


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

"""The errors that the host tells apart."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_CHOICES_LISTED = 30
LONGEST_QUOTE = 80


class UsageError(ValueError):
    """A user's mistake. The command line prints the message alone and exits with status 2.

    Example:
        >>> try:
        ...     wb.fit(X, y, "scad(a=1)")
        ... except wb.UsageError as error:
        ...     message = str(error)
    """


class NotApplicable(UsageError):
    """A method cannot apply to these data. A study records it as skipped, not as failed.

    Example:
        >>> try:
        ...     wb.fit(X, y, "oracle")
        ... except wb.NotApplicable as error:
        ...     reason = str(error)
    """


class ContractError(RuntimeError):
    """A plugin returned something that its contract rules out. The message names the plugin."""


def shorten(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 3] + "..."


def suggest(given: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest valid choice, or else the choices.

    Args:
        given: the name that was not recognised.
        choices: the valid names.

    Example:
        >>> wb.suggest("laso", ["lasso", "scad"])
        "Did you mean 'lasso'?"
    """
    names = list(choices)
    by_folded = {name.casefold(): name for name in names}
    if nearest := get_close_matches(given.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if not names:
        return "There is nothing to choose from."
    more = len(names) - MOST_CHOICES_LISTED
    return f"Choose from: {', '.join(names[:MOST_CHOICES_LISTED])}{f' and {more} more' if more > 0 else ''}."

"""Counts and lists inside messages, and the words of a name."""

import re
from collections.abc import Collection, Iterable

MOST_LISTED = 8
LONGEST_QUOTE = 60


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: str) -> str:
    """A user's text, cut to a readable length and with control characters spelt out."""
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")


def listed(items: Iterable[str], *, quote: bool = True) -> str:
    every = list(items)
    shown = ", ".join(quoted(item) if quote else item for item in every[:MOST_LISTED])
    return shown if len(every) <= MOST_LISTED else f"{shown} and {len(every) - MOST_LISTED:,} more"


def places(unit: str, lines: Collection[int]) -> str:
    return f"{unit}{'s' if len(lines) > 1 else ''} {listed(map(str, lines), quote=False)}"


def words(name: str) -> str:
    """In lower case, with a space between: "patient id" for PatientID or patient_id."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))

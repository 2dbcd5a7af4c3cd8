"""The status column of a survival table, and noticing one that was not declared."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.contracts.arrays import FloatArray, IntArray
from workbench.contracts.errors import UsageError
from workbench.tables import categories
from workbench.tables.coding import Variable
from workbench.tables.sheet import MISSING_MARK, Sheet
from workbench.tables.wording import counted, listed, quoted

MOST_LEVELS = 10
FEW_EVENTS = 10
EVENT = re.compile(r"dead|died|death|deceased|event|fail(ed|ure)|relapsed?|recur(red|rence)|progress(ed|ion)")
CENSORED = re.compile(r"alive|living|surviv(ed|ing|or)|censor(ed)?")
# Under these names, 1 or "yes" is the event in some tables and its absence in others.
OPPOSITE_NAME = re.compile(r"cens|cnsr|\b(alive|living|survived|free)\b")
STATUS_NAME = re.compile(
    r"((os|pfs|dfs|rfs|dss|efs|vital|surv|survival|overall survival|death|event|is) ?)?"
    r"(status|event|dead|death|died|deceased|alive|cens|censor|censored|censoring|cnsr|fustat|relapse)"
    r"( (flag|indicator|observed))?"
)
TIME_NAME = re.compile(
    r"\b(\w*time|days?|weeks?|months?|years?|duration|tenure|surv|survival|follow ?up|os|pfs|dfs|rfs|aval)\b"
)
FOLLOW_UP_NAME = re.compile(
    r"(fu|surv|survival|os|pfs|follow ?up)? ?time|(os|pfs|survival) (days|months|years)"
)


class Status(NamedTuple):
    """How a column's values become 1 for an event and 0 for a censored row."""

    name: str
    levels: list[str]
    event: int

    def of_rows(self, sheet: Sheet, column: int) -> FloatArray:
        """NaN where a row has none."""
        found, index = _values(sheet, column)
        places = [categories.find_level(level, self.levels) for level in found]
        if None in places:
            row = int((index == places.index(None)).argmax())
            raise UsageError(f"{sheet.cell(row, column)}, but its values are {listed(self.levels)}")
        codes: FloatArray = np.array([*(place == self.event for place in places), np.nan])
        return codes[index]

    def notices(self, status: FloatArray) -> list[str]:
        events, event = int(status.sum()), f"{quoted(self.name)} = {quoted(self.levels[self.event])}"
        if not events:
            raise UsageError(f"none of the rows that are left has the event, {event}")
        others = self.levels[: self.event] + self.levels[self.event + 1 :]
        censored = f"the {len(status) - events:,} with {listed(others)} are" if others else "none is"
        notices = [
            f"The event is {event} ({counted(events, 'row')}), and {censored} censored; --event chooses it."
        ]
        if events < FEW_EVENTS:
            notices.append(f"With only {counted(events, 'event')}, every figure is very uncertain.")
        return notices


def _values(sheet: Sheet, column: int) -> tuple[list[str], IntArray]:
    """The column's distinct values, and each row's place among them, or -1."""
    if sheet.non_numeric(column).any():
        found = categories.labels(*categories.spellings(sheet, column, MISSING_MARK))
        return list(found.levels), found.of_row
    numbers = sheet.cells.values[:, column]
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return [f"{value:z.15g}" for value in distinct], np.where(
        np.isnan(numbers), -1, distinct.searchsorted(numbers)
    )


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()))


def _event_by_words(levels: Sequence[str]) -> int | None:
    # Some registries put a code first, as in "1:DECEASED".
    words = [re.sub(r"^\d ", "", _words(level)) for level in levels]
    votes = [bool(EVENT.fullmatch(word)) - bool(CENSORED.fullmatch(word)) for word in words]
    best = max(votes)
    return votes.index(best) if votes.count(best) == 1 and (best > 0 or min(votes) < best == 0) else None


def _usual_event(name: str, levels: list[str]) -> int | None:
    if len(levels) > 2:
        return None
    if (event := _event_by_words(levels)) is not None or OPPOSITE_NAME.search(_words(name)):
        return event
    # As R's Surv reads them.
    if levels in (["1"], ["0", "1"], ["1", "2"]):
        return len(levels) - 1
    is_text = len(levels) == 2 and not any(re.fullmatch(r"[-\d.]+", level) for level in levels)
    return categories.affirmative(levels) if is_text else None


def read(sheet: Sheet, column: int, chosen: str | float | None) -> Status:
    """``chosen`` is the value that the user names as the event."""
    name, (levels, index) = sheet.names[column], _values(sheet, column)
    where = f"{sheet.source}: the status {quoted(name)}"
    if not 0 < len(levels) <= MOST_LEVELS:
        raise UsageError(
            f"{where} has {counted(len(levels), 'different value')}; it should say who had the event"
        )
    event = _usual_event(name, levels) if chosen is None else categories.find_level(str(chosen), levels)
    if event is None:
        counts = np.bincount(index[index >= 0])
        values = ", ".join(
            f"{quoted(level)} ({count:,})" for level, count in zip(levels, counts, strict=True)
        )
        absent = "" if chosen is None else f", and no {quoted(str(chosen))}"
        raise UsageError(
            f"{where} has {values}{absent}. Say with --event which value is the event; any other is censored"
        )
    return Status(name, levels, event)


def undeclared(sheet: Sheet, target: int, variables: Sequence[Variable], family_given: bool) -> list[str]:
    """Stop, or warn, where the target and a predictor look like a survival time and its status."""
    name, own = quoted(sheet.names[target]), _words(sheet.names[target])
    # Names are searched at once, since a table may have a million.
    likely = re.compile(
        r"stat|event|d(ea|ie|ece)|alive|cens|cnsr|relapse|time|days|months|years", re.IGNORECASE
    )
    others = [variable.name for variable in variables if likely.search(variable.name)]
    if len(_values(sheet, target)[0]) <= 2:
        times = [other for other in others if FOLLOW_UP_NAME.fullmatch(_words(other))]
        if not (times and STATUS_NAME.fullmatch(own)):
            return []
        return [
            f"If {quoted(times[0])} is the time until {name} or censoring, it is no predictor. "
            f"A survival model is --target {quoted(times[0])} --status {name}."
        ]
    for other in others:
        if not STATUS_NAME.fullmatch(_words(other)):
            continue
        levels = _values(sheet, sheet.find(other, "--status", unique=False))[0]
        is_flag = len(levels) <= 3 and (set(levels) <= set("012") or _usual_event("", levels[:2]) is not None)
        if not is_flag or (sheet.cells.values[:, target] < 0).any():
            continue
        advice = f"--status {quoted(other)} fits a survival model, and --drop {quoted(other)} leaves it out"
        if TIME_NAME.search(own) and not family_given:
            raise UsageError(
                f"{sheet.source}: {name} looks like a survival time, and {quoted(other)} like its status, "
                f"which must not predict it. {advice}. "
                "If it is an ordinary predictor, name a --family"
            )
        if TIME_NAME.search(own) or _words(other) != "status":
            return [
                f"If {name} is a survival time and {quoted(other)} its status, this model is wrong: {advice}."
            ]
    return []

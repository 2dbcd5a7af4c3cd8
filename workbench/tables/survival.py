"""The columns of a survival table: status, entry times and strata."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray
from workbench.errors import UsageError
from workbench.inputs.checks import with_exact_ties
from workbench.tables import categories, columns
from workbench.tables.coding import Variable
from workbench.tables.parts import Part
from workbench.tables.sheet import Sheet
from workbench.tables.wording import counted, listed, quoted, words

MOST_LEVELS = 10
FEW_EVENTS = 10
EVENT = re.compile(r"dead|died|death|deceased|event|fail(ed|ure)|relapsed?|recur(red|rence)|progress(ed|ion)")
CENSORED = re.compile(r"alive|living|surviv(ed|ing|or)|censor(ed)?")
# Under these names, 1 or "yes" is the event in some tables and its absence in others.
OPPOSITE_NAME = re.compile(r"cens|cnsr|\b(alive|living|survived|free)\b")


class Status(NamedTuple):
    """How a column's values become 1 for an event and 0 for a censored row."""

    name: str
    levels: list[str]
    event: int

    def of_rows(self, sheet: Sheet, column: int) -> FloatArray:
        return categories.is_event(sheet, column, self.levels, self.event)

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


def _event_by_words(levels: Sequence[str]) -> int | None:
    # Some registries put a code first, as in "1:DECEASED".
    texts = [re.sub(r"^\d ", "", words(level)) for level in levels]
    votes = [bool(EVENT.fullmatch(word)) - bool(CENSORED.fullmatch(word)) for word in texts]
    best = max(votes)
    return votes.index(best) if votes.count(best) == 1 and (best > 0 or min(votes) < best == 0) else None


def usual_event(name: str, levels: list[str]) -> int | None:
    if len(levels) > 2:
        return None
    if (event := _event_by_words(levels)) is not None or OPPOSITE_NAME.search(words(name)):
        return event
    # As R's Surv reads them.
    if levels in (["1"], ["0", "1"], ["1", "2"]):
        return len(levels) - 1
    is_text = len(levels) == 2 and not any(re.fullmatch(r"[-\d.]+", level) for level in levels)
    return categories.affirmative(levels) if is_text else None


def read(sheet: Sheet, column: int, chosen: str | float | None) -> Status:
    """``chosen`` is the value that the user names as the event."""
    name, (levels, index) = sheet.names[column], categories.classes(sheet, column)
    where = f"{sheet.source}: the status {quoted(name)}"
    if not 0 < len(levels) <= MOST_LEVELS:
        raise UsageError(
            f"{where} has {counted(len(levels), 'different value')}; it should say who had the event"
        )
    labels = sheet.columns[column].labels
    event = (
        usual_event(name, levels) if chosen is None else categories.find_level(str(chosen), levels, labels)
    )
    if event is None:
        counts = np.bincount(index[index >= 0])
        values = ", ".join(
            f"{quoted(level)} ({count:,})" for level, count in zip(levels, counts, strict=True)
        )
        absent = "" if chosen is None else f", and no {quoted(str(chosen))}"
        sheet.ask(
            f"{where} has {values}{absent}. Say with --event which value is the event; any other is censored"
        )
    return Status(name, levels, event or 0)


def read_entry(part: Part, name: str, missing: str) -> None:
    """Set the entry times, and drop the rows that are never at risk, as R's coxph does."""
    column = part.sheet.find(name, "--entry")
    part.arrays["entry"] = columns.numbers_of(part.sheet, column)
    part.require("entry", column, missing)
    stop, start = np.split(with_exact_ties(np.r_[part.arrays["y"], part.arrays["entry"]]), 2)
    if (late := start > stop).any():
        raise UsageError(
            f"{part.sheet.cell(int(late.argmax()), column)}, but the row ends at {stop[late.argmax()]:g}. "
            "The entry and the target must be times on one scale"
        )
    part.discard(start == stop, f"no time at risk after {quoted(name)}")


def strata_columns(sheet: Sheet, names: Sequence[str]) -> tuple[Variable, ...]:
    places = (sheet.find(name, "--strata") for name in names)
    return tuple(Variable(sheet.names[at], tuple(categories.classes(sheet, at)[0])) for at in places)


def read_strata(part: Part, strata: Sequence[Variable], missing: str | None) -> None:
    """Label each row by its levels, spelt as in the training rows. With no rule, a gap is an error."""
    for variable in strata:
        column, levels = part.sheet.find(variable.name, "--strata"), variable.levels or ()
        texts, index = categories.classes(part.sheet, column)
        if missing is None and (index < 0).any():
            raise UsageError(f"{part.sheet.cell(int(index.argmin()), column)}, but its stratum is needed")
        found = categories.matched(texts, levels, part.sheet.columns[column].labels)
        texts = [text if at is None else levels[at] for text, at in zip(texts, found, strict=True)]
        own = np.array([*(repr(text) if "," in text and len(strata) > 1 else text for text in texts), ""])
        before = part.arrays.get("strata")
        part.arrays["strata"] = own[index] if before is None else before + ", " + own[index]
        part.arrays["level"] = np.where(index < 0, np.nan, index)
        part.require("level", column, missing or "error")
        del part.arrays["level"]

"""The target column: numbers, or two classes of which one is the event."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray
from workbench.contracts.errors import UsageError, suggest
from workbench.contracts.loss import Loss
from workbench.tables import categories, columns
from workbench.tables.cells import Sheet
from workbench.tables.numerals import Numerals
from workbench.tables.options import TableOptions
from workbench.tables.wording import counted, listed, quoted

FEW_IN_CLASS = 10


class Target(NamedTuple):
    y: FloatArray
    """NaN where a row has none."""
    family: Loss
    classes: tuple[str, str] | None = None


def read(
    sheet: Sheet,
    numerals: Numerals,
    column: int,
    options: TableOptions,
    default_family: Callable[[bool], Loss],
) -> Target:
    name, family = f"the target {quoted(sheet.names[column])}", options.family
    unit, non_numeric = columns.unit_and_non_numeric(numerals, column)
    if non_numeric.any():
        found = categories.labels(*categories.spellings(sheet, numerals, column))
        if len(found.levels) != 2 and columns.meant_as_numbers(numerals, column, unit, non_numeric):
            raise columns.non_numeric_error(sheet, column, unit, non_numeric)
        if len(found.levels) != 2:
            raise UsageError(_not_two_classes(sheet, column, found))
        levels, yes = found.levels, categories.affirmative(found.levels)
        y = np.where(found.of_row < 0, np.nan, found.of_row)
    else:
        y = numerals.values[:, column]
        distinct = np.unique(y[~np.isnan(y)])
        if not len(distinct):
            raise UsageError(f"{sheet.source}: {name} has no values")
        if len(distinct) != 2 or (family is not None and family.link_name != "logit"):
            if options.event is not None:
                raise UsageError(
                    f"--event is for a binomial target with two values; {name} has {len(distinct)}"
                )
            family = family or default_family(False)
            if reason := family.refuses(y[~np.isnan(y)]):
                raise UsageError(f"{sheet.source}: {name} does not suit --family {family.name}: {reason}")
            return Target(y, family)
        levels, yes = [f"{value:.15g}" for value in distinct], 1
        y = np.where(np.isnan(y), np.nan, y == distinct[1])
    event = (
        (1 if yes is None else yes) if options.event is None else _chosen_event(levels, options.event, name)
    )
    return Target(y if event else 1 - y, family or default_family(True), (levels[1 - event], levels[event]))


def _chosen_event(levels: list[str], event: str | float, name: str) -> int:
    keys = [categories.level_key(level) for level in levels]
    if (key := categories.level_key(str(event))) not in keys:
        raise UsageError(f"{name} has no value {quoted(str(event))} (--event). {suggest(str(event), levels)}")
    return keys.index(key)


def _not_two_classes(sheet: Sheet, column: int, found: categories.Labels) -> str:
    counts = found.counts
    order = np.argsort(-counts, kind="stable")
    classes = listed((f"{quoted(found.levels[level])} ({counts[level]})" for level in order), quote=False)
    rarest = sheet.place(int((found.of_row == order[-1]).argmax()))
    return (
        f"{sheet.source}: the target {quoted(sheet.names[column])} is text with "
        f"{counted(len(order), 'different value')}: "
        f"{classes}; the rarest is on {rarest}. A target must be numeric or have exactly two classes. "
        "Recode it, or leave a class out with --na"
    )


def read_like(sheet: Sheet, numerals: Numerals, column: int, classes: tuple[str, str] | None) -> FloatArray:
    """The target of further rows, coded as it was for the training rows."""
    if classes is None:
        return columns.numbers_of(sheet, numerals, column)[0]
    code = {categories.level_key(level): float(place) for place, level in enumerate(classes)}
    texts, index = categories.spellings(sheet, numerals, column)
    y = np.array([*(code.get(categories.level_key(text), np.nan) for text in texts), np.nan])[index]
    # A class that is a number may be written with other decimals.
    for key, place in code.items():
        if key.lstrip("-").replace(".", "", 1).isdecimal():
            y[numerals.values[:, column] == float(key)] = place
    unknown: BoolArray = np.isnan(y) & ~numerals.absent_as_number[numerals.codes(column)]
    if unknown.any():
        raise UsageError(
            f"{sheet.cell(int(unknown.argmax()), column)}, but its classes are {listed(classes)}"
        )
    return y


def describe(target: str, outcome: Target, y: FloatArray) -> tuple[str, list[str]]:
    """The target's description for a report, and any notices."""
    if outcome.classes is None:
        return f"{target} ({outcome.family.name})", []
    other, event = outcome.classes
    events, rarer = int(y.sum()), int(min(y.sum(), len(y) - y.sum()))
    if not rarer:
        raise UsageError(
            f"the rows that are left all have {quoted(outcome.classes[events > 0])} as {quoted(target)}"
        )
    notices = [
        f"The event is {quoted(target)} = {quoted(event)} ({counted(events, 'row')}), "
        f"against {quoted(other)} ({len(y) - events:,}); --event chooses it."
    ]
    if rarer < FEW_IN_CLASS:
        notices.append(f"One class has only {counted(rarer, 'row')}, so every figure is very uncertain.")
    return f"{target} ({outcome.family.name}; the event is {event})", notices

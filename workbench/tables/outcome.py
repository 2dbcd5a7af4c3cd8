"""The target column: numbers, or two classes of which one is the event."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.loss import Loss
from workbench.errors import UsageError, suggest
from workbench.tables import categories, columns, survival
from workbench.tables.options import TableOptions
from workbench.tables.sheet import MISSING_MARK, Sheet
from workbench.tables.wording import counted, listed, places, quoted

FEW_IN_CLASS = 10
FEW_OTHERS = 0.1


class Target(NamedTuple):
    y: FloatArray
    """NaN where a row has none."""
    family: Loss
    classes: tuple[str, str] | None = None
    notices: tuple[str, ...] = ()
    status: survival.Status | None = None
    counts_successes: bool = False

    @property
    def event(self) -> str | None:
        if self.status is not None:
            return self.status.levels[self.status.event]
        return None if self.classes is None else self.classes[1]


def read(
    sheet: Sheet,
    column: int,
    options: TableOptions,
    default_family: Callable[..., Loss],
) -> Target:
    if options.trials is not None:
        return _successes(sheet, column, options.family or default_family(is_binary=True))
    name, family = f"the target {quoted(sheet.names[column])}", options.family
    unit, non_numeric = columns.unit_and_text(sheet, column)
    about, is_time = sheet.columns[column], options.status is not None or (family and family.is_censored)
    is_text = bool(non_numeric.any())
    is_mistyped = is_text and columns.meant_as_numbers(sheet, column, unit, non_numeric)
    if (is_text and is_time) or (is_mistyped and len(categories.classes(sheet, column)[0]) != 2):
        sheet.ask(columns.not_a_number(sheet, column, unit, non_numeric))
        is_text = False
    if is_time:
        return _times(sheet, column, options, family or default_family(is_censored=True))
    # The codes of a categorical column are numbers only if --family says so.
    if is_text or (about.categorical and (family is None or family.link_name == "logit")):
        found = categories.labels(*categories.spellings(sheet, column, MISSING_MARK))
        if len(found.levels) != 2:
            raise UsageError(_not_two_classes(sheet, column, found))
        levels, yes = found.levels, categories.affirmative(found.levels)
        if yes is None and about.order:
            rank = [categories.find_level(level, about.order, {}) or 0 for level in levels]
            yes = int(rank[1] > rank[0])
        y = np.where(found.of_row < 0, np.nan, found.of_row)
    else:
        y = sheet.cells.values[:, column].copy()
        distinct = np.unique(y[~np.isnan(y)])
        if not len(distinct):
            raise UsageError(f"{sheet.source}: {name} has no values")
        if options.exposure is not None:
            family = family or default_family(link_name="log")
        if len(distinct) != 2 or (family is not None and family.link_name != "logit"):
            if options.event is not None:
                raise UsageError(
                    f"--event is for a binomial target with two values; {name} has {len(distinct)}"
                )
            family = family or default_family()
            if reason := family.refuses(y[~np.isnan(y)]):
                raise UsageError(f"{sheet.source}: {name} does not suit --family {family.name}: {reason}")
            return Target(
                y,
                family,
                None,
                () if options.family or options.exposure else _strays(sheet, column, distinct),
            )
        levels, yes = [f"{value:.15g}" for value in distinct], 1
        y = np.where(np.isnan(y), np.nan, y == distinct[1])
    event = 1 if yes is None else yes
    if options.event is not None:
        if (chosen := categories.find_level(given := str(options.event), levels, about.labels)) is None:
            raise UsageError(f"{name} has no value {quoted(given)} (--event). {suggest(given, levels)}")
        event = chosen
    classes = (levels[1 - event], levels[event])
    return Target(y if event else 1 - y, family or default_family(is_binary=True), classes)


def _successes(sheet: Sheet, column: int, family: Loss) -> Target:
    if not family.is_binary:
        raise UsageError(
            f"--trials is for yes/no outcomes, not --family {family.name}. For a rate, give --exposure"
        )
    name = sheet.names[column]
    return Target(columns.numbers_of(sheet, column), family, (f"no {name}", name), counts_successes=True)


def _times(sheet: Sheet, column: int, options: TableOptions, family: Loss) -> Target:
    if options.status is None:
        raise UsageError(f"--family {family.name} needs --status, the column that says who had the event")
    if not family.is_censored:
        raise UsageError(f"--status is for survival times, and --family {family.name} does not take it")
    y = sheet.cells.values[:, column].copy()
    if (y < 0).any():
        raise UsageError(
            f"{sheet.cell(int((y < 0).argmax()), column)}, but a survival time cannot be negative"
        )
    status = survival.read(sheet, sheet.find(options.status, "--status"), options.event)
    return Target(y, family, status=status)


def _strays(sheet: Sheet, column: int, distinct: FloatArray) -> tuple[str, ...]:
    """A notice if only a few cells keep the target from having two classes."""
    if not 2 < len(distinct) <= FEW_IN_CLASS:
        return ()
    y = sheet.cells.values[:, column]
    usual = np.sort(distinct[np.argsort(-(y[:, None] == distinct).sum(axis=0))[:2]])
    others = ~np.isin(y, usual) & ~np.isnan(y)
    if others.mean() > FEW_OTHERS:
        return ()
    strays = listed((f"{value:g}" for value in np.unique(y[others])), quote=False)
    return (
        f"{quoted(sheet.names[column])} would have two classes, {usual[0]:g} and {usual[1]:g}, but for "
        f"{strays} on {places(sheet.unit, sheet.lines[others])}. So it is fitted as a number (--family).",
    )


def _not_two_classes(sheet: Sheet, column: int, found: categories.Labels) -> str:
    counts = found.counts
    order = np.argsort(-counts, kind="stable")
    classes = listed((f"{quoted(found.levels[level])} ({counts[level]})" for level in order), quote=False)
    kind = "categorical" if sheet.columns[column].categorical else "text"
    rarest = sheet.place(int((found.of_row == order[-1]).argmax()))
    return (
        f"{sheet.source}: the target {quoted(sheet.names[column])} is {kind} with "
        f"{counted(len(order), 'different value')}: "
        f"{classes}; the rarest is on {rarest}. Multi-class outcomes are not supported: a target must be "
        "numeric or have exactly two classes. Recode it, or leave a class out with --na"
        + ("" if sheet.non_numeric(column).any() else ". --family gaussian takes its codes as numbers")
    )


def describe(target: str, outcome: Target, data: Data) -> tuple[str, list[str]]:
    """The target's description for a report, and any notices."""
    y, status = data.y, outcome.status
    if status is not None and data.status is not None:
        event = f"{status.name} = {outcome.event}"
        return f"{target} ({outcome.family.name}; the event is {event})", status.notices(data.status)
    if outcome.classes is None:
        return f"{target} ({outcome.family.name})", list(outcome.notices)
    other, event = outcome.classes
    events, rarer = int(y.sum()), int(min(y.sum(), len(y) - y.sum()))
    if not rarer:
        raise UsageError(
            f"the rows that are left all have {quoted(outcome.classes[events > 0])} as {quoted(target)}"
        )
    unit = "row" if data.rows.copy_of is None else "observation"
    choice = (
        f"The event is {quoted(target)} = {quoted(event)} ({counted(events, unit)}), "
        f"against {quoted(other)} ({len(y) - events:,}); --event chooses it."
    )
    notices = [] if outcome.counts_successes else [choice]
    if rarer < FEW_IN_CLASS:
        notices.append(f"One class has only {counted(rarer, unit)}, so every figure is very uncertain.")
    return f"{target} ({outcome.family.name}; the event is {event})", notices

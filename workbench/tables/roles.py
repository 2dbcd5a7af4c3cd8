"""Columns whose role seems to be another than the options give them, so that the model would be wrong."""

import re
from collections.abc import Collection

import numpy as np

from workbench.arrays import FloatArray
from workbench.tables import categories, survival
from workbench.tables.options import TableOptions
from workbench.tables.sheet import Sheet
from workbench.tables.wording import counted, places, quoted, words

# These patterns are for the ``words`` of a name.
_TIME = (
    r"\b(\w*time|days?|weeks?|months?|years?|duration|tenure|surv|survival|follow ?up|os|pfs|dfs|rfs|aval)\b"
)
TIME_NAME = re.compile(rf"^(?!age\b).*{_TIME}|^(t|tte|stop|tstop|exit)$")
FOLLOW_UP_NAME = re.compile(
    r"(fu|surv|survival|os|pfs|follow ?up)? ?time|(os|pfs|survival) (days|months|years)"
)
STATUS_NAME = re.compile(
    r"((os|pfs|dfs|rfs|dss|efs|vital|surv|survival|overall survival|death|event|is) ?)?"
    r"(status|event|dead|death|died|deceased|alive|cens|censor|censored|censoring|cnsr|fustat|relapse)"
    r"( (flag|indicator|observed))?"
)
FILLER = re.compile(
    r"\b(time|days?|weeks?|months?|years?|to|until|in|at|of|status|event|flag|ind|cens\w*)\b| "
)
ENTRY_NAME = re.compile(r"t?start|entry|\benter|begin|trunc\w*|^(t|time) ?[01]$")
EXPOSURE_NAME = re.compile(rf"{_TIME}|expos|pop|pyears|at risk")
LARGEST_LOG, FAR_ABOVE_ONE = 30, 3


def check_survival(sheet: Sheet, target: int, others: Collection[int], options: TableOptions) -> list[str]:
    """Ask where the target and one of the ``others`` look like a survival time and its status.

    With a family named, the doubts are returned as notices.
    """
    name, own, y = quoted(sheet.names[target]), words(sheet.names[target]), sheet.cells.values[:, target]
    doubts = []
    if STATUS_NAME.fullmatch(own) and len(categories.classes(sheet, target)[0]) == 2:
        doubts = [
            f"{quoted(time)} looks like the time until {name} or censoring, which must not predict it. "
            "Give it as --target with that --status for a survival model, or as --drop"
            for time in (sheet.names[other] for other in others)
            if FOLLOW_UP_NAME.fullmatch(words(time))
        ]
    elif TIME_NAME.search(own) and np.isfinite(y).any() and not (y < 0).any():
        doubts = [
            f"{name} looks like a survival time, and {quoted(sheet.names[other])} like its status, which "
            "must not predict it. Give that column as --status for a survival model, or as --drop"
            for other in others
            if _is_status_of(sheet, other, own)
        ]
        if re.search(rf"\b(to|until) ({survival.EVENT.pattern})", own) and np.isnan(y).any():
            doubts.append(
                f"{name} is blank on {places(sheet.unit, sheet.lines[np.isnan(y)])}. If those rows had no "
                "event, leaving them out biases the fit: fill in their last follow-up, and give --status"
            )
    if options.family is not None or options.exposure is not None:
        return [f"{doubt}." for doubt in doubts]
    for doubt in doubts:
        sheet.ask(f"{sheet.source}: {doubt}. If this is no survival table, name a --family")
    return []


def _is_status_of(sheet: Sheet, column: int, time: str) -> bool:
    """Whether it is coded like a status, and named like one or after the time, as OS is after OS.time."""
    name = words(sheet.names[column])
    if not STATUS_NAME.fullmatch(name) and not FILLER.sub("", name) == FILLER.sub("", time) != "":
        return False
    levels = categories.classes(sheet, column)[0]
    return 1 < len(levels) <= 3 and (
        set(levels) <= set("012") or survival.usual_event("", levels[:2]) is not None
    )


def check_censored_times(sheet: Sheet, target: int, status: FloatArray) -> None:
    """Ask if only the events have times. No option settles that: the other times are needed."""
    blank = np.isnan(sheet.cells.values[:, target])
    censored, events = blank[status == 0], blank[status == 1]
    if censored.sum() > 1 and len(events) and censored.mean() > 0.5 > events.mean():
        sheet.ask(
            f"{sheet.cell(int((blank & (status == 0)).argmax()), target)}, like {censored.sum():,} of the "
            f"{counted(len(censored), 'censored row')}. Leaving them out would bias the fit: fill in "
            "each one's time of last follow-up, or give a column that has it as --target"
        )


def check_entry(sheet: Sheet, target: int, others: Collection[int]) -> None:
    """Ask about a column of times at which the rows come under observation."""
    y = sheet.cells.values[:, target]
    for column in others:
        start = sheet.cells.values[:, column]
        if (start[:100] > y[:100]).any() or (start > y).any() or not (late := start > 0).any():
            continue
        # A subject's next row starts where its last one stopped.
        continues = (start[1:] == y[:-1])[late[1:]].sum() > late.sum() / 2 and len(np.unique(start[late])) > 2
        # The rest of its name is the target's: age_at_entry goes with age_at_exit, but not with days.
        rest, is_named = ENTRY_NAME.subn("", words(sheet.names[column]))
        if continues or (is_named and FILLER.sub("", rest) in FILLER.sub("", words(sheet.names[target]))):
            sheet.ask(
                f"{sheet.source}: column {quoted(sheet.names[column])} looks like the time at which each row "
                "comes under observation. Give it as --entry: using or dropping it gives a wrong fit. "
                "If it is an ordinary predictor, give it as --numeric"
            )


def check_offset(sheet: Sheet, column: int, y: FloatArray) -> None:
    """Ask if the offset of a model of counts looks like an exposure, and fits better as one."""
    offset, name = sheet.cells.values[:, column], words(sheet.names[column])
    if not (offset > 0).all() or re.search(r"log|\bln", name):
        return

    def likelihood(eta: FloatArray) -> float:
        return float(y @ (eta - np.logaddexp.reduce(eta)))

    looks_raw = offset.max() > LARGEST_LOG or not (offset % 1).any() or EXPOSURE_NAME.search(name)
    if looks_raw and likelihood(np.log(offset)) > likelihood(offset):
        sheet.ask(
            f"{sheet.source}: --offset is added to the log of the mean, but {quoted(sheet.names[column])}, "
            f"from {offset.min():g} to {offset.max():g}, looks like a time or size at risk. "
            "Give it as --exposure. If it is a logarithm, put 'log' in its name"
        )


def about_weights(name: str, weights: FloatArray) -> list[str]:
    if weights.mean() < FAR_ABOVE_ONE or (weights % 1).any():
        return []
    return [
        f"The weights in {quoted(name)} only compare the rows, so the fit has {len(weights):,} observations, "
        f"not {weights.sum():,.0f}. If they count identical observations, give them as --counts instead."
    ]

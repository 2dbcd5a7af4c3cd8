"""Tables whose rows stand for several people: ``--counts`` and ``--trials``."""

import re
from collections.abc import Collection

import numpy as np

from workbench.arrays import FloatArray
from workbench.errors import UsageError
from workbench.inputs.counts import is_no_count
from workbench.tables import columns
from workbench.tables.options import TableOptions
from workbench.tables.parts import Part
from workbench.tables.sheet import Sheet
from workbench.tables.wording import counted, quoted

COUNT_NAME = re.compile(r"freq|frequency|counts?|n|number", re.IGNORECASE)
TRIALS_NAME = re.compile(r"(n[ _.]?)?(trials|attempts|tested|total)", re.IGNORECASE)
FEWEST_ROWS = 4
"""In fewer, one column may well follow from another by chance."""


def read(part: Part, options: TableOptions) -> None:
    """Set any counts and trials, and drop the rows that lack one or stand for nobody."""
    for role, name in (("counts", options.counts), ("trials", options.trials)):
        if name is None:
            continue
        column = part.sheet.find(name, f"--{role}")
        values = part.arrays[role] = columns.numbers_of(part.sheet, column)
        hint = ". Weights that only compare the rows are --weights" if role == "counts" else ""
        _require_whole(part.sheet, column, values, f"--{role} takes whole numbers, 0 or more{hint}")
        if role == "trials":
            _check_successes(part, options, column)
        part.require(role, column, options.missing)
        part.discard(part.arrays[role] == 0, f"0 as {quoted(name)}")


def _check_successes(part: Part, options: TableOptions, column: int) -> None:
    sheet, y, trials = part.sheet, part.arrays["y"], part.arrays["trials"]
    target = sheet.find(str(options.target), "--target")
    _require_whole(sheet, target, y, "with --trials the target is the number of successes, not their share")
    if (over := y > trials).any():
        row = int(over.argmax())
        raise UsageError(
            f"{sheet.cell(row, target)}, which is more than its {counted(int(trials[row]), 'trial')}. "
            f"{quoted(sheet.names[column])} must count the successes and the failures together"
        )


def _require_whole(sheet: Sheet, column: int, values: FloatArray, rule: str) -> None:
    if (wrong := is_no_count(values)).any():
        raise UsageError(f"{sheet.cell(int(wrong.argmax()), column)}, but {rule}")


def people(part: Part) -> FloatArray | None:
    """How many each row stands for. None if each is one."""
    given = [part.arrays[role] for role in ("counts", "trials") if role in part.arrays]
    return np.prod(given, axis=0) if given else None


def notice(part: Part, options: TableOptions, n: int) -> str:
    rows = f"The {counted(len(part.sheet), 'row')} stand for {counted(n, 'observation')}"
    if options.groups is not None:
        return f"{rows}."
    return (
        f"{rows}, taken as independent. If a row is one litter, ward or the like, give its name as --groups."
    )


def check_others(part: Part, options: TableOptions, others: Collection[int]) -> None:
    """Ask about columns that would become predictors, but seem to count the rows or their outcomes."""
    sheet = part.sheet
    if len(sheet) < FEWEST_ROWS:
        return
    for column in others:
        name, values = sheet.names[column], sheet.cells.values[:, column]
        if options.counts is not None or options.trials is not None:
            doubt = _restates(part, options, values)
        elif options.weights is None and COUNT_NAME.fullmatch(name) and _is_crossed(part, column):
            doubt = "looks like the number of people that each row stands for. Give it as --counts"
        elif options.family is None and TRIALS_NAME.fullmatch(name) and _bounds(part, values):
            doubt = (
                f"looks like the number of trials behind {quoted(str(options.target))}. Give it as --trials"
            )
        else:
            continue
        if doubt:
            sheet.ask(
                f"{sheet.source}: column {quoted(name)} {doubt}. If it is a predictor, give it as --numeric"
            )


def _restates(part: Part, options: TableOptions, values: FloatArray) -> str | None:
    """As a column of failures or of percentages does, which would give the outcome away."""
    y = part.arrays["y"]
    sources: list[tuple[str | None, FloatArray]]
    sources = [(options.counts, part.arrays["counts"])] if options.counts is not None else []
    if options.trials is not None:
        trials = part.arrays["trials"]
        sources += [(options.target, each) for each in (trials - y, y / trials, 1 - y / trials)]
    for name, source in sources:
        if len(np.unique(source)) >= FEWEST_ROWS and _is_rounded_multiple(values, source):
            return f"seems to be computed from {quoted(str(name))}, so it must not predict. Give it as --drop"
    return None


def _is_rounded_multiple(values: FloatArray, source: FloatArray) -> bool:
    """To within a hundredth of its range, as a share that was written with two digits is."""
    return bool(np.abs(values - source * values.sum() / source.sum()).max() < np.ptp(values) / 100)


def _is_crossed(part: Part, column: int) -> bool:
    """Whether it holds counts, and the other columns run through their combinations once, as a tally's do."""
    sheet, values = part.sheet, part.sheet.cells.values[:, column]
    if not np.isfinite(values).all() or is_no_count(values).any() or values.max() < 2:
        return False
    combination, possible = np.zeros(len(sheet), dtype=np.intp), 1
    for other in sorted({*range(len(sheet.names))} - {column}):
        level = sheet.text(other).fill_null("").rank("dense").to_numpy().astype(np.intp) - 1
        # One that differs in every row is only a label.
        if (count := int(level.max()) + 1) < len(sheet):
            combination, possible = combination * count + level, possible * count
        if possible > 2 * len(sheet):
            return False
    return len(np.unique(combination)) == len(sheet)


def _bounds(part: Part, values: FloatArray) -> bool:
    """Whether they and the target are counts, and the target is never the larger."""
    y = part.arrays["y"]
    are_counts = not (is_no_count(values) | is_no_count(y)).any()
    return bool(are_counts and len(np.unique(y)) > 2 and (y <= values).all())

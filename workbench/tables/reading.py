"""From a file and its options to a ``Table``."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray
from workbench.contracts.data import Data
from workbench.contracts.errors import UsageError
from workbench.contracts.loss import Loss
from workbench.tables import categories, columns, outcome, times
from workbench.tables.cells import Sheet
from workbench.tables.coding import Coding
from workbench.tables.options import Source, TableOptions
from workbench.tables.parts import Part
from workbench.tables.table import Table
from workbench.tables.wording import counted, listed, quoted

FEWEST_ROWS = 3
MANY_COLUMNS = 50
ROLES = ("target", "groups", "time", "weights")


def read(source: Source, options: TableOptions, default_family: Callable[[bool], Loss]) -> Table:
    """``default_family`` gives the family for a target that is binary, or for one that is not."""
    wanted = [name for role in ROLES if (name := getattr(options, role)) is not None]
    train = Part.open(source, options, [*wanted, *([options.on] if options.on else [])])
    role_of = _roles(train.sheet, options)
    parts = [train]
    if options.test is not None:
        names = [name for column, name in enumerate(train.sheet.names) if role_of.get(column) != "--drop"]
        parts.append(Part.open(options.test, options, names, further=True))

    target = None if options.target is None else train.sheet.find(options.target, "--target")
    if target is None:
        found = outcome.Target(np.zeros(train.rows_read), default_family(False))
    else:
        found = outcome.read(train.sheet, train.numerals, target, options, default_family)
    _read_roles(parts, options, found)

    declared = {
        option: {train.sheet.find(name, f"--{option}") for name in getattr(options, option)}
        for option in ("categorical", "numeric", "keep")
    }
    column_types = columns.classify(
        train.sheet,
        train.numerals,
        [
            column
            for column in range(len(train.sheet.names))
            if column not in role_of
            or column in declared["keep"] | declared["numeric"] | declared["categorical"]
        ],
        categorical=declared["categorical"],
        numeric=declared["numeric"],
        kept=declared["keep"],
        rows_read=train.rows_read,
    )
    variables = column_types.variables
    if not variables:
        raise UsageError(
            " ".join([f"{train.sheet.source} has no column to predict from.", *column_types.notices()])
        )
    train.notices += column_types.notices()
    for part in parts:
        part.encode(variables, options.missing)
    if len(train.sheet.at) < FEWEST_ROWS:
        raise UsageError(
            f"{train.sheet.source} has {counted(len(train.sheet.at), 'usable row')}; "
            f"at least {FEWEST_ROWS} are needed"
        )

    names = [name for variable in variables for name in variable.columns]
    if len(set(names)) < len(names):
        raise UsageError(
            f"a column and an indicator are both named {quoted(Counter(names).most_common(1)[0][0])}"
        )
    kept = {train.sheet.names[column] for column in declared["keep"]}
    penalty_weights = [float(variable.name not in kept) for variable in variables for _ in variable.columns]
    data, *test = (
        Data(
            **part.arrays,
            names=names,
            family=found.family,
            penalty_weights=penalty_weights if kept else None,
            missing=True,
        )
        for part in parts
    )
    facts: dict[str, float | str] = {"File": train.sheet.source}
    notices = [notice for part in parts for notice in part.notices]
    if target is not None:
        facts["Target"], about_target = outcome.describe(train.sheet.names[target], found, data.y)
        notices += about_target + _repeated_rows(train, data)
    facts["Rows used"] = f"{data.n:,} of {train.rows_read:,}"
    facts["Predictors"] = f"{data.p:,}" + (
        f" from {counted(len(variables), 'column')}" if data.p != len(variables) else ""
    )
    facts |= _role_facts(options, data, sorted(kept))
    if test:
        facts["Test rows"] = f"{test[0].n:,} from {parts[1].sheet.source}"
        notices += _check_held_out(train, parts[1], options)
    identifiers = [*([options.on] if options.on else []), *column_types.left_out.get(columns.IDENTIFIER, [])]
    return Table(
        train.sheet.source,
        data,
        tuple(variables),
        None if target is None else train.sheet.names[target],
        found.classes,
        test[0] if test else None,
        next(iter(identifiers), None),
        facts,
        tuple(dict.fromkeys(notices)),
        options,
    )


def _roles(sheet: Sheet, options: TableOptions) -> dict[int, str]:
    """The columns that are not predictors, with the option that says so."""
    role_of: dict[int, str] = {}
    for role in ROLES:
        if (name := getattr(options, role)) is not None:
            column = sheet.find(name, f"--{role}")
            if column in role_of:
                raise UsageError(f"{quoted(name)} cannot be both {role_of[column]} and --{role}")
            role_of[column] = f"--{role}"
    for name in options.drop:
        if role_of.setdefault(sheet.find(name, "--drop", unique=False), "--drop") == "--target":
            raise UsageError(f"{quoted(name)} cannot be both --target and --drop")
    if options.on is not None:
        role_of.setdefault(sheet.find(options.on, "--on"), "--on")
    for option in ("keep", "numeric", "categorical"):
        for name in getattr(options, option):
            if (role := role_of.get(sheet.find(name, f"--{option}"), "")) in ("--target", "--drop"):
                raise UsageError(f"{quoted(name)} cannot be both {role} and --{option}")
    if both := set(options.numeric) & set(options.categorical):
        raise UsageError(f"{listed(sorted(both))} cannot be both --numeric and --categorical")
    return role_of


def _read_roles(parts: list[Part], options: TableOptions, found: outcome.Target) -> None:
    """Set y, groups, time and weights, on scales that the parts share, and drop the rows that lack one."""
    parts[0].arrays["y"] = found.y
    if options.target is not None:
        for part in parts:
            column = part.sheet.find(options.target, "--target")
            if part is not parts[0]:
                part.arrays["y"] = outcome.read_like(part.sheet, part.numerals, column, found.classes)
            part.require("y", column, options.missing)
    if options.groups is not None:
        number_of: dict[str, int] = {}
        for part in parts:
            column = part.sheet.find(options.groups, "--groups")
            texts, index = categories.spellings(part.sheet, part.numerals, column)
            # Variant spellings are one group: wrongly merging groups costs little, but splitting one leaks.
            numbers = [number_of.setdefault(categories.level_key(text), len(number_of)) for text in texts]
            part.arrays["groups"] = np.array([*numbers, np.nan])[index]
            part.require("groups", column, options.missing)
    if options.time is not None:
        places = [(part.sheet, part.numerals, part.sheet.find(options.time, "--time")) for part in parts]
        for part, instants, (_, _, column) in zip(
            parts, times.read(places, options.time_format), places, strict=True
        ):
            part.arrays["time"] = instants
            part.require("time", column, options.missing)
    if options.weights is not None:
        for part in parts:
            column = part.sheet.find(options.weights, "--weights")
            weights = part.arrays["weights"] = columns.numbers_of(part.sheet, part.numerals, column)[0]
            if (weights < 0).any():
                raise UsageError(
                    f"{part.sheet.cell(int((weights < 0).argmax()), column)}, but weights cannot be negative"
                )
            part.require("weights", column, options.missing)
            part.discard(part.arrays["weights"] == 0, "weight 0")


def _role_facts(options: TableOptions, data: Data, kept: list[str]) -> dict[str, str]:
    facts = {}
    if data.groups is not None:
        facts["Groups"] = f"{len(np.unique(data.groups)):,}, by {options.groups}"
    if data.time is not None:
        facts["Times"] = f"{len(np.unique(data.time)):,}, by {options.time}"
    if options.weights is not None:
        facts["Weights"] = options.weights
    if kept:
        facts["Always kept"] = listed(kept, quote=False)
    if options.drop:
        facts["Dropped on request"] = listed(options.drop, quote=False)
    return facts


def _row_hashes(part: Part) -> list[int]:
    return [
        hash((row.tobytes(), y)) for row, y in zip(part.arrays["X"], part.arrays["y"].tolist(), strict=True)
    ]


def _repeated_rows(train: Part, data: Data) -> list[str]:
    """A notice about duplicate rows, unless the data are so discrete that rows repeat by chance."""
    if data.groups is not None or (data.p < MANY_COLUMNS and 4 * len(np.unique(data.y)) < data.n):
        return []
    _, firsts = np.unique(_row_hashes(train), return_index=True)
    if not len(lines := np.delete(train.sheet.lines, firsts)):
        return []
    return [
        f"{counted(len(lines), 'row')} of {train.sheet.source}: "
        f"exact repeats of earlier ones (the first is {train.sheet.unit} {lines[0]}). "
        "Copies across a split make test errors optimistic: remove them, or give --groups."
    ]


def _check_held_out(train: Part, test: Part, options: TableOptions) -> list[str]:
    """Refuse test rows that overlap the training rows in group, time or content."""

    def cell(rows: BoolArray, name: str) -> str:
        return test.sheet.cell(int(rows.argmax()), test.sheet.find(name, "--test"))

    if options.groups is not None and (seen := np.isin(test.arrays["groups"], train.arrays["groups"])).any():
        raise UsageError(f"{cell(seen, options.groups)}, a group that is also among the training rows")
    if options.time is not None and (early := test.arrays["time"] <= train.arrays["time"].max()).any():
        raise UsageError(f"{cell(early, options.time)}, which is not later than all the training rows")
    known, offered = _row_hashes(train), _row_hashes(test)
    copies = int(np.isin(offered, known).sum())
    # If training rows repeat one another, as discrete data do, independent test rows will too.
    if not copies or len(set(known)) < len(known):
        return []
    if copies == len(offered):
        raise UsageError(f"every row of {test.sheet.source} is also a training row, so it cannot be --test")
    return [
        f"{counted(copies, 'row')} of {test.sheet.source} also occur among the training rows, "
        "which makes test errors optimistic."
    ]


class NewRows(NamedTuple):
    X: FloatArray
    """Coded like the training rows, with the training means in place of missing cells."""
    labels: dict[str, list[int] | list[str]]
    """Where each row is in its source, and its identifier if it has one."""
    notices: tuple[str, ...]


def new_rows(
    coding: Coding, source: Source, options: TableOptions, needed: Collection[str], *, further: bool = True
) -> NewRows:
    """Rows to predict, all of them. They need only the variables that are named in ``needed``.

    ``options`` are those of the training file, or else ``coding.options()`` with any changes.
    """
    wanted = needed or [variable.name for variable in coding.variables]
    part = Part.open(source, replace(options, test=None), wanted, further=further)
    part.encode(coding.variables, "error" if options.missing == "error" else "fill", needed)
    sheet = part.sheet
    labels: dict[str, list[int] | list[str]] = {sheet.unit: sheet.lines.tolist()}
    if coding.identifier is not None:
        column = sheet.look_up(coding.identifier)
        if column is not None or options.transpose:
            labels[coding.identifier] = sheet.text(column or 0).to_list()
    X = part.arrays["X"]
    return NewRows(np.where(np.isnan(X), coding.means, X), labels, tuple(part.notices))

"""From a file and its options to a ``Table``."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.data import Data
from workbench.contracts.generator import ColumnSummary
from workbench.contracts.loss import Loss
from workbench.errors import UsageError
from workbench.observations.rows import Derived
from workbench.tables import (
    categories,
    columns,
    counts,
    identifiers,
    imputation,
    leaks,
    missing_codes,
    outcome,
    questions,
    roles,
    survival,
    times,
)
from workbench.tables.coding import Coding, Variable
from workbench.tables.formulas.cautions import scale_notice
from workbench.tables.formulas.formula import Formula, before_opening
from workbench.tables.formulas.rows import design_of
from workbench.tables.formulas.terms import Term, design, margins
from workbench.tables.options import ROLES, Source, TableOptions
from workbench.tables.overview import overview
from workbench.tables.parts import Part
from workbench.tables.sheet import MISSING_MARK, Sheet
from workbench.tables.table import Table
from workbench.tables.wording import counted, listed, quoted

FEWEST_ROWS = 3
MANY_COLUMNS = 50
ROLE_NAMES = {"--drop": "dropped", "--on": "join key", "--formula": "in the target"}


def read(source: Source, given: TableOptions, default_family: Callable[..., Loss]) -> Table:
    """``default_family`` gives the default among the families that have the attributes which it is given."""
    with questions.gathered() as asked:
        options, wanted = before_opening(given)
        wanted += [name for _, name in _named_roles(options)]
        train = Part.open(source, options, [*wanted, *([options.on] if options.on else [])], asked)
        if formula := None if given.formula is None else Formula(train.sheet, given):
            options, train.sheet = formula.without_terms(options), formula.with_target(train.sheet)
        role_of = _roles(train.sheet, options)
        if formula:
            formula.settle(role_of)
        strata = survival.strata_columns(train.sheet, options.strata)
        found = _read_target(train, options, role_of, strata, default_family)
        column_types, summaries = _classify(train, options, role_of, found, formula)
        variables, parts = column_types.variables, [train]
        if options.test is not None:
            used = [name for column, name in enumerate(train.sheet.names) if role_of.get(column) != "--drop"]
            used = formula.needed(role_of) if formula else used
            parts.append(Part.open(options.test, options, used, asked, variables, further=True))
            if formula:
                parts[1].sheet = formula.with_target(parts[1].sheet)
            _read_outcome(parts[1], options, found, strata)
        _read_order(parts, options)
    if not variables:
        raise UsageError(
            " ".join([f"{train.sheet.source} has no column to predict from.", *column_types.notices()])
        )
    target = next((train.sheet.names[column] for column in train.sheet.positions([options.target])), None)
    names = [name for variable in variables for name in variable.columns]
    if len(set(names)) < len(names):
        raise UsageError(
            f"a column and an indicator are both named {quoted(Counter(names).most_common(1)[0][0])}"
        )
    kept = {train.sheet.names[column] for column in train.sheet.positions(options.keep)}
    train.notices += column_types.notices()

    def encoded(part: Part) -> Data:
        part.encode(variables, options.missing)
        return _data(part, part.arrays["X"], variables, kept, found.family, options)

    def derived(part: Part, inputs: Data) -> Data:
        X = design_of(part, terms, variables, part.arrays["X"])
        data = _data(part, X, terms, kept, found.family, options)
        data.rows.derived = Derived(inputs.rows, partial(design, terms, names), np.arange(data.p))
        labels = [term.columns[0] if data.blocks is None else term.name for term in terms]
        data.margins = {labels[at]: tuple(labels[j] for j in lower) for at, lower in margins(terms).items()}
        return data

    data, test = encoded(train), None
    if data.n < FEWEST_ROWS:
        raise UsageError(
            f"{train.sheet.source} has {counted(data.n, 'usable row')}; at least {FEWEST_ROWS} are needed"
        )
    if options.test is not None:
        with questions.gathered() as asked:
            parts[1].sheet = replace(parts[1].sheet, questions=asked)
            parts[1].check_scales(Table(train.sheet.source, data, tuple(variables), target).coding)
            test = encoded(parts[1])
    inputs, is_transformed = data, bool(formula and formula.target_sources)
    terms: tuple[Term, ...] = ()
    facts: dict[str, float | str] = {"File": train.sheet.source}
    if formula:
        terms, kept = formula.learn(variables, inputs, train.notices)
        data, test = derived(train, inputs), test and derived(parts[1], test)
        facts["Formula"] = str(given.formula)
    notices = [notice for part in parts for notice in part.notices]
    if target is not None:
        facts["Target"], about_target = outcome.describe(target, found, data)
        notices += about_target
        if data.entry is not None and data.groups is not None and options.groups is None:
            notices.append("Rows that continue one another are taken as one subject; --groups names them.")
        notices += [scale_notice(target)] if is_transformed and found.classes is None else []
        # Rows that agree in a few chosen columns need not be copies.
        notices += [] if formula and formula.sets_columns_aside else _repeated_rows(train, data)
        if leaking := leaks.find(inputs, variables):
            facts[leaks.FACT] = listed(leaking)
            notices.append(leaks.caution(listed(leaking)))
    facts["Rows used"] = f"{len(train.sheet):,} of {train.rows_read:,}"
    if by := [name for name in (options.counts, options.trials) if name is not None]:
        facts["Observations"] = f"{data.n:,}, by {listed(by, quote=False)}"
        notices.append(counts.notice(train, options, data.n))
    facts["Predictors"] = f"{data.p:,}" + (
        f" from {counted(len(variables), 'column')}" if data.p != len(variables) else ""
    )
    if len(summaries) < len(train.sheet.names):
        facts["Columns listed"] = f"{len(summaries):,} of {len(train.sheet.names):,}"
    facts |= _role_facts(given, data, sorted(kept))
    if test is not None:
        facts["Test rows"] = f"{test.n:,} from {parts[1].sheet.source}"
        notices += _check_held_out(train, parts[1], options)
    left_out = column_types.left_out
    naming = [
        options.on,
        *left_out.get(identifiers.IDENTIFIER, []),
        *filter(identifiers.is_named, (train.sheet.names[at] for at in role_of if role_of[at] == "--drop")),
        *left_out.get(columns.ALL_DIFFERENT, []),
        options.groups,
    ]
    return Table(
        train.sheet.source,
        data,
        tuple(variables),
        target,
        found.classes,
        test,
        next(filter(None, naming), None),
        facts,
        tuple(dict.fromkeys(notices)),
        given,
        summaries,
        found.event,
        strata,
        terms=terms,
        inputs=inputs if terms else None,
        is_transformed=is_transformed,
    )


def _data(
    part: Part,
    X: FloatArray,
    blocks: Sequence[Variable | Term],
    kept: Collection[str],
    family: Loss,
    options: TableOptions,
) -> Data:
    labels = [block.name for block in blocks for _ in block.columns]
    return Data(
        X,
        **{name: array for name, array in part.arrays.items() if name != "X"},
        names=[name for block in blocks for name in block.columns],
        family=family,
        penalty_weights=[float(label not in kept) for label in labels] if kept else None,
        blocks=labels if len(labels) > len(blocks) else None,
        missing="mean" if options.missing == "mean" else True,
    )


def _read_target(
    train: Part,
    options: TableOptions,
    role_of: dict[int, str],
    strata: tuple[Variable, ...],
    default_family: Callable[..., Loss],
) -> outcome.Target:
    """Set the training rows' outcome, and ask about columns that seem to belong to it."""
    sheet, others = train.sheet, []
    if options.target is None:
        found = outcome.Target(np.zeros(len(sheet)), default_family())
    else:
        target = sheet.find(options.target, "--target")
        found = outcome.read(sheet, target, options, default_family)
        settled = {*role_of, *sheet.positions([*options.numeric, *options.categorical])}
        others = [column for column in range(len(sheet.names)) if column not in settled]
        if found.status is None:
            train.notices += roles.check_survival(sheet, target, others, options)
        else:
            status = found.status.of_rows(sheet, sheet.find(found.status.name, "--status"))
            roles.check_censored_times(sheet, target, status)
            if options.entry is None:
                roles.check_entry(sheet, target, others)
    train.arrays["y"] = found.y
    _read_outcome(train, options, found, strata)
    counts.check_others(train, options, others)
    if options.offset is not None and found.family.link_name == "log" and found.status is None:
        roles.check_offset(train.sheet, sheet.find(options.offset, "--offset"), train.arrays["y"])
    if options.weights is not None:
        train.notices += roles.about_weights(options.weights, train.arrays["weights"])
    return found


def _classify(
    train: Part,
    options: TableOptions,
    role_of: dict[int, str],
    found: outcome.Target,
    formula: Formula | None,
) -> tuple[columns.ColumnTypes, tuple[ColumnSummary, ...]]:
    sheet = train.sheet
    categorical, numeric, kept = (
        set(sheet.positions(names)) for names in (options.categorical, options.numeric, options.keep)
    )
    references = dict(_reference(sheet, setting) for setting in options.reference)
    named = formula.named if formula else set()
    for column in references:
        if (
            role := "--numeric"
            if column in numeric
            else role_of.get(column)
            if column not in kept | categorical | named
            else None
        ):
            hint = "; --event chooses its class" if role == "--target" else ""
            raise UsageError(f"{quoted(sheet.names[column])} cannot be both {role} and --reference{hint}")
    declared = (categorical | numeric | kept | named) - {*sheet.positions([options.target])}
    declared = declared & formula.used if formula else declared
    candidates = [column for column in range(len(sheet.names)) if column not in role_of or column in declared]
    lowest, highest = np.fmin.reduce(sheet.cells.values), np.fmax.reduce(sheet.cells.values)
    types = columns.Classifier(
        sheet,
        categorical | set(references),
        numeric,
        dict.fromkeys(named, "--formula") | dict.fromkeys(kept, "--keep"),
        references,
        options.missing in ("fill", "mean"),
        # Rows without an outcome, or split by time, need no groups.
        options.groups is not None or options.time is not None or options.target is None,
        counts.people(train),
    ).classify(list(filter(formula.reads, candidates)) if formula else candidates, lowest, highest)
    if formula:
        types.variables = [each for each in types.variables if sheet.look_up(each.name) in formula.used]
    numbers = [variable.name for variable in types.variables if not variable.levels]
    numbers += formula.target_sources if formula else []
    numbers += filter(None, [options.target if found.classes is None else None])
    measured = np.setdiff1d(sheet.positions(numbers), list(numeric)).astype(np.intp)
    missing_codes.ask_about_codes(sheet, measured, lowest, highest)
    shown = {column: ROLE_NAMES.get(option, option[2:]) for column, option in role_of.items()}
    for column in declared:
        if column in kept or column in shown:
            shown[column] = ", ".join(
                filter(None, [shown.get(column), "always kept" if column in kept else "predictor"])
            )
    # The rows without a target are gone by now.
    return types, tuple(
        replace(summary, missing=int(np.isnan(found.y).sum())) if summary.role == "target" else summary
        for summary in overview(sheet, shown, types, lowest, highest)
    )


def _reference(sheet: Sheet, setting: str) -> tuple[int, str]:
    """The column and level of COLUMN=LEVEL, either of which may hold an equals sign."""
    splits = [(setting[:at], setting[at + 1 :].strip()) for at, sign in enumerate(setting) if sign == "="]
    name, level = next((split for split in splits if sheet.look_up(split[0]) is not None), splits[0])
    return sheet.find(name, "--reference"), level


def _named_roles(options: TableOptions) -> list[tuple[str, str]]:
    given = ((role, getattr(options, role)) for role in ROLES)
    named = ((role, names if isinstance(names, tuple) else [names]) for role, names in given)
    return [(role, name) for role, names in named for name in names if name is not None]


def _roles(sheet: Sheet, options: TableOptions) -> dict[int, str]:
    """The columns that are not predictors, with the option that says so."""
    role_of: dict[int, str] = {}
    for role, name in _named_roles(options):
        column = sheet.find(name, f"--{role}")
        # Matched sets and centres are strata that a split may also keep whole.
        if column in role_of and (role_of[column], role) != ("--groups", "strata"):
            raise UsageError(f"{quoted(name)} cannot be both {role_of[column]} and --{role}")
        role_of[column] = f"--{role}"
    for name in options.drop:
        if role_of.setdefault(sheet.find(name, "--drop", unique=False), "--drop") == "--target":
            raise UsageError(f"{quoted(name)} cannot be both --target and --drop")
    if options.on is not None:
        role_of.setdefault(sheet.find(options.on, "--on"), "--on")
    for option in ("keep", "numeric", "categorical"):
        for name in getattr(options, option):
            role = role_of.get(sheet.find(name, f"--{option}"), "")
            if role in ("--status", "--drop") or (role == "--target" and option != "numeric"):
                raise UsageError(f"{quoted(name)} cannot be both {role} and --{option}")
    if both := set(options.numeric) & set(options.categorical):
        raise UsageError(f"{listed(sorted(both))} cannot be both --numeric and --categorical")
    return role_of


def _read_outcome(
    part: Part, options: TableOptions, found: outcome.Target, strata: tuple[Variable, ...]
) -> None:
    """Set y, what is beside it and any weights, and drop the rows that lack one."""
    if options.target is not None:
        column = part.sheet.find(options.target, "--target")
        if "y" not in part.arrays:
            part.arrays["y"] = (
                columns.numbers_of(part.sheet, column)
                if found.classes is None or found.counts_successes
                else categories.is_event(part.sheet, column, found.classes, 1)
            )
        part.require("y", column, options.missing)
    part.arrays.setdefault("y", np.zeros(len(part.sheet)))
    if found.status is not None and options.status is not None:
        column = part.sheet.find(options.status, "--status")
        part.arrays["status"] = found.status.of_rows(part.sheet, column)
        part.require("status", column, options.missing)
    if options.entry is not None:
        survival.read_entry(part, options.entry, options.missing)
    survival.read_strata(part, strata, options.missing)
    _read_offset(part, options.offset, options.exposure, options.missing)
    if options.weights is not None:
        column = part.sheet.find(options.weights, "--weights")
        weights = part.arrays["weights"] = columns.numbers_of(part.sheet, column)
        if (weights < 0).any():
            raise UsageError(
                f"{part.sheet.cell(int((weights < 0).argmax()), column)}, but weights cannot be negative"
            )
        part.require("weights", column, options.missing)
        part.discard(part.arrays["weights"] == 0, "weight 0")
    counts.read(part, options)


def _read_offset(part: Part, offset: str | None, exposure: str | None, missing: str | None) -> None:
    """The two add up. With no rule for ``missing`` cells, as in rows to predict, one is an error."""
    for option, name in (("--offset", offset), ("--exposure", exposure)):
        if name is None:
            continue
        column = part.sheet.find(name, option)
        values = columns.numbers_of(part.sheet, column)
        if option == "--exposure":
            if (values <= 0).any():
                raise UsageError(
                    f"{part.sheet.cell(int((values <= 0).argmax()), column)}, but an exposure must be "
                    "above 0. If the column is a logarithm already, give it as --offset"
                )
            values = np.log(values)
        if missing is None and np.isnan(values).any():
            cell = part.sheet.cell(int(np.isnan(values).argmax()), column)
            raise UsageError(f"{cell}, but a prediction needs its {option[2:]}")
        part.arrays["offset"] = part.arrays.get("offset", 0) + values
        part.require("offset", column, missing or "error")


def _read_order(parts: list[Part], options: TableOptions) -> None:
    """Set groups and times, on scales that the parts share, and drop the rows that lack one."""
    if options.groups is not None:
        number_of: dict[str, int] = {}
        for part in parts:
            column = part.sheet.find(options.groups, "--groups")
            texts, index = categories.spellings(part.sheet, column, MISSING_MARK)
            # Variant spellings are one group: wrongly merging groups costs little, but splitting one leaks.
            keys = (key.casefold() if len(key) > 2 else key for key in map(categories.level_key, texts))
            numbers = [number_of.setdefault(key, len(number_of)) for key in keys]
            part.arrays["groups"] = np.array([*numbers, np.nan])[index]
            part.require("groups", column, options.missing)
    if options.time is not None:
        places = [(part.sheet, part.sheet.find(options.time, "--time")) for part in parts]
        for part, instants, (_, column) in zip(
            parts, times.read(places, options.time_format), places, strict=True
        ):
            part.arrays["time"] = instants
            part.require("time", column, options.missing)


def _role_facts(options: TableOptions, data: Data, kept: list[str]) -> dict[str, str]:
    facts = {}
    if data.groups is not None:
        by = options.groups or "the rows that continue one another; --groups names the subjects"
        facts["Groups"] = f"{len(np.unique(data.groups)):,}, by {by}"
    if data.strata is not None:
        facts["Strata"] = f"{len(np.unique(data.strata)):,}, by {listed(options.strata, quote=False)}"
    if data.time is not None:
        facts["Times"] = f"{len(np.unique(data.time)):,}, by {options.time}"
    for role in ("entry", "weights", "offset", "exposure"):
        if (name := getattr(options, role)) is not None:
            facts[role.capitalize()] = name
    if kept:
        facts["Always kept"] = listed(kept, quote=False)
    if options.drop:
        facts["Dropped on request"] = listed(options.drop, quote=False)
    return facts


def _row_hashes(part: Part, rows: IntArray | slice = slice(None)) -> list[int]:
    X, y = part.arrays["X"][rows], part.arrays["y"][rows]
    if (people := counts.people(part)) is not None:
        X = np.column_stack([X, people[rows]])
    return [hash((row.tobytes(), value)) for row, value in zip(X, y.tolist(), strict=True)]


def _repeated_rows(train: Part, data: Data) -> list[str]:
    """A notice about duplicate rows, unless the data are so discrete that rows repeat by chance."""
    if data.groups is not None or counts.people(train) is not None:
        return []
    X = train.arrays["X"]
    if data.p < MANY_COLUMNS and (_has_few_values(data.y) or _are_counts_by_group(X, data.y)):
        return []
    key = data.y + np.nan_to_num(np.pi * X[:, 0] + np.e * X[:, -1])
    ordered = np.sort(key)
    alike = np.flatnonzero(np.isin(key, ordered[1:][np.diff(ordered) == 0]))
    _, firsts = np.unique(_row_hashes(train, alike), return_index=True)
    if not len(lines := np.delete(train.sheet.lines[alike], firsts)):
        return []
    return [
        f"{counted(len(lines), 'row')} of {train.sheet.source}: "
        f"exact repeats of earlier ones (the first is {train.sheet.unit} {lines[0]}). "
        "Copies across a split make test errors optimistic: remove them, or give --groups."
    ]


def _has_few_values(values: FloatArray) -> bool:
    return 4 * len(np.unique(values)) < len(values)


def _are_counts_by_group(X: FloatArray, y: FloatArray) -> bool:
    return not (y % 1).any() and _has_few_values(np.nan_to_num(X) @ np.sin(np.arange(X.shape[1]) + 1))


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
    """Coded like the training rows, with missing cells filled."""
    labels: dict[str, list[int] | list[str]]
    """Where each row is in its source, and its identifier if it has one."""
    notices: tuple[str, ...]
    offset: FloatArray | float
    strata: NDArray[np.str_] | None


def new_rows(coding: Coding, source: Source, options: TableOptions, *, further: bool) -> NewRows:
    """Rows to predict. ``options`` are those of the training file, or from ``coding.options()``."""
    wanted = [variable.name for variable in (*coding.variables, *coding.strata)]
    wanted += filter(None, (coding.offset, coding.exposure))
    with questions.gathered() as asked:
        variables = (
            coding.variables + coding.strata + (coding.auxiliary.variables if coding.auxiliary else ())
        )
        part = Part.open(source, options, wanted, asked, variables, further=further, to_predict=True)
        part.check_scales(coding)
        survival.read_strata(part, coding.strata, None)
        _read_offset(part, coding.offset, coding.exposure, None)
        how = "fill" if coding.regressions else "mean"
        part.encode(coding.variables, "error" if options.missing == "error" else how)
        X = _filled(part, coding)
    if coding.terms:
        X = design_of(part, coding.terms, coding.variables, X)
    sheet = part.sheet
    labels: dict[str, list[int] | list[str]] = {sheet.unit: sheet.lines.tolist()}
    if coding.identifier is not None:
        column = sheet.look_up(coding.identifier)
        if column is not None or options.transpose:
            labels[coding.identifier] = sheet.text(column or 0).to_list()
    return NewRows(X, labels, tuple(part.notices), part.arrays.get("offset", 0.0), part.arrays.get("strata"))


def _filled(part: Part, coding: Coding) -> FloatArray:
    X, names, means = part.arrays["X"], coding.columns, coding.means
    if not np.isnan(X).any():
        return np.asarray(X)
    if auxiliary := coding.auxiliary:
        # Their own gaps are not filled, so they get no notice.
        other = replace(part, notices=[], arrays={})
        other.check_scales(auxiliary)
        part.notices += other.notices
        if absent := [each.name for each in auxiliary.variables if part.sheet.look_up(each.name) is None]:
            part.notices.append(f"Filled without {listed(absent)}, which the model would use for that.")
        for variable in auxiliary.variables:
            if variable.name in absent:
                other.arrays["X"] = np.full((len(X), len(variable.columns)), np.nan)
            else:
                other.encode([variable], "fill")
            X = np.hstack([X, other.arrays["X"]])
        names, means = names + auxiliary.columns, means + auxiliary.means
    return imputation.fill(X, names, means, coding.regressions)[:, : len(coding.means)]

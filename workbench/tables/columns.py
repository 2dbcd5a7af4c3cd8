"""Deciding what each column is: numeric, categorical, or not a predictor."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.errors import UsageError
from workbench.tables import categories, limits
from workbench.tables.cells import Sheet
from workbench.tables.coding import Variable
from workbench.tables.numerals import Numerals
from workbench.tables.wording import counted, listed, quoted

MOST_LEVELS = 100
"""Text with more distinct values is left out unless it is declared categorical."""
FEW_VALUES = 12
SHORTEST_ROW_COUNT = 10
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|identifier|uuid)|id[\W_].*|(patient|subject|sample|record|case|participant|user|row)"
    r"[\W_]?(id|no\.?|nr\.?|number)|no\.|nr\.?|#|rownames)|.*[a-z\u4e00-\u9fff](ID|Id)|.*(编号|序号|編號|序號|学号|工号|住院号|病历号)"
)
DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha)([\W_].*)?)|.*日期")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([ T].*)?|\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?",
    re.IGNORECASE,
)
IDENTIFIER = "an identifier"
REPEATED_IDENTIFIER = "an identifier that repeats; give it as --groups to keep its rows together"


@dataclass
class ColumnTypes:
    """The columns that became variables, and those that were left out."""

    variables: list[Variable] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Names by reason."""
    merged_spellings: list[str] = field(default_factory=list)

    def notices(self) -> list[str]:
        notices = [f"Left out {listed(names)}: {reason}." for reason, names in self.left_out.items()]
        encoded = [
            f"{quoted(variable.name)} ({len(variable.levels)} levels, against {quoted(variable.levels[0])})"
            for variable in self.variables
            if variable.levels
        ]
        if encoded:
            notices.append(f"Made indicator columns of {listed(encoded, quote=False)}.")
        if self.merged_spellings:
            notices.append(f"Took {listed(self.merged_spellings, quote=False)}.")
        if units := [
            f"{quoted(variable.name)} in {variable.unit}" for variable in self.variables if variable.unit
        ]:
            notices.append(f"Read the numbers without their units: {listed(units, quote=False)}.")
        return notices


def unit_and_non_numeric(numerals: Numerals, column: int) -> tuple[str, BoolArray]:
    """The column's usual unit, and the cells that are neither missing nor a number in that unit."""
    non_numeric = numerals.non_numeric(column)
    is_number = ~np.isnan(numerals.values[:, column])
    unit_of = numerals.unit_at[numerals.codes(column)]
    usual = int(np.bincount(unit_of[is_number], minlength=1).argmax())
    return numerals.units[usual], non_numeric | (is_number & (unit_of != usual))


def meant_as_numbers(numerals: Numerals, column: int, unit: str, non_numeric: BoolArray) -> bool:
    """Whether the column is numeric with some mistyped cells, and not categorical."""
    values = numerals.values[~non_numeric, column]
    values = values[~np.isnan(values)]
    distinct = len(np.unique(values))
    if distinct > FEW_VALUES:
        return True
    words = len(np.unique(numerals.codes(column)[non_numeric]))
    return not unit and (len(values) >= non_numeric.sum() or distinct >= max(words, 2))


def non_numeric_error(
    sheet: Sheet, column: int, unit: str, non_numeric: BoolArray, remedy: str = ""
) -> UsageError:
    others = f" (nor are {counted(int(non_numeric.sum()) - 1, 'more cell')})" if non_numeric.sum() > 1 else ""
    return UsageError(
        f"{sheet.cell(int(non_numeric.argmax()), column)}, which is not a "
        f"number{f' in {unit}' if unit else ''}{others}. "
        f"Correct it, or give it as --na if it means missing{remedy}"
    )


def numbers_of(sheet: Sheet, numerals: Numerals, column: int) -> tuple[FloatArray, str]:
    """A column that has to be numeric, and its unit."""
    unit, non_numeric = unit_and_non_numeric(numerals, column)
    if non_numeric.any():
        raise non_numeric_error(sheet, column, unit, non_numeric)
    return numerals.values[:, column], unit


def classify(
    sheet: Sheet,
    numerals: Numerals,
    columns: Sequence[int],
    *,
    categorical: Collection[int],
    numeric: Collection[int],
    kept: Collection[int],
    rows_read: int,
) -> ColumnTypes:
    result = ColumnTypes()
    rising = np.diff(numerals.values[:SHORTEST_ROW_COUNT], axis=0).min(axis=0, initial=1) >= 1
    for column in columns:
        name = sheet.names[column]
        chosen = column in kept or column in numeric or column in categorical
        decision: Variable | str
        if column in numeric:
            decision = Variable(name, unit=numbers_of(sheet, numerals, column)[1])
        elif column in categorical or name in sheet.categories:
            decision = _as_category(sheet, numerals, column, chosen, result)
        else:
            unit, non_numeric = (
                ("", None) if numerals.slot[column] < 0 else unit_and_non_numeric(numerals, column)
            )
            if non_numeric is None or not non_numeric.any():
                reason = _unusable_numbers(
                    sheet, numerals.values[:, column], column, rising[column], rows_read, chosen
                )
                decision = reason or Variable(name, unit=unit)
            elif meant_as_numbers(numerals, column, unit, non_numeric) and not IDENTIFIER_NAME.fullmatch(
                name
            ):
                remedy = ". If the column holds categories give it as --categorical, or else as --drop"
                raise non_numeric_error(sheet, column, unit, non_numeric, remedy)
            else:
                decision = _as_category(sheet, numerals, column, chosen, result)
        if isinstance(decision, Variable):
            result.variables.append(decision)
        elif column in kept:
            raise UsageError(f"{sheet.source}: --keep names {quoted(name)}, which has {decision}")
        else:
            result.left_out[decision].append(name)
    return result


def _unusable_numbers(
    sheet: Sheet, values: FloatArray, column: int, rising: bool, rows_read: int, chosen: bool
) -> str | None:
    name = sheet.names[column]
    if np.isnan(values[0]) and np.isnan(values).all():
        return "no values"
    row_index = name in sheet.unnamed and column == 0
    identifier, date = IDENTIFIER_NAME.fullmatch(name), DATE_NAME.fullmatch(name)
    if chosen or not (rising or row_index or identifier or date):
        return None
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known)) == len(known)
    if (known % 1).any():
        return None
    counts_rows = (
        len(values) >= SHORTEST_ROW_COUNT
        and (np.diff(values) >= 1).all()
        and values[0] >= 0
        and values[-1] <= rows_read
    )
    if counts_rows or (row_index and distinct):
        return "the row number (--numeric uses it)"
    if identifier and len(np.unique(known)) > 2:
        return IDENTIFIER if distinct else REPEATED_IDENTIFIER
    # Spreadsheets count days from 1900.
    return "dates (--time orders the rows by one)" if date and known.min() > 10_000 else None


def _as_category(
    sheet: Sheet, numerals: Numerals, column: int, chosen: bool, result: ColumnTypes
) -> Variable | str:
    name = sheet.names[column]
    texts, index = categories.spellings(sheet, numerals, column)
    known = int((index >= 0).sum())
    if not chosen and len(texts) > 1:
        if 2 * sum(bool(DATE.fullmatch(text)) for text in texts[:20]) > len(texts[:20]):
            return "dates (--time orders the rows by one)"
        if len(texts) == len(index):
            return IDENTIFIER
        if IDENTIFIER_NAME.fullmatch(name) and len(texts) > 2:
            return IDENTIFIER if len(texts) == known else REPEATED_IDENTIFIER
        if len(texts) > min(MOST_LEVELS, max(known / 2, 2)):
            return "text with too many different values (--categorical uses it, and --groups splits by it)"
    found = categories.labels(texts, index)
    if len(found.levels) < 2:
        return "only one value" if found.levels else "no values"
    result.merged_spellings += [
        f"{quoted(odd)} for {quoted(usual)} in {quoted(name)}" for odd, usual in found.merged
    ]
    yes = categories.affirmative(found.levels) if len(found.levels) == 2 else None
    # The reference is "no", or else the most frequent level: a rare one makes every contrast noisy.
    reference = int(found.counts.argmax()) if yes is None else 1 - yes
    return Variable(
        name, (found.levels[reference], *found.levels[:reference], *found.levels[reference + 1 :])
    )


@dataclass(frozen=True, eq=False)
class Encoded:
    X: FloatArray
    """NaN for a missing cell."""
    missing: BoolArray
    """Rows x variables."""
    columns: IntArray
    """Each variable's column in the sheet, or -1 if the variable is not needed."""
    unseen: list[str]


def encode(sheet: Sheet, numerals: Numerals, variables: Sequence[Variable], columns: IntArray) -> Encoded:
    """The matrix of predictors. A level that the variable does not have is treated like a missing one."""
    widths = np.array(
        [1 if variable.levels is None else len(variable.levels) - 1 for variable in variables], dtype=np.intp
    )
    starts = np.cumsum(widths) - widths
    limits.check_shape(f"{sheet.source}, with its indicator columns,", len(sheet.at), int(widths.sum()))
    is_number = np.array([variable.levels is None for variable in variables], dtype=bool)
    X = numerals.values.take(np.repeat(columns, widths), axis=1)
    X[:, np.repeat(columns < 0, widths)] = 0
    missing = np.isnan(X[:, starts])
    unseen = []
    for number in (~is_number & (columns >= 0)).nonzero()[0]:
        variable = variables[number]
        place = {categories.level_key(level): place for place, level in enumerate(variable.levels or ())}
        texts, index = categories.spellings(sheet, numerals, columns[number])
        places = [place.get(categories.level_key(text), -1) for text in texts]
        unseen += [
            f"{quoted(text)} in {quoted(variable.name)}"
            for text, at in zip(texts, places, strict=True)
            if at < 0
        ]
        level = np.array([*places, -1])[index, None]
        block = np.where(level < 0, np.nan, level == np.arange(1, len(place)))
        X[:, starts[number] : starts[number] + widths[number]] = block
        missing[:, number] = index < 0
    return Encoded(X, missing, columns, unseen)

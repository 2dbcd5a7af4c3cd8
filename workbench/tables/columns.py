"""Deciding what each column is: numeric, categorical, or not a predictor."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray
from workbench.contracts.errors import UsageError, suggest
from workbench.tables import categories
from workbench.tables.coding import BLANK_LEVEL, Variable
from workbench.tables.numerals import POWERS
from workbench.tables.sheet import BLANK, MISSING_MARK, Sheet
from workbench.tables.wording import counted, listed, quoted

MOST_LEVELS = 100
"""Text with more distinct values is left out unless it is declared categorical."""
FEW_VALUES = 12
SHORTEST_ROW_COUNT = 10
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|identifier|uuid)|id[\W_].*|(patient|subject|sample|record|case|participant|user|row)"
    r"[\W_]?(id|no\.?|nr\.?|number)|no\.|nr\.?|#|rownames)|.*[a-z\u4e00-\u9fff](ID|Id)"
    r"|.*(编号|序号|編號|序號|学号|工号|住院号|病历号)"
)
CODE = re.compile(r"\S*[^\W\d]\S*|\d+(-\d+)+")
DATE_NAME = re.compile(r"(?i:(.*[\W_])?(?<!to.)(date|datum|fecha)([\W_].*)?)|.*日期")
DAY_NUMBERS = ((20_000, 60_000), (19_000_101, 20_991_231))
"""Dates as numbers: the days since 1900 that spreadsheets count, and 20240131."""
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
DATE = re.compile(
    rf"(\d{{4}}[-/.年]{_DAY}[-/.月]{_DAY}日?|{_DAY}[-/.]{_DAY}[-/.](\d\d){{1,2}}"
    rf"|{_DAY}[- ]?{_MONTH}[- ,]*\d{{2,4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}})([ T].*)?|\d\d?:\d\d(:[\d.]+)? ?[ap]m",
    re.IGNORECASE,
)
RATIO = r"^(1:([1-5]0|16|32)|\D*)$"
"""Dilutions such as 1:20 and 1:40 are not durations."""
DATES = "dates or times (--time orders the rows by one)"
IDENTIFIER = "an identifier"
REPEATED_IDENTIFIER = "an identifier that repeats; give it as --groups to keep its rows together"
ALL_DIFFERENT = "text that differs in every row"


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
        if shares := [variable.name for variable in self.variables if variable.unit in POWERS]:
            notices.append(f"Read {listed(shares)} as fractions: 20% is 0.2.")
        if units := [
            f"{quoted(variable.name)} in {variable.unit}"
            for variable in self.variables
            if variable.unit and variable.unit not in POWERS
        ]:
            notices.append(f"Read the numbers without their units: {listed(units, quote=False)}.")
        return notices


def unit_and_non_numeric(sheet: Sheet, column: int) -> tuple[str, BoolArray]:
    """The column's usual unit, and the cells that are neither missing nor a number in that unit."""
    cells, non_numeric = sheet.cells[:, column], sheet.non_numeric(column)
    # Zero is the same in every unit.
    measured = np.abs(cells.values) > 0
    if not measured.any() or not ((units := sheet.units[cells.at])[measured] != "").any():
        return "", non_numeric
    distinct, counts = np.unique(units[measured].astype(str), return_counts=True)
    usual = str(distinct[counts.argmax()])
    return usual, non_numeric | (measured & (units != usual))


def meant_as_numbers(sheet: Sheet, column: int, unit: str, non_numeric: BoolArray) -> bool:
    """Whether the column is numeric with some mistyped cells, and not categorical."""
    values = sheet.cells.values[~non_numeric, column]
    values = values[~np.isnan(values)]
    if not len(values):
        return False
    distinct, words = len(np.unique(values)), np.unique(sheet.cells.at[non_numeric, column])
    odd = sheet.cells.words.gather(words)
    if odd.str.contains(r"^\d+\D+\d").all() and categories.are_answer_lists(sheet.text(column).unique()):
        return False
    return distinct > FEW_VALUES or (
        not unit and (len(values) >= non_numeric.sum() or distinct >= max(len(words), 2))
    )


def non_numeric_error(
    sheet: Sheet, column: int, unit: str, non_numeric: BoolArray, remedy: str = ""
) -> UsageError:
    others = f" (nor are {counted(int(non_numeric.sum()) - 1, 'more cell')})" if non_numeric.sum() > 1 else ""
    return UsageError(
        f"{sheet.cell(int(non_numeric.argmax()), column)}, which is not a "
        f"number{f' in {unit}' if unit else ''}{others}. "
        f"Correct it, or give it as --na if it means missing{remedy}"
    )


def unit_of(sheet: Sheet, column: int) -> str:
    """The unit of a column that has to be numeric."""
    if not sheet.columns[column].worded:
        return ""
    unit, non_numeric = unit_and_non_numeric(sheet, column)
    if non_numeric.any():
        raise non_numeric_error(sheet, column, unit, non_numeric)
    return unit


def numbers_of(sheet: Sheet, column: int) -> FloatArray:
    unit_of(sheet, column)
    return sheet.cells.values[:, column].copy()


@dataclass
class Classifier:
    """The options that name columns, by position."""

    sheet: Sheet
    categorical: Collection[int]
    numeric: Collection[int]
    kept: Collection[int]
    references: Mapping[int, str]
    missing_is_level: bool
    rows_read: int
    result: ColumnTypes = field(default_factory=ColumnTypes)

    def classify(self, columns: Sequence[int], lowest: FloatArray, highest: FloatArray) -> ColumnTypes:
        sheet = self.sheet
        rising = np.diff(sheet.cells.values[:SHORTEST_ROW_COUNT], axis=0).min(axis=0, initial=1) >= 1
        for column in columns:
            decision = self._decide(column, rising[column], varies=lowest[column] < highest[column])
            if isinstance(decision, Variable):
                self.result.variables.append(decision)
            elif column in self.kept:
                raise UsageError(
                    f"{sheet.source}: --keep names {quoted(sheet.names[column])}, which has {decision}"
                )
            else:
                self.result.left_out[decision].append(sheet.names[column])
        return self.result

    def _decide(self, column: int, rising: bool, *, varies: bool) -> Variable | str:
        """The variable, or the reason for leaving the column out."""
        sheet, name, about = self.sheet, self.sheet.names[column], self.sheet.columns[column]
        if column in self.numeric:
            return Variable(name, unit=unit_of(sheet, column), decimal_comma=about.decimal_comma)
        if column in self.categorical or about.categorical:
            return self._as_category(column)
        unit = ""
        if about.worded:
            unit, non_numeric = unit_and_non_numeric(sheet, column)
            if non_numeric.any():
                if meant_as_numbers(sheet, column, unit, non_numeric) and not IDENTIFIER_NAME.fullmatch(name):
                    remedy = ". If the column holds categories give it as --categorical, or else as --drop"
                    raise non_numeric_error(sheet, column, unit, non_numeric, remedy)
                return self._as_category(column)
            if unit == "s" and sheet.cells[:, column].matching(RATIO).all():
                return self._as_category(column)
        # A tick box may hold a number or nothing.
        if not varies and sheet.absent(column).any():
            return self._as_category(column)
        reason = None if column in self.kept else self._unusable_numbers(column, rising)
        return reason or Variable(name, unit=unit, decimal_comma=about.decimal_comma)

    def _unusable_numbers(self, column: int, rising: bool) -> str | None:
        name, values = self.sheet.names[column], self.sheet.cells.values[:, column]
        row_index = self.sheet.columns[column].unnamed and column == 0
        identifier, date = IDENTIFIER_NAME.fullmatch(name), DATE_NAME.fullmatch(name)
        if not (rising or row_index or identifier or date):
            return None
        known = values[~np.isnan(values)]
        if (known % 1).any():
            return None
        distinct = len(np.unique(known))
        counts_rows = (
            len(values) >= SHORTEST_ROW_COUNT
            and (np.diff(values) >= 1).all()
            and values[0] >= 0
            and values[-1] <= self.rows_read
        )
        if counts_rows or (row_index and distinct == len(known)):
            return "the row number (--numeric uses it)"
        if identifier and distinct > 2:
            return IDENTIFIER if distinct == len(known) else REPEATED_IDENTIFIER
        if date and any(first <= known.min() and known.max() <= last for first, last in DAY_NUMBERS):
            return DATES
        return None

    def _unusable_text(self, column: int) -> str | None:
        sheet = self.sheet
        cells = sheet.cells[~sheet.absent(column, MISSING_MARK), column]
        known, words = len(cells.at), np.isnan(cells.values).all()
        distinct = len(np.unique(cells.at)) if words else cells.text().n_unique()
        if distinct < 2:
            return None
        sample, named = (
            cells.words_at(np.unique(cells.at[:20])),
            IDENTIFIER_NAME.fullmatch(sheet.names[column]),
        )
        if 2 * sum(bool(DATE.fullmatch(text)) for text in sample) > len(sample):
            return DATES
        if named and (distinct > 2 or distinct == len(sheet)):
            return IDENTIFIER if distinct == known else REPEATED_IDENTIFIER
        if distinct == len(sheet):
            return IDENTIFIER if all(map(CODE.fullmatch, sample)) else ALL_DIFFERENT
        if distinct > min(MOST_LEVELS, max(known / 2, 2)):
            return "text with too many different values (--categorical uses it, and --groups splits by it)"
        return None

    def _as_category(self, column: int) -> Variable | str:
        sheet, name, order = self.sheet, self.sheet.names[column], self.sheet.columns[column].order
        if (
            column not in self.kept
            and column not in self.categorical
            and (reason := self._unusable_text(column))
        ):
            return reason
        given = categories.labels(*categories.spellings(sheet, column, MISSING_MARK))
        # The blanks of a tick box are answers, so --missing does not apply to them.
        found = given
        if (self.missing_is_level or len(given.levels) == 1) and (given.of_row < 0).any():
            found = categories.labels(*categories.spellings(sheet, column, BLANK, BLANK_LEVEL))
        if len(found.levels) < 2 or not given.levels:
            return "only one value" if given.levels else "no numbers or text"
        self.result.merged_spellings += [
            f"{quoted(odd)} for {quoted(usual)} in {quoted(name)}" for odd, usual in found.merged
        ]
        named = set(given.levels)
        rank = {categories.level_key(level): place for place, level in enumerate(order)}
        levels = sorted(
            found.levels, key=lambda level: (level not in named, rank.get(categories.level_key(level), 0))
        )
        if column in self.references:
            wanted = self.references[column]
            if (place := categories.find_level(wanted or BLANK_LEVEL, levels)) is None:
                raise UsageError(
                    f"{quoted(name)} has no level {quoted(wanted)} (--reference). {suggest(wanted, levels)}"
                )
            reference = levels[place]
        elif order:
            reference = levels[0]
        elif len(given.levels) == 1:
            reference = next(level for level in levels if level not in given.levels)
        elif len(given.levels) == 2 and (yes := categories.affirmative(given.levels)) is not None:
            reference = given.levels[1 - yes]
        else:
            # A rare reference would make every contrast noisy.
            reference = given.levels[int(given.counts.argmax())]
        return Variable(name, (reference, *(level for level in levels if level != reference)))

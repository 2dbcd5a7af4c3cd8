"""Deciding what each column is: numeric, categorical, or not a predictor."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench.arrays import BoolArray, FloatArray
from workbench.errors import UsageError, suggest
from workbench.tables import categories, identifiers
from workbench.tables.coding import BLANK_LEVEL, Variable
from workbench.tables.numerals import POWERS
from workbench.tables.sheet import BLANK, HEADER_SEARCH, MISSING_MARK, Sheet
from workbench.tables.wording import counted, listed, quoted, words

MOST_LEVELS = 100
"""Text with more distinct values is left out unless it is declared categorical."""
FEW_VALUES = 12
CODE = re.compile(r"\S*[^\W\d]\S*|\d+(-\d+)+")
DATE_NAME = re.compile(r"(?i:(.*[\W_])?(?<!to.)(date|datum|fecha)([\W_].*)?)|.*日期")
TELLING_NAME = re.compile(f"{identifiers.FRAGMENTS}|date|datum|fecha|日期")
DAY_NUMBERS = ((20_000, 60_000), (19_000_101, 20_991_231))
"""Dates as numbers: the days since 1900 that spreadsheets count, and 20240131."""
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
DATE = re.compile(
    rf"(\d{{4}}[-/.年]{_DAY}[-/.月]{_DAY}日?|{_DAY}[-/.]{_DAY}[-/.](\d\d){{1,2}}"
    rf"|{_DAY}[- ]?{_MONTH}[- ,]*\d{{2,4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}}|\d{{4}} {_MONTH})([ T].*)?|\d\d?:\d\d(:[\d.]+)? ?[ap]m",
    re.IGNORECASE,
)
RATIO = r"^(1:([1-5]0|16|32)|\D*)$"
"""Dilutions such as 1:20 and 1:40 are not durations."""
DATES = "dates or times (--time orders the rows by one)"
BAND = r"^[<>≤≥]=?\s*\d+$|^\d+\s*([-–+]|(-|–|to)\s*\d+|(or|and|&) \w+)$"
"""Such as 3+, <5 and 10-19."""
SLIP = r"^[\d.,]*[Ool][\d.,Ool]*$|^\W+$"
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


def _are_measurements(values: FloatArray) -> bool:
    """Whether they are too many, or repeat too seldom, to be levels."""
    return len(np.unique(values)) > min(FEW_VALUES, max(len(values) / 2, 1))


def unit_and_text(sheet: Sheet, column: int) -> tuple[str, BoolArray]:
    """As ``unit_and_non_numeric``, for training rows: a doubtful number is text.

    50- and (5) are negative only among measurements that could not be bands, and 1:20 may be a dilution.
    """
    unit, text = unit_and_non_numeric(sheet, column)
    cells = sheet.cells[:, column]
    known = np.isfinite(cells.values)
    if unit == "s" and cells.matching(RATIO).all():
        return "", text | known
    if unit == "s":
        _ask_about_minutes(sheet, column, ~text)
    if (negative := cells.values < 0).any():
        signed = np.zeros(len(sheet), dtype=bool)
        signed[negative] = cells[negative].matching(r"^(\d+|[\d.,]{3})[-–－]$|^\(\d\d?\)$")
        mixed = signed.any() and (np.abs(cells.values[~signed]) > -cells.values[signed].max()).any()
        if signed.any() and not (mixed and _are_measurements(cells.values[known])):
            return unit, text | signed
    return unit, text


def _ask_about_minutes(sheet: Sheet, column: int, durations: BoolArray) -> None:
    """59:30 is read in hours, but beside 1:01:20 or 59:30.5 it is more likely in minutes."""
    cells = sheet.cells[:, column]
    short, timed = cells.matching(r"^\d+:\d\d$"), durations & (cells.values > 0)
    if (timed & short).any() and (timed & ~short).any():
        own, other = (np.median(np.log(cells.values[timed & rows])) for rows in (short, ~short))
        if own - other > np.log(60) / 2:
            sheet.ask(
                f"{sheet.cell(int(short.argmax()), column)}, which could be in hours or in minutes. "
                "Write it as h:mm:ss"
            )


def meant_as_numbers(sheet: Sheet, column: int, unit: str, text: BoolArray) -> bool:
    """Whether a column of numbers and text may be numeric with mistyped cells, and not a factor."""
    values = sheet.cells.values[~text, column]
    values = values[~np.isnan(values)]
    at, counts = np.unique(sheet.cells.at[text, column], return_counts=True)
    odd, distinct = sheet.cells.words.gather(at), len(np.unique(values))
    # Phrases may have a number among them. A limit of detection, such as <0.1, is no phrase.
    phrases = counts[~odd.str.contains(r"^[<>≤≥]").to_numpy()]
    if not distinct or (phrases.sum() > len(values) and len(phrases) >= distinct):
        return False
    if odd.str.contains(r"^\d+\D+\d").all() and categories.are_answer_lists(sheet.text(column).unique()):
        return False
    if _are_measurements(values) or (distinct > 2 and (values % 1).any() and not unit):
        return True
    # A level recurs or is a band. A slip is neither, or looks like a number, or is a mere mark.
    slips = ((counts == 1) & ~odd.str.contains(BAND).to_numpy()) | odd.str.contains(SLIP).to_numpy()
    return bool(slips.any() and len(at) < distinct and not unit)


def not_a_number(sheet: Sheet, column: int, unit: str, non_numeric: BoolArray) -> str:
    others = f" (nor are {counted(int(non_numeric.sum()) - 1, 'more cell')})" if non_numeric.sum() > 1 else ""
    return (
        f"{sheet.cell(int(non_numeric.argmax()), column)}, which is not a "
        f"number{f' in {unit}' if unit else ''}{others}. Correct it, or give it as --na if it means missing"
    )


def numbers_of(sheet: Sheet, column: int) -> FloatArray:
    unit, non_numeric = unit_and_non_numeric(sheet, column)
    if non_numeric.any():
        raise UsageError(not_a_number(sheet, column, unit, non_numeric))
    return sheet.cells.values[:, column].copy()


@dataclass
class Classifier:
    """The options that name columns, by position."""

    sheet: Sheet
    categorical: Collection[int]
    numeric: Collection[int]
    kept: Mapping[int, str]
    """Those that must not be left out, with the option that names each."""
    references: Mapping[int, str]
    missing_is_level: bool
    grouped: bool
    """No subject could be on both sides of a split."""
    people: FloatArray | None = None
    """How many each row stands for."""
    result: ColumnTypes = field(default_factory=ColumnTypes)

    def classify(self, columns: Sequence[int], lowest: FloatArray, highest: FloatArray) -> ColumnTypes:
        sheet = self.sheet
        numbering = identifiers.could_number(sheet.cells.values[:HEADER_SEARCH]).tolist()
        for column in columns:
            decision = self._decide(column, numbering[column], varies=lowest[column] < highest[column])
            if isinstance(decision, Variable):
                self.result.variables.append(decision)
            elif column in self.kept:
                raise UsageError(
                    f"{sheet.source}: {self.kept[column]} names {quoted(sheet.names[column])}, "
                    f"which has {decision}"
                )
            else:
                self.result.left_out[decision].append(sheet.names[column])
        return self.result

    def _decide(self, column: int, numbering: bool, *, varies: bool) -> Variable | str:
        """The variable, or the reason for leaving the column out."""
        sheet, name, about = self.sheet, self.sheet.names[column], self.sheet.columns[column]
        if column not in self.numeric and (column in self.categorical or about.categorical):
            return self._as_category(column)
        if about.dates:
            if (wrong := np.isfinite(sheet.cells.values[:, column])).any():
                sheet.ask(
                    f"{sheet.cell(int(wrong.argmax()), column)}, which is out of range for a date. "
                    "Correct it, give it as --na if it means missing, or give the column as --drop"
                )
            return DATES
        unit, text = unit_and_text(sheet, column) if about.worded else ("", None)
        if text is not None and text.any():
            if column in self.numeric:
                sheet.ask(not_a_number(sheet, column, unit, text))
            elif meant_as_numbers(sheet, column, unit, text) and not (
                identifiers.is_named(name) or identifiers.SUBJECT.fullmatch(words(name))
            ):
                remedy = "If the column holds categories give it as --categorical, or else as --drop"
                sheet.ask(f"{not_a_number(sheet, column, unit, text)}. {remedy}")
            else:
                return self._as_category(column)
        elif column not in self.numeric:
            # A tick box may hold a number or nothing.
            if not varies and sheet.absent(column).any():
                return self._as_category(column)
            if column not in self.kept and (reason := self._unusable_numbers(column, numbering)):
                return reason
            if about.labels:
                self._ask_about_labels(column)
        return Variable(name, unit=unit, decimal_comma=about.decimal_comma, na=about.na)

    def _ask_about_labels(self, column: int) -> None:
        """A scale is labelled at its ends. Labels on most values, but not on an end, suggest a factor."""
        values = self.sheet.cells.values[:, column]
        distinct = np.unique(values[~np.isnan(values)])
        labelled = np.array([f"{value:.15g}" in self.sheet.columns[column].labels for value in distinct])
        if 2 * labelled.sum() > len(labelled) and not labelled[[0, -1]].all():
            self.sheet.ask(
                f"{self.sheet.cell(int((values == distinct[~labelled][0]).argmax()), column)}, which has no "
                "label, unlike most of its values. Give the column as --categorical or as --numeric"
            )

    def _unusable_numbers(self, column: int, numbering: bool) -> str | None:
        sheet, name = self.sheet, self.sheet.names[column]
        if not (numbering or sheet.columns[column].unnamed or TELLING_NAME.search(name.lower())):
            return None
        known = sheet.cells.values[:, column]
        if ((known := known[~np.isnan(known)]) % 1).any():
            return identifiers.ROW_NUMBER if name == "rownames" else None
        if DATE_NAME.fullmatch(name) and any(
            low <= known.min() <= known.max() <= up for low, up in DAY_NUMBERS
        ):
            return DATES
        return identifiers.reason(sheet, column, known, grouped=self.grouped)

    def _unusable_text(self, column: int) -> str | None:
        sheet = self.sheet
        texts, index = categories.spellings(sheet, column, MISSING_MARK)
        if len(texts) < 2:
            return None
        known = index[index >= 0].astype(np.float64)
        sample = [texts[int(place)] for place in np.unique(known[:20])]
        if 2 * sum(bool(DATE.fullmatch(text)) for text in sample) > len(sample):
            return DATES
        if reason := identifiers.reason(sheet, column, known, grouped=self.grouped, is_text=True):
            return reason
        if self.people is not None and len(texts) <= min(FEW_VALUES, self.people.sum() / 2):
            return None
        if len(texts) == len(sheet):
            return identifiers.IDENTIFIER if all(map(CODE.fullmatch, sample)) else ALL_DIFFERENT
        if len(texts) > min(MOST_LEVELS, max(len(known) / 2, 2)):
            return "text with too many different values (--categorical uses it, and --groups splits by it)"
        return None

    def _as_category(self, column: int) -> Variable | str:
        sheet, name = self.sheet, self.sheet.names[column]
        order, labels = sheet.columns[column].order, sheet.columns[column].labels
        declared = column in self.kept or column in self.categorical
        if not declared and (reason := self._unusable_text(column)):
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
            if (place := categories.find_level(wanted or BLANK_LEVEL, levels, labels)) is None:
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
            sizes = np.bincount(given.of_row + 1, self.people)[1:]
            reference = given.levels[int(sizes.argmax())]
        coded = tuple(pair for pair in labels.items() if pair[1] in levels)
        return Variable(name, (reference, *(level for level in levels if level != reference)), labels=coded)

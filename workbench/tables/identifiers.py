"""Columns that name rows or subjects. Leaving one out needs a name that says so; a likeness is a question."""

import re

import numpy as np

from workbench.arrays import BoolArray, FloatArray
from workbench.tables.outer import FEWEST_UNITS
from workbench.tables.sheet import Sheet
from workbench.tables.wording import quoted, words

IDENTIFIER = "an identifier (--numeric or --categorical uses it)"
ROW_NUMBER = "the row number (--numeric uses it)"
REPEATED = "an identifier that repeats; give it as --groups to keep its rows together"
FEW_VALUES, SHORTEST_COUNT, BEYOND_CHANCE = 12, 10, 1e-6

_SUBJECT = (
    "subj|subject|pat|patient|participant|respondent|person|individual|child|student|customer|user|"
    "animal|mouse|rat|chick|dog|pig|cow|horse|bird|tree|plant"
)
_ROW = "row|obs|observation|index|case|record|sample|specimen|run|seq"
FRAGMENTS = f"{_SUBJECT}|{_ROW}|id|no|nr|mrn|#|号|號"
"""For speed: the name of any identifier or subject holds one of these."""
# These patterns are for the ``words`` of a name.
NAME = re.compile(
    rf"(?!year id)(.* )?(id|identifier|uuid)|id .*|({_SUBJECT}|{_ROW}) ?(id|no|nr|num|number)|nr|mrn|"
    r".*(编号|序号|編號|序號|学号|工号|住院号|病历号|[\u4e00-\u9fff]id)"
)
SHORT_NAME = re.compile(r"(p|pt|s|u|hh|fam|study|usubj)id")
"""These may be something else if they repeat: PID is also party identification."""
SUBJECT = re.compile(_SUBJECT)
ROW = re.compile(f"{_ROW}|x|plot|pair|site|unit|item|trial|study|order|.*(id|no|num|number|seqn?|code)|id.*|")
"""These are identifiers only if their values say so too."""
SCALE = re.compile(
    r".*(\bage|time|year|yr|month|week|day|date|hour|period|wave|season|dose|depth|count|score|rank)s?\b.*|"
    r"t|row|col|column|x|y|dist|distance|round|(n|num|number of) .+|n\d+"
)
"""Quantities that a table often runs through in order."""


def is_named(name: str) -> bool:
    return name.casefold() in ("#", "no.", "rownames") or NAME.fullmatch(words(name)) is not None


def could_number(top: FloatArray) -> BoolArray:
    """For speed: the columns whose first values are whole, and all different or else in order."""
    steps = np.diff(top, axis=0)
    ties = (np.diff(np.sort(top, axis=0), axis=0) == 0).any(axis=0)
    return np.asarray(~(top % 1 > 0).any(axis=0) & (~ties | (steps >= 0).all(axis=0)))


def reason(
    sheet: Sheet, column: int, codes: FloatArray, *, grouped: bool, is_text: bool = False
) -> str | None:
    """Why the column is no predictor, if so. ``codes`` are its whole numbers, or else number its texts.

    ``grouped`` says that no subject could be on both sides of a split.
    """
    unnamed = sheet.columns[column].unnamed
    name = "" if unnamed else words(sheet.names[column])
    named, short = is_named(sheet.names[column]) or (unnamed and not column), SHORT_NAME.fullmatch(name)
    subject = short or SUBJECT.fullmatch(name)
    distinct, counts = np.unique(codes, return_counts=True)
    if len(distinct) <= 2 or (not named and not subject and (is_text or distinct[0] < 0)):
        return None
    where = f"{sheet.source}: column {quoted(sheet.names[column])}"
    if len(distinct) == len(codes):
        counts_rows = not is_text and (np.diff(codes) >= 1).all() and codes[-1] <= sheet.lines[-1]
        numbered = not is_text and ((counts_rows and len(codes) >= SHORTEST_COUNT) or _never_ties(distinct))
        if named or short or (subject and is_text) or (numbered and (subject or ROW.fullmatch(name))):
            return ROW_NUMBER if counts_rows or (unnamed and not is_text) else IDENTIFIER
        is_year = 1500 < distinct[0] < distinct[-1] < 2200
        if not subject and (not numbered or is_year or SCALE.fullmatch(name)):
            return None
        sheet.ask(
            f"{where} has another whole number in every row, like an identifier. "
            "Give it as --drop if it is one, or as --numeric if it is a quantity"
        )
        return IDENTIFIER
    in_runs = np.count_nonzero(np.diff(codes)) < len(distinct)
    balanced = 2 * np.bincount(counts)[2:].max() > len(distinct)
    if subject:
        has_digits = sheet.text(column).str.contains(r"\d").any()
        is_subject = len(distinct) > FEW_VALUES or (has_digits and (in_runs or balanced))
    else:
        from_one = distinct[0] == 1 and distinct[-1] == len(distinct) > FEW_VALUES
        is_subject = from_one and in_runs and balanced and not SCALE.fullmatch(name)
    if len(distinct) < FEWEST_UNITS or not (named or is_subject):
        return REPEATED if named else None
    if grouped:
        return REPEATED if named or subject else None
    sheet.ask(
        f"{where} looks like an identifier of {len(distinct):,} subjects, whose rows would fall on both "
        f"sides of a split. Give it as --groups. If it is not, give it as --drop, --categorical or --numeric"
    )
    return REPEATED


def _never_ties(distinct: FloatArray) -> bool:
    """Whether so many measurements, in so small a range, would surely have had a tie."""
    taken = np.arange(len(distinct)) / (distinct[-1] - distinct[0] + 1)
    return bool(np.log1p(-taken).sum() < np.log(BEYOND_CHANCE))

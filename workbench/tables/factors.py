"""A factor's rows, read by the levels of the training rows."""

import re
from collections.abc import Sequence

import numpy as np

from workbench.arrays import BoolArray, FloatArray
from workbench.tables import categories
from workbench.tables.coding import BLANK_LEVEL, Variable
from workbench.tables.numerals import MISSING_TEXT
from workbench.tables.sheet import BLANK, Sheet
from workbench.tables.wording import listed, quoted


def levels_of(
    sheet: Sheet, column: int, variable: Variable, unseen: list[str]
) -> tuple[FloatArray, BoolArray]:
    """Each row's level, or NaN if it has none; and the rows where it is missing. Adds to ``unseen``."""
    levels, labels = variable.levels or (), sheet.columns[column].labels
    # pandas and R each write the other's NA as a blank.
    for_missing = next((place for place, level in enumerate(levels) if _is_missing(level)), None)
    texts, index = categories.spellings(sheet, column, BLANK, BLANK_LEVEL)
    if not labels and not any(code in levels for code, _ in variable.labels):
        texts = [dict(variable.labels).get(text, text) for text in texts]
    found = categories.matched(texts, levels, labels)
    doubtful = []
    for number, text in enumerate(texts):
        if found[number] is not None:
            continue
        if not _is_missing(text):
            unseen.append(f"{quoted(text)} in {quoted(variable.name)} is filled like a missing cell")
            is_unlabelled = labels and text not in labels.values()
            doubtful += [number] if not is_unlabelled and _may_be_a_level(text, levels) else []
        elif for_missing is not None:
            found[number] = for_missing
            unseen.append(
                f"{quoted(text)} in {quoted(variable.name)} counts as {quoted(levels[for_missing])}"
            )
    if doubtful:
        sheet.ask(
            f"{sheet.cell(int(np.isin(index, doubtful).argmax()), column)}, but the training rows have "
            f"{listed(levels)}. Write it as they do, or give it as --na if it is none of them"
        )
    of_text = np.array(found, dtype=float)
    return of_text[index], (np.isnan(of_text) & np.array(list(map(_is_missing, texts))))[index]


def _is_missing(text: str) -> bool:
    return text == BLANK_LEVEL or re.match(MISSING_TEXT, text) is not None


def _may_be_a_level(text: str, levels: Sequence[str]) -> bool:
    """Whether it may be a level in another coding: a code for a word, a word for a code, an initial."""

    def kind(text: str) -> object:
        return categories.number_key(text) is not None or text.casefold() in ("true", "false")

    def is_like(level: str) -> bool:
        short, long = sorted((level.casefold(), text.casefold()), key=len)
        is_initial = long.isalpha() and short == long[0]
        return short == long or is_initial or (number is not None and number == categories.number_key(level))

    number = categories.number_key(text)
    named = [level for level in levels if not _is_missing(level)]
    return kind(text) not in map(kind, named) or any(map(is_like, named))

"""Columns of labels, where one answer may be spelt in several ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.errors import UsageError
from workbench.tables.coding import BLANK_LEVEL
from workbench.tables.sheet import MISSING_MARK, Sheet
from workbench.tables.wording import listed

YES = frozenset(
    "yes y true t + with positive pos case event dead died ja oui sí si sim да "  # noqa: SIM905
    "是 有 阳性 陽性 死亡 患病 はい".split()
)
NO = frozenset(
    "no n false f - not without negative neg control normal healthy benign alive none nein non não нет "  # noqa: SIM905
    "否 无 無 阴性 陰性 正常 对照 健康 存活 いいえ".split()
)
SHORT_ANSWERS = (YES | NO | {"m", "x"}) - {"t"}
"""These are words, not codes, however short."""
MOST_ANSWERS = 20
TRUTH = dict.fromkeys(("1", "yes", "y", "true", "t"), True) | dict.fromkeys(
    ("0", "no", "n", "false", "f"), False
)


class Labels(NamedTuple):
    levels: list[str]
    """In alphabetical order, each under its most frequent spelling."""
    of_row: IntArray
    """Each row's level, or -1 where it has none."""
    merged: list[tuple[str, str]]
    """Pairs of a variant spelling and the level that it was merged into."""

    @property
    def counts(self) -> IntArray:
        return np.bincount(self.of_row[self.of_row >= 0], minlength=len(self.levels))


@lru_cache(maxsize=4096)
def tidy(text: str) -> str:
    """Without differences of character width, spacing, or a final point."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text)
    return text.rstrip(".。") or text


@lru_cache(maxsize=4096)
def level_key(text: str) -> str:
    """The same for the words "North" and "north.". Codes keep their case: A/A is not A/a, nor AaBb AABB."""
    text = tidy(text)
    folded = text.casefold()
    is_word = any(len(set(word)) > 2 for word in re.findall(r"[^\W\d_]+", folded))
    cased = re.search(r"[a-z][A-Z]|[A-Z]{2}[a-z]", text)
    return folded if (is_word and not cased) or folded in SHORT_ANSWERS else text


def number_key(text: str) -> Decimal | None:
    """The same for 1, 01 and 1.00. None for text that is no number."""
    return Decimal(tidy(text)) if re.fullmatch(r"[-+]?\d*\.?\d+", tidy(text)) else None


def matched(texts: Sequence[str], levels: Sequence[str], labels: Mapping[str, str]) -> list[int | None]:
    """Each text's place among the levels: by its spelling, its number, or as yes or no.

    If none of the ``labels`` is a level, a label stands for its code.
    """
    if labels and not {*map(level_key, labels.values())} & {*map(level_key, levels)}:
        code_of = {label: code for code, label in labels.items()}
        texts = [code_of.get(text, text) for text in texts]
    keys: list[Callable[[str], object]] = [level_key, number_key]
    if {TRUTH.get(level_key(level)) for level in levels if level not in (BLANK_LEVEL, "NA")} == {True, False}:
        keys.append(lambda text: TRUTH.get(tidy(text).casefold()))
    found: list[int | None] = [None] * len(texts)
    for key in keys:
        counts = Counter(map(key, levels))
        place = {key(level): at for at, level in enumerate(levels) if counts[key(level)] == 1}
        place.pop(None, None)
        found = [place.get(key(text)) if at is None else at for text, at in zip(texts, found, strict=True)]
    return found


def find_level(text: str, levels: Sequence[str], labels: Mapping[str, str]) -> int | None:
    """The level that a name on the command line means. Case matters only if levels differ in it."""
    found = [place for place, level in enumerate(levels) if tidy(level).casefold() == tidy(text).casefold()]
    return found[0] if len(found) == 1 else matched([labels.get(text, text)], levels, labels)[0]


def classes(sheet: Sheet, column: int) -> tuple[list[str], IntArray]:
    """The distinct values of an outcome or a status, and each row's place among them, or -1."""
    if sheet.columns[column].labels or sheet.non_numeric(column).any():
        found = labels(*spellings(sheet, column, MISSING_MARK))
        return found.levels, found.of_row
    numbers = sheet.cells.values[:, column]
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return [f"{value:z.15g}" for value in distinct], np.where(
        np.isnan(numbers), -1, distinct.searchsorted(numbers)
    )


def is_event(sheet: Sheet, column: int, levels: Sequence[str], event: int) -> FloatArray:
    """1 or 0 for each row, by the classes of the training rows. NaN where a row has none."""
    texts, index = classes(sheet, column)
    found = matched(texts, levels, sheet.columns[column].labels)
    unknown = np.array([*(place is None for place in found), False])[index]
    if (unknown := unknown & ~sheet.absent(column)).any():
        raise UsageError(f"{sheet.cell(int(unknown.argmax()), column)}, but its classes are {listed(levels)}")
    codes: FloatArray = np.array([*(np.nan if place is None else place == event for place in found), np.nan])
    return codes[index]


def spellings(sheet: Sheet, column: int, absent: int, name: str | None = None) -> tuple[list[str], IntArray]:
    """A column's distinct texts or value labels, and each row's place among them.

    Cells of the grade ``absent`` or above have the place -1, or else the text ``name``.
    """
    cells, present = sheet.cells[:, column], ~sheet.absent(column, absent)
    index = np.full(len(present), -1)
    if np.isnan(cells.values).all():
        distinct, index[present] = np.unique(cells.at[present], return_inverse=True)
        texts = cells.words_at(distinct)
    else:
        text = cells[present].text()
        texts, index[present] = text.unique().sort().to_list(), text.rank("dense").to_numpy() - 1
    texts = [sheet.columns[column].labels.get(text, text) for text in texts]
    if name is None or present.all():
        return texts, index
    return [*texts, name], np.where(present, index, len(texts))


def labels(texts: list[str], index: IntArray) -> Labels:
    counts = Counter(dict(zip(texts, np.bincount(index[index >= 0], minlength=len(texts)), strict=True)))
    keys = {text: level_key(text) for text in texts}
    usual: dict[str, str] = {}
    for text in sorted(texts, key=lambda text: (-counts[text], text)):
        usual.setdefault(keys[text], text)
    ordered = sorted(usual, key=lambda key: (key.casefold() if len(key) > 2 else key, key))
    number = {key: place for place, key in enumerate(ordered)}
    renumbered = np.array([*(number[keys[text]] for text in texts), -1])
    merged = [(text, usual[keys[text]]) for text in sorted(texts) if text != usual[keys[text]]]
    return Labels([unicodedata.normalize("NFC", usual[key]) for key in number], renumbered[index], merged)


def affirmative(levels: Sequence[str]) -> int | None:
    """Which of two levels means "yes", where the words say so."""
    words = [tidy(level).casefold() for level in levels]
    start, end = (_shared_start(words[0][::step], words[1][::step]) for step in (1, -1))
    differences = [word[start : len(word) - end].strip() for word in words]
    for pair in (words, differences, [re.split(r"[\s_-]", word)[0] for word in words]):
        votes = [(word in YES) - (word in NO) for word in pair]
        # Single letters count only as a yes/no pair: F may also mean "female".
        letters = all(re.fullmatch("[a-z]?", word) for word in pair)
        if votes[0] != votes[1] and not (letters and (votes[0] + votes[1] or pair is not words)):
            return int(votes[1] > votes[0])
    # In any language, the negation is the word with something added: "kein Krebs", "cancer-free".
    short, long = sorted(words, key=len)
    is_word = re.search(r"[a-z]{3}|[^\W\da-z_]", short)
    if is_word and re.fullmatch(
        rf"\D+{re.escape(short)}|{re.escape(short)}([\s_-]\D{{3,}}|[^\x00-\u2fff]+)", long
    ):
        return words.index(short)
    return None


def _shared_start(first: str, second: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, first, second))))


def are_answer_lists(texts: Iterable[str]) -> bool:
    """Whether cells such as 1, "1,2" and "2,3" list the answers to a question that allows several."""
    lists = [re.split(r"\s*[,;|&+ ]\s*", text) for text in texts if re.search(r"\d", text)]
    answers = {answer for found in lists for answer in found}
    later = {answer for found in lists for answer in found[1:]}
    return (
        all(re.fullmatch(r"[1-9]\d?", answer) and int(answer) <= MOST_ANSWERS for answer in answers)
        and all(len(set(found)) == len(found) for found in lists)
        and not later <= {"5"}
    )

"""Columns of labels, where one answer may be spelt in several ways."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from workbench.contracts.arrays import IntArray
from workbench.tables.cells import Sheet
from workbench.tables.numerals import Numerals

YES = frozenset(
    "yes y true t + positive pos case event dead died ja oui sí si sim да "  # noqa: SIM905
    "是 有 阳性 陽性 死亡 患病 はい".split()
)
NO = frozenset(
    "no n false f - negative neg control normal healthy benign alive none nein non não нет "  # noqa: SIM905
    "否 无 無 阴性 陰性 正常 对照 健康 存活 いいえ".split()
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
def level_key(text: str) -> str:
    """The same for "North", "north" and "north.". Short codes keep their case: AA is not Aa."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text)
    text = text.rstrip(".。") or text
    return text.casefold() if len(text) > 2 or text.casefold() in ("no", "ja", "y", "n", "m", "f") else text


def spellings(sheet: Sheet, numerals: Numerals, column: int) -> tuple[list[str], IntArray]:
    """A column's distinct texts, and each row's place among them (-1 where it is missing)."""
    codes = numerals.codes(column)
    present = ~numerals.absent_as_text[codes]
    index = np.full(len(codes), -1)
    if (codes >= 0).all():
        distinct, index[present] = np.unique(codes[present], return_inverse=True)
        return [numerals.words[code] for code in distinct], index
    text = sheet.text(column).filter(present)
    index[present] = text.rank("dense").to_numpy() - 1
    return text.unique().sort().to_list(), index


def labels(texts: list[str], index: IntArray) -> Labels:
    counts = Counter(dict(zip(texts, np.bincount(index[index >= 0], minlength=len(texts)), strict=True)))
    keys = {text: level_key(text) for text in texts}
    usual: dict[str, str] = {}
    for text in sorted(texts, key=lambda text: (-counts[text], text)):
        usual.setdefault(keys[text], text)
    number = {key: place for place, key in enumerate(sorted(usual))}
    renumbered = np.array([*(number[keys[text]] for text in texts), -1])
    merged = [(text, usual[keys[text]]) for text in texts if text != usual[keys[text]]]
    return Labels([unicodedata.normalize("NFC", usual[key]) for key in number], renumbered[index], merged)


def affirmative(levels: list[str]) -> int | None:
    """Which of two levels means "yes", where the words say so."""
    words = [level_key(level).casefold() for level in levels]
    # Single letters count only as a yes/no pair: F may also mean "female".
    if max(map(len, words)) == 1 and "".join(words).isascii() and not (YES & {*words} and NO & {*words}):
        return None
    votes = [(word in YES) - (word in NO) for word in words]
    return None if votes[0] == votes[1] else int(votes[1] > votes[0])

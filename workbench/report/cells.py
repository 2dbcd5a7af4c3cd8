"""A table's cells, and the padding that lines up their decimal points."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Mark = Literal["", "best", "tied", "muted", "good", "bad", "open", "code"]
NUMBER = re.compile(r"[−<]?[\d,]+(\.\d+)?")


class TableCell(NamedTuple):
    text: str
    error: str = ""
    """Shown after the text, in brackets."""
    mark: Mark = ""
    flag: str = ""
    """A footnote sign."""
    hint: str = ""
    """A tooltip."""
    colour: str = ""
    """For a method's name: the colour of a dot in front of it."""
    repeated: bool = False
    """A label that is the same as the one above, and so need not be printed."""
    method: str = ""
    """A reader who hides this method hides the cell's row, or its column if it is a heading."""

    def __str__(self) -> str:
        return self.text + self.flag + (f" ({self.error})" if self.error else "")


class Padding(NamedTuple):
    """Text whose width a cell lacks on its right, in the size of its value and in that of its error."""

    value: str = ""
    error: str = ""


def paddings(rows: Sequence[Sequence[TableCell]], align: str) -> list[list[Padding]]:
    """For each cell. Only numbers in columns that are aligned right get any."""
    columns = [
        _paddings([row[j] for row in rows]) if side == "r" else [Padding()] * len(rows)
        for j, side in enumerate(align)
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def _paddings(cells: Sequence[TableCell]) -> list[Padding]:
    numbers = [NUMBER.fullmatch(cell.text) for cell in cells]
    decimals = max((number[1] or "" for number in numbers if number), key=len, default="")
    error = max((cell.error for cell in cells), key=len, default="")
    return [
        Padding(
            _lacking(number[1] or "", decimals),
            _lacking(cell.error, error) + " ()" * (bool(error) and not cell.error),
        )
        if number
        else Padding()
        for cell, number in zip(cells, numbers, strict=True)
    ]


def _lacking(own: str, longest: str) -> str:
    point = "." if "." in longest and "." not in own else ""
    return point + "0" * (len(longest) - len(own) - len(point))

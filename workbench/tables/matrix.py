"""A square matrix of numbers, as R, pandas, NumPy or a spreadsheet saves one."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from workbench.arrays import FloatArray
from workbench.errors import UsageError
from workbench.tables import numerals
from workbench.tables.io import sources
from workbench.tables.options import TableOptions
from workbench.tables.sheet import Column, Sheet
from workbench.tables.wording import counted


def read_matrix(path: str | PathLike[str]) -> tuple[FloatArray, tuple[str, ...] | None]:
    """Read a square matrix, and its names if it has any above or beside it. An empty cell is NaN.

    Args:
        path: a file of any format that ``wb.read_table`` takes.

    Example:
        >>> np.savetxt("square.txt", np.eye(2))
        >>> values, names = wb.read_matrix("square.txt")
    """
    sheet = sources.read_file(Path(path), TableOptions(), (), (), True)
    if len(sheet) and sheet.cells.at.size:
        sheet = sheet.take(sheet.cells.filled().any(axis=1) & ~sheet.cells[:, 0].matching("^#"))
    if not len(sheet) or not sheet.cells.at.size:
        raise UsageError(f"{sheet.source} is empty")
    sheet = replace(sheet, cells=sheet.cells[:, sheet.cells.filled().any(axis=0)])
    header, width = sheet.names, sheet.cells.at.shape[1]
    if not header and _has_header(sheet):
        header, sheet = list(filter(None, sheet.row(0))), sheet.take(slice(1, None))
    p = len(sheet)
    if width not in (p, p + 1) or p < 2:
        raise UsageError(
            f"{sheet.source} is not square: it has {counted(p, 'row')} of {counted(width, 'cell')}"
        )
    above, beside = header[-p:], sheet.cells[:, 0].text().to_list() if width > p else []
    if above != beside and sorted(above) == sorted(beside):
        raise UsageError(f"{sheet.source} has its rows in another order than its columns")
    names = above if len(above) == p else beside
    shown = names or [str(number + 1) for number in range(p)]
    sheet = replace(sheet, cells=sheet.cells[:, -p:], names=shown, columns=[Column()] * p)
    sheet = numerals.parse(sheet, TableOptions(decimal="comma" if _has_commas(sheet) else "point"), ())
    for row, column in np.argwhere(sheet.non_numeric(slice(None))):
        raise UsageError(f"{sheet.cell(int(row), int(column))}, which is not a number")
    are_names = len(set(names) - {""}) == p and not all(name.isdecimal() for name in names)
    return sheet.cells.values, tuple(names) if are_names else None


def _has_header(sheet: Sheet) -> bool:
    height, width = sheet.cells.at.shape
    if height != width:
        return bool(height == width + 1)
    # R writes nothing above the row names, not even a separator.
    is_short = width > 2 and sheet.cells[0].filled().sum() == width - 1
    return bool(is_short or not sheet.cells[0, :1].matching(r"^[-+]?[.,]?\d[-+\d.,eE]*$")[0])


def _has_commas(sheet: Sheet) -> bool:
    worded = sheet.cells.at[np.isnan(sheet.cells.values)]
    return bool(sheet.cells.words.gather(worded).str.contains(r"^-?\d*,\d").any())

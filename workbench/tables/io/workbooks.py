"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Collection
from datetime import timedelta
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import python_calamine as calamine

from workbench.errors import UsageError, suggest
from workbench.inputs import limits
from workbench.inputs.checks import LARGEST
from workbench.tables.cells import Cells
from workbench.tables.sheet import HEADER_SEARCH, Sheet, name_key
from workbench.tables.wording import listed, quoted


def read(
    name: str, file: BinaryIO, sheet: str | int | None, wanted: Collection[str], *, first: bool
) -> Sheet:
    """The given sheet, or else the only one that has a wanted column.

    ``sheet`` applies to the ``first`` file. In later files it only chooses between several candidates.
    """
    try:
        can_merge = True
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                limits.check_bytes(f"{name}, unpacked,", sum(part.file_size for part in archive.infolist()))
                # calamine does not read the merged ranges of OpenDocument files.
                can_merge = "content.xml" not in archive.namelist()
        file.seek(0)
        book = calamine.load_workbook(file)
        candidates = [_named(name, book, sheet)] if first and sheet is not None else _candidates(book, wanted)
        chosen, *others = [title for title in candidates if title == sheet] or candidates
        if others:
            remedy = "Give --sheet" if first else "Save the right one as a file of its own"
            raise UsageError(f"{name} has several sheets that could be meant: {listed(candidates)}. {remedy}")
        loaded = book.get_sheet_by_name(chosen, load_merged_cells=can_merge)
        limits.check_shape(name, loaded.total_height, loaded.total_width)
        cells = _cells(loaded.to_python(skip_empty_area=False))
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"{name} is damaged, has a password, or is not a workbook ({cause})") from None
    height, width = cells.at.shape
    for (top, left), (bottom, right) in loaded.merged_cell_ranges if can_merge else ():
        # Merged cells that are alone in their row are a title or a footnote.
        if top < height and left < width and (left == right or cells[top].filled().sum() > 1):
            for array in (cells.at, cells.values):
                array[top : bottom + 1, left : right + 1] = array[top, left]
    notes = (f"Read sheet {quoted(chosen)} of {name} (--sheet).",) if len(book.sheet_names) > 1 else ()
    return Sheet(name, cells[:, (loaded.start or (0, 0))[1] :], np.arange(1, height + 1), "row", notes=notes)


def _cells(rows: list[list[Any]]) -> Cells:
    flat = [cell for row in rows for cell in row]
    stored = np.array(
        [cell if type(cell) in (float, int) and abs(cell) <= LARGEST else np.nan for cell in flat]
    )
    (others,) = np.isnan(stored).nonzero()
    found = Cells.of(pl.Series([_text(flat[place]) for place in others], dtype=pl.String))
    at, values = np.zeros(len(flat), dtype=np.uint32), stored.astype(float)
    at[others], values[others] = found.at, found.values
    shape = (len(rows), len(rows[0]) if rows else 0)
    return Cells(found.words, at.reshape(shape), values.reshape(shape))


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds():f} s"
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _named(name: str, book: calamine.CalamineWorkbook, sheet: str | int) -> str:
    sheets = book.sheet_names
    by_key = {str(number): title for number, title in enumerate(sheets, 1)}
    by_key |= {name_key(title): title for title in sheets}
    if (title := by_key.get(name_key(str(sheet)))) is None:
        raise UsageError(f"{name} has no sheet {sheet!r}. {suggest(str(sheet), sheets)}")
    return title


def _candidates(book: calamine.CalamineWorkbook, wanted: Collection[str]) -> list[str]:
    if len(book.sheet_names) == 1:
        return book.sheet_names
    keys = {name_key(column) for column in wanted}
    tables, matching = [], []
    for about in book.sheets_metadata:
        if (about.typ, about.visible) != (
            calamine.SheetTypeEnum.WorkSheet,
            calamine.SheetVisibleEnum.Visible,
        ):
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
        if sheet.height > 1 and sheet.width > 1:
            tables.append(about.name)
            if keys & {name_key(str(cell)) for row in sheet.to_python(nrows=HEADER_SEARCH) for cell in row}:
                matching.append(about.name)
    return matching or tables or book.sheet_names

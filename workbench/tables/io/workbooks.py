"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Collection

import fastexcel
import numpy as np
import polars as pl

from workbench.contracts.errors import UsageError, suggest
from workbench.tables import limits
from workbench.tables.cells import HEADER_SEARCH, Cells, CellStore, name_key
from workbench.tables.wording import listed, quoted


def read(
    name: str, content: bytes, sheet: str | int | None, wanted: Collection[str], *, first: bool
) -> Cells:
    """The given sheet, or else the only one that has a wanted column.

    ``sheet`` applies to the ``first`` file. In later files it only chooses between several candidates.
    """
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                limits.check_bytes(f"{name}, unpacked,", sum(part.file_size for part in archive.infolist()))
        book = fastexcel.read_excel(content)
        candidates = [_named(name, book, sheet)] if first and sheet is not None else _candidates(book, wanted)
        chosen, *others = [title for title in candidates if title == sheet] or candidates
        if others:
            remedy = "Give --sheet" if first else "Save the right one as a file of its own"
            raise UsageError(f"{name} has several sheets that could be meant: {listed(candidates)}. {remedy}")
        shown = book.load_sheet(chosen, header_row=None, skip_rows=0, dtypes="string")
        limits.check_shape(name, shown.height, shown.width)
        text = _flat(shown, pl.String())
        # As text, numbers are rounded to nine decimals.
        value = _flat(book.load_sheet(chosen, header_row=None, skip_rows=0, dtypes="float"), pl.Float64())
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"{name} is damaged, has a password, or is not a workbook ({cause})") from None
    rounded = text.cast(pl.Float64, strict=False)
    store, positions = CellStore.of(
        value.cast(pl.String).zip_with((rounded != value).fill_null(False), text),
        value.is_not_null().to_numpy(),
    )
    notes = (f"Read sheet {quoted(chosen)} of {name} (--sheet).",) if len(book.sheet_names) > 1 else ()
    at = positions.reshape(shown.width, shown.height).T
    return Cells(name, store, at, np.arange(1, len(at) + 1), "row", notes=notes)


def _flat(sheet: fastexcel.ExcelSheet, dtype: pl.DataType) -> pl.Series:
    return pl.concat([pl.Series(dtype=dtype), *sheet.to_polars().get_columns()])


def _named(name: str, book: fastexcel.ExcelReader, sheet: str | int) -> str:
    sheets = book.sheet_names
    by_key = {str(number): title for number, title in enumerate(sheets, 1)}
    by_key |= {name_key(title): title for title in sheets}
    if (title := by_key.get(name_key(str(sheet)))) is None:
        raise UsageError(f"{name} has no sheet {sheet!r}. {suggest(str(sheet), sheets)}")
    return title


def _candidates(book: fastexcel.ExcelReader, wanted: Collection[str]) -> list[str]:
    if len(book.sheet_names) == 1:
        return book.sheet_names
    keys = {name_key(column) for column in wanted}
    tables, matching = [], []
    for title in book.sheet_names:
        top = book.load_sheet(title, header_row=None, n_rows=HEADER_SEARCH, dtypes="string")
        if top.visible == "visible" and top.height > 1 and top.width > 1:
            tables.append(title)
            if keys & set(map(name_key, _flat(top, pl.String()).drop_nulls())):
                matching.append(title)
    return matching or tables or book.sheet_names

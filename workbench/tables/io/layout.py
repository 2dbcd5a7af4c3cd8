"""Finding the header and the data rows among titles and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.errors import UsageError
from workbench.tables.cells import Cells
from workbench.tables.numerals import NUMBER_LIKE
from workbench.tables.sheet import HEADER_SEARCH, SAMPLE_COLUMNS, Column, Sheet, name_key
from workbench.tables.wording import counted, listed, places

FEWEST_ROW_NUMBERS, MOST_REMARKS = 9, 20
NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
SENTENCE = re.compile(r"[\s:：*]|^\W")
PROSE = r"\p{L}{2}.*\s.*\p{L}{2}|[:：=]$"
COMMENT = r"^[!#%]"


def arrange(sheet: Sheet, header: int | None, wanted: Collection[str], *, transpose: bool) -> Sheet:
    """Rows of data under unique column names."""
    if not sheet.names:
        sheet = _cut_at_header(sheet, header, () if transpose else wanted)
    elif header is not None:
        raise UsageError(f"--header is for text files and workbooks, and {sheet.source} has names of its own")
    sheet = _named(_transposed(sheet) if transpose else sheet)
    if not len(sheet):
        raise UsageError(f"{sheet.source} has column names but no rows of data")
    return sheet


def _cut_at_header(sheet: Sheet, header: int | None, wanted: Collection[str]) -> Sheet:
    if not (used := np.asarray(sheet.cells.filled().any(axis=1))).all():
        sheet = sheet.take(used)
    if not len(sheet):
        raise UsageError(f"{sheet.source} is empty")
    if header is None:
        row = _end_of_comments(sheet)
        row += _header_row(sheet.take(slice(row, None)), wanted)
    elif header in sheet.lines:
        row = int(np.searchsorted(sheet.lines, header))
    else:
        raise UsageError(f"{sheet.source} has nothing on {sheet.unit} {header} (--header)")
    keys = {name_key(name) for name in wanted}
    if header is None and row and _has_headings(sheet.row(row - 1), sheet.row(row), keys):
        row, two_rows = row - 1, True
    else:
        two_rows = _names_continue(sheet.cells[row : row + 3, 1:])
    if row:
        sheet = sheet.noting(
            f"Took the column names from {sheet.place(row)} of {sheet.source}, "
            "and skipped what is above (--header)."
        )
    names = sheet.row(row)
    if two_rows:
        row += 1
        names = _joined(names, sheet.row(row), keys)
        sheet = sheet.noting(f"The column names go on in {sheet.place(row)}, under merged cells.")
    end = len(sheet)
    while sum(map(bool, names)) > 1 and end > row + 2 and _is_remark(sheet, end - 1, row):
        end -= 1
    if end < len(sheet):
        sheet = sheet.noting(f"Skipped the text below the table: {places(sheet.unit, sheet.lines[end:])}.")
    body = sheet.take(slice(row + 1, end))
    if sheet.widths is not None and len(body):
        names = _check_widths(body, names[: sheet.widths[row]])
    return replace(body, cells=body.cells[:, : len(names)], names=names, columns=[Column()] * len(names))


def _end_of_comments(sheet: Sheet) -> int:
    """Comments may span the table, as in GEO's files. They end with the last one that is a lone cell."""
    marked = int(sheet.cells[: 10 * HEADER_SEARCH, 0].matching(COMMENT).argmin())
    lone = np.flatnonzero(sheet.cells[:marked].filled().sum(axis=1) == 1)
    return int(lone[-1]) + 1 if len(lone) else 0


def _joined(upper: list[str], lower: list[str], keys: Collection[str]) -> list[str]:
    """Names from two rows. A heading goes before the names that it tells apart, up to the next heading."""
    counts, headings = Counter(lower), pl.Series(upper).replace("", None).forward_fill().fill_null("")
    return [
        above
        if name_key(above) in keys or not name
        else f"{heading} {name}".strip()
        if counts[name] > 1 or name_key(heading + name) in keys
        else name
        for above, heading, name in zip(upper, headings, lower, strict=True)
    ]


def _has_headings(upper: list[str], lower: list[str], keys: Collection[str]) -> bool:
    """Whether the row above the names tells apart those that repeat, or makes a wanted name of one."""
    names, joined = (list(filter(None, row)) for row in (lower, _joined(upper, lower, keys)))
    # A model may know the repeated names by their numbers.
    if any(f"{name_key(name)}(2)" in keys for name in names):
        return False
    is_wanted = any(name_key(name) in keys for name in set(joined) - {*lower, *upper})
    return is_wanted or (len(set(names)) < len(names) and len(set(joined)) == len(joined))


def _names_continue(rows: Cells) -> bool:
    """Whether the second row has words under merged cells of the first, and numbers beneath those."""
    if len(rows.at) < 3 or not rows.at.size:
        return False
    upper, lower = rows.at[:2]
    merged = ~rows[0].filled() | np.append(False, (upper[1:] == upper[:-1]) & (lower[1:] != lower[:-1]))
    numbers, named = rows.matching(NUMBER_LIKE), merged & (lower > 0)
    return bool(named.any() and numbers[2, named].all() and not numbers[1].any())


def _is_remark(sheet: Sheet, row: int, header: int) -> bool:
    """Whether the row is a note, and not an observation whose values are missing or mistyped."""
    (columns,) = sheet.cells[row].filled().nonzero()
    cells = sheet.cells[row, columns]
    prose = cells.matching(PROSE)
    numbers = (cells.matching(NUMBER_LIKE) & ~prose).any()
    # Under numbers or beside the table, no observation has text.
    beside = ~sheet.cells[header : header + 2, columns].filled().any(axis=0)
    astray = beside | sheet.cells[header + 1, columns].matching(NUMBER_LIKE)
    if len(columns) == 1 and not numbers:
        short = sheet.widths is not None and sheet.widths[row] == 1
        return bool(short or astray[0] or SENTENCE.search(sheet.row(row)[columns[0]]))
    # A note follows an empty row, or else fills little of its own and has prose where numbers belong.
    apart = (np.diff(sheet.lines[max(row - MOST_REMARKS, header + 1) : row + 1]) > 1).any()
    sparse = 2 * len(columns) <= sheet.cells[header].filled().sum()
    if numbers:
        return bool(apart and cells[:-1].matching("[:：=]$").any())
    if apart:
        return bool(prose.any() and (sparse or astray.any()))
    return bool(prose.any() and astray.any() and (sparse or cells.matching(".{20}|[:：=]$").all()))


def _header_row(sheet: Sheet, wanted: Collection[str]) -> int:
    """The first row that names a wanted column and spans the table, or else the first that spans it."""
    top = sheet.cells[:HEADER_SEARCH]
    filled, sample = top.filled().sum(axis=1), top[:, :SAMPLE_COLUMNS]
    numbers = (sample.matching(NUMBER_LIKE) & ~sample.matching(PROSE)).sum(axis=1)
    # Prose may have more lines than the table, so measure it by the rows with the most numbers.
    typical = 2 * numbers >= numbers.max()
    width = np.median(filled[typical])
    is_full = filled + ~top[:, 0].filled() >= width
    spanning = ((filled > width / 2) | is_full).nonzero()[0]
    keys = {name_key(name) for name in wanted}

    def has_wanted(row: int) -> bool:
        return bool(keys) and not keys.isdisjoint(map(name_key, sheet.row(row)))

    is_data = (numbers > 0) & (2 * numbers >= np.median(numbers[typical]))
    start = next((place for place, row in enumerate(spanning) if is_data[row] and is_full[row]), 0)
    above = spanning[:start]
    # Names may be numbers, such as wavelengths; but under a full row of words, numbers are data.
    candidates = above if is_full[above].any() else spanning[: start + 3]
    if named := [row for row in candidates if has_wanted(row)]:
        return int(max(named, key=lambda row: len(set(sheet.row(row)) - {""})))
    # This row is too short for a header, but choosing it gives the most useful error message.
    if named := [row for row in range(spanning[0]) if filled[row] > 1 and has_wanted(row)]:
        return named[-1]
    return int(next((row for row in spanning[: start + 1] if is_full[row]), spanning[0]))


def _has_row_names(body: Sheet) -> bool:
    """Whether the first column holds row names, above which R writes nothing."""
    numbers = body.cells.values[:, 0]
    if not body.cells[:, 0].text().is_unique().all() or (numbers % 1 > 0).any():
        return False
    # Decimal commas without quotation marks also make more cells than names.
    commas_are_separators = body.separator != "," or (body.cells.values[:HEADER_SEARCH] % 1 > 0).any()
    counts_rows = len(numbers) > FEWEST_ROW_NUMBERS and (np.diff(numbers) >= 1).all()
    return bool(commas_are_separators or counts_rows or np.isnan(numbers).all())


def _check_widths(body: Sheet, names: list[str]) -> list[str]:
    """Refuse a line that has more or fewer cells than there are column names."""
    assert body.widths is not None
    width = len(names)
    beyond = body.cells[:, width:].filled().any(axis=1)
    if width > 1 and (body.widths == width + 1).all() and beyond.any() and _has_row_names(body):
        return ["", *names]
    while not names[-1] and not body.cells[:, len(names) - 1].filled().any():
        names = names[:-1]
    usual = int(np.bincount(body.widths).argmax())
    # Extra cells are an error even if blank: the row may be shifted, with its last value missing.
    wrong = beyond | (body.widths < len(names)) | (body.widths > max(usual, width))
    if wrong.any():
        row = wrong.argmax()
        found = int(body.widths[row])
        cause = "A separator inside a cell needs quotation marks" if found > width else "A cell is missing"
        raise UsageError(
            f"{body.source}, line {body.lines[row]}: {counted(found, 'cell')} under "
            f"{counted(width, 'column name')}. {cause}"
            + (", or --header or --separator is needed" if wrong.mean() > 0.5 else "")
        )
    return names


def _transposed(sheet: Sheet) -> Sheet:
    if len(sheet.names) < 2:
        raise UsageError(f"{sheet.source} has only one column, so --transpose leaves no rows")
    cells = sheet.cells[:, 1:].transposed()
    labels = Cells.of(pl.Series(sheet.names[1:], dtype=pl.String))[:, None]
    names = [sheet.names[0], *sheet.text(0)]
    lines = np.arange(2, len(sheet.names) + 1)
    turned = Sheet(
        sheet.source, labels.beside(cells), lines, "column", names, [Column()] * len(names), sheet.separator
    )
    note = f"Transposed {sheet.source}: each of its rows is a variable, named by its first cell."
    return turned.take(np.asarray(turned.cells.filled().any(axis=1))).noting(*sheet.notes, note)


def _named(sheet: Sheet) -> Sheet:
    """Give every column a unique name, and drop those with neither name nor content."""
    tidy = [" ".join(unicodedata.normalize("NFC", name).split()) for name in sheet.names]
    columns = [
        column
        for column, name in enumerate(tidy)
        if not NO_NAME.fullmatch(name) or sheet.cells[:, column].filled().any()
    ]
    if not columns:
        raise UsageError(f"{sheet.source} is empty")
    taken = set(tidy)
    seen: Counter[str] = Counter()
    names = []
    for column in columns:
        nameless = NO_NAME.fullmatch(tidy[column])
        name = base = f"column {column + 1}" if nameless else tidy[column]
        if seen[base] or (nameless and base in taken):
            while name in taken:
                seen[base] += 1
                name = f"{base} ({seen[base]})"
        seen[base] = max(seen[base], 1)
        taken.add(name)
        names.append(name)
    if repeated := [name for name, count in seen.items() if count > 1]:
        sheet = sheet.noting(f"Numbered the columns that share a name: {listed(repeated)}.")
    return replace(
        sheet,
        cells=sheet.cells if len(columns) == len(tidy) else sheet.cells[:, columns],
        names=names,
        columns=[
            sheet.columns[column]
            if name == tidy[column] and seen[name] == 1
            else replace(
                sheet.columns[column], unnamed=bool(NO_NAME.fullmatch(tidy[column])), repeated=seen[name] > 1
            )
            for column, name in zip(columns, names, strict=True)
        ],
    )

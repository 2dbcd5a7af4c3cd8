"""Finding the header and the data rows among titles and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.contracts.arrays import BoolArray, IntArray
from workbench.contracts.errors import UsageError
from workbench.tables.cells import BLANK, HEADER_SEARCH, SAMPLE_COLUMNS, Cells, CellStore, Sheet, name_key
from workbench.tables.io.trimming import observations
from workbench.tables.numerals import number_like
from workbench.tables.wording import counted, listed, places

FEWEST_ROW_NUMBERS = 9
NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
SENTENCE = re.compile(r"[\s:：*]")


def arrange(cells: Cells, header: int | None, wanted: Collection[str], *, transpose: bool) -> Sheet:
    if cells.names is not None:
        if header is not None:
            raise UsageError(
                f"--header is for text files and workbooks, and {cells.source} has names of its own"
            )
        names = cells.names
    else:
        names, cells = _cut_at_header(cells, header, () if transpose else wanted)
    if transpose:
        names, cells = _transposed(names, cells)
    sheet = _named(names, cells)
    if cells.names is None and len(sheet.at):
        sheet = observations(sheet)
    if not len(sheet.at):
        raise UsageError(f"{cells.source} has column names but no rows of data")
    return sheet


def _rows(cells: Cells, rows: IntArray | BoolArray | slice) -> Cells:
    widths = None if cells.widths is None else cells.widths[rows]
    return replace(cells, at=cells.at[rows], lines=cells.lines[rows], widths=widths)


def _cut_at_header(cells: Cells, header: int | None, wanted: Collection[str]) -> tuple[list[str], Cells]:
    if not (used := np.asarray(cells.at.any(axis=1))).all():
        cells = _rows(cells, used)
    if not len(cells.at):
        raise UsageError(f"{cells.source} is empty")
    if header is None:
        row = _header_row(cells, wanted)
    elif header in cells.lines:
        row = int(np.searchsorted(cells.lines, header))
    else:
        raise UsageError(f"{cells.source} has nothing on {cells.unit} {header} (--header)")
    notes = list(cells.notes)
    if row:
        notes.append(
            f"Took the column names from {cells.unit} {cells.lines[row]} of {cells.source}, "
            "and skipped what is above (--header)."
        )
    names = cells.store.words(cells.at[row])
    if _names_continue(cells, row):
        row += 1
        keys = {name_key(name) for name in wanted}
        pairs = zip(names, cells.store.words(cells.at[row]), strict=True)
        names = [upper if name_key(upper) in keys else lower or upper for upper, lower in pairs]
        notes.append(f"The column names go on in {cells.unit} {cells.lines[row]}, under merged cells.")
    end = len(cells.at)
    while np.count_nonzero(cells.at[row]) > 2 and end > row + 2 and _is_remark(cells, end - 1, row):
        end -= 1
    if end < len(cells.at):
        notes.append(f"Skipped the text below the table: {places(cells.unit, cells.lines[end:])}.")
    body = replace(_rows(cells, slice(row + 1, end)), notes=tuple(notes))
    if cells.widths is not None and len(body.at):
        names = _check_widths(body, names[: cells.widths[row]])
        body = replace(body, at=body.at[:, : len(names)])
    return names, body


def _names_continue(cells: Cells, row: int) -> bool:
    """Whether the next row has words under the gaps of this one, and numbers beneath those."""
    if row + 2 >= len(cells.at):
        return False
    upper, lower, data = cells.at[row : row + 3, 1:]
    gaps = (upper == BLANK) & (lower != BLANK)
    return bool(
        gaps.any()
        and number_like(cells.store, data[gaps]).all()
        and not number_like(cells.store, lower).any()
    )


def _is_remark(cells: Cells, row: int, header: int) -> bool:
    """Whether the row is one cell of text, and not an identifier whose values are all missing."""
    (columns,) = cells.at[row].nonzero()
    if len(columns) != 1 or number_like(cells.store, cells.at[row, columns])[0]:
        return False
    short = cells.widths is not None and cells.widths[row] == 1
    under_numbers = number_like(cells.store, cells.at[header + 1, columns])[0]
    return bool(short or under_numbers or SENTENCE.search(cells.store.words(cells.at[row, columns])[0]))


def _header_row(cells: Cells, wanted: Collection[str]) -> int:
    """The first row that names a wanted column and spans the table, or else the first that spans it."""
    top = cells.at[:HEADER_SEARCH]
    filled = np.count_nonzero(top, axis=1)
    spanning = (filled > np.median(filled[len(top) // 2 :]) / 2).nonzero()[0]
    keys = {name_key(name) for name in wanted}

    def has_wanted(row: int) -> bool:
        return bool(keys) and not keys.isdisjoint(map(name_key, cells.store.words(top[row])))

    numbers = number_like(cells.store, top[:, :SAMPLE_COLUMNS]).sum(axis=1)
    is_data = (numbers > 0) & (2 * numbers >= np.median(numbers[len(top) // 2 :]))
    is_full = filled + (top[:, 0] == BLANK) >= np.median(filled)
    start = next((place for place, row in enumerate(spanning) if is_data[row] and is_full[row]), 0)
    above = spanning[:start]
    # Names may be numbers, such as wavelengths; but under a full row of words, numbers are data.
    candidates = above if is_full[above].any() else spanning[: start + 3]
    if named := [row for row in candidates if has_wanted(row)]:
        return int(max(named, key=lambda row: len(set(cells.store.words(top[row])) - {""})))
    # This row is too short for a header, but choosing it gives the most useful error message.
    if named := [row for row in range(spanning[0]) if filled[row] > 1 and has_wanted(row)]:
        return named[-1]
    return int(next((row for row in spanning[: start + 1] if is_full[row]), spanning[0]))


def _check_widths(body: Cells, names: list[str]) -> list[str]:
    """Refuse a line that has more or fewer cells than there are column names."""
    assert body.widths is not None
    width = len(names)
    if width > 1 and (body.widths == width + 1).all() and body.at[:, width].any():
        row_names = body.store.text.gather(body.at[:, 0])
        steps = np.diff(body.store.plain[body.at[:, 0]])
        counts_rows = len(steps) >= FEWEST_ROW_NUMBERS and (steps >= 1).all()
        # R writes row names with no name above them.
        if row_names.is_unique().all() and (counts_rows or np.isnan(body.store.plain[body.at[:, 0]]).all()):
            return ["", *names]
    while not names[-1] and not body.at[:, len(names) - 1].any():
        names = names[:-1]
    usual = int(np.bincount(body.widths).argmax())
    wrong = body.at[:, width:].any(axis=1) | (body.widths < len(names))
    # Extra cells are an error even if blank: the row may be shifted, with its last value missing.
    wrong |= body.widths > max(usual, width)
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


def _transposed(names: list[str], cells: Cells) -> tuple[list[str], Cells]:
    if len(names) < 2:
        raise UsageError(f"{cells.source} has only one column, so --transpose leaves no rows")
    labels, label_at = CellStore.of(pl.Series(names[1:], dtype=pl.String))
    store, label_at = cells.store.extended(labels, label_at)
    at = np.column_stack([label_at, cells.at[:, 1:].T])
    used = at.any(axis=1)
    note = f"Transposed {cells.source}: each of its rows is a variable, named by its first cell."
    transposed = Cells(
        cells.source,
        store,
        at[used],
        np.arange(2, len(at) + 2)[used],
        "column",
        point_is_ambiguous=cells.point_is_ambiguous,
        notes=(*cells.notes, note),
    )
    return [names[0], *cells.store.words(cells.at[:, 0])], transposed


def _named(given: list[str], cells: Cells) -> Sheet:
    """Give every column a unique name, and drop those with neither name nor content."""
    tidy = [" ".join(unicodedata.normalize("NFC", name).split()) for name in given]
    used = np.asarray(cells.at.any(axis=0))
    columns = [column for column, name in enumerate(tidy) if used[column] or not NO_NAME.fullmatch(name)]
    if not columns:
        raise UsageError(f"{cells.source} is empty")
    taken = set(tidy)
    seen: Counter[str] = Counter()
    names, unnamed = [], set()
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
        if nameless:
            unnamed.add(name)
    repeated = [name for name, count in seen.items() if count > 1]
    notes = [f"Numbered the columns that share a name: {listed(repeated)}."] if repeated else []
    return Sheet(
        cells.source,
        cells.store,
        cells.at if len(columns) == len(tidy) else cells.at[:, columns],
        cells.lines,
        cells.unit,
        names,
        frozenset(unnamed),
        frozenset(repeated),
        cells.categories,
        cells.point_is_ambiguous,
        (*cells.notes, *notes),
    )

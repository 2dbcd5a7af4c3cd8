"""Numbers that stand for a missing value, such as -999."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.tables.sheet import Sheet
from workbench.tables.wording import counted, listed, quoted

_WHOLE = [
    int(digit * width + last) for digit, last in ("99", "98", "97", "88", "77") for width in range(1, 9)
]
_POSITIVE = [9, 99.9, 99.99, 999.9, 999.99, 9999.9, *(code for code in _WHOLE if code > 90)]
CODES = np.array([*_POSITIVE, *np.negative(_POSITIVE)])
MANY_COLUMNS = 300
MISSING_LABEL = re.compile(
    r"\b(refus\w*|declined|missing|unknown|(do ?n.?t|not) know\w*|no (answer|response|data)|inapplicable|"
    r"not (applicable|asked|answered|available|measured|recorded|stated|ascertained))\b|^(dk|n/?a)$",
    re.IGNORECASE,
)


def labelled_missing(labels: Mapping[float, str], present: Collection[float]) -> tuple[float, ...]:
    """The codes whose labels say that they are missing. In any language, so do labels on codes alone."""
    measured = [value for value in present if value not in labels]
    low, high = min(measured, default=-np.inf), max(measured, default=np.inf)
    # A label with a number, such as "99 or more", describes a value.
    only_codes = all(
        (code < 0 or (code > 9 and code in CODES)) and not low <= code <= high and not re.search(r"\d", label)
        for code, label in labels.items()
    )
    return tuple(float(code) for code, label in labels.items() if only_codes or MISSING_LABEL.search(label))


def without_codes(
    sheet: Sheet, marks: Collection[str], factors: Collection[int], numeric: Collection[int]
) -> Sheet:
    """Blank the cells that a label, or a mark such as ``age=99``, says are missing from one column."""
    texts: dict[int, set[str]] = {}
    for name, _, text in (mark.rpartition("=") for mark in marks):
        if name and (column := sheet.look_up(name)) is not None:
            texts.setdefault(column, set()).add(text.strip())
    for column, about in enumerate(sheet.columns):
        if about.labels:
            as_number = column in numeric or not (about.categorical or column in factors)
            own = texts.setdefault(column, set())
            own |= {code for code, label in about.labels.items() if label in marks or label in own}
            own |= {f"{code:.15g}" for code in about.na if as_number}
    cells = sheet.cells
    found: list[str] = []
    for column, own in texts.items():
        numbers = [float(text) for text in own if re.fullmatch(r"-?\d*\.?\d+", text)]
        rows = np.isin(cells.values[:, column], numbers) | sheet.cells[:, column].text().is_in(own).to_numpy()
        if rows.any():
            # The cells of a frame may be read again, with other options.
            cells = cells if found else replace(cells, at=cells.at.copy(), values=cells.values.copy())
            labels, shown = sheet.columns[column].labels, cells[rows, column].text().unique().sort()
            codes = listed((f"{code} = {labels[code]}" if code in labels else code) for code in shown)
            found.append(f"{codes} in {quoted(sheet.names[column])} ({counted(int(rows.sum()), 'cell')})")
            cells.at[rows, column], cells.values[rows, column] = 0, np.nan
    if not found:
        return sheet
    return replace(sheet, cells=cells).noting(
        f"Took as missing from {sheet.source}: {listed(found, quote=False)}."
    )


def ask_about_codes(sheet: Sheet, columns: IntArray, lowest: FloatArray, highest: FloatArray) -> None:
    """Ask about any code that stands apart from the other numbers of its column."""
    found: dict[float, list[int]] = {}
    signed_columns = np.count_nonzero((lowest[columns] < 0) & ~np.isin(lowest[columns], CODES))
    for column in columns[np.isin(lowest[columns], CODES) | np.isin(highest[columns], CODES)].tolist():
        values = sheet.cells.values[:, column]
        coded = np.isin(values, CODES)
        if not len(others := values[~coded & ~np.isnan(values)]):
            continue
        for code, count in zip(*np.unique(values[coded], return_counts=True), strict=True):
            apart = (
                abs(code) > (4 if abs(code) == 9 else 2) * np.abs(others).max() or code < 0 <= others.min()
            )
            # A skewed column may reach 9 or 99 by chance: once, or in one of thousands of columns.
            by_chance = 0 < code < 100 and (
                len(columns) > MANY_COLUMNS or (count == 1 and (code < 99 or len(others) < 10))
            )
            # Where hundreds of columns dip below 0, some dip once, to a number such as -9.
            by_chance |= signed_columns > MANY_COLUMNS and count == 1 and 0 < -code < min(100, others.max())
            if apart and not by_chance:
                found.setdefault(code, []).append(column)
    for code, where in found.items():
        holds = sheet.cells.values == code
        more = f" (and in {listed(sheet.names[column] for column in where[1:])})" if where[1:] else ""
        elsewhere = np.count_nonzero(holds.any(axis=0)) > len(where)
        mark = f"COLUMN={code:.15g}, for that column alone," if elsewhere else f"{code:.15g}"
        sheet.ask(
            f"{sheet.cell(int(holds[:, where[0]].argmax()), where[0])}, which stands apart from the other "
            f"numbers there{more}. Give --na {mark} if it means missing, or else the column as --numeric"
        )

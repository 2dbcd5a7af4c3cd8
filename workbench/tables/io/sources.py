"""From a path or a frame to named columns, whatever the format."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from workbench.contracts.errors import UsageError, suggest
from workbench.tables import limits
from workbench.tables.cells import Cells, Sheet
from workbench.tables.io import delimited, frames, layout
from workbench.tables.options import Frame, Source, TableOptions, source_name
from workbench.tables.wording import counted, listed, quoted

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_sheet(
    source: Source,
    options: TableOptions,
    wanted: Collection[str],
    *,
    key: str | None = None,
    first: bool = True,
) -> Sheet:
    """``wanted`` are expected column names, used to find the sheet and, with ``key``, the header row."""
    cells = source.cells if isinstance(source, Frame) else _read_file(Path(source), options, wanted, first)
    if first and options.sheet is not None and (cells.names is not None or cells.widths is not None):
        raise UsageError(f"--sheet is for workbooks, and {cells.source} is not one")
    return layout.arrange(cells, options.header, [*wanted, *filter(None, [key])], transpose=options.transpose)


def _read_file(path: Path, options: TableOptions, wanted: Collection[str], first: bool) -> Cells:
    name = source_name(path)
    try:
        path = path.expanduser()
        if not path.exists():
            beside = [other.name for other in path.parent.glob("*.*")]
            hint = suggest(name, beside)
            raise UsageError(
                f"there is no file {str(path)!r}. {hint if hint.startswith('Did') else ''}".strip()
            )
        limits.check_bytes(name, path.stat().st_size)
        with path.open("rb") as file:
            content = file.read() if path.is_file() else file.read(limits.MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {str(path)!r}: {error.strerror}") from None
    limits.check_bytes(name, len(content))
    if content.startswith(WORKBOOK_SIGNATURES):
        from workbench.tables.io import workbooks

        return workbooks.read(name, content, options.sheet, wanted, first=first)
    if content.startswith(b"PAR1") and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return frames.read_parquet(name, content)
    if content.startswith(b"\x1f\x8b"):
        raise UsageError(f"{name} is compressed: unpack it first")
    return delimited.read(name, content, options.separator, options.encoding)


def join(main: Sheet, other: Sheet, on: str, *, transposed: bool, quiet: bool = False) -> Sheet:
    """The rows of ``main`` that ``other`` has too, with its columns added. Rows are matched by ``on``."""
    other_key = other.find(on, "--on")
    # The first column of a transposed table holds what were its column names, whatever the corner cell says.
    unlabelled = transposed or main.names[0] in main.unnamed
    main_key = 0 if unlabelled and main.look_up(on) is None else main.find(on, "--on")
    left, right = _identifiers(main, main_key), _identifiers(other, other_key)
    if (twice := right.is_duplicated() & (right != "")).any():
        first, second = (right == right.filter(twice)[0]).arg_true()[:2]
        raise UsageError(
            f"{other.cell(second, other_key)}, as has {other.place(first)}: --on needs one row each"
        )
    row_of = {identifier: row for row, identifier in enumerate(right) if identifier}
    partner = np.array([row_of.get(identifier, -1) for identifier in left], dtype=np.intp)
    matched = partner >= 0
    if not matched.any():
        raise UsageError(
            f"no {quoted(on)} is in both files. {main.source} has {listed(left.head(3))}, "
            f"and {other.source} has {listed(right.head(3))}"
        )
    added = [column for column in range(len(other.names)) if column != other_key]
    names = [other.names[column] for column in added]
    if shared := sorted(set(names) & set(main.names)):
        raise UsageError(f"{main.source} and {other.source} both have {listed(shared)}: rename or remove one")

    notes = [
        *other.notes,
        f"Matched {counted(int(matched.sum()), 'row')} with {other.source} by {quoted(on)}.",
    ]
    unmatched = [(main, left.filter(~matched), other)]
    if not quiet:
        unmatched.append((other, right.filter(~right.is_in(left.implode())), main))
    for sheet, alone, lacking in unmatched:
        if len(alone):
            count = counted(len(alone), "row")
            notes.append(
                f"Left out {count} of {sheet.source} with no match in {lacking.source}: {listed(alone)}."
            )

    main, other = main.take(matched), other.take(partner[matched])
    at = other.at[:, added]
    store, moved = main.store.extended(other.store, at)
    return replace(
        main.noting(*notes),
        store=store,
        at=np.hstack([main.at, moved]),
        names=[*(main.names if main.look_up(on) is not None else [on, *main.names[1:]]), *names],
        unnamed=main.unnamed | other.unnamed,
        repeated=main.repeated | other.repeated,
        categories=main.categories | other.categories,
        point_is_ambiguous=main.point_is_ambiguous or other.point_is_ambiguous,
        joined=replace(other, at=at, names=names),
    )


def _identifiers(sheet: Sheet, column: int) -> pl.Series:
    """A column's text, with 12.0 as 12: a frame with a missing identifier stores them all as floats."""
    return sheet.text(column).str.normalize("NFKC").str.replace(r"^(\d+)\.0$", "$1")

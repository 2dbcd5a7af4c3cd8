"""Adding a second file's columns, matched by identifier."""

from dataclasses import replace

import numpy as np
import polars as pl

from workbench.errors import UsageError
from workbench.tables.sheet import Sheet
from workbench.tables.wording import counted, listed, quoted


def join(main: Sheet, other: Sheet, on: str, *, transposed: bool, quiet: bool = False) -> Sheet:
    """The rows of ``main`` that ``other`` has too, with its columns added. Rows are matched by ``on``."""
    other_key = other.find(on, "--on")
    # The first column of a transposed table holds what were its column names, whatever the corner cell says.
    unlabelled = transposed or main.columns[0].unnamed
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
    return replace(
        main.noting(*notes),
        cells=main.cells.beside(other.cells[:, added]),
        names=[*(main.names if main.look_up(on) is not None else [on, *main.names[1:]]), *names],
        columns=[*main.columns, *(other.columns[column] for column in added)],
        absence=np.append(main.absence, other.absence),
        units=np.append(main.units, other.units),
        joined=replace(other, names=names),
    )


def _identifiers(sheet: Sheet, column: int) -> pl.Series:
    """A column's text, with 12.0 as 12: a frame with a missing identifier stores them all as floats."""
    return sheet.text(column).str.normalize("NFKC").str.replace(r"^(\d+)\.0$", "$1")

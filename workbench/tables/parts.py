"""One file's rows while they are converted to ``Data``: training rows, test rows or rows to predict."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from workbench.contracts.arrays import BoolArray
from workbench.contracts.errors import UsageError
from workbench.tables import columns, numerals, wording
from workbench.tables.cells import Sheet
from workbench.tables.coding import Variable
from workbench.tables.io import sources
from workbench.tables.numerals import Numerals
from workbench.tables.options import Source, TableOptions
from workbench.tables.wording import counted, listed, quoted


@dataclass(eq=False)
class Part:
    sheet: Sheet
    numerals: Numerals
    notices: list[str]
    rows_read: int
    arrays: dict[str, Any] = field(default_factory=dict)
    """The arrays read so far, with an entry for each row, by their keyword in ``Data``."""

    @staticmethod
    def open(
        source: Source, options: TableOptions, wanted: Collection[str], *, further: bool = False
    ) -> Part:
        """Open a file. ``further`` marks one after the first, to which the layout options do not apply."""
        plain = replace(options, header=None, separator=None)
        sheet = sources.open_sheet(source, plain if further else options, wanted, first=not further)
        # A further file may already have the columns that the first one got from --join.
        complete = further and all(sheet.look_up(name) is not None for name in wanted)
        if options.join is not None and options.on is not None and not complete:
            names = [options.target or options.on]
            other = sources.open_sheet(
                options.join, replace(plain, transpose=False), names, key=options.on, first=False
            )
            sheet = sources.join(
                sheet,
                other,
                options.on,
                transposed=options.transpose,
                quiet=further or options.test is not None,
            )
        numeric = np.ones(len(sheet.names), dtype=bool)
        for name in (*options.drop, *options.categorical, options.groups, options.on):
            if name is not None and (column := sheet.look_up(name)) is not None:
                numeric[column] = False
        parsed = numerals.parse(sheet, options, numeric)
        return Part(sheet, parsed, [*sheet.notes, *parsed.notices], len(sheet.at))

    def discard(self, rows: BoolArray, reason: str) -> None:
        if not rows.any():
            return
        sheet = self.sheet
        if rows.all():
            raise UsageError(f"{sheet.source} has no rows left after dropping those with {reason}")
        where = wording.places(sheet.unit, sheet.lines[rows])
        self.notices.append(
            f"Dropped {counted(int(rows.sum()), 'row')} of {sheet.source} with {reason} ({where})."
        )
        self.sheet, self.numerals = sheet.take(~rows), self.numerals.take(~rows)
        self.arrays = {name: array[~rows] for name, array in self.arrays.items()}

    def require(self, role: str, column: int, missing: str) -> None:
        """Drop or refuse the rows that lack a value which cannot be imputed, such as the target."""
        absent = np.isnan(self.arrays[role])
        if absent.any() and missing != "drop" and (role != "y" or missing == "error"):
            raise UsageError(
                f"{self.sheet.cell(int(absent.argmax()), column)}. --missing drop leaves such rows out"
            )
        self.discard(absent, f"no {quoted(self.sheet.names[column])}")

    def encode(
        self, variables: Sequence[Variable], missing: str, needed: Collection[str] | None = None
    ) -> None:
        """Set X. Variables that are not ``needed`` are not read, and count as 0."""
        sheet = self.sheet
        places = np.array(
            [
                sheet.find(variable.name, "the model uses it", unique=False)
                if needed is None or variable.name in needed
                else -1
                for variable in variables
            ],
            dtype=np.intp,
        )
        for variable, column in zip(variables, places, strict=True):
            if variable.levels is None and column >= 0 and self.numerals.slot[column] >= 0:
                unit = columns.numbers_of(sheet, self.numerals, column)[1]
                if unit and unit != variable.unit:
                    raise UsageError(
                        f"{sheet.source} has {quoted(variable.name)} in {unit}, unlike the training rows"
                    )
        encoded = columns.encode(sheet, self.numerals, variables, places)
        self.arrays["X"] = encoded.X
        if encoded.unseen:
            self.notices.append(
                f"{sheet.source} has levels that the training rows do not, which count as the average level: "
                f"{listed(encoded.unseen, quote=False)}."
            )
        if not encoded.missing.any():
            return
        if missing == "error":
            row, variable_number = np.unravel_index(encoded.missing.argmax(), encoded.missing.shape)
            raise UsageError(f"{sheet.cell(int(row), places[variable_number])}, and --missing is error")
        if missing == "drop":
            self.discard(np.asarray(encoded.missing.any(axis=1)), "a missing cell")
            return
        counts = encoded.missing.sum(axis=0)
        most = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        where = listed(
            (f"{quoted(variables[number].name)} ({counts[number]:,})" for number in most), quote=False
        )
        rows, numbers = (axis[:10_000] for axis in encoded.missing.nonzero())
        marks = sorted(set(sheet.store.words(sheet.at[rows, places[numbers]])))
        self.notices.append(
            f"Filled {counted(int(counts.sum()), 'missing cell')} of {sheet.source} with means of the "
            "training rows: "
            f"{where}. Taken as missing: "
            f"{listed((quoted(mark) if mark else 'blank' for mark in marks), quote=False)}."
        )

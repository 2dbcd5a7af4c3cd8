"""One file's rows while they are converted to ``Data``: training rows, test rows or rows to predict."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.errors import UsageError
from workbench.inputs import limits
from workbench.tables import columns, missing_codes, numerals, wording
from workbench.tables.cells import batches
from workbench.tables.coding import Coding, Variable
from workbench.tables.factors import levels_of
from workbench.tables.io import joining, sources
from workbench.tables.options import Frame, Source, TableOptions
from workbench.tables.sheet import Sheet
from workbench.tables.subheadings import without_subheadings
from workbench.tables.summaries import without_summaries
from workbench.tables.wording import counted, listed, quoted


def _parsed(
    source: Source,
    options: TableOptions,
    wanted: Collection[str],
    variables: Sequence[Variable],
    questions: list[str],
    *,
    first: bool,
) -> Sheet:
    named = [*options.drop, *options.categorical, *options.strata, options.groups, options.on]
    named += [setting.rpartition("=")[0] for setting in options.reference]
    labels = [*filter(None, named), *(variable.name for variable in variables if variable.levels)]
    numeric = [*options.numeric, *(variable.name for variable in variables if not variable.levels)]
    sheet = sources.open_sheet(source, replace(options, numeric=tuple(numeric)), wanted, labels, first=first)
    factors, doubt = sheet.positions(labels), any(variable.decimal_comma for variable in variables)
    sheet = numerals.parse(replace(sheet, questions=questions), options, factors, doubt_points=doubt)
    marks = [*map(str, options.na), *(f"{each.name}={code:.15g}" for each in variables for code in each.na)]
    if options.family is not None and not options.family.is_binary:
        numeric += filter(None, [options.target])
    return missing_codes.without_codes(
        without_subheadings(sheet, factors), marks, factors, {*sheet.positions(numeric)}
    )


@dataclass(eq=False)
class Part:
    sheet: Sheet
    notices: list[str]
    rows_read: int
    owns_cells: bool
    """Nothing else will read the cells, so X may take their memory."""
    arrays: dict[str, Any] = field(default_factory=dict)
    """The arrays read so far, with an entry for each row, by their keyword in ``Data``."""

    @staticmethod
    def open(
        source: Source,
        options: TableOptions,
        wanted: Collection[str],
        questions: list[str],
        variables: Sequence[Variable] | None = None,
        *,
        further: bool = False,
        to_predict: bool = False,
    ) -> Part:
        """Open a file. ``further`` marks one after the first, to which the layout options do not apply.

        ``variables`` are those of the training rows, if these are other rows.
        """
        training, variables = variables is None, variables or ()
        plain = replace(options, header=None, separator=None)
        whole = _parsed(
            source, plain if further else options, wanted, variables, questions, first=not further
        )
        sheet = without_summaries(whole, options.summaries, ask=not to_predict)
        # Other rows may already have the columns that the training rows got from --join.
        complete = not training and len(sheet.positions(wanted)) == len(wanted)
        if options.join is not None and options.on is not None and not complete:
            names = [options.target or options.on]
            other = _parsed(
                options.join, replace(plain, transpose=False), names, variables, questions, first=False
            )
            other = without_summaries(other, options.summaries, ask=not to_predict)
            quiet = not training or options.test is not None
            sheet = joining.join(sheet, other, options.on, transposed=options.transpose, quiet=quiet)
        return Part(sheet, list(sheet.notes), len(whole), training and not isinstance(source, Frame))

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
        self.sheet = sheet.take(~rows)
        self.arrays = {name: array[~rows] for name, array in self.arrays.items()}

    def require(self, role: str, column: int, missing: str) -> None:
        """Drop or refuse the rows that lack a value which cannot be imputed, such as the target."""
        absent = np.isnan(self.arrays[role])
        if absent.any() and missing != "drop" and (role != "y" or missing == "error"):
            raise UsageError(
                f"{self.sheet.cell(int(absent.argmax()), column)}. --missing drop leaves such rows out"
            )
        self.discard(absent, f"no {quoted(self.sheet.names[column])}")

    def check_scales(self, coding: Coding) -> None:
        """Refuse numbers that are not on the scale of the training rows, and point out those far beyond."""
        sheet, start = self.sheet, 0
        for variable in coding.variables:
            mean, start = abs(coding.means[start]), start + len(variable.columns)
            column = sheet.look_up(variable.name)
            if variable.levels or column is None:
                continue
            unit, non_numeric = columns.unit_and_non_numeric(sheet, column)
            if non_numeric.any():
                sheet.ask(columns.not_a_number(sheet, column, unit, non_numeric))
            units = {unit, variable.unit}
            if unit and len(units) > 1 and not units <= {"", *numerals.POWERS}:
                raise UsageError(
                    f"{sheet.source} has {quoted(variable.name)} in {unit}, unlike the training rows"
                )
            if "" in units and units & numerals.POWERS.keys():
                # A bare 0.2 is 20%, but a bare 20 may be too.
                values = np.nan_to_num(np.abs(sheet.cells.values[:, column]))
                bare, share = (mean, values.max()) if unit else (values.max(), mean)
                if bare > max(1.5, 10 * share):
                    raise UsageError(
                        f"{sheet.cell(int(values.argmax()), column)}, but the training rows have "
                        f"{'no per cent signs' if unit else 'percentages'}, with a mean of {mean:.3g}. "
                        "20% is read as 0.2: write both alike"
                    )
            low, high = variable.limits or (-np.inf, np.inf)
            if (far := (sheet.cells.values[:, column] < low) | (sheet.cells.values[:, column] > high)).any():
                more = f", as are {counted(int(far.sum()) - 1, 'more value')}" if far.sum() > 1 else ""
                self.notices.append(
                    f"{sheet.cell(int(far.argmax()), column)}, which is far outside the range of the "
                    f"training rows{more}. If it means missing, give it as --na."
                )

    def encode(self, variables: Sequence[Variable], missing: str) -> None:
        """Set X, with NaN for a missing cell."""
        found = [self.sheet.find(variable.name, "the model uses it", unique=False) for variable in variables]
        places = np.array(found, dtype=np.intp)
        widths = np.array([len(variable.columns) for variable in variables], dtype=np.intp)
        starts = np.cumsum(widths) - widths
        limits.check_shape(
            f"{self.sheet.source}, with its indicator columns,", len(self.sheet), int(widths.sum())
        )

        absent = np.isnan(self.sheet.cells.values).take(places, axis=1)
        coded = [number for number, variable in enumerate(variables) if variable.levels]
        unseen: list[str] = []
        self.arrays["X"] = np.empty((len(self.sheet), len(coded)))
        for place, number in enumerate(coded):
            self.arrays["X"][:, place], absent[:, number] = levels_of(
                self.sheet, found[number], variables[number], unseen
            )
        if unseen:
            self.notices.append(
                f"{self.sheet.source} has levels that the training rows lack: {listed(unseen, quote=False)}."
            )
        if absent.any():
            self._handle_missing(absent, places, missing)

        levels, X = self.arrays["X"], self._columns(np.repeat(places, widths))
        for level, number in zip(levels.T[:, :, None], coded, strict=True):
            block = np.where(np.isnan(level), np.nan, level == np.arange(1, widths[number] + 1))
            X[:, starts[number] : starts[number] + widths[number]] = block
        self.arrays["X"] = X

    def _columns(self, columns: IntArray) -> FloatArray:
        """These columns of the cells. Where it can, it overwrites the cells, to halve the memory."""
        values = self.sheet.cells.values
        rows, width = values.shape
        if not (self.owns_cells and values.flags.c_contiguous and width / 2 < len(columns) <= width):
            return values.take(columns, axis=1)
        X = values.ravel()[: rows * len(columns)].reshape(rows, -1)
        for batch in batches(rows, width):
            X[batch] = values[batch].take(columns, axis=1)
        return X

    def _handle_missing(self, absent: BoolArray, places: IntArray, missing: str) -> None:
        sheet = self.sheet
        if missing == "error":
            row, number = np.unravel_index(absent.argmax(), absent.shape)
            raise UsageError(f"{sheet.cell(int(row), places[number])}, and --missing is error")
        counts = absent.sum(axis=0)
        most = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        where = listed(
            (f"{quoted(sheet.names[places[number]])} ({counts[number]:,})" for number in most), quote=False
        )
        rows, numbers = (axis[:10_000] for axis in absent.nonzero())
        found = sheet.cells[rows, places[numbers]].text().unique().sort()
        marks = (
            f"Taken as missing: {listed((quoted(mark) if mark else 'blank' for mark in found), quote=False)}."
        )
        if missing == "drop":
            self.discard(np.asarray(absent.any(axis=1)), "a missing cell")
            self.notices[-1] += f" They are in {where}. {marks}"
        else:
            how = "with means of" if missing == "mean" else "by regression on other columns, learnt from"
            self.notices.append(
                f"Filled {counted(int(counts.sum()), 'missing cell')} of {sheet.source} {how} the "
                f"training rows: {where}. {marks}"
            )

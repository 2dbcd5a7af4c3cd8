"""A table that has been read."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass, field, replace

import numpy as np

from workbench.contracts.data import Data
from workbench.contracts.generator import ColumnSummary
from workbench.tables.coding import Coding, Variable
from workbench.tables.formulas.terms import Term
from workbench.tables.options import TableOptions


@dataclass(frozen=True, eq=False)
class Table:
    """What ``wb.read_table`` returns: a table as ``Data``, with a record of how it was read.

    Args:
        source: the file's name, for messages.
        data: the training rows.
        variables: the source's columns that became predictors, each with its levels and unit.
        target: the column to predict. If it is None, y is all zero.
        classes: the values of a binary target that became 0 and 1. The second is the event.
        test: the rows of the file option ``test``.
        identifier: a column that names the rows.
        facts: a summary for reports, by heading.
        notices: what was skipped, dropped, filled or encoded.
        options: the file options that it was read with.
        columns: each column's role, type, range or levels, and missing count; of a wide table, 25,000.
        event: the value of a binary target, or of the status column, that is the event.
        strata: the columns of the file option ``strata``, each with its levels.
        terms: those of the file option ``formula``, each with its ``name`` and its ``columns`` in X.
        inputs: with a formula, the training rows with the variables' own columns.
        is_transformed: whether a formula computes the target, as in log(price).

    Example:
        >>> table = wb.read_table("clinic.csv", "pressure")
        >>> wb.fit(table.data.X, table.data.y)
    """

    source: str
    data: Data
    variables: tuple[Variable, ...]
    target: str | None
    classes: tuple[str, str] | None = None
    test: Data | None = None
    identifier: str | None = None
    facts: dict[str, float | str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    options: TableOptions = field(default_factory=TableOptions)
    columns: tuple[ColumnSummary, ...] = ()
    event: str | None = None
    strata: tuple[Variable, ...] = ()
    terms: tuple[Term, ...] = ()
    inputs: Data | None = None
    is_transformed: bool = False

    @property
    def references(self) -> dict[str, str]:
        """By the name of each column of X that marks a level, the level that it is set against."""
        return {name: each.levels[0] for each in self.variables if each.levels for name in each.columns}

    @property
    def smooth(self) -> tuple[str, ...]:
        """The columns of X that together draw a curve, and so have no unit."""
        curves = (term for term in self.terms if any(basis.knots for basis in term.bases))
        return tuple(name for term in curves for name in term.columns)

    @property
    def coefficient_note(self) -> str:
        """Why some of a formula's coefficients are not the effect of their variable."""
        said = {
            "A smooth term's columns mean nothing one by one.": bool(self.smooth),
            "A variable in an interaction has its own effect only where the others are 0, or at their "
            "reference.": any(len(term.bases) > 1 for term in self.terms),
        }
        return " ".join(sentence for sentence, applies in said.items() if applies)

    @property
    def predictors(self) -> tuple[Term, ...] | tuple[Variable, ...]:
        """What a method selects among: a formula's terms, or else the variables."""
        return self.terms or self.variables

    @property
    def coding(self) -> Coding:
        """How new rows become X: the variables, their levels and their means, but no row."""
        options, data = self.options, self.inputs or self.data
        means = tuple(data.rows.fill_values().tolist())
        na = tuple(map(str, options.na))
        ranges = np.fmin.reduce(data.rows.source), np.fmax.reduce(data.rows.source)
        ends = dict(zip(data.names or (), zip(*ranges, strict=True), strict=True))
        return Coding(
            tuple(
                each if each.levels else replace(each, limits=_widened(*ends[each.name]))
                for each in self.variables
            ),
            means,
            self.identifier,
            options.missing,
            na,
            options.decimal,
            options.transpose,
            options.offset,
            options.exposure,
            strata=self.strata,
            terms=self.terms,
            scale=self.target if self.is_transformed else None,
        )

    def fingerprint(self) -> str:
        """A digest of everything that a fit can depend on.

        Example:
            >>> wb.read_table("clinic.csv", "pressure").fingerprint()
        """
        digest = hashlib.sha256(repr((self.data.names, self.data.family, self.classes)).encode())
        for data in filter(None, (self.data, self.test, self.inputs)):
            for array in (
                data.rows.source,
                data.y,
                data.weights,
                data.penalty_weights,
                data.groups,
                data.time,
                *data.beside_y.values(),
            ):
                digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"Table from {self.source}",
                *(f"{name}: {fact}" for name, fact in self.facts.items()),
                *self.notices,
            ]
        )


def _widened(lowest: float, highest: float) -> tuple[float, float] | None:
    """A range with its width added at each end, rounded outwards so that it discloses no row's value."""
    if not (width := highest - lowest) > 0:
        return None
    digits = -math.floor(math.log10(width))
    step = 10.0**-digits
    return round(float(lowest - width - step / 2), digits), round(float(highest + width + step / 2), digits)

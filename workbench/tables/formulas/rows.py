"""The terms' columns for the rows of a file, with a message where a value does not suit a term."""

from collections.abc import Sequence

import numpy as np

from workbench.arrays import BoolArray, FloatArray
from workbench.errors import UsageError
from workbench.tables.coding import Variable
from workbench.tables.formulas.expressions import value
from workbench.tables.formulas.terms import Term, by_name, design
from workbench.tables.parts import Part
from workbench.tables.sheet import Sheet
from workbench.tables.wording import counted, listed, places, quoted


def undefined(sheet: Sheet, rows: BoolArray, variables: Sequence[str], name: str) -> UsageError:
    row = int(rows.argmax())
    where = sheet.cell(row, sheet.find(variables[0], "--formula"))
    others = f", with that row's {listed(variables[1:])}" if variables[1:] else ""
    more = f", nor in {counted(int(rows.sum()) - 1, 'more row')}" if rows.sum() > 1 else ""
    return UsageError(
        f"{where}. {quoted(name)} is no finite number there{others}{more}. Change the formula, as log(x + 1) "
        "does for zeros, or give the value as --na if it means missing"
    )


def design_of(
    part: Part, terms: Sequence[Term], variables: Sequence[Variable], cells: FloatArray
) -> FloatArray:
    """``cells`` are the part's columns of the variables. A term is NaN only where one of its own is."""
    names = [name for variable in variables for name in variable.columns]
    X, columns, sheet = design(terms, names, cells), by_name(names, cells), part.sheet
    is_missing = {variable.name: np.isnan(columns[variable.columns[0]]) for variable in variables}
    ends = np.cumsum([len(term.columns) for term in terms])
    beyond: dict[str, BoolArray] = {}
    for term, block in zip(terms, np.split(X, ends[:-1], axis=1), strict=True):
        known = ~np.any([is_missing[name] for name in term.variables], axis=0)
        if (wrong := known & ~np.isfinite(block).all(axis=1)).any():
            raise undefined(sheet, wrong, term.variables, term.name)
        for basis in (each for each in term.bases if each.knots and each.kind != "cc"):
            x = value(basis.of[0], columns)
            beyond[term.name] = beyond.get(term.name, False) | (x < basis.knots[0]) | (x > basis.knots[-1])
    part.notices += [
        f"{name} is extrapolated on {places(sheet.unit, sheet.lines[rows])} of {sheet.source}."
        for name, rows in beyond.items()
        if rows.any()
    ]
    return X

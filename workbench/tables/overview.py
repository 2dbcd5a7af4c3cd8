"""Each column's role, type, values and missing count, so that a user sees a -999 or a misread column."""

from collections.abc import Mapping

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.generator import ColumnSummary
from workbench.tables import categories, columns, identifiers
from workbench.tables.coding import BLANK_LEVEL
from workbench.tables.sheet import BLANK, MISSING_MARK, NO_NUMBER, Sheet
from workbench.tables.wording import counted, listed, quoted

MOST_SHOWN, MOST_COLUMNS = 200, 25_000


def overview(
    sheet: Sheet,
    roles: Mapping[int, str],
    types: columns.ColumnTypes,
    lowest: FloatArray,
    highest: FloatArray,
) -> tuple[ColumnSummary, ...]:
    """In a wide table, the columns that are not plain numeric predictors come first."""
    variables = {variable.name: variable for variable in types.variables}
    reasons = {name: reason for reason, names in types.left_out.items() for name in names}
    no_number = np.count_nonzero(np.isnan(sheet.cells.values), axis=0)

    def priority(column: int) -> int:
        variable = variables.get(sheet.names[column])
        return 0 if column in roles else 2 if variable is not None and variable.levels is None else 1

    def summary(column: int) -> ColumnSummary:
        name, about = sheet.names[column], sheet.columns[column]
        variable = variables.get(name)
        role = roles.get(column, "left out" if variable is None else "predictor")
        is_text = np.isnan(lowest[column]) or (about.worded and sheet.non_numeric(column).any())
        if variable is None or variable.levels is None:
            categorical = is_text or (variable is None and about.categorical)
        else:
            categorical = True
        grade = MISSING_MARK if categorical else NO_NUMBER
        missing = int(sheet.absent(column, grade).sum() if about.worded else no_number[column])
        if variable is not None and variable.levels is not None:
            found = categories.labels(*categories.spellings(sheet, column, BLANK, BLANK_LEVEL))
            counts = dict(zip(found.levels, found.counts, strict=True))
            kind = "ordered" if about.order else "categorical"
            values = listed(
                (f"{quoted(level)} ({counts[level]:,})" for level in variable.levels), quote=False
            )
        elif missing == len(sheet):
            kind, values = "empty", ""
        elif categorical:
            distinct = sheet.text(column).filter(~sheet.absent(column, MISSING_MARK)).unique()
            kind = "text"
            values = (
                listed(distinct.sort()) if role == "target" else counted(len(distinct), "different value")
            )
        else:
            kind = "number" if variable is None or not variable.unit else f"number, from {variable.unit}"
            values = f"{lowest[column]:z.7g} to {highest[column]:z.7g}"
        kind = {columns.DATES: "date", identifiers.IDENTIFIER: "identifier"}.get(reasons.get(name, ""), kind)
        return ColumnSummary(name, role, kind, values, missing, about.label)

    ordered = sorted(range(len(sheet.names)), key=priority)
    return tuple(map(summary, sorted(ordered[:MOST_SHOWN]) + ordered[MOST_SHOWN:MOST_COLUMNS]))

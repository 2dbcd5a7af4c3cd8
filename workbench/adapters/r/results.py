"""From what an R function returns to what a Python function would."""

from typing import Any

import numpy as np

from workbench.adapters.r.encoding import RValue
from workbench.adapters.r.names import Columns
from workbench.contracts.selection import Selection
from workbench.errors import UsageError, suggest

INTERCEPTS = ("(Intercept)", "X.Intercept.")
FOR_UNNAMED_COLUMNS = {"support": False, "scores": np.nan, "p_values": np.nan, "intervals": np.nan, "coef": 0}
FIELDS = (*FOR_UNNAMED_COLUMNS, "intercept", "bound", "notices")


def to_python(result: RValue, columns: Columns) -> Any:
    if result.entries is None:
        raise UsageError("it is NULL")
    if isinstance(result.entries, list):
        return _selection(result, columns)
    kind = result.entries.dtype.kind
    if kind == "i":
        raise UsageError(
            "whole numbers could be coefficients, indices or ranks. Return list(coef = ...), "
            "list(support = ...) or list(scores = ...)"
        )
    if kind in "bU":
        return Selection(support=_support(result, columns))
    intercept, slopes = _by_column(result, columns, "coef")
    return slopes if intercept is None else (intercept, slopes)


def _selection(result: RValue, columns: Columns) -> Selection:
    fields: dict[str, Any] = {}
    for name, value in zip(result.names or [""] * len(result.entries), result.entries, strict=True):
        if name not in FIELDS:
            raise UsageError(f"the list has an entry {name!r}. {suggest(name, FIELDS)}")
        if value.entries is None:
            continue
        if name == "support":
            fields[name] = _support(value, columns)
        elif name in FOR_UNNAMED_COLUMNS:
            intercept, fields[name] = _by_column(value, columns, name)
            if name == "coef":
                fields.setdefault("intercept", intercept)
        else:
            fields[name] = value.entries.tolist()
    return Selection(**fields)


def _support(value: RValue, columns: Columns) -> Any:
    if value.entries.dtype.kind == "b" and value.entries.size:
        return _by_column(value, columns, "support")[1]
    # which() counts in whatever order its argument had, but keeps the names.
    is_text, chosen = value.entries.dtype.kind == "U", value.entries.ravel().tolist()
    if is_text or value.names:
        names = chosen if is_text else value.names or ()
        chosen = [name for name in names if name not in INTERCEPTS]
        return columns.positions(chosen, "support")
    # R counts from 1.
    numbers = set(range(1, len(columns) + 1))
    if unknown := [label for label in chosen if label not in numbers]:
        raise UsageError(
            f"support holds {unknown[0]!r}, not a column name or a number from 1 to {len(columns)}"
        )
    return [int(number) - 1 for number in chosen]


def _by_column(value: RValue, columns: Columns, field: str) -> tuple[Any, Any]:
    """The intercept's entry, if any, and one for each column. Entries with names go by those alone."""
    (entries, names), p, intercept = value, len(columns), None
    at = next((at for at, name in enumerate(names or ()) if name in INTERCEPTS), None)
    if at is None and field == "coef" and len(entries) == p + 1:
        at = 0
    if at is not None:
        intercept, entries = entries[at], np.delete(entries, at, axis=0)
        names = names and names[:at] + names[at + 1 :]
    # One name for all, such as the "x[, j]" of a loop over columns, says nothing of which is which.
    if names is None or (len(names) == p and len(set(names)) == 1):
        return intercept, entries
    filled = np.full(
        (p, *entries.shape[1:]), FOR_UNNAMED_COLUMNS[field], bool if field == "support" else float
    )
    filled[np.array(columns.positions(names, field), dtype=np.intp)] = entries
    return intercept, filled

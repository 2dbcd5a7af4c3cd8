"""From what an R function returns to what a Python function would."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.adapters.r.encoding import RValue
from workbench.contracts.errors import UsageError, suggest
from workbench.contracts.selection import Selection

INTERCEPT = "(Intercept)"
FOR_UNNAMED_COLUMNS = {"support": False, "scores": np.nan, "p_values": np.nan, "intervals": np.nan, "coef": 0}
FIELDS = (*FOR_UNNAMED_COLUMNS, "intercept", "bound", "notices")


def to_python(result: RValue, columns: Sequence[str]) -> Any:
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


def _selection(result: RValue, columns: Sequence[str]) -> Selection:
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


def _support(value: RValue, columns: Sequence[str]) -> Any:
    if value.entries.dtype.kind == "b" and value.entries.size:
        return _by_column(value, columns, "support")[1]
    # R counts from 1.
    known: Sequence[Any] = columns if value.entries.dtype.kind == "U" else range(1, len(columns) + 1)
    positions = {label: position for position, label in enumerate(known)}
    chosen = [label for label in value.entries.ravel().tolist() if label != INTERCEPT]
    if unknown := [label for label in chosen if label not in positions]:
        raise UsageError(
            f"support holds {unknown[0]!r}, not a column name or a number from 1 to {len(columns)}"
        )
    return [positions[label] for label in chosen]


def _by_column(value: RValue, columns: Sequence[str], field: str) -> tuple[Any, Any]:
    """The intercept's entry, if any, and one for each column: by name if all names are columns of x."""
    (entries, names), p, intercept = value, len(columns), None
    if names and INTERCEPT in names:
        at = names.index(INTERCEPT)
        intercept, entries, names = entries[at], np.delete(entries, at, axis=0), names[:at] + names[at + 1 :]
    elif field == "coef" and len(entries) == p + 1:
        intercept, entries, names = entries[0], entries[1:], names and names[1:]
    if names is None or names == list(columns):
        return intercept, entries
    positions = {name: position for position, name in enumerate(columns)}
    found = [positions.get(name) for name in names]
    if None not in found and len(set(found)) == len(found):
        filled = np.full(
            (p, *entries.shape[1:]), FOR_UNNAMED_COLUMNS[field], bool if field == "support" else float
        )
        filled[np.array(found, dtype=np.intp)] = entries
        return intercept, filled
    if any(position not in (None, index) for index, position in enumerate(found)):
        raise UsageError(f"the names of {field} are out of order, and are not all distinct columns of x")
    return intercept, entries

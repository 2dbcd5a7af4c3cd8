"""From what an R function returns to what a Python function would."""

from typing import Any

import numpy as np

from workbench.adapters.r.encoding import RValue
from workbench.adapters.r.names import INTERCEPTS, Columns
from workbench.adapters.r.paths import STEP, Coefficients, Question
from workbench.contracts.selection import Selection
from workbench.errors import UsageError, suggest
from workbench.inputs import checks

FOR_UNNAMED_COLUMNS = {"support": False, "scores": np.nan, "p_values": np.nan, "intervals": np.nan, "coef": 0}
FIELDS = (*FOR_UNNAMED_COLUMNS, "intercept", "bound", "notices", "lambdas")
PATH_FIELDS = ("coef", "intercept", "lambdas", "notices")


def to_python(result: RValue, asked: Question) -> Any:
    columns = asked.columns
    if result.entries is None:
        raise UsageError("it is NULL")
    if isinstance(result.entries, list):
        return _from_list(result, asked)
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


def _from_list(result: RValue, asked: Question) -> Any:
    columns, grid, given = asked.columns, asked.grid, asked.lambdas
    entries = {}
    for name, value in zip(result.names or [""] * len(result.entries), result.entries, strict=True):
        if name not in FIELDS:
            raise UsageError(f"the list has an entry {name!r}. {suggest(name, FIELDS)}")
        if value.entries is not None:
            entries[name] = value
    if "coef" not in entries:
        if "lambdas" in entries:
            raise UsageError("lambdas need coef")
        return _selection(entries, columns)
    coef = Coefficients.read(entries["coef"], columns)
    # A fold's path may end after one fit. Any other single fit may be one that the function has tuned itself.
    is_cut_short = grid is not None and (STEP in grid or ("lam" in grid and coef.lambdas is not None))
    if len(coef) == 1 and "lambdas" not in entries and not is_cut_short:
        return _selection(entries | {"coef": RValue(coef.matrix.toarray()[:, 0], coef.names)}, columns)
    if others := entries.keys() - PATH_FIELDS:
        raise UsageError(f"a path cannot have {min(others)}, but only {', '.join(PATH_FIELDS)}")
    lambdas, intercepts = (
        checks.numbers(entries[name].entries, name) if name in entries else None
        for name in ("lambdas", "intercept")
    )
    if given is not None and len(given) >= len(coef) and (lambdas is None or np.array_equal(lambdas, given)):
        # glmnet and ncvreg end a path early once its fits saturate.
        lambdas = given[: len(coef)]
    path = coef.path(asked, coef.lambdas if lambdas is None else lambdas, intercepts)
    return path.replace(notices=entries["notices"].entries.tolist()) if "notices" in entries else path


def _selection(entries: dict[str, RValue], columns: Columns) -> Selection:
    fields: dict[str, Any] = {}
    for name, value in entries.items():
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
    entries, intercept = value.entries, None
    at, positions = columns.places(value.names, len(entries), field)
    if at is not None:
        intercept, entries = entries[at], np.delete(entries, at, axis=0)
    if positions is None:
        return intercept, entries
    kind = bool if field == "support" else float
    filled = np.full((len(columns), *entries.shape[1:]), FOR_UNNAMED_COLUMNS[field], kind)
    filled[positions] = entries
    return intercept, filled

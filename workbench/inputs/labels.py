"""Matching rows and columns by their labels, where a caller passes pandas objects or dicts."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any

from workbench.errors import UsageError, suggest

Labels = Sequence[Hashable]


def is_pandas(values: object) -> bool:
    return hasattr(values, "iloc")


def numbered(labels: Labels) -> bool:
    """Whether these are 0, 1, 2, ..., which pandas also gives to what has no labels."""
    return all(isinstance(label, Integral) and label == at for at, label in enumerate(labels))


def of_columns(X: Any) -> tuple[Hashable, ...] | None:
    """The labels of a data frame's columns."""
    columns = getattr(X, "columns", None)
    if columns is None or not (is_pandas(X) or all(isinstance(name, str) for name in columns)):
        return None
    return tuple(columns)


def as_names(labels: Labels | None) -> tuple[str, ...] | None:
    """Column labels as text. Numbers name nothing if they are 0, 1, 2, ..., or if they repeat."""
    if labels is None or numbered(labels):
        return None
    if len(set(labels)) < len(labels) and not any(isinstance(label, str) for label in labels):
        return None
    return tuple(map(str, labels))


def by_row(X: Any, y: Any, **others: Any) -> list[Any]:
    """y and the others, with their rows in the order of X's labels, or of y's if X has none."""
    given = {"X": X, "y": y, **others}
    labelled = [what for what, values in given.items() if values is not None and is_pandas(values)]
    for what in labelled[1:]:
        first, values = labelled[0], given[what]
        # A wrong length has a plainer message of its own.
        if values.index.equals(given[first].index) or len(values) != len(given[first]):
            continue
        if first not in ("X", "y"):
            raise UsageError(
                f"{first} and {what} have different row labels, and X and y have none to say which order is "
                "theirs. Put both in the order of X, and pass them with .to_numpy()"
            )
        given[what] = _in_row_order(values, what, given[first].index.tolist(), first)
    return list(given.values())[1:]


def _in_row_order(values: Any, what: str, wanted: Labels, first: str) -> Any:
    offered = values.index.tolist()
    # As sets, since a comparison with pandas' NA has no truth value.
    if all(len({one, other}) == 1 for one, other in zip(offered, wanted, strict=True)):
        return values
    by_position = f"If the rows already correspond by position, pass {what}.to_numpy()"
    # After reset_index, labels 0, 1, 2, ... may no longer say which row is which.
    renumbered = first if numbered(wanted) else what if numbered(offered) else None
    positions = {label: position for position, label in enumerate(offered)}
    if len(positions) == len(offered) and positions.keys() == set(wanted):
        if renumbered:
            warnings.warn(
                f"{what} has the row labels of {first} in another order, and was matched by label. "
                f"But those of {renumbered} are 0, 1, 2, ..., as after reset_index. {by_position}; "
                f"if by label, {what}.loc[{first}.index].",
                stacklevel=2,
            )
        return values.iloc[[positions[label] for label in wanted]]
    if renumbered:
        warnings.warn(
            f"{what} and {first} have different row labels, and those of {renumbered} are just 0, 1, 2, ..., "
            f"so their rows were paired by position. If that is right, pass {what}.to_numpy().",
            stacklevel=2,
        )
        return values
    absent = [label for label in wanted if label not in positions]
    if absent:
        cause = f"it has no row labelled {absent[0]!r}"
    else:
        cause = f"the label {Counter(wanted).most_common(1)[0][0]!r} is repeated, and their orders differ"
    raise UsageError(f"{what} cannot be matched to the rows of {first}: {cause}. {by_position}")


def column_order(wanted: Labels | None, offered: Labels, what: str) -> list[int] | None:
    """Where each wanted label lies among those that ``what`` offers. None if they go by position."""
    by_position = f"If the columns already correspond by position, pass {what}.to_numpy()"
    if wanted is None:
        if not numbered(offered) and set(offered) == set(range(len(offered))):
            raise UsageError(
                f"{what} has column numbers out of order, but the data had no labels to match them to. "
                f"Sort it by label. {by_position}"
            )
        return None
    if tuple(wanted) == tuple(offered):
        return None
    # A stored fit and a file's heading keep a label only as text.
    positions: dict[Hashable, int] = {str(label): position for position, label in enumerate(offered)}
    positions |= {label: position for position, label in enumerate(offered)}
    order = [positions.get(label, positions.get(str(label), -1)) for label in wanted]
    if max(order, default=-1) < 0 and (numbered(wanted) or numbered(offered)):
        return None
    counts = Counter(offered)
    for label, position in zip(wanted, order, strict=True):
        if position < 0:
            hint = suggest(label, list(map(str, offered))) if isinstance(label, str) else by_position
            lacks = "column" if what == "X" else "value for column"
            raise UsageError(f"{what} has no {lacks} {label!r}. {hint}")
        if counts[offered[position]] > 1:
            raise UsageError(f"{what} has two columns labelled {label!r}. {by_position}")
    if len(set(order)) < len(order):
        raise UsageError(f"the data's column labels repeat, so {what} cannot be matched. {by_position}")
    return order


def in_column_order(X: Any, wanted: Labels | None) -> Any:
    """The wanted columns of a data frame. Anything else is returned as it is."""
    offered = of_columns(X)
    if offered is None or (order := column_order(wanted, offered, "X")) is None:
        return X
    return X.iloc[:, order] if is_pandas(X) else X[[offered[position] for position in order]]


def by_column(values: Any, wanted: Labels | None, what: str) -> Any:
    """A dict, a Series, or a frame of one row or column, as a list in the wanted order."""
    if is_pandas(values) and values.ndim == 2 and 1 in values.shape:
        values = values.iloc[:, 0] if values.shape[1] == 1 else values.iloc[0]
    is_dict = isinstance(values, Mapping)
    if not is_dict and not (is_pandas(values) and values.ndim == 1):
        return values
    offered, entries = list(values.keys()), [value for _, value in values.items()]
    if wanted is None and is_dict:
        wanted = range(len(offered))
    if wanted is not None:
        names = list(map(str, wanted))
        known = {*wanted, *names}
        unknown = [label for label in offered if label not in known and str(label) not in known]
        if unknown and (is_dict or not (numbered(wanted) or numbered(offered))):
            hint = suggest(str(unknown[0]), names)
            raise UsageError(f"{what} names {unknown[0]!r}, which X does not have. {hint}")
    order = column_order(wanted, offered, what)
    if order is None or len(order) < len(entries):
        return entries
    return [entries[position] for position in order]


def of_result(
    values: Any, names: Labels | None, p: int, what: str, *, knows_names: bool = True, others: bool = False
) -> Any:
    """A method's pandas result in the order of the columns, if its labels are their names or positions.

    A method that was not told the names may share a few by chance, so it must then have them all.
    ``others`` allows further labels beside the names, such as an intercept's, and leaves them out.
    """
    if not is_pandas(values):
        return values
    if values.ndim == 2 and len(values) == 1 < p:
        values = values.iloc[0]
    offered, wanted = list(values.index), names or ()
    named = not set(map(str, offered)).isdisjoint(wanted) if knows_names else set(offered) >= set(wanted)
    if set(offered) == set(range(p)):
        wanted = range(p)
    elif not (names and named):
        return values
    if not others:
        return by_column(values, wanted, what)
    order = column_order(wanted, offered, what)
    return values if order is None else values.iloc[order]

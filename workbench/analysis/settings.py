"""A study's settings as a table with a row per scenario, and numbers derived from them, such as n/p."""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from workbench.analysis.design import Design, is_number
from workbench.analysis.records import Scalar, ScenarioInfo
from workbench.arrays import IntArray
from workbench.errors import UsageError, suggest
from workbench.specs.arithmetic import OPERATIONS, SYMBOLS, apply

SHAPE = "n/p"
MOST_KINDS = 40
"""Text with more values, such as the names of files, labels scenarios and does not group them."""


class SettingTable:
    """A column holds floats or text, and is null where a scenario lacks the setting."""

    def __init__(self, design: Design, scenarios: Sequence[ScenarioInfo]) -> None:
        self.labels = [scenario.label for scenario in scenarios]
        rows = [design.settings[label] for label in self.labels]
        names = dict.fromkeys(name for own in rows for name in own)
        self._columns = {name: _column(name, [own.get(name) for own in rows]) for name in names}
        self.varying = design.varying(self.labels)
        for size in ("n", "p"):
            # A size need not be a parameter: it may follow from another, or from a file.
            drawn = _column(size, [getattr(scenario, size) or None for scenario in scenarios])
            stated = any(self._columns[name].equals(drawn) for name in self.varying)
            if size not in self.varying:
                self._columns[size] = drawn
                self.varying += [size] if drawn.drop_nulls().n_unique() > 1 and not stated else []

    def usual(self, *, derived: bool = False) -> list[str]:
        """Those that group the scenarios; if ``derived``, also n/p where it says more than n or p."""
        columns = map(self._columns.__getitem__, self.varying)
        names = [c.name for c in columns if c.dtype != pl.String or c.n_unique() <= MOST_KINDS]
        if derived and all(self.column(name).n_unique() > 1 for name in ("n", "p", SHAPE)):
            names += [] if any(same_groups(self.column(SHAPE), self.column(n)) for n in "np") else [SHAPE]
        return names

    def frame(self, names: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame(list({column.name: column for column in map(self.column, names)}.values()))

    def column(self, name: str) -> pl.Series:
        """A setting by its name or the end of it, or arithmetic on settings."""
        if full := self._find(name):
            return self._columns[full]
        # Rounded, so that one value reached in two ways is one value.
        return pl.Series(name, self._evaluate(_parsed(name)), pl.Float64).round_sig_figs(10)

    def is_derived(self, name: str) -> bool:
        """Whether it is arithmetic, or a size that follows from other settings."""
        return name in self.varying or not name.replace(".", "_").isidentifier()

    def ingredients(self, name: str) -> set[str]:
        """The settings that arithmetic is made from; none for a plain setting."""
        if self._find(name):
            return set()
        nodes = (node for node in ast.walk(_parsed(name)) if isinstance(node, ast.Name | ast.Attribute))
        # The walk also meets the "beta" of "beta.count", which is text.
        found = (self._columns[full] for node in nodes if (full := self._find(ast.unparse(node))))
        return {column.name for column in found if column.dtype != pl.String}

    def _find(self, name: str) -> str | None:
        if name in self.varying:
            return name
        for known in (self.varying, self._columns):
            nested = [full for full in known if full.endswith(f".{name}")]
            if name in known or len(nested) == 1:
                return name if name in known else nested[0]
            if nested:
                raise UsageError(f"{name} could be {' or '.join(nested)}; write one of those")
        return None

    def _evaluate(self, node: ast.expr) -> list[float | None]:
        """With the arithmetic of specs. None where a scenario lacks a setting, or there is no result."""
        match node:
            case ast.Constant(value=int() | float() as number):
                return [number] * len(self.labels)
            case ast.Name() | ast.Attribute():
                if not (full := self._find(name := ast.unparse(node))):
                    raise UsageError(f"the scenarios have no setting {name!r}. {suggest(name, self.varying)}")
                if self._columns[full].dtype == pl.String:
                    raise UsageError(f"{name} is not a number, so it cannot be part of arithmetic")
                return self._columns[full].to_list()
            case ast.BinOp(left, sign, right) if type(sign) in SYMBOLS:
                operation, operands = SYMBOLS[type(sign)], [left, right]
            case ast.Call(ast.Name(operation), [_, *_] as operands, []) if operation in OPERATIONS:
                pass
            case _:
                raise UsageError(f"cannot compute {ast.unparse(node)} from the settings")
        rows: Iterable[Any] = zip(*map(self._evaluate, operands), strict=True)
        return [apply(operation, numbers) for numbers in rows]


def _parsed(text: str) -> ast.expr:
    try:
        if len(text) <= 200:
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        pass
    raise UsageError(f"{text!r} is neither a setting nor short arithmetic on settings, such as n/p")


def _column(name: str, values: Sequence[Scalar | None]) -> pl.Series:
    given = [None if value == "None" else value for value in values]
    if all(value is None or is_number(value) for value in given):
        return pl.Series(name, given, pl.Float64)
    return pl.Series(name, [None if value is None else str(value) for value in given], pl.String)


def groups(*columns: pl.Series) -> IntArray:
    """For each scenario, the number of its combination of values, in order of appearance."""
    numbers: dict[object, int] = {}
    rows = zip(*(column.to_list() for column in columns), strict=True)
    return np.array([numbers.setdefault(row, len(numbers)) for row in rows])


def same_groups(first: pl.Series, second: pl.Series) -> bool:
    """Whether two settings move together, so that nothing can tell their effects apart."""
    return bool((groups(first) == groups(second)).all())


def binned(column: pl.Series, most: int) -> pl.Series:
    """Numbers with more than ``most`` values go in that many bins, each named by its middle value."""
    if column.dtype == pl.String or column.drop_nulls().n_unique() <= most:
        return column
    value = pl.first()
    place = (value.rank("dense") - 1) * most // value.drop_nulls().n_unique()
    return column.to_frame().select(value.quantile(0.5, "lower").over(place)).to_series()

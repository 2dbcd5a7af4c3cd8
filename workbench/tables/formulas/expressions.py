"""Arithmetic on columns, held as data. ``FUNCTIONS`` is all that a formula or a saved model can compute."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.arrays import FloatArray

Columns = Mapping[str, FloatArray]


def _test(holds: Callable[[FloatArray, FloatArray], Any]) -> Callable[..., Any]:
    """As 1 or 0, and missing if either side is."""
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b))


FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    **{
        name: (1, getattr(np, name))
        for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor")
    },
    "pmin": (2, np.minimum),
    "pmax": (2, np.maximum),
    "ifelse": (3, lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no))),
    "+": (2, np.add),
    "-": (2, np.subtract),
    "*": (2, np.multiply),
    "/": (2, np.divide),
    "**": (2, np.power),
    "<": (2, _test(np.less)),
    "<=": (2, _test(np.less_equal)),
    ">": (2, _test(np.greater)),
    ">=": (2, _test(np.greater_equal)),
    "==": (2, _test(np.equal)),
    "!=": (2, _test(np.not_equal)),
    "&": (2, _test(np.logical_and)),
    "|": (2, _test(np.logical_or)),
}
"""How many arguments each takes, and what it does."""


@dataclass(frozen=True)
class Expression:
    function: str
    arguments: tuple[Operand, ...]

    def __post_init__(self) -> None:
        if self.function not in FUNCTIONS or len(self.arguments) != FUNCTIONS[self.function][0]:
            raise ValueError("it has a function that formulas lack")


Operand = Expression | str | float
"""Text names a column of numbers, or a level's indicator."""


def value(operand: Operand, columns: Columns) -> FloatArray:
    """It is not finite where a cell is missing, or outside a function's domain."""
    if not isinstance(operand, Expression):
        return columns[operand] if isinstance(operand, str) else np.array(operand, dtype=float)
    with np.errstate(all="ignore"):
        return np.asarray(
            FUNCTIONS[operand.function][1](*(value(each, columns) for each in operand.arguments))
        )


def columns_of(operand: Operand) -> list[str]:
    if isinstance(operand, Expression):
        return [name for argument in operand.arguments for name in columns_of(argument)]
    return [operand] if isinstance(operand, str) else []

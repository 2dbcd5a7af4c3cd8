"""The operations that a spec may apply to numbers. They work on floats, so none can take long."""

import ast
import math
import operator
from collections.abc import Callable

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Pow: "**",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.And: "and", ast.Or: "or",
}  # fmt: skip
CONDITIONS: dict[str, Callable[..., float]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "and": lambda *parts: all(parts),
    "or": lambda *parts: any(parts),
}
OPERATIONS: dict[str, Callable[..., float]] = CONDITIONS | {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda left, right: math.floor(_tidy(left / right)),
    "**": math.pow,
    "sqrt": math.sqrt,
    "log": math.log,
    "exp": math.exp,
    "round": lambda number: math.floor(number + 0.5),
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
}
LARGEST_WHOLE = 1e15


def apply(name: str, numbers: list[float]) -> float | None:
    """The result, as an int if it is whole; None if there is no finite one."""
    try:
        result = _tidy(OPERATIONS[name](*map(float, numbers)))
    except (ArithmeticError, ValueError, TypeError):
        return None
    if not math.isfinite(result):
        return None
    return int(result) if result.is_integer() and abs(result) < LARGEST_WHOLE else result


def _tidy(number: float) -> float:
    """Without the rounding error of binary fractions, so that 0.1 * 30 is a count."""
    short = float(f"{number:.12g}")
    return short if math.isclose(short, number, rel_tol=1e-14) else float(number)

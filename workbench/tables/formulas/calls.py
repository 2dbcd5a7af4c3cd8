"""A factor of a term, such as ``log(dose)`` or ``ns(age, df=4)``, checked and turned into a ``Basis``."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from workbench.arrays import FloatArray
from workbench.errors import suggest
from workbench.tables import categories
from workbench.tables.coding import Variable
from workbench.tables.formulas import syntax
from workbench.tables.formulas.bases import HIGHEST_DEGREE, MOST_KNOTS, Basis, orthogonal_polynomials
from workbench.tables.formulas.expressions import FUNCTIONS, Columns, Expression, Operand, value
from workbench.tables.wording import listed, quoted

OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.And: "&", ast.Or: "|",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
SUMMARIES: dict[str, Callable[[FloatArray], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: x.std(ddof=1),
}
_SPLINE = ("df", "knots", "lower_bound", "upper_bound", "Boundary_knots")
PARAMETERS = {
    "cr": _SPLINE,
    "cc": _SPLINE,
    "ns": _SPLINE,
    "bs": ("df", "knots", "degree", *_SPLINE[2:]),
    "poly": ("degree", "raw"),
}
"""Of each basis, after its variable."""
KNOWN = [*PARAMETERS, "C", "I", "center", "scale", *filter(str.isalnum, FUNCTIONS), *SUMMARIES]
DEEPEST = 100


@dataclass(frozen=True)
class Calls:
    """Each method raises a ValueError that says what is wrong with its tree."""

    names: Sequence[str]
    """Of the table's columns."""
    variables: Mapping[str, Variable]
    training: Columns | None
    """What knots and means are learnt from. A target has none, since held-out outcomes would be in them."""

    def basis(self, tree: ast.expr) -> Basis:
        if (variable := self._factor(tree)) is not None:
            return Basis("levels", tuple(variable.columns))
        if not (isinstance(tree, ast.Call) and (kind := ast.unparse(tree.func)) in PARAMETERS and tree.args):
            return Basis("numbers", (self.operand(tree),))
        given = dict(zip(PARAMETERS[kind], tree.args[1:], strict=False))
        given |= {str(keyword.arg): keyword.value for keyword in tree.keywords}
        if given.keys() - PARAMETERS[kind] or len(given) < len(tree.args) - 1 + len(tree.keywords):
            takes = listed((name.replace("y_k", "y.k") for name in PARAMETERS[kind]), quote=False)
            raise ValueError(f"{kind} takes one variable, and then {takes}")
        settings = {name: self._numbers(node) for name, node in given.items()}
        of = self.operand(tree.args[0])
        x = self._known(of)
        if kind != "poly":
            return _spline(kind, of, x, settings)
        degree = _whole(settings, "degree", 1, HIGHEST_DEGREE, 1)
        if _whole(settings, "raw", 0, 1, 0):
            return Basis("numbers", tuple(Expression("**", (of, power + 1.0)) for power in range(degree)))
        if degree >= len(np.unique(x)):
            raise ValueError(f"the degree must be below the number of different values, {len(np.unique(x))}")
        return orthogonal_polynomials(of, x, degree)

    def operand(self, tree: ast.expr, depth: int = 0) -> Operand:
        if depth > DEEPEST:
            raise ValueError(f"it has more than {DEEPEST} steps")

        def of(function: str, *arguments: ast.expr) -> Operand:
            return Expression(function, tuple(self.operand(each, depth + 1) for each in arguments))

        match tree:
            case ast.Constant(int() | float() as number) if number < 1e300:
                return float(number)
            case ast.Name("pi"):
                return math.pi
            case ast.Name() if (column := syntax.column_at(tree)) is not None:
                if self._factor(tree):
                    raise ValueError(f"{quoted(self.names[column])} is a factor, and not a number")
                return self.names[column]
            case ast.UnaryOp(ast.USub(), argument):
                return of("-", ast.Constant(0), argument)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(level)]) if self._factor(
                left
            ):
                return Expression(OPERATORS[type(op)], (self._indicator(left, str(level)), 1.0))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
                return of(OPERATORS[type(op)], left, right)
            case ast.BoolOp(op, [*others, last]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(op, others)
                return of(OPERATORS[type(op)], rest, last)
            case ast.Call(ast.Name("I"), [argument], []):
                return self.operand(argument, depth + 1)
            case ast.Call(ast.Name(name), [argument], []) if name in SUMMARIES:
                return float(SUMMARIES[name](self._known(self.operand(argument, depth + 1))))
            case ast.Call(ast.Name("center" | "scale" as name), [argument], []):
                x = self._known(inner := self.operand(argument, depth + 1))
                centred = Expression("-", (inner, float(x.mean())))
                return centred if name == "center" else Expression("/", (centred, float(x.std(ddof=1))))
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                if len(arguments) == FUNCTIONS[name][0]:
                    return of(name, *arguments)
        raise ValueError(_why_not(tree))

    def _factor(self, tree: ast.expr) -> Variable | None:
        column = syntax.column_at(tree)
        variable = None if column is None else self.variables.get(self.names[column])
        return variable if variable and variable.levels else None

    def _indicator(self, tree: ast.expr, level: str) -> Operand:
        variable = self._factor(tree)
        assert variable is not None
        levels = list(variable.levels or ())
        if (place := categories.find_level(level, levels, dict(variable.labels))) is None:
            raise ValueError(
                f"{quoted(variable.name)} has no level {quoted(level)}. {suggest(level, levels)}"
            )
        one: Operand = 1.0
        if place:
            return variable.columns[place - 1]
        return reduce(lambda rest, other: Expression("-", (rest, other)), variable.columns, one)

    def _known(self, operand: Operand) -> FloatArray:
        if self.training is None:
            raise ValueError("a target cannot depend on its other rows. Write the numbers themselves")
        x = np.atleast_1d(value(operand, self.training))
        if len(x := x[np.isfinite(x)]) < 2 or not np.ptp(x):
            raise ValueError("it needs at least two different values")
        return x

    def _numbers(self, tree: ast.expr) -> list[float]:
        match tree:
            case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("c"), items, []):
                operands = [self.operand(item) for item in items]
            case _:
                operands = [self.operand(tree)]
        values = [value(operand, self.training or {}) for operand in operands]
        if any(each.ndim or not np.isfinite(each) for each in values):
            raise ValueError("it takes one variable, and its settings must be numbers")
        return list(map(float, values))


def _why_not(tree: ast.expr) -> str:
    if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name)):
        return "only numbers, columns, + - * / ^, comparisons, & and | can be used, and a factor only with =="
    if (name := tree.func.id) == "C":
        return "C() and factor() take one column. --reference chooses its level, and I(x > 3) is an indicator"
    if name in PARAMETERS:
        return f"{name}() takes a variable first, and cannot be inside another function"
    if name in KNOWN:
        return f"{name}() takes {FUNCTIONS.get(name, (1,))[0]} unnamed argument(s)"
    return f"formulas have no function {quoted(name)}. They have {', '.join(KNOWN)}"


def _whole(settings: Mapping[str, list[float]], name: str, low: int, high: int, default: int) -> int:
    given = settings.get(name, [default])
    if len(given) != 1 or given[0] not in range(low, high + 1):
        raise ValueError(f"{name} must be a whole number from {low} to {high}")
    return int(given[0])


def _spline(kind: Any, of: Operand, x: FloatArray, settings: Mapping[str, list[float]]) -> Basis:
    """Knots are placed as by R's ns and bs, and by formulaic's and mgcv's cr and cc."""
    ends = settings.get("lower_bound", [x.min()]) + settings.get("upper_bound", [x.max()])
    if len(ends := settings.get("Boundary_knots", ends)) != 2 or not ends[0] < ends[1]:
        raise ValueError("it needs one lower bound, below one upper bound")
    degree = _whole(settings, "degree", 1, HIGHEST_DEGREE, 3)
    if ("df" in settings) == ("knots" in settings) and (kind != "bs" or "df" in settings):
        raise ValueError("give either df or knots, as in df=4")
    inner = np.sort(settings.get("knots", []))
    if "knots" not in settings:
        fewest = {"cr": 2, "cc": 1, "ns": 1, "bs": degree}[kind]
        count = _whole(settings, "df", fewest + (kind == "cc"), MOST_KNOTS - 2, fewest) - fewest
        x = x[(ends[0] <= x) & (x <= ends[1])]
        if not len(x):
            raise ValueError("no value lies within its bounds")
        inner = np.quantile(np.unique(x) if kind in ("cr", "cc") else x, np.linspace(0, 1, count + 2)[1:-1])
    knots = np.array([ends[0], *inner, ends[1]])
    if not (np.diff(knots) > 0).all():
        shown = listed(map("{:g}".format, knots), quote=False)
        raise ValueError(
            f"its knots must differ and lie between its ends, but are {shown}. "
            "Give other knots=, or a smaller df; or use cr, which ignores ties"
        )
    return Basis(kind, (of,), tuple(knots.tolist()), degree)

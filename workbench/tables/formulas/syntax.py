"""From a formula's text to its terms, each a list of the syntax trees of its factors."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from workbench.errors import UsageError
from workbench.tables.wording import quoted

MOST_PRODUCTS = 50_000
_SIGNS = r"""\s`'"()\[\]{}+\-*/^:~,=<>!&|%"""
_NAME = rf"\.?[^\d.{_SIGNS}][^{_SIGNS}]*"
TOKEN = re.compile(
    rf"""(?P<text>"[^"\\]*"|'[^'\\]*')|(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)"""
    rf"|(\w+::|np\.|numpy\.)?(?P<call>{_NAME})\s*\(|(?P<keyword>{_NAME})\s*=(?!=)"
    rf"|`(?P<quoted>[^`]+)`|(?P<name>{_NAME})|%in%|[<>=!]=|\*\*|&&|\|\||\S"
)
ALIAS = re.compile(r"""'[^']*'|"[^"]*"|\bv(\d+)\b| and | or """)
AS_FACTOR = ("C", "factor", "as.factor")
CONSTANTS = {
    **dict.fromkeys(("TRUE", "True", "T"), "True"),
    **dict.fromkeys(("FALSE", "False", "F"), "False"),
    **dict.fromkeys(("pi", "np.pi"), "pi"),
}
IN_PYTHON = {"^": "**", "&": "and", "&&": "and", "|": "or", "||": "or", "{": "I(", "}": ")", ".": "(.)"}
BY_OPTION = {
    "Surv": "write the time alone before ~, and give --status, and any start of follow-up as --entry",
    "cbind": "write the successes alone before ~, and give the column of their totals as --trials",
    "offset": "give the column as --offset, or as --exposure if its logarithm is the offset",
    "strata": "give the column as --strata",
    "cluster": "give the column as --groups",
    "relevel": "give --reference COLUMN=LEVEL",
    "Treatment": "give --reference COLUMN=LEVEL",
    "s": "write a spline with so many knots, such as cr(x, df=5)",
    "rcs": "write cr(x, df=5) or ns(x, df=4), which are restricted cubic splines with five knots",
    "pspline": "write a spline with so many knots, such as ns(x, df=4)",
}
"""What to do in place of some of R's functions."""

Factors = tuple[ast.expr, ...]


class Names(NamedTuple):
    every: list[str]
    as_factors: list[str]


def names_in(text: str) -> Names:
    """All that may name a column. Functions for which there is an option are refused."""
    tokens, found = list(TOKEN.finditer(text)), Names([], [])
    for at, token in enumerate(tokens):
        if token["call"] in BY_OPTION:
            raise UsageError(f"a formula takes no {token['call']}(): {BY_OPTION[token['call']]}")
        if name := token["quoted"] or token["name"]:
            found.every.append(name)
            if at and tokens[at - 1]["call"] in AS_FACTOR and text[token.end() :].lstrip().startswith(")"):
                found.as_factors.append(name)
    return found


def _aliased(text: str, column_of: Callable[[str], int | None]) -> str:
    """With v7 for column 7, so that `class`, Solar.R and other spellings of a name trouble no parser."""
    parts, in_call = [], [False]
    for token in TOKEN.finditer(text):
        part, name = IN_PYTHON.get(token[0], token[0]), token["quoted"] or token["name"]
        if name:
            column = column_of(name)
            part = CONSTANTS[name] if column is None else f"v{column}"
        elif token["call"]:
            part = "C(" if token["call"] in AS_FACTOR else f"{token['call'].replace('.', '_')}("
        elif token["keyword"]:
            part = f"{token['keyword'].replace('.', '_')}="
        elif part == "or" and not in_call[-1]:
            raise UsageError("a formula takes no |. If rows belong together, give their label as --groups")
        if part.endswith("("):
            in_call.append(in_call[-1] or part != "(")
        elif part == ")" and len(in_call) > 1:
            in_call.pop()
        parts.append(part)
    return " ".join(parts)


def _size(node: Any, dot: int) -> int:
    """At most how many products formulaic would form."""
    total = 0
    # A long sum is a deep tree.
    while hasattr(node, "operator") and node.operator.symbol in "+-~":
        node, *others = node.args
        total += sum(_size(other, dot) for other in others)
    if not hasattr(node, "operator"):
        return total + 1
    if node.operator.symbol == ".":
        return total + dot
    left, right = node.args
    if node.operator.symbol == "**":
        if not hasattr(left, "operator"):
            raise UsageError(
                "in a formula, ^ crosses terms, so x^2 would be just x. Write I(x^2) for a square"
            )
        power = getattr(right, "token", "")
        return int(total + max(_size(left, dot), 2) ** (min(int(power), 64) if power.isdecimal() else 64))
    a, b = _size(left, dot), _size(right, dot)
    return total + a * b + (0 if node.operator.symbol == ":" else a + b)


def terms_of(text: str, column_of: Callable[[str], int | None], dot: Sequence[int]) -> list[Factors]:
    """Of one side of a formula, with the main effects first. ``dot`` are the columns that "." stands for."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser, aliased = DefaultFormulaParser(), f"~ {_aliased(text, column_of)}"
    context = {"__formulaic_variables_available__": [f"v{column}" for column in dot]}
    try:
        if _size(parser.get_ast(aliased, context=context), len(dot)) > MOST_PRODUCTS + 2 * len(dot):
            raise UsageError(f"{quoted(text)} has too many terms: the limit is {MOST_PRODUCTS:,} products")
        terms = [
            [each.expr for each in term.factors] for term in parser.get_terms(aliased, context=context).root
        ]
        trees = {each: ast.parse(each, mode="eval").body for term in terms for each in term}
    except UsageError:
        raise
    except (FormulaicError, SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        raise UsageError(
            f"cannot read {quoted(text)} in the formula. Join terms with + - * : or ^, do arithmetic inside "
            "I(), and put `backticks` around a name with spaces or signs"
        ) from None
    if ["1"] not in terms:
        raise UsageError(
            "a formula takes no 0 or -1. For a fit through the origin, give a penalty fit_intercept=False, "
            'as in -m "lasso(fit_intercept=False)"; a factor is still set against its reference level'
        )
    return [tuple(map(trees.__getitem__, term)) for term in sorted(terms, key=len) if term != ["1"]]


def column_at(node: ast.AST) -> int | None:
    return int(node.id[1:]) if isinstance(node, ast.Name) and re.fullmatch(r"v\d+", node.id) else None


def unwrapped(tree: ast.expr) -> ast.expr:
    """The x of C(x), whose column is read as a factor already."""
    match tree:
        case ast.Call(ast.Name("C"), [ast.Name() as column], []):
            return column
    return tree


def columns_in(*trees: ast.AST) -> list[int]:
    found = (column_at(node) for tree in trees for node in ast.walk(tree))
    return list(dict.fromkeys(column for column in found if column is not None))


def written(tree: ast.expr, names: Sequence[str]) -> str:
    """With the columns' own names again."""
    if (column := column_at(tree)) is not None:
        return names[column]

    def restored(match: re.Match[str]) -> str:
        if not match[1]:
            return {" and ": " & ", " or ": " | "}.get(match[0], match[0])
        name = names[int(match[1])]
        return name if re.fullmatch(_NAME, name) else f"`{name}`"

    return ALIAS.sub(restored, ast.unparse(tree))

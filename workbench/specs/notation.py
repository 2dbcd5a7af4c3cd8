"""Specs as text: Python call expressions that are read with ``ast`` and never evaluated."""

import ast
import itertools
import json
import math
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from workbench.errors import UsageError, shorten
from workbench.specs import arithmetic

MOST_CHARACTERS = 200_000
MOST_LEVELS = 20
MOST_CROSSED = 10_000
MOST_VALUES = 2_000_000
"""The most values in one spec, after ``each`` and ``repeat`` are expanded."""
SPELLING = "names use _ and not -, and other text, such as a file's name, goes in quotes"
LEFT_OUT = object()


@dataclass(frozen=True)
class Call:
    """``name(args, keywords)``. Values are calls, numbers, text, None, or tuples for lists.

    Until it is expanded, ``2 * n`` is a call too, named by its operator.
    """

    name: str
    args: tuple[Any, ...] = ()
    keywords: tuple[tuple[str, Any], ...] = ()

    @property
    def is_word(self) -> bool:
        return not self.args and not self.keywords

    @property
    def values(self) -> tuple[Any, ...]:
        return (*self.args, *(value for _, value in self.keywords))

    def with_values(self, values: tuple[Any, ...]) -> "Call":
        count = len(self.args)
        names = (name for name, _ in self.keywords)
        return Call(self.name, values[:count], tuple(zip(names, values[count:], strict=True)))


def parse(text: str) -> Any:
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"a spec may have at most {MOST_CHARACTERS:,} characters, not {len(text):,}")
    text = text.strip()
    if not text:
        raise UsageError("a spec is empty; write a name such as lasso, or a call such as scad(a=3)")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
        return _read(tree.body, text, 0)
    except UsageError as error:
        cause = str(error)
    except SyntaxError as error:
        cause = _explain(error, text)
    except ValueError as error:
        cause = str(error)
    except (RecursionError, MemoryError):
        cause = f"it is nested more than {MOST_LEVELS} levels deep"
    raise UsageError(f"cannot read the spec {shorten(text)!r}: {cause}")


def _explain(error: SyntaxError, text: str) -> str:
    if re.search(r"\blambda\s*=", text):
        return "write lam= for lambda"
    if "unicodeescape" in error.msg:
        return "in a path, write / or \\\\ for each backslash"
    return error.msg


def _read(node: ast.expr, text: str, level: int) -> Any:
    if level > MOST_LEVELS:
        raise UsageError(f"it is nested more than {MOST_LEVELS} levels deep")
    match node:
        case ast.Constant(value=int() as value) if value.bit_length() > 10_000:
            raise UsageError("a number in it is too large")
        case ast.Constant(value=None | bool() | int() | float() | str() as value):
            return value
        case ast.Name(id="inf"):
            return math.inf
        case ast.Name(id=name):
            # Python normalises identifiers (NFKC), but a bare word may be a column's name, so use its source.
            return Call(name if text.isascii() else str(ast.get_source_segment(text, node)))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            number = _read(operand, text, level + 1)
            if type(number) in (int, float):
                return -number if isinstance(sign, ast.USub) else number
            if isinstance(number, Call):
                return Call("*", (-1 if isinstance(sign, ast.USub) else 1, number))
        case ast.BinOp(op=op, left=left, right=right) if type(op) in arithmetic.SYMBOLS:
            return _operation(op, [left, right], text, level)
        case ast.BoolOp(op=joined, values=parts):
            return _operation(joined, parts, text, level)
        case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in arithmetic.SYMBOLS:
            return _operation(test, [left, right], text, level)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(_read(item, text, level + 1) for item in items)
        case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if all(k.arg for k in keywords):
            call = Call(
                name,
                tuple(_read(arg, text, level + 1) for arg in args),
                tuple((str(k.arg), _read(k.value, text, level + 1)) for k in keywords),
            )
            _check_call(call)
            return call
    part = shorten(str(ast.get_source_segment(text, node)))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor):
        raise UsageError(f"write ** for the power in {part!r}")
    if isinstance(node, ast.Compare):
        raise UsageError(f"in place of {part!r}, compare two numbers at a time, as in 1 < n and n < 5")
    raise UsageError(f"{part!r} is not a name, a number, a list, a call or arithmetic; {SPELLING}")


def _operation(op: ast.AST, operands: list[ast.expr], text: str, level: int) -> Call:
    return Call(arithmetic.SYMBOLS[type(op)], tuple(_read(operand, text, level + 1) for operand in operands))


def _check_call(call: Call) -> None:
    seen = set()
    for name, _ in call.keywords:
        if name in seen:
            raise UsageError(f"{call.name} is given {name} twice")
        seen.add(name)
    if call.name == "each" and (call.keywords or not call.args):
        raise UsageError("each() needs one or more values and no keywords, as in each(50, 100)")
    if call.name == "repeat" and (call.keywords or len(call.args) != 2):
        raise UsageError("repeat() takes a value and a count, as in repeat(3, 20)")


def _is(node: Any, name: str) -> bool:
    return isinstance(node, Call) and node.name == name and bool(node.args)


def _children(node: Any) -> tuple[Any, ...]:
    return node.values if isinstance(node, Call) else node if isinstance(node, tuple) else ()


def expand(node: Any) -> list[Any]:
    """One tree for each combination of the ``each(...)`` in this one; the last varies fastest.

    Their arithmetic is done, and those that fail the condition ``where=`` are left out.
    """
    count = _combinations(node)
    if count > MOST_CROSSED:
        raise UsageError(f"each(...) may make at most {MOST_CROSSED:,} combinations in one spec")
    trees, values, computes = [], 0, _has_arithmetic(node)
    for written in _alternatives(node):
        tree = _computed(written) if computes else written
        values += max(_size(tree), _length(written) if computes else 0)
        if values > MOST_VALUES:
            raise UsageError(f"a spec may hold at most {MOST_VALUES:,} values, with each and repeat expanded")
        if tree is not LEFT_OUT:
            trees.append(tree)
    if not trees:
        raise UsageError(f"no combination meets where= in {shorten(render(node))}")
    return trees


def _is_operation(node: Any) -> bool:
    return isinstance(node, Call) and node.name in arithmetic.OPERATIONS and bool(node.args)


def _is_letter(node: Any) -> bool:
    """A longer word is text even beside a number of its name, as in ``loss=quantile, quantile=0.5``."""
    return isinstance(node, Call) and node.is_word and len(node.name) == 1


def _has_arithmetic(node: Any) -> bool:
    return _is_operation(node) or _is_letter(node) or any(map(_has_arithmetic, _children(node)))


def _length(node: Any) -> int:
    return sum(map(_length, _children(node))) or 1


def _computed(tree: Any) -> Any:
    """A tree without ``each``, with numbers in place of its arithmetic; or ``LEFT_OUT``."""
    if not isinstance(tree, Call):
        return tree
    if tree.name in arithmetic.SYMBOLS.values():
        raise UsageError(f"{shorten(render(tree))!r} is not a name or a call; {SPELLING}")
    condition = dict(tree.keywords).get("where")
    if not (isinstance(condition, Call) and condition.name in arithmetic.CONDITIONS):
        return _Scope(tree, None).call()
    rest = Call(tree.name, tree.args, tuple(pair for pair in tree.keywords if pair[0] != "where"))
    scope = _Scope(rest, None)
    return scope.call() if scope.number(condition, 0, is_condition=True) else LEFT_OUT


class _Scope:
    """A call, for the arithmetic inside it. A name is a keyword of this call or of one around it.

    Failing that, it is a keyword that only one call in the spec has.
    """

    def __init__(self, call: Call, outer: "_Scope | None") -> None:
        self._call, self._outer, self._given = call, outer, dict(call.keywords)
        self._numbers: dict[str, float] = {}

    def call(self) -> Call:
        return self._call.with_values(tuple(map(self.value, self._call.values)))

    def value(self, node: Any) -> Any:
        if _is_operation(node) or (_is_letter(node) and self._is_number(node.name)):
            return self.number(node, 0)
        if isinstance(node, Call):
            return _Scope(node, self).call()
        return tuple(map(self.value, node)) if isinstance(node, tuple) else node

    def number(self, node: Any, references: int, *, is_condition: bool = False) -> float:
        if type(node) in (int, float):
            return cast(float, node)
        if isinstance(node, Call) and node.is_word:
            return self._owner(node.name)._own(node.name, references + 1)
        if not _is_operation(node) or node.keywords:
            raise UsageError(f"{shorten(render(node))} is used in arithmetic, but is not a number")
        if node.name in arithmetic.CONDITIONS and not is_condition:
            raise UsageError(f"{shorten(render(node))} is a condition, for where= on the outermost call")
        numbers = [self.number(operand, references, is_condition=is_condition) for operand in node.args]
        if (result := arithmetic.apply(node.name, numbers)) is None:
            raise UsageError(f"{shorten(render(node.with_values(tuple(numbers))))} gives no finite number")
        return result

    def _own(self, name: str, references: int) -> float:
        if references > MOST_LEVELS:
            raise UsageError(f"{name} is defined in a circle, or through more than {MOST_LEVELS} others")
        if name not in self._numbers:
            self._numbers[name] = self.number(self._given[name], references)
        return self._numbers[name]

    def _is_number(self, name: str) -> bool:
        if name not in self._given:
            return self._outer is not None and self._outer._is_number(name)
        return type(self._given[name]) in (int, float) or _is_operation(self._given[name])

    def _owner(self, name: str) -> "_Scope":
        if name in self._given:
            return self
        if self._outer is not None:
            return self._outer._owner(name)
        owners = self._inner.get(name, [])
        if len(owners) == 1:
            return owners[0]
        if owners:
            raise UsageError(f"{shorten(name)} is used in arithmetic, but several calls set it")
        raise UsageError(
            f"arithmetic on {shorten(name)} needs {shorten(name)}=NUMBER in the spec; {SPELLING}"
        )

    @cached_property
    def _inner(self) -> "dict[str, list[_Scope]]":
        """The calls inside this one, by their keywords."""
        found = defaultdict(list)
        pending = [(self, node) for node in self._call.values]
        while pending:
            scope, node = pending.pop()
            if isinstance(node, Call) and node.keywords:
                scope = _Scope(node, scope)
                for name in scope._given:
                    found[name].append(scope)
            pending += [(scope, child) for child in _children(node)]
        return found


def _combinations(node: Any) -> int:
    counts = map(_combinations, _children(node))
    return sum(counts) if _is(node, "each") else math.prod(counts)


def _alternatives(node: Any) -> Any:
    if _is(node, "each"):
        return itertools.chain.from_iterable(map(_alternatives, node.args))
    if not _children(node):
        return [node]
    combinations = itertools.product(*map(_alternatives, _children(node)))
    return map(node.with_values, combinations) if isinstance(node, Call) else combinations


def _size(node: Any) -> int:
    if _is(node, "repeat"):
        return _size(node.args[0]) * max(_count(node), 1)
    return sum(map(_size, _children(node))) or 1


def _count(repeat: Call) -> int:
    count = repeat.args[1]
    if type(count) not in (int, float) or not 0 <= count < math.inf or count != int(count):
        raise UsageError(f"the count in {shorten(render(repeat))} must be a whole number, 0 or more")
    return int(count)


def expand_repeats(node: Any) -> Any:
    """``repeat(...)`` as a list, and a list with any ``repeat(...)`` spliced in. Others stay as they are."""
    if _is(node, "repeat"):
        value = expand_repeats(node.args[0])
        return (value if isinstance(value, tuple) else (value,)) * _count(node)
    if isinstance(node, tuple):
        parts = (expand_repeats(item) if _is(item, "repeat") else (item,) for item in node)
        return tuple(itertools.chain.from_iterable(parts))
    return node


def render(node: Any) -> str:
    """Tidy text that ``parse`` reads back as the same tree."""
    if _is_operation(node) and node.name in arithmetic.SYMBOLS.values():
        return f" {node.name} ".join(map(_operand, node.args))
    if isinstance(node, Call):
        parts = [*map(render, node.args), *(f"{name}={render(value)}" for name, value in node.keywords)]
        return f"{node.name}({', '.join(parts)})" if parts else node.name
    if isinstance(node, tuple):
        return f"[{', '.join(map(render, node))}]"
    if isinstance(node, str):
        return json.dumps(node, ensure_ascii=False)
    if isinstance(node, float):
        return re.sub(r"e\+?(-?)0*", r"e\1", repr(float(node)))
    return repr(node)


def _operand(node: Any) -> str:
    text = render(node)
    is_compound = _is_operation(node) and node.name in arithmetic.SYMBOLS.values()
    return f"({text})" if is_compound or text.startswith("-") else text


def take_label(call: Call) -> tuple[str, Call]:
    """What to display, and the call without its ``label=``. ``{n}`` in a label stands for the value of n."""
    rest = Call(call.name, call.args, tuple(pair for pair in call.keywords if pair[0] != "label"))
    if rest == call:
        return render(call), call
    label = dict(call.keywords)["label"]
    if isinstance(label, Call) and label.is_word:
        label = label.name
    given = _keyword_values(rest)

    def fill(match: re.Match[str]) -> str:
        value = given.get(match[1], match[0])
        return value if isinstance(value, str) else render(value)

    return re.sub(r"\{(\w+)\}", fill, checked_label(label)), rest


def checked_label(label: object) -> str:
    if not isinstance(label, str) or not label.strip() or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", label):
        raise UsageError(f"a label must be one line of text in quotes, not {shorten(ascii(label))}")
    return label


def _keyword_values(node: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if isinstance(node, Call):
        for value in node.values:
            found |= _keyword_values(value)
        found |= dict(node.keywords)
    return found

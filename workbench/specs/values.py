"""Checking a parameter's value against its annotation, and saying what the annotation allows."""

import copyreg
import math
import numbers
import os
import re
import types
from collections import abc
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import msgspec
import numpy as np

from workbench.contracts.component import Component, Named
from workbench.errors import UsageError, shorten, suggest
from workbench.specs.notation import Call, expand_repeats, render

WORDS = {"true": True, "false": False, "none": None, "null": None}
BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
CONSTRAINTS: dict[type, tuple[str, ...]] = {
    int: (*BOUNDS, "multiple_of"),
    float: (*BOUNDS, "multiple_of"),
    str: ("min_length", "max_length", "pattern"),
    list: ("min_length", "max_length"),
}
NOUNS = {
    type(None): "None",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path in quotes",
}
LISTS = (tuple, list, abc.Sequence, frozenset)
BuildComponent = Callable[[type[Component], Any], Component]


def _reduce_range(limit: msgspec.Meta) -> Any:
    return partial(msgspec.Meta, **dict(limit.__rich_repr__())), ()


# A class defined in a script is pickled by value for workers, so its annotations must pickle too.
copyreg.pickle(msgspec.Meta, _reduce_range)


class Mismatch(Exception):
    """The value is not of the type, or not in the range. Carries a hint, if there is one."""


class UnionMember(NamedTuple):
    """One member of a union."""

    type: Any
    origin: Any
    limits: tuple[msgspec.Meta, ...]

    @property
    def is_component(self) -> bool:
        return isinstance(self.origin, type) and issubclass(self.origin, Component)


def union_members(annotation: Any, limits: tuple[msgspec.Meta, ...] = ()) -> Iterator[UnionMember]:
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from union_members(args[0], (*limits, *(arg for arg in args if isinstance(arg, msgspec.Meta))))
    elif origin in (Union, types.UnionType):
        for arg in args:
            yield from union_members(arg, limits)
    elif hasattr(annotation, "__value__") and origin is None:
        yield from union_members(annotation.__value__, limits)
    else:
        yield UnionMember(annotation, origin or annotation, limits)


_ordered: dict[int, tuple[Any, list[UnionMember]]] = {}
"""By identity, since unions are equal whatever their order. An entry keeps its annotation alive."""


def _in_trial_order(annotation: Any) -> list[UnionMember]:
    """Lists come late, so a single value becomes a list of one only if no scalar type accepts it."""
    if id(annotation) not in _ordered:
        members = sorted(
            union_members(annotation), key=lambda each: (each.is_component, each.origin in LISTS)
        )
        _ordered[id(annotation)] = annotation, members
    return _ordered[id(annotation)][1]


def is_scalar(annotation: Any) -> bool:
    """Whether it takes only single values, so that a list must mean values to tune over."""
    return all(member.origin is Literal or member.origin in NOUNS for member in union_members(annotation))


def named_subclasses(cls: type[Component]) -> dict[str, type[Component]]:
    """The unregistered components that a field of this type can build, by name."""
    found: dict[str, type[Component]] = {}
    # If two share a name the newer wins: a notebook or a reloaded file has redefined the class.
    for subclass in cls.__subclasses__():
        found |= named_subclasses(subclass)
    return found | ({cls.name: cls} if hasattr(cls, "name") else {})


def describe(annotation: Any) -> str:
    """What an annotation allows, in words, such as "a number > 2 or None"."""
    phrases = [phrase for member in union_members(annotation) for phrase in _phrases(member)]
    if len(phrases) <= 2 and not any(" and " in phrase for phrase in phrases):
        return " or ".join(phrases)
    return ", ".join([*phrases[:-1], f"or {phrases[-1]}"]) if len(phrases) > 1 else phrases[0]


def _phrases(member: UnionMember) -> list[str]:
    origin, args = member.origin, get_args(member.type)
    if origin is Literal:
        return [arg if isinstance(arg, str) and arg.isidentifier() else render(arg) for arg in args]
    if member.is_component:
        built_in_place = origin.kind == "value"
        return (
            [f"{name}(...)" for name in named_subclasses(origin)] if built_in_place else [f"a {origin.kind}"]
        )
    if origin in LISTS:
        lengths = [
            f"{words} {length}"
            for limit in member.limits
            for words, length in (("at least", limit.min_length), ("at most", limit.max_length))
            if length is not None
        ]
        if origin is tuple and args and args[-1] is not ...:
            return [f"a list of {len(args)} ({'; '.join(map(describe, args))})"]
        items = re.sub(r"\ba (whole number|number|list)\b", r"\1s", describe(args[0])) if args else "values"
        return [" ".join(filter(None, ["a list of", " and ".join(lengths), items]))]
    bounds = [
        f"{words} {getattr(limit, key):,}"
        for limit in member.limits
        for key, words in BOUNDS.items()
        if getattr(limit, key) is not None and origin in (int, float)
    ]
    noun = "any value" if origin is Any else NOUNS.get(origin) or f"a {getattr(origin, '__name__', origin)}"
    return [f"{noun} {' and '.join(bounds)}".strip()]


def shown(value: Any) -> str:
    return shorten(render(value))


class Converter(NamedTuple):
    """Turns a parsed value, or one from Python, into exactly the annotated type."""

    build: BuildComponent

    def convert(self, value: Any, annotation: Any) -> Any:
        value = expand_repeats(value)
        hint = ""
        for member in _in_trial_order(annotation):
            try:
                return self._as(member, value)
            except Mismatch as mismatch:
                hint = hint or str(mismatch)
        if isinstance(value, Call) and value.is_word and value.name.lower() in WORDS:
            return self.convert(WORDS[value.name.lower()], annotation)
        raise Mismatch(hint)

    def _as(self, member: UnionMember, value: Any) -> Any:
        origin = member.origin
        word = value.name if isinstance(value, Call) and value.is_word else value
        word = word.item() if isinstance(word, np.generic) else word
        if member.is_component:
            return self._component(origin, value)
        if origin in LISTS:
            return _in_range(self._list(member, value), list, member.limits)
        if origin is Literal:
            return _literal(word, get_args(member.type))
        if origin in (int, float):
            return _in_range(_number(word, origin), origin, member.limits)
        if origin is Path and isinstance(word, str | os.PathLike):
            return Path(word)
        if origin in NOUNS:
            if isinstance(word, origin):
                return _in_range(word, origin, member.limits)
            raise Mismatch
        return _unchecked(value, origin)

    def _component(self, cls: type[Component], value: Any) -> Component:
        if isinstance(value, Named | Component):
            return self.build(cls, value)
        if value is None or isinstance(value, numbers.Number | tuple | list | np.ndarray):
            raise Mismatch
        if isinstance(value, Call) and value.is_word and value.name.lower() in WORDS:
            raise Mismatch
        if cls.kind == "value":
            known = named_subclasses(cls)
            if not isinstance(value, Call) or value.name not in known:
                raise Mismatch(_nearest(getattr(value, "name", ""), known))
        return self.build(cls, value)

    def _list(self, member: UnionMember, value: Any) -> Any:
        args = get_args(member.type)
        if isinstance(value, np.ndarray):
            value = value.tolist()
        items = value if isinstance(value, tuple | list | range | set | frozenset) else (value,)
        if member.origin is tuple and args and args[-1] is not ...:
            if len(items) != len(args):
                raise Mismatch
            return tuple(map(self.convert, items, args))
        # A long list usually comes from repeat(...), so each distinct object is converted only once.
        done: dict[int, Any] = {}
        items = tuple(items)
        for item in items:
            if id(item) not in done:
                done[id(item)] = self.convert(item, args[0] if args else Any)
        container = member.origin if member.origin in (list, frozenset) else tuple
        return container(done[id(item)] for item in items)


def _number(value: Any, kind: type) -> Any:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise Mismatch
    try:
        if not math.isfinite(value) or (kind is int and value != math.floor(value)):
            raise Mismatch
    except OverflowError:
        raise Mismatch from None
    return kind(value)


def _literal(value: Any, allowed: tuple[Any, ...]) -> Any:
    for choice in allowed:
        if np.ndim(value) == 0 and choice == value and isinstance(choice, bool) == isinstance(value, bool):
            return choice
    raise Mismatch(_nearest(value, [choice for choice in allowed if isinstance(choice, str)]))


def _nearest(word: object, choices: abc.Iterable[str]) -> str:
    hint = suggest(word, choices) if isinstance(word, str) else ""
    return hint if hint.endswith("?") else ""


def _in_range(value: Any, kind: type, limits: tuple[msgspec.Meta, ...]) -> Any:
    for limit in limits:
        try:
            msgspec.convert(value, _constrained(kind, limit))
        except msgspec.ValidationError as error:
            # The refusal states bounds and lengths itself, but not these two.
            raise Mismatch(f"{error}." if limit.pattern or limit.multiple_of else "") from None
    return value


@cache
def _constrained(kind: type, limit: msgspec.Meta) -> Any:
    """The type with the constraints that apply to it: a range on a union may be meant for another member."""
    constraints = {key: getattr(limit, key) for key in CONSTRAINTS.get(kind, ())}
    # On an int, msgspec takes only 64-bit integers as bounds, which 1e6 is not.
    bounds = [bound for bound in constraints.values() if bound is not None]
    if kind is int and not all(isinstance(bound, int) and abs(bound) < 2**63 for bound in bounds):
        kind = float
    return Annotated[kind, msgspec.Meta(**constraints)]


def _unchecked(value: Any, origin: Any) -> Any:
    """Convert for a type that specs do not know. Python objects are passed through unchanged."""
    if origin is np.ndarray and isinstance(value, tuple):
        try:
            return np.array(_unchecked(value, Any), dtype=float)
        except (TypeError, ValueError):
            raise Mismatch from None
    anything = origin in (Any, object)
    if isinstance(value, Call):
        if not (anything and value.is_word):
            raise Mismatch
        return value.name
    if type(value) is tuple and anything:
        return tuple(_unchecked(expand_repeats(item), Any) for item in value)
    plain = value is None or isinstance(value, numbers.Number | str | tuple)
    if plain and not anything and not (isinstance(origin, type) and isinstance(value, origin)):
        raise Mismatch
    return value


def refusal(owner: str, name: str, value: Any, annotation: Any, hint: str) -> UsageError:
    message = f"{owner}: {name} must be {describe(annotation)}, not {shown(value)}"
    return UsageError(f"{message}. {hint}" if hint else message)

"""Recording what a module holds, and making another process's import of it hold the same.

Only what differs is replaced, so whatever the script left alone is exactly as importing made it.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

from workbench.registry.fingerprint import is_library, top_package

Dumps = Callable[[Any], bytes]
Members = dict[Any, "Member"]


class Member(NamedTuple):
    kind: str
    """The name of its type."""
    definition: str | None
    """For a function or class that has a name, where it was defined."""
    pickled: bytes | None
    parts: Members | None
    """What its pickle leaves out, as that of a class does; or what is in it, if it cannot be pickled."""


def record(module: ModuleType, dumps: Dumps) -> Members:
    opened: set[int] = set()

    def member(value: Any) -> Member:
        definition, pickled, parts = _definition(value), _pickled(value, dumps), None
        if definition:
            # Those of other modules are restored with their modules.
            has_parts = _inner(value).__module__ == module.__name__
        else:
            has_parts = not pickled and (isinstance(value, dict) or not is_library(top_package(type(value))))
        if has_parts and id(value) not in opened:
            opened.add(id(value))
            parts = {name: member(part) for name, part in _parts(value).items()}
        return Member(type(value).__name__, definition, pickled, parts)

    return {name: member(value) for name, value in _parts(module).items()}


def restore(owner: Any, members: Members, path: str, dumps: Dumps) -> None:
    present = _parts(owner)
    for name in present.keys() - members.keys():
        if not isinstance(present[name], ModuleType):
            _remove(owner, name)
    for name, member in members.items():
        if name in present and _matches(present[name], member, dumps):
            if member.parts is not None:
                restore(present[name], member.parts, f"{path}.{name}", dumps)
            continue
        try:
            value = pickle.loads(member.pickled or b"")
        except Exception:
            value = _Unsent(f"{path}.{name}")
        _put(owner, name, value)


def pickles(members: Members) -> Iterator[bytes]:
    for member in members.values():
        if member.pickled:
            yield member.pickled
        yield from pickles(member.parts or {})


class _Unsent:
    """Stands for a value that only the script's process has, so that a fit which uses it fails."""

    def __init__(self, path: str) -> None:
        self._path = path

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise RuntimeError(
            f"{self._path} cannot be sent to a worker. Make it in its module's own file, or use workers=0"
        )

    __call__ = __bool__ = __eq__ = __iter__ = __getitem__ = __enter__ = __exit__ = __str__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") or name in ("py_func", "_path"):
            raise AttributeError(name)
        self._refuse()


def _matches(value: Any, member: Member, dumps: Dumps) -> bool:
    if (type(value).__name__, _definition(value)) != (member.kind, member.definition):
        return False
    return bool(member.definition) or member.pickled is None or _pickled(value, dumps) == member.pickled


def _inner(value: Any) -> Any:
    """The function in a property, or in a library's wrapper that caches or compiles it."""
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    if isinstance(value, staticmethod | classmethod):
        return _inner(value.__func__)
    if callable(value) and not isinstance(value, FunctionType | type | partial):
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
        if isinstance(wrapped, FunctionType) and is_library(top_package(type(value))):
            return wrapped
    return value


def _definition(value: Any) -> str | None:
    inner = _inner(value)
    if not isinstance(inner, FunctionType | type) or "<" in inner.__qualname__:
        return None
    # A decorator's wrapper borrows the name of what it wraps, but its code does not.
    code = inner.__code__.co_qualname if isinstance(inner, FunctionType) else ""
    return f"{inner.__module__} {inner.__qualname__} {code}"


def _pickled(value: Any, dumps: Dumps) -> bytes | None:
    if isinstance(value, FunctionType) and value.__code__.co_qualname != value.__qualname__:
        # The script may have put this wrapper on, so its name would not find it. A copy goes by value.
        original = value
        value = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, value.__closure__)
        value.__kwdefaults__, value.__dict__ = original.__kwdefaults__, vars(original)
    try:
        return dumps(value)
    except Exception:
        return None


def _parts(owner: Any) -> dict[Any, Any]:
    """By key or attribute. The variables of a closure are numbered."""
    if isinstance(owner, dict):
        return dict(owner)
    owner = _inner(owner)
    parts: dict[Any, Any] = {
        name: part
        for name, part in getattr(owner, "__dict__", {}).items()
        if not name.startswith(("__", "_abc_"))
        or (isinstance(owner, type) and isinstance(part, FunctionType))
    }
    if isinstance(owner, FunctionType):
        parts |= {name: getattr(owner, name) for name in ("__code__", "__defaults__", "__kwdefaults__")}
        for number, cell in enumerate(owner.__closure__ or ()):
            with suppress(ValueError):
                parts[number] = cell.cell_contents
    return parts


def _put(owner: Any, name: Any, value: Any) -> None:
    owner = _inner(owner)
    if isinstance(owner, dict):
        owner[name] = value
    elif isinstance(name, int):
        owner.__closure__[name].cell_contents = value
    elif isinstance(owner, type):
        type.__setattr__(owner, name, value)
    elif name.startswith("__"):
        setattr(owner, name, value)
    else:
        vars(owner)[name] = value


def _remove(owner: Any, name: Any) -> None:
    owner = _inner(owner)
    if isinstance(owner, dict):
        del owner[name]
    elif isinstance(owner, type):
        type.__delattr__(owner, name)
    else:
        vars(owner).pop(name, None)

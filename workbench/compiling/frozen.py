"""A digest of what numba freezes into a kernel: the code and constants that it reaches, in any file."""

import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast
from weakref import WeakKeyDictionary

from numba.extending import is_jitted

from workbench.compiling.numba_internals import settings_of

COMPILER = frozenset({"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names})
"""Packages whose functions numba implements itself. They count by name."""

_last_seen: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()


def frozen_digest(kernel: Any) -> str:
    """Whatever this process has compiled from other code or constants is compiled again on the way."""
    return _Reader().digest(kernel, ()).hex()[:16]


class _Reader:
    def __init__(self) -> None:
        # Holding each value keeps its id from being reused.
        self._seen: dict[object, tuple[object, bytes]] = {}

    def digest(self, value: Any, names: tuple[str, ...]) -> bytes:
        """``names`` are those that the code around the value mentions, which may be a module's members."""
        if type(value) in (type(None), bool, int, float, complex, str, bytes):
            return repr(value).encode() + b","
        key = (id(value), names) if isinstance(value, ModuleType) else id(value)
        if key not in self._seen:
            self._seen[key] = (value, b"cycle")
            parts = (self.digest(part, names) for part in self._parts(value, names))
            found = hashlib.sha256(b"".join(parts)).digest()
            self._seen[key] = (value, found)
            if is_jitted(value):
                before, _last_seen[value] = _last_seen.get(value, found), found
                if before != found and value.signatures:
                    value.recompile()
        return self._seen[key][1]

    def _parts(self, value: Any, names: tuple[str, ...]) -> Iterator[Any]:
        yield type(value).__name__
        if is_jitted(value):
            yield from (*settings_of(value), self._function(cast(FunctionType, value.py_func)))
        elif isinstance(value, ModuleType):
            yield value.__name__
            if not _is_compilers(value.__name__):
                yield from (vars(value)[name] for name in names if name in vars(value))
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_names, value.co_varnames, value.co_consts)
        elif isinstance(value, tuple | list):
            yield from (getattr(value, "_fields", None), *value)
        elif isinstance(value, dict):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(self.digest(item, names) for item in value)
        elif isinstance(value, Enum):
            yield from (value.name, value.value)
        elif callable(value) and hasattr(value, "__wrapped__"):
            yield value.__wrapped__
            if isinstance(value, FunctionType):
                yield self._function(value)
        elif isinstance(value, FunctionType | type) and _is_compilers(value.__module__):
            yield from (value.__module__, value.__qualname__)
        elif isinstance(value, FunctionType):
            yield self._function(value)
            # What an overload compiles in this function's place is known only to numba, and lies beside it.
            with suppress(OSError):
                yield hashlib.sha256(Path(value.__code__.co_filename).read_bytes()).digest()
        elif isinstance(value, type):
            yield from (
                value.__name__,
                getattr(value, "_fields", None),
                getattr(value, "_field_defaults", None),
            )
            yield from value if issubclass(value, Enum) else ()
        elif _is_compilers(type(value).__module__) and hasattr(value, "key"):
            # A numba type, whose pickle differs between processes.
            yield str(value)
        else:
            with suppress(Exception):
                yield hashlib.sha256(pickle.dumps(value)).digest()

    def _function(self, function: FunctionType) -> bytes:
        names = tuple(sorted(set(_names(function.__code__))))
        values = [function.__code__, function.__defaults__, function.__kwdefaults__]
        values += [function.__globals__[name] for name in names if name in function.__globals__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                values.append(cell.cell_contents)
        return hashlib.sha256(b"".join(self.digest(value, names) for value in values)).digest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_compilers(module: str | None) -> bool:
    return str(module).partition(".")[0] in COMPILER

"""A digest of what numba freezes into a kernel: the code and constants that it reaches, in any file."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, cast
from weakref import WeakKeyDictionary

from numba.extending import is_jitted

from workbench.compiling.numba_internals import settings_of
from workbench.hashing import Hasher

COMPILER = frozenset({"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names})
"""Packages whose functions numba implements itself. They count by name."""

_last_seen: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()


def frozen_digest(kernel: Any) -> str:
    """Whatever this process has compiled from other code or constants is compiled again on the way."""
    return _KernelHasher().digest(kernel).hex()[:16]


class _KernelHasher(Hasher):
    """It takes code as it is, since disassembling it would take five times as long, in every process."""

    def _is_hashed(self, module: str | None) -> bool:
        return str(module).partition(".")[0] not in COMPILER

    def digest(self, value: Any) -> bytes:
        is_new_kernel = callable(value) and id(value) not in self.seen and is_jitted(value)
        found = super().digest(value)
        if is_new_kernel:
            before, _last_seen[value] = _last_seen.get(value, found), found
            if before != found and value.signatures:
                value.recompile()
        return found

    def _globals(self, function: FunctionType, names: list[str]) -> list[Any]:
        return [function.__globals__[name] for name in names if name in function.__globals__]

    def _contents(self, value: Any) -> Iterator[Any]:
        if callable(value) and is_jitted(value):
            yield from (*settings_of(value), *self._function(cast(FunctionType, value.py_func)))
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_names + value.co_varnames, value.co_consts)
        elif type(value).__module__.startswith("numba.") and hasattr(value, "key"):
            # A numba type, whose pickle differs between processes.
            yield str(value)
        else:
            yield from super()._contents(value)
            if isinstance(value, FunctionType) and self._is_hashed(value.__globals__.get("__name__")):
                # What an overload compiles in its place is known only to numba, and lies in the same file.
                with suppress(OSError):
                    yield Path(value.__code__.co_filename).read_bytes()

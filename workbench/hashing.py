"""A hash of a value, with all the code and values that it reaches. A subclass says whose code counts."""

import contextlib
import copyreg
import dis
import hashlib
import importlib
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

LOADS_CONSTANT = frozenset(dis.hasconst)
PLAIN = {type(None), bool, int, float, complex, str, type(...)}
NOT_BEHAVIOUR = {"_abc_impl", "__annotate__", "__annotate_func__"}


class Hasher:
    def __init__(self) -> None:
        # Holding each value keeps its id from being reused.
        self.seen: dict[int, tuple[object, bytes]] = {}

    def _is_hashed(self, module: str | None) -> bool:
        """Whether this module's code counts. Of other modules, only names do."""
        raise NotImplementedError

    def digest(self, value: Any) -> bytes:
        if type(value) in PLAIN:
            return hashed([ascii(value).encode()])
        if isinstance(value, bytes | bytearray):
            return hashed([b"bytes", value])
        if id(value) not in self.seen:
            self.seen[id(value)] = (value, b"cycle")
            self.seen[id(value)] = (value, hashed(map(self.digest, self._contents(value))))
        return self.seen[id(value)][1]

    def _contents(self, value: Any) -> Iterable[Any]:
        if type(value) in (list, tuple):
            plain = PLAIN.issuperset(map(type, value))
            return [ascii(value)] if plain else [type(value).__name__, *value]
        if type(value) is dict:
            return ["dict", *value.items()]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if type(value) is np.ndarray:
            if value.dtype.hasobject:
                return ["array", value.shape, value.tolist()]
            cells = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return ["array", value.shape, str(value.dtype), hashed([cells])]
        if isinstance(value, ModuleType):
            return ["module", value.__name__]
        if isinstance(value, CodeType):
            return _instructions(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        return self._instance(value)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        captured = []
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):
                captured.append(cell.cell_contents)
        # Use its globals, because a decorator's wrapper copies ``__module__`` from what it wraps.
        package = str(function.__globals__.get("__name__")).partition(".")[0]
        if not self._is_hashed(package):
            yield from (function.__qualname__, package, getattr(function, "__wrapped__", None))
            if "<locals>" in function.__code__.co_qualname:
                yield captured
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
        names = sorted({name for code in _nested(function.__code__) for name in code.co_names})
        captured += self._globals(function, names)
        yield captured
        yield from self._attributes(captured, names, set())

    def _globals(self, function: FunctionType, names: list[str]) -> list[Any]:
        """The values behind those of its names that are not attributes, and the modules that it imports."""
        steps = [step for code in _nested(function.__code__) for step in _steps(code)]
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        loaded &= function.__globals__.keys()
        found = [function.__globals__[name] for name in names if name in loaded]
        return [*found, *self._imported_inside(function, steps)]

    def _imported_inside(self, function: FunctionType, steps: list[dis.Instruction]) -> Iterator[ModuleType]:
        steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME" and (level.argval or self._is_hashed(step.argval)):
                # If it cannot be imported, the function says so when it runs.
                with contextlib.suppress(Exception):
                    yield importlib.__import__(
                        step.argval, function.__globals__, None, members.argval or (), level.argval
                    )

    def _attributes(self, values: list[Any], names: list[str], visited: set[str]) -> Iterator[Any]:
        """What code that mentions these names can reach through the user's own modules."""
        for module in values:
            if isinstance(module, ModuleType) and module.__name__ not in visited:
                visited.add(module.__name__)
                if self._is_hashed(module.__name__):
                    members = [vars(module)[name] for name in names if name in vars(module)]
                    yield members
                    yield from self._attributes(members, names, visited)

    def _class(self, cls: type) -> Iterator[Any]:
        yield cls.__name__
        if not self._is_hashed(cls.__module__):
            yield str(cls.__module__).partition(".")[0]
            return
        yield cls.__bases__
        yield from self._members(cls)

    def _members(self, cls: type) -> Iterator[tuple[str, Any]]:
        for name, member in sorted(vars(cls).items()):
            if name not in NOT_BEHAVIOUR and (not name.startswith("__") or isinstance(member, FunctionType)):
                yield name, member

    def _instance(self, value: Any) -> Iterable[Any]:
        if isinstance(value, property):
            return ["property", value.fget]
        if isinstance(value, cached_property):
            return ["property", value.func]
        if isinstance(value, partial):
            return [type(value), value.func, value.args, value.keywords, vars(value)]
        if (callable(value) or isinstance(value, classmethod)) and not self._is_hashed(
            type(value).__module__
        ):
            # Compiled, cached and static functions. A user's own wrapper may hold more than it wraps.
            inner = getattr(value, "__wrapped__", None) or getattr(value, "py_func", None)
            if inner is not None:
                return [type(value).__name__, inner, getattr(value, "__self__", None)]
        if hasattr(value, "__self__") and hasattr(value, "__func__"):
            return ["method", value.__func__, value.__self__]
        if _is_ordinary(type(value)):
            # ``__reduce_ex__`` would add ``__slotnames__`` to the class, which numba's jitclass rejects.
            return [type(value), dict(sorted(vars(value).items()))]
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            state = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            # A lock, a connection or an open file has no value to compare.
            return [type(value)]
        if isinstance(state, str):
            return [type(value), state]
        return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in state)]


def _is_ordinary(cls: type) -> bool:
    """Whether its instances are just their attributes."""
    special = {"__reduce__", "__reduce_ex__", "__getstate__", "__slots__", "__new__"}
    return bool(cls.__dictoffset__) and not any(special & vars(base).keys() for base in cls.__mro__[:-1])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(maxsize=1024)
def _steps(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


def _instructions(code: CodeType) -> list[Any]:
    count = code.co_argcount + code.co_kwonlyargcount
    # A constant counts by its value, because its index moves when a docstring is added.
    constants = [code.co_consts[step.arg or 0] for step in _steps(code) if step.opcode in LOADS_CONSTANT]
    steps = [
        (step.opname, step.opcode in LOADS_CONSTANT or (step.arg, step.argrepr)) for step in _steps(code)
    ]
    return [code.co_varnames[:count], code.co_exceptiontable, ascii(steps).encode(), *constants]


def hashed(parts: Iterable[Any]) -> bytes:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part)
    return hasher.digest()

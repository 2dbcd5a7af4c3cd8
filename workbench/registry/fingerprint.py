"""A hash of code and of all that it captures, equal in any process of the same Python version.

It reads bytecode, not files: that is what runs, even in a notebook or after the file was edited, and
comments, docstrings and line numbers play no part. Of libraries and the host, only names are hashed.
"""

import contextlib
import copyreg
import dis
import hashlib
import importlib
import importlib.util
import random
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from workbench.contracts.component import Component

LONGEST_SPEC = 2000
LOADS_CONSTANT = frozenset(dis.hasconst)
PLAIN = {type(None), bool, int, float, complex, str, type(...)}
NOT_BEHAVIOUR = {"_abc_impl", "__annotate__", "__annotate_func__"}
WRITTEN_BY_DATACLASS = {"__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__"}
GLOBAL_GENERATORS: dict[str, object] = {
    "numpy": np.random.normal.__self__,  # type: ignore[attr-defined]
    "random": random.random.__self__,  # type: ignore[attr-defined]
}
"""The generators behind ``np.random.normal`` and ``random.gauss``. Adapters seed them for each call."""


def fingerprint(value: object, home: str | None = None) -> str:
    """Hash a value. ``home`` names a top-level package whose code is hashed even though it is installed."""
    return _Hasher(home).digest(value).hex()[:16]


def words_in(value: object, home: str | None = None) -> set[str]:
    """The words in the short strings that ``fingerprint`` reads, among which are any specs."""
    hasher = _Hasher(home)
    hasher.digest(value)
    return {word for text in hasher.texts for word in re.findall(r"\w+", text)}


def generators_in(value: object, home: str | None = None) -> list[Any]:
    """The random generators among all that ``fingerprint`` reads, other than the global ones."""
    hasher = _Hasher(home)
    hasher.digest(value)
    kinds = np.random.BitGenerator | np.random.RandomState | random.Random
    found = (item for item, _ in hasher.seen.values() if isinstance(item, kinds))
    return [item for item in found if not global_name(item) and not isinstance(item, random.SystemRandom)]


def global_name(value: object) -> str | None:
    return next((name for name, generator in GLOBAL_GENERATORS.items() if value is generator), None)


@cache
def offered_fingerprint(cls: type) -> str:
    """The fingerprint of a plugin's class, fixed at the first call."""
    return fingerprint(cls, home=top_package(cls))


@cache
def source_fingerprint(root: Path, left_out: tuple[str, ...] = ()) -> str:
    """Of a package's Python and R files, but for some of its folders. Where a file lies plays no part."""
    files = (path for pattern in ("*.py", "*.R") for path in root.rglob(pattern))
    texts = (path.read_text("utf-8") for path in files if path.relative_to(root).parts[0] not in left_out)
    return _hashed(text.encode() for text in sorted(texts)).hex()[:16]


def top_package(value: object) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


@cache
def is_library(package: str) -> bool:
    """Whether a top-level module is installed, as opposed to being the user's own work."""
    if package in ("workbench", "workbench_plugins") or package in sys.stdlib_module_names:
        return True
    try:
        spec = None if package == "__main__" else importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return False
    places = [] if spec is None else [spec.origin, *(spec.submodule_search_locations or ())]
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("purelib")]
    # A cluster's environment modules install libraries in folders of their own.
    paths = [Path(place) for place in places if place]
    return any("site-packages" in path.parts or any(map(path.is_relative_to, folders)) for path in paths)


class _Hasher:
    def __init__(self, home: str | None) -> None:
        self.home = home
        file = getattr(sys.modules.get(home or ""), "__file__", None)
        # Where a package is installed differs between machines, and says nothing about its code.
        self.folder = str(Path(file).parent) if file and is_library(str(home)) else None
        self.texts: set[str] = set()
        # Holding each value keeps its id from being reused.
        self.seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if isinstance(value, PurePath) or (type(value) is str and self.folder):
            value = str(value).removeprefix(self.folder or "")
        if type(value) is str and len(value) <= LONGEST_SPEC:
            self.texts.add(value)
        if type(value) in PLAIN:
            return _hashed([ascii(value).encode()])
        if isinstance(value, bytes | bytearray):
            return _hashed([b"bytes", value])
        if id(value) not in self.seen:
            self.seen[id(value)] = (value, b"cycle")
            self.seen[id(value)] = (value, _hashed(map(self.digest, self._contents(value))))
        return self.seen[id(value)][1]

    def _is_hashed(self, module: str | None) -> bool:
        package = str(module).partition(".")[0]
        return package == self.home or not is_library(package)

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
            return ["array", value.shape, str(value.dtype), _hashed([cells])]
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
        codes = list(_nested(function.__code__))
        steps = [step for code in codes for step in _steps(code)]
        used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        captured += [function.__globals__[name] for name in sorted(used & function.__globals__.keys())]
        captured += self._imported_inside(function, steps)
        yield captured
        names = sorted({name for code in codes for name in code.co_names})
        yield from self._attributes(captured, names, set())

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
            yield top_package(cls)
            return
        yield cls.__bases__
        for name, member in sorted(vars(cls).items()):
            special = name in NOT_BEHAVIOUR or (
                name.startswith("__") and not isinstance(member, FunctionType)
            )
            if not special and not (issubclass(cls, Component) and name in WRITTEN_BY_DATACLASS):
                yield name, member

    def _instance(self, value: Any) -> Iterable[Any]:
        if isinstance(value, property):
            return ["property", value.fget]
        if isinstance(value, cached_property):
            return ["property", value.func]
        if isinstance(value, Component):
            # Only its fields, because its other attributes may be caches.
            return [type(value), {name: getattr(value, name, None) for name in _field_names(value)}]
        if name := global_name(value):
            return ["global generator", name]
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


def _field_names(component: Component) -> list[str]:
    return [name for name, field in component.__dataclass_fields__.items() if field.init and name != "name"]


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


def _hashed(parts: Iterable[Any]) -> bytes:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part)
    return hasher.digest()

"""A hash of code and of all that it captures, equal in any process of the same Python version.

It reads bytecode, not files: that is what runs, even in a notebook or after the file was edited, and
comments, docstrings and line numbers play no part. Of libraries and the host, only names are hashed.
"""

import importlib.util
import random
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from workbench.contracts.component import Component
from workbench.hashing import Hasher, hashed

LONGEST_SPEC = 2000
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
    return hashed(text.encode() for text in sorted(texts)).hex()[:16]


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


class _Hasher(Hasher):
    def __init__(self, home: str | None) -> None:
        super().__init__()
        self.home = home
        file = getattr(sys.modules.get(home or ""), "__file__", None)
        # Where a package is installed differs between machines, and says nothing about its code.
        self.folder = str(Path(file).parent) if file and is_library(str(home)) else None
        self.texts: set[str] = set()

    def _is_hashed(self, module: str | None) -> bool:
        package = str(module).partition(".")[0]
        return package == self.home or not is_library(package)

    def digest(self, value: Any) -> bytes:
        if isinstance(value, PurePath) or (type(value) is str and self.folder):
            value = str(value).removeprefix(self.folder or "")
        if type(value) is str and len(value) <= LONGEST_SPEC:
            self.texts.add(value)
        return super().digest(value)

    def _members(self, cls: type) -> Iterator[tuple[str, Any]]:
        generated = WRITTEN_BY_DATACLASS if issubclass(cls, Component) else ()
        return ((name, member) for name, member in super()._members(cls) if name not in generated)

    def _instance(self, value: Any) -> Iterable[Any]:
        if isinstance(value, Component):
            # Only its fields, because its other attributes may be caches.
            return [type(value), {name: getattr(value, name, None) for name in _field_names(value)}]
        if name := global_name(value):
            return ["global generator", name]
        return super()._instance(value)


def _field_names(component: Component) -> list[str]:
    return [name for name, field in component.__dataclass_fields__.items() if field.init and name != "name"]

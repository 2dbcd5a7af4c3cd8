"""Giving workers the user's own modules as this process has them.

A worker runs a module's source as it was when the study began, so that whatever importing it does is done.
Then it copies what differs in this process: a setting that the script changed, or code edited since.
"""

import importlib.abc
import importlib.util
import pickletools
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

from workbench.registry.fingerprint import is_library
from workbench.study.workers import members
from workbench.study.workers.members import Dumps, Members


class Snapshot(NamedTuple):
    file: str | None
    """None for a package that is only a folder."""
    source: bytes
    search_path: list[str] | None
    members: Members | None
    """None for a module that this process has not imported."""


def take_snapshots(job: bytes, plugin_sources: Iterable[bytes], dumps: Dumps) -> dict[str, Snapshot]:
    """Of the user's packages that are named in the pickled job, in a plugin file, or in one another.

    Names are looked for in all text, so a module is found however it is reached.
    """
    known = {*sys.modules, *(found.name for found in pkgutil.iter_modules())}
    named = _names_in_pickle(job).union(*map(_names_in_source, plugin_sources))
    snapshots = {}
    while packages := named & known:
        known -= packages
        for spec in (spec for package in packages if not is_library(package) for spec in _specs(package)):
            if snapshot := _snapshot(spec, dumps):
                snapshots[spec.name] = snapshot
                named |= _names_in_source(snapshot.source)
                named.update(*map(_names_in_pickle, members.pickles(snapshot.members or {})))
    return snapshots


class Importer(importlib.abc.MetaPathFinder):
    """Imports modules from their snapshots, once it is first in ``sys.meta_path``."""

    def __init__(self, snapshots: Mapping[str, Snapshot], dumps: Dumps) -> None:
        self.snapshots, self._dumps = snapshots, dumps
        self.unrestored: list[ModuleType] = []
        self._depth = 0

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (snapshot := self.snapshots.get(name)) is None:
            return None
        spec = ModuleSpec(name, _Loader(name, snapshot.file or "", self), origin=snapshot.file)
        spec.has_location, spec.submodule_search_locations = snapshot.file is not None, snapshot.search_path
        return spec

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Members are restored when the outermost import ends, as importing one module may change another."""
        self._depth += 1
        try:
            yield
            if self._depth == 1:
                self._restore()
        finally:
            self._depth -= 1

    def _restore(self) -> None:
        restored = 0
        # Restoring a member may import more.
        while restored < len(self.unrestored):
            restored = len(self.unrestored)
            for module in self.unrestored[:restored]:
                if (recorded := self.snapshots[module.__name__].members) is not None:
                    members.restore(module, recorded, module.__name__, self._dumps)
        self.unrestored.clear()


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, importer: Importer) -> None:
        super().__init__(name, path)
        self._importer = importer

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._importer.snapshots[fullname].source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        with self._importer.importing():
            super().exec_module(module)
            self._importer.unrestored.append(module)


def _specs(package: str) -> list[ModuleSpec]:
    """The modules of a package, imported or not. The script itself is none."""
    imported = (module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package)
    waiting = [getattr(module, "__spec__", None) for module in imported] or [
        importlib.util.find_spec(package)
    ]
    specs: dict[str, ModuleSpec] = {}
    while waiting:
        if (spec := waiting.pop(0)) and spec.name not in specs and package != "__main__":
            specs[spec.name] = spec
            for found in pkgutil.iter_modules(list(spec.submodule_search_locations or ()), f"{spec.name}."):
                waiting.append(found.module_finder.find_spec(found.name, None))
    return list(specs.values())


def _snapshot(spec: ModuleSpec, dumps: Dumps) -> Snapshot | None:
    """None for a module that has no Python source, which a worker imports in the usual way."""
    folders = None if spec.submodule_search_locations is None else list(spec.submodule_search_locations)
    if not (spec.origin.endswith(".py") if spec.origin else folders):
        return None
    try:
        source = Path(spec.origin).read_bytes() if spec.origin else b""
    except OSError:
        return None
    module = sys.modules.get(spec.name)
    return Snapshot(spec.origin, source, folders, members.record(module, dumps) if module else None)


def _names_in_source(source: bytes) -> set[str]:
    return _names(" ".join(re.findall(r"(?m)^.*import.*$", source.decode(errors="ignore"))))


def _names_in_pickle(pickled: bytes) -> set[str]:
    texts = {value for _, value, _ in pickletools.genops(pickled) if isinstance(value, str)}
    return _names(" ".join(texts))


def _names(text: str) -> set[str]:
    """The first part of each dotted name."""
    return set(re.findall(r"(?<![\w.])\w+", text))

"""Plugins that are a single file, with no package around them."""

import copyreg
import hashlib
import linecache
import sys
import threading
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from workbench.contracts.component import Component
from workbench.errors import UsageError
from workbench.registry import catalog, discovery

_lock = threading.RLock()
_loaded: dict[tuple[Path, bytes], tuple[discovery.Plugin, list[type[Component]]]] = {}


def load_plugin_file(path: str | Path) -> None:
    """Register a file's components. Loading the file again picks up any change to it."""
    try:
        source = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the plugin file {path}: {error.strerror}") from None
    _load(Path(path).expanduser().resolve(), source)


def plugin_files() -> list[Path]:
    """The plugin files loaded so far. A command that reruns the study needs them as ``--plugin``."""
    return [plugin.file for plugin in catalog.catalog().plugins if plugin.file]


def plugin_sources() -> list[tuple[Path, bytes]]:
    """The loaded files with their contents, for ``load_plugin_sources`` in another process."""
    return [key for key, (plugin, _) in _loaded.items() if plugin in catalog.catalog().plugins]


def load_plugin_sources(sources: list[tuple[Path, bytes]]) -> None:
    for path, source in sources:
        _load(path, source)


def _load(path: Path, source: bytes) -> list[type[Component]]:
    with _lock:
        known = catalog.catalog().plugins
        if (path, source) not in _loaded:
            _loaded[path, source] = _execute(path, source)
        plugin, classes = _loaded[path, source]
        if plugin not in known:
            try:
                catalog.add(plugin)
            except UsageError:
                del _loaded[path, source]
                raise
        return classes


def module_from(path: Path, source: bytes) -> ModuleType:
    """Run a file's contents as a module. The same path and contents give the same name in any process."""
    module = ModuleType(_module_name(path, source))
    module.__file__ = str(path)
    # Let it import modules in its folder. The folder goes last, so they shadow no installed module.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    sys.modules[module.__name__] = module
    text = decode_source(source)
    linecache.cache[str(path)] = (len(text), None, text.splitlines(keepends=True), str(path))
    exec(compile(text, path, "exec"), vars(module))
    return module


def _module_name(path: Path, source: bytes) -> str:
    return f"plugin_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"


def _execute(path: Path, source: bytes) -> tuple[discovery.Plugin, list[type[Component]]]:
    name = _module_name(path, source)
    plugin = discovery.Plugin(path.stem, path.name, "", name, file=path)
    discovery.load(plugin, lambda: module_from(path, source))
    members = getattr(sys.modules.get(name), "__dict__", {})
    classes = [
        item
        for item in (*members.values(), *(offer.item for offer in plugin.offers))
        if isinstance(item, type) and issubclass(item, Component) and item.__module__ == name
    ]
    for index, cls in enumerate(classes):
        copyreg.pickle(cls, partial(_reduce, path, source, index))
    return plugin, classes


def _reduce(path: Path, source: bytes, index: int, component: Component) -> Any:
    """A pickled component carries its file, so a worker needs neither the disk nor an earlier import."""
    return _new_instance, (path, source, index), component.__getstate__()


def _new_instance(path: Path, source: bytes, index: int) -> Component:
    return object.__new__(_load(path, source)[index])

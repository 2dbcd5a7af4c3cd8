"""Loading each plugin in isolation, so that a broken one does not affect the others."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from workbench import hookspecs
from workbench.errors import shorten, suggest
from workbench.registry.kinds import KINDS, why_unusable

HOST_PACKAGE = "varsel-workbench"
HOOKS = {kind.hook: name for name, kind in KINDS.items()} | {"workbench_studies": "study"}


class Fault(NamedTuple):
    cause: str
    name: str | None = None
    """The component that it is about, where that is known."""
    traceback: str = ""


@dataclass(eq=False)
class Plugin:
    """An entry point or a file, with what it offers and what went wrong."""

    name: str
    package: str
    version: str
    module: str
    offers: list["Offer"] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    file: Path | None = None

    @property
    def built_in(self) -> bool:
        return self.package == HOST_PACKAGE

    @property
    def title(self) -> str:
        return f"{self.package} {self.version}".strip()


class Offer(NamedTuple):
    kind: str
    name: str
    item: Any
    """A component class, or the path of a study file."""
    plugin: Plugin


def installed() -> Iterator[Plugin]:
    """Load each plugin of the entry-point group, the built-ins first."""
    found = []
    for point in metadata.entry_points(group=hookspecs.ENTRY_POINT_GROUP):
        about = point.dist.metadata if point.dist else None
        package, version = (about["Name"], about["Version"]) if about else (point.name, "")
        found.append((Plugin(point.name, package, version, point.value.partition(":")[0].strip()), point))
    found.sort(key=lambda pair: (not pair[0].built_in, pair[0].package, pair[0].name))
    for plugin, point in found:
        yield load(plugin, point.load)


def load(plugin: Plugin, importer: Callable[[], object]) -> Plugin:
    with _recording_errors(plugin, "importing it"):
        _collect(plugin, importer())
    return plugin


@contextlib.contextmanager
def _recording_errors(plugin: Plugin, doing: str) -> Iterator[None]:
    try:
        # Standard output is for results, which may be JSON.
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        cause = f"{doing} raised {type(error).__name__}: {error}"
        plugin.faults.append(Fault(cause, traceback=_plugin_traceback(error)))


def _plugin_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    host_paths = ("<frozen ", *(str(Path(file).parent) for file in (__file__, pluggy.__file__)))
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith(host_paths) and "importlib" not in Path(frame.filename).parts
    ]
    return "".join(report.format())


def _collect(plugin: Plugin, module: object) -> None:
    # Each plugin has its own manager, so that its hook wrappers cannot change what others offer.
    manager = pluggy.PluginManager(hookspecs.ENTRY_POINT_GROUP)
    manager.add_hookspecs(hookspecs)
    try:
        manager.register(module, plugin.name)
    except pluggy.PluginValidationError as error:
        plugin.faults.append(Fault(f"a hook is declared wrongly: {' '.join(str(error).split())}"))
        return
    callers = {caller.name: caller for caller in manager.get_hookcallers(module) or ()}
    for hook, caller in callers.items():
        if hook in HOOKS:
            with _recording_errors(plugin, f"{hook}()"):
                for result in caller() or [None]:
                    _accept(plugin, hook, result)
        elif not all(implementation.optionalhook for implementation in caller.get_hookimpls()):
            plugin.faults.append(Fault(f"there is no hook {hook!r}. {suggest(hook, HOOKS)}"))
    for hook in HOOKS:
        if hook not in callers and hasattr(module, hook):
            plugin.faults.append(Fault(f"{hook}() lacks the decorator @wb.hookimpl"))
    if not callers and not plugin.faults:
        plugin.faults.append(
            Fault("it implements no hook; add one such as workbench_penalties(), marked with @wb.hookimpl")
        )


def _accept(plugin: Plugin, hook: str, result: object) -> None:
    if not isinstance(result, list | tuple):
        plugin.faults.append(Fault(f"{hook}() must return a list, not {shorten(repr(result))}"))
        return
    kind = HOOKS[hook]
    for item in result:
        if kind == "study":
            name = Path(item).stem if isinstance(item, str | Path) else None
            is_file = name and Path(item).suffix == ".toml" and Path(item).is_file()
            cause = None if is_file else f"{item} is not the path of a .toml file"
        else:
            name, cause = getattr(item, "name", None), why_unusable(item, kind)
        if cause:
            plugin.faults.append(Fault(f"{hook}(): {cause}", name if isinstance(name, str) else None))
        else:
            plugin.offers.append(Offer(kind, str(name), Path(item) if kind == "study" else item, plugin))

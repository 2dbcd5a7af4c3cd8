"""Every plugin of this process, and which component each name stands for."""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.contracts.loss import Loss
from workbench.contracts.truth import Truth
from workbench.errors import UsageError, shorten, suggest
from workbench.registry import discovery
from workbench.registry.discovery import Fault, Offer, Plugin
from workbench.system.terminal import say

MULTI_CLASS = re.compile(r"multi|softmax|ordinal|categorical|polytomous", re.IGNORECASE)


def _namespace(kind: str) -> str:
    """Every penalty is a method too, so the two kinds share their names."""
    return "method" if kind == "penalty" else kind


class Catalog:
    """Components by name. In a name conflict a built-in wins; between two other plugins, neither does."""

    def __init__(self, plugins: Sequence[Plugin]) -> None:
        self.plugins = tuple(plugins)
        self.faults = [(plugin, fault) for plugin in plugins for fault in plugin.faults]
        self.offers: dict[tuple[str, str], Offer] = {}
        self.resolved: dict[Any, Any] = {}
        """Components by the text that they were built from; valid as long as the plugins stay the same."""
        self._pending_notices: dict[tuple[str, str], str] = {}
        self._conflicts: dict[tuple[str, str], str] = {}
        by_name: dict[tuple[str, str], dict[Any, Offer]] = defaultdict(dict)
        for plugin in plugins:
            for offer in plugin.offers:
                by_name[_namespace(offer.kind), offer.name].setdefault(offer.item, offer)
        for key, candidates in by_name.items():
            self._register(key, list(candidates.values()))
        self.by_class = {offer.item: offer for offer in self.offers.values()}

    def _register(self, key: tuple[str, str], candidates: list[Offer]) -> None:
        kind, name = key
        first, *others = candidates
        if not others or (first.plugin.built_in and not others[0].plugin.built_in):
            self.offers[key] = first
            for offer in others:
                cause = f"its {offer.kind} {name!r} is left out, because a built-in has that name"
                self.faults.append((offer.plugin, Fault(cause, name)))
                self._pending_notices[key] = (
                    f"{name!r} means the built-in, not the one in {offer.plugin.title}"
                )
            return
        owners = " and by ".join(offer.plugin.title for offer in candidates)
        remedy = "drop --plugin" if candidates[-1].plugin.file else "uninstall one"
        self._conflicts[key] = f"the {kind} name {name!r} is claimed by {owners}; rename one, or {remedy}"
        for plugin in dict.fromkeys(offer.plugin for offer in candidates):
            self.faults.append((plugin, Fault(self._conflicts[key], name)))

    def of_kind(self, kind: str) -> dict[str, Offer]:
        """The offers of a kind, by name. The methods include the penalties."""
        return {name: offer for (space, name), offer in self.offers.items() if kind in (space, offer.kind)}

    def find(self, kind: str, name: str) -> Offer:
        key = (_namespace(kind), name)
        offer = self.offers.get(key)
        if offer is None or kind not in (key[0], offer.kind):
            raise UsageError(self._conflicts.get(key) or self.why_missing(kind, name))
        if notice := self._pending_notices.pop(key, None):
            say(f"notice: {notice}")
        return offer

    def named(self, name: str) -> list[Offer]:
        """The components of this name, of whatever kind."""
        return [offer for offer in self.offers.values() if offer.name == name]

    def plugins_named(self, name: str) -> list[Plugin]:
        """The plugins whose entry point or package has this name."""
        return [
            each
            for each in self.plugins
            if _normalised(name) in (_normalised(each.name), _normalised(each.package))
        ]

    def faults_about(self, name: str) -> list[tuple[Plugin, Fault]]:
        """The faults of the component, entry point or package of this name."""
        plugins = self.plugins_named(name)
        return [(plugin, fault) for plugin, fault in self.faults if name == fault.name or plugin in plugins]

    def why_missing(self, kind: str | None, name: str) -> str:
        if about := self.faults_about(name):
            return f"{name!r} is not available. {_listed(about)}"
        if others := self.named(name):
            return f"{name!r} is a {others[0].kind}, not a {kind}"
        choices = sorted(self.of_kind(kind) if kind else {name for _, name in self.offers})
        hint = suggest(name, choices)
        # The nearest name would be a model of two classes.
        if kind == "family" and MULTI_CLASS.search(name):
            hint = "Multi-class outcomes are not supported: a target is a number, or has two classes."
        message = f"unknown {kind or 'component'} {shorten(name)!r}. {hint}"
        if unloaded := [(plugin, fault) for plugin, fault in self.faults if fault.name is None]:
            message += f" It may belong to a plugin that did not load. {_listed(unloaded)}"
        return message


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).casefold()


def _listed(faults: list[tuple[Plugin, Fault]]) -> str:
    sentences = (f"Plugin {plugin.name} ({plugin.title}): {fault.cause}" for plugin, fault in faults)
    return " ".join(text if text.endswith((".", "?")) else f"{text}." for text in sentences)


_lock = threading.RLock()
_current: Catalog | None = None


def catalog() -> Catalog:
    """Plugins are loaded by the first call, never by an import."""
    global _current
    with _lock:
        if _current is None:
            _current = Catalog([])
            try:
                # Rebuilt after each plugin, so that a plugin can use the built-ins while it is imported.
                for plugin in discovery.installed():
                    _current = Catalog([*_current.plugins, plugin])
            except BaseException:
                _current = None
                raise
        return _current


def add(plugin: Plugin) -> None:
    """Add a plugin file in place of any earlier version of it. One with a fault is refused whole."""
    global _current
    with _lock:
        extended = Catalog([*(other for other in catalog().plugins if other.file != plugin.file), plugin])
        if faults := [(owner, fault) for owner, fault in extended.faults if owner is plugin]:
            raise UsageError(f"{_listed(faults)}\n{faults[0][1].traceback}".strip())
        _current = extended


def available(kind: str) -> dict[str, Any]:
    """The classes of a kind, by name. Among the methods are the penalties."""
    return {name: offer.item for name, offer in catalog().of_kind(kind).items()}


def defaults(kind: str) -> list[Any]:
    """The classes of a kind that declare a ``default_order``, in that order."""
    # Searching all plugins would take a tenth of a small path's time.
    known, key = catalog().resolved, ("defaults", kind)
    if key not in known:
        declared = [cls for cls in available(kind).values() if vars(cls).get("default_order") is not None]
        known[key] = sorted(declared, key=lambda cls: (cls.default_order, cls.name))
    return list(known[key])


def default_metrics(family: Loss, truth: Truth | None) -> tuple[str, ...]:
    """The names of the metrics that offer to score this family, the headline first."""
    offers = ((cls.headline_order(family, truth), name) for name, cls in available("metric").items())
    return tuple(name for _, name in sorted(offer for offer in offers if offer[0] is not None))


def study_files() -> dict[str, Path]:
    return available("study")


def study_file(name: str) -> Path:
    """The study of this name, or else an error with the nearest name or the cause of its absence."""
    path: Path = catalog().find("study", name).item
    return path

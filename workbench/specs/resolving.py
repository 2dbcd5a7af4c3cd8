"""From whatever a user wrote or passed, to components that are ready to run."""

from collections import Counter
from typing import Any, NamedTuple

from workbench.adapters.base import AdaptedMethod, Adapter
from workbench.contracts.method import Tuner
from workbench.errors import UsageError, shorten
from workbench.registry.catalog import catalog
from workbench.registry.kinds import KINDS
from workbench.specs import describing, notation
from workbench.specs.building import Builder
from workbench.specs.defaults import completed

CACHE_SIZE = 1024


class Entry(NamedTuple):
    label: str
    component: Any


def resolve(kind: str, spec: object, *, tune: Tuner | None = None) -> list[Entry]:
    """The components of a spec, one for each combination of its ``each(...)``.

    ``spec`` is text, a component or its class, a function, an estimator, or a pair of a label and one of
    those. ``tune`` is the default tuner.
    """
    return [Entry(label, completed(component, tune)) for label, component in as_written(kind, spec, tune)]


def as_written(kind: str, spec: object, tune: Tuner | None = None) -> list[Entry]:
    """As ``resolve``, with no solver or tuner filled in, so that no penalty's formula is evaluated."""
    if isinstance(spec, tuple) and len(spec) == 2 and isinstance(spec[0], str):
        return [Entry(notation.checked_label(spec[0]), _only(kind, as_written(kind, spec[1], tune)))]
    base, builder = KINDS[kind].base, Builder(tune)
    if not isinstance(spec, str):
        component = builder.build(base, spec)
        as_given = spec if isinstance(spec, base) else component
        return [Entry(describing.label(as_given), component)]
    calls = [_labelled(kind, tree) for tree in notation.expand(notation.parse(spec))]
    [(label, count)] = Counter(label for label, _ in calls).most_common(1)
    if count > 1:
        raise UsageError(
            f"{count} {kind}s of one spec are labelled {label!r}. The values of each(...) must differ, "
            'and a label must show them, as in label="large, n={n}"'
        )
    return [Entry(label, builder.build(base, call)) for label, call in calls]


def _labelled(kind: str, tree: Any) -> tuple[str, notation.Call]:
    if not isinstance(tree, notation.Call):
        several = (
            "; for several, give each its own spec or write each(...)" if isinstance(tree, tuple) else ""
        )
        raise UsageError(
            f"a {kind} is written as a name or a call, not {shorten(notation.render(tree))}{several}"
        )
    return notation.take_label(tree)


def one(kind: str, spec: object, *, tune: Tuner | None = None) -> Any:
    """The single component of a spec."""
    if not isinstance(spec, str | tuple):
        # Its label is not needed, and would take a tenth of a small fit's time.
        return completed(Builder(tune).build(KINDS[kind].base, spec), tune)
    # Generators and outside code are not cached: they keep the contents of a file that later changes.
    if not isinstance(spec, str) or kind == "generator":
        return _only(kind, resolve(kind, spec, tune=tune))
    cache = catalog().resolved
    key = (kind, spec, None if tune is None else describing.identity(tune))
    component = cache.get(key)
    if component is None:
        if len(cache) >= CACHE_SIZE:
            cache.clear()
        component = _only(kind, resolve(kind, spec, tune=tune))
        if not any(isinstance(part, AdaptedMethod | Adapter) for part in component.parts()):
            cache[key] = component
    return component


def _only(kind: str, entries: list[Entry]) -> Any:
    if len(entries) > 1:
        tuning = " To tune over the values, write them as a list." if kind == "method" else ""
        raise UsageError(f"one {kind} is needed here, but each(...) makes {len(entries)}.{tuning}")
    return entries[0].component

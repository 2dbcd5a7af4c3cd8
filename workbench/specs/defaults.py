"""Filling in the solver and the tuner where a spec leaves them open."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from workbench import registry
from workbench.contracts.component import Component
from workbench.contracts.method import Method, Tuner
from workbench.contracts.solver import Solver
from workbench.errors import UsageError
from workbench.fitting.crossed import Crossed
from workbench.fitting.penalized import Penalized
from workbench.registry.catalog import catalog
from workbench.registry.kinds import parameters_of
from workbench.specs.building import Builder
from workbench.specs.describing import identity

C = TypeVar("C", bound=Component)


def completed(component: C, default: Tuner | None, shared: Tuner | None = None) -> C:
    """Fill in solvers and tuners. Methods that produce one path share a tuner; others get ``default``."""
    changes: dict[str, Any] = {}
    continued: tuple[Method, ...] = ()
    if isinstance(component, Method):
        continued = _continued(component)
        if shared is None:
            shared = _named_tuner(component)
            if shared is not None and not component.tunable:
                raise UsageError(_nothing_to_tune(component))
        if component.tunable:
            shared = changes["tune"] = shared or default or _built(Tuner, registry.defaults("tuner")[0].name)
        elif component.tune is not None:
            raise UsageError(_nothing_to_tune(component))
    if isinstance(component, Penalized) and component.solver is None:
        changes["solver"] = _default_solver(component)

    def complete(value: Any) -> Any:
        if isinstance(value, Component):
            return completed(value, default, shared if any(value is part for part in continued) else None)
        if isinstance(value, tuple) and value and isinstance(value[0], Component):
            return tuple(map(complete, value))
        return value

    for name in parameters_of(type(component)).keys() - changes.keys():
        value = getattr(component, name)
        if (filled := complete(value)) is not value:
            changes[name] = filled
    return dataclasses.replace(component, **changes) if changes else component


def _continued(method: Method) -> tuple[Method, ...]:
    if isinstance(method, Crossed):
        return method.variants
    return () if method.continues_with is None else (method.continues_with,)


def _tuners(method: Method) -> Iterator[Tuner]:
    if method.tune is not None:
        yield method.tune
    for part in _continued(method):
        yield from _tuners(part)


def _named_tuner(method: Method) -> Tuner | None:
    named = {identity(tuner): tuner for tuner in _tuners(method)}
    if len(named) > 1:
        raise UsageError(
            f"{method.name} is tuned as a whole, so it takes one tuner, not {' and '.join(named)}"
        )
    return next(iter(named.values()), None)


def _nothing_to_tune(method: Method) -> str:
    if any(isinstance(getattr(part, "lam", None), float) for part in (method, *_continued(method))):
        return f"{method.name}: lam= fixes the value that tune= would choose; give only one of them"
    return f"{method.name} makes a single fit, so tune= has nothing to choose"


def _built(kind: type[C], name: str) -> C:
    known, key = catalog().resolved, (kind.kind, name, "as written")
    if key not in known:
        known[key] = Builder().build(kind, name)
    component = known[key]
    assert isinstance(component, kind)
    return component


def _default_solver(method: Penalized) -> Solver:
    """The first solver that is a default for the penalty, or else the last, which takes any penalty."""
    *special, general = registry.defaults("solver")
    # An error in the penalty's formula is recorded by each of its fits, and must not stop the study.
    with suppress(Exception):
        for cls in special:
            if (solver := _built(Solver, cls.name)).is_default_for(method.penalty):
                return solver
    return _built(Solver, general.name)

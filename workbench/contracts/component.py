"""What every kind of component has in common."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import msgspec

Range = msgspec.Meta
"""Limits of a parameter, checked when a spec is read: ``a: Annotated[float, Range(gt=2)] = 3.7``."""

FEATURES = {
    "status": "censored survival times",
    "entry": "late entry or start-stop rows",
    "strata": "strata",
    "offset": "an offset",
    "loss": "a loss whose residual is not y - mean",
    "positive": "positive=True",
    "no_intercept": "fit_intercept=False",
    "by_curvature": "rescaling by the loss's curvature; by_curvature=False gives it the formula as written",
}
"""What a fit may involve that code written earlier would ignore without a word."""
ROW_FEATURES = frozenset({"status", "entry", "strata", "offset"})
"""Those that tuners and metrics must support too: y and the linear predictor alone no longer score a fit."""


@dataclass(frozen=True)
class Component:
    """A frozen dataclass: its fields are its parameters and its docstring is its help.

    Raise ``ValueError`` in ``__post_init__`` to refuse parameters that contradict one another.

    Example:
        >>> @dataclass(frozen=True)
        ... class Design(wb.Component):
        ...     name = "design"
        ...     rho: Annotated[float, wb.Range(ge=0, lt=1)] = 0.5
        >>> Design(rho=0.9)
        Design(rho=0.9)
    """

    name: ClassVar[str]
    kind: ClassVar[str] = "value"
    """Which hook offers it. A "value" is not registered: it is built where a field's type names it."""
    needs: ClassVar[frozenset[str]] = frozenset()
    """What it must be given beyond training rows: "truth", "validation", "test", "path"."""
    supports: ClassVar[frozenset[str]] = frozenset()
    """The ``FEATURES`` that a method, solver, tuner or metric honours. It is skipped on data with another."""
    default_order: ClassVar[int | None] = None
    """With a number, it is used where none of its kind is named, the lowest first. It is not inherited."""
    stream_parameters: ClassVar[frozenset[str] | None] = None
    """Those of this class's own parameters that always take part in seeding; None for all of them.

    Any other takes part only when it is not at its default, so adding it changes no earlier study's draws.
    """

    def warm_up(self) -> None:
        """Import or load what the first use would, before anything is timed. A kernel needs none of it."""

    def unsupported(self, features: frozenset[str]) -> str | None:
        """The reason to skip it, if it does not support all of these features."""
        if features <= self.supports:
            return None
        first = min(features - self.supports, key=list(FEATURES).index)
        return f"{self.kind} {self.name!r} does not support {FEATURES[first]}"

    def parts(self) -> Iterator["Component"]:
        """This component and all that are nested in its parameters."""
        yield self
        for component in self._nested_components():
            yield from component.parts()

    def _nested_components(self) -> Iterator["Component"]:
        for field in fields(self):
            value = getattr(self, field.name)
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, Component):
                    yield item

    def all_needs(self) -> frozenset[str]:
        return self._all_needs

    @cached_property
    def _all_needs(self) -> frozenset[str]:
        return frozenset().union(*(part.needs for part in self.parts()))


@dataclass(frozen=True)
class Named:
    """A spec that stands for a component until the registry resolves it."""

    spec: str


def named(spec: str) -> Any:
    """Another component as a parameter's default.

    Args:
        spec: the other component's spec, which is resolved when this one is built from a spec.

    Example:
        >>> @dataclass(frozen=True)
        ... class Screened(wb.Method):
        ...     then: wb.Method = wb.named("scad")
    """
    return Named(spec)

"""The kinds of component, and what a class must be like to count as one."""

import dataclasses
import inspect
import keyword
import sys
import typing
from functools import cache
from typing import Any, NamedTuple

from workbench.contracts.component import Component
from workbench.contracts.family import Family
from workbench.contracts.generator import Generator
from workbench.contracts.loss import Loss
from workbench.contracts.method import Method, Tuner
from workbench.contracts.metric import Metric
from workbench.contracts.penalty import Penalty
from workbench.contracts.piecewise import PiecewisePenalty
from workbench.contracts.section import Section
from workbench.contracts.solver import Solver
from workbench.errors import shorten
from workbench.fitting.penalized import OPTIONS, Penalized

REQUIRED = dataclasses.MISSING
ESTIMATOR, PYTHON = "estimator", "python"
RESERVED = ("each", "repeat", ESTIMATOR, PYTHON, "inf", "true", "false", "none", "null")
"""Words that specs use, so that no component can have them as its name."""


class Kind(NamedTuple):
    base: type[Component]
    hook: str
    must_implement: tuple[tuple[str, ...], ...]
    """A class must implement all the methods of one of these groups."""


KINDS = {
    "penalty": Kind(Penalty, "workbench_penalties", (("value", "derivative"), ("pieces",))),
    "method": Kind(Method, "workbench_methods", (("path",),)),
    "solver": Kind(Solver, "workbench_solvers", (("solve",),)),
    "tuner": Kind(Tuner, "workbench_tuners", (("choose",),)),
    "generator": Kind(Generator, "workbench_generators", (("truth", "sample"), ("replicate",))),
    "metric": Kind(Metric, "workbench_metrics", (("score",),)),
    "family": Kind(
        Loss,
        "workbench_families",
        (("value", "neg_gradient", "curvature"), ("mean", "link", "variance", "deviance"), ("bind",)),
    ),
    "section": Kind(Section, "workbench_sections", (("title", "blocks"),)),
}
ABSTRACT = {Component, PiecewisePenalty, Family, *(kind.base for kind in KINDS.values())}


class Parameter(NamedTuple):
    name: str
    annotation: Any
    default: Any
    positional: bool
    always_seeds: bool = True
    """Whether it takes part in naming a random stream even at its default."""


def parameters_of(cls: type) -> dict[str, Parameter]:
    """A class's parameters: its own first, then the keyword-only ones from the newest base class back."""
    return _parameters_of(cls)


@cache
def _parameters_of(cls: type) -> dict[str, Parameter]:
    fields = [field for field in dataclasses.fields(cls) if field.init]
    owners = {
        field.name: next(base for base in cls.__mro__ if field.name in inspect.get_annotations(base))
        for field in fields
    }
    fields.sort(key=lambda field: 1 + cls.__mro__.index(owners[field.name]) if field.kw_only else 0)
    return {
        field.name: Parameter(
            field.name,
            _evaluated(field.type, owners[field.name]),
            field.default if field.default_factory is dataclasses.MISSING else field.default_factory(),
            not field.kw_only,
            _always_seeds(cls, field.name),
        )
        for field in fields
    }


def _always_seeds(cls: type, name: str) -> bool:
    """A class's ``stream_parameters`` covers only its own fields, so a base class can add one too."""
    listed = (
        vars(base).get("stream_parameters") for base in cls.__mro__ if name in inspect.get_annotations(base)
    )
    return any(names is None or name in names for names in listed)


def fitting_parameters(penalty: type[Component] = Penalty) -> dict[str, Parameter]:
    """What a penalty takes besides its own parameters when it is used as a method."""
    return {
        name: parameter._replace(positional=False)
        for name, parameter in parameters_of(Penalized).items()
        if name != "penalty" and not (name in OPTIONS and name in parameters_of(penalty))
    }


def _evaluated(annotation: Any, owner: type) -> Any:
    holder = type("Holder", (), {"__annotations__": {"field": annotation}})
    scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    try:
        return typing.get_type_hints(holder, scope, {}, include_extras=True)["field"]
    except (NameError, AttributeError):
        # A name imported only for type checkers cannot be resolved, so the value is not checked.
        return Any


def why_unusable(cls: object, kind: str) -> str | None:
    """Why this is not a usable component class of the kind, if so."""
    base, _, groups = KINDS[kind]
    if isinstance(cls, base):
        return f"offer the class {type(cls).__name__}, not an instance of it"
    if not isinstance(cls, type) or not issubclass(cls, base):
        return (
            f"{shorten(getattr(cls, '__name__', None) or repr(cls))} is not a subclass of wb.{base.__name__}"
        )
    fault = _badly_declared(cls)
    implemented = {name for parent in cls.__mro__ if parent not in ABSTRACT for name in vars(parent)}
    if not fault and not any(implemented.issuperset(group) for group in groups):
        group = groups[-1] if issubclass(cls, PiecewisePenalty | Family) else groups[0]
        fault = f"does not implement {' or '.join(name for name in group if name not in implemented)}"
    return f"{cls.__name__} {fault}" if fault else None


def _badly_declared(cls: type[Component]) -> str | None:
    annotated = any("ClassVar" not in str(hint) for hint in inspect.get_annotations(cls).values())
    if "__dataclass_fields__" not in vars(cls) and (annotated or "__init__" in vars(cls)):
        return "needs @dataclass(frozen=True), with its parameters as fields"
    names = parameters_of(cls).keys()
    if "name" in names:
        return 'must set name = "..." with no type annotation, which would make it a parameter'
    name = getattr(cls, "name", None)
    if not isinstance(name, str):
        return f'has no name; add a line such as name = "{cls.__name__.lower()}"'
    if not name.isidentifier() or keyword.iskeyword(name) or name in RESERVED:
        return f"cannot be named {name!r}: a name is a Python identifier that specs do not use otherwise"
    taken = names & {"label", *(fitting_parameters(cls) if issubclass(cls, Penalty) else ())}
    if taken:
        return f"cannot have a parameter named {min(taken)!r}: specs already give that a meaning"
    return None

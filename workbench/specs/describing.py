"""Saying what a component is: its identity, its parameters, its help and where its code comes from."""

import inspect
import itertools
import keyword
import os
import re
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from workbench.adapters.base import Adapter, Source
from workbench.adapters.r.method import RMethod
from workbench.adapters.script import Script
from workbench.contracts.component import Component, Named
from workbench.contracts.generator import Generator
from workbench.fitting.crossed import Crossed
from workbench.fitting.penalized import Penalized
from workbench.registry.catalog import catalog
from workbench.registry.discovery import HOST_PACKAGE, Plugin
from workbench.registry.fingerprint import (
    fingerprint,
    is_library,
    offered_fingerprint,
    source_fingerprint,
    top_package,
    words_in,
)
from workbench.registry.kinds import ABSTRACT, REQUIRED, Parameter, fitting_parameters, parameters_of
from workbench.specs.building import CODE
from workbench.specs.notation import Call, render

SHORTEST_REPEAT = 5
LONGEST_VALUE = 40
PASSED_DIRECTLY = "your script"

Form = Literal["identity", "label", "stream"]


class Origin(NamedTuple):
    package: str
    version: str
    source_hash: str
    """The hash of this component's own code, without that of nested components."""


def identity(component: Component) -> str:
    """A spec with every parameter written out. Equal for components that compute the same."""
    # Kept on the component, so that it is the same on a worker and quick to ask for again.
    if "_identity" not in vars(component):
        vars(component)["_identity"] = render(_call(component, "identity"))
    text: str = vars(component)["_identity"]
    return text


def scripts(component: Component) -> list[Script]:
    """The scripts that it has read, or that a component nested in it has."""
    holders = (part.source if isinstance(part, Adapter) else part for part in component.parts())
    return [each.script for each in holders if isinstance(each, RMethod | Source) and each.script]


def without_code(identity: str) -> str:
    """An identity without its hashes of code."""
    return re.sub(rf"""(, )?{CODE}=["']\w+["']""", "", identity)


def stream_spec(component: Component) -> str:
    """The text that names a component's random streams. Users' draws depend on it, so it must never change.

    It leaves out code, file paths, and parameters that were added later and are at their defaults.
    """
    if isinstance(component, Generator) and component.files:
        # How cells are filled changes no row, so the two ways are compared on the same splits.
        return without_code(without_files(component, "stream")).replace("missing='mean'", "missing='fill'")
    return without_code(render(_call(component, "stream")))


def without_files(generator: Generator, form: Form = "identity") -> str:
    """A generator's spec without its file paths."""
    stated = parameters(generator, form).items()
    arguments = ", ".join(f"{name}={value!r}" for name, value in stated if name not in generator.files)
    return f"{generator.name}({arguments})"


def label(component: Component) -> str:
    """A spec with only the parameters that differ from their defaults."""
    subject, call = _subject(component), _call(component, "label")
    if not isinstance(subject, Adapter):
        return render(call)
    own = [(name, render(value)) for name, value in call.keywords if name in dict(subject.keywords)]
    text = subject.label
    if shown := ", ".join(f"{name}={value if len(value) < LONGEST_VALUE else '...'}" for name, value in own):
        text = f"{text[:-1]}, {shown})" if text.endswith(")") else f"{text}({shown})"
    return f"{text} + refit" if getattr(subject, "refit", False) else text


def parameters(component: Component, form: Form = "identity") -> dict[str, bool | int | float | str]:
    """Every parameter; those that are not numbers, truth values or text are given as spec text."""
    found = {}
    for name, value in _written(component, form):
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        found[name] = value if isinstance(value, int | float | str) else render(_node(value, form))
    return found


def spec_text(value: object) -> str:
    return render(_node(value, "identity"))


def summary(component: Component | type[Component]) -> str:
    """The first paragraph of its help."""
    return " ".join(documentation(component).partition("\n\n")[0].split())


def documentation(component: Component | type[Component]) -> str:
    subject = _subject(component)
    if isinstance(subject, Adapter):
        return subject.documentation
    for cls in (subject if isinstance(subject, type) else type(subject)).__mro__:
        # A dataclass with no docstring is given its signature as one.
        if cls not in (*ABSTRACT, object) and cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("):
            text = inspect.cleandoc(cls.__doc__)
            # The host's classes go on to describe their use from Python, which is no help with a spec.
            return re.split(r"\n\n(?:Args|Example):\n", text)[0] if top_package(cls) == "workbench" else text
    return ""


def origin(component: Component | type[Component]) -> Origin:
    subject = _subject(component)
    if isinstance(subject, Adapter):
        code = _with_plugins_named(subject.code, subject.wrapped, subject.package)
        return Origin(*_distribution(subject.package), code)
    if isinstance(subject, RMethod):
        return Origin(subject.script.location.name, "", subject.script.digest)
    cls = subject if isinstance(subject, type) else type(subject)
    if plugin := _plugin_of(cls):
        if plugin.built_in:
            # Following their bytecode through every kernel would take a third of a second.
            folder = Path(str(sys.modules[top_package(cls)].__file__)).parent
            return Origin(plugin.package, plugin.version, source_fingerprint(folder))
        code = offered_fingerprint(cls)
        return Origin(plugin.package, plugin.version, _with_plugins_named(code, cls) if plugin.file else code)
    package = top_package(cls)
    return Origin(*_distribution(package), _with_plugins_named(_own_code(subject), cls, package))


def _with_plugins_named(code: str, value: object, home: str | None = None) -> str:
    """Add to a hash those of the plugins that the code names, as ``wb.fit(X, y, "mine")`` does."""
    others = [
        offer
        for offer in catalog().by_class.values()
        if not offer.plugin.built_in and offer.kind not in ("study", "section")
    ]
    words = words_in(value, home) if others else set()
    named = [
        (offer.plugin.version, offered_fingerprint(offer.item))
        for offer in others
        if offer.name in words and offer.item is not value
    ]
    return fingerprint((code, sorted(named))) if named else code


def _subject(component: Any) -> Any:
    """The part that gives a method its name."""
    if isinstance(component, Crossed):
        return _subject(component.variants[0])
    return component.penalty if type(component) is Penalized else component


def _plugin_of(cls: type[Component]) -> Plugin | None:
    if offer := catalog().by_class.get(cls):
        return offer.plugin
    if cls.kind != "value":
        return None
    owners = (plugin for plugin in catalog().plugins if plugin.module.partition(".")[0] == top_package(cls))
    return next(owners, None)


def _own_code(subject: Any) -> str:
    if isinstance(subject, type):
        return fingerprint(subject, home=top_package(subject))
    if "_code" not in vars(subject):
        vars(subject)["_code"] = _own_code(type(subject))
    return str(vars(subject)["_code"])


@cache
def _distribution(package: str) -> tuple[str, str]:
    if not is_library(package) or package in sys.stdlib_module_names:
        return PASSED_DIRECTLY, ""
    names = [HOST_PACKAGE] if package == "workbench" else metadata.packages_distributions().get(package)
    return (names[0], metadata.version(names[0])) if names else (package, "")


def _arguments(component: Component) -> list[tuple[Parameter, Any]]:
    if isinstance(component, Crossed):
        own = {**dict(component.lists), "tune": component.tune}
        arguments = []
        for column in zip(*map(_arguments, component.variants), strict=True):
            parameter, value = column[0]
            # What else differs between variants, such as the default solver, follows from the lists.
            if parameter.name in own or len({spec_text(value) for _, value in column}) == 1:
                arguments.append((parameter, own.get(parameter.name, value)))
        return arguments
    if type(component) is Penalized:
        fitting = fitting_parameters(type(component.penalty)).values()
        return _arguments(component.penalty) + [(each, getattr(component, each.name)) for each in fitting]
    known = parameters_of(type(component))
    if not isinstance(component, Adapter):
        return [(parameter, getattr(component, name)) for name, parameter in known.items()]
    # A method's list would be tuned over, so one that is a value goes inside another.
    theirs = [
        (
            Parameter(name, Any, REQUIRED, False),
            (value,) if type(value) is tuple and component.kind == "method" else value,
        )
        for name, value in component.keywords
    ]
    return theirs + [(known[name], getattr(component, name)) for name in known if name in component.settings]


def _written(component: Component, form: Form) -> list[tuple[str, Any]]:
    """The parameters that this form writes out."""
    is_outside = isinstance(component, RMethod) or isinstance(_subject(component), Adapter)
    return [
        (parameter.name, value)
        for parameter, value in _arguments(component)
        if not _is_left_out(parameter, value, form)
        # Whether a function needs its tuner shows only when it runs, so the tuner must not reseed it.
        and not (form == "stream" and parameter.name == "tune" and is_outside)
        and not (form == "stream" and isinstance(value, Script))
    ]


def _is_left_out(parameter: Parameter, value: Any, form: Form) -> bool:
    if form == "identity" or (form == "stream" and parameter.always_seeds) or parameter.default is REQUIRED:
        return False
    if form == "stream" and isinstance(parameter.default, Named):
        # By now the default has been built, and given a tuner and a solver.
        return getattr(value, "name", None) == parameter.default.spec.partition("(")[0]
    return spec_text(value) == spec_text(parameter.default)


def _call(component: Component, form: Form) -> Call:
    subject = _subject(component)
    # Outside code may tell 1 from 1.0, as a forest's max_features does.
    exact = isinstance(subject, Adapter)
    keywords = [(name, _node(value, form, exact)) for name, value in _written(component, form)]
    if isinstance(subject, Adapter) and subject.source and form != "stream":
        return Call(subject.source.word, (subject.source.text,), tuple(keywords))
    if form != "label" and isinstance(subject, Adapter):
        keywords.append((CODE, subject.code))
    elif form != "label" and not _plugin_of(type(subject)):
        keywords.append((CODE, _own_code(subject)))
    return Call(getattr(component, "name", type(component).__name__), (), tuple(keywords))


def _node(value: Any, form: Form, exact: bool = False) -> Any:
    if isinstance(value, Component):
        return _call(value, form)
    if isinstance(value, Named):
        return Call(value.spec)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e15 and not exact else value
    if value is None or isinstance(value, int | str | Call):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, frozenset):
        return tuple(sorted((_node(item, form) for item in value), key=render))
    if isinstance(value, np.ndarray) and value.size <= 1000 and value.dtype.kind == "f":
        return _node(value.tolist(), form)
    if isinstance(value, tuple | list):
        return _with_repeats([_node(item, form, exact) for item in value])
    if top_package(type(value)) == "workbench" and "__repr__" in vars(type(value)):
        # For example a wrapped data frame, whose repr holds a digest of its cells.
        return Call(repr(value))
    name = getattr(value, "__name__", type(value).__name__)
    name = name if name.isidentifier() and not keyword.iskeyword(name) else "function"
    return Call(name) if form == "label" else Call(name, (), ((CODE, fingerprint(value)),))


def _with_repeats(items: list[Any]) -> tuple[Any, ...]:
    nodes: list[Any] = []
    for (_, item), run in itertools.groupby(items, key=lambda item: (type(item), item)):
        count = sum(1 for _ in run)
        long = count >= SHORTEST_REPEAT and not isinstance(item, tuple)
        nodes += [Call("repeat", (item, count))] if long else [item] * count
    return tuple(nodes)

"""From a parsed spec, or an object given in Python, to a component whose parameters are all checked."""

import itertools
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, cast

from workbench.adapters.base import Adapter
from workbench.adapters.estimators.method import EstimatorMethod
from workbench.adapters.estimators.parts import is_estimator
from workbench.adapters.functions import adapt
from workbench.contracts.component import Component, Named
from workbench.contracts.method import Method, Tuner
from workbench.contracts.penalty import Penalty
from workbench.errors import UsageError, shorten, suggest
from workbench.fitting.crossed import Crossed
from workbench.fitting.penalized import Penalized
from workbench.registry.catalog import catalog
from workbench.registry.fingerprint import offered_fingerprint
from workbench.registry.kinds import (
    ESTIMATOR,
    KINDS,
    PYTHON,
    REQUIRED,
    Parameter,
    fitting_parameters,
    parameters_of,
    why_unusable,
)
from workbench.specs import notation, values
from workbench.specs.notation import Call
from workbench.specs.outside import Outside, plain

C = TypeVar("C", bound=Component)

MOST_VARIANTS = 1_000
"""The most combinations that one method may tune over, counting those of its nested methods."""
MOST_VARIANTS_IN_ALL = 20_000
CODE = "_code"
"""The keyword under which an identity carries the hash of code that no plugin offers."""


class Builder:
    """Builds the components of one spec. ``tune`` is the default tuner."""

    def __init__(self, tune: Tuner | None = None) -> None:
        self.converter = values.Converter(self.build)
        self.folds: int | None = getattr(tune, "folds", None)
        self.variants = 0

    def build(self, wanted: type[Component], spec: Any) -> Component:
        if isinstance(spec, Named | str):
            spec = _single(spec if isinstance(spec, str) else spec.spec)
        if isinstance(spec, Call):
            component = self._from_call(wanted, spec)
        else:
            component = self._from_object(wanted, spec)
        for variant in component.variants if isinstance(component, Crossed) else (component,):
            if not isinstance(variant, wanted):
                other = f"a {variant.kind}" if variant.kind != wanted.kind else "another sort"
                sort = wanted.kind if variant.kind != wanted.kind else wanted.__name__
                raise UsageError(f"{variant.name!r} is {other}, but a {sort} is needed here")
        return component

    def _from_call(self, wanted: type[Component], call: Call) -> Component:
        if CODE in dict(call.keywords):
            raise UsageError(
                f"{call.name!r} was passed as a Python object, so only the script that defines it can run it"
            )
        if call.name in (ESTIMATOR, PYTHON):
            return self._from_outside(Outside(call, wanted.kind))
        if wanted.kind == "value":
            cls: Any = values.named_subclasses(wanted)[call.name]
        else:
            offer = catalog().find(wanted.kind, call.name)
            cls = offer.item
            if not offer.plugin.built_in:
                # Hash its code now: using the class may fill a cache in its module and change the hash.
                offered_fingerprint(cls)
        make: Callable[..., Component] = cls
        parameters = parameters_of(cls)
        if wanted.kind == "method" and issubclass(cls, Penalty):
            parameters, make = parameters | fitting_parameters(cls), partial(_penalized, cls)
        given = _bind(call, parameters)
        lists = {}
        if wanted.kind == "method":
            for name, parameter in parameters.items():
                items = notation.expand_repeats(given.get(name))
                if isinstance(items, tuple) and values.is_scalar(parameter.annotation):
                    lists[name] = _list(call.name, name, items, partial(self._value, call.name, parameter))
                    given[name] = lists[name][0]
        arguments = self._arguments(call.name, parameters, given)
        return self._cross(call.name, make, arguments, lists)

    def _from_outside(self, code: Outside) -> Component:
        theirs = {name: plain(code.given[name]) for name in sorted(code.given.keys() - code.options)}
        tuned = [name for name, value in theirs.items() if code.kind == "method" and type(value) is tuple]
        lists = {name: _list(code.name, name, theirs[name], plain) for name in tuned}
        theirs |= {name: items[0] for name, items in lists.items()}
        return self._cross(
            code.name, code.make, self._arguments(code.name, code.options, code.given) | theirs, lists
        )

    def _cross(
        self, owner: str, make: Callable[..., Any], arguments: dict[str, Any], lists: dict[str, Any]
    ) -> Component:
        """The component itself, unless a list has several values to tune over."""
        if not (lists := {name: items for name, items in lists.items() if len(items) > 1}):
            return cast(Component, _make(owner, make, arguments))
        count = math.prod(map(len, lists.values())) * math.prod(map(_variant_count, arguments.values()))
        self.variants += count
        if count > MOST_VARIANTS or self.variants > MOST_VARIANTS_IN_ALL:
            raise UsageError(
                f"{owner}: lists may make at most {MOST_VARIANTS:,} combinations to tune over "
                f"({MOST_VARIANTS_IN_ALL:,} over all of each(...))"
            )
        variants = tuple(
            _make(owner, make, arguments | {"tune": None} | dict(zip(lists, setting, strict=True)))
            for setting in itertools.product(*lists.values())
        )
        return Crossed(variants, tuple(lists.items()), tune=arguments["tune"])

    def _from_object(self, wanted: type[Component], spec: Any) -> Component:
        kind = wanted.kind
        if isinstance(spec, type) and issubclass(spec, Component):
            _check_class(spec)
            spec = _make(spec.name, spec, self._arguments(spec.name, parameters_of(spec), {}))
        if isinstance(spec, Penalty) and kind == "method":
            spec = Penalized(spec)
        if isinstance(spec, Crossed | Adapter):
            return spec
        if isinstance(spec, Component):
            cls: type[Component] = type(spec)
            if cls is not Penalized:
                _check_class(cls)
            given = {name: getattr(spec, name) for name in parameters_of(cls)}
            owner = getattr(spec, "name", cls.__name__)
            return _make(owner, cls, self._arguments(owner, parameters_of(cls), given))
        if kind == "method" and is_estimator(spec):
            return EstimatorMethod.of(spec)
        return adapt(kind, spec, self.folds)

    def _arguments(
        self, owner: str, parameters: Mapping[str, Parameter], given: dict[str, Any]
    ) -> dict[str, Any]:
        arguments = {}
        for name, parameter in parameters.items():
            value = given.get(name, parameter.default)
            if value is REQUIRED:
                raise UsageError(f"{owner} needs {name}, {values.describe(parameter.annotation)}")
            arguments[name] = self._value(owner, parameter, value)
        return arguments

    def _value(self, owner: str, parameter: Parameter, value: Any) -> Any:
        try:
            return self.converter.convert(value, parameter.annotation)
        except values.Mismatch as mismatch:
            hint = str(mismatch)
        # The default is accepted even if the annotation excludes it, as in ``x: float = None``.
        default = parameter.default
        if value is default or (isinstance(value, float | str) and value == default):
            return value
        takes_list = "a list" in values.describe(parameter.annotation)
        if isinstance(notation.expand_repeats(value), tuple) and not takes_list:
            hint = "To run each of several values, write each(...)."
        raise values.refusal(owner, parameter.name, value, parameter.annotation, hint)


def _single(text: str) -> Any:
    first, *others = notation.expand(notation.parse(text))
    if others or not isinstance(first, Call):
        raise UsageError(f"{shorten(text)!r} must name one component")
    return first


def _list(owner: str, name: str, items: tuple[Any, ...], convert: Callable[[Any], Any]) -> tuple[Any, ...]:
    if not 0 < len(items) <= MOST_VARIANTS:
        raise UsageError(f"{owner}: a list for {name} needs 1 to {MOST_VARIANTS:,} values")
    # Sorted, so that neither ties nor random streams depend on the order in which they were written.
    distinct = {_numbers_then_text(value): value for value in map(convert, items)}
    return tuple(distinct[key] for key in sorted(distinct))


def _numbers_then_text(value: object) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, repr(value))


def _bind(call: Call, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    positional = [name for name, parameter in parameters.items() if parameter.positional]
    if len(call.args) > len(positional):
        named = f"; write name=value, with one of: {', '.join(parameters)}" if parameters else ""
        raise UsageError(
            f"{call.name} takes {len(positional)} values without a name, not {len(call.args)}{named}"
        )
    given = dict(zip(positional, call.args, strict=False))
    for name, value in call.keywords:
        if name == "label":
            raise UsageError(f"{call.name}: label= belongs on the outermost call")
        if name not in parameters:
            hint = suggest(name, parameters) if parameters else "It takes none."
            raise UsageError(f"{call.name} has no parameter {shorten(name)!r}. {hint}")
        if name in given:
            raise UsageError(f"{call.name} is given {name} twice")
        given[name] = value
    return given


def _penalized(cls: type[Penalty], /, **arguments: Any) -> Penalized:
    own = {name: arguments.pop(name) for name in parameters_of(cls)}
    return Penalized(cls(**own), **arguments)


def _make(owner: str, make: Callable[..., C], arguments: dict[str, Any]) -> C:
    try:
        return make(**arguments)
    except ValueError as error:
        message = str(error)
        raise UsageError(message if message.startswith(owner) else f"{owner}: {message}") from None
    except Exception as error:
        raise UsageError(f"{owner} could not be built: {type(error).__name__}: {error}") from error


def _check_class(cls: type[Component]) -> None:
    if cls.kind in KINDS and (fault := why_unusable(cls, cls.kind)):
        raise UsageError(fault)


def _variant_count(value: object) -> int:
    """How many settings a nested method tunes over."""
    if isinstance(value, Crossed):
        return len(value.variants) * _variant_count(value.variants[0])
    if isinstance(value, Method):
        nested = [_variant_count(getattr(value, name)) for name in parameters_of(type(value))]
        return math.prod(nested)
    return 1

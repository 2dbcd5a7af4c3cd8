"""``estimator(...)`` and ``python(...)``: outside code in a spec, with parameters of its own."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from workbench.adapters.base import Adapter, Source, function_label
from workbench.adapters.estimators.method import EstimatorMethod, label_of
from workbench.adapters.estimators.parts import is_estimator, set_parameters, unfitted
from workbench.adapters.functions import FunctionMethod, adapt
from workbench.adapters.lambdas import LAMBDAS
from workbench.adapters.sources import Found, find
from workbench.errors import UsageError, shorten, suggest
from workbench.registry.kinds import ESTIMATOR, PYTHON, Parameter, parameters_of
from workbench.specs.notation import Call, expand_repeats, render
from workbench.specs.values import WORDS

USUAL_NAMES = {"method": "fit", "generator": "draw", "metric": "score"}
"""The function that a file is searched for, if the spec names none."""
OPTIONS = ("standardize", "refit", "tune")
"""The keywords that are ours. All others go to the outside code."""


class Outside:
    """The code that a call names. ``make`` builds its component, at one value of each parameter."""

    def __init__(self, call: Call, kind: str) -> None:
        self.word, self.kind = call.name, kind
        # Refused before anything is imported: a saved model's family is read as a spec.
        if kind not in (USUAL_NAMES if self.word == PYTHON else ("method",)):
            raise UsageError(f"{self.word}(...) cannot be a {kind}")
        self.found, self.given = _find(call, USUAL_NAMES[kind])
        if "label" in self.given:
            raise UsageError(f"{self.word}: label= belongs on the outermost call")
        if self.word == ESTIMATOR and not is_estimator(self.found.value):
            raise UsageError(
                f"{self.name} has no fit and get_params, so it is no estimator. Functions go in python(...)"
            )

    @property
    def name(self) -> str:
        return self.found.text or self.word

    @property
    def options(self) -> dict[str, Parameter]:
        known = parameters_of(EstimatorMethod)
        if self.word == PYTHON:
            return {"tune": known["tune"]} if self.kind == "method" else {}
        return {
            name: known[name]._replace(default=name == "standardize" or known[name].default)
            for name in OPTIONS
        }

    def make(self, **arguments: Any) -> Adapter:
        options = {name: arguments.pop(name) for name in self.options}
        keywords = dict(sorted(arguments.items()))
        is_method = self.kind == "method"
        varied = tuple(name for name, value in keywords.items() if is_method and _asks_for_lambdas(value))
        values = {name: _built(value) for name, value in keywords.items() if name not in varied}
        adapter = (self._function if self.word == PYTHON else self._estimator)(values, varied)
        source = Source(self.word, self.found.text, self.found.script) if self.found.text else None
        return replace(adapter, keywords=tuple(keywords.items()), source=source, **options)

    def _estimator(self, values: dict[str, Any], varied: tuple[str, ...]) -> Adapter:
        given = self.found.value
        method = EstimatorMethod.of(_configured(given, values | dict.fromkeys(varied, 1.0)))
        label = given.__name__ if isinstance(given, type) else label_of(given)
        return replace(method, label=label, varied=varied, shares_folds=True)

    def _function(self, values: dict[str, Any], varied: tuple[str, ...]) -> Adapter:
        function = self.found.value
        if not callable(function) or isinstance(function, type):
            raise UsageError(f"{self.name} is no function. For a class, use estimator(...)")
        _require_parameters(function_label(function), [*values, *varied], _keywords_of(function))
        one_by_one = tuple(name for name in varied if name != LAMBDAS)
        fixed = values | dict.fromkeys(one_by_one, 1.0)
        adapter = adapt(self.kind, partial(function, **fixed) if fixed else function, None)
        if isinstance(adapter, FunctionMethod):
            adapter = replace(adapter, folds=None, varied=one_by_one, wants_lambdas=LAMBDAS in varied)
        return replace(adapter, label=function_label(function))


def plain(value: Any) -> Any:
    """A parsed value with its bare words read: as True, False or None, or else as text."""
    value = expand_repeats(value)
    if isinstance(value, Call) and value.is_word:
        return WORDS.get(value.name.lower(), value.name)
    return tuple(map(plain, value)) if type(value) is tuple else value


def _asks_for_lambdas(value: Any) -> bool:
    return isinstance(value, str) and value == LAMBDAS


def _find(call: Call, usual: str | None) -> tuple[Found, dict[str, Any]]:
    """What the call names, and its other keywords. From Python it may hold the object itself."""
    keywords = dict(call.keywords)
    if len(call.args) != 1 or isinstance(call.args[0], Call | tuple | float | int | None):
        example = (
            "'mine.py', function='fit'" if call.name == PYTHON else "'sklearn.linear_model.Lasso', alpha=1"
        )
        raise UsageError(f"{call.name} takes one name in quotes, and then keywords: {call.name}({example})")
    if not isinstance(text := call.args[0], str):
        return Found(text, "", None), keywords
    if call.name == ESTIMATOR:
        return find(text, None), keywords
    name = plain(keywords.pop("function", None))
    return find(text, name and str(name), usual), keywords


def _built(value: Any) -> Any:
    """As outside code takes it. Nested, ``estimator(...)`` is an instance and ``python(...)`` the object."""
    if type(value) is tuple:
        return tuple(map(_built, value))
    if not isinstance(value, Call):
        return value
    if value.name not in (ESTIMATOR, PYTHON):
        raise UsageError(
            f"{shorten(render(value))} is no value for outside code. Name a class of its own with "
            "estimator(...), or a function with python(...)"
        )
    found, keywords = _find(value, None)
    values = {name: _built(plain(each)) for name, each in keywords.items()}
    if value.name == ESTIMATOR:
        return _configured(found.value, values)
    return partial(found.value, **values) if values else found.value


def _configured(given: Any, values: Mapping[str, Any]) -> Any:
    """A new instance of a class, or a copy of an estimator, with these parameters."""
    if isinstance(given, type):
        own = {name: value for name, value in values.items() if "__" not in name}
        _require_parameters(given.__name__, own, _keywords_of(given))
        model, values = given(**own), {name: values[name] for name in values.keys() - own}
    else:
        model = unfitted(given)
    if values:
        _require_parameters(type(model).__name__, values, model.get_params())
        set_parameters(model, values)
    return model


def _keywords_of(function: Any) -> list[str] | None:
    """None if it takes any."""
    parameters = inspect.signature(function).parameters.values()
    return (
        None
        if any(each.kind is each.VAR_KEYWORD for each in parameters)
        else [each.name for each in parameters]
    )


def _require_parameters(owner: str, names: Iterable[str], known: Iterable[str] | None) -> None:
    for name in names:
        if known is not None and name not in known:
            raise UsageError(f"{owner} has no parameter {shorten(name)!r}. {suggest(name, known)}")

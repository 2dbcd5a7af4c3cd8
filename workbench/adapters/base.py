"""The base classes and helpers of the adapters."""

import contextlib
import functools
import inspect
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from workbench.adapters.script import Script
from workbench.adapters.shrinkage import with_ridge_df
from workbench.contracts.component import Component
from workbench.contracts.data import Data
from workbench.contracts.fit import Choice
from workbench.contracts.method import Method
from workbench.contracts.path import Grid, Path
from workbench.errors import NotApplicable, UsageError

DEFAULT_FOLDS = 10


class Source(NamedTuple):
    """How a spec named outside code: ``word(text)``."""

    word: str
    text: str
    script: Script | None


@dataclass(frozen=True)
class Adapter(Component):
    """A Python object in the place of a component."""

    settings: ClassVar[tuple[str, ...]] = ()
    """The fields that are part of its identity, in addition to the hash of its code."""

    label: str
    code: str
    """The hash of its code and captured values when it was passed."""
    package: str
    documentation: str
    keywords: tuple[tuple[str, Any], ...] = field(default=(), kw_only=True)
    """The outside code's own parameters, as a spec gave them. They are part of its identity."""
    source: Source | None = field(default=None, kw_only=True)
    """None for an object that was passed from Python."""

    @property
    def name(self) -> str:  # type: ignore[override]
        word = re.match(r"[^\W\d]\w*", self.label)
        return word[0] if word else "function"

    @property
    def wrapped(self) -> object:
        raise NotImplementedError


@dataclass(frozen=True)
class AdaptedMethod(Method):
    """Outside code, of which only a run can tell whether it has candidates for a tuner to choose among."""

    @property
    def tuning_folds(self) -> int:
        return getattr(self.tune, "folds", DEFAULT_FOLDS)

    def why_not(self, data: Data) -> str | None:
        return self.obstacle(data)

    def checked_path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path:
        return with_ridge_df(super().checked_path(data, rng, grid), data)

    def _choose(self, data: Data, path: Path, rng: np.random.Generator) -> Choice:
        if len(path) > 1 and (reason := super().why_not(data)):
            raise NotApplicable(reason)
        return super()._choose(data, path, rng)


@dataclass(frozen=True)
class FunctionAdapter(Adapter):
    by_position: ClassVar[tuple[str, ...]]
    """What the leading arguments receive if their names are not in ``by_name``."""
    by_name: ClassVar[tuple[str, ...]]

    function: Callable[..., Any]
    positional: tuple[str, ...]
    named: tuple[str, ...]

    @property
    def wrapped(self) -> object:
        return self.function

    def takes(self, name: str) -> bool:
        return name in self.positional or name in self.named

    def call(self, fixed: Mapping[str, Any] = {}, /, **sources: Callable[[], Any]) -> Any:
        args = [sources[name]() for name in self.positional]
        return self.function(*args, **{name: sources[name]() for name in self.named}, **fixed)


@contextlib.contextmanager
def seeded_globally(rng: np.random.Generator) -> Iterator[None]:
    """Make code that draws from the global generators repeatable, and leave the caller's as they were."""
    before = np.random.get_state(), random.getstate()
    seed = int(rng.spawn(1)[0].integers(2**32))
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before[0])
        random.setstate(before[1])


def innermost(function: Any) -> Any:
    return innermost(function.func) if isinstance(function, functools.partial) else function


def _plain_partial(function: Any) -> Any:
    """A partial without the attributes of ``update_wrapper``, which would give it the wrong signature."""
    if not isinstance(function, functools.partial):
        return function
    return functools.partial(_plain_partial(function.func), *function.args, **function.keywords)


def function_label(function: Any) -> str:
    if isinstance(function, functools.partial):
        given = [*map(repr, function.args), *(f"{key}={value!r}" for key, value in function.keywords.items())]
        # A memory address would make the label differ from run to run.
        shown = [text if len(text) < 40 and " at 0x" not in text else "..." for text in given]
        return f"{function_label(function.func)}({' '.join(', '.join(shown).split())})"
    name: str = getattr(function, "__name__", type(function).__name__)
    return "function" if name == "<lambda>" else name


def wanted_arguments(
    function: Any, label: str, by_position: Sequence[str], by_name: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What to pass by position, and what by name."""
    function = _plain_partial(function)
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    positional: list[str] = []
    named: list[str] = []
    for index, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        required = parameter.default is parameter.empty
        leading = index == len(positional) and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        # ``folds=5`` is the function's own setting, not a request for fold numbers.
        if name in by_name and name not in fixed and (required or parameter.default is None):
            (positional if leading else named).append(name)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            positional += by_position[index:]
        elif required and parameter.kind is not parameter.VAR_KEYWORD:
            if not leading or index >= len(by_position):
                raise UsageError(
                    f"function {label!r} has an argument {name!r} with no default. "
                    f"It can be given: {', '.join(by_name)}"
                )
            positional.append(by_position[index])
    if "y" in by_position and not {"X", "y"} <= {*positional, *named}:
        raise UsageError(f"function {label!r} must take X and y")
    return tuple(positional), tuple(named)

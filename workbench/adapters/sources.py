"""Finding the Python code that a spec names. Only building the component does this, never opening results."""

import importlib
import inspect
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from workbench.adapters.script import Script
from workbench.errors import UsageError, shorten, suggest
from workbench.registry.files import module_from

_modules: dict[Script, ModuleType] = {}


class Found(NamedTuple):
    value: Any
    text: str
    """One spelling for all the ways to name it."""
    script: Script | None


def find(text: str, name: str | None, usual: str | None = None) -> Found:
    """``text`` is "package.module.name", "file.py:name", or either without the name.

    ``usual`` is what a file is searched for if nothing is named.
    """
    place, _, suffix = text.rpartition(":")
    if place and suffix.isidentifier():
        text, name = place, name or suffix
    if text.lower().endswith(".py"):
        script = Script.read(Path(text))
        if not (name := name or usual):
            raise UsageError(f"say which of its classes, as in {f'{text}:MyEstimator'!r}")
        return Found(_member(_run(script), name, text), f"{script.given}:{name}", script)
    if name is None:
        text, _, name = text.rpartition(".")
    if not re.fullmatch(r"[^\W\d]\w*(\.\w+)*", text):
        raise UsageError(
            f"{shorten(text or name)!r} must be a file that ends in .py, or a name with its module, "
            "such as 'sklearn.linear_model.Lasso'"
        )
    return Found(_member(_imported(text), name, text), f"{text}.{name}", None)


def _run(script: Script) -> ModuleType:
    if script not in _modules:
        try:
            # Standard output is for results, which may be JSON.
            with redirect_stdout(sys.stderr):
                _modules[script] = module_from(script.location, script.text.encode())
        except (Exception, SystemExit) as error:
            raise UsageError(f"running {script.given} raised {type(error).__name__}: {error}") from error
    return _modules[script]


def _imported(module: str) -> ModuleType:
    try:
        with redirect_stdout(sys.stderr):
            return importlib.import_module(module)
    except (Exception, SystemExit) as error:
        package = module.partition(".")[0]
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            raise UsageError(
                f"the package {package!r} is not installed for {sys.executable}. Install it there; or, "
                f"for a file of your own, write '{package}.py:NAME'"
            ) from None
        raise UsageError(f"importing {module} raised {type(error).__name__}: {error}") from error


def _member(module: ModuleType, name: str, place: str) -> Any:
    if hasattr(module, name):
        return getattr(module, name)
    code = (key for key, value in vars(module).items() if inspect.isclass(value) or inspect.isroutine(value))
    raise UsageError(f"{place} has no {name!r}. {suggest(name, [key for key in code if key[0] != '_'])}")

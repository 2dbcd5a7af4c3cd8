"""Finding what is to be checked, and running the checks of its kind."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workbench import registry, specs
from workbench.adapters.r.method import RMethod
from workbench.contracts.component import Component
from workbench.errors import UsageError
from workbench.fitting.failure import Failure, Skip
from workbench.registry.catalog import catalog
from workbench.registry.discovery import Plugin
from workbench.registry.kinds import ESTIMATOR, KINDS, PYTHON, REQUIRED, parameters_of
from workbench.specs import notation
from workbench.testing import (
    families,
    generators,
    methods,
    metrics,
    penalties,
    sections,
    solvers,
    studies,
    tuners,
)
from workbench.testing.outcomes import Outcome
from workbench.testing.samples import TALL

SUITES: dict[str, Any] = {
    "penalty": penalties,
    "method": methods,
    "solver": solvers,
    "tuner": tuners,
    "generator": generators,
    "metric": metrics,
    "family": families,
    "section": sections,
    "study": studies,
}
"""Each module has PREREQUISITES and CHECKS. After a prerequisite fails, the rest are skipped."""


def check(spec: object, kind: str | None = None) -> None:
    """Raise ``AssertionError``, saying what is wrong and at which input, unless every check passes.

    Args:
        spec: a spec such as ``"log(scale=each(0.1, 1))"``, the name of a plugin's package, a component or its
            class, a function, an estimator, or a study file's ``Path``.
        kind: "method", "metric", "generator" and so on. By default it is inferred; a function is a method.

    Example:
        >>> from workbench.testing import check
        >>> check("poisson", kind="family")
    """
    __tracebackhide__ = True
    failed = [outcome for outcome in run_checks(spec, kind) if outcome.status == "failed"]
    if failed:
        raise AssertionError(
            "\n".join(f"{each.component}: {each.check}: FAILED {each.message}" for each in failed)
        )


def run_checks(spec: object, kind: str | None = None) -> Iterator[Outcome]:
    """Run the same checks as ``check``, and yield the ``Outcome`` of each as it finishes.

    Args:
        spec, kind: as for ``check``.

    Example:
        >>> from workbench.testing import run_checks
        >>> sorted({outcome.status for outcome in run_checks("poisson")})
        ['passed', 'skipped']
    """
    if kind is not None and kind not in SUITES:
        raise UsageError(f"the kind must be one of {', '.join(SUITES)}, not {kind!r}")
    if kind is not None:
        return _run(kind, spec)
    if isinstance(spec, Path):
        return _run("study", spec)
    if isinstance(spec, str):
        return _run_named(spec)
    is_component = issubclass(spec if isinstance(spec, type) else type(spec), Component)
    return _run(getattr(spec, "kind", "") if is_component else "method", spec)


def _run_named(spec: str) -> Iterator[Outcome]:
    name = spec.partition("(")[0].strip()
    kinds = ["method"] if name in (ESTIMATOR, PYTHON) else [offer.kind for offer in catalog().named(name)]
    plugins = [] if kinds else catalog().plugins_named(name)
    if not kinds and not plugins:
        raise UsageError(catalog().why_missing(None, name))
    for kind in kinds:
        yield from _run(kind, spec)
    for plugin in plugins:
        yield from check_plugin(plugin)


def check_plugin(plugin: Plugin) -> Iterator[Outcome]:
    """Check that a plugin loads, and then each component that it offers."""
    causes = [fault.cause for owner, fault in catalog().faults if owner is plugin]
    yield Outcome(f"plugin {plugin.name}", "it loads", "failed" if causes else "passed", "; ".join(causes))
    for offer in catalog().offers.values():
        if offer.plugin is plugin and not _runs_a_script(offer.item):
            try:
                yield from _run(offer.kind, offer.name)
            except UsageError as error:
                yield Outcome(
                    f"{offer.kind} {offer.name}", "it can be built from its name", "failed", str(error)
                )


def _runs_a_script(item: object) -> bool:
    """Without the user's script, there is nothing to check."""
    return isinstance(item, type) and issubclass(item, RMethod) and not hasattr(item, "file")


def _run(kind: str, spec: Any) -> Iterator[Outcome]:
    if kind == "study":
        path = spec if isinstance(spec, Path) else registry.study_file(spec)
        yield from _outcomes(kind, path.stem, path)
        return
    if kind not in KINDS:
        raise UsageError(f"{spec!r} is no penalty, method or other kind that has checks")
    if kind == "penalty" and isinstance(spec, str):
        # As a method, so that a spec copied from a study may name a tuner or a solver.
        for label, method in specs.resolve("method", spec):
            for variant in getattr(method, "variants", [method]):
                yield from _outcomes(kind, label, variant.penalty)
        return
    with _with_sample_file(kind, spec) as complete:
        for label, component in specs.resolve(kind, complete):
            yield from _outcomes(kind, label, component.load() if kind == "generator" else component)


@contextlib.contextmanager
def _with_sample_file(kind: str, spec: object) -> Iterator[object]:
    """Give a sample table to a generator that needs a file and was named without one."""
    cls = registry.available("generator").get(spec) if kind == "generator" and isinstance(spec, str) else None
    fields = {} if cls is None else parameters_of(cls)
    files = [
        name for name, field in fields.items() if cls and name in cls.files and field.default is REQUIRED
    ]
    if not files:
        yield spec
        return
    data = TALL.data()
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "sample.csv"))
        header = ",".join([*(f"x{j}" for j in range(data.p)), "y"])
        np.savetxt(file, np.column_stack([data.X, data.y]), "%.6f", ",", header=header, comments="")
        keywords = dict.fromkeys(files, file) | ({"target": "y"} if "target" in fields else {})
        yield spec, notation.render(notation.Call(str(spec), (), tuple(keywords.items())))


def _outcomes(kind: str, label: str, subject: object) -> Iterator[Outcome]:
    suite, prerequisites_hold = SUITES[kind], True
    for function in (*suite.PREREQUISITES, *suite.CHECKS):
        outcome = Outcome(f"{kind} {label}", function.__doc__, "skipped", "fix the failure above first")
        if prerequisites_hold:
            outcome = _outcome(outcome, function, subject)
            prerequisites_hold = outcome.status != "failed" or function not in suite.PREREQUISITES
        yield outcome


def _outcome(skipped: Outcome, function: Callable[[Any], None], subject: object) -> Outcome:
    try:
        with np.errstate(all="ignore"):
            function(subject)
    except Skip as skip:
        return skipped._replace(status="skipped", message=str(skip))
    except Failure as failure:
        return skipped._replace(status="failed", message=str(failure))
    except Exception as error:
        return skipped._replace(status="failed", message=f"it raised {type(error).__name__}: {error}")
    return skipped._replace(status="passed", message="")

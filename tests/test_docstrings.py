"""Every public function and class describes its parameters, and has an example that runs."""

import doctest
import inspect
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import altair as alt
import numpy as np
import polars as pl
import pytest

import workbench as wb
import workbench.sklearn
import workbench.testing
from workbench import specs

WITH_METHODS = (wb.Results, wb.TableFit, wb.Model, wb.Fit, wb.Path, wb.Data, workbench.sklearn.Selector)
STUDY = 'methods = ["lasso(tune=bic)"]\ndata = ["linear(n=30)"]\n'


def public(classes=None):
    """Public functions and classes by name, and the methods of ``classes`` (by default, of all)."""
    found = {}
    for module in (wb, workbench.sklearn, workbench.testing):
        for name in module.__all__:
            item = getattr(module, name)
            if inspect.isclass(item) or inspect.isfunction(item):
                found[name] = item
            if inspect.isclass(item) and (classes is None or item in classes):
                members = {f"{name}.{own}": getattr(item, own) for own in vars(item) if own[0] != "_"}
                found |= {label: member for label, member in members.items() if inspect.isfunction(member)}
    return {name: item for name, item in found.items() if item.__module__.startswith("workbench")}


def test_each_parameter_is_described_and_there_is_an_example():
    faults = {}
    for name, item in public(WITH_METHODS).items():
        text = inspect.cleandoc(item.__doc__ or "")
        entries = re.findall(
            r"^    ([*\w, ]+): \S", text.partition("\nArgs:\n")[2].partition("\n\n")[0], re.M
        )
        described = set(re.findall(r"\w+", " ".join(entries)))
        is_error = inspect.isclass(item) and issubclass(item, Exception)
        parameters = set() if is_error else set(inspect.signature(item).parameters) - {"self"}
        if wrong := sorted(described ^ parameters) + ([] if ">>> " in text else ["an example"]):
            faults[name] = wrong
    assert not faults


class StatedOutput(doctest.OutputChecker):
    """An example that shows no output has only to run."""

    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The names and files that examples take for granted."""
    rng = np.random.default_rng(0)
    X, beta = rng.standard_normal((60, 8)), np.array([3, 1.5, 0, 0, 2, 0, 0, 0])
    y = X @ beta + rng.standard_normal(60)
    data = wb.Data(X, y)
    task = wb.Task(wb.prepare(data), np.array([0.1]), np.ones(8))
    lasso = specs.one("method", "lasso")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("examples"))
        for name in ("compare", "run"):
            patch.setattr(wb, name, partial(getattr(wb, name), workers=0, progress=False))
        columns = {"age": X[:, 0], "weight": X[:, 1], "dose": X[:, 4], "ward": ["east", "west"] * 30}
        clinic = pl.DataFrame({**columns, "pressure": y})
        clinic[:50].write_csv("clinic.csv")
        clinic[50:].write_csv("new_patients.csv")
        clinic.drop("pressure").with_columns(days=np.exp(4 - y / 4), dead=X[:, 7] < 1).write_csv("trial.csv")
        Path("my_study.toml").write_text(STUDY)
        wb.run("my_study.toml", reps=5, out="reports/mine")
        results = wb.compare(["lasso", "scad"], "linear(n=each(50, 100))", tune="bic", reps=3)
        yield {
            "wb": wb,
            "np": np,
            "pl": pl,
            "alt": alt,
            "Path": Path,
            "dataclass": dataclass,
            "Annotated": Annotated,
            "X": X,
            "y": y,
            "data": data,
            "fit": wb.fit(X, y),
            "path": wb.path(X, y),
            "penalty": lasso.penalty,
            "task": task,
            "solution": lasso.solver.solve(lasso.penalty, task),
            "replicate": wb.Replicate(data, wb.Truth(beta), draw_test=lambda: data),
            "results": results,
            "fitted": wb.fit_table("clinic.csv", "pressure"),
            "selector": workbench.sklearn.Selector().fit(X, y),
            "splits": wb.OuterSplits(data, folds=5),
        }


EXAMPLES = {name: item.__doc__ for name, item in public().items() if ">>> " in (item.__doc__ or "")}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs(name, given):
    scope = {**given, "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], scope, name, None, 0)
    assert not doctest.DocTestRunner(StatedOutput(), verbose=False).run(example).failed

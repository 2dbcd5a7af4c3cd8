"""Methods that solve one problem with different solvers."""

import ast
from collections import defaultdict

import numpy as np
import polars as pl

from workbench.analysis.paired import gap
from workbench.analysis.scores import Samples
from workbench.analysis.uncertainty import estimate, with_interval
from workbench.records import CELL, MethodInfo, StudyInfo

OBJECTIVE = "objective"
EXCESS = {**CELL, "value": pl.Float64(), "se": pl.Float64(), "reps": pl.Int64()}


def problem_of(method: MethodInfo) -> str:
    """The method's spec without its solvers."""
    try:
        tree = ast.parse(method.spec, mode="eval")
    except SyntaxError:
        # A user's function or estimator is described in words that need not be a spec.
        return method.spec
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "solver"]
    return ast.unparse(tree)


def crossed_solvers(study: StudyInfo) -> list[list[str]]:
    """Groups of methods, by label, that differ only in their solver."""
    groups = defaultdict(list)
    for method in study.methods:
        if method.solver is not None:
            groups[problem_of(method)].append(method.label)
    return [labels for labels in groups.values() if len(labels) > 1]


def excess_objective(study: StudyInfo, found: Samples) -> pl.DataFrame:
    """The percentage by which each solver's objective exceeds its group's lowest in the same replicate."""
    rows = []
    for group in crossed_solvers(study):
        for scenario in study.scenarios:
            reached = np.array([found[scenario.label, OBJECTIVE].row(method) for method in group])
            lowest = np.fmin.reduce(reached, axis=0)
            with np.errstate(divide="ignore", invalid="ignore"):
                excesses = 100 * gap(reached, lowest) / np.abs(lowest)
            for method, excess in zip(group, excesses, strict=True):
                values = excess[np.isfinite(excess)]
                rows.append(
                    (scenario.label, method, *estimate(values, "mean", scenario.overlap), len(values))
                )
    return with_interval(pl.DataFrame(rows, EXCESS, orient="row").fill_nan(None))

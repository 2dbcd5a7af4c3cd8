"""The objective against time, for methods that solve one problem with different solvers."""

from collections import Counter
from typing import Any

import polars as pl

import workbench as wb
from workbench_plugins.sections.scatters import SECONDS, Scatter, laid_out, timings

TIE = 1e-6
"""Objectives this close, relative to their size, differ only by a solver's tolerance."""


def blocks(results: wb.Results) -> list[Any]:
    objectives = [metric.label for metric in results.records.study.metrics if metric.measures == "objective"]
    if not objectives:
        return []
    scatter = Scatter(
        timings(results),
        excess_objective(results, objectives[0]),
        (SECONDS, "Objective above the lowest, %"),
        "Objective reached against time",
        "Measured from the lowest that any solver reached on the same problem and data.",
        log_y=False,
    )
    return laid_out(results, [scatter])


def excess_objective(results: wb.Results, metric: str) -> pl.DataFrame:
    """The percentage by which each solver's objective exceeds the lowest for its problem and replicate."""
    problems = {m.label: m.problem for m in results.records.study.methods if m.solver is not None}
    solvers = Counter(problems.values())
    shared = {method: problem for method, problem in problems.items() if solvers[problem] > 1}
    value, method = pl.col("value"), pl.col("method")
    reached = results.records.scores.filter(method.is_in(list(shared)), value.is_finite(), metric=metric)
    lowest = value.min().over("scenario", "rep", method.replace(shared))
    tied = value - lowest <= TIE * pl.max_horizontal(value.abs(), lowest.abs())
    excess = 100 * pl.when(tied).then(0.0).otherwise(value - lowest) / lowest.abs()
    return results.estimates(reached.with_columns(value=excess).collect())

"""Checks of a report's section. Imports are local, because no other check needs a report's libraries."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from workbench.contracts.section import Section
from workbench.fitting.failure import Failure, Skip, attempt

if TYPE_CHECKING:
    from workbench.api.results import Results
    from workbench.report.page import PageSection

METHODS = ["lasso(n_lambdas=8, solver=each(active_set, lla))", "oracle"]
STUDIES = {
    "a simulation with two scenarios": {"data": ["linear(n=each(30, 60), p=5, beta=[2, 1])"], "reps": 3},
    "a yes/no outcome": {"data": ["linear(n=60, p=5, beta=[1, 1], family=binomial)"], "reps": 3},
    "one replication of one metric": {
        "data": ["linear(n=30, p=5, beta=[1])"],
        "metrics": ["objective"],
        "reps": 1,
    },
}


@cache
def _cases() -> dict[str, "Results"]:
    from msgspec import structs

    from workbench.api.results import Results
    from workbench.study.plan.definition import Source, define
    from workbench.study.plan.planning import make_plan
    from workbench.study.run.coordinator import RunOptions
    from workbench.study.run.execute import Run

    cases = {}
    for name, keys in STUDIES.items():
        plan = make_plan(Source(define({"methods": METHODS, "tune": "bic", **keys}), "check"))
        records = cases[name] = Run(plan, None, RunOptions(workers=0, progress=False)).complete()
    empty = {name: frame.head(0) for name, frame in vars(records).items() if name != "study"}
    cases["a run with no fit yet"] = replace(
        records, study=structs.replace(records.study, partial=True), **empty
    )
    return {f"for {name}": Results(records) for name, records in cases.items()}


def _built(section: Section) -> Iterator[tuple[str, "PageSection"]]:
    from workbench.report.plugin_sections import page_section

    for where, results in _cases().items():
        yield where, attempt(where, partial(page_section, section, results))


def gives_blocks(section: Section) -> None:
    """it gives text, frames and offline charts, or nothing, for small, yes/no and unfinished studies"""
    list(_built(section))


def valid_charts(section: Section) -> None:
    """its charts are valid Vega-Lite"""
    import altair as alt

    from workbench.report.figure import Figure

    figures = [
        (where, item)
        for where, built in _built(section)
        for _, item in built.tables_and_figures()
        if isinstance(item, Figure)
    ]
    if not figures:
        raise Skip("it draws no chart for the sample studies")
    for where, figure in figures:
        attempt(f"{where}, in {figure.title!r}", partial(alt.Root.validate, figure.to_dict()))


def repeatable(section: Section) -> None:
    """the same results give the same section"""
    for (where, first), (_, second) in zip(_built(section), _built(section), strict=True):
        if first.html != second.html:
            raise Failure(
                f"{where}: two calls gave different blocks; sort rows after grouping, and seed any draws"
            )


PREREQUISITES = (gives_blocks,)
CHECKS = (valid_charts, repeatable)

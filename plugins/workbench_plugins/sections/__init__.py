"""Sections of a report that belong to certain metrics or families.

Each imports its module when a report asks for it, because workers load every plugin and need no charts.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import workbench as wb


@dataclass(frozen=True)
class Classification(wb.Section):
    """ROC and calibration curves, for yes/no outcomes."""

    name = "classification"
    title = "Classification"
    position = 35

    def blocks(self, results: wb.Results) -> list[Any]:
        from workbench_plugins.sections import classification

        return classification.blocks(results)


@dataclass(frozen=True)
class Evidence(wb.Section):
    """Each variable's p-values and scores, from the methods that give them for all of a table's rows."""

    name = "variable_evidence"
    title = "Evidence for each variable"
    position = 33

    def blocks(self, results: wb.Results) -> list[Any]:
        from workbench_plugins.sections import evidence

        return evidence.blocks(results)


@dataclass(frozen=True)
class Survival(wb.Section):
    """Survival curves of held-out rows by risk group, for survival times."""

    name = "survival_curves"
    title = "Survival"
    position = 36

    def blocks(self, results: wb.Results) -> list[Any]:
        from workbench_plugins.sections import survival

        return survival.blocks(results)


@dataclass(frozen=True)
class SolverComparison(wb.Section):
    """The objective against time, for methods that differ only in their solver."""

    name = "solver_comparison"
    title = "Solvers"
    position = 44

    def blocks(self, results: wb.Results) -> list[Any]:
        from workbench_plugins.sections import solvers

        return solvers.blocks(results)


@dataclass(frozen=True)
class TradeOffs(wb.Section):
    """Sensitivity against specificity, and the headline metric against time."""

    name = "trade_offs"
    title = "Trade-offs"
    position = 45

    def blocks(self, results: wb.Results) -> list[Any]:
        from workbench_plugins.sections import trade_offs

        return trade_offs.blocks(results)


@wb.hookimpl
def workbench_sections() -> list[type[wb.Section]]:
    return [Evidence, Classification, Survival, SolverComparison, TradeOffs]

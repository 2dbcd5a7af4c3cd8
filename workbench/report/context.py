"""What every section of a study's report is given."""

from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from workbench.analysis import Analysis
from workbench.analysis.scenarios import short_names
from workbench.records import ScenarioInfo, Stat
from workbench.report.page import Block, switch
from workbench.report.palette import Palette
from workbench.report.table import Cell


class Context:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.records = analysis.records
        self.study = study = analysis.study
        self.scenarios = {scenario.label: scenario for scenario in study.scenarios}
        self.metrics = {metric.label: metric for metric in study.metrics}
        self.names = dict(zip(self.scenarios, short_names(study.scenarios), strict=True))
        """Short names of the scenarios, by label."""
        self.palette = Palette(list(analysis.roles), analysis.roles.keys() - analysis.contestants)
        self.resplit = any(scenario.overlap for scenario in study.scenarios)
        self.replication = "split" if all(s.overlap for s in study.scenarios) else "replication"

    @cached_property
    def measured(self) -> list[str]:
        """The metrics that have any value."""
        present = set(self.analysis.summary.filter(pl.col("reps") > 0)["metric"])
        return [metric for metric in self.metrics if metric in present]

    @cached_property
    def ranking(self) -> list[str]:
        """Those of them that say which method is better."""
        return [metric for metric in self.measured if self.analysis.signs[metric]]

    @property
    def headline(self) -> str | None:
        return next(iter(self.ranking or self.measured), None)

    def by_scenario(self, blocks: Callable[[ScenarioInfo], Sequence[Block]]) -> list[Block]:
        """Blocks for each scenario, behind the page's scenario switch if there are several."""
        return switch("Scenario", {self.names[s.label]: blocks(s) for s in self.study.scenarios})

    def method_cell(self, method: str) -> Cell:
        contestant = self.analysis.roles[method] == "contestant"
        return Cell(method, mark="" if contestant else "muted", colour=self.palette.colours[method])

    def scenario_cell(self, scenario: str) -> Cell:
        return Cell(self.names[scenario], hint=scenario if self.names[scenario] != scenario else "")

    def quantity(self, metric: str, stat: Stat) -> str:
        """An axis title, such as "Mean rpe (lower is better)"."""
        better = self.metrics[metric].better
        return f"{stat.capitalize()} {metric}" + (f" ({better} is better)" if better else "")

"""What the report's own sections share: the analysis, names, the palette and switches."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from workbench.analysis.coefficients import (
    VARIABLE,
    estimate_quantiles,
    notable_columns,
    selecting_fits,
    selection_frequency,
    true_variables,
)
from workbench.analysis.design import Design
from workbench.analysis.factorial import Factorial
from workbench.analysis.records import Claim, Published, Records, ScenarioInfo, Stat
from workbench.analysis.scenarios import short_names
from workbench.analysis.scores import FINISHED
from workbench.analysis.settings import SettingTable
from workbench.analysis.study import Analysis
from workbench.analysis.uncertainty import share_interval
from workbench.analysis.variables import by_variable
from workbench.errors import UsageError, suggest
from workbench.report.page import Block, switch
from workbench.report.palette import Palette
from workbench.report.table import TableCell
from workbench.report.text import count, listing

MOST_READ_ONE_BY_ONE = 12
"""With more scenarios, a report leads with rules and averages."""
MOST_DETAILED, SAMPLED = 24, 12
"""With more than the first, a page shows only so many one by one."""


class Context:
    def __init__(self, analysis: Analysis, records: Records | None = None) -> None:
        self.analysis = analysis
        self.records = records or analysis.records
        self.study = study = analysis.study if records is None else records.study
        self.scenarios = {scenario.label: scenario for scenario in study.scenarios}
        self.metrics = {metric.label: metric for metric in study.metrics}
        words = [metric.words for metric in study.metrics]
        self.words = dict(
            zip(self.metrics, words if len(set(words)) == len(words) else self.metrics, strict=True)
        )
        """The metrics in words, by label."""
        self.design = Design.of_scenarios(study.scenarios)
        self.method_design = Design.of_methods(study.methods)
        self.names = dict(zip(self.scenarios, short_names(study.scenarios), strict=True))
        """Short names of the scenarios, by label."""
        self.palette = Palette(list(analysis.roles), analysis.roles.keys() - analysis.contestants)
        self.sample_note = ""
        self._stats: dict[str, list[Stat]] = {}
        self.resplit = any(scenario.overlap for scenario in study.scenarios)
        self.replication = "split" if all(s.overlap for s in study.scenarios) else "replication"

    @property
    def is_factorial(self) -> bool:
        return len(self.scenarios) > MOST_READ_ONE_BY_ONE

    @cached_property
    def settings(self) -> SettingTable:
        return SettingTable(self.design, self.study.scenarios)

    @cached_property
    def factorial(self) -> Factorial:
        return Factorial(self.analysis, self.settings)

    @cached_property
    def sample(self) -> "Context":
        """Of the scenarios that a page shows one by one: all, or the first, the last and some at random."""
        if len(labels := list(self.scenarios)) <= MOST_DETAILED:
            return self
        # Evenly spaced ones could all have the same value of a setting.
        drawn = np.random.default_rng(0).choice(labels[1:-1], SAMPLED - 2, replace=False).tolist()
        part = Context(self.analysis.of([labels[0], *drawn, labels[-1]]))
        part.names = {label: self.names[label] for label in part.scenarios}
        part.sample_note = f"A sample of {SAMPLED} of the {len(labels):,} scenarios."
        return part

    @cached_property
    def measured(self) -> list[str]:
        """The metrics that have any value."""
        present = set(self.analysis.summary.filter(pl.col("reps") > 0)["metric"])
        return [metric for metric in self.metrics if metric in present]

    @cached_property
    def directed(self) -> list[str]:
        """The measured metrics for which lower or higher is better."""
        return [metric for metric in self.measured if self.analysis.signs[metric]]

    @cached_property
    def ranking(self) -> list[str]:
        """Those of them that rank the methods alone, as one side of a trade-off does not."""
        return [metric for metric in self.directed if self.metrics[metric].side is None]

    @cached_property
    def untuned(self) -> list[str]:
        """Methods that were given a tuner, but whose fits show that they had nothing to choose between."""
        finished = self.records.fits.filter(pl.col("status").is_in(FINISHED))
        single = finished.group_by("method").agg(single=(pl.col("params") == "{}").all()).filter("single")
        given = {m.label for m in self.study.methods if m.without("tune", nested=False) != m.without()}
        if found := given.intersection(single.collect()["method"]):
            traced = self.records.traces.filter(pl.col("method").is_in(found)).select("method").unique()
            found -= set(traced.collect()["method"])
        return self.palette.among(found)

    @property
    def headline(self) -> str | None:
        return next(iter(self.directed or self.measured), None)

    @property
    def facts(self) -> list[str]:
        """Short phrases for under the title."""
        study = self.study
        fewest, most = (extreme(scenario.reps for scenario in study.scenarios) for extreme in (min, max))
        reps = count(most, self.replication)
        if fewest < most:
            reps = f"{fewest:,} to {reps}"
        families = dict.fromkeys(scenario.family for scenario in study.scenarios if scenario.n)
        is_plain = all(scenario.link == "identity" for scenario in study.scenarios if scenario.n)
        return [
            count(len(study.methods), "method"),
            *([] if is_plain else [f"{listing(list(families))} outcome{'s' * (len(families) > 1)}"]),
            count(len(study.scenarios), "scenario") if len(study.scenarios) > 1 else study.scenarios[0].label,
            f"{reps} planned" if study.partial else reps,
            f"seed {study.seed}",
        ]

    @cached_property
    def _of_blocks(self) -> "Context | None":
        records = by_variable(self.records)
        return None if records is self.records else Context(self.analysis, records)

    @property
    def by_variable(self) -> "Context":
        """For what is selected and what is true, with a block of columns as one. It has no coefficients."""
        return self._of_blocks or self

    @cached_property
    def true_variables(self) -> pl.DataFrame:
        return true_variables(self.records)

    @cached_property
    def _nonzero_truths(self) -> pl.DataFrame:
        return true_variables(self.records, small_too=True)

    @cached_property
    def frequency(self) -> dict[str, pl.DataFrame]:
        """Selection frequencies by scenario."""
        shares = selection_frequency(self.records)
        return {label: shares.filter(scenario=label) for label in self.scenarios}

    @cached_property
    def selecting_fits(self) -> pl.DataFrame:
        """scenario, method and reps, in the study's order, without the methods that do not select."""
        cells = self.analysis.counts.select("scenario", "method")
        return cells.join(selecting_fits(self.records), ["scenario", "method"], maintain_order="left")

    def selection(self, scenario: ScenarioInfo, columns: Sequence[int] | None = None) -> pl.DataFrame:
        """For each method that selects and each column: variable, share, reps, low and high."""
        names = scenario.variable_names(range(scenario.p) if columns is None else columns)
        variables = pl.DataFrame(
            {"column": list(names), "variable": list(names.values())},
            {"column": pl.UInt32, "variable": pl.String},
        )
        fits = self.selecting_fits.filter(scenario=scenario.label)
        grid = fits.join(variables, how="cross", maintain_order="left_right")
        shares = self.frequency[scenario.label].select("method", "column", "share")
        found = grid.join(shares, ["method", "column"], "left", maintain_order="left").fill_null(0)
        low, high = share_interval(found["share"].to_numpy(), found["reps"].to_numpy(), scenario.overlap)
        return found.select(
            "scenario",
            "method",
            "variable",
            "column",
            "share",
            "reps",
            low=pl.Series(low),
            high=pl.Series(high),
        )

    def coefficient_estimates(
        self, columns: Mapping[str, Sequence[int]], reps: int | None = None
    ) -> pl.DataFrame:
        """``estimate_quantiles`` of these columns, by scenario, with their ``truth``."""
        pairs = [(scenario, column) for scenario, own in columns.items() for column in own]
        variables = pl.DataFrame(pairs, {"scenario": pl.String, "column": pl.UInt32}, orient="row")
        found = estimate_quantiles(self.records, variables, reps)
        found = found.join(self._nonzero_truths.drop("always"), VARIABLE, "left", maintain_order="left")
        return found.with_columns(pl.col("truth").fill_null(0.0))

    def notable(self, scenario: ScenarioInfo, most: int) -> list[int]:
        return notable_columns(self.frequency[scenario.label], self.support(scenario.label), scenario.p, most)

    @cached_property
    def redrawn(self) -> set[str]:
        """The scenarios whose true coefficients differ between replicates."""
        return set(self._nonzero_truths.filter(pl.col("truth").is_null())["scenario"])

    def support(self, scenario: str) -> list[int]:
        """The columns that are true in every replicate."""
        return self.true_variables.filter("always", scenario=scenario)["column"].to_list()

    def stat(self, metric: str) -> Stat:
        """The median if that is all that the study's claims and published values use, and else the mean."""
        statements: list[Claim | Published] = [*self.study.claims, *self.study.published]
        used = {statement.stat for statement in statements if statement.metric == metric}
        return self.analysis.usable_stat(metric, "median" if used == {"median"} else "mean")

    def stats(self, metric: str) -> list[Stat]:
        """Those to show, the usual one first. The median of a count or a share takes too few values."""
        if metric not in self._stats:
            samples = (
                self.analysis.matrices[scenario, metric].values[:, :100] for scenario in self.scenarios
            )
            defined = (values[~np.isnan(values)] for values in samples if values.shape[1] > 2)
            varied = metric not in self.analysis.yes_no and any(
                len(np.unique(v)) > len(v) / 2 for v in defined
            )
            self._stats[metric] = ["mean", "median"] if varied else ["mean"]
        return ["median", "mean"] if self.stat(metric) == "median" else self._stats[metric]

    def by_metric_and_stat(
        self,
        metrics: Sequence[str],
        blocks: Callable[[str, Stat], Sequence[Block]],
        *,
        print_all: bool = False,
    ) -> list[Block]:
        """Blocks behind the page's metric and statistic switches."""
        panels = {
            metric: switch(
                "Statistic", {stat: blocks(metric, stat) for stat in self.stats(metric)}, falls_back=True
            )
            for metric in metrics
        }
        return self.by_metric(panels, print_all=print_all)

    def by_metric(self, blocks: Mapping[str, Sequence[Block]], *, print_all: bool = False) -> list[Block]:
        ordered = sorted(self.measured, key=lambda metric: metric != self.headline)
        panels = {metric: blocks[metric] for metric in ordered if metric in blocks}
        if len(self.measured) > 1:
            # Even a single panel is behind the switch, or it would stay when another metric is chosen.
            panels |= {metric: [] for metric in self.measured if metric not in panels}
        return switch("Metric", panels, names=self.words, print_all=print_all)

    def by_scenario(self, blocks: Callable[[ScenarioInfo], Sequence[Block]]) -> list[Block]:
        """Blocks for each scenario, behind the page's scenario switch if there are several."""
        panels = {self.names[s.label]: blocks(s) for s in self.sample.study.scenarios}
        return switch("Scenario", panels, note=self.sample.sample_note)

    def method_cell(self, method: str) -> TableCell:
        contestant, colour = self.analysis.roles[method] == "contestant", self.palette.colours[method]
        return TableCell(method, mark="" if contestant else "muted", colour=colour, method=method)

    def scenario_cell(self, scenario: str) -> TableCell:
        return TableCell(self.names[scenario], hint=scenario if self.names[scenario] != scenario else "")

    def quantity(self, metric: str, stat: Stat) -> str:
        """An axis title, such as "Mean false discovery rate"."""
        return f"{self.analysis.usable_stat(metric, stat).capitalize()} {self.words[metric]}"

    def caption(self, metric: str, stat: Stat) -> str:
        """``quantity``, and which way is better if the metric ranks the methods."""
        better = self.metrics[metric].better if metric in self.ranking else None
        return self.quantity(metric, stat) + (f" ({better} is better)" if better else "")

    def setting(self, name: str, argument: str) -> str:
        """The full name of a setting in which the scenarios differ."""
        if (found := self.design.find(name)) is None:
            varying = self.design.varying()
            raise UsageError(f"{argument} must name a parameter that varies. {suggest(name, varying)}")
        return found

    @cached_property
    def axes(self) -> list[str]:
        """The swept numbers, of scenarios and then of methods. Of several that move together, the first."""
        found: list[str] = []
        for design in (self.design, self.method_design):
            for name in design.outermost_first(design.varying(), list(design.settings)):
                lines = design.sweeps(name)
                # Any two points rise or fall together, so two that differ in several numbers are no trend.
                if any(
                    not line.tied or (len(line.labels) > 2 and not {*line.tied} & {*found}) for line in lines
                ):
                    found.append(name)
        return list(dict.fromkeys(found))

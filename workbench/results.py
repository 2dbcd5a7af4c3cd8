"""What ``wb.compare``, ``wb.run`` and ``wb.load`` return."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import polars as pl

from workbench.analysis import Analysis
from workbench.analysis.checks import require, scenarios_where
from workbench.analysis.scenarios import lines, parameter_frame, swept
from workbench.contracts.errors import UsageError, suggest
from workbench.records import Records, Stat, Where
from workbench.report import verdict
from workbench.report.charts.estimates import interval_chart, scatter_chart, sweep_chart
from workbench.report.context import Context
from workbench.report.export import export
from workbench.report.metric_tables import metric_table
from workbench.report.page import Block, Bullets, Text
from workbench.report.study_page import facts, study_page
from workbench.report.table import Table
from workbench.report.templates import fragment
from workbench.report.text import csv_text

if TYPE_CHECKING:
    import altair as alt

MOST_CELLS_PRINTED = 150


class Results:
    """A study's scores, with their statistics, tables, charts and report. Nothing here fits anything.

    ``where`` picks scenarios by parameter or label, as in ``{"n": [50, 100]}`` or ``{"scenario": "wide"}``.
    """

    def __init__(self, records: Records) -> None:
        self.records = records
        self._analysis = Analysis(records)
        self._context = Context(self._analysis)

    @property
    def lazy_frame(self) -> pl.LazyFrame:
        """``frame``, for studies too large to hold in memory."""
        parameters = parameter_frame(self.records.study.scenarios).lazy()
        return self.records.scores.join(parameters, "scenario", maintain_order="left")

    @cached_property
    def frame(self) -> pl.DataFrame:
        """Every score: scenario, method, rep, metric, value, and the swept parameters."""
        return self.lazy_frame.collect()

    def summary(self) -> pl.DataFrame:
        """Means, medians, their standard errors and counts of fits, by scenario, method and metric."""
        return self._analysis.summary.clone()

    def summary_csv(self) -> str:
        return csv_text(self._analysis.summary)

    def verdict(self) -> list[str]:
        """The report's opening sentences, after any warning about missing fits."""
        return verdict.warnings(self._context) + verdict.verdict(self._context)

    def paired(self, metric: str, against: str | None = None, *, stat: Stat = "mean") -> pl.DataFrame:
        """Each method minus the best of its scenario, or minus ``against``, on shared replications."""
        self._check([metric], stat, [] if against is None else [against])
        frames = []
        for scenario in self._context.scenarios:
            if against is None:
                pairs = self._analysis.against_best(scenario, metric, stat)
            else:
                pairs = self._analysis.against(against, scenario, metric, stat)
            if pairs is not None:
                frames.append(pairs.select(pl.lit(scenario).alias("scenario"), pl.all()))
        if not frames:
            raise UsageError(f"no method is ranked by {metric}: name one to compare with, as against=")
        return pl.concat(frames)

    def claims(self, *, checks: bool = False) -> pl.DataFrame:
        """The verdict on each of the study's claims or, with ``checks``, every interval behind them."""
        return (self._analysis.claim_checks if checks else self._analysis.claims).clone()

    def published(self) -> pl.DataFrame:
        """The study's published figures beside ours, with z-scores."""
        return self._analysis.published.clone()

    def failures(self) -> pl.DataFrame:
        """Each failed fit, with its message and the command that reruns it."""
        failed = self._analysis.failures
        commands = [
            self.records.study.replay_command(*fit) for fit in failed["scenario", "method", "rep"].rows()
        ]
        return failed.with_columns(command=pl.Series(commands, dtype=pl.String))

    def table(
        self,
        metrics: str | Sequence[str] | None = None,
        *,
        stat: Stat = "mean",
        methods: Sequence[str] | None = None,
        where: Where | None = None,
    ) -> Table:
        """Figures with their errors and the best marked. It has ``to_latex``, ``to_csv`` and ``frame``."""
        chosen = _names(metrics) or self._context.measured or list(self._context.metrics)
        self._check(chosen, stat, _names(methods))
        return metric_table(self._context, chosen, stat, self._scenarios(where), _names(methods))

    def chart(
        self,
        metric: str,
        x: str | None = None,
        *,
        stat: Stat = "mean",
        methods: Sequence[str] | None = None,
        where: Where | None = None,
    ) -> alt.TopLevelMixin:
        """An Altair chart of a metric: by method, or against ``x``, a swept parameter or another metric.

        Its ``save`` writes PDF, PNG or SVG.
        """
        self._check([metric], stat, _names(methods))
        context = self._context
        figures = self._analysis.figures(metric, stat).filter(
            pl.col("scenario").is_in(self._scenarios(where)),
            pl.col("method").is_in(_names(methods) or list(self._analysis.roles)),
            pl.col("reps") > 0,
        )
        if figures.is_empty():
            raise UsageError(f"there is no value of {metric} to draw")
        if x is None:
            return interval_chart(context, figures, metric, stat).to_altair()
        if x in context.measured:
            titles = [f"{stat.capitalize()} {name}" for name in (x, metric)]
            return scatter_chart(context, self._analysis.estimates(x, stat), figures, titles, "").to_altair()
        drawn = [context.scenarios[label] for label in figures["scenario"].unique()]
        if x not in (parameters := swept(context.study.scenarios)):
            raise UsageError(
                f"x must be a swept parameter or a metric. {suggest(x, parameters + context.measured)}"
            )
        if not lines(drawn, x):
            raise UsageError(f"no two of these scenarios differ only in the number {x}, so there is no line")
        return sweep_chart(context, figures, metric, stat, x).to_altair()

    def report(self, path: str | Path = "report.html") -> Path:
        """Write the report, one HTML file that works offline."""
        return study_page(self._context).write(path)

    def export(
        self, folder: str | Path, formats: str | Sequence[str] = ("pdf", "tex"), match: str = ""
    ) -> list[Path]:
        """Write the report's charts (pdf, png, svg) and tables (tex, csv) whose names contain ``match``."""
        return list(export(study_page(self._context), folder, _names(formats), match))

    def __repr__(self) -> str:
        heading = f"{self.records.study.title}\n{', '.join(facts(self._context))}"
        return "\n\n".join([heading, *map(repr, self._digest()), "\n".join(self.verdict())])

    def _repr_html_(self) -> str:
        answer, *reasons = verdict.verdict(self._context)
        blocks: list[Block] = [
            Text(self.records.study.title, "heading"),
            Text(" · ".join(facts(self._context)), "note"),
            *(Text(warning, "warning") for warning in verdict.warnings(self._context)),
            Text(answer, "lead"),
            Bullets(reasons),
        ]
        return fragment(blocks + self._digest())

    def _digest(self) -> list[Table]:
        """One table: of every metric if that is small, and else of the headline."""
        context = self._context
        if context.headline is None:
            return []
        cells = len(context.scenarios) * len(context.study.methods) * len(context.measured)
        stat = context.stat(context.headline)
        small = stat == "mean" and (len(context.scenarios) == 1 or cells <= MOST_CELLS_PRINTED)
        return [metric_table(context, context.measured if small else [context.headline], stat)]

    def _scenarios(self, where: Where | None) -> list[str]:
        if not isinstance(where, Mapping | None):
            raise UsageError(f'where must be a dictionary, such as {{"n": 50}}, not {where!r}')
        listed: Where = {
            key: list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else wanted
            for key, wanted in (where or {}).items()
        }
        return [scenario.label for scenario in scenarios_where(self.records.study, listed)]

    def _check(self, metrics: Sequence[str], stat: str, methods: Sequence[str]) -> None:
        require("metric", metrics, self._context.metrics)
        require("method", methods, self._analysis.roles)
        if stat not in get_args(Stat):
            raise UsageError(f'stat must be "mean" or "median", not {stat!r}')


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))

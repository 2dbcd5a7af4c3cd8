"""What ``wb.compare``, ``wb.run`` and ``wb.load`` return."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import polars as pl

from workbench.analysis.checks import require, scenarios_where
from workbench.analysis.records import CELL, Records, ScenarioInfo, Stat, Where
from workbench.analysis.scenarios import parameter_frame
from workbench.analysis.scores import summarise_values
from workbench.analysis.study import Analysis
from workbench.errors import UsageError
from workbench.report import verdict
from workbench.report.bias_table import bias_table, chosen_estimates
from workbench.report.context import Context
from workbench.report.export import export
from workbench.report.figure import Figure
from workbench.report.metric_tables import metric_table
from workbench.report.page import Block, Bullets, Page, Text
from workbench.report.palette import Palette
from workbench.report.table import FormattedTable
from workbench.report.templates import fragment
from workbench.report.text import csv_text
from workbench.system.terminal import printable

if TYPE_CHECKING:
    import altair as alt

MOST_CELLS_PRINTED = 150


class Results:
    """A study's scores, with their statistics, tables, charts and report. It fits no models.

    Args:
        records: the study's description and its stored frames. It stays available as ``results.records``.

    Example:
        >>> results = wb.compare(["lasso", "scad"], ["linear(n=each(50, 100))"], reps=20)
        >>> results.report("report.html")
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

    @property
    def headline(self) -> str | None:
        """The metric of the verdict: the first that has a direction. None if nothing was scored."""
        return self._context.headline

    @property
    def palette(self) -> Palette:
        """The colour, shape and dash that each method has in the report."""
        return self._context.palette

    def summary(self) -> pl.DataFrame:
        """Means, medians, their standard errors and counts of fits, by scenario, method and metric.

        Example:
            >>> results.summary().filter(metric="rpe")
        """
        return self._analysis.summary.clone()

    def summary_csv(self) -> str:
        """``summary`` as CSV text, in which no label can be read as a spreadsheet formula.

        Example:
            >>> Path("summary.csv").write_text(results.summary_csv())
        """
        return csv_text(self._analysis.summary)

    def verdict(self) -> list[str]:
        """The report's opening sentences, after any warning about missing fits.

        Example:
            >>> print(*results.verdict())
        """
        return verdict.warnings(self._context) + verdict.verdict(self._context)

    def stat(self, metric: str) -> Stat:
        """How the report summarises a metric: "median" if its claims and published figures all do, or "mean".

        Args:
            metric: a metric's label.

        Example:
            >>> results.estimates("rpe", stat=results.stat("rpe"))
        """
        self._check([metric])
        return self._context.stat(metric)

    def estimates(self, values: str | pl.DataFrame, *, stat: Stat = "mean") -> pl.DataFrame:
        """A row per scenario and method: ``value``, ``se``, ``reps``, and the 95% interval ``low``, ``high``.

        The errors allow for the overlap between splits of one table.

        Args:
            values: a metric's label; or a frame of your own with ``scenario``, ``method`` and ``value``, a
                row per replication. Values that are null or not finite are left out.
            stat: "mean" or "median".

        Example:
            >>> results.estimates("rpe", stat="median")
            >>> results.estimates(results.frame.filter(metric="rpe").with_columns(pl.col("value").log()))
        """
        if isinstance(values, str):
            self._check([values], stat)
            return self._analysis.estimates(values, stat).select(*CELL, "value", "se", "reps", "low", "high")
        if not isinstance(values, pl.DataFrame) or not {*CELL, "value"} <= set(values.columns):
            raise UsageError("give a metric's label, or a polars frame with scenario, method and value")
        if "metric" in values.columns and values["metric"].n_unique() > 1:
            raise UsageError("the frame holds several metrics, which would be averaged together; filter it")
        self._check([], stat, values["method"].unique().to_list())
        require("scenario", values["scenario"].unique(), self._context.scenarios)
        return summarise_values(self.records.study, values, stat)

    def paired(self, metric: str, against: str | None = None, *, stat: Stat = "mean") -> pl.DataFrame:
        """Differences between methods on the replications that both completed, with intervals and p-values.

        Args:
            metric: a metric's label.
            against: the method to subtract; by default the best of each scenario.
            stat: whether to compare the "mean" or the "median".

        Example:
            >>> results.paired("rpe", against="lasso")
        """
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
        """The verdict on each of the study's claims.

        Args:
            checks: give instead a row for each test behind the verdicts, with its interval.

        Example:
            >>> results.claims().filter(verdict="contradicted")
        """
        return (self._analysis.claim_checks if checks else self._analysis.claims).clone()

    def published(self) -> pl.DataFrame:
        """The study's published figures beside ours, with z-scores.

        Example:
            >>> results.published().filter(agrees=False)
        """
        return self._analysis.published.clone()

    def failures(self) -> pl.DataFrame:
        """Each failed fit, with its message and the command that reruns it.

        Example:
            >>> results.failures()["command"].to_list()
        """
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
        rows: str | Sequence[str] | None = None,
        columns: str | Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> FormattedTable:
        """Estimates with their errors and the best marked. It has ``to_latex``, ``to_csv`` and ``frame``.

        Args:
            metrics: one label or several; by default all that have a value.
            stat: "mean" or "median".
            methods: the labels of those to show, in this order. The marks still refer to all methods.
            where: picks scenarios by parameter or label, as ``{"n": [50, 100]}`` or ``{"scenario": "wide"}``.
            rows: what goes down the side, outermost first: parameters, "scenario", "method" or "metric".
                Without ``columns``, the rest goes along the top.
            columns: what goes along the top. The rest goes down the side, after ``rows``.
            labels: text to show in place of the name of a metric, method or parameter, or of a parameter's
                value, which is named as "p=10".

        Example:
            >>> results.table("rpe", stat="median", where={"n": 50}).to_latex("table.tex")
            >>> results.table("rpe", rows="method", columns="n", labels={"n": "Rows"})
        """
        chosen = _names(metrics) or self._context.measured or list(self._context.metrics)
        self._check(chosen, stat, _names(methods))
        return metric_table(
            self._context,
            chosen,
            stat,
            self._scenarios(where),
            _names(methods),
            rows=_names(rows),
            columns=_names(columns),
            labels=labels,
        )

    def coefficients(
        self,
        variables: str | Sequence[str] | None = None,
        *,
        methods: Sequence[str] | None = None,
        where: Where | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> FormattedTable:
        """A table of each coefficient's bias and standard deviation. Its ``frame`` adds errors and the RMSE.

        Args:
            variables: their names; by default up to eight, the true ones first.
            methods: the labels of those to show, in this order.
            where: picks scenarios, as in ``table``. Those without a fixed truth are left out.
            labels: text to show in place of the name of a variable, method or parameter.

        Example:
            >>> results.coefficients(["x1", "x2"], where={"n": 50}).to_latex("bias.tex")
        """
        self._check([], methods=_names(methods))
        estimates = chosen_estimates(self._context, self._scenarios(where), _names(variables))
        return bias_table(self._context, estimates, _names(methods) or self.palette.labels, labels or {})

    def selection(self, where: Where | None = None) -> pl.DataFrame:
        """How often each method selects each variable: ``share``, ``reps``, ``low`` and ``high``.

        Args:
            where: picks scenarios, as in ``table``.

        Example:
            >>> results.selection().filter(variable="x1")
        """
        chosen = (self._context.scenarios[label] for label in self._scenarios(where))
        return pl.concat(self._context.selection(scenario).drop("column") for scenario in chosen)

    def levels(self) -> pl.DataFrame:
        """Each level that a method promises, in each scenario, with its mean and whether it was ``kept``.

        Example:
            >>> results.levels().filter(kept=False)
        """
        return self._analysis.level_checks.clone()

    def words(self, metric: str) -> str:
        """What the report calls a metric.

        Args:
            metric: a metric's label.

        Example:
            >>> results.words("fdr")
            'false discovery rate'
        """
        self._check([metric])
        return self._context.words[metric]

    def chart(
        self,
        metric: str | Sequence[str],
        x: str | None = None,
        *,
        facet: str | Sequence[str | None] | None = None,
        stat: Stat = "mean",
        methods: Sequence[str] | None = None,
        where: Where | None = None,
        reference: float | Mapping[str, float] | None = None,
        log: str = "",
        shared: bool = True,
        width: str | float | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> alt.typing.ChartType:
        """An Altair chart of a metric with its 95% intervals. Its ``save`` writes PDF, PNG or SVG.

        Args:
            metric: a metric's label, or several, to be drawn one above another.
            x: a swept number of the scenarios or of the methods, or another metric. By default there is a
                row per method.
            facet: the parameter that the panels differ in, or two as ``[rows, columns]``. By default there
                is a panel for each combination of whatever else varies.
            stat: "mean" or "median".
            methods: the labels of those to draw.
            where: picks scenarios, as in ``table``.
            reference: a value of the metric to mark with a line, or such values by metric. A level that a
                method promises is marked without asking.
            log: the axes to make logarithmic: "x", "y" or "xy".
            shared: whether the panels of a metric share their scales.
            width: for print, "column" (85 mm), "page" (170 mm) or a number of points. The whole figure gets
                that width, with type of 8 points and lines that differ in grey.
            labels: text to show in place of the name of a metric, method or parameter, or of a panel's
                heading, which is named as "p=10".

        Example:
            >>> chart = results.chart("rpe", x="n", width="column", labels={"n": "Sample size"})
            >>> chart.save("figure.pdf")
        """
        from workbench.report.charts.layout import Options
        from workbench.report.charts.paper import authors_chart, checked_options

        metrics = _names(metric) or self._context.measured
        references = dict(reference) if isinstance(reference, Mapping) else dict.fromkeys(metrics, reference)
        self._check([*metrics, *references], stat, _names(methods))
        options = checked_options(
            self._context, facet, width, Options(log=log or "", shared=shared, labels=labels or {})
        )
        chosen = (
            pl.col("scenario").is_in(self._scenarios(where)),
            pl.col("method").is_in(_names(methods) or list(self._analysis.roles)),
            pl.col("reps") > 0,
        )
        estimates = {
            name: self._analysis.ranked(name, self._analysis.usable_stat(name, stat)).filter(chosen)
            for name in metrics
        }
        return authors_chart(self._context, estimates, references, x, stat, options)

    def scatter(
        self,
        x: pl.DataFrame,
        y: pl.DataFrame,
        axes: tuple[str, str],
        title: str = "",
        note: str = "",
        *,
        log_y: bool = True,
    ) -> Figure | None:
        """One estimate against another: a point per method and a panel per scenario. None if none has both.

        Args:
            x: rows of ``estimates``, for the horizontal axis.
            y: the same, for the vertical axis.
            axes: the titles of the two axes.
            title: the caption.
            note: small print under the chart.
            log_y: whether the vertical scale may be logarithmic, if the values span a large ratio.

        Example:
            >>> results.scatter(results.estimates("model_size"), results.estimates("rpe"), ("Size", "Error"))
        """
        from workbench.report.charts.estimates import scatter_chart

        x_title, y_title = axes
        title = title or f"{y_title} against {x_title}"
        return scatter_chart(self._context, x, y, (x_title, y_title), title, note, log_y)

    def by_scenario(self, blocks: Callable[[ScenarioInfo], Sequence[Any]]) -> list[Any]:
        """For a section: blocks for each scenario, behind the report's scenario switch if there are several.

        Args:
            blocks: gives the blocks of one scenario, or an empty list to leave it out.

        Example:
            >>> results.by_scenario(lambda scenario: [results.summary().filter(scenario=scenario.label)])
        """
        return self._context.by_scenario(blocks)

    def report(self, path: str | Path = "report.html") -> Path:
        """Write the report, one HTML file that works offline, and return its path.

        Args:
            path: the file to write.

        Example:
            >>> results.report("report.html")
        """
        return self._page().write(path)

    def export(
        self, folder: str | Path, formats: str | Sequence[str] = ("pdf", "tex"), match: str = ""
    ) -> list[Path]:
        """Write the report's charts and tables as files, and return their paths.

        Args:
            folder: where to write them.
            formats: any of "pdf", "png" and "svg" for charts, and "tex" and "csv" for tables.
            match: write only the files whose names contain this.

        Example:
            >>> results.export("figures", ["svg", "csv"], match="rpe")
        """
        return list(export(self._page(), folder, _names(formats), match))

    def _page(self) -> Page:
        # Imported here, as in the methods that draw, because printing results does not need Altair.
        from workbench.report.study_page import study_page

        return study_page(self._context, self)

    def __repr__(self) -> str:
        heading = f"{self.records.study.title}\n{', '.join(self._context.facts)}"
        return printable("\n\n".join([heading, *map(repr, self._summary_table()), "\n".join(self.verdict())]))

    def _repr_html_(self) -> str:
        answer, *reasons = verdict.verdict(self._context)
        blocks: list[Block] = [
            Text(self.records.study.title, "heading"),
            Text(" · ".join(self._context.facts), "note"),
            *(Text(warning, "warning") for warning in verdict.warnings(self._context)),
            Text(answer, "lead"),
            Bullets(reasons),
        ]
        return fragment(blocks + self._summary_table())

    def _summary_table(self) -> list[FormattedTable]:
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
            self._context.design.find(key) or key: list(wanted)
            if isinstance(wanted, Iterable) and not isinstance(wanted, str)
            else wanted
            for key, wanted in (where or {}).items()
        }
        return [scenario.label for scenario in scenarios_where(self.records.study, listed)]

    def _check(self, metrics: Sequence[str], stat: str = "mean", methods: Sequence[str] = ()) -> None:
        require("metric", metrics, self._context.metrics)
        require("method", methods, self._analysis.roles)
        if stat not in get_args(Stat):
            raise UsageError(f'stat must be "mean" or "median", not {stat!r}')


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))

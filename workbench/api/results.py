"""What ``wb.compare``, ``wb.run`` and ``wb.load`` return."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import polars as pl

from workbench.analysis.checks import require, scenarios_where
from workbench.analysis.factorial import Factorial
from workbench.analysis.records import CELL, Records, ScenarioInfo, Stat, Where
from workbench.analysis.scenarios import parameter_frame
from workbench.analysis.scores import summarise_values
from workbench.analysis.study import Analysis
from workbench.errors import UsageError
from workbench.report import advice, verdict
from workbench.report.averaged import Averaged, averaged
from workbench.report.bias_table import bias_table, chosen_estimates
from workbench.report.context import Context
from workbench.report.export import export
from workbench.report.figure import Figure
from workbench.report.metric_tables import metric_table
from workbench.report.page import Block, Bullets, Page, Text
from workbench.report.palette import Palette
from workbench.report.scope import restriction, study_place
from workbench.report.table import FormattedTable
from workbench.report.templates import fragment
from workbench.report.text import csv_text
from workbench.system.terminal import printable

if TYPE_CHECKING:
    import altair as alt

MOST_CELLS_PRINTED = 150
MOST_METHODS_PRINTED = 10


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

    def winners(
        self,
        metric: str,
        *,
        settings: Sequence[str] | None = None,
        methods: Sequence[str] | None = None,
        where: Where | None = None,
    ) -> pl.DataFrame:
        """Which method to use where: a row per confirmed rule, of which the first that holds applies.

        The columns are ``where``, ``method``, ``scenarios``, the mean ``regret`` with its ``se``, ``low`` and
        ``high``, the ``gain`` over the best single method with ``gain_se``, and how many of the method's
        scores are ``missed``. For an error, a regret of 0.05 is 5% above the best method's; otherwise it is a
        difference. With no rule, the one row is "everywhere".

        Args:
            metric: the label of a metric that ranks the methods.
            settings: what rules may use: swept values, or arithmetic on them such as "n/log(p)". By default,
                all the swept values and n/p.
            methods: the labels of those that compete.
            where: picks scenarios, as in ``table``.

        Example:
            >>> results.winners("rpe")
        """
        return self._factorial(metric, where, methods, settings).regrets(metric).winners.clone()

    def regrets(
        self, metric: str, *, methods: Sequence[str] | None = None, where: Where | None = None
    ) -> pl.DataFrame:
        """The cost of one method everywhere: its mean ``regret`` and its ``worst``, with their errors.

        Args:
            metric, methods, where: as for ``winners``.

        Example:
            >>> results.regrets("rpe").sort("worst")
        """
        return self._factorial(metric, where, methods).regrets(metric).by_method.clone()

    def effects(
        self,
        metric: str,
        *,
        settings: Sequence[str] | None = None,
        methods: Sequence[str] | None = None,
        where: Where | None = None,
    ) -> pl.DataFrame:
        """The ``share`` of the variation in the gaps between methods that each ``setting`` explains.

        A share has its ``se``, what ``noise`` alone would have added, and whether it is ``clear``. The last
        row is the share of Monte Carlo error.

        Args:
            metric: any metric's label.
            settings, methods, where: as for ``winners``. By default n/p is not among the settings.

        Example:
            >>> results.effects("rpe")
        """
        return self._factorial(metric, where, methods, settings).effects(metric).drop("settings")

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
        average: bool | str | Sequence[str] = False,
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
            average: the parameters to average over, or True for all that are not in ``rows`` or
                ``columns``. Those two may also name arithmetic on parameters, such as "n/p".
            labels: text to show in place of the name of a metric, method or parameter, or of a parameter's
                value, which is named as "p=10".

        Example:
            >>> results.table("rpe", stat="median", where={"n": 50}).to_latex("table.tex")
            >>> results.table("rpe", rows="method", columns="n", labels={"n": "Rows"})
        """
        chosen = _names(metrics) or self._context.measured or list(self._context.metrics)
        self._check(chosen, stat, _names(methods))
        sides, scenarios = {"rows": _names(rows), "columns": _names(columns)}, self._scenarios(where)
        if own := self._averaged(average, [*sides["rows"], *sides["columns"]], chosen, stat, scenarios):
            table = metric_table(own, chosen, "mean", None, _names(methods), labels=labels, **sides)
            return self._placed(own.table(table))
        table = metric_table(self._context, chosen, stat, scenarios, _names(methods), labels=labels, **sides)
        return self._placed(table, scenarios, labels)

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
        table = bias_table(self._context, estimates, _names(methods) or self.palette.labels, labels or {})
        return self._placed(table, estimates["scenario"], labels)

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
        average: bool | str | Sequence[str] = False,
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
            x: a swept number of the scenarios or of the methods, arithmetic on the former such as "n/p", or
                another metric. By default there is a row per method.
            facet: the parameter that the panels differ in, or two as ``[rows, columns]``. By default there
                is a panel for each combination of whatever else varies.
            average: the parameters to average over, or True for all that ``x`` and ``facet`` do not name.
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
        context, scenarios = self._context, self._scenarios(where)
        named = [x, *([facet] if isinstance(facet, str) else facet or ())]
        if own := self._averaged(average, named, [*metrics, x or ""], stat, scenarios):
            context, scenarios, stat = own, list(own.scenarios), "mean"
        options = checked_options(
            context, facet, width, Options(log=log or "", shared=shared, labels=labels or {})
        )
        chosen = (
            pl.col("scenario").is_in(scenarios),
            pl.col("method").is_in(_names(methods) or list(self._analysis.roles)),
            pl.col("reps") > 0,
        )
        # Only a row per method shows the ranks, which are slow to test in many scenarios.
        source = context.analysis.estimates if x else context.analysis.ranked
        estimates = {
            name: source(name, context.analysis.usable_stat(name, stat)).filter(chosen) for name in metrics
        }
        return authors_chart(context, estimates, references, x, stat, options)

    def heatmap(
        self,
        metric: str,
        x: str,
        y: str,
        *,
        winner: bool = False,
        stat: Stat = "mean",
        methods: Sequence[str] | None = None,
        where: Where | None = None,
        width: str | float | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> alt.typing.ChartType:
        """An Altair chart of a metric over two settings, averaged over the others, with a panel per method.

        Args:
            metric: a metric's label.
            x, y: swept values, or arithmetic on them such as "n/p", which is put in at most 20 bins.
            winner: draw instead one panel, of the method with the least mean regret in each cell.
            stat, methods, where, width, labels: as for ``chart``.

        Example:
            >>> results.heatmap("rpe", x="n", y="n/p", winner=True).save("winners.pdf")
        """
        from workbench.report.charts.heatmaps import authors_map

        self._check([metric], stat, _names(methods))
        if winner and stat != "mean":
            raise UsageError("the winner is judged by means, so leave out stat")
        derived = [name for name in (x, y) if self._context.settings.ingredients(name)]
        own = Averaged(self._context, [x, y], [metric], stat, self._scenarios(where), derived)
        contest = self._factorial(metric, where, methods) if winner else None
        return authors_map(own, contest, metric, _names(methods), width, labels or {})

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

    def _placed(
        self, table: FormattedTable, scenarios: Iterable[str] = (), labels: Mapping[str, str] | None = None
    ) -> FormattedTable:
        title = table.title + restriction(self._context, scenarios, labels=labels)
        return replace(table, title=title, place=study_place(self._context))

    def _page(self) -> Page:
        # Imported here, as in the methods that draw, because printing results does not need Altair.
        from workbench.report.study_page import study_page

        return study_page(self._context, self)

    def __repr__(self) -> str:
        context, sentences = self._context, self.verdict()
        parts = [f"{self.records.study.title}\n{', '.join(context.facts)}"]
        if context.is_factorial:
            answer = len(verdict.warnings(context)) + 1
            rules = [
                line for metric in advice.advised(context)[:1] for line in advice.rule_lines(context, metric)
            ]
            parts, sentences = [*parts, "\n".join(sentences[:answer] + rules)], sentences[answer:]
        parts += [*map(repr, self._summary_table()[-1:]), "\n".join(sentences)]
        return printable("\n\n".join(filter(None, parts)))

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
        """A table of every metric if that is small, and else of the headline; or a factorial's advice."""
        context = self._context
        if context.headline is None:
            return []
        if advised := advice.advised(context):
            alone = advice.methods_table(context, advised[0], MOST_METHODS_PRINTED)
            return [*advice.rules_table(context, advised[0]), alone]
        if context.is_factorial:
            return [self.table(context.measured, average=True)]
        cells = len(context.scenarios) * len(context.study.methods) * len(context.measured)
        stat = context.stat(context.headline)
        small = stat == "mean" and (len(context.scenarios) == 1 or cells <= MOST_CELLS_PRINTED)
        return [metric_table(context, context.measured if small else [context.headline], stat)]

    def _factorial(
        self,
        metric: str,
        where: Where | None,
        methods: Sequence[str] | None,
        settings: Sequence[str] | None = None,
    ) -> Factorial:
        self._check([metric], methods=_names(methods))
        if not (where or methods or settings):
            return self._context.factorial
        chosen = self._scenarios(where), _names(methods), _names(settings)
        return Factorial(self._analysis, self._context.settings, *chosen)

    def _averaged(
        self,
        average: bool | str | Sequence[str],
        named: Sequence[str | None],
        metrics: Sequence[str],
        stat: Stat,
        scenarios: Sequence[str],
    ) -> Averaged | None:
        over = average if isinstance(average, bool) else _names(average)
        return averaged(self._context, over, named, metrics, stat, scenarios)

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

"""The context of tables and charts that are averaged over some of the settings."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from workbench.analysis.averages import Averages
from workbench.analysis.records import Stat
from workbench.analysis.settings import binned, same_groups
from workbench.errors import UsageError
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.scope import as_sentence, restriction
from workbench.report.table import FormattedTable
from workbench.report.text import count, listing

MOST_VALUES = 20


class Averaged(Context):
    """Its scenarios are the combinations of the ``kept`` settings. Ask it for means, whatever ``stat`` is.

    Those of them that are ``in_bins`` get at most 20 values.
    """

    analysis: Averages

    def __init__(
        self,
        whole: Context,
        kept: Sequence[str],
        metrics: Sequence[str],
        stat: Stat = "mean",
        scenarios: Sequence[str] = (),
        in_bins: Collection[str] = (),
    ) -> None:
        table, chosen = whole.settings, set(scenarios or whole.scenarios)
        inside = [label in chosen for label in table.labels]
        labels = [label for label in table.labels if label in chosen]
        exact = [column.filter(inside) for column in table.frame(kept)]
        columns = pl.DataFrame(
            [binned(column, MOST_VALUES) if column.name in in_bins else column for column in exact]
        )
        super().__init__(Averages(whole.analysis, labels, columns, metrics, stat))
        self._whole, self._stat = whole, stat
        self.labels, self.kept = labels, columns
        """The whole study's scenarios that are averaged, and their kept settings."""
        self.names = self.names if len(self.names) > 1 else dict.fromkeys(self.names, "all")
        self.sizes = {label: len(members) for label, members in self.analysis.members.items()}
        rest = {name: table.column(name).filter(inside) for name in table.varying}
        self.over = _varying_within(columns, rest)
        others = pl.DataFrame([rest[name] for name in self.over]).rows() or [()] * len(labels)
        others_of = dict(zip(labels, others, strict=True))
        mixes = [Counter(map(others_of.get, members)) for members in self.analysis.members.values()]
        shares = {frozenset((key, times / mix.total()) for key, times in mix.items()) for mix in mixes}
        self._unbalanced = len(shares) > 1
        self._binned = [column.name for column in exact if not same_groups(column, columns[column.name])]

    @property
    def phrase(self) -> str:
        """For the end of a title."""
        over = f", averaged over {listing(self.over, 6) or 'scenarios'}" if self._averages else ""
        return over + restriction(self._whole, self.labels, self.over)

    @property
    def _averages(self) -> bool:
        return max(self.sizes.values()) > 1

    def remark(self, metrics: Sequence[str], methods: Sequence[str] = ()) -> str:
        if not self._averages:
            return ""
        fewest, most = min(self.sizes.values()), max(self.sizes.values())
        size = ("" if fewest == most else f"{fewest:,} to ") + count(most, "scenario")
        rows = self.analysis.summary.filter(pl.col("metric").is_in(metrics))
        gaps = rows.filter(pl.col("reps") == 0, pl.col("reps").max().over("scenario", "metric") > 0)
        lacking = listing(self.palette.among(set(gaps["method"]) & set(methods or self.palette.labels)))
        dropped = {m: sum(self.analysis.dropped[label, m] for label in self.sizes) for m in metrics}
        undefined = listing([f"{times:,} for {self.words[m]}" for m, times in dropped.items() if times])
        unbounded = any(None in self.metrics[metric].bounds for metric in metrics)
        sentences = {
            f"Each figure is over {size}{', and those with large values weigh most' * unbounded}.": True,
            "The mix of those settings differs from one figure to the next.": self._unbalanced,
            f"{listing(self._binned)} is in bins, named by their middle values.": self._binned,
            f"Scenarios where a method's figure is undefined are left out for all: {undefined}.": undefined,
            f"There is no average for {lacking} where a scenario is missing.": lacking,
        }
        return " ".join(sentence for sentence, applies in sentences.items() if applies)

    def summary(self, metrics: Sequence[str], methods: Sequence[str]) -> str:
        """For a chart that has no title."""
        return f"{as_sentence(self.phrase)} {self.remark(metrics, methods)}".strip()

    def stat(self, metric: str) -> Stat:
        return "mean"

    def quantity(self, metric: str, stat: Stat) -> str:
        return self._whole.quantity(metric, self._stat)

    def table(self, table: FormattedTable) -> FormattedTable:
        """With a title, a note and columns that say what was averaged."""
        keys = table.frame["scenario", "metric"].rows()
        frame = table.frame.with_columns(
            scenarios=pl.Series([self.sizes[key[0]] - self.analysis.dropped[key] for key in keys]),
            averaged_over=pl.lit("; ".join(self.over)),
        )
        title = table.title.replace("Mean of each", f"{self._stat.capitalize()} of each") + self.phrase
        frame = frame.rename({"mean": self._stat})
        remark = self.remark(frame["metric"].unique(maintain_order=True).to_list(), frame["method"].to_list())
        return replace(table, title=title, frame=frame, note=f"{remark} {table.note}".strip())

    def figure(self, figure: Figure, *metrics: str) -> Figure:
        note = f"{figure.note} {self.remark(metrics)}".strip()
        return replace(figure, title=figure.title + self.phrase, note=note)


def averaged(
    whole: Context,
    average: bool | Sequence[str],
    named: Sequence[str | None],
    metrics: Sequence[str],
    stat: Stat,
    scenarios: Sequence[str],
) -> Averaged | None:
    """For ``average`` as a user gives it, with the names on the axes. None if nothing needs averaging."""
    table = whole.settings
    others = {"scenario", "method", "metric", *whole.metrics} - {*table.varying}
    asked = [
        name
        for name in named
        if name and name not in others and (whole.design.find(name) or not whole.method_design.find(name))
    ]
    # Without averaging, a misspelt name is left to the table or chart, which knows more choices.
    derived = [name for name in asked if not whole.design.find(name) and (average or table.is_derived(name))]
    if not average and not derived:
        return None
    kept = table.frame(asked).columns
    if average is not True:
        dropped = {part for name in derived for part in table.ingredients(name)}
        for column in table.frame(average or ()):
            if column.name in kept:
                raise UsageError(f"{column.name} cannot be both shown and averaged over")
            dropped |= {name for name in table.varying if f"{name}.".startswith(f"{column.name}.")}
            dropped |= table.ingredients(column.name)
        # Whatever only moves with one of them would keep the scenarios apart.
        twins = [table.column(name) for name in dropped]
        kept += [name for name in table.varying if not any(same_groups(table.column(name), t) for t in twins)]
    return Averaged(whole, kept, metrics, stat, scenarios)


def _varying_within(kept: pl.DataFrame, settings: dict[str, pl.Series]) -> list[str]:
    """The settings that differ between some scenarios that are averaged together."""
    rows = kept.rows()
    return [
        name
        for name, column in settings.items()
        if len(set(zip(rows or [()] * len(column), column, strict=True))) > max(1, len(set(rows)))
    ]

"""A fit to a table: as text for a terminal, as HTML for a notebook, and as a page with its charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from workbench.analysis.inference import Inference, ratios
from workbench.analysis.traces import chosen_branches
from workbench.contracts.fit import Fit
from workbench.contracts.method import Guarantee
from workbench.contracts.selection import REFITTED, SHRUNK
from workbench.fitting.problem import prepare
from workbench.report.coefficient_words import (
    FILLED,
    biases,
    coefficient,
    contrast,
    merged_levels,
    model_facts,
    ratio,
    with_references,
)
from workbench.report.column_overview import column_overview
from workbench.report.page import Block, Bullets, CodeBlock, Page, PageSection, Text
from workbench.report.palette import Palette
from workbench.report.place import Place
from workbench.report.table import MOST_TYPESET, FormattedTable, TableCell
from workbench.report.templates import fragment
from workbench.report.text import MINUS, MISSING, count, interval, listing, number, p_value
from workbench.tables.table import Table

MOST_LISTED = 50
RUNNERS_UP = 10
MOST_CANDIDATES = 100
FEW_VALUES = 5


def reading_blocks(facts: Mapping[str, float | str], notices: Sequence[str]) -> list[Block]:
    """How a table was read."""
    lines = [f"{name}: {fact if isinstance(fact, str) else number(fact)}" for name, fact in facts.items()]
    blocks: list[Block] = [Bullets(lines)] if lines else []
    return [*blocks, Text("Notes", "heading"), Bullets(notices)] if notices else blocks


def _table(
    title: str, header: list[str], rows: list[list[str]], frame: pl.DataFrame, note: str
) -> FormattedTable:
    heading, *cells = ([TableCell(text) for text in row] for row in (header, *rows))
    return FormattedTable(title, heading, cells, frame, "l".ljust(len(header), "r"), note)


@dataclass(frozen=True)
class FitView:
    fit: Fit
    label: str
    table: Table
    test_scores: Mapping[str, float | None] = field(default_factory=dict)
    inference: Inference | None = None
    selects: bool = True
    guarantee: Guarantee | None = None
    """The method's. Its p-values are then those that it sets against that level."""

    def shown(self) -> "FitView":
        """Intervals with no split are those of a fit to the complete rows, which is then the model."""
        inference, data = self.inference, self.table.data
        if inference is None or inference.is_split or inference.frame["p"].is_null().all():
            return self
        complete = ~np.isnan(data.select(inference.selection.support).rows.cells()).any(axis=1)
        if complete.all():
            return self
        return replace(self, fit=inference.selection, table=replace(self.table, data=data.subset(complete)))

    @property
    def _row(self) -> str:
        return "observation" if self.table.options.counts or self.table.options.trials else "row"

    @property
    def _size(self) -> str:
        return count(self.table.data.n, self._row)

    @property
    def _scale(self) -> str:
        """For the end of a title."""
        event = self.table.classes[1] if self.table.classes else "the event"
        return {"logit": f", in log odds of {event}", "log": ", on the log scale"}.get(
            self.fit.family.link_name, ""
        )

    def headline(self) -> str:
        fit = self.fit
        tuned = ", ".join(
            f"{'lambda' if name == 'lam' else name} = {f'{value:.4g}' if isinstance(value, float) else value}"
            for name, value in fit.params.items()
        )
        rows = f" to predict {self.table.target} from {self._size}"
        selected = len(np.unique(self.table.data.variables[fit.support]))
        return (
            f"{self.label} {'selects' if self.selects and fit.selects else 'uses'} {selected:,} of "
            f"{count(len(self.table.predictors), 'variable')}{rows}{f' ({tuned})' if tuned else ''}."
        )

    def family(self) -> str:
        """Which family was fitted, and why. A stray value in a yes/no target shows here."""
        table, name = self.table, self.fit.family.name
        if strata := table.options.strata:
            name += f", stratified by {listing(strata, FEW_VALUES)}"
        if table.options.family is not None:
            return f"The family is {name}, as given."
        if table.options.trials is not None:
            return f"The family is {name}, because of --trials."
        for option in ("status", "exposure"):
            if getattr(table.options, option) is not None and table.classes is None:
                return f"The family is {name}, because of --{option}."
        values = np.unique(table.data.y)
        found = count(len(values), "different value")
        if table.classes is not None or len(values) <= FEW_VALUES:
            found += f" ({listing(table.classes or [f'{value:g}' for value in values], FEW_VALUES)})"
        return f"The family is {name}, because {table.target} has {found}; --family chooses another."

    def coefficients(self, of_rows: str = "") -> FormattedTable:
        fit, columns = self.fit, self.fit.support
        per_sd = fit.coef[columns] * prepare(self.table.data).x_scale[columns]
        # A factor's levels stay together, at the place of its largest effect.
        variables, largest = self.table.data.variables[columns], np.zeros(len(fit.coef))
        np.maximum.at(largest, variables, np.abs(per_sd))
        order = np.lexsort((variables, -largest[variables]))
        columns = columns[order]
        references, smooth, per_sd = self.table.references, self.table.smooth, per_sd[order]
        names = [f"column {column}" if fit.names is None else fit.names[column] for column in columns]
        frame = pl.DataFrame(
            {
                "variable": pl.Series(names, dtype=pl.String),
                "coefficient": fit.coef[columns],
                "per_sd": per_sd,
            }
        )
        header = ["Variable", "Coefficient", "Per SD"]
        rows = [
            [contrast(name, references), coefficient(value), number(effect)]
            for name, value, effect in frame.head(MOST_TYPESET).iter_rows()
        ]
        if ratio_name := fit.family.ratio_name:
            has_unit = [name not in smooth for name in names]
            added = [(2, "ratio", ratio_name.capitalize(), np.where(has_unit, fit.coef[columns], np.nan))]
            # No row is one standard deviation further into a level.
            if any(numeric := [name not in references and name not in smooth for name in names]):
                added.append((4, "ratio_per_sd", f"{added[0][2]} per SD", np.where(numeric, per_sd, np.nan)))
            for place, name, heading, values in added:
                frame.insert_column(place, pl.Series(name, ratios(values), nan_to_null=True))
                header.insert(place, heading)
                for row, value in zip(rows, frame[name], strict=False):
                    row.insert(place, ratio(value))
        said = [
            "Each is per unit of the variable; Per SD is for one standard deviation.",
            merged_levels({*names}, references),
            biases([(self.label, fit.params, fit.notices)], 0),
            self.table.coefficient_note,
            of_rows,
            "" if fit.converged else "The fit did not converge, so its figures are approximate.",
        ]
        note = " ".join(filter(None, said)) if names else ""
        if fit.family.has_intercept:
            constant = pl.DataFrame({"variable": "(intercept)", "coefficient": fit.intercept})
            frame = pl.concat([constant, frame], how="diagonal")
            rows.insert(0, ["(intercept)", coefficient(fit.intercept), *[""] * (len(header) - 2)])
        table = _table(f"Coefficients{self._scale}", header, rows, with_references(frame, references), note)
        return table.cut_to(MOST_LISTED, len(columns), "largest", int(fit.family.has_intercept))

    def _selected(self) -> Text:
        names = listing(list(map(str, self.fit.selected)), MOST_LISTED) if self.fit.selected else "nothing"
        chosen = f"It selects {names}." if self.fit.selects else "It does not choose among the variables."
        return Text(f"The model is not linear, so it has no coefficients. {chosen}")

    def _evidence(self) -> list[Block]:
        if (frame := self.fit.evidence) is None:
            return []
        shown, references, said = frame.head(MOST_TYPESET), self.table.references, []
        columns = {"Variable": [contrast(name, references) for name in shown["variable"]]}
        if self.fit.selects:
            columns["Selected"] = ["yes" if selected else "no" for selected in shown["selected"]]
        if "score" in shown.columns:
            columns["Score"] = list(map(number, shown["score"]))
            said.append("A higher score is for a more important variable.")
        if "p" in shown.columns:
            columns["Adjusted p" if self.guarantee else "p"] = list(map(p_value, shown["p"]))
            said.insert(
                0, f"{self.label} {self.guarantee.rule if self.guarantee else 'promises no error rate'}."
            )
        if "low" in shown.columns:
            heading = "Unadjusted interval" if self.guarantee else "Interval"
            columns[heading] = [interval(low, high) for low, high in shown["low", "high"].rows()]
            if self.guarantee:
                said.append(
                    "An interval is for one coefficient, and can exclude 0 where adjusted p is large."
                )
        said += [notice for notice in self.fit.notices if not notice.startswith((REFITTED, SHRUNK))]
        rows = list(map(list, zip(*columns.values(), strict=True)))
        frame = frame.rename({"p": "p_adjusted"} if self.guarantee else {}, strict=False)
        table = _table("Evidence", list(columns), rows, with_references(frame, references), " ".join(said))
        return [table.cut_to(min(len(self.fit.support) + RUNNERS_UP, MOST_LISTED), len(frame))]

    def _scores(self) -> list[Block]:
        if not self.test_scores or self.table.test is None:
            return []
        scores = ", ".join(f"{name} {number(score)}" for name, score in self.test_scores.items())
        return [Text(f"On the {count(self.table.test.n, f'test {self._row}')}: {scores}.")]

    def _intervals(self) -> list[Block]:
        if (inference := self.inference) is None:
            return []
        if inference.frame.is_empty():
            why = "On half of the rows nothing is selected" if inference.is_split else "No variable is used"
            return [Text(f"{why}, so there are no intervals.")]
        ratio_name, level = self.fit.family.ratio_name, f"{100 * inference.level:g}% interval"
        header = ["Variable", "Estimate", level, *([ratio_name.capitalize(), level] if ratio_name else [])]
        factors = {each.name: each.columns for each in self.table.predictors if len(each.columns) > 1}
        levels, rows = {name for names in factors.values() for name in names}, []
        # A curve is judged by its joint test and its band, not by its columns.
        tested = {name for term in inference.frame["variable"] for name in factors.get(term, ())}
        frame = inference.frame.filter(~pl.col("variable").is_in(tested.intersection(self.table.smooth)))
        for row in frame.iter_rows(named=True):
            name = contrast(str(row["variable"]), self.table.references)
            texts = [name, number(row["estimate"]), interval(row["low"], row["high"])]
            if ratio_name:
                ends = f"{ratio(row['ratio_low'])} to {ratio(row['ratio_high'])}"
                texts += [ratio(row["ratio"]), MISSING if row["low"] is None else ends]
            rows.append([*texts, p_value(row["p"]), p_value(row["p_holm"])])
            if row["variable"] in factors:
                rows[-1][1:-2] = [""] * (len(texts) - 1)
            elif row["variable"] in levels:
                rows[-1][-1] = ""
        note = (
            f"{inference.procedure.replace('row', self._row)} Estimates are per unit{self._scale}, in the "
            "model with just these variables. Holm p is adjusted for their number; the intervals and p "
            "are not."
        )
        if factors.keys() & set(frame["variable"]):
            note += " A term of several columns, such as a factor, has one test of them all."
        data = self.table.data
        if data.groups is not None or data.time is not None:
            unit = "a run of neighbouring times" if data.groups is None else "a whole group"
            note += f" The jackknife leaves out {unit} at a time."
        note = f"{note} {self.table.coefficient_note}".strip()
        title = "Intervals by sample splitting" if inference.is_split else "Intervals"
        frame = with_references(frame, self.table.references)
        return [_table(title, [*header, "p", "Holm p"], rows, frame, note)]

    def _model(self, *warnings: Text) -> list[Block]:
        shown = self.shown()
        blocks: list[Block] = [Text(shown.headline(), "lead")]
        if shown is not self:
            blocks.append(Text("These are the rows with no missing cell. Predictions use a fit to all rows."))
        blocks += [Text(self.family()), *warnings]
        rows = FILLED if self.table.data.rows.incomplete else ""
        rows = rows if shown is self else f"They are from the {shown._size} with no missing cell."
        blocks.append(shown.coefficients(rows) if shown.fit.is_linear else shown._selected())
        return [*blocks, *self._evidence(), *self._scores()]

    def _blocks(self) -> list[Block]:
        return [*self._model(), *self._intervals()]

    def text(self) -> str:
        # ASCII minus signs, so that pasted numbers can be parsed.
        blocks = (block.text if isinstance(block, Text) else repr(block) for block in self._blocks())
        return "\n\n".join(blocks).replace(MINUS, "-")

    def html(self) -> str:
        notices = [*self.table.notices, *self.fit.cautions]
        return fragment([*self._blocks(), *(Text(notice, "note") for notice in notices)])

    def _charts(self, traces: pl.DataFrame) -> list[Block]:
        # Imported here, because printing a fit does not need Altair.
        from workbench.report.charts.paths import path_chart, tuning_chart

        branches, palette = chosen_branches(traces, MOST_CANDIDATES), Palette([self.label])
        charts: list[Block] = []
        if self.fit.is_linear and len(branches) and branches["size"].max():
            # In their own units, variables with large values would all lie along zero.
            spread = prepare(self.table.data).x_scale
            scaled = [
                (spread[columns] * values).tolist()
                for columns, values in branches["columns", "values"].rows()
            ]
            per_sd = branches.with_columns(values=pl.Series(scaled, dtype=pl.List(pl.Float64)))
            references = self.table.references
            names = [contrast(name, references) for name in self.fit.names or ()]
            charts.append(path_chart(per_sd, palette, names, per="SD"))
        if len(branches) and (chart_of_scores := tuning_chart(branches, palette)):
            note = (
                "This score chose the fit, so it is optimistic; workbench compare gives the held-out error."
            )
            charts.append(replace(chart_of_scores, note=f"{chart_of_scores.note} {note}"))
        return charts

    def page(self, traces: pl.DataFrame | None, settings: str) -> Page:
        """``traces`` is the fit's path as in ``Records``, and ``settings`` reruns it."""
        from workbench.report.charts.curves import curve_charts

        warnings = [Text(text, "warning") for text in self.fit.cautions]
        about_intervals = (
            [Text(notice, "note") for notice in self.inference.notices] if self.inference else []
        )
        title = f"{self.table.source}: {self.table.target}"
        facts = [self.label, self._size, count(len(self.table.predictors), "variable"), self.fit.family.name]
        curves = curve_charts(self.table, self.shown().fit, self.label, self.inference)
        sections = [
            PageSection("The model", self._model(*warnings)),
            PageSection("Smooth terms", [*curves]),
            PageSection("Intervals", [*self._intervals(), *about_intervals]),
            PageSection("Path and tuning", [] if traces is None else self._charts(traces)),
            PageSection(
                "How the data were read",
                [
                    *reading_blocks(self.table.facts, self.table.notices),
                    *column_overview(self.table.columns),
                ],
            ),
            PageSection("Settings", [CodeBlock(settings)]),
        ]
        about = model_facts(self.table.facts)
        place = Place(origin=" ".join([f"{self.table.source} ({facts[0]}, {facts[2]}).", *about]))
        return Page(title, [replace(section, place=place) for section in sections], facts)

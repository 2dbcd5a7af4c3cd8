"""For a user's own table: each method's coefficients when it is fitted to all the rows."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from workbench.analysis.inference import ratios
from workbench.analysis.own_data import Selections
from workbench.analysis.records import ScenarioInfo
from workbench.analysis.scores import FINISHED
from workbench.analysis.variables import variable_numbers
from workbench.arrays import FloatArray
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
from workbench.report.context import Context
from workbench.report.page import Block, SideBySide, Text
from workbench.report.table import MOST_TYPESET, UNCONVERGED, FormattedTable, TableCell
from workbench.report.text import MISSING, capitalised, count, listing

MOST_LISTED = 30
SCALES = {"logit": "the log odds of the event", "log": "the log of the expected outcome"}


def final_models(context: Context, selections: Selections) -> list[Block]:
    finals = selections.finals()
    blocks: list[Block] = [
        Text(f"{method} has no final model: {message}", "warning")
        for method, message in finals.filter(status="failed")["method", "message"].iter_rows()
    ]
    finished = {fit["method"]: fit for fit in finals.filter(pl.col("status").is_in(FINISHED)).to_dicts()}
    fits = [finished[method] for method in context.analysis.contestants if method in finished]
    if nonlinear := [fit["method"] for fit in fits if fit["intercept"] is None]:
        blocks.append(Text(f"Not linear, and so without coefficients: {listing(nonlinear)}.", "note"))
    if not (fits := [fit for fit in fits if fit["intercept"] is not None]):
        return blocks
    slopes = Slopes.of(context, selections, fits)
    return [*blocks, slopes.coefficients(), *slopes.ratios()]


@dataclass(frozen=True)
class Slopes:
    context: Context
    scenario: ScenarioInfo
    fits: Sequence[Mapping[str, Any]]
    columns: list[int]
    """Those that some fit uses, the most selected first."""
    values: FloatArray
    """Those columns x fits."""
    sizes: list[int]
    listed: int

    @classmethod
    def of(cls, context: Context, selections: Selections, fits: Sequence[Mapping[str, Any]]) -> "Slopes":
        scenario = context.scenarios[selections.scenario.label]
        variables = np.array(variable_numbers(scenario))
        coefs, selected = (
            np.zeros((scenario.p, len(fits))),
            np.zeros((selections.scenario.p, len(fits)), bool),
        )
        for place, fit in enumerate(fits):
            coefs[fit["columns"], place] = fit["values"]
            selected[variables[fit["support"]], place] = True
        place_of = np.argsort([*selections.kept, *selections.mean_shares()["column"]])
        # A method that keeps every variable would put them all on the list.
        selected_by = selected[:, [fit["method"] in selections.selecting for fit in fits]].sum(axis=1)[
            variables
        ]
        order = np.lexsort((place_of[variables], -selected_by))
        order = order[coefs[order].any(axis=1)]
        crowded = len(order) > MOST_LISTED and selections.selecting
        listed = min(MOST_LISTED, int(np.count_nonzero(selected_by[order]))) if crowded else MOST_LISTED
        return cls(
            context, scenario, fits, order.tolist(), coefs[order], selected.sum(axis=0).tolist(), listed
        )

    def coefficients(self) -> FormattedTable:
        scenario = self.scenario
        scale = "the log hazard" if scenario.censored else SCALES.get(str(scenario.link), "the prediction")
        table = self._table(
            "Coefficients",
            self.values,
            lambda value: coefficient(value, 3),
            f"The change in {scale}",
            "unit",
            0,
        )
        above = [
            [
                TableCell(text, mark="muted")
                for text in ("Variables selected", *map("{:,}".format, self.sizes))
            ]
        ]
        frame = table.frame
        # In a model of survival times, the baseline hazard takes the place of an intercept.
        if not scenario.censored:
            values = [fit["intercept"] for fit in self.fits]
            above.append(
                [TableCell("(intercept)", mark="muted"), *(TableCell(coefficient(v, 3)) for v in values)]
            )
            first = pl.DataFrame([["(intercept)", *values]], frame.columns[: len(values) + 1], orient="row")
            frame = pl.concat([first, frame], how="diagonal")
        return self._cut(replace(table, rows=[*above, *table.rows], frame=frame), len(above))

    def ratios(self) -> list[Block]:
        """Per unit and per SD, since a unit of a gene's expression changes almost nothing."""
        scenario = self.scenario
        names = scenario.variable_names(self.columns)
        kept = [name not in scenario.smooth for name in names.values()]
        if not scenario.ratio_name or not any(kept):
            return []
        own = replace(self, columns=list(compress(self.columns, kept)), values=self.values[kept])
        title, steps = f"{capitalised(scenario.ratio_name)}s", {"unit": np.ones(len(own.columns))}
        is_level = [names[column] in scenario.references for column in own.columns]
        if scenario.spreads is not None and not all(is_level):
            steps["standard deviation"] = np.where(is_level, 1, np.take(scenario.spreads, own.columns))
        tables = (
            own._table(title + ending, ratios(own.values * step[:, None]), ratio, "exp(coefficient)", per, 1)
            for ending, (per, step) in zip(("", " per SD"), steps.items(), strict=False)
        )
        return [SideBySide(list(map(own._cut, tables)))]

    def _table(
        self, title: str, values: FloatArray, text: Callable[[Any], str], what: str, per: str, null: int
    ) -> FormattedTable:
        scenario, methods = self.scenario, [fit["method"] for fit in self.fits]
        names = list(scenario.variable_names(self.columns).values())
        frame = pl.DataFrame(
            [
                pl.Series("variable name" if "variable" in methods else "variable", names, pl.String),
                *(
                    pl.Series(method, own, nan_to_null=True)
                    for method, own in zip(methods, values.T, strict=True)
                ),
            ]
        )
        rows = [
            [
                TableCell(contrast(name, scenario.references)),
                *(
                    TableCell(MISSING, mark="muted") if value == null else TableCell(text(value))
                    for value in own
                ),
            ]
            for name, *own in frame.head(MOST_TYPESET).rows()
        ]
        frame = with_references(frame, scenario.references)
        levels = ", or for a level against its reference" if frame.width > len(methods) + 1 else ""
        unused = scenario.p - len({column for fit in self.fits for column in fit["columns"]})
        left_out = len(names) + unused < scenario.p
        has_gaps = any(column.missing for column in scenario.columns if column.role == "predictor")
        is_filled = has_gaps and scenario.parameters.get("missing") != "drop"
        stalled = [fit["method"] for fit in self.fits if fit["status"] == "unconverged"]
        sentences = [
            *model_facts(scenario.facts),
            f"{what} per {per} of the variable{levels}, from one fit to all these rows.",
            FILLED if is_filled else "",
            *{merged_levels({*compress(names, own)}, scenario.references) for own in self.values.T},
            biases(
                [(fit["method"], json.loads(fit["params"] or "{}"), fit["notices"]) for fit in self.fits],
                null,
            ),
            scenario.note if scenario.columns else "",
            "Smooth terms are in the model, but have no one ratio." if left_out else "",
            f"The most selected come first{'; a dash means not selected' * bool((self.values == 0).any())}.",
            f"No final model has the other {count(unused, 'column')}." if unused and names else "",
            f"{UNCONVERGED} The fit did not converge, so its figures are approximate." if stalled else "",
        ]
        header = [TableCell("Variable"), *map(self.context.method_cell, methods)]
        header = [cell._replace(flag=UNCONVERGED) if cell.method in stalled else cell for cell in header]
        return FormattedTable(
            title, header, rows, frame, "l" + "r" * len(methods), " ".join(filter(None, sentences))
        )

    def _cut(self, table: FormattedTable, above: int = 0) -> FormattedTable:
        return table.cut_to(self.listed, len(self.columns), above=above)

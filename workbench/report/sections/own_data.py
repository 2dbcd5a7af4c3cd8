"""For a user's own table: how it was read, which variables come up, and the final models."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.analysis.inference import ratios
from workbench.analysis.own_data import Selections, leak_caution
from workbench.analysis.records import ScenarioInfo
from workbench.analysis.scores import FINISHED
from workbench.analysis.uncertainty import ALPHA
from workbench.analysis.variables import variable_numbers
from workbench.report.charts.selection import agreement_chart, frequency_chart
from workbench.report.column_overview import column_overview
from workbench.report.context import Context
from workbench.report.fit_page import coefficient, ratio, reading_blocks
from workbench.report.page import Block, PageSection, Text
from workbench.report.sections.shares import share_blocks
from workbench.report.table import FormattedTable, TableCell
from workbench.report.text import MISSING, count, listing, number

OFTEN = 0.8
MOST_CHARTED = 25
MOST_LISTED = 30
MOST_EXPORTED = 25_000
"""Rows of final coefficients in CSV, over all the scenarios of a page."""


def sections(context: Context) -> list[PageSection]:
    whole = context.by_variable
    tables = {s.label: Selections(whole.records, s) for s in whole.study.scenarios if s.n and not s.has_truth}
    if not tables:
        return []

    def section(title: str, blocks: Callable[[Context, Selections], list[Block]]) -> PageSection:
        return PageSection(
            title,
            context.by_scenario(lambda s: blocks(context, tables[s.label]) if s.label in tables else []),
        )

    return [
        section("Variables", _variables),
        section("Stability and agreement", _stability),
        section("Final models", _finals),
        section("How the data were read", _reading),
    ]


def _reading(context: Context, selections: Selections) -> list[Block]:
    from_fits = selections.finals()["notices"].explode().drop_nulls().unique(maintain_order=True)
    blocks = reading_blocks(selections.scenario.facts, [*selections.scenario.notices, *from_fits])
    return [*blocks, *column_overview(selections.scenario.columns)]


def _variables(context: Context, selections: Selections) -> list[Block]:
    context, scenario, mean_shares = context.by_variable, selections.scenario, selections.mean_shares()
    if not selections.selecting:
        return []
    ranked = mean_shares if scenario.p <= MOST_CHARTED else mean_shares.filter(pl.col("mean") > 0)
    if not mean_shares["mean"].max():
        return [Text("No method selected any variable in any split.", "lead")]
    names = scenario.variable_names(mean_shares.filter(pl.col("mean") >= OFTEN)["column"])
    among = (
        ""
        if len(selections.selecting) == 1
        else f", on average over the {len(selections.selecting)} methods that select"
    )
    subject = (
        f"{listing(list(names.values()), 12)} {'is' if len(names) == 1 else 'are'}"
        if names
        else "No variable is"
    )
    chart = frequency_chart(context, scenario, [*selections.kept, *ranked["column"]][:MOST_CHARTED])
    caution = (
        "The splits share most of their rows, so a variable that fits this table by chance also comes up "
        "again and again. These shares are not probabilities that an effect is real; "
        "workbench fit gives intervals."
    )
    return [
        Text(f"{subject} selected in at least {OFTEN:.0%} of the splits{among}.", "lead"),
        *(Text(leak, "warning") for leak in filter(None, [leak_caution(scenario)])),
        *_baseline_warning(context, scenario),
        replace(chart, note=f"{chart.note} {caution}"),
        *share_blocks(context, scenario, MOST_CHARTED),
    ]


def _baseline_warning(context: Context, scenario: ScenarioInfo) -> list[Block]:
    analysis = context.analysis
    scored = set(analysis.summary.filter(pl.col("reps") > 0, scenario=scenario.label)["metric"])
    metric = next((m for m in context.ranking if m in scored and context.metrics[m].measures != "time"), None)
    if metric is None:
        return []
    for baseline in analysis.baselines:
        tests = analysis.against(baseline, scenario.label, metric).drop_nulls("p_adjusted")
        better = tests.filter(pl.col("p_adjusted") < ALPHA, pl.col("difference") * analysis.signs[metric] > 0)
        if len(tests) and better.is_empty():
            return [
                Text(
                    f"No method is shown to predict better than {baseline}, "
                    "so what they select may be noise.",
                    "warning",
                )
            ]
    return []


def _stability(context: Context, selections: Selections) -> list[Block]:
    sizes = selections.sizes()
    if sizes.is_empty():
        return []
    rows = [
        [
            context.method_cell(method),
            TableCell(f"{median:,g}"),
            TableCell(f"{fewest:,.0f} to {most:,.0f}" if fewest < most else f"{most:,.0f}"),
            TableCell(f"{empty:.0%}"),
            TableCell(number(stability, 2), "" if se is None else number(se, 2)),
        ]
        for method, fewest, median, most, empty, stability, se in sizes.iter_rows()
    ]
    note = (
        "The stability index is Nogueira's, with its standard error: "
        "1 if every split selects the same variables, "
        "0 if they agree no more than by chance. A new sample would agree less than these overlapping "
        "splits do."
    )
    if selections.scenario.trains_on_all_rows:
        note += " Here the training rows never change, so it shows only the randomness of tuning."
    if selections.kept:
        note += " Variables that are always kept do not count."
    header = [TableCell(title) for title in ("Method", "Median size", "Range", "Empty models", "Stability")]
    blocks: list[Block] = [FormattedTable("Model sizes and stability", header, rows, sizes, "lrrrr", note)]
    agreement = selections.agreement().drop_nulls().filter(pl.col("method") != pl.col("other"))
    return blocks if agreement.is_empty() else [*blocks, agreement_chart(agreement, selections.selecting)]


def _finals(context: Context, selections: Selections) -> list[Block]:
    scenario, finals = context.scenarios[selections.scenario.label], selections.finals()
    finished = finals.filter(pl.col("status").is_in(FINISHED))
    blocks: list[Block] = [
        Text(f"{method} has no final model: {message}", "warning")
        for method, message in finals.filter(status="failed")["method", "message"].iter_rows()
    ]
    methods = [
        method
        for method in context.palette.among(finished["method"])
        if context.analysis.roles[method] == "contestant"
    ]
    if nonlinear := [m for m in methods if m in finished.filter(pl.col("intercept").is_null())["method"]]:
        blocks.append(Text(f"Not linear, and so without coefficients: {listing(nonlinear)}.", "note"))
    if not (methods := [method for method in methods if method not in nonlinear]):
        return blocks
    coefs = np.zeros((scenario.p, len(methods)))
    by_method = {row["method"]: row for row in finished.iter_rows(named=True)}
    for place, method in enumerate(methods):
        coefs[by_method[method]["columns"], place] = by_method[method]["values"]
    variables, selected = (
        np.array(variable_numbers(scenario)),
        np.zeros((selections.scenario.p, len(methods)), bool),
    )
    for place, method in enumerate(methods):
        selected[variables[by_method[method]["support"]], place] = True
    place_of = np.argsort([*selections.kept, *selections.mean_shares()["column"]])
    # A method that keeps every variable would put them all on the list.
    selected_by = selected[:, [method in selections.selecting for method in methods]].sum(axis=1)[variables]
    order = np.lexsort((place_of[variables], -selected_by))
    order = order[coefs[order].any(axis=1)]
    crowded = len(order) > MOST_LISTED and selections.selecting
    listed = order[: min(MOST_LISTED, int(np.count_nonzero(selected_by[order]))) if crowded else MOST_LISTED]
    names = scenario.variable_names(
        order[: max(MOST_LISTED, MOST_EXPORTED // len(context.scenarios))].tolist()
    )
    intercepts = [by_method[method]["intercept"] for method in methods]
    rows = [
        [TableCell("(intercept)", mark="muted"), *(TableCell(coefficient(value, 3)) for value in intercepts)]
    ]
    rows += [
        [
            TableCell(names[column]),
            *(
                TableCell(coefficient(value, 3)) if value else TableCell(MISSING, mark="muted")
                for value in coefs[column]
            ),
        ]
        for column in listed
    ]
    rows.append(
        [
            TableCell("Variables selected", mark="muted"),
            *(TableCell(f"{size:,}", mark="muted") for size in selected.sum(axis=0)),
        ]
    )
    values = np.vstack([intercepts, coefs[list(names)]])
    label = "variable" if "variable" not in methods else "variable name"
    frame = pl.DataFrame(
        {label: ["(intercept)", *names.values()], **dict(zip(methods, values.T, strict=True))}
    )
    note = (
        "Each method tuned and fitted once more, on all the rows. "
        f"{_units(scenario)} A dash means not selected."
    )
    if scenario.censored:
        # The baseline hazard takes the place of an intercept.
        rows, frame = rows[1:], frame[1:]
    if len(listed) < len(order):
        noun = "coefficient" if scenario.blocks else "variable"
        note += (
            f" The table lists {count(len(listed), noun)}, the most selected first; "
            f"the CSV has {'all' if len(names) == len(order) else f'{len(names):,} of'} {len(order):,}."
        )
    header = [TableCell("Variable"), *map(context.method_cell, methods)]
    table = FormattedTable("Coefficients", header, rows, frame, "l" + "r" * len(methods), note)
    if not scenario.ratio_name or not names:
        return [*blocks, table]
    return [*blocks, table, _ratios(table, scenario.ratio_name, frame.tail(len(names)), len(listed))]


def _ratios(table: FormattedTable, name: str, slopes: pl.DataFrame, listed: int) -> FormattedTable:
    """The table of coefficients as odds or other ratios. ``slopes`` has the names, then each method's."""
    frame = slopes.with_columns(
        pl.Series(column.name, ratios(column.to_numpy()), nan_to_null=True)
        for column in slopes.get_columns()[1:]
    )
    rows = [
        [
            TableCell(variable),
            *(
                TableCell(MISSING, mark="muted") if value == 1 else TableCell(ratio(value))
                for value in values
            ),
        ]
        for variable, *values in frame.head(listed).iter_rows()
    ]
    note = (
        f"Each {name} is exp(coefficient): for one unit more of the variable, or for a level against its "
        "reference. A penalty shrinks it towards 1."
    )
    return replace(table, title=f"{name.capitalize()}s", rows=rows, frame=frame, note=note)


def _units(scenario: ScenarioInfo) -> str:
    if scenario.censored:
        return "exp(coefficient) is the hazard ratio for one unit more of the variable."
    scale = {"logit": "the log odds of the event", "log": "the log of the expected outcome"}
    return (
        f"A coefficient is the change in {scale.get(str(scenario.link), 'the prediction')} per unit of the "
        "variable."
    )

"""For a user's own table: how it was read, which variables come up, and the final models."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from workbench.analysis.own_data import Selections, leak_caution
from workbench.analysis.records import ScenarioInfo
from workbench.analysis.uncertainty import ALPHA
from workbench.report.charts.selection import agreement_chart, frequency_chart
from workbench.report.column_overview import column_overview
from workbench.report.context import Context
from workbench.report.fit_page import reading_blocks
from workbench.report.page import Block, PageSection, Text
from workbench.report.sections.final_models import final_models
from workbench.report.sections.shares import share_blocks
from workbench.report.table import FormattedTable, TableCell
from workbench.report.text import listing, number

OFTEN = 0.8
MOST_CHARTED = 25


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
        section("Final models", final_models),
        section("How the data were read", _reading),
    ]


def _reading(context: Context, selections: Selections) -> list[Block]:
    given = (
        selections.finals().explode("notices").drop_nulls("notices").group_by("notices", maintain_order=True)
    )
    from_fits = (f"{listing(methods)}: {notice}" for notice, methods in given.agg("method").rows())
    blocks = reading_blocks(selections.scenario.facts, [*selections.scenario.notices, *from_fits])
    return [*blocks, *column_overview(selections.scenario.columns)]


def _variables(context: Context, selections: Selections) -> list[Block]:
    context, scenario, mean_shares = context.by_variable, selections.scenario, selections.mean_shares()
    if not selections.selecting:
        return []
    ranked = mean_shares if scenario.p <= MOST_CHARTED else mean_shares.filter(pl.col("mean") > 0)
    if not mean_shares["mean"].max():
        return [Text("No method selected any variable in any split.", "lead")]
    # By the mean, one method that selects nothing would hide what all the others find.
    names = scenario.variable_names(mean_shares.filter(pl.col("most") >= OFTEN)["column"])
    among = {1: "", 2: " by both methods that select"}.get(
        len(selections.selecting), f" by most of the {len(selections.selecting)} methods that select"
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

"""What the methods that test or score each variable say of a table's variables, on all its rows."""

from typing import Any

import polars as pl

import workbench as wb

MOST_LISTED = 30
READING = (
    "Each method was run once on all the rows. A p-value is as the method gives it: those of the built-in "
    "methods allow for the number of variables. A score is higher for a more important variable; that of "
    "stability selection is the share of halves that pick it."
)


def blocks(results: wb.Results) -> list[Any]:
    given = pl.any_horizontal(pl.col("p_values", "variable_scores").is_not_null())
    finals = results.records.finals.filter(given).collect()
    if finals.is_empty():
        return []
    return results.by_scenario(lambda scenario: _one_table(finals.filter(scenario=scenario.label), scenario))


def _one_table(finals: pl.DataFrame, scenario: wb.ScenarioInfo) -> list[Any]:
    if finals.is_empty():
        return []
    columns, ranks, bounds = {}, [], []
    times = pl.zeros(scenario.p, pl.Int64, eager=True)
    for final in finals.iter_rows(named=True):
        tested = final["p_values"] is not None
        values = pl.Series(final["p_values"] if tested else final["variable_scores"], dtype=pl.Float64)
        columns[f"{final['method']}: {'p-value' if tested else 'score'}"] = values
        ranks.append(values.rank(descending=not tested).fill_null(scenario.p))
        selected = final["columns"] if final["support"] is None else final["support"]
        times += pl.int_range(scenario.p, eager=True).is_in(selected)
        if final["bound"] is not None:
            bounds.append(f"{final['method']} expects at most {final['bound']:.3g} false selections.")
    count = f"Selected by, of {len(finals)}"
    names = list(scenario.variable_names(range(scenario.p)).values())
    table = pl.DataFrame({"Variable": names, count: times, **columns})
    listed = table.sort(-pl.col(count), pl.sum_horizontal(*map(pl.lit, ranks)), maintain_order=True)
    cut = [f"These are the first {MOST_LISTED} of {scenario.p:,}."] if scenario.p > MOST_LISTED else []
    return [" ".join([READING, *bounds, *cut]), listed.head(MOST_LISTED)]

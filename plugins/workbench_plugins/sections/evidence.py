"""What the methods that test or score each variable say of a table's variables, on all its rows."""

from typing import Any

import polars as pl

import workbench as wb

MOST_LISTED = 30
READING = (
    "Each method was run once on all the rows. An adjusted p-value allows for the number of variables, and "
    "a variable is selected if it is within the method's promised rate. A score is higher for a more "
    "important variable; that of stability selection is the share of halves that pick it."
)


def blocks(results: wb.Results) -> list[Any]:
    given = pl.any_horizontal(pl.col("p_values", "variable_scores").is_not_null())
    finals = results.records.finals.filter(given).collect()
    if finals.is_empty():
        return []
    promising = {method.label for method in results.records.study.methods if method.guarantee}
    return results.by_scenario(lambda each: _one_table(finals.filter(scenario=each.label), each, promising))


def _one_table(finals: pl.DataFrame, scenario: wb.ScenarioInfo, promising: set[str]) -> list[Any]:
    if finals.is_empty():
        return []
    columns, ranks, bounds = {}, [], []
    times, selecting = pl.zeros(scenario.p, pl.Int64, eager=True), 0
    for final in finals.iter_rows(named=True):
        tested = final["p_values"] is not None
        values = pl.Series(final["p_values"] if tested else final["variable_scores"], dtype=pl.Float64)
        p_value = "adjusted p-value" if final["method"] in promising else "p-value"
        columns[f"{final['method']}: {p_value if tested else 'score'}"] = values
        ranks.append(values.rank(descending=not tested).fill_null(scenario.p))
        selected = final["columns"] if final["support"] is None else final["support"]
        # A forest scores the variables without choosing among them.
        if final["intercept"] is not None or final["support"] is not None:
            times += pl.int_range(scenario.p, eager=True).is_in(selected)
            selecting += 1
        if final["bound"] is not None:
            bounds.append(f"{final['method']} expects at most {final['bound']:.3g} false selections.")
    count = f"Selected by, of {selecting}"
    names = list(scenario.variable_names(range(scenario.p)).values())
    table = pl.DataFrame({"Variable": names, count: times, **columns})
    listed = table.sort(-pl.col(count), pl.sum_horizontal(*map(pl.lit, ranks)), maintain_order=True)
    cut = [f"These are the first {MOST_LISTED} of {scenario.p:,}."] if scenario.p > MOST_LISTED else []
    return [" ".join([READING, *bounds, *cut]), listed.drop([] if selecting else count).head(MOST_LISTED)]

"""What the methods that test or score each variable say of a table's variables, on all its rows."""

from collections.abc import Mapping
from typing import Any

import polars as pl

import workbench as wb

MOST_LISTED = 30


def blocks(results: wb.Results) -> list[Any]:
    given = pl.any_horizontal(pl.col("p_values", "variable_scores").is_not_null())
    finals = results.records.finals.filter(given).collect()
    if finals.is_empty():
        return []
    promises = {method.label: method.guarantee for method in results.records.study.methods}
    return results.by_scenario(lambda each: _one_table(finals.filter(scenario=each.label), each, promises))


def _one_table(
    finals: pl.DataFrame, scenario: wb.ScenarioInfo, promises: Mapping[str, wb.Guarantee | None]
) -> list[Any]:
    if finals.is_empty():
        return []
    columns, ranks, said = {}, [], ["From one fit to the whole table."]
    times, selecting = pl.zeros(scenario.p, pl.Int64, eager=True), 0
    for final in finals.iter_rows(named=True):
        tested = final["p_values"] is not None
        values = pl.Series(final["p_values"] if tested else final["variable_scores"], dtype=pl.Float64)
        method, promise = final["method"], promises[final["method"]]
        columns[f"{method}: {('adjusted p-value' if promise else 'p-value') if tested else 'score'}"] = values
        if not tested:
            said.append("A higher score is for a more important variable.")
        else:
            said.append(f"{method} {promise.rule if promise else 'promises no error rate'}.")
        # Such as that only the complete rows were used. How coefficients came about is no matter here.
        said += [
            f"{method}: {notice}" for notice in final["notices"] or () if "no coefficients" not in notice
        ]
        ranks.append(values.rank(descending=not tested).fill_null(scenario.p))
        selected = final["columns"] if final["support"] is None else final["support"]
        # A forest scores the variables without choosing among them.
        if final["intercept"] is not None or final["support"] is not None:
            times += pl.int_range(scenario.p, eager=True).is_in(selected)
            selecting += 1
        if final["bound"] is not None:
            said.append(f"{method} expects at most {final['bound']:.3g} false selections.")
    count = f"Selected by, of {selecting}"
    names = list(scenario.variable_names(range(scenario.p)).values())
    against = (
        {"Reference": [scenario.references.get(name, "") for name in names]} if scenario.references else {}
    )
    table = pl.DataFrame({"Variable": names, **against, count: times, **columns})
    listed = table.sort(-pl.col(count), pl.sum_horizontal(*map(pl.lit, ranks)), maintain_order=True)
    said.append("Only these methods' selections are counted." if selecting else "")
    note = " ".join(filter(None, dict.fromkeys([*said, scenario.note])))
    return [
        wb.Tabular("Evidence for each variable", listed.drop([] if selecting else count), note, MOST_LISTED)
    ]

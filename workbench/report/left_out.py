"""The verdict on methods that are not ranked, from the replications that they share with the best."""

import polars as pl

from workbench.analysis.uncertainty import ALPHA
from workbench.report import text
from workbench.report.context import Context
from workbench.report.text import count, listing

MOST_NAMED = 3
BETTER, WORSE, CLOSE, UNTESTED = (
    "clearly better than",
    "clearly worse than",
    "not clearly different from",
    "not comparable with",
)


def clauses(context: Context, metric: str, estimates: pl.DataFrame) -> list[str]:
    """One for each method that is left out among these rows of ``Analysis.ranked``, the strongest first."""
    left_out = estimates.filter("left_out")
    if left_out.is_empty():
        return []
    stat, sign = context.stat(metric), context.analysis.signs[metric]
    tests = pl.concat(
        pairs.with_columns(scenario=pl.lit(scenario))
        for scenario in left_out["scenario"].unique(maintain_order=True)
        if (pairs := context.analysis.against_best(scenario, metric, stat)) is not None
    )
    p, gain = pl.col("p_adjusted"), sign * pl.col("difference")
    clear = pl.when(gain > 0).then(pl.lit(BETTER)).otherwise(pl.lit(WORSE))
    finding = pl.when(p < ALPHA).then(clear).when(p >= ALPHA).then(pl.lit(CLOSE)).otherwise(pl.lit(UNTESTED))
    tests = tests.join(left_out, ["scenario", "method"], "semi", maintain_order="left")
    tests = tests.with_columns(finding=finding.cast(pl.Enum([BETTER, CLOSE, WORSE, UNTESTED])))
    by_method = tests.sort("finding", maintain_order=True).partition_by("method")
    several = estimates["scenario"].n_unique() > 1
    found = [
        (_over_scenarios if several else _in_one_scenario)(context, own) for own in by_method[:MOST_NAMED]
    ]
    if rest := [own["method"][0] for own in by_method[MOST_NAMED:]]:
        found.append(f"{listing(rest)} also missed some")
    return found


def _in_one_scenario(context: Context, tests: pl.DataFrame) -> str:
    test = tests.row(0, named=True)
    clause = (
        f"{test['method']}, which missed some, is {test['finding']} {test['other']} on the "
        f"{count(test['reps'], context.replication)} that both completed"
    )
    if not test["se"]:
        return clause
    decimals = text.decimals_for(test["se"])
    difference, interval = (
        text.number(test["difference"], decimals),
        text.interval(test["low"], test["high"], decimals),
    )
    return f"{clause} (difference {difference}, 95% interval {interval})"


def _over_scenarios(context: Context, tests: pl.DataFrame) -> str:
    other = tests["other"][0] if tests["other"].n_unique() == 1 else "the best of the rest"
    tally = tests.group_by("finding", maintain_order=True).len().rows()
    findings = listing(
        [f"{finding} {'it' if i else other} in {times}" for i, (finding, times) in enumerate(tally)]
    )
    return (
        f"{tests['method'][0]} missed some in {count(tests.height, 'scenario')}, and on the "
        f"{context.replication}s that both completed is {findings}"
    )

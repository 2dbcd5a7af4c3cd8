"""Saying, at the end of a run, which fits failed or were skipped."""

import polars as pl

from workbench.analysis.records import Records
from workbench.system.terminal import say

MOST_PRINTED = 5


def print_failures(records: Records, *, skips: bool) -> bool:
    """A line for each method, on standard error. Returns whether any fit failed."""
    failures = (
        pl.concat([records.fits, records.finals], how="diagonal")
        .filter(pl.col("status").is_in(["failed", "skipped"] if skips else ["failed"]))
        .select("status", "scenario", "method", "rep", "message")
        .sort("rep", "scenario", nulls_last=True)
        .group_by("status", "method")
        .agg(pl.len(), pl.col("scenario", "rep", "message").first())
        .sort("status", "method")
        .collect()
    )
    for status, method, count, scenario, rep, message in failures.head(MOST_PRINTED).iter_rows():
        say(f"{method}: {count:,} {status}{'; the first' if count > 1 else ''}: {message}")
        if status == "failed":
            say(f"  {records.study.replay_command(scenario, method, rep)}")
    if failures.height > MOST_PRINTED:
        say(f"The report lists {failures.height - MOST_PRINTED} more.")
    return "failed" in failures["status"]

"""Saying, at the end of a run, which fits failed or were skipped."""

import sys

import polars as pl

from workbench.analysis.records import Records

MOST_TOLD = 5


def tell_troubles(records: Records, *, skips: bool) -> bool:
    """A line for each method, on standard error. Returns whether any fit failed."""
    troubles = (
        pl.concat([records.fits, records.finals], how="diagonal")
        .filter(pl.col("status").is_in(["failed", "skipped"] if skips else ["failed"]))
        .select("status", "scenario", "method", "rep", "message")
        .sort("rep", "scenario", nulls_last=True)
        .group_by("status", "method")
        .agg(pl.len(), pl.col("scenario", "rep", "message").first())
        .sort("status", "method")
        .collect()
    )
    for status, method, count, scenario, rep, message in troubles.head(MOST_TOLD).iter_rows():
        print(f"{method}: {count:,} {status}{'; the first' if count > 1 else ''}: {message}", file=sys.stderr)
        if status == "failed":
            print(f"  {records.study.replay_command(scenario, method, rep)}", file=sys.stderr)
    if troubles.height > MOST_TOLD:
        print(f"The report lists {troubles.height - MOST_TOLD} more.", file=sys.stderr)
    return "failed" in troubles["status"]

"""Saying, at the end of a run, which fits failed or were skipped."""

import sys

import polars as pl

from workbench.analysis.records import Records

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
        print(f"{method}: {count:,} {status}{'; the first' if count > 1 else ''}: {message}", file=sys.stderr)
        if status == "failed":
            print(f"  {records.study.replay_command(scenario, method, rep)}", file=sys.stderr)
    if failures.height > MOST_PRINTED:
        print(f"The report lists {failures.height - MOST_PRINTED} more.", file=sys.stderr)
    return "failed" in failures["status"]

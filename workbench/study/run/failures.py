"""Stopping a run in which every fit fails, and saying at the end which fits failed or were skipped."""

import re

import msgspec
import polars as pl

from workbench.analysis.records import Records
from workbench.study.workers.job import Job, ResultRow
from workbench.system.terminal import say
from workbench.tables.wording import listed

MOST_PRINTED = 5
REPLICATES_TRIED = 10
"""A lone method that fails half of the time is stopped in one run of a thousand."""
WHO_AND_NUMBERS = r"^\w+ '[^']*' |-?\d[\d.]*(e[-+]?\d+)?"
"""What may differ between the messages of one cause."""


class FirstFailures:
    """Watches the first rows of a run, until a fit works or a second cause appears."""

    def __init__(self, job: Job, *, watching: bool) -> None:
        self._watching = watching
        # The mean of y or the oracle alone is no reason to go on.
        contestants = {method.key for method in job.methods if method.component.role == "contestant"}
        self._methods = contestants or {method.key for method in job.methods}
        self._untried = {(scenario.key, method) for scenario in job.scenarios for method in self._methods}
        self._replicates: set[tuple[str, int]] = set()
        self._causes: set[str] = set()

    def add(self, lines: bytes) -> None:
        for row in msgspec.json.Decoder(ResultRow).decode_lines(lines) if self._watching else ():
            if row.method not in self._methods:
                continue
            self._untried.discard((row.scenario, row.method))
            if row.status == "failed":
                self._replicates.add((row.scenario, row.rep))
                self._causes.add(re.sub(WHO_AND_NUMBERS, "", row.message or ""))
            if row.status in ("ok", "unconverged") or len(self._causes) > 1:
                self._watching = False

    @property
    def has_only_failures(self) -> bool:
        return self._watching and bool(self._causes)

    @property
    def is_hopeless(self) -> bool:
        return self._watching and not self._untried and len(self._replicates) >= REPLICATES_TRIED


def print_failures(records: Records, *, skips: bool) -> bool:
    """A line on standard error for each cause, with its methods. Returns whether any fit failed."""
    first = pl.col("scenario", "rep", "message").first()
    failures = (
        pl.concat([records.fits, records.finals], how="diagonal")
        .filter(pl.col("status").is_in(["failed", "skipped"] if skips else ["failed"]))
        .select("status", "scenario", "method", "rep", "message")
        .sort("rep", "scenario", nulls_last=True)
        .group_by("status", "method")
        .agg(pl.len(), first)
        .sort("status", "method")
        .group_by("status", cause=pl.col("message").str.replace_all(WHO_AND_NUMBERS, ""), maintain_order=True)
        .agg("method", pl.sum("len"), first)
        .drop("cause")
        .collect()
    )
    for status, methods, count, scenario, rep, message in failures.head(MOST_PRINTED).iter_rows():
        names = listed(methods, quote=False)
        say(f"{names}: {count:,} {status}{'; the first' if count > 1 else ''}: {message}")
        if status == "failed":
            say(f"  {records.study.replay_command(scenario, methods[0], rep)}")
    if failures.height > MOST_PRINTED:
        say(f"The report lists {failures.height - MOST_PRINTED} more.")
    return "failed" in failures["status"]

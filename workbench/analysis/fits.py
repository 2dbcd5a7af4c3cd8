"""Failed and skipped fits, and the notices that fits gave."""

import polars as pl

from workbench.analysis.records import CELL, Records


def _with_finals(records: Records, *columns: str) -> pl.LazyFrame:
    """Fits to all of a table's rows have a null ``rep``."""
    finals = records.finals.with_columns(rep=pl.lit(None, pl.UInt32))
    return pl.concat(frame.select(*CELL, "rep", *columns) for frame in (records.fits, finals))


def failures(records: Records) -> pl.DataFrame:
    """scenario, method, rep and message of every failed fit, in the study's order."""
    failed = _with_finals(records, "status", "message").filter(status="failed").drop("status")
    return _in_order(records, failed.collect(engine="streaming"), "rep")


def skips(records: Records) -> pl.DataFrame:
    """scenario, method, the first reason, and how many fits were skipped."""
    skipped = records.fits.filter(status="skipped").group_by(*CELL)
    reasons = skipped.agg(reason=pl.col("message").min(), fits=pl.len())
    return _in_order(records, reasons.collect(engine="streaming"))


def notices(records: Records) -> pl.DataFrame:
    """Each notice, with how many fits gave it and their methods and scenarios; the commonest first."""
    given = _with_finals(records, "notices").explode("notices").drop_nulls("notices")
    by_cell = _in_order(records, given.group_by(*CELL, "notices").len().collect(engine="streaming"))
    grouped = by_cell.group_by(notice="notices").agg(
        fits=pl.col("len").sum(),
        methods=pl.col("method").unique(maintain_order=True),
        scenarios=pl.col("scenario").unique(maintain_order=True),
    )
    return grouped.sort("fits", "notice", descending=[True, False])


def _in_order(records: Records, frame: pl.DataFrame, *then: str) -> pl.DataFrame:
    scenario = pl.col("scenario").cast(pl.Enum([info.label for info in records.study.scenarios]))
    method = pl.col("method").cast(pl.Enum([info.label for info in records.study.methods]))
    return frame.sort(scenario, method, *then, nulls_last=True)

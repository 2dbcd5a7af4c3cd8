"""Refusing a forked process in which polars would wait for ever."""

import io
import multiprocessing
import threading

import polars as pl

from workbench.errors import UsageError

SECONDS_ALLOWED = 5
"""For a query that takes milliseconds."""


def check_polars_works() -> None:
    """Its threads do not survive a fork. Only a query shows whether the parent had started them."""
    if multiprocessing.parent_process() is None or multiprocessing.get_start_method() != "fork":
        return
    thread = threading.Thread(target=_use_all_its_threads, daemon=True)
    thread.start()
    thread.join(SECONDS_ALLOWED)
    if thread.is_alive():
        raise UsageError(
            "a study cannot run in this forked process, because polars hangs after a fork. Use "
            'multiprocessing.get_context("spawn").Pool(), or no pool: a study uses all cores by itself'
        )


def _use_all_its_threads() -> None:
    file = io.BytesIO()
    pl.DataFrame({"a": [2, 1]}).sort("a").write_parquet(file)
    pl.scan_parquet(io.BytesIO(file.getvalue())).group_by("a").len().collect(engine="streaming")

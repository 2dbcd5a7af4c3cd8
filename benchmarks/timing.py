"""Timing one call. It needs only the standard library, so that a peer's environment can import it."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
SHORTEST_SAMPLE = 0.2
R_SCRIPT = """
d <- read.csv("table.csv"); set.seed(1); {setup}
now <- function() sum(proc.time()[1:2]); calls <- 0; start <- now()
while ((spent <- now() - start) < {shortest}) {{ found <- {{ {call} }}; calls <- calls + 1 }}
cat("\\n", sprintf("%.15g", c(spent / calls, if (is.numeric(found)) found)))
"""


def timed(call: Callable[[], T]) -> tuple[float, T]:
    """Processor seconds per call, over as many calls as fill a sample, and the last result."""
    calls, start = 0, time.process_time()
    while True:
        result = call()
        calls += 1
        if (spent := time.process_time() - start) >= SHORTEST_SAMPLE:
            return spent / calls, result


def seconds_in_r(
    table: Any, call: str, setup: str = "", rscript: str = "Rscript", limit: float | None = None
) -> tuple[float, list[float]]:
    """As ``timed``, for a call in R, and its result if that is numeric.

    The polars frame ``table`` is there as ``d``, and as the file ``table.csv``. ``setup`` is not timed.
    """
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(Path(folder, "table.csv"))
        script = R_SCRIPT.format(setup=setup, call=call, shortest=SHORTEST_SAMPLE)
        done = subprocess.run(
            [rscript, "-e", script], cwd=folder, capture_output=True, check=True, timeout=limit
        )
    seconds, *found = map(float, done.stdout.splitlines()[-1].split())
    return seconds, found

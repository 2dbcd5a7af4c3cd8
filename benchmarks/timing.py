"""Timing one call. It needs only the standard library, so that a peer's environment can import it."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
SHORTEST_SAMPLE = 0.2


def timed(call: Callable[[], T]) -> tuple[float, T]:
    """Processor seconds per call, over as many calls as fill a sample, and the last result."""
    calls, start = 0, time.process_time()
    while True:
        result = call()
        calls += 1
        if (spent := time.process_time() - start) >= SHORTEST_SAMPLE:
            return spent / calls, result

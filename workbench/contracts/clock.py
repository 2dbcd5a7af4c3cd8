"""The clock of fits and timeouts. It stands still while a kernel is compiled or loaded."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter


class _Pauses(threading.local):
    seconds = 0.0
    under_way = False


_pauses = _Pauses()
watchers: list[Callable[[bool], None]] = []
"""Each is told when the clock stops, with True, and when it goes on. A worker tells its coordinator so."""


def working_time() -> float:
    """As ``perf_counter``, less this thread's pauses."""
    return perf_counter() - _pauses.seconds


def seconds_paused() -> float:
    return _pauses.seconds


@contextmanager
def paused() -> Iterator[None]:
    if _pauses.under_way:
        yield
        return
    start = perf_counter()
    _switch(True)
    try:
        yield
    finally:
        _pauses.seconds += perf_counter() - start
        _switch(False)


def _switch(under_way: bool) -> None:
    _pauses.under_way = under_way
    for watcher in watchers:
        watcher(under_way)

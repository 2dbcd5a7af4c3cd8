"""The clock of fits and timeouts. It stands still while numba compiles or loads a function."""

import threading
from collections.abc import Callable
from time import perf_counter


class _Pauses(threading.local):
    seconds = start = 0.0
    depth = 0


_pauses = _Pauses()
watchers: list[Callable[[bool], None]] = []
"""Each is told when the clock stops, with True, and when it goes on. A worker tells its coordinator so."""


def working_time() -> float:
    """As ``perf_counter``, less this thread's pauses."""
    return perf_counter() - _pauses.seconds


def seconds_paused() -> float:
    return _pauses.seconds


def pause() -> None:
    """Pauses may be nested."""
    _pauses.depth += 1
    if _pauses.depth == 1:
        _pauses.start = perf_counter()
        _tell(True)


def resume() -> None:
    _pauses.depth -= 1
    if _pauses.depth == 0:
        _pauses.seconds += perf_counter() - _pauses.start
        _tell(False)


def _tell(paused: bool) -> None:
    for watcher in watchers:
        watcher(paused)

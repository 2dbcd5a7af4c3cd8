"""Preparation that is computed once for all methods, and charged to each method that uses it."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from workbench.system.clock import working_time

T = TypeVar("T")


class Cost:
    __slots__ = ("own_seconds", "used")

    def __init__(self) -> None:
        self.own_seconds = 0.0
        """Without the shared results that the work used, whether it computed them or found them."""
        self.used: set[Cost] = set()
        """Those results, and all that they used in turn."""

    @property
    def seconds(self) -> float:
        """What the work would take with nothing prepared. Each shared result counts once."""
        seconds = self.own_seconds
        for cost in self.used:
            seconds += cost.own_seconds
        return seconds


Cache = dict[Hashable, tuple[Any, Cost]]

_UNTIMED = Cost()
_running: ContextVar[Cost | None] = ContextVar("running", default=None)


def timed(work: Callable[..., T], *arguments: object) -> tuple[T, Cost]:
    cost = Cost()
    token, start = _running.set(cost), working_time()
    try:
        result = work(*arguments)
    finally:
        elapsed = working_time() - start
        _running.reset(token)
    cost.own_seconds += elapsed
    if caller := _running.get():
        caller.own_seconds -= elapsed
    return result, cost


def shared(cache: Cache, key: Hashable, build: Callable[[], T]) -> T:
    """The result of ``build``, computed on first use. Its cost is added to that of the work being timed."""
    if key not in cache:
        share_among([cache], key, lambda: [build()])
    value: T = used(cache, key)
    return value


def used(cache: Cache, key: Hashable) -> Any:
    """A result that is there already."""
    value, cost = cache[key]
    if caller := _running.get():
        caller.used.add(cost)
        caller.used |= cost.used
    return value


def share_among(caches: Sequence[Cache], key: Hashable, build: Callable[[], Sequence[object]]) -> None:
    """Compute a result for each cache at once. Using any of them costs the whole time, once."""
    # Outside a study nothing is timed, and on small data the clock would cost a tenth of a fit.
    values, cost = timed(build) if _running.get() else (build(), _UNTIMED)
    for cache, value in zip(caches, values, strict=True):
        cache[key] = value, cost

"""Running batches in worker processes, and recording a hang or a crash against the stage that caused it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, LifoQueue
from threading import Event
from time import perf_counter
from typing import Any, TypeVar

from workbench.errors import UsageError
from workbench.study.workers import child
from workbench.study.workers.job import DRAWING, IDLE, Batch, Delivery, StageStopped, Stopped
from workbench.study.workers.process import PoolClosed, StageTimedOut, WorkerDied, WorkerProcess

T = TypeVar("T")

MOST_IDLE_DEATHS = 3
"""The run stops if a worker dies this often while it is not drawing, fitting or scoring."""


class WorkerPool:
    """The workers of one machine. A thread that calls ``run`` takes an idle worker, or starts a new one."""

    def __init__(self, payload: bytes, timeout: float | None) -> None:
        self._payload, self._timeout = payload, timeout
        self._closed = Event()
        self._idle: LifoQueue[_Supervisor] = LifoQueue()

    def run(self, batch: Batch, deliver: Callable[[Delivery], None]) -> None:
        """Deliver the batch's rows as they finish. Returns early once the pool is closed."""
        self._with_worker(lambda supervisor: supervisor.run(batch, deliver))

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """``function(job, begin_stage, *args)``. Raises ``StageStopped`` if that hangs or crashes."""
        results: list[T] = []
        self._with_worker(lambda supervisor: results.append(supervisor.call(function, *args)))
        return results[0]

    def check(self) -> None:
        """Raise now if this machine cannot run the job."""
        self._with_worker(_Supervisor.start)

    def close(self) -> None:
        self._closed.set()
        with ThreadPoolExecutor(16) as threads, suppress(Empty):
            while True:
                threads.submit(self._idle.get_nowait().stop)

    def _with_worker(self, use: Callable[["_Supervisor"], object]) -> None:
        try:
            supervisor = self._idle.get_nowait()
        except Empty:
            supervisor = _Supervisor(self._payload, self._timeout, self._closed)
        try:
            with suppress(PoolClosed):
                use(supervisor)
        finally:
            self._idle.put(supervisor)
            if self._closed.is_set():
                self.close()


class _Supervisor:
    """Keeps one worker process, and replaces it as often as it takes to finish a batch."""

    def __init__(self, payload: bytes, timeout: float | None, closed: Event) -> None:
        self._payload, self._timeout, self._closed = payload, timeout, closed
        self._process: WorkerProcess | None = None
        self._known_crashes: set[tuple[int, int, int]] = set()
        """By scenario, method and stage."""

    def start(self) -> WorkerProcess:
        deaths = 0
        while self._process is None:
            if self._closed.is_set():
                raise PoolClosed
            self._process = WorkerProcess(self._closed)
            try:
                self._process.start(self._payload)
            except WorkerDied as death:
                self.stop()
                if (deaths := deaths + 1) == MOST_IDLE_DEATHS:
                    raise UsageError(f"a worker cannot start: loading the study {death}") from None
            except BaseException:
                self.stop()
                raise
        return self._process

    def run(self, batch: Batch, deliver: Callable[[Delivery], None]) -> None:
        left = batch

        def receive(lines: bytes) -> None:
            nonlocal left
            if lines:
                done, left = left.split(lines.count(b"\n"))
                deliver(Delivery(batch, lines, done.fits))

        self.start()
        begun = perf_counter()
        deaths: list[tuple[int, int]] = []
        while left.items:
            process = self.start()
            try:
                begun += process.run(partial(child.run, left), self._timeout, receive)
                continue
            except StageTimedOut as late:
                stopped = Stopped(self._timed_out, self._timeout)
                left = _with_stopped_stage(left, late.stage, stopped)
            except WorkerDied as death:
                stage = process.journal.position().stage
                deaths.append((len(left.items), stage))
                deaths_here = deaths.count(deaths[-1])
                if stage != IDLE and left.items:
                    crash = (batch.scenario, left.items[0].method, stage)
                    # The process may have been killed from outside, so a new kind of crash is tried twice.
                    if deaths_here > 1 or crash in self._known_crashes:
                        self._known_crashes.add(crash)
                        left = _with_stopped_stage(left, stage, Stopped(str(death)))
                elif deaths_here == MOST_IDLE_DEATHS:
                    raise UsageError(f"a worker keeps dying between fits: it {death}") from None
            self.stop()
        deliver(Delivery(batch, b"", 0, perf_counter() - begun))

    def call(self, function: Callable[..., T], *args: Any) -> T:
        process = self.start()
        try:
            result: T = process.run(partial(child.call, function, *args), self._timeout, lambda lines: None)
            return result
        except StageTimedOut as late:
            stopped = StageStopped(late.stage, self._timed_out)
        except WorkerDied as death:
            stopped = StageStopped(process.journal.position().stage, str(death))
        self.stop()
        raise stopped

    @property
    def _timed_out(self) -> str:
        return f"timed out after {self._timeout:g} s"

    def stop(self) -> None:
        if self._process is not None:
            self._process.stop()
            self._process = None


def _with_stopped_stage(batch: Batch, stage: int, stopped: Stopped) -> Batch:
    """Mark the stage as failed in the first item. A failed draw fails all the items of that replicate."""
    first = batch.items[0]
    return Batch(
        batch.scenario,
        [
            item._replace(stopped={**(item.stopped or {}), stage: stopped})
            if item is first or (stage == DRAWING and item.rep == first.rep)
            else item
            for item in batch.items
        ],
    )

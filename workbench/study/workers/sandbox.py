"""Running batches in processes that may hang or crash, and pinning that on the one stage that did it."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, LifoQueue
from threading import Event
from time import perf_counter
from typing import Any

import pebble
import psutil
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

from workbench.contracts.errors import UsageError
from workbench.study.workers import journal
from workbench.study.workers.job import DRAWING, IDLE, Batch, Delivery, Stopped

POLL_SECONDS = 0.1
POLLS_FOR_A_DEATH_TO_BE_TOLD = 10
MOST_IDLE_DEATHS = 3
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMEXPR_NUM_THREADS",
    ),
    "1",
)

# A worker stuck in compiled code cannot notice that its coordinator was killed, so a second process waits for
# the coordinator's word, or for its end of the pipe to close.
GUARDIAN = """
import os, sys
sys.stdin.read(1)
try:
    getattr(os, "killpg", os.kill)(int(sys.argv[1]), 9)
except OSError:
    pass
os.remove(sys.argv[2])
"""


class _Context(LokyContext):  # type: ignore[misc]
    """Starts a fresh interpreter which, unlike that of "spawn", does not run the user's script again."""

    @staticmethod
    def Process(**arguments: Any) -> Any:
        return LokyProcess(**arguments, env=ONE_THREAD)


class _Died(Exception):
    """The process ended. The message says how."""


class _TimedOut(Exception):
    pass


class _Closed(Exception):
    pass


class _Process:
    """A pool of one worker, which is thrown away whole when that worker dies."""

    def __init__(self, closed: Event) -> None:
        self._closed = closed
        self._cleanup = ExitStack()
        self._unread = b""
        self._pid: int | None = None

    def start(self, payload: bytes) -> None:
        context: Any = _Context()
        self._pool = pebble.ProcessPool(1, context=context)
        self._cleanup.callback(self._pool.join)
        pid = self._pid = self._wait(self._call(journal.detach))
        descriptor, name = tempfile.mkstemp(prefix="workbench-", suffix=".journal")
        command = [sys.executable, "-I", "-S", "-c", GUARDIAN, str(pid), name]
        guardian = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        self._cleanup.callback(guardian.communicate, b"\n")
        self._journal = self._cleanup.enter_context(os.fdopen(descriptor, "r+b", buffering=0))
        self._cleanup.callback(_kill_tree, pid)
        self._journal.write(journal.BEACON.pack(0, IDLE))
        if obstacle := self._wait(self._call(journal.settle, payload, Path(name))):
            raise UsageError(f"a worker cannot run this study: {obstacle}")

    def run(self, batch: Batch, timeout: float | None, take: Callable[[bytes], None]) -> None:
        self._journal.truncate(journal.BEACON.size)
        self._offset, self._unread = journal.BEACON.size, b""
        last_seen, stalled, clock = self.beacon(), 0.0, perf_counter()

        def watch() -> None:
            nonlocal last_seen, stalled, clock
            take(self._finished_lines())
            seen, now = self.beacon(), perf_counter()
            # A long gap means that everything was suspended, which is not the fit's doing.
            stalled = stalled + min(now - clock, 1.0) if seen == last_seen and seen[1] != IDLE else 0.0
            last_seen, clock = seen, now
            if timeout is not None and stalled >= timeout:
                raise _TimedOut(seen[1])

        try:
            self._wait(self._call(journal.run, batch), watch)
        except (_Died, _Closed):
            take(self._finished_lines())
            raise
        take(self._finished_lines())

    def beacon(self) -> tuple[int, ...]:
        self._journal.seek(0)
        return journal.BEACON.unpack(self._journal.read(journal.BEACON.size))

    def stop(self) -> None:
        self._pool.stop()
        self._cleanup.close()

    def _finished_lines(self) -> bytes:
        self._journal.seek(self._offset)
        fresh = self._journal.read()
        self._offset += len(fresh)
        lines, end, self._unread = (self._unread + fresh).rpartition(b"\n")
        return lines + end

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            return self._pool.schedule(function, arguments)
        except RuntimeError as error:
            raise _Died(str(error)) from None

    def _wait(self, future: Future[Any], watch: Callable[[], None] = lambda: None) -> Any:
        polls_gone = 0
        while not wait([future], POLL_SECONDS).done:
            if self._closed.is_set():
                raise _Closed
            if not self._pool.active:
                raise _Died("ended its process")
            # The pool takes an exit with status 0 for a planned one, and would wait for ever.
            polls_gone += self._pid is not None and not psutil.pid_exists(self._pid)
            if polls_gone > POLLS_FOR_A_DEATH_TO_BE_TOLD:
                raise _Died(_describe_exit(0))
            watch()
        try:
            return future.result()
        except pebble.ProcessExpired as error:
            raise _Died(_describe_exit(error.exitcode)) from None
        except BrokenProcessPool:
            raise _Died("ended its process") from None


class Sandbox:
    """One worker, replaced as often as it takes to finish a batch."""

    def __init__(self, payload: bytes, timeout: float | None, closed: Event) -> None:
        self._payload, self._timeout, self._closed = payload, timeout, closed
        self._process: _Process | None = None
        self._culprits: set[tuple[int, int, int]] = set()

    def start(self) -> _Process:
        deaths = 0
        while self._process is None:
            if self._closed.is_set():
                raise _Closed
            self._process = _Process(self._closed)
            try:
                self._process.start(self._payload)
            except _Died as death:
                self.stop()
                if (deaths := deaths + 1) == MOST_IDLE_DEATHS:
                    raise UsageError(f"a worker cannot start: loading the study {death}") from None
            except BaseException:
                self.stop()
                raise
        return self._process

    def run(self, batch: Batch, deliver: Callable[[Delivery], None]) -> None:
        left = batch

        def take(lines: bytes) -> None:
            nonlocal left
            if lines:
                left = left.after(lines.count(b"\n"))
                deliver(Delivery(batch, lines))

        self.start()
        begun = perf_counter()
        deaths: list[tuple[int, int]] = []
        while left.items:
            process = self.start()
            try:
                process.run(left, self._timeout, take)
                continue
            except _TimedOut as stall:
                stage = stall.args[0]
                left = _blamed(left, stage, Stopped(f"timed out after {self._timeout:g} s", self._timeout))
            except _Died as death:
                stage = process.beacon()[1]
                deaths.append((len(left.items), stage))
                suspect = (batch.scenario, left.items[0].method, stage) if left.items else None
                # A death may have come from outside, so it takes a second one to blame a new culprit.
                if suspect and stage != IDLE and (suspect in self._culprits or deaths.count(deaths[-1]) > 1):
                    self._culprits.add(suspect)
                    left = _blamed(left, stage, Stopped(str(death)))
                elif deaths.count(deaths[-1]) == MOST_IDLE_DEATHS:
                    raise UsageError(f"a worker keeps dying between fits: it {death}") from None
            self.stop()
        deliver(Delivery(batch, b"", perf_counter() - begun))

    def stop(self) -> None:
        if self._process is not None:
            self._process.stop()
            self._process = None


class WorkerPool:
    """The sandboxes of one machine. Each thread that brings a batch borrows one, started on first use."""

    def __init__(self, payload: bytes, timeout: float | None) -> None:
        self._payload, self._timeout = payload, timeout
        self._closed = Event()
        self._idle: LifoQueue[Sandbox] = LifoQueue()

    def run(self, batch: Batch, deliver: Callable[[Delivery], None]) -> None:
        """Deliver the batch's rows as they finish. Returns early once the pool is closed."""
        self._borrow(lambda sandbox: sandbox.run(batch, deliver))

    def check(self) -> None:
        """Raise now if this machine cannot run the job."""
        self._borrow(Sandbox.start)

    def close(self) -> None:
        self._closed.set()
        with ThreadPoolExecutor(16) as threads, suppress(Empty):
            while True:
                threads.submit(self._idle.get_nowait().stop)

    def _borrow(self, use: Callable[[Sandbox], object]) -> None:
        try:
            sandbox = self._idle.get_nowait()
        except Empty:
            sandbox = Sandbox(self._payload, self._timeout, self._closed)
        try:
            with suppress(_Closed):
                use(sandbox)
        finally:
            self._idle.put(sandbox)
            if self._closed.is_set():
                self.close()


def _blamed(batch: Batch, stage: int, stopped: Stopped) -> Batch:
    """The batch, with the stage marked for its first item. A failed draw concerns the whole replicate."""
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


def _kill_tree(pid: int) -> None:
    """The guardian ends the process group. This also reaches descendants that left the group."""
    with suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"ended its process with status {code}"
    if code == -9:
        return "had its process killed, which usually means that memory ran out"
    return f"crashed its process ({signal.strsignal(-code)})"

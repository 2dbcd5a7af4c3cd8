"""Keeping the workers busy and storing what they finish, until the backlog is empty or a signal comes."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import msgspec

from workbench.errors import UsageError
from workbench.study.plan import limits
from workbench.study.plan.planning import Plan
from workbench.study.progress import Progress
from workbench.study.run.backlog import Backlog
from workbench.study.run.failures import FirstFailures
from workbench.study.store.row_writer import RowWriter
from workbench.study.workers import payloads
from workbench.study.workers.executors import SECONDS_TO_START, Executor, InProcessExecutor, PoolExecutor
from workbench.study.workers.job import Batch, Delivery, ResultRow
from workbench.system.clock import working_time

if TYPE_CHECKING:
    from distributed import Client

MOST_WORKERS = 1024
MOST_CELLS_IN_PROCESS = 200_000
"""Fits to larger data go to a worker, where they can be stopped at once and may run out of memory."""
SHORTEST_BATCH = 0.05


@dataclass(frozen=True)
class RunOptions:
    """How to run a study. None of it changes the numbers."""

    workers: int | None = None
    scheduler: "str | Client | None" = None
    retry_failed: bool = False
    progress: bool = True

    @property
    def allows_workers(self) -> bool:
        return self.workers != 0

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers not in range(MOST_WORKERS + 1):
            raise UsageError(f"workers must be a whole number from 0 to {MOST_WORKERS}, not {self.workers!r}")
        if self.workers is not None and self.scheduler is not None:
            raise UsageError("give workers or a scheduler, not both: a cluster's size is set where it starts")


class Coordinator:
    def __init__(self, plan: Plan, options: RunOptions, progress: Progress) -> None:
        self._plan, self._options, self._progress = plan, options, progress
        self._timeout = plan.study.timeout_seconds
        if options.workers == 0 and self._timeout:
            raise UsageError("a timeout needs a worker process to stop, so workers cannot be 0")
        self._most_workers = MOST_WORKERS if options.scheduler else limits.most_workers(plan.worker_bytes)
        self._deliveries: SimpleQueue[Delivery | BaseException] = SimpleQueue()
        self._workers: Executor | None = None
        self._may_grow = self._fitting_here = False
        self._signal: int | None = None

    def complete(self, backlog: Backlog, writer: RowWriter, failures: FirstFailures) -> None:
        """Whatever ends this, the rows that have arrived are stored first."""
        workers = self._workers = self._workers or self._start()
        try:
            with self._deferred_signals(), self._progress.bar(backlog.total):
                try:
                    self._work(workers, backlog, writer, failures)
                except BaseException:
                    self.close()
                    raise
        finally:
            with suppress(Empty):
                while True:
                    if isinstance(delivery := self._deliveries.get_nowait(), Delivery):
                        writer.add(delivery.lines)
            writer.store()

    def compute(self, batches: Sequence[Batch]) -> list[ResultRow]:
        """The rows of some batches, in any order. They are not stored."""
        if not batches:
            return []
        workers = self._workers = self._workers or self._start()
        waiting, running, lines = list(reversed(batches)), 0, b""
        with self._deferred_signals():
            while waiting or running:
                while waiting and running < workers.capacity(None) and self._signal is None:
                    self._submit(workers, waiting.pop())
                    running += 1
                if delivery := self._receive():
                    lines += delivery.lines
                    running -= delivery.seconds is not None
                self._stop_if_asked()
        return msgspec.json.Decoder(ResultRow).decode_lines(lines)

    def close(self) -> None:
        if self._workers:
            self._workers.close()
            self._workers = None

    def _work(self, workers: Executor, backlog: Backlog, writer: RowWriter, failures: FirstFailures) -> None:
        running, finished, start = 0, 0, working_time()
        while True:
            self._stop_if_asked()
            seconds_left = backlog.seconds_left()
            # The time of the first replicate includes imports, so it alone does not justify a pool.
            tried = finished > len(self._plan.job.scenarios) or working_time() - start > SECONDS_TO_START
            if self._may_grow and tried and (seconds_left or 0) > 3 * SECONDS_TO_START:
                self.close()
                self._may_grow = False
                workers = self._workers = self._pool(payloads.pack(self._plan.job))
            capacity = workers.capacity(seconds_left)
            # Batches shrink towards the end, so that the workers finish together.
            seconds = min(workers.batch_seconds, max((seconds_left or 0) / capacity / 2, SHORTEST_BATCH))
            if failures.has_only_failures:
                seconds = 0
            while running < capacity and not failures.is_hopeless and (batch := backlog.take(seconds)):
                self._submit(workers, batch)
                running += 1
            if not running:
                return
            if delivery := self._receive():
                writer.add(delivery.lines)
                failures.add(delivery.lines)
                backlog.delivered(delivery.batch, delivery.fits)
                if delivery.seconds is not None:
                    backlog.timed(delivery.batch, delivery.seconds)
                    running, finished = running - 1, finished + 1
            self._progress.update(backlog.left, seconds_left and seconds_left / workers.speed(capacity))
            if writer.is_due:
                writer.store()
                self._check_storage(backlog, writer)

    def _receive(self) -> Delivery | None:
        try:
            delivery = self._deliveries.get(timeout=0.2)
        except Empty:
            return None
        if isinstance(delivery, OSError):
            raise UsageError(f"a worker cannot go on: {delivery}") from delivery
        if isinstance(delivery, BaseException):
            raise delivery
        return delivery

    def _stop_if_asked(self) -> None:
        if self._signal is not None:
            raise KeyboardInterrupt if self._signal == signal.SIGINT else SystemExit(128 + self._signal)

    def _submit(self, workers: Executor, batch: Batch) -> None:
        self._fitting_here = isinstance(workers, InProcessExecutor)
        try:
            workers.submit(batch)
        except KeyboardInterrupt:
            if self._signal is None:
                raise
        finally:
            self._fitting_here = False

    def _start(self) -> Executor:
        job, asked = self._plan.job, self._options.workers
        if self._options.scheduler is not None:
            from workbench.study.workers.cluster import DaskExecutor

            payload = payloads.pack(job, remote=True)
            return DaskExecutor(
                self._options.scheduler, payload, self._timeout, self._deliveries.put, self._progress
            )
        small = all(info.n * info.p <= MOST_CELLS_IN_PROCESS for info in self._plan.manifest.study.scenarios)
        if asked == 0 or (job.built_in and small and not self._timeout and asked in (None, 1)):
            self._may_grow = asked is None and self._cores() > 1
            return self._in_process()
        try:
            payload = payloads.pack(job)
        except UsageError as error:
            if self._timeout:
                raise
            self._progress.say(f"Running in this one process, because {error}.")
            return self._in_process()
        return self._pool(payload)

    def _in_process(self) -> InProcessExecutor:
        return InProcessExecutor(self._plan.job, self._deliveries.put, lambda: self._signal is not None)

    def _pool(self, payload: bytes) -> PoolExecutor:
        asked = self._options.workers
        most = asked or self._cores()
        if most > self._most_workers:
            self._progress.say(f"Memory has room for {self._most_workers} of the {most} workers.")
            most = self._most_workers
        return PoolExecutor(payload, self._timeout, asked or 2, most, self._deliveries.put)

    @staticmethod
    def _cores() -> int:
        import loky

        return int(loky.cpu_count())

    def _check_storage(self, backlog: Backlog, writer: RowWriter) -> None:
        left = {scenario.key: backlog.missing_in(i) for i, scenario in enumerate(self._plan.job.scenarios)}
        coefficients = sum(fits * writer.coefficients_per_fit.get(key, 0) for key, fits in left.items())
        limits.check_storage(writer.folder.path if writer.folder else None, sum(left.values()), coefficients)

    @contextmanager
    def _deferred_signals(self) -> Iterator[None]:
        """Ctrl-C, or a batch system's request to end, waits for a safe moment. A second one does not."""

        def remember(number: int, frame: object) -> None:
            again, self._signal = self._signal is not None, number
            if again or self._fitting_here:
                raise KeyboardInterrupt

        usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
        in_main = threading.current_thread() is threading.main_thread()
        taken = [
            number for number, handler in usual.items() if in_main and signal.getsignal(number) == handler
        ]
        for number in taken:
            signal.signal(number, remember)
        try:
            yield
        finally:
            for number in taken:
                signal.signal(number, usual[number])

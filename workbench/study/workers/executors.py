"""Where batches run: in this process, in a pool of its children, or (in ``cluster``) on Dask."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from time import perf_counter
from typing import ClassVar

from threadpoolctl import ThreadpoolController

from workbench.fitting import warm_up
from workbench.study.workers.job import Batch, Delivery, Job
from workbench.study.workers.rows import compute_rows
from workbench.study.workers.threads import PROCESS_STATE, one_thread
from workbench.system.clock import working_time

Deliver = Callable[[Delivery | BaseException], None]
SECONDS_TO_START = 1.5
"""About what a worker process costs before its first fit."""


class Executor:
    batch_seconds: ClassVar[float]
    """Long enough to make a batch's overhead small."""

    def capacity(self, seconds_left: float | None) -> int:
        """How many batches should be under way."""
        return 1

    def speed(self, capacity: int) -> int:
        """How many of those are being worked on."""
        return capacity

    def submit(self, batch: Batch) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Stop whatever still runs. All that was finished has been delivered when this returns."""


class InProcessExecutor(Executor):
    """Nothing here can be timed out or survive a crash."""

    batch_seconds = 0.25

    def __init__(self, job: Job, deliver: Deliver, stopping: Callable[[], bool]) -> None:
        self._job, self._deliver, self._stopping = job, deliver, stopping
        with PROCESS_STATE:
            warm_up(job.components())
        self._libraries = ThreadpoolController()

    def submit(self, batch: Batch) -> None:
        lines, start = [], working_time()
        try:
            with one_thread(self._libraries), closing(compute_rows(self._job, batch)) as rows:
                for line in rows:
                    # Compiled code may turn a Ctrl-C into an error, which is no failure of the fit.
                    if self._stopping():
                        break
                    lines.append(line)
        finally:
            done, _ = batch.split(len(lines))
            self._deliver(Delivery(batch, b"".join(lines), done.fits, working_time() - start))


class PoolExecutor(Executor):
    """Processes are started as the work that is left justifies them."""

    batch_seconds = 1.0

    def __init__(
        self, payload: bytes, timeout: float | None, fewest: int, most: int, deliver: Deliver
    ) -> None:
        from workbench.study.workers.pool import WorkerPool

        self._pool, self._deliver = WorkerPool(payload, timeout), deliver
        self._threads = ThreadPoolExecutor(most, "workbench")
        self._size, self._most, self._opened = fewest, most, perf_counter()

    def capacity(self, seconds_left: float | None) -> int:
        if seconds_left is not None:
            self._size = max(self._size, math.ceil(seconds_left / SECONDS_TO_START))
        elif perf_counter() - self._opened > 3 * SECONDS_TO_START:
            self._size = self._most
        return min(self._size, self._most)

    def submit(self, batch: Batch) -> None:
        self._threads.submit(self._pool.run, batch, self._deliver).add_done_callback(self._pass_on_error)

    def close(self) -> None:
        self._pool.close()
        self._threads.shutdown()

    def _pass_on_error(self, future: Future[None]) -> None:
        if error := future.exception():
            self._deliver(error)

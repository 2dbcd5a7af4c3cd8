"""Trying a study's code before the run, where a hang or a crash in it cannot end the run."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from workbench.errors import UsageError
from workbench.study.workers import payloads
from workbench.study.workers.job import Job

if TYPE_CHECKING:
    from workbench.study.workers.pool import WorkerPool

T = TypeVar("T")


class Probe:
    """Calls functions on a job in a worker. Built-ins, and code that cannot be pickled, run here."""

    def __init__(self, job: Job, timeout: float | None, *, use_worker: bool) -> None:
        self._job = job
        self._pool: WorkerPool | None = None
        if use_worker and not job.built_in:
            from workbench.study.workers import pool

            try:
                self._pool = pool.WorkerPool(payloads.pack(job), timeout)
            except UsageError:
                if timeout:
                    raise

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """``function(job, begin_stage, *args)``. Raises ``StageStopped`` if that hangs or crashes."""
        if self._pool is None:
            return function(self._job, lambda stage: None, *args)
        return self._pool.call(function, *args)

    def close(self) -> None:
        if self._pool:
            self._pool.close()

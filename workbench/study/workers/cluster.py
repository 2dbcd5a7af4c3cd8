"""Running batches on Dask. Each of its threads fits in a child process, which may hang or crash."""

import asyncio
import uuid
from contextlib import ExitStack, suppress
from functools import partial
from time import monotonic
from typing import Any

from workbench.errors import UsageError
from workbench.study.progress import Progress
from workbench.study.workers.executors import Deliver, Executor
from workbench.study.workers.job import Batch, Delivery
from workbench.study.workers.pool import WorkerPool

try:
    import distributed
except ImportError:
    raise UsageError('a scheduler needs Dask: pip install "dask[distributed]"') from None

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 2.0
BATCHES_PER_THREAD = 2
"""One more waits at each thread, to hide the round trip."""


class _PoolPlugin(distributed.WorkerPlugin):
    """Carries the job to every worker once, those that join later included."""

    def __init__(self, payload: bytes, timeout: float | None) -> None:
        self.payload, self.timeout = payload, timeout

    def setup(self, worker: distributed.Worker) -> None:
        self.pool = WorkerPool(self.payload, self.timeout)

    async def teardown(self, worker: distributed.Worker) -> None:
        await asyncio.to_thread(self.pool.close)


class _CleanupPlugin(distributed.SchedulerPlugin):
    """Clears the workers if the coordinator vanishes without doing so."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self.client = name, client

    def remove_client(self, scheduler: distributed.Scheduler, client: str) -> None:
        if client == self.client:
            self.removal = asyncio.ensure_future(scheduler.unregister_worker_plugin(None, self.name))
            scheduler.remove_plugin(self.name)


async def _check(name: str, dask_worker: Any) -> None:
    await asyncio.to_thread(dask_worker.plugins[name].pool.check)


def _run(name: str, batch: Batch) -> tuple[bytes, float | None]:
    """The rows, and the seconds that they took; None if the worker was closed before the end."""
    deliveries: list[Delivery] = []
    if plugin := distributed.get_worker().plugins.get(name):
        plugin.pool.run(batch, deliveries.append)  # type: ignore[attr-defined]
    return b"".join(part.lines for part in deliveries), deliveries[-1].seconds if deliveries else None


class DaskExecutor(Executor):
    batch_seconds = 2.0

    def __init__(
        self,
        scheduler: "str | distributed.Client",
        payload: bytes,
        timeout: float | None,
        deliver: Deliver,
        progress: Progress,
    ) -> None:
        self._deliver, self._progress = deliver, progress
        self._name = f"workbench-{uuid.uuid4().hex}"
        self._futures: set[distributed.Future[Any]] = set()
        self._threads: int | None = None
        self._counted, self._closed = 0.0, False
        with ExitStack() as cleanup:
            self._client = (
                cleanup.enter_context(_connect(scheduler))
                if not isinstance(scheduler, distributed.Client)
                else scheduler
            )
            cleanup.callback(self._unregister)
            self._register(_PoolPlugin(payload, timeout))
            self._cleanup = cleanup.pop_all()

    def capacity(self, seconds_left: float | None) -> int:
        if self._threads is None or monotonic() - self._counted > RECOUNT_SECONDS:
            try:
                threads = sum(self._client.nthreads().values())
            except (OSError, RuntimeError) as error:
                raise UsageError(
                    f"the scheduler was lost ({error}). The same command continues the run"
                ) from None
            if not threads and self._threads != 0:
                self._progress.say("Waiting for workers to join the scheduler.")
            self._threads, self._counted = threads, monotonic()
        return max(self._threads, 1) * BATCHES_PER_THREAD

    def speed(self, capacity: int) -> int:
        return capacity // BATCHES_PER_THREAD

    def submit(self, batch: Batch) -> None:
        # Bound in a partial, because Dask would search the items for futures.
        future = self._client.submit(partial(_run, self._name, batch), key=f"workbench-{uuid.uuid4().hex}")
        self._futures.add(future)
        future.add_done_callback(partial(self._collect, batch))

    def close(self) -> None:
        self._closed = True
        self._cleanup.close()

    def _register(self, plugin: _PoolPlugin) -> None:
        try:
            self._client.register_plugin(plugin, name=self._name)
            self._client.register_plugin(_CleanupPlugin(self._name, self._client.id), name=self._name)
        except Exception as error:
            raise UsageError(
                f"the cluster cannot load the workbench ({type(error).__name__}: {error}). Install the same "
                "version for its scheduler and workers"
            ) from None
        answers = self._client.run(_check, self._name, on_error="return")
        # Other errors come from workers that have just left, and do not stop the run.
        if faults := [
            f"{worker}: {error}" for worker, error in answers.items() if isinstance(error, UsageError)
        ]:
            raise UsageError("\n".join(faults))

    def _unregister(self) -> None:
        """The scheduler may be gone, which is then the error to show."""
        if self._client.status == "running":
            with suppress(Exception):
                self._client.cancel(list(self._futures))
                self._client.unregister_worker_plugin(self._name)
            with suppress(Exception):
                self._client.unregister_scheduler_plugin(self._name)

    def _collect(self, batch: Batch, future: "distributed.Future[Any]") -> None:
        if self._closed:
            return
        try:
            lines, seconds = future.result()
        except distributed.KilledWorker:
            # Fits run in child processes, so it was not the batch that killed its workers.
            lines, seconds = b"", None
        except BaseException as error:
            lost = future.cancelled() or future.status == "lost"
            self._deliver(
                UsageError("the scheduler was lost. The same command continues the run") if lost else error
            )
            return
        finally:
            self._futures.discard(future)
        done, rest = batch.split(lines.count(b"\n"))
        self._deliver(Delivery(batch, lines, done.fits, None if rest.items else seconds or 0.0))
        if rest.items:
            self.submit(rest)


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None

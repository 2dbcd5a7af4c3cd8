"""One worker process: starting it, noticing that it hangs or has died, and stopping it."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Event
from time import perf_counter
from typing import Any, TypeVar

import loky

from workbench.compiling.compiled import announce_compiling
from workbench.errors import UsageError
from workbench.study.workers import child
from workbench.study.workers.job import IDLE
from workbench.study.workers.journal import JournalReader
from workbench.system.processes import ONE_THREAD, SCRATCH

T = TypeVar("T")

LONGEST_LOAD = 2.5
"""A longer pause, in seconds, is a kernel being compiled and not just loaded."""
POLL_SECONDS = 0.1
ENVIRONMENT = {
    **ONE_THREAD,
    # loky would take a large table for a leak, and replace the worker with one that has not loaded the job.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
    # Unless this is set, loky prints a traceback for every crash. A replay is the place for that.
    "PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", ""),
}

# A worker that is stuck in compiled code cannot notice that its run was killed. So a second process waits
# until its standard input closes, then kills the worker with its children, and removes its scratch folder.
WATCHDOG = """
import os, shutil, signal, subprocess, sys, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
stopped_in_order = sys.stdin.read(1)
journal = sys.argv[1]
try:
    with open(journal, "rb") as file:
        pid = int.from_bytes(file.read(8), sys.byteorder)
    if pid and os.name == "posix":
        os.killpg(pid, 9)
    elif pid and not stopped_in_order:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
except OSError:
    pass
# Windows keeps a file until the last process that had it open has gone.
for _ in range(50):
    shutil.rmtree(os.path.dirname(journal), ignore_errors=True)
    if not os.path.exists(os.path.dirname(journal)):
        break
    time.sleep(0.1)
"""


class WorkerDied(Exception):
    """The message says how, in words that can follow the name of a method."""


class StageTimedOut(Exception):
    def __init__(self, stage: int) -> None:
        self.stage = stage


class PoolClosed(Exception):
    pass


class WorkerProcess:
    """Each has a loky executor to itself, because one death breaks all the workers of an executor."""

    def __init__(self, closed: Event) -> None:
        self._closed = closed
        self._cleanup = ExitStack()
        self._process: BaseProcess | None = None

    def start(self, payload: bytes) -> None:
        scratch = tempfile.mkdtemp(prefix="workbench-")
        path = Path(scratch, "journal")
        command = [sys.executable, "-I", "-S", "-c", WATCHDOG, str(path)]
        watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        self._cleanup.callback(watchdog.communicate, b"\n")
        self.journal = self._cleanup.enter_context(closing(JournalReader(path, IDLE)))
        # Workers of Dask and of multiprocessing.Pool are daemons, which may have no children in case those
        # are orphaned. The watchdog prevents that.
        multiprocessing.current_process().daemon = False
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=child.detach, initargs=(path,), env={**ENVIRONMENT, SCRATCH: scratch}
        )
        # This also kills descendants that have left the process group.
        self._cleanup.callback(self._executor.shutdown, kill_workers=True)
        pid = self._call(os.getpid)
        # loky does not report the exit status, but multiprocessing knows the process too.
        self._process = next((each for each in multiprocessing.active_children() if each.pid == pid), None)
        if error := self._call(child.load, payload):
            raise UsageError(f"a worker cannot run this study: {error}")

    def run(self, work: Callable[[], T], timeout: float | None, receive: Callable[[bytes], None]) -> T:
        """Pass the rows of the journal to ``receive`` as they finish. The timeout applies to each stage."""
        self.journal.clear_rows()
        last_position, last_time, seconds_in_stage = self.journal.position(), perf_counter(), 0.0
        last_working = last_time

        def poll() -> None:
            nonlocal last_position, last_time, last_working, seconds_in_stage
            receive(self.journal.new_lines())
            position, now = self.journal.position(), perf_counter()
            paused = self.journal.is_paused()
            if position != last_position or position.stage == IDLE:
                seconds_in_stage = 0.0
            elif not paused:
                # A long gap between polls means that the run was suspended, which does not count.
                seconds_in_stage += min(now - last_time, 1.0)
            if not paused:
                last_working = now
            elif now - last_working > LONGEST_LOAD:
                announce_compiling()
            last_position, last_time = position, now
            if timeout is not None and seconds_in_stage >= timeout:
                raise StageTimedOut(position.stage)

        try:
            result: T = self._call(work, poll=poll)
        except (WorkerDied, PoolClosed):
            receive(self.journal.new_lines())
            raise
        receive(self.journal.new_lines())
        return result

    def stop(self) -> None:
        self._cleanup.close()

    def _call(self, function: Callable[..., Any], *args: Any, poll: Callable[[], None] = lambda: None) -> Any:
        with suppress(loky.BrokenProcessPool):
            future = self._executor.submit(function, *args)
            # loky does not notice a death while a process that the worker forked is still alive.
            while self._exit_code() is None:
                if loky.wait([future], POLL_SECONDS).done:
                    return future.result()
                if self._closed.is_set():
                    raise PoolClosed
                poll()
        # The exit status is certain only after loky has finished with the process.
        self._executor.shutdown(kill_workers=True)
        raise WorkerDied(_describe_exit(self._exit_code()))

    def _exit_code(self) -> int | None:
        return self._process.exitcode if self._process else None


def _describe_exit(code: int | None) -> str:
    if code is None:
        return "ended its process"
    if code >= 0:
        return f"ended its process with status {code}"
    if code == -9:
        return "had its process killed, which usually means that memory ran out"
    return f"crashed its process ({signal.strsignal(-code)})"

"""The functions that run inside a worker process.

numpy and the rest are imported only after ``detach``, so that a Ctrl-C during those imports passes by.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import UsageError
from workbench.study.workers.journal import JournalWriter
from workbench.system import clock
from workbench.system.garbage import never_collected
from workbench.system.terminal import Output

if TYPE_CHECKING:
    from workbench.study.workers.job import Batch, Job

_journal: JournalWriter
_job: "Job"


def detach(journal: Path) -> None:
    """Start a process group, which Ctrl-C does not reach and which can be killed as a whole."""
    global _journal
    if sys.platform == "win32":
        # Ignores Ctrl-C, here and in every process that this one starts.
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
    else:
        os.setsid()
    # If the run has been killed already, the journal is gone, and this error ends the worker.
    _journal = JournalWriter(journal)
    clock.watchers.append(_journal.set_paused)
    # Standard output is for results, so what a plugin prints goes to standard error.
    os.dup2(2, 1)
    sys.stdout = sys.stderr = Output(sys.stderr)


@never_collected()
def load(payload: bytes) -> str | None:
    """Load the job. Returns the error message if that fails."""
    global _job
    try:
        # Only libraries that are loaded can be limited, and scipy brings a BLAS of its own.
        import scipy.linalg  # noqa: F401
        from threadpoolctl import threadpool_limits

        from workbench.fitting import warm_up
        from workbench.study.workers import payloads

        _job = payloads.unpack(payload)
        warm_up(_job.components())
        threadpool_limits(1)
    except UsageError as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def call(function: Callable[..., Any], *args: Any) -> Any:
    from workbench.study.workers.job import IDLE

    try:
        return function(_job, _journal.begin, *args)
    finally:
        _journal.begin(IDLE)


def run(batch: "Batch") -> float:
    """Returns the seconds that went into compiling, which say nothing of later batches."""
    from workbench.study.workers.job import IDLE
    from workbench.study.workers.rows import compute_rows

    before = clock.seconds_paused()
    for line in compute_rows(_job, batch, _journal.begin):
        _journal.begin(IDLE)
        _journal.append(line)
    return clock.seconds_paused() - before

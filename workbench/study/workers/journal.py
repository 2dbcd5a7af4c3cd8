"""The inside of a worker process, and the scratch file through which it is watched.

The file starts with a counter and the current stage, and goes on with the batch's finished rows. Both outlive
the process, so a crash loses nothing but the stage that caused it.
"""

import mmap
import os
import struct
import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.contracts.errors import UsageError

# numpy and the rest are imported later, so that the process has left its group before a Ctrl-C can find it.
if TYPE_CHECKING:
    from workbench.study.workers.job import Batch

BEACON = struct.Struct("qq")


class _Worker:
    def __init__(self, payload: bytes, journal: Path) -> None:
        # Only libraries that are loaded can be limited, and scipy brings a BLAS of its own.
        import scipy.linalg  # noqa: F401
        from threadpoolctl import threadpool_limits

        from workbench.fitting import warm_up
        from workbench.study.workers import payloads

        self.job = payloads.unpack(payload)
        warm_up(self.job.components())
        threadpool_limits(1)
        self.file = journal.open("a+b")
        self.beacon = mmap.mmap(self.file.fileno(), BEACON.size)
        self.ticks = count(1)

    def enter(self, stage: int) -> None:
        BEACON.pack_into(self.beacon, 0, next(self.ticks), stage)


_worker: _Worker


def detach() -> int:
    """Lead a process group, so that Ctrl-C passes it by and all that it starts can be ended with it."""
    if os.name == "posix":
        os.setsid()
    # Standard output is for results, whatever a plugin prints.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return os.getpid()


def settle(payload: bytes, journal: Path) -> str | None:
    """Load the job, or say what stands in the way."""
    global _worker
    try:
        _worker = _Worker(payload, journal)
    except UsageError as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def run(batch: "Batch") -> None:
    from workbench.study.workers.job import IDLE
    from workbench.study.workers.work import compute_rows

    for line in compute_rows(_worker.job, batch, _worker.enter):
        _worker.enter(IDLE)
        _worker.file.write(line)
        _worker.file.flush()

"""How much memory this process may take."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available() -> int:
    """Bytes that can be had now, within the limit of a container or of a batch system's job."""
    used = psutil.Process().memory_info().rss
    return int(min([psutil.virtual_memory().available, *(max(limit - used, 0) for limit in _limits())]))


def address_space() -> float:
    """The bytes that ``ulimit -v`` lets this process reserve. Only Linux enforces it."""
    if sys.platform != "linux":
        return math.inf
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return math.inf if limit == psutil.RLIM_INFINITY else float(limit)


def _limits() -> Iterator[int]:
    """Those of this process's control groups, and of the groups above them. Only Linux has any."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers:
            root, file = CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, file = CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            # A container sees only some of the folders, and a group with no limit says "max".
            with suppress(OSError, ValueError):
                yield int((root / folder / file).read_text())

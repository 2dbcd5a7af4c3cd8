"""Refusing, early, a study that this machine cannot hold."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from rich.filesize import decimal

from workbench.analysis.records import ScenarioInfo
from workbench.contracts.errors import UsageError
from workbench.contracts.generator import Generator

COPIES_OF_X = 3.5
"""What cross-validation may hold at once."""
IDLE_WORKER_BYTES = 200e6
BYTES_PER_SCORE = 80
"""In memory, while a run is summarised."""
BYTES_PER_FIT = 40
"""On disk, before any coefficient."""
BYTES_PER_COEFFICIENT = 8


def memory() -> int:
    """Bytes that can be had now, within a container's limit if there is one."""
    available: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        return min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available


def check_before_drawing(label: str, generator: Generator) -> None:
    n, p = getattr(generator, "n", None), getattr(generator, "p", None)
    if p is None and type(generator).replicate is Generator.replicate:
        with suppress(Exception):
            p = len(generator.truth(np.random.default_rng(0)).beta)
    if isinstance(n, int) and isinstance(p, int):
        _check_memory(f"{label}: one replicate of {n:,} x {p:,}", 2 * 8 * n * p)


def worker_bytes(info: ScenarioInfo, test_rows: int) -> float:
    """Drawing test rows takes a second copy of them for a moment."""
    return 8 * info.p * (COPIES_OF_X * info.n + 2 * test_rows)


def most_workers(bytes_by_scenario: Mapping[str, float]) -> int:
    label, each = max(bytes_by_scenario.items(), key=lambda item: item[1])
    _check_memory(f"{label}: fitting to one replicate", each)
    return max(int(memory() / (each + IDLE_WORKER_BYTES)), 1)


def check_summary(fits: int, metrics: int) -> None:
    _check_memory(f"summarising {fits:,} fits", fits * (metrics + 1) * BYTES_PER_SCORE)


def check_storage(folder: Path | None, fits: int, coefficients: float = 0) -> None:
    """Whether there is room for so many more fits, with so many non-zero coefficients in all."""
    needed = fits * BYTES_PER_FIT + coefficients * BYTES_PER_COEFFICIENT
    if folder is None:
        _check_memory(f"keeping {fits:,} more fits without a run folder", needed)
        return
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise UsageError(
            f"storing {fits:,} more fits needs about {decimal(int(needed))}, but the disk of {folder} has "
            f"{decimal(free)} free. Make room, choose another folder, or ask for fewer replications"
        )


def _check_memory(what: str, needed: float) -> None:
    if needed > (available := memory()):
        raise UsageError(
            f"{what} needs about {decimal(int(needed))} of memory, but {decimal(available)} is available"
        )

"""Refusing, early, a study that this machine cannot hold."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from rich.filesize import decimal

from workbench.analysis.records import ScenarioInfo
from workbench.contracts.errors import UsageError
from workbench.contracts.generator import Generator
from workbench.fitting.problem import NEVER_FULL_GRAM
from workbench.system import memory

COPIES_OF_X = 3.5
"""What cross-validation may hold at once."""
NUMBERS_PER_ROW, NUMBERS_PER_ROW_WITH_FOLDS = 30, 600
"""Beside X: the vectors of each fold, and the held-out predictions of each candidate."""
GRAM_MATRICES = 25
IDLE_WORKER_BYTES = 200e6
BYTES_PER_SCORE = 80
"""In memory, while a run is summarised."""
BYTES_PER_FIT = 40
"""On disk, before any coefficient."""
BYTES_PER_COEFFICIENT = 8


def check_before_drawing(label: str, generator: Generator) -> None:
    n, p = getattr(generator, "n", None), getattr(generator, "p", None)
    if p is None and type(generator).replicate is Generator.replicate:
        with suppress(Exception):
            p = len(generator.truth(np.random.default_rng(0)).beta)
    if isinstance(n, int) and isinstance(p, int):
        _check_memory(f"{label}: one replicate of {n:,} x {p:,}", 2 * 8 * n * p)


def worker_bytes(info: ScenarioInfo, test_rows: int, uses_folds: bool) -> float:
    """Drawing test rows takes a second copy of them for a moment."""
    per_row = COPIES_OF_X * info.p + (NUMBERS_PER_ROW_WITH_FOLDS if uses_folds else NUMBERS_PER_ROW)
    grams = GRAM_MATRICES * min(info.n, info.p, NEVER_FULL_GRAM) ** 2 if uses_folds else 0
    return 8 * (per_row * info.n + grams + 2 * test_rows * info.p)


def most_workers(bytes_by_scenario: Mapping[str, float]) -> int:
    label, each = max(bytes_by_scenario.items(), key=lambda item: item[1])
    _check_memory(f"{label}: fitting to one replicate", each)
    return max(int(memory.available() / (each + IDLE_WORKER_BYTES)), 1)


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
    if needed > (available := memory.available()):
        raise UsageError(
            f"{what} needs about {decimal(int(needed))} of memory, but {decimal(available)} is available"
        )

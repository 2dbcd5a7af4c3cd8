"""Refusing, early, a study that this machine cannot hold."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from rich.filesize import decimal

from workbench.analysis.records import ScenarioInfo
from workbench.contracts.generator import Generator
from workbench.contracts.method import Method
from workbench.errors import UsageError
from workbench.fitting.problem import NEVER_FULL_GRAM
from workbench.system import memory

COPIES_OF_X = 3.5
"""What cross-validation may hold at once."""
# The rest were measured with tracemalloc, and count numbers of 8 bytes.
PER_ROW, PER_ROW_IF_TUNED = 45, 120
PER_ROW_AND_FOLD, PER_COLUMN_AND_FOLD = 3, 10
PER_NON_ZERO_AND_FOLD = 5
MOST_PARTIAL_GRAMS = 15
EXTRA_IF_WIDE = 3.5e6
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


def worker_bytes(
    info: ScenarioInfo, test_rows: int, methods: Sequence[Method], non_zeros: int | None = None
) -> float:
    """The most that one replicate takes. Each fold keeps its vectors and its Gram matrix for all methods."""
    n, p, folds = info.n, info.p, max(map(_training_sets, methods))
    per_row = PER_ROW_IF_TUNED if any(method.tune for method in methods) else PER_ROW
    vectors = per_row * n + folds * (PER_ROW_AND_FOLD * n + PER_COLUMN_AND_FOLD * p)
    has_full_grams = p <= min(0.8 * n, NEVER_FULL_GRAM)
    grams = (folds if has_full_grams else min(folds, MOST_PARTIAL_GRAMS)) * min(n, p, NEVER_FULL_GRAM) ** 2
    extra = EXTRA_IF_WIDE if p > n else 0
    if non_zeros is not None:
        # A method that needs a dense copy checks for itself that there is room.
        return 8 * (PER_NON_ZERO_AND_FOLD * folds * non_zeros + vectors + extra)
    # Drawing test rows takes a second copy of them for a moment.
    return 8 * (COPIES_OF_X * n * p + vectors + grams + extra + 2 * test_rows * p)


def _training_sets(method: Method) -> int:
    """All rows and each fold, and the folds of one of those if a first stage is cross-validated too."""
    counts = sorted(count for part in method.parts() if isinstance(count := getattr(part, "folds", 0), int))
    return 1 + sum(counts[-2:])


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

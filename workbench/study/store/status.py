"""What is stored already, and what is left to compute."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.arrays import IntArray
from workbench.study.store.manifest import Manifest
from workbench.study.store.pieces import Layout, StoredPiece, current_rows
from workbench.study.workers.job import ALL_ROWS, ResultRow

UNWANTED, MISSING, UNSCORED, STORED, FAILED = range(5)


@dataclass(frozen=True)
class Retry:
    """Which stored failures to run again."""

    everything: bool = False
    timeouts_below: float = 0.0


@dataclass
class RunStatus:
    layout: Layout
    states: list[NDArray[np.uint8]]
    """A block of the layout for each scenario."""
    current: list[tuple[StoredPiece, IntArray | None]] = field(default_factory=list)
    """Where the study's rows are. None stands for all the rows of a piece."""
    unscored: list[tuple[StoredPiece, IntArray]] = field(default_factory=list)
    metric_lists: set[str] = field(default_factory=set)
    """The distinct values of the ``metrics`` column."""

    def count(self, *states: int) -> int:
        """Fits, without the truths."""
        return sum(int(np.count_nonzero(block[:, 1:] == state)) for block in self.states for state in states)

    def mark_stored(self, row: ResultRow) -> None:
        block = self.states[list(self.layout.reps).index(row.scenario)]
        block[row.rep - ALL_ROWS, self.layout.methods.index(row.method)] = STORED

    @property
    def is_complete(self) -> bool:
        return not self.unscored and not any((block == MISSING).any() for block in self.states)


def read_status(manifest: Manifest, pieces: Sequence[StoredPiece], retry: Retry | None = None) -> RunStatus:
    retry = retry or Retry()
    layout = Layout(manifest)
    flat = np.full(layout.size, MISSING, dtype=np.uint8)
    status = RunStatus(layout, layout.blocks(flat))
    scenarios = {
        s.key: (s, info) for s, info in zip(manifest.scenarios, manifest.study.scenarios, strict=True)
    }
    for block, (stored, info) in zip(status.states, scenarios.values(), strict=True):
        block[0, :] = MISSING if stored.has_finals else UNWANTED
        block[:, 0] = MISSING if info.has_truth else UNWANTED
        block[0, 0] = UNWANTED
    wanted = {key: set(stored.metrics) for key, (stored, _) in scenarios.items()}
    failed = (pl.col("status") == "failed") | has_fault(manifest.metrics)
    for current in current_rows(pieces, layout):
        pairs = current.index.select("scenario", "metrics").drop_nulls().unique().rows()
        status.metric_lists.update(metrics for _, metrics in pairs)
        short = [key + metrics for key, metrics in pairs if not wanted[key] <= set(metrics.split())]
        state = (
            pl.when(failed & ((pl.col("timeout") < retry.timeouts_below) | retry.everything))
            .then(MISSING)
            .when((pl.col("scenario") + pl.col("metrics")).is_in(short))
            .then(UNSCORED)
            .when(failed)
            .then(FAILED)
            .otherwise(STORED)
        )
        states = current.index.select(state).to_series().to_numpy()
        flat[current.index["place"].to_numpy()] = states
        rows = current.index["row"].to_numpy()
        status.current.append((current.piece, None if current.is_whole else rows))
        if (states == UNSCORED).any():
            status.unscored.append((current.piece, rows[states == UNSCORED]))
    return status


def has_fault(metrics: Collection[str]) -> pl.Expr:
    return pl.col("faults").str.contains_any([f'"{key}":' for key in metrics]).fill_null(False)

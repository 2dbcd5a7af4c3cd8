"""Cutting the work that is left into batches of a sensible length."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice

import polars as pl

from workbench.study.store import pieces
from workbench.study.store.status import MISSING, UNSCORED, RunStatus
from workbench.study.workers.job import ALL_ROWS, TRUTH, Batch, Item, ResultRow

MOST_REPLICATES = 2000
GROWTH = 8
"""A batch is at most this many times the size of the last one timed, as one replicate is a poor guide."""


@dataclass
class _Queue:
    """Work of one kind, in one scenario, a replicate at a time."""

    replicates: Iterator[list[Item]]
    left: int
    """Fits not yet delivered."""
    seconds_per_fit: float | None = None
    seconds_per_replicate: float = 0.0
    most_replicates: int = 1


class Backlog:
    """Scenarios take turns, so that a partial run shows them all and the time remaining is soon known."""

    def __init__(self, status: RunStatus) -> None:
        self._status = status
        self._queues: dict[tuple[int, bool], _Queue] = {}
        for scenario, block in enumerate(status.states):
            for state, replicates in ((MISSING, self._missing), (UNSCORED, self._unscored)):
                if (block == state).any():
                    fits = int((block[:, 1:] == state).sum())
                    self._queues[scenario, state == UNSCORED] = _Queue(replicates(scenario), fits)
        self._turns = deque(self._queues)
        self.total = self.left

    @property
    def left(self) -> int:
        return sum(queue.left for queue in self._queues.values())

    def take(self, seconds: float) -> Batch | None:
        """A batch that should take about this long."""
        while self._turns:
            scenario, _ = turn = self._turns.popleft()
            queue = self._queues[turn]
            count = min(int(seconds / max(queue.seconds_per_replicate, 1e-6)), queue.most_replicates)
            if items := [item for replicate in islice(queue.replicates, max(count, 1)) for item in replicate]:
                self._turns.append(turn)
                return Batch(scenario, items)
        return None

    def delivered(self, batch: Batch, fits: int) -> None:
        self._queues[batch.scenario, batch.rescores].left -= fits

    def missing_in(self, scenario: int) -> int:
        queue = self._queues.get((scenario, False))
        return queue.left if queue else 0

    def timed(self, batch: Batch, seconds: float) -> None:
        queue = self._queues[batch.scenario, batch.rescores]
        replicates = len({item.rep for item in batch.items})
        queue.seconds_per_fit = seconds / max(batch.fits, 1)
        queue.seconds_per_replicate = seconds / replicates
        queue.most_replicates = min(max(queue.most_replicates, replicates * GROWTH), MOST_REPLICATES)

    def seconds_left(self) -> float | None:
        """For one worker. A queue that has not been timed is taken to be like the others."""
        known = [
            queue.seconds_per_fit for queue in self._queues.values() if queue.seconds_per_fit is not None
        ]
        if not known:
            return None
        usual = sum(known) / len(known)
        return sum(queue.left * (queue.seconds_per_fit or usual) for queue in self._queues.values())

    def _missing(self, scenario: int) -> Iterator[list[Item]]:
        for rep, states in enumerate(self._status.states[scenario], ALL_ROWS):
            if methods := (states == MISSING).nonzero()[0].tolist():
                yield [Item(rep, method + TRUTH) for method in methods]

    def _unscored(self, scenario: int) -> Iterator[list[Item]]:
        layout = self._status.layout
        key = list(layout.reps)[scenario]
        numbers = {method: number + TRUTH for number, method in enumerate(layout.methods)}
        for piece, rows in self._status.unscored:
            frame = pieces.take(piece, rows).filter(pl.col("scenario") == key).sort("rep").collect()
            stored = (ResultRow(*row) for row in frame.iter_rows())
            for rep, same_rep in groupby(stored, key=lambda row: row.rep):
                yield [Item(rep, numbers[row.method], row) for row in same_rep]

"""Collecting finished rows, and storing them as pieces."""

from time import monotonic

import polars as pl

from workbench.study.store import pieces
from workbench.study.store.folder import RunFolder
from workbench.study.store.pieces import StoredPiece
from workbench.study.workers.job import TRUTH_KEY

LARGEST_BUFFER = 8e6
SOONEST, LATEST = 1.0, 30.0
"""Seconds between pieces. The gap grows with the run, so that a long one leaves few files."""
SHARE_AT_RISK = 0.02


class RowWriter:
    def __init__(self, folder: RunFolder | None, stored: list[StoredPiece]) -> None:
        self.folder, self.pieces = folder, stored
        self.coefficients_per_fit: dict[str, float] = {}
        """By scenario key, as last seen."""
        self._lines = bytearray()
        self._opened = self._last_stored = monotonic()

    def add(self, lines: bytes) -> None:
        self._lines += lines

    @property
    def is_due(self) -> bool:
        now = monotonic()
        gap = min(max((now - self._opened) * SHARE_AT_RISK, SOONEST), LATEST)
        return bool(self._lines) and (len(self._lines) > LARGEST_BUFFER or now - self._last_stored > gap)

    def store(self) -> None:
        if not self._lines:
            return
        rows = pieces.parse(bytes(self._lines))
        content = pieces.serialise(rows)
        self.pieces.append(content if self.folder is None else self.folder.add_piece(content))
        self._lines.clear()
        self._last_stored = monotonic()
        fits = rows.filter(pl.col("method") != TRUTH_KEY)
        sizes = fits.group_by("scenario").agg(pl.col("values").list.len().fill_null(0).mean())
        self.coefficients_per_fit.update(sizes.iter_rows())

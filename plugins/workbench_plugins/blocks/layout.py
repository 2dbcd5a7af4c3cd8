"""Which columns form which block. The folds of a data set nearly always share this."""

from functools import cached_property, lru_cache

import numpy as np

import workbench as wb


class Layout:
    """The blocks of the usable columns. Those of penalty weight 0 together are one block, the first."""

    def __init__(self, labels: wb.IntArray, weights: wb.FloatArray) -> None:
        usable = (weights < np.inf).nonzero()[0]
        keys = np.where(weights == 0, -1, labels)[usable]
        order = keys.argsort(kind="stable")
        bounded = np.concatenate([[-2], keys[order], [-3]])
        self.columns: wb.IntArray = usable[order]
        """Block by block."""
        self.starts: wb.IntArray = (bounded[1:] != bounded[:-1]).nonzero()[0]
        self.sizes = self.starts[1:] - self.starts[:-1]
        self.offsets = np.concatenate([[0], np.square(self.sizes).cumsum()])
        """Where each block's square matrix starts, when they lie one after another."""
        self.leaders = self.columns[self.starts[:-1]]
        """Each block's first column."""
        self.penalty_weights = weights[self.leaders]
        self.block_of = np.full(len(labels), -1)
        self.block_of[self.columns] = np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def pairs(self) -> tuple[wb.IntArray, wb.IntArray]:
        """For each entry of those matrices, its two columns."""
        owners = np.arange(len(self.sizes)).repeat(np.square(self.sizes))
        within = np.divmod(np.arange(len(owners)) - self.offsets[owners], self.sizes[owners])
        a, b = self.columns[self.starts[owners] + within]
        return a, b

    def members(self, blocks: wb.IntArray) -> wb.IntArray:
        """The columns of these blocks, block by block."""
        sizes = self.sizes[blocks]
        shifts = (self.starts[blocks + 1] - sizes.cumsum()).repeat(sizes)
        return np.asarray(self.columns[np.arange(len(shifts)) + shifts])

    def by_column(self, values: wb.FloatArray, unused: float) -> wb.FloatArray:
        """From a value for each block, one for each column."""
        return np.concatenate([values, [unused]]).take(self.block_of)


def shared_layout(labels: wb.IntArray, weights: wb.FloatArray) -> Layout:
    return _remembered(np.asarray(labels, dtype=np.intp).tobytes(), weights.tobytes())


@lru_cache(maxsize=2)
def _remembered(labels: bytes, weights: bytes) -> Layout:
    return Layout(np.frombuffer(labels, dtype=np.intp), np.frombuffer(weights))

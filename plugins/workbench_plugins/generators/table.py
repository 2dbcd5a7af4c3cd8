from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

import workbench as wb


@dataclass(frozen=True)
class FromFile(wb.TableOptions, wb.Generator):
    """A generator that starts from a user's table, read once."""

    files = frozenset({"path", "test", "join"})
    stream_parameters = frozenset({"path"})
    path: wb.Source

    @cached_property
    def table(self) -> wb.Table:
        return wb.read_table(self.path, **self.file_options())

    def load(self) -> Self:
        _ = self.table
        return self

    def fingerprint(self) -> str:
        return self.table.fingerprint()

    def __getstate__(self) -> dict[str, Any]:
        # Once they are read, a frame's raw cells would only multiply what is sent to a worker.
        state = dict(vars(self))
        for name in self.files if "table" in state else ():
            if hasattr(state[name], "cells"):
                state[name] = replace(state[name], cells=None)
        return state


@dataclass(frozen=True)
class TableSplits(FromFile):
    """Your own CSV, Excel or Parquet file, split again and again into training and test rows.

    Each replicate holds out one of ``folds`` parts. With ``time`` it holds out a block of later rows, and
    with ``test`` it is scored on that file. The other parameters are the file options of ``workbench fit``.
    """

    name = "table"
    default_order = 10
    stream_parameters = frozenset({"folds"})
    _: KW_ONLY
    folds: Annotated[int, wb.Range(ge=2)] = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is None:
            raise wb.UsageError("say which column to predict: --target COLUMN, or target= in a spec")
        if self.folds != TableSplits.folds and (self.time is not None or self.test is not None):
            raise wb.UsageError("folds= is for random splits, and time= or test= fixes the splits instead")

    @cached_property
    def splits(self) -> wb.OuterSplits:
        return wb.OuterSplits(self.table.data, self.table.test, self.folds)

    def replications(self, asked: int | None) -> int:
        return self.splits.replications(asked)

    def replicate(self, streams: wb.Streams) -> wb.Replicate:
        return self.splits.replicate(streams)

    def whole(self, streams: wb.Streams) -> wb.Data:
        return self.table.data.subset(np.arange(self.table.data.n), seed=streams.fold_seed())

    def describe(self, first: wb.Replicate) -> wb.Description:
        return wb.Description(
            {**self.table.facts, "Splits": self.splits.describe()},
            (*self.table.notices, *self.splits.notices()),
            self.splits.overlap,
            self.table.coefficient_note,
            columns=self.table.columns,
            references=self.table.references,
            smooth=self.table.smooth,
        )

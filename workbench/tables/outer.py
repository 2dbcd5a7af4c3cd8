"""The train and test splits on which methods are compared, and how much those splits overlap.

A mean over ``r`` splits whose scores have variance ``s^2`` is given the variance ``(1/r + overlap) s^2``
(Nadeau and Bengio 2003). Each scheme below states the overlap that makes this right for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.arrays import IntArray
from workbench.contracts.data import Data
from workbench.contracts.generator import Replicate, Streams
from workbench.errors import NotApplicable, UsageError
from workbench.observations import splits

REPETITIONS = 5
TIME_BLOCKS = 10
TEST_HALVES = 20
FEWEST_UNITS = 5
FEW_UNITS = 20
SMALL_SAMPLE = 20
"""Widens the overlap for few rows or groups, where mean errors are skewed and fits unstable: with 30, the
unwidened intervals cover only about 88% of the time. The value was chosen by simulation, not derived."""


def draw_folds(
    data: Data, count: int, rng: np.random.Generator, groups: IntArray | None = None
) -> list[splits.Split]:
    """Random folds that keep groups whole and classes in proportion."""
    return splits.at_random(data.rows, count, rng, data.groups if groups is None else groups)


def _units(data: Data) -> int:
    return data.n if data.groups is None else len(np.unique(data.groups))


@dataclass(frozen=True, eq=False)
class OuterSplits:
    """The splits of a table into training and test rows, for a generator that compares methods on it.

    By default they are repeated cross-validation. If the rows have times, each split predicts a block of
    later rows. With ``test``, each trains on all of ``data`` and scores a random half of ``test``.

    Args:
        data: the table's rows.
        test: separate rows to score on.
        folds: the number of folds of the cross-validation.

    Example:
        >>> splits = wb.OuterSplits(wb.Data(X, y), folds=5)
    """

    data: Data
    test: Data | None = None
    folds: int = 5

    def __post_init__(self) -> None:
        if self.folds < 2:
            raise UsageError(f"folds must be at least 2, not {self.folds}")
        for data, which in ((self.data, "training"), (self.test, "test")):
            least = FEWEST_UNITS if data is self.data else 2
            if data is not None and _units(data) < least:
                unit = "rows" if data.groups is None else "groups"
                raise UsageError(f"a comparison needs at least {least} {which} {unit}, not {_units(data)}")

    @cached_property
    def _blocks(self) -> list[splits.Split] | None:
        if self.test is not None or self.data.time is None:
            return None
        try:
            # The latest first: they matter most if only some are asked for.
            return splits.forward_folds(self.data.time, TIME_BLOCKS, self.data.groups)[::-1]
        except NotApplicable as error:
            raise UsageError(str(error)) from None

    @cached_property
    def _count(self) -> int:
        return min(self.folds, _units(self.data))

    def replications(self, asked: int | None) -> int:
        """How many splits to run. Splits by time are limited to the number of blocks.

        Args:
            asked: the study's ``reps``, or None for the default.

        Example:
            >>> splits.replications(None)
            25
        """
        if self._blocks is not None:
            # Repeating a block would add no information.
            return min(asked or TIME_BLOCKS, len(self._blocks))
        return asked or (REPETITIONS * self._count if self.test is None else TEST_HALVES)

    @property
    def overlap(self) -> float:
        """The term that widens standard errors because the splits share rows, for ``wb.Description``."""
        if self._blocks is not None:
            trained, tested = (sum(map(len, side)) for side in zip(*self._blocks, strict=True))
            # Blocks share no test rows, so the 1/r term dominates; the small-sample factor widens it too.
            return tested / trained + (tested / trained + 1 / len(self._blocks)) * SMALL_SAMPLE / tested
        # With test rows it is 1: a random half's mean varies about the full mean as that does about
        # its expectation.
        usual = 1 / (self._count - 1) if self.test is None else 1.0
        return usual * (1 + SMALL_SAMPLE / _units(self.test or self.data))

    def replicate(self, streams: Streams) -> Replicate:
        """One split. Its rows are not yet imputed or scaled, so nothing leaks from the test rows.

        Args:
            streams: the replicate's random streams. Their ``rep`` is the number of the split.

        Example:
            >>> splits.replicate(wb.Streams(entropy=1, rep=0)).test.n == len(y) // 5
            True
        """
        seed = streams.fold_seed()
        if (test := self.test) is not None:
            half = _split_for_rep(test, 2, streams, self._time_blocks(test)).test
            return Replicate(
                self.data.subset(np.arange(self.data.n), seed=seed), draw_test=lambda: test.subset(half)
            )
        if self._blocks is not None:
            split = self._blocks[streams.rep % len(self._blocks)]
        else:
            split = _split_for_rep(self.data, self._count, streams)
        return Replicate(
            self.data.subset(split.train, seed=seed), draw_test=lambda: self.data.subset(split.test)
        )

    @staticmethod
    def _time_blocks(test: Data) -> IntArray | None:
        """Blocks of consecutive times, kept in one half because their errors are correlated."""
        if test.time is None or test.groups is not None:
            return None
        instants, instant_of = np.unique(test.time, return_inverse=True)
        return instant_of * TEST_HALVES // len(instants) if len(instants) > 1 else None

    def describe(self) -> str:
        """How the rows are split, as a sentence for a report.

        Example:
            >>> splits.describe()
            '5-fold cross-validation, with new folds after every 5 splits.'
        """
        manner = ", keeping groups whole" if self.data.groups is not None else ""
        if self.test is not None:
            return (
                "Every fit trains on all the training rows and is scored on a random half of the test "
                f"rows{manner}. "
                "The error bars reflect sampling of the test rows, not of the training rows."
            )
        if self._blocks is not None:
            unseen = " Only groups new to a block are scored." if self.data.groups is not None else ""
            return (
                f"The later half of the times is cut into {len(self._blocks)} blocks, "
                f"and each is predicted from the rows before it.{unseen}"
            )
        if self.data.family.stratify:
            manner += ", stratified by class"
        elif self.data.status is not None:
            manner += ", stratified by status"
        # No count of repetitions: a run may be extended, or stopped part-way through one.
        return (
            f"{self._count}-fold cross-validation{manner}, with new folds after every {self._count} splits."
        )

    def notices(self) -> list[str]:
        """A caution if there are too few rows or groups for reliable error bars.

        Example:
            >>> splits.notices()
            []
        """
        scored = self.test or self.data
        if self._blocks is None and _units(scored) < FEW_UNITS:
            unit = "rows" if scored.groups is None else "groups"
            return [
                f"The held-out error rests on only {_units(scored)} {unit}, so its error bars are rough, "
                "and tend to be too short."
            ]
        return []


def _split_for_rep(data: Data, count: int, streams: Streams, groups: IntArray | None = None) -> splits.Split:
    repetition, part = divmod(streams.rep, count)
    return draw_folds(data, count, Streams(streams.entropy, repetition).rng("split"), groups)[part]

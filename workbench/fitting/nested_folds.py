"""Cross-validation inside each fold of another, in which the other folds are the inner ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, tee

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.data import Data
from workbench.contracts.family import scoring_by
from workbench.contracts.path import Path
from workbench.observations import deviance, splits
from workbench.observations.stacked_paths import MOST_CELLS, StackedPaths

FEWEST_TOGETHER = 5
"""A solver checks the columns of several wide sets in one pass. Tall ones are held one at a time."""


class NestedFolds:
    """The fit that leaves out two folds is an inner fit of both, so K folds need only K (K - 1) / 2.

    Args:
        whole: all the rows.
        held_out: folds x rows. Each row is held out by one fold.

    Example:
        >>> wb.NestedFolds.of([fold.train for fold in data.folds(3)]).sizes
        array([20., 20., 20.])
    """

    def __init__(self, whole: Data, held_out: BoolArray) -> None:
        self.whole, self._held_out = whole, held_out
        self._tests = [whole.rows.subset(mask.nonzero()[0], 0) for mask in held_out]
        self.sizes: FloatArray = np.array([test.total_weight for test in self._tests], float)
        """The total weight of each fold's test rows."""

    @staticmethod
    def of(datasets: Sequence[Data]) -> NestedFolds | None:
        """None unless these are all the training sets of one cross-validation that holds out each row once.

        Args:
            datasets: as ``Method.paths`` is given them.

        Example:
            >>> wb.NestedFolds.of([data.subset(range(30)), data.subset(range(30, 60))]) is None
            True
        """
        first = datasets[0]
        whole = None if first.rows.whole is None else first.rows.whole()
        if whole is None or [data.rows for data in datasets] != [each() for each in first.rows.siblings]:
            return None
        if len(datasets) < 3 or any(data.penalty_weights is not first.penalty_weights for data in datasets):
            return None
        held_out = np.ones((len(datasets), len(whole.y)), dtype=bool)
        for mask, data in zip(held_out, datasets, strict=True):
            mask[data.rows.index] = False
        return NestedFolds(first._replace(rows=whole), held_out) if (held_out.sum(0) == 1).all() else None

    def deviances(self, paths: Callable[[list[Data]], Iterator[Path]]) -> tuple[FloatArray, BoolArray]:
        """For each outer fold, ``Data.fold_deviances`` of its inner folds: the others, in their order.

        Args:
            paths: gives a path for each of some training sets, all with the same candidates.

        Example:
            >>> nested = wb.NestedFolds.of([fold.train for fold in data.folds(3)])
            >>> means = lambda sets: (wb.Path(np.zeros(each.p), each.y.mean()) for each in sets)
            >>> nested.deviances(means)[0].shape
            (3, 2, 1)
        """
        count, n, p = len(self._tests), self.whole.n, self.whole.p
        pairs = np.array(list(combinations(range(count), 2)))
        step = max(MOST_CELLS // (max(n, 100) * max(p, 1)), FEWEST_TOGETHER if p > n else 1)
        found = [self._scored(paths, pairs[start : start + step]) for start in range(0, len(pairs), step)]
        totals, converged = (np.concatenate(parts) for parts in zip(*found, strict=True))
        # Outer fold, then inner fold.
        order = np.lexsort((pairs.ravel(), pairs[:, ::-1].ravel())).reshape(count, count - 1)
        return totals.reshape(pairs.size, -1)[order], converged[order // 2]

    def _scored(
        self, paths: Callable[[list[Data]], Iterator[Path]], pairs: IntArray
    ) -> tuple[FloatArray, BoolArray]:
        """Pairs x 2 x candidates, the deviance of each of the two folds; and pairs x candidates."""
        rows, trainings = self.whole.rows, []
        for one, other in pairs.tolist():
            kept = ~(self._held_out[one] | self._held_out[other])
            trainings.append(rows.subset(kept.nonzero()[0], rows.seed))
            trainings[-1].left_out = self._tests[one], self._tests[other]
        splits.make_siblings(trainings)
        fitted = paths([self.whole._replace(rows=training) for training in trainings])
        totals = []
        for copy, folds in zip(_twice(fitted), pairs.T.tolist(), strict=True):
            tests = [np.asarray(self._tests[fold].index) for fold in folds]
            total, converged = deviance.of_folds(scoring_by(self.whole.family), copy, rows, trainings, tests)
            totals.append(total)
        return np.stack(totals, axis=1), converged


def _twice(paths: Iterator[Path]) -> Sequence[Iterator[Path]]:
    if isinstance(paths, StackedPaths):
        return [replace(paths, paths=copy) for copy in tee(paths.paths)]
    return tee(paths)

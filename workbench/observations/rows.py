"""The observations behind a ``Data``, and the work on them that all methods share."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import BoolArray, FloatArray, IntArray, ones, read_only
from workbench.observations import filling, shared_work
from workbench.sparse import as_held, dense, is_sparse

T = TypeVar("T")
Bind = Callable[..., T]
"""``Loss.bind``: from y, weights that sum to 1 and what is ``BESIDE_Y``, to the loss on those rows."""
BESIDE_Y = ("status", "offset", "entry", "strata")
PER_ROW = ("y", "weights", "groups", "time", "fold_numbers", "copy_of", *BESIDE_Y)
"""The fields of ``Rows`` that have a value for each row, or are None."""
MOST_SEARCHED_IN_FOLD = 250_000
"""Pairs of columns. With more, a fold regresses on the predictors that were found for all the rows."""


class Wider(NamedTuple):
    """For some columns of incomplete data: all the columns, which still help to fill them."""

    source: FloatArray
    columns: IntArray

    def is_like(self, other: Wider | None) -> bool:
        if other is None or other.source.shape[1] != self.source.shape[1]:
            return False
        return np.array_equal(self.columns, other.columns)


class Derived(NamedTuple):
    """For columns that are computed from others, as a formula's are.

    Filled one by one, x, its square and its products would contradict one another. So x alone is.
    """

    inputs: Rows
    """The same rows, with the columns that X is computed from."""
    compute: Callable[[FloatArray], FloatArray]
    columns: IntArray
    """Those of the result that X has."""

    def filled(self, other: Derived, index: IntArray | None) -> FloatArray:
        X = self._of(self.inputs.filled(other.inputs, index))
        if (undefined := ~np.isfinite(X)).any():
            # A filled cell can make log(a - b) undefined, though no known one does.
            means = np.ma.masked_invalid(self._of(self.inputs.filled())).mean(axis=0).filled(0)
            X = np.where(undefined, means, X)
        return read_only(X)

    def _of(self, cells: FloatArray) -> FloatArray:
        return self.compute(cells).take(self.columns, axis=1)

    def subset(self, rows: IntArray) -> Derived:
        return self._replace(inputs=self.inputs.subset(rows, 0))

    def copied(self, columns: IntArray | None) -> Derived:
        return Derived(
            self.inputs.copied(), self.compute, self.columns if columns is None else self.columns[columns]
        )


@dataclass(eq=False)
class Rows:
    """Some rows of ``source``. Subsets refer to the same matrix, and copy from it only when asked."""

    source: Any
    """A ``Matrix``. One with a missing cell is never sparse."""
    index: IntArray | None
    y: FloatArray
    stratify: bool
    """Whether splits keep the share of each value of y."""
    weights: FloatArray | None
    groups: NDArray[Any] | None
    time: NDArray[Any] | None
    fold_numbers: NDArray[Any] | None
    seed: int
    incomplete: bool
    status: FloatArray | None = None
    offset: FloatArray | None = None
    entry: FloatArray | None = None
    strata: NDArray[Any] | None = None
    copy_of: IntArray | None = None
    """Where rows were ``repeated``: a number that the copies of one row share."""
    merged_from: int | None = None
    """Where copies were ``merged``: how many of positive weight there were."""
    # Weak, because the whole keeps its folds: a cycle would hold X until the collector next ran.
    whole: weakref.ref[Rows] | None = None
    siblings: Sequence[weakref.ref[Rows]] = ()
    """For the training rows of a fold: those of all the folds that were drawn with it, and itself."""
    cache: shared_work.Cache = field(default_factory=dict)
    fills_by_mean: bool = False
    wider: Wider | None = None
    derived: Derived | None = None
    left_out: Sequence[Rows] = ()
    """The rest of the whole, in parts that other subsets leave out too. Each part is summed once for all."""

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "whole": None, "siblings": (), "cache": {}}

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        return shared_work.shared(self.cache, key, build)

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def classes(self) -> FloatArray | None:
        """The values whose shares a split keeps."""
        return self.y if self.stratify else self.status

    def loss(self, bind: Bind[T]) -> T:
        """A loss, bound to these rows once."""
        return self.shared(("loss", bind), partial(self.bound, bind))

    def bound(self, bind: Bind[T]) -> T:
        shares = (ones(len(self.y)) if self.weights is None else self.weights) / (self.total_weight or 1)
        given = self.beside_y
        return bind(self.y, shares, given.pop("status", None), given.pop("offset", None), **given)

    @property
    def beside_y(self) -> dict[str, Any]:
        return {name: values for name in BESIDE_Y if (values := getattr(self, name)) is not None}

    def held(self) -> Any:
        """These rows as given: with NaN for a missing cell, and sparse if the source is."""
        return _rows_of(self.source, self.index)

    def cells(self) -> FloatArray:
        """The same as an array."""
        return dense(self.held())

    def filled(self, other: Rows | None = None, index: IntArray | None = None) -> Any:
        """The ``Matrix`` of other rows, or of some ``index`` of their source, filled from these alone."""
        other = other or self
        index = other.index if index is None else index
        if not other.incomplete:
            return _rows_of(other.source, index)
        if self.derived and other.derived:
            return self.derived.filled(other.derived, index)
        if not (self.wider and self.wider.is_like(other.wider)):
            return self.fill(other.source if index is None else other.source[index])
        assert other.wider is not None
        return self._filled_wide(other.wider.source if index is None else other.wider.source[index])

    def fill(self, cells: FloatArray) -> FloatArray:
        """Any cells with these columns, filled from these rows."""
        if self.wider is None:
            return self._filled_wide(cells)
        return self._filled_wide(_widened(cells, self.wider.columns, self.wider.source.shape[1]))

    def _filled_wide(self, cells: FloatArray) -> FloatArray:
        own = slice(None) if self.wider is None else self.wider.columns
        # With the gaps of the whole source, one set of regressions serves these rows and those held out.
        gaps = self._gaps() | np.isnan(cells.sum(axis=0)[own])
        filled = self.regressions(np.arange(cells.shape[1])[own][gaps]).fill(cells)
        return read_only(np.ascontiguousarray(filled[:, own]))

    def _gaps(self) -> BoolArray:
        """Which columns of the source have a missing cell."""
        whole = (self.whole and self.whole()) or self
        return np.asarray(whole.shared("gaps", lambda: np.isnan(self.source.sum(axis=0))))

    def regressions(self, columns: IntArray) -> filling.Regressions:
        """Those that fill some columns, of any ``wider`` matrix."""

        def learn() -> filling.Regressions:
            cells, weights, known = self._known()
            members = columns[:, None]
            if not self.fills_by_mean:
                members = np.hstack([members, self._predictors(columns)])
            return filling.regressions(cells, weights, known, members)

        return self.shared(("regressions", columns.tobytes()), learn)

    def _predictors(self, columns: IntArray) -> IntArray:
        width = (self.wider or self).source.shape[1]
        if len(columns) * width > MOST_SEARCHED_IN_FOLD and self.whole and (whole := self.whole()):
            return whole.regressions(columns).members[:, 1:]
        return filling.best_predictors(*self._known(), columns)

    def _known(self) -> tuple[FloatArray, FloatArray, filling.Margins]:
        source = (self.wider or self).source
        cells = source if self.index is None else read_only(source[self.index])
        weights = ones(len(cells)) if self.weights is None else self.weights
        return cells, weights, self.shared("margins", lambda: filling.margins(cells, weights))

    def fill_values(self) -> FloatArray:
        """The weighted mean of each column's known cells, or 0 where it has none."""
        mean = self._known()[2].mean
        return mean if self.wider is None else mean[self.wider.columns]

    def subset(self, rows: IntArray, seed: int) -> Rows:
        own, part = self.__dict__, object.__new__(Rows)
        part.__dict__ = own | {name: _taken(own[name], rows) for name in PER_ROW if own[name] is not None}
        part.index = rows if self.index is None else self.index[rows]
        part.whole = weakref.ref(self) if self.index is None else self.whole
        part.seed, part.siblings, part.cache, part.left_out = seed, (), {}, ()
        part.derived = self.derived and self.derived.subset(rows)
        return part

    def repeated(self, rows: IntArray, y: FloatArray, copies: IntArray) -> Rows:
        """So many copies of each of these rows, with these outcomes."""
        copy_of = read_only(np.arange(len(rows)).repeat(copies))
        return replace(self.subset(rows[copy_of], self.seed).copied(), y=_taken(y, copy_of), copy_of=copy_of)

    def merged(self) -> Rows:
        """The copies of each row as one, with all their weight. A sum over the rows is the same for both."""
        # Weights would change what fills the missing cells.
        if self.copy_of is None or self.incomplete:
            return self
        return self.shared("merged", partial(self._merged, self.copy_of))

    def _merged(self, copy_of: IntArray) -> Rows:
        totals = np.bincount(copy_of, self.weights).astype(float)
        any_copy = np.full(len(totals), -1)
        any_copy[copy_of] = np.arange(len(copy_of))
        rows, weights = self.subset(any_copy[any_copy >= 0], self.seed).copied(), totals[any_copy >= 0]
        count = len(copy_of) if self.weights is None else int(np.count_nonzero(self.weights))
        return replace(rows, weights=read_only(weights), copy_of=None, merged_from=count)

    def copied(self, columns: IntArray | None = None) -> Rows:
        """These rows, or some of their columns, with a source of their own and nothing computed."""
        index = slice(None) if self.index is None else self.index
        wider = self.wider and Wider(read_only(self.wider.source[index]), self.wider.columns)
        if columns is None:
            source = self.held()
        elif is_sparse(self.source):
            source = self.held()[:, columns]
        else:
            source = self.source[np.ix_(np.arange(len(self.source))[index], columns)]
            if self.incomplete and not self.fills_by_mean:
                wider = Wider(wider.source, wider.columns[columns]) if wider else Wider(self.cells(), columns)
        source = as_held(source)
        helpers: dict[str, Any] = {"wider": wider, "derived": self.derived and self.derived.copied(columns)}
        return replace(self, source=source, index=None, whole=None, siblings=(), cache={}, **helpers)


@dataclass(frozen=True)
class Filler:
    """``Rows.fill`` as a fit holds it. A pickled one has the regressions, and none of the rows."""

    rows: Rows

    def __call__(self, cells: FloatArray) -> FloatArray:
        return self.rows.fill(cells)

    def __reduce__(self) -> tuple[Any, ...]:
        source, columns = self.rows.wider or (self.rows.source, np.arange(self.rows.source.shape[1]))
        return partial, (_filled_by, self.rows.regressions(columns), columns, source.shape[1])


def _filled_by(regressions: filling.Regressions, columns: IntArray, p: int, cells: FloatArray) -> FloatArray:
    return regressions.fill(_widened(cells, columns, p))[:, columns]


def _widened(cells: FloatArray, columns: IntArray, p: int) -> FloatArray:
    wide = np.full((len(cells), p), np.nan)
    wide[:, columns] = cells
    return wide


def _rows_of(source: Any, index: IntArray | None) -> Any:
    if index is None:
        return source
    return source[index] if is_sparse(source) else read_only(source[index])


def _taken(values: NDArray[Any], rows: IntArray) -> NDArray[Any]:
    taken = values[rows]
    taken.setflags(write=False)
    return taken

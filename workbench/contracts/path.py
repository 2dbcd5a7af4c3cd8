"""A method's candidate fits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    is_falling,
    is_finite,
    linear_predictor,
    stacked_over,
)
from workbench.contracts.predictor import NO_COEFFICIENTS, LinearPredictor, OnColumns, Predictor, checked_eta
from workbench.contracts.selection import Selection
from workbench.errors import ContractError, NotApplicable
from workbench.sparse import Matrix, take_columns

Grid = Mapping[str, NDArray[Any]]
"""One array per parameter, one entry per candidate. The first parameter is the one that orders them."""

Measure = FloatArray | Callable[[], FloatArray]


class Path:
    """Candidate fits from simplest to richest, in the units of X and y.

    They have either ``coefs`` and ``intercepts``, or ``predictors`` and ``p``. To ask the second kind for
    coefficients raises ``wb.NotApplicable``.

    Args:
        coefs: a row of coefficients for each candidate.
        intercepts: one for each candidate.
        params: what names the candidates, such as ``{"lam": lambdas}``. A tuner hands it back as the grid.
        predictors: a ``wb.Predictor`` for each candidate. One with no support in its selection, and no
            ``columns``, uses every column and does not count as selecting.
        columns: to spare memory, the only columns that ``coefs`` covers. The others are 0.
        p: with ``columns`` or ``predictors``, the number of all columns.
        converged: whether each candidate converged; by default all did.
        measures: a number per candidate, or a function that computes them if anyone asks: "df" (degrees of
            freedom, intercept included), "effective_df" (Fan and Li's), "objective", "blocks" (how many it
            selects, if it selects them whole), and "shortfall" (the factor by which lambda could usefully
            fall further).
        notices: what a user should be told of the data or the fits.
        selections: for each candidate, a ``wb.Selection`` with its support, scores, p-values or intervals,
            or None. A single one serves for all.
        has_default_grid: whether nobody asked for these lambdas, so that a tuner need not score them all.

    Example:
        >>> wb.Path([[0.0, 0.0], [1.5, 0.0]], [2.0, 1.0], {"lam": np.array([1.0, 0.1])}).sizes
        array([0, 1])
    """

    predictors: list[Predictor] | None = None

    def __init__(
        self,
        coefs: ArrayLike | None = None,
        intercepts: ArrayLike | None = None,
        params: Grid | None = None,
        *,
        predictors: Sequence[Predictor] | None = None,
        columns: IntArray | None = None,
        p: int | None = None,
        converged: BoolArray | None = None,
        measures: Mapping[str, Measure] | None = None,
        notices: Sequence[str] = (),
        selections: Selection | Sequence[Selection | None] | None = None,
        has_default_grid: bool = False,
    ) -> None:
        self.predictors = None if predictors is None else list(predictors)
        if self.predictors is None and coefs is not None:
            self.values = np.array(coefs, dtype=np.float64, ndmin=2, copy=None)
            self.intercepts = np.array(intercepts, dtype=np.float64, ndmin=1, copy=None)
            count, width = len(self.values), self.values.shape[1]
        elif self.predictors is not None and p is not None and coefs is None and intercepts is None:
            count, width = len(self.predictors), p
        else:
            raise ContractError("a wb.Path takes either coefs and intercepts, or predictors and p")
        self.params: Grid = {name: np.asarray(params[name]) for name in params} if params else {}
        self.columns: IntArray = np.arange(width) if columns is None else columns
        self.p: int = width if p is None else p
        self.converged: BoolArray = np.ones(count, dtype=bool) if converged is None else converged
        self.measures = dict(measures) if measures else {}
        self.notices = tuple(notices)
        self.has_default_grid = has_default_grid
        self.selections: Sequence[Selection | None] | None = (
            [selections] * count if isinstance(selections, Selection) else selections
        )

    def __len__(self) -> int:
        return len(self.values if self.predictors is None else self.predictors)

    @property
    def is_linear(self) -> bool:
        """Whether its candidates have coefficients."""
        return self.predictors is None

    # The constructor sets these two on a linear path, which hides the refusals.
    @cached_property
    def values(self) -> FloatArray:
        """Candidates x ``columns``."""
        raise NotApplicable(NO_COEFFICIENTS)

    @cached_property
    def intercepts(self) -> FloatArray:
        raise NotApplicable(NO_COEFFICIENTS)

    @cached_property
    def coefs(self) -> FloatArray:
        """Candidates x p."""
        dense = np.zeros((len(self), self.p))
        dense[:, self.columns] = self.values
        return dense

    @property
    def lambdas(self) -> FloatArray | None:
        return self.params.get("lam")

    @property
    def sizes(self) -> IntArray:
        """How many variables each candidate selects."""
        if self.selections is None and self.is_linear:
            return np.asarray(np.count_nonzero(self.values, axis=1))
        return np.asarray(self.supports.sum(axis=1))

    @property
    def supports(self) -> BoolArray:
        """Candidates x p: what each selects. That is its non-zero coefficients, unless it says otherwise."""
        selected = np.zeros((len(self), self.p), dtype=bool)
        selected[:, self.columns] = self.values != 0 if self.is_linear else True
        for row, selection in zip(selected, self.selections or (), strict=False):
            if selection is not None and selection.support is not None:
                row[:] = False
                row[selection.support] = True
        return selected

    @property
    def df(self) -> FloatArray:
        """Degrees of freedom: as the method states them, or else a linear model's size plus one."""
        stated = self.measure("df")
        if stated is None and not self.is_linear:
            raise NotApplicable("this needs degrees of freedom, and the fit is not linear and states none")
        return np.count_nonzero(self.values, axis=1) + 1.0 if stated is None else stated

    def measure(self, name: str) -> FloatArray | None:
        """A measure of each candidate, computed on first use. None if the method does not give it.

        Args:
            name: one of those that ``measures`` may hold.

        Example:
            >>> objectives = path.measure("objective")
        """
        value = self.measures.get(name)
        if callable(value):
            value = self.measures[name] = value()
        return value

    def coef(self, index: int) -> FloatArray:
        """One candidate's coefficients, over all columns.

        Args:
            index: the candidate's place on the path.

        Example:
            >>> path.coef(0).shape
            (8,)
        """
        dense = np.zeros(self.p)
        dense[self.columns] = self.values[index]
        return dense

    def linear_predictor(self, X: Matrix) -> FloatArray:
        """Every candidate's ``eta``: a row for each row of X, and a column for each candidate.

        Args:
            X: an array or a sparse matrix, with all p columns and no missing cell.

        Example:
            >>> training_errors = np.square(y[:, None] - path.linear_predictor(X)).mean(axis=0)
        """
        if self.predictors is not None:
            return np.array([checked_eta(predictor, X) for predictor in self.predictors]).T
        return linear_predictor(take_columns(X, self.columns), self.values, self.intercepts).T

    def branch(self, index: int) -> IntArray:
        """The candidates that differ from this one only in the first parameter, simplest first.

        Args:
            index: the candidate's place on the path.

        Example:
            >>> path.lambdas[path.branch(0)]
        """
        same = np.ones(len(self), dtype=bool)
        for column in list(self.params.values())[1:]:
            same &= column == column[index]
        # Even if one of its parameters is NaN.
        same[index] = True
        return same.nonzero()[0]

    def replace(self, **changes: Any) -> Path:
        """A copy with some of the constructor's arguments changed.

        Args:
            **changes: the new arguments, by name.

        Example:
            >>> path.replace(notices=["Two columns are equal."]).notices
            ('Two columns are equal.',)
        """
        kept = ("predictors", "params", "columns", "p", "converged", "measures", "notices", "selections")
        arguments: dict[str, Any] = {name: getattr(self, name) for name in kept}
        arguments["has_default_grid"] = self.has_default_grid
        if self.predictors is None:
            arguments["coefs"], arguments["intercepts"] = self.values, self.intercepts
        return Path(**(arguments | changes))

    def take(self, rows: IntArray) -> Path:
        """Some candidates, in the order given.

        Args:
            rows: their places on the path.

        Example:
            >>> small = path.take(np.flatnonzero(path.sizes <= 3))
        """
        fits: dict[str, Any] = (
            {"coefs": self.values[rows], "intercepts": self.intercepts[rows]}
            if self.predictors is None
            else {"predictors": [self.predictors[row] for row in np.arange(len(self))[rows]]}
        )
        return self.replace(
            **fits,
            params={name: column[rows] for name, column in self.params.items()},
            converged=self.converged[rows],
            measures={name: partial(_taken_measure, self, name, rows) for name in self.measures},
            selections=self.selections and [self.selections[row] for row in rows],
        )

    def widen(self, columns: IntArray, p: int) -> Path:
        """Undo ``Data.select(columns)``.

        Args:
            columns: the indices that were selected.
            p: the number of columns before that.

        Example:
            >>> columns = np.array([0, 4])
            >>> wb.path(X[:, columns], y).widen(columns, p=8).coef(0).shape
            (8,)
        """
        selections = map_selections(self, lambda selection: selection.widened(columns, p))
        predictors = self.predictors and [OnColumns(each, columns) for each in self.predictors]
        wide = self.replace(predictors=predictors, columns=columns[self.columns], p=p, selections=selections)
        if not self.is_linear:
            # A screen selects, even if it happens to keep every column.
            wide.selections = [with_support(wide, index) for index in range(len(wide))]
        return wide

    @staticmethod
    def join(paths: Sequence[Path]) -> Path:
        """One path after another. They must have the same parameters. It is linear if they all are.

        Args:
            paths: in the order in which their candidates are to come.

        Example:
            >>> len(wb.Path.join([path, path])) == 2 * len(path)
            True
        """
        columns = np.unique(np.concatenate([path.columns for path in paths]))
        measures = {"df"}.union(set.intersection(*(set(path.measures) for path in paths)))
        return Path(
            params={name: np.concatenate([path.params[name] for path in paths]) for name in paths[0].params},
            columns=columns,
            p=paths[0].p,
            converged=np.concatenate([path.converged for path in paths]),
            measures={name: partial(_joined_measure, paths, name) for name in measures},
            notices=list(dict.fromkeys(notice for path in paths for notice in path.notices)),
            has_default_grid=all(path.has_default_grid for path in paths),
            **(
                _joined_coefs(paths, columns)
                if all(path.is_linear for path in paths)
                else _joined_predictors(paths)
            ),
        )

    def fault(self, p: int, candidates: int | None = None) -> str | None:
        """What makes this unusable as a path over ``p`` columns, if anything.

        Args:
            p: the number of columns that it should cover.
            candidates: how many it should have, if that is known.

        Example:
            >>> path.fault(p=8) is None
            True
        """
        count = len(self)
        if fault := self._coefficient_fault(p) if self.predictors is None else self._predictor_fault(p):
            return fault
        if candidates is not None and count != candidates:
            return f"{count} candidates for a grid of {candidates}"
        if self.selections is not None and len(self.selections) != count:
            return f"{len(self.selections)} selections for {count} candidates"
        for name, column in self.params.items():
            if column.shape != (count,):
                return f"values of {name!r} of shape {column.shape} for {count} candidates"
        return None

    def _coefficient_fault(self, p: int) -> str | None:
        count = len(self.values)
        if self.values.ndim != 2 or self.p != p or self.values.shape[1] != len(self.columns) or not count:
            return f"coefficients of shape {self.values.shape} for {p} columns"
        if self.intercepts.shape != (count,):
            return f"intercepts of shape {self.intercepts.shape} for {count} candidates"
        if not (is_finite(self.values) and is_finite(self.intercepts)):
            return "NaN or infinite coefficients"
        return None

    def _predictor_fault(self, p: int) -> str | None:
        if not self.predictors or self.p != p:
            return f"{len(self)} predictors over {self.p} columns, for {p} columns"
        others = (each for each in self.predictors if not isinstance(each, Predictor))
        return next((f"a {type(each).__name__} in place of a wb.Predictor" for each in others), None)

    def __getstate__(self) -> dict[str, Any]:
        # Measures that nobody asked for would drag the data along.
        computed = {name: value for name, value in self.measures.items() if not callable(value)}
        with suppress(NotApplicable):
            computed["df"] = self.df
        return {**self.__dict__, "measures": computed}

    def __repr__(self) -> str:
        return f"Path({len(self)} candidates over {', '.join(self.params) or 'no parameter'}; p={self.p})"


def simplest_first(path: Path) -> Path:
    """Each branch in the order of its first parameter, from its sparser or more shrunken end."""
    first = next(iter(path.params.values()), None)
    if len(path) == 1 or (len(path.params) == 1 and path.lambdas is not None and is_falling(path.lambdas)):
        return path
    order, waiting = np.arange(len(path)), np.ones(len(path), dtype=bool)
    while waiting.any():
        places = branch = path.branch(int(waiting.argmax()))
        if first is not None and first.dtype.kind in "iuf":
            falls = first is path.lambdas or first[branch[0]] > first[branch[-1]]
            branch = branch[np.argsort((-1.0 if falls else 1.0) * first[branch], kind="stable")]
        start, end = (_richness(path, index) for index in branch[[0, -1]])
        order[places] = branch[::-1] if start > end else branch
        waiting[places] = False
    return path if (np.diff(order) == 1).all() else path.take(order)


def _richness(path: Path, index: int) -> tuple[int, float]:
    if not path.is_linear:
        return int(path.sizes[index]), 0.0
    return int(np.count_nonzero(path.values[index])), np.abs(path.values[index]).sum()


def selects(path: Path, index: int) -> bool:
    """False for a candidate, such as a forest, that uses every column without choosing among them."""
    selection = path.selections and path.selections[index]
    return path.is_linear or len(path.columns) < path.p or bool(selection and selection.support is not None)


def with_support(path: Path, index: int) -> Selection:
    """A candidate's selection, with its support spelt out, for use where it has no coefficients."""
    selection = (path.selections and path.selections[index]) or Selection()
    if selection.support is not None:
        return selection
    used = path.columns[path.values[index] != 0] if path.is_linear else path.columns
    return replace(selection, support=np.sort(used))


def _joined_coefs(paths: Sequence[Path], columns: IntArray) -> dict[str, Any]:
    selections = [each for path in paths for each in path.selections or [None] * len(path)]
    return {
        "coefs": stacked_over(columns, [(path.columns, path.values) for path in paths]),
        "intercepts": np.concatenate([path.intercepts for path in paths]),
        "selections": selections if any(path.selections for path in paths) else None,
    }


def _joined_predictors(paths: Sequence[Path]) -> dict[str, Any]:
    candidates = [(path, index) for path in paths for index in range(len(path))]
    return {
        "predictors": [
            path.predictors[index]
            if path.predictors
            else LinearPredictor(path.coef(index), float(path.intercepts[index]))
            for path, index in candidates
        ],
        "selections": [
            with_support(path, index) if selects(path, index) else path.selections and path.selections[index]
            for path, index in candidates
        ],
    }


def map_selections(path: Path, change: Callable[[Selection], Selection]) -> list[Selection | None] | None:
    if path.selections is None:
        return None
    # Candidates often share one, which must not be copied for each.
    changed = {each: each and change(each) for each in set(path.selections)}
    return [changed[each] for each in path.selections]


def _taken_measure(path: Path, name: str, rows: IntArray) -> FloatArray:
    return np.asarray(path.measure(name))[rows]


def _joined_measure(paths: Sequence[Path], name: str) -> FloatArray:
    parts = [path.df if name == "df" else path.measure(name) for path in paths]
    return np.concatenate([part for part in parts if part is not None])

"""A method's candidate fits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.loss import linear_predictor

Grid = Mapping[str, NDArray[Any]]
"""One array per parameter, one entry per candidate. The first parameter is the one that orders them."""

Measure = FloatArray | Callable[[], FloatArray]


class Path:
    """Candidate fits from simplest to richest, in the units of X and y.

    ``coefs`` has a row per candidate. To spare memory it may cover only ``columns``, out of ``p``.
    ``params`` names the candidates, such as ``{"lam": lambdas}``; a tuner hands it back as the grid.
    ``measures`` holds a number per candidate, or a function that computes them if anyone asks:
    "df" (degrees of freedom, intercept included), "effective_df" (Fan and Li's), "objective", and
    "shortfall" (the factor by which lambda could usefully fall further).
    """

    def __init__(
        self,
        coefs: ArrayLike,
        intercepts: ArrayLike,
        params: Grid | None = None,
        *,
        columns: IntArray | None = None,
        p: int | None = None,
        converged: BoolArray | None = None,
        measures: Mapping[str, Measure] | None = None,
        notices: Sequence[str] = (),
    ) -> None:
        self.values: FloatArray = np.array(coefs, dtype=np.float64, ndmin=2, copy=None)
        self.intercepts: FloatArray = np.array(intercepts, dtype=np.float64, ndmin=1, copy=None)
        self.params: Grid = {name: np.asarray(params[name]) for name in params} if params else {}
        self.columns: IntArray = np.arange(self.values.shape[1]) if columns is None else columns
        self.p: int = self.values.shape[1] if p is None else p
        self.converged: BoolArray = np.ones(len(self.values), dtype=bool) if converged is None else converged
        self.measures = dict(measures) if measures else {}
        self.notices = tuple(notices)

    def __len__(self) -> int:
        return len(self.values)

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
        sizes: IntArray = np.count_nonzero(self.values, axis=1)
        return sizes

    @property
    def df(self) -> FloatArray:
        """Degrees of freedom: as the method states them, or else the model's size plus one."""
        stated = self.measure("df")
        return self.sizes.astype(float) + 1 if stated is None else stated

    def measure(self, name: str) -> FloatArray | None:
        value = self.measures.get(name)
        if callable(value):
            value = self.measures[name] = value()
        return value

    def coef(self, index: int) -> FloatArray:
        dense = np.zeros(self.p)
        dense[self.columns] = self.values[index]
        return dense

    def linear_predictor(self, X: FloatArray) -> FloatArray:
        """Rows of X x candidates."""
        return linear_predictor(X.take(self.columns, axis=1), self.values, self.intercepts).T

    def branch(self, index: int) -> IntArray:
        """The candidates that differ from this one only in the first parameter, simplest first."""
        same = np.ones(len(self), dtype=bool)
        for column in list(self.params.values())[1:]:
            same &= column == column[index]
        return same.nonzero()[0]

    def replace(self, **changes: Any) -> Path:
        """A copy with some of the constructor's arguments changed."""
        kept = ("intercepts", "params", "columns", "p", "converged", "measures", "notices")
        arguments: dict[str, Any] = {"coefs": self.values, **{name: getattr(self, name) for name in kept}}
        return Path(**(arguments | changes))

    def take(self, rows: IntArray) -> Path:
        """Some candidates, in the order given."""
        return self.replace(
            coefs=self.values[rows],
            intercepts=self.intercepts[rows],
            params={name: column[rows] for name, column in self.params.items()},
            converged=self.converged[rows],
            measures={name: partial(_taken_measure, self, name, rows) for name in self.measures},
        )

    def widen(self, columns: IntArray, p: int) -> Path:
        """Undo ``Data.select(columns)``."""
        return self.replace(columns=columns[self.columns], p=p)

    @staticmethod
    def join(paths: Sequence[Path]) -> Path:
        """One path after another. They must have the same parameters."""
        columns = np.unique(np.concatenate([path.columns for path in paths]))
        values = np.zeros((sum(map(len, paths)), len(columns)))
        start = 0
        for path in paths:
            values[start : start + len(path), np.searchsorted(columns, path.columns)] = path.values
            start += len(path)
        measures = {"df"}.union(set.intersection(*(set(path.measures) for path in paths)))
        return Path(
            values,
            np.concatenate([path.intercepts for path in paths]),
            {name: np.concatenate([path.params[name] for path in paths]) for name in paths[0].params},
            columns=columns,
            p=paths[0].p,
            converged=np.concatenate([path.converged for path in paths]),
            measures={name: partial(_joined_measure, paths, name) for name in measures},
            notices=list(dict.fromkeys(notice for path in paths for notice in path.notices)),
        )

    def fault(self, p: int, candidates: int | None = None) -> str | None:
        """What makes this unusable as a path over ``p`` columns, if anything."""
        count = len(self.values)
        if self.values.ndim != 2 or self.p != p or self.values.shape[1] != len(self.columns) or not count:
            return f"coefficients of shape {self.values.shape} for {p} columns"
        if self.intercepts.shape != (count,):
            return f"intercepts of shape {self.intercepts.shape} for {count} candidates"
        if candidates is not None and count != candidates:
            return f"{count} candidates for a grid of {candidates}"
        for name, column in self.params.items():
            if column.shape != (count,):
                return f"values of {name!r} of shape {column.shape} for {count} candidates"
        if not (np.isfinite(self.values).all() and np.isfinite(self.intercepts).all()):
            return "NaN or infinite coefficients"
        return None

    def __getstate__(self) -> dict[str, Any]:
        # Measures that nobody asked for would drag the data along.
        computed = {name: value for name, value in self.measures.items() if not callable(value)}
        return {**self.__dict__, "measures": {**computed, "df": self.df}}

    def __repr__(self) -> str:
        return f"Path({len(self)} candidates over {', '.join(self.params) or 'no parameter'}; p={self.p})"


def _taken_measure(path: Path, name: str, rows: IntArray) -> FloatArray:
    return np.asarray(path.measure(name))[rows]


def _joined_measure(paths: Sequence[Path], name: str) -> FloatArray:
    parts = [path.df if name == "df" else path.measure(name) for path in paths]
    return np.concatenate([part for part in parts if part is not None])

"""Tuning over a list of values of a method's parameter, together with whatever its path varies."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.data import Data
from workbench.contracts.loss import Loss
from workbench.contracts.method import Method, Stretches
from workbench.contracts.path import Grid, Path
from workbench.errors import ContractError, UsageError

DIGITS = 9
"""Fits that agree to this many digits are equally simple: rounding must not order them."""


@dataclass(frozen=True)
class Crossed(Method):
    """The paths of one method at every combination of ``lists``, one after another.

    ``variants`` holds the method at each combination, the last list varying fastest. Where each makes a
    single fit, the lists are the path, and they are put in order from simplest to richest.
    """

    variants: tuple[Method, ...]
    lists: tuple[tuple[str, tuple[Any, ...]], ...]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.variants[0].name

    @property
    def role(self) -> Any:  # type: ignore[override]
        return self.variants[0].role

    @property
    def supports(self) -> frozenset[str]:  # type: ignore[override]
        return self.variants[0].supports

    @property
    def own_loss(self) -> Loss | None:
        return self.variants[0].own_loss

    @cached_property
    def own_constraints(self) -> frozenset[str]:
        return frozenset.intersection(*(variant.own_constraints for variant in self.variants))

    def refuses(self, data: Data) -> str | None:
        return next(filter(None, (variant.obstacle(data) for variant in self.variants)), None)

    def path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path:
        shares, order = self._divide(grid or {})
        paths = [
            self.variants[index].checked_path(data, own_rng, share or None)
            for (index, share), own_rng in zip(shares.items(), rng.spawn(len(shares)), strict=True)
        ]
        if not grid and all(len(path) == 1 for path in paths):
            indices = self._simplest_first(paths, data)
            return self._join(indices, [paths[index] for index in indices], None)
        return self._join(list(shares), paths, order)

    @property
    def resumes(self) -> bool:
        return all(variant.resumes for variant in self.variants)

    def stretches(self, datasets: Sequence[Data], rng: np.random.Generator) -> Stretches:
        return partial(self._paths, datasets, rng, {})

    def _paths(
        self, datasets: Sequence[Data], rng: np.random.Generator, begun: dict[int, Stretches], grid: Grid
    ) -> Iterator[Path]:
        shares, order = self._divide(grid)
        if not all(shares.values()):
            return map(self.checked_path, datasets, rng.spawn(len(datasets)), itertools.repeat(grid))
        for index in shares:
            if index not in begun:
                variant = self.variants[index]
                begun[index] = variant.stretches(list(map(variant.under_own_loss, datasets)), *rng.spawn(1))
        streams = [begun[index](share) for index, share in shares.items()]
        return (self._join(list(shares), paths, order) for paths in zip(*streams, strict=True))

    def _simplest_first(self, fits: Sequence[Path], data: Data) -> list[int]:
        """The variants in order. Only the fits can tell whether a larger value gives a simpler model."""
        shape = [len(values) for _, values in self.lists]
        joined = Path.join(fits)
        spent = joined.df if joined.is_linear else joined.sizes
        complexity = np.array([spent, _explained(joined, data)]).reshape(2, *shape)
        orders = []
        for axis, (_, values) in enumerate(self.lists):
            means = np.moveaxis(complexity, axis + 1, 1).reshape(2, len(values), -1).mean(axis=2)
            df, explained = means.round(DIGITS)
            order = np.lexsort((explained, df)).tolist()
            if all(isinstance(value, int | float) for value in values):
                # Numbers only rise or fall, as lambda does, even where a variable leaves on the way.
                order = sorted(order, reverse=order.index(0) > order.index(len(values) - 1))
            orders.append(order)
        return np.arange(len(fits)).reshape(shape)[np.ix_(*orders)].ravel().tolist()

    @cached_property
    def _columns(self) -> Grid:
        """Each crossed parameter's value in each variant."""
        nested = {
            name for part in self.variants[0].parts() if isinstance(part, Crossed) for name in part._columns
        }
        settings = zip(*itertools.product(*(values for _, values in self.lists)), strict=True)
        columns = {}
        for (name, _), values in zip(self.lists, settings, strict=True):
            while name in nested:
                name = f"{self.name}_{name}"
            # A column has one type, so a mixture such as [None, 10] is kept as text.
            uniform = all(isinstance(value, int | float) for value in values)
            columns[name] = np.array(values if uniform else [str(value) for value in values])
        return columns

    def _divide(self, grid: Grid) -> tuple[dict[int, Grid], IntArray | None]:
        """Each variant's share of a grid, and the order that puts their candidates back in the grid's.

        A grid that says nothing of a crossed parameter is repeated for each of its values.
        """
        stated = [name for name in self._columns if name in grid]
        rest = {name: np.asarray(column) for name, column in grid.items() if name not in stated}
        if not stated:
            return dict.fromkeys(range(len(self.variants)), rest), None
        matches = np.all([self._columns[name][:, None] == np.asarray(grid[name]) for name in stated], axis=0)
        if not matches.any(axis=0).all():
            raise UsageError(f"the grid has values of {' and '.join(stated)} that {self.name} does not list")
        shares: dict[int, Grid] = {
            index: {name: column[rows] for name, column in rest.items()}
            for index, rows in enumerate(matches)
            if rows.any()
        }
        whole = len(stated) == len(self._columns)
        return shares, np.argsort(matches.nonzero()[1]) if whole else None

    def _join(self, indices: list[int], paths: Sequence[Path], order: IntArray | None) -> Path:
        marked = []
        for index, path in zip(indices, paths, strict=True):
            if any(
                len(np.unique(path.params[name])) > 1 for name in self._columns.keys() & path.params.keys()
            ):
                raise ContractError(f"method {self.name!r} varies a parameter that is also given as a list")
            own = {name: np.full(len(path), column[index]) for name, column in self._columns.items()}
            marked.append(path.replace(params={**path.params, **own}))
        joined = Path.join(marked)
        if order is None or len(order) != len(joined) or np.all(np.diff(order) > 0):
            return joined
        return joined.take(order)


def _explained(path: Path, data: Data) -> FloatArray:
    """How much less training deviance each candidate has than the worst, as a share of that."""
    with np.errstate(over="ignore", invalid="ignore"):
        deviance = data.deviance(path)
        return np.asarray(1 - deviance / (deviance.max() or 1.0))

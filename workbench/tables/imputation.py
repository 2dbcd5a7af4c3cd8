"""The regressions by which a saved model fills the missing cells of new rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from workbench.arrays import BoolArray, FloatArray
from workbench.contracts.data import Data
from workbench.observations.filling import NONE, Regressions


@dataclass(frozen=True)
class Regression:
    """One row of ``Regressions``, with names for the column that it fills and then for its predictors."""

    columns: tuple[str, ...]
    centres: tuple[float, ...]
    inverse_scales: tuple[float, ...]
    precision: tuple[tuple[float, ...], ...]
    limits: tuple[float, float]

    def __post_init__(self) -> None:
        vectors = (self.centres, self.inverse_scales, *self.precision)
        if {len(self.precision), *map(len, vectors)} != {len(self.columns)} or not self.columns:
            raise ValueError("the parts of a regression differ in length")
        if not np.isfinite(np.concatenate([*vectors, self.limits])).all():
            raise ValueError("it holds a number that is not finite")


def learn(data: Data, used: BoolArray) -> tuple[Regression, ...]:
    """For the columns that a model uses.

    One that had gaps is filled as in training. The others are filled from the used columns alone, so that a
    model of a complete table holds nothing about the rest.
    """
    if data.rows.fills_by_mean or not used.any():
        return ()
    names, has_gaps = np.array(data.names, dtype=object), np.isnan(data.rows.source).any(axis=0)
    own = Data(data.rows.source[:, used], np.zeros(data.n), weights=data.weights, missing=True)
    found = _named(own.rows.regressions(np.flatnonzero(~has_gaps[used])), names[used].tolist())
    found += _named(data.rows.regressions(np.flatnonzero(has_gaps)), names.tolist())
    wanted = set(names[used])
    return tuple(each for each in found if each.columns[0] in wanted)


def _named(regressions: Regressions, names: Sequence[str]) -> list[Regression]:
    """Without those that give the mean."""
    found = []
    for members, centres, inverse_scales, precision, (low, high) in zip(*regressions, strict=True):
        if inverse_scales[0]:
            size = np.count_nonzero(members != NONE)
            # Rounded outwards, so that they disclose no row's value.
            step = 10.0 ** math.floor(math.log10(high - low) - 1)
            found.append(
                Regression(
                    tuple(names[j] for j in members[:size]),
                    tuple(centres[:size].tolist()),
                    tuple(inverse_scales[:size].tolist()),
                    tuple(map(tuple, precision[:size, :size].tolist())),
                    (math.floor(low / step) * step, math.ceil(high / step) * step),
                )
            )
    return found


def fill(
    cells: FloatArray, names: Sequence[str], means: ArrayLike, stored: Sequence[Regression]
) -> FloatArray:
    """By each column's regression, or else its mean. Among the ``names`` are all that the regressions use."""
    count, size = len(stored), max((len(each.columns) for each in stored), default=1)
    members, precisions = np.full((count, size), NONE), np.zeros((count, size, size))
    centres, inverse_scales = np.zeros((2, count, size))
    place = {name: j for j, name in enumerate(names)}
    for row, each in enumerate(stored):
        own = slice(len(each.columns))
        members[row, own], precisions[row, own, own] = [place[name] for name in each.columns], each.precision
        centres[row, own], inverse_scales[row, own] = each.centres, each.inverse_scales
    limits = np.array([each.limits for each in stored], dtype=float).reshape(count, 2)
    filled = Regressions(members, centres, inverse_scales, precisions, limits).fill(cells)
    return np.where(np.isnan(filled), means, filled)

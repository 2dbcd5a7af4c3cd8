"""True coefficients: listed, in a pattern, or drawn afresh in each replicate."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

import workbench as wb


@dataclass(frozen=True)
class Random(wb.Component):
    """``count`` coefficients of size ``floor + spread * |z|``, z standard normal, drawn in each replicate.

    Each is negative with probability ``negative``. They go to the first columns, or ``at=anywhere``.
    """

    name = "random"
    stream_parameters = frozenset({"count", "floor", "negative", "spread", "at"})
    count: Annotated[int, wb.Range(ge=0)]
    floor: Annotated[float, wb.Range(ge=0)] = 0.0
    negative: Annotated[float, wb.Range(ge=0, le=1)] = 0.5
    spread: Annotated[float, wb.Range(ge=0)] = 1.0
    at: Literal["first", "anywhere"] = "first"

    def __post_init__(self) -> None:
        if self.floor == self.spread == 0:
            raise ValueError("floor and spread cannot both be 0")


Count = Annotated[int, wb.Range(ge=1)]


@dataclass(frozen=True)
class Spaced(wb.Component):
    """``count`` coefficients of one ``size``, evenly spaced from the first column to the last."""

    name = "spaced"
    count: Count
    size: Annotated[float, wb.Range(gt=0)] = 1.0


@dataclass(frozen=True)
class Falling(wb.Component):
    """The first ``count`` coefficients fall evenly from ``first`` to ``last``."""

    name = "falling"
    count: Count
    first: Annotated[float, wb.Range(gt=0)] = 10.0
    last: Annotated[float, wb.Range(gt=0)] = 0.5


@dataclass(frozen=True)
class Decaying(wb.Component):
    """``count`` ones, then ``rate``, its square and so on. Only the ones count as true, unless stated."""

    name = "decaying"
    count: Count
    rate: Annotated[float, wb.Range(gt=0, lt=1)] = 0.5


@dataclass(frozen=True)
class Clustered(wb.Component):
    """``count`` coefficients of one ``size``: the first ``per_block`` columns of each of the first blocks."""

    name = "clustered"
    count: Count
    per_block: Count = 1
    size: Annotated[float, wb.Range(gt=0)] = 1.0

    def columns(self, block_size: int | None, p: int) -> wb.IntArray:
        if block_size is None:
            raise wb.UsageError("clustered needs blocks of columns, as from correlation=block")
        if self.per_block > block_size:
            raise wb.UsageError(f"per_block is {self.per_block}, but a block has {block_size} columns")
        block, place = np.divmod(np.arange(self.count), self.per_block)
        if (columns := block * block_size + place)[-1] >= p:
            raise wb.UsageError(
                f"beta needs {block[-1] + 1} blocks of {block_size} columns, but p is {p}. To leave such "
                "combinations out of a sweep, add where=count / per_block <= p / block_size, and set "
                "those four by name"
            )
        return np.asarray(columns)


Coefficients = tuple[float, ...] | Random | Spaced | Falling | Decaying | Clustered


def columns_needed(beta: Coefficients) -> int:
    """Trailing zeros need no column."""
    if not isinstance(beta, tuple):
        return beta.count
    return max((j + 1 for j, value in enumerate(beta) if value), default=0)


def draw_coefficients(
    beta: Coefficients, p: int, rng: np.random.Generator, block_size: int | None = None
) -> wb.FloatArray:
    """Padded with zeros to length ``p``."""
    count = columns_needed(beta)
    if count > p:
        raise wb.UsageError(f"beta needs {count} columns, but there are {p}")
    padded = np.zeros(p)
    if isinstance(beta, Random):
        sizes = beta.floor + beta.spread * np.abs(rng.standard_normal(count))
        signs = np.where(rng.random(count) < beta.negative, -1.0, 1.0)
        columns = np.arange(count) if beta.at == "first" else rng.choice(p, count, replace=False)
        padded[columns] = signs * sizes
    elif isinstance(beta, Spaced):
        padded[np.linspace(0, p - 1, count).round().astype(int)] = beta.size
    elif isinstance(beta, Clustered):
        padded[beta.columns(block_size, p)] = beta.size
    elif isinstance(beta, Falling):
        padded[:count] = np.linspace(beta.first, beta.last, count)
    elif isinstance(beta, Decaying):
        padded = beta.rate ** np.maximum(np.arange(p) + 1.0 - count, 0)
        # The rest are lost in rounding anyway, and would be stored with every replicate.
        padded[padded < np.finfo(float).eps] = 0
    else:
        padded[:count] = beta[:count]
    return padded

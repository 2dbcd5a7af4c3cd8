"""True coefficients: listed, or drawn afresh in each replicate."""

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


Coefficients = tuple[float, ...] | Random


def columns_needed(beta: Coefficients) -> int:
    """Trailing zeros need no column."""
    if isinstance(beta, Random):
        return beta.count
    return max((j + 1 for j, value in enumerate(beta) if value), default=0)


def draw_coefficients(beta: Coefficients, p: int, rng: np.random.Generator) -> wb.FloatArray:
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
    else:
        padded[:count] = beta[:count]
    return padded

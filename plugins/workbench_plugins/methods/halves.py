"""Random halves of the rows."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

import workbench as wb

Rounds = Annotated[int, wb.Range(ge=1, le=1000)]

DOUBT = 3.0
"""More halves are drawn while so many Monte Carlo standard errors could change the selection."""


def half_rows(data: wb.Data, count: int, rng: np.random.Generator) -> Iterator[tuple[int, list[wb.IntArray]]]:
    """Complementary pairs that keep groups whole and classes in proportion, each with a seed for folds."""
    for seed in rng.integers(2**62, size=count).tolist():
        rows = wb.Data(
            np.empty((data.n, 0)),
            data.y,
            family=data.family,
            status=data.status,
            groups=data.groups,
            seed=seed,
        )
        yield seed, [split.train for split in rows.splits(2)]


def halves(data: wb.Data, count: int, rng: np.random.Generator) -> Iterator[wb.Data]:
    """Both halves of each pair, less any half of no weight."""
    for seed, pair in half_rows(data, count, rng):
        for rows in pair:
            if data.weights is None or data.weights[rows].any():
                yield data.subset(rows, seed=seed)

"""Random halves of the rows."""

from collections.abc import Iterator

import numpy as np

import workbench as wb


def halves(data: wb.Data, count: int, rng: np.random.Generator) -> Iterator[list[wb.Data]]:
    """Complementary pairs that keep groups whole and classes in proportion, less any half of no weight."""
    for seed in rng.integers(2**62, size=count).tolist():
        rows = wb.Data(
            np.empty((data.n, 0)),
            data.y,
            family=data.family,
            status=data.status,
            groups=data.groups,
            seed=seed,
        )
        parts = [split.train for split in rows.splits(2)]
        yield [
            data.subset(part, seed=seed) for part in parts if data.weights is None or data.weights[part].any()
        ]

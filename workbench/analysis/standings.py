"""Which method is best, and which cannot be told from it."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import polars as pl

from workbench.analysis.paired import gap
from workbench.analysis.uncertainty import ALPHA

Standing = Literal["best", "tied", "behind"]


def ranks(values: Mapping[str, float], sign: int, incomplete: Collection[str]) -> dict[str, int]:
    """1 for the best; equal values share a rank. ``sign`` is 1 where higher is better, and -1 otherwise.

    A method that missed some replications gets none: it may have missed just the hard ones.
    """
    ranked = {method: value for method, value in values.items() if method not in incomplete}
    merit = sign * np.array(list(ranked.values()))
    ahead = (gap(merit[None, :], merit[:, None]) > 0).sum(axis=1)
    return dict(zip(ranked, (ahead + 1).tolist(), strict=True))


def standings(rank: Mapping[str, int], against_leader: pl.DataFrame, sign: int) -> dict[str, Standing]:
    """From paired tests against the leader. No standing without a test, or for an unranked method ahead."""
    found: dict[str, Standing] = {}
    for method, difference, p in against_leader.select("method", "difference", "p_adjusted").iter_rows():
        if p is None:
            continue
        if p >= ALPHA:
            found[method] = "tied"
        elif sign * difference < 0:
            found[method] = "behind"
    return found | {method: "best" for method, place in rank.items() if place == 1}

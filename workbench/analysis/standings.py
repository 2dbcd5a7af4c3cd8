"""Which method is best, and which are not significantly worse."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import polars as pl

from workbench.analysis.uncertainty import ALPHA, difference_or_tie

Standing = Literal["best", "tied", "erratic", "behind"]
ERRATIC = 10
"""A method whose standard error is this many times the best's is too variable to test."""


def ranks(values: Mapping[str, float], sign: int, incomplete: Collection[str]) -> dict[str, int]:
    """1 for the best; equal values share a rank. ``sign`` is 1 where higher is better, and -1 otherwise.

    A method that missed some replications gets none: it may have missed just the hard ones.
    """
    ranked = {method: value for method, value in values.items() if method not in incomplete}
    signed = sign * np.array(list(ranked.values()))
    ahead = (difference_or_tie(signed[None, :], signed[:, None]) > 0).sum(axis=1)
    return dict(zip(ranked, (ahead + 1).tolist(), strict=True))


def standings(
    rank: Mapping[str, int], errors: Mapping[str, float], against_best: pl.DataFrame, sign: int
) -> dict[str, Standing]:
    """From paired tests against the best. Untested methods get none, nor do unranked ones that beat it."""
    found: dict[str, Standing] = {}
    for method, best, difference, p in against_best["method", "other", "difference", "p_adjusted"].rows():
        if p is None:
            continue
        if p >= ALPHA:
            found[method] = "erratic" if errors[method] > ERRATIC * errors[best] > 0 else "tied"
        elif sign * difference < 0:
            found[method] = "behind"
    return found | {method: "best" for method, place in rank.items() if place == 1}

"""Which method is best, and which are not significantly worse."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl

from workbench.analysis.uncertainty import ALPHA, difference_or_tie

Standing = Literal["best", "tied", "noisy", "behind"]
NOISY = 4
"""A method whose standard error is over this many times the best's can escape a test by its noise alone."""


def ranks(values: Mapping[str, float], sign: int) -> dict[str, int]:
    """1 for the best; equal values share a rank. ``sign`` is 1 where higher is better, and -1 otherwise."""
    signed = sign * np.array(list(values.values()))
    ahead = (difference_or_tie(signed[None, :], signed[:, None]) > 0).sum(axis=1)
    return dict(zip(values, (ahead + 1).tolist(), strict=True))


def standings(
    rank: Mapping[str, int], errors: Mapping[str, float], against_best: pl.DataFrame, sign: int
) -> dict[str, Standing]:
    """From paired tests against the best. A method gets none if it is untested, or beats the best in pairs.

    A method that the test cannot separate from the best is "noisy" and not "tied" if it lags further than one
    that is significantly behind, or if its error is far larger than the best's.
    """
    ranked = against_best.filter(pl.col("method").is_in(list(rank))).drop_nulls("p_adjusted")
    tests = ranked["method", "other", "difference", "p_adjusted"].rows()
    lags = {method: -sign * difference for method, _, difference, _ in tests}
    found: dict[str, Standing] = {
        method: "behind" for method, *_, p in tests if p < ALPHA and lags[method] > 0
    }
    least_clear_lag = min((lags[method] for method in found), default=np.inf)
    for method, best, _, p in tests:
        if p >= ALPHA:
            noisy = lags[method] > least_clear_lag or errors[method] > NOISY * errors[best] > 0
            found[method] = "noisy" if noisy else "tied"
    return found | {method: "best" for method, place in rank.items() if place == 1}

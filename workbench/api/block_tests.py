"""What intervals need to treat a block of columns, such as a factor, as one variable."""

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.data import Data

RANK_TOLERANCE = 1e-6


def members(variables: IntArray) -> list[IntArray]:
    """The places of each variable's columns, given each column's variable."""
    order = variables.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(variables[order])) + 1) if len(order) else []


def in_decided_levels(cells: FloatArray, rows: Data, variables: IntArray) -> BoolArray:
    """The rows of levels with only one class, or only zero counts.

    Such a level's effect is infinite, and its rows say nothing of the other effects.
    """
    decided, link = np.zeros(rows.n, dtype=bool), rows.family.link_name
    if rows.status is not None or link not in ("logit", "log"):
        return decided
    blocks = (cells[:, places] for places in members(variables) if len(places) > 1)
    factors = [
        block @ np.arange(1, block.shape[1] + 1)
        for block in blocks
        if np.isin(block, (0, 1)).all() and block.sum(axis=1).max(initial=0) <= 1
    ]
    while True:
        before = decided.sum()
        for levels in factors:
            for outcome in (rows.y, 1 - rows.y) if link == "logit" else (rows.y,):
                decided |= ~np.isin(levels, levels[~decided & (outcome > 0)])
        if decided.sum() == before:
            return decided


def joint_p(
    estimate: FloatArray, changes: FloatArray, pooled: FloatArray, unknown: FloatArray, df: int
) -> float:
    """Hotelling's test that a block has no effect, over all its contrasts that can be estimated.

    ``changes @ changes.T`` is the covariance of the estimates, with at most ``df`` degrees of freedom.
    ``pooled`` is that if all rows vary alike. Its F test must reject too, as for a single coefficient.
    ``unknown`` is wide. Its columns, of length at most 1, span what the rows do not determine.
    """
    from scipy import stats

    left, singular, _ = np.linalg.svd(unknown)
    contrasts = left[:, singular < RANK_TOLERANCE].T
    count, spread = len(contrasts), contrasts @ changes
    if not 0 < count <= df or np.linalg.matrix_rank(spread) < count:
        return np.nan
    left, singular, shares = np.linalg.svd(spread, full_matrices=False)
    statistic = np.square(contrasts @ estimate @ left / singular).sum()
    # A rare level's variance rests on a few rows. This is Satterthwaite's approximation for a matrix.
    effective = count * (count + 1) / (2 * np.square(np.square(shares).sum(axis=0)).sum())
    spare = np.clip(effective, count, df) - count + 1
    robust = stats.f.sf(statistic * spare / ((spare + count - 1) * count), count, spare)
    effects = contrasts @ estimate
    classical = effects @ np.linalg.lstsq(contrasts @ np.nan_to_num(pooled) @ contrasts.T, effects)[0] / count
    return float(max(robust, stats.f.sf(classical, count, df)))

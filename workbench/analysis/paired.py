"""Differences between methods on the replications that both completed."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from workbench.analysis.records import Stat
from workbench.analysis.scores import ScoreMatrix
from workbench.analysis.uncertainty import (
    MOST_RESAMPLED,
    difference_or_tie,
    holm,
    overlap_factor,
    sign_flip_p,
    t_test,
)
from workbench.arrays import FloatArray

ROWS_AT_ONCE = 200


def differences(matrix: ScoreMatrix, pairs: Sequence[tuple[str, str]], stat: Stat = "mean") -> pl.DataFrame:
    """A row per pair: ``method`` minus ``other``. ``p_adjusted`` is Holm's, over these pairs.

    ``above``, ``ties`` and ``below`` count replications. Intervals are 95% for each pair on its own.
    """
    rows = {method: row for row, method in enumerate(matrix.methods)}
    first, second = (matrix.values[[rows[pair[k]] for pair in pairs]] for k in (0, 1))
    paired = difference_or_tie(first, second)
    reps = (~np.isnan(paired)).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        difference, se = _of_means(paired) if stat == "mean" else _of_medians(matrix, pairs)
    se = np.where(reps > 1, se * overlap_factor(reps, matrix.overlap), np.nan)
    test = t_test(difference, se, reps - 1, matrix.overlap)
    # Splits of one table are not independent, so their signs cannot be flipped one by one.
    if stat == "mean" and not matrix.overlap:
        flipped = np.where(reps > 1, sign_flip_p(paired), np.nan)
        # Winning all of R gives 2^(1 - R) whatever the margin, which in a short run survives no adjustment.
        unanimous = np.abs(np.nansum(np.sign(paired), axis=1)) == reps
        test["p"] = np.where(unanimous, np.minimum(flipped, test["p"]), flipped)
    columns = {
        "method": pl.Series([pair[0] for pair in pairs], dtype=pl.String),
        "other": pl.Series([pair[1] for pair in pairs], dtype=pl.String),
        "difference": difference,
        "se": se,
        **test,
        "p_adjusted": holm(test["p"]),
        "above": (paired > 0).sum(axis=1),
        "ties": (paired == 0).sum(axis=1),
        "below": (paired < 0).sum(axis=1),
        "reps": reps,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def row_differences(
    rows: Sequence[tuple[FloatArray, FloatArray, float]], stat: Stat = "mean"
) -> pl.DataFrame:
    """``differences`` of many pairs of scores, each with its overlap, on the replications that both have."""
    alike, frames = defaultdict(list), []
    for number, (first, second, overlap) in enumerate(rows):
        alike[min(len(first), len(second)), overlap].append(number)
    for (reps, overlap), numbers in alike.items():
        for start in range(0, len(numbers), ROWS_AT_ONCE):
            part = numbers[start : start + ROWS_AT_ONCE]
            values = np.array([scores[:reps] for number in part for scores in rows[number][:2]])
            names = list(map(str, range(len(values))))
            pairs = list(zip(names[::2], names[1::2], strict=True))
            frames.append(
                differences(ScoreMatrix(names, values, overlap), pairs, stat).with_columns(
                    number=pl.Series(part)
                )
            )
    return pl.concat(frames).sort("number").select("difference", "se", "reps", "p").fill_null(np.nan)


def _of_means(paired: FloatArray) -> tuple[FloatArray, FloatArray]:
    reps = (~np.isnan(paired)).sum(axis=1)
    mean = np.nansum(paired, axis=1) / reps
    spread = np.sqrt(np.nansum((paired - mean[:, None]) ** 2, axis=1) / (reps - 1))
    return mean, np.where(spread <= 1e-12 * np.abs(mean), 0.0, spread) / np.sqrt(reps)


def _of_medians(matrix: ScoreMatrix, pairs: Sequence[tuple[str, str]]) -> tuple[FloatArray, FloatArray]:
    difference, se = np.full((2, len(pairs)), np.nan)
    for i, (method, other) in enumerate(pairs):
        shared = ~np.isnan(matrix.row(method) + matrix.row(other))
        if shared.any():
            paired = difference_or_tie(matrix.medians(method, shared), matrix.medians(other, shared))
            spread = (paired[1:] - paired[1]).std(ddof=1)
            difference[i], se[i] = paired[0], spread * np.sqrt(min(1, MOST_RESAMPLED / shared.sum()))
    return difference, se


def both_ways(pairs: pl.DataFrame) -> pl.DataFrame:
    """The rows of ``differences``, and each again with the two methods exchanged."""
    turned = pairs.with_columns(
        method="other",
        other="method",
        difference=0 - pl.col("difference"),
        low=0 - pl.col("high"),
        high=0 - pl.col("low"),
        above="below",
        below="above",
    )
    return pl.concat([pairs, turned])

"""Monte Carlo errors, tests and multiplicity adjustments."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import special

from workbench.analysis.records import Stat
from workbench.arrays import FloatArray, IntArray

ALPHA = 0.05
TIE = 1e-6
"""Values this close, relative to their size, differ only by a solver's tolerance."""
ENUMERATED = 10
_SIGNS = 2.0 * (np.arange(2**ENUMERATED) >> np.arange(ENUMERATED)[:, None] & 1) - 1
RESAMPLES = 400
MOST_RESAMPLED = 5000
"""The paired bootstrap uses at most this many replications, and scales its error to their full number."""


def difference_or_tie(first: FloatArray, second: FloatArray) -> FloatArray:
    """``first - second``, with ties as exactly 0."""
    difference = first - second
    return np.where(np.abs(difference) <= TIE * np.maximum(np.abs(first), np.abs(second)), 0.0, difference)


def overlap_factor(reps: ArrayLike, overlap: ArrayLike) -> FloatArray:
    """Nadeau and Bengio's factor on a standard error: the variance is s^2 (1 / reps + overlap)."""
    return np.asarray(np.sqrt(1 + np.asarray(reps) * np.asarray(overlap)))


def estimate(values: FloatArray, stat: Stat, overlap: float = 0.0) -> tuple[float, float]:
    """The mean or median and its standard error. Each is NaN if there are too few values."""
    centre, se = _of_rows(np.sort(values)[None], stat) if len(values) else ([np.nan], [np.nan])
    return float(centre[0]), float(se[0] * overlap_factor(len(values), overlap))


def estimates(values: FloatArray, stat: Stat) -> tuple[FloatArray, FloatArray]:
    """``estimate`` along the last axis, for independent values. NaN is left out."""
    counts, padded = (~np.isnan(values)).sum(axis=-1), np.sort(values)
    centres, errors = np.full(counts.shape, np.nan), np.full(counts.shape, np.nan)
    for n in np.unique(counts[counts > 0]).tolist():
        centres[counts == n], errors[counts == n] = _of_rows(padded[counts == n][:, :n], stat)
    return centres, errors


def _of_rows(ordered: FloatArray, stat: Stat) -> tuple[FloatArray, FloatArray]:
    n = ordered.shape[1]
    if stat == "mean":
        centre, se = ordered.mean(axis=1), ordered.std(axis=1) / np.sqrt(max(n - 1, 1))
    else:
        centre = (ordered[:, (n - 1) // 2] + ordered[:, n // 2]) / 2
        probabilities, offsets = _median_probabilities(n), ordered - centre[:, None]
        se = np.sqrt((offsets - (offsets @ probabilities)[:, None]) ** 2 @ probabilities)
    constant = ordered[:, 0] == ordered[:, -1]
    return np.where(constant, ordered[:, 0], centre), np.where(constant, 0.0 if n > 1 else np.nan, se)


@lru_cache(maxsize=16)
def _median_probabilities(n: int) -> FloatArray:
    """The probability that each order statistic is a resample's median: an exact bootstrap."""
    half = (n + 1) / 2
    probabilities = np.diff(special.betainc(half, half, np.arange(n + 1) / n))
    # Otherwise a median that is the same in nearly every resample gets an error such as 1e-12, not 0.
    return np.where(probabilities < 1e-9, 0.0, probabilities)


def resampled_medians(values: FloatArray) -> FloatArray:
    """Bootstrap medians. Arrays of one length share their resamples, so differences of these are paired."""
    values = values[:MOST_RESAMPLED]
    order = values.argsort()
    n, counts = len(values), _resample_counts(len(values))
    # A resample's median lies within six standard deviations, 3 sqrt(n) places, of the middle.
    start = max(0, n // 2 - int(3 * n**0.5) - 1)
    below = counts[order[:start]].sum(axis=0, dtype=np.int16)
    reached = below + counts[order[start : n - start]].cumsum(axis=0, dtype=np.int16)
    places = [start + (reached <= middle).sum(axis=0, dtype=np.int16) for middle in {(n - 1) // 2, n // 2}]
    medians: FloatArray = values[order[places]].mean(axis=0)
    return medians


@lru_cache(maxsize=16)
def _resample_counts(n: int) -> NDArray[np.int16]:
    """How often each of n values is drawn in each resample. Seeded, so that a report is reproducible."""
    draws = np.random.default_rng(n).integers(n, size=(RESAMPLES, n)) * RESAMPLES
    draws += np.arange(RESAMPLES)[:, None]
    return np.bincount(draws.ravel(), minlength=n * RESAMPLES).reshape(n, RESAMPLES).astype(np.int16)


def margin(se: ArrayLike, df: ArrayLike) -> FloatArray:
    """Half the width of the 95% t interval."""
    return np.asarray(special.stdtrit(np.asarray(df, dtype=float), 1 - ALPHA / 2) * np.asarray(se))


def margin_of_error(se: ArrayLike, reps: ArrayLike, overlap: float = 0.0) -> FloatArray:
    """Half the width of the 95% t interval of a mean over replications, as reports compute it.

    Args:
        se: the standard error, computed as if the replications were independent.
        reps: how many replications there are. Fewer than two give NaN.
        overlap: the scenario's ``overlap``, which widens the interval for splits of one table.

    Example:
        >>> errors = np.array([1.2, 0.9, 1.4, 1.1])
        >>> wb.margin_of_error(errors.std(ddof=1) / len(errors) ** 0.5, len(errors))
    """
    return margin(np.asarray(se) * overlap_factor(reps, overlap), np.asarray(reps) - 1.0)


def t_test(
    difference: ArrayLike, se: ArrayLike, df: ArrayLike, overlap: ArrayLike = 0.0
) -> dict[str, FloatArray]:
    """The 95% interval and two-sided p-value, as ``low``, ``high`` and ``p``; NaN where there is no error.

    A difference that never varies has no t statistic. It gets the sign test's p-value, so that two or three
    replications which happen to agree prove nothing.
    """
    difference, se, df = (np.asarray(array, dtype=float) for array in (difference, se, df))
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * special.stdtr(df, -np.abs(difference / se))
    independent = (df + 1) / overlap_factor(df + 1, overlap) ** 2
    p = np.where(se == 0, np.where(difference == 0, 1.0, np.minimum(1, 0.5 ** (independent - 1))), p)
    half_width = margin(se, df)
    return {"low": difference - half_width, "high": difference + half_width, "p": p}


def sign_flip_p(differences: FloatArray) -> FloatArray:
    """For each row of paired differences, the two-sided p-value of their sum under random signs.

    Wild values cannot blind it, as they do the t test by inflating the standard error. All signs of the
    largest few differences are enumerated, and the sum of the rest is taken as normal. NaN counts as 0.
    """
    values = np.nan_to_num(differences)
    scaled = values / np.maximum(np.abs(values).max(axis=1, initial=0, keepdims=True), np.finfo(float).tiny)
    sizes = np.sort(np.pad(np.abs(scaled), [(0, 0), (ENUMERATED, 0)]), axis=1)
    rest, largest = sizes[:, :-ENUMERATED], sizes[:, -ENUMERATED:]
    # Half a step of the rest's sum is the continuity correction that counts and yes/no metrics need.
    half_step = np.nan_to_num(rest.min(axis=1, where=rest > 0, initial=np.inf), posinf=1e-9)
    excess = largest @ _SIGNS - (np.abs(scaled.sum(axis=1)) - half_step)[:, None]
    spread = np.sqrt(np.einsum("ij,ij->i", rest, rest)) + 1e-12
    return np.asarray(np.minimum(1, 2 * special.ndtr(excess / spread[:, None]).mean(axis=1)))


def is_yes_no(values: FloatArray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def level_p(values: FloatArray, level: float, stat: Stat = "mean", overlap: float = 0.0) -> float:
    """The two-sided p-value of the mean or median against a level. A rate gets the exact binomial test."""
    n = len(values)
    if stat == "mean" and n > 1 and 0 < level < 1 and is_yes_no(values):
        trials = n / overlap_factor(n, overlap) ** 2
        yes, no = trials * values.mean(), trials * (1 - values.mean())
        tails = special.betainc(yes, no + 1, level), special.betainc(no, yes + 1, 1 - level)
        return float(min(1, 2 * np.nanmin(tails)))
    return float(
        t_test(*estimate(difference_or_tie(values, np.array(level)), stat, overlap), n - 1, overlap)["p"]
    )


def holm(p: ArrayLike) -> FloatArray:
    """Holm's adjusted p-values for one family of tests.

    Args:
        p: the p-values. A NaN is no test, and stays NaN.

    Example:
        >>> wb.holm([0.01, 0.04])
        array([0.02, 0.04])
    """
    return _step_down(p, lambda left: left)


def against_best_adjusted(p: ArrayLike) -> FloatArray:
    """Adjusted p-values of each method against the best, which the data chose. A NaN stays NaN.

    Methods are eliminated in order of their p-values. Any of the r that remain could have come first, so each
    step is adjusted for the r (r - 1) / 2 pairs among them, as in Hansen, Lunde and Nason's confidence set.
    """
    return _step_down(p, lambda left: left * (left + 1) // 2)


def _step_down(p: ArrayLike, factor: Callable[[IntArray], IntArray]) -> FloatArray:
    """From the smallest p-value up, each times a factor that depends on how many tests are left."""
    adjusted = np.array(p, dtype=float)
    order = adjusted.argsort(axis=None)[: np.count_nonzero(~np.isnan(adjusted))]
    raised = adjusted.flat[order] * factor(np.arange(len(order), 0, -1))
    adjusted.flat[order] = np.minimum(1, np.maximum.accumulate(raised))
    return adjusted


def share_interval(
    share: ArrayLike, reps: ArrayLike, overlap: ArrayLike = 0.0
) -> tuple[FloatArray, FloatArray]:
    """Wilson's 95% interval for a share of replications, as its lower and upper ends.

    Args:
        share: the share, from 0 to 1.
        reps: how many replications, or other trials, it is a share of.
        overlap: the scenario's ``overlap``, which widens the interval for splits of one table.

    Example:
        >>> low, high = wb.share_interval(0.9, 50)
    """
    # Not from statsmodels, whose import would add a second to every report.
    share = np.asarray(share)
    added = special.ndtri(ALPHA / 2) ** 2 * overlap_factor(reps, overlap) ** 2 / np.asarray(reps)
    centre, half_width = share + added / 2, np.sqrt(added * (share * (1 - share) + added / 4))
    low, high = np.clip(np.array([centre - half_width, centre + half_width]) / (1 + added), 0, 1)
    return low, high


def with_interval(frame: pl.DataFrame) -> pl.DataFrame:
    """Add ``low`` and ``high`` to a frame of ``value``, ``se`` and ``reps``."""
    half_width = pl.Series(margin(frame["se"].to_numpy(), frame["reps"].to_numpy() - 1.0)).fill_nan(None)
    return frame.with_columns(low=pl.col("value") - half_width, high=pl.col("value") + half_width)

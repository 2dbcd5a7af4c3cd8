"""Published figures beside ours."""

import numpy as np
import polars as pl
from scipy import special

from workbench.analysis.records import Published, StudyInfo
from workbench.analysis.scenarios import filterable, matching
from workbench.analysis.scores import ScoreMatrices
from workbench.analysis.uncertainty import ALPHA, estimate
from workbench.arrays import FloatArray

AGREEMENT = 2.0
"""Figures agree if they are within this many standard errors of one another."""

COMPARED = {
    **dict.fromkeys(("source", "scenario", "metric", "stat", "method"), pl.String()),
    **dict.fromkeys(("published", "published_se", "ours", "ours_se", "z"), pl.Float64()),
    "se_printed": pl.Boolean(),
}


def against_published(study: StudyInfo, matrices: ScoreMatrices) -> pl.DataFrame:
    """A row per published figure. ``z`` is ours minus theirs, over the error of both and of rounding."""
    rows, known = [], filterable(study.scenarios) if study.published else []
    for block in study.published:
        (scenario,) = matching(study.scenarios, block.where, known)
        for method, theirs in block.values.items():
            values = matrices[scenario.label, block.metric].defined(method)
            ours, se = estimate(values, block.stat, scenario.overlap)
            ours_se, their_se = _errors(block, method, values, se)
            rounding = 0.0 if block.decimals is None else 10.0**-block.decimals / np.sqrt(12)
            error = np.sqrt(ours_se**2 + np.nan_to_num(their_se) ** 2 + rounding**2)
            with np.errstate(divide="ignore"):
                z = 0.0 if np.isclose(ours, theirs, rtol=1e-9, atol=0) else (ours - theirs) / error
            names = (block.source, scenario.label, block.metric, block.stat, method)
            rows.append((*names, theirs, their_se, ours, se, z, method in block.se))
    compared = pl.DataFrame(rows, COMPARED, orient="row").fill_nan(None)
    return compared.with_columns(agrees=pl.col("z").abs() <= AGREEMENT)


def agreement(compared: pl.DataFrame, *by: str) -> pl.DataFrame:
    """For each group of figures: how many there are, how many agree, and if any differs ``beyond_chance``.

    One figure in twenty misses by luck alone, so the last is Bonferroni's test of the largest z.
    """
    groups = compared.group_by(by, maintain_order=True).agg(
        figures=pl.col("agrees").count(), agree=pl.col("agrees").sum(), largest=pl.col("z").abs().max()
    )
    p = 2 * special.ndtr(-groups["largest"].to_numpy()) * groups["figures"].to_numpy()
    return groups.drop("largest").with_columns(beyond_chance=pl.Series(p < ALPHA))


def _errors(block: Published, method: str, values: FloatArray, se: float) -> tuple[float, float]:
    """The standard errors to use for our figure and for theirs; theirs is NaN if it is unknown."""
    if method in block.se or block.reps is None or len(values) < 2:
        return se, block.se.get(method, np.nan)
    theirs = block.values[method]
    if block.stat == "mean" and 0 <= theirs <= 1 and np.isin(values, (0, 1)).all():
        # A proportion of 0 or 1 has a standard error of 0, so the two proportions are pooled.
        pooled = (values.sum() + theirs * block.reps) / (len(values) + block.reps)
        spread = np.sqrt(pooled * (1 - pooled))
        return spread / np.sqrt(len(values)), spread / np.sqrt(block.reps)
    return se, se * np.sqrt(len(values) / block.reps)

"""Scores arranged for pairing, and their summary."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import polars as pl

from workbench.analysis.records import CELL, Records, Stat, StudyInfo
from workbench.analysis.uncertainty import estimates, overlap_factor, resampled_medians, with_interval
from workbench.arrays import BoolArray, FloatArray

KEYS = {**CELL, "metric": pl.String()}
FINISHED = ("ok", "unconverged")
SUMMARY = (
    KEYS | dict.fromkeys(("mean", "mean_se", "median", "median_se"), pl.Float64()) | {"reps": pl.Int64()}
)


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """The scores of one metric in one scenario."""

    methods: list[str]
    values: FloatArray
    """Methods x replications; NaN where a fit is missing or the metric is undefined."""
    overlap: float = 0.0
    _medians: dict[tuple[str, bytes], FloatArray] = field(default_factory=dict)

    def row(self, method: str) -> FloatArray:
        row: FloatArray = self.values[self.methods.index(method)]
        return row

    def defined(self, method: str) -> FloatArray:
        row = self.row(method)
        return row[~np.isnan(row)]

    def lacking(self, methods: Iterable[str], rivals: Iterable[str]) -> set[str]:
        """Those of the methods that lack a score which one of the rivals has."""
        by_any = np.any([~np.isnan(self.row(rival)) for rival in rivals], axis=0)
        return {method for method in methods if (np.isnan(self.row(method)) & by_any).any()}

    def medians(self, method: str, reps: BoolArray) -> FloatArray:
        """The median of these replications, followed by those of their resamples."""
        key = method, np.packbits(reps).tobytes()
        if key not in self._medians:
            values = self.row(method)[reps]
            self._medians[key] = np.append(np.median(values), resampled_medians(values))
        return self._medians[key]


ScoreMatrices = dict[tuple[str, str], ScoreMatrix]
"""By scenario and metric, for every pair of them in the study."""


def score_matrices(study: StudyInfo, scores: pl.LazyFrame) -> ScoreMatrices:
    labels = {
        "scenario": [scenario.label for scenario in study.scenarios],
        "method": [method.label for method in study.methods],
        "metric": [metric.label for metric in study.metrics],
    }
    codes = (pl.col(key).cast(pl.Enum(names), strict=False).to_physical() for key, names in labels.items())
    coded = scores.select(*codes, "rep", "value").drop_nulls().filter(pl.col("value").is_finite())
    scenario, method, metric, rep, value = (column.to_numpy() for column in coded.collect(engine="streaming"))
    # The matrices lie one after another in a single array, which is filled at once.
    matrix = scenario.astype(np.int64) * len(study.metrics) + metric
    widths = np.zeros(len(study.scenarios) * len(study.metrics), dtype=np.int64)
    np.maximum.at(widths, matrix, rep.astype(np.int64) + 1)
    starts = np.cumsum(np.append(0, widths * len(study.methods)))
    flat = np.full(starts[-1], np.nan)
    flat[starts[matrix] + method * widths[matrix] + rep] = value
    keys = product(study.scenarios, labels["metric"])
    return {
        (info.label, name): ScoreMatrix(
            labels["method"], flat[start:end].reshape(len(study.methods), -1), info.overlap
        )
        for (info, name), start, end in zip(keys, starts, starts[1:], strict=False)
    }


def fit_counts(records: Records) -> pl.DataFrame:
    """For every scenario and method: fits finished, failed, skipped, unconverged, at_edge and at_cap."""
    status = pl.col("status")
    counted = records.fits.group_by(*CELL).agg(
        finished=status.is_in(FINISHED).sum(),
        **{name: (status == name).sum() for name in ("failed", "skipped", "unconverged")},
        at_edge=pl.col("at_edge").sum(),
        at_cap=pl.col("at_cap").sum(),
    )
    study = records.study
    cells = pl.DataFrame(
        [(s.label, m.label) for s in study.scenarios for m in study.methods], CELL, orient="row"
    )
    joined = cells.join(counted.collect(engine="streaming"), list(CELL), "left", maintain_order="left")
    return joined.with_columns(pl.exclude(*CELL).fill_null(0).cast(pl.Int64))


def summarise(study: StudyInfo, matrices: ScoreMatrices, counts: pl.DataFrame) -> pl.DataFrame:
    """A row for every scenario, method and metric. ``reps`` counts the values behind its figures."""
    figures = np.full((len(study.scenarios), len(study.methods), len(study.metrics), 5), np.nan)
    for j, metric in enumerate(study.metrics):
        own = [matrices[scenario.label, metric.label] for scenario in study.scenarios]
        widths = np.array([matrix.values.shape[1] for matrix in own])
        for width in np.unique(widths):
            alike = [own[i] for i in np.flatnonzero(widths == width)]
            values = np.array([matrix.values for matrix in alike])
            reps = (~np.isnan(values)).sum(axis=2)
            factor = overlap_factor(reps, [[matrix.overlap] for matrix in alike])
            (mean, mean_se), (median, median_se) = estimates(values, "mean"), estimates(values, "median")
            figures[widths == width, :, j] = np.dstack(
                [mean, mean_se * factor, median, median_se * factor, reps]
            )
    keys = product(
        *([info.label for info in infos] for infos in (study.scenarios, study.methods, study.metrics))
    )
    columns = [*map(list, zip(*keys, strict=True)), *figures.reshape(-1, 5).T]
    summary = pl.DataFrame(dict(zip(SUMMARY, columns, strict=True)), nan_to_null=True).cast(
        pl.Schema(SUMMARY)
    )
    problems = counts.select(*CELL, "failed", "skipped", "unconverged")
    return summary.join(problems, list(CELL), "left", maintain_order="left")


def summarise_values(study: StudyInfo, values: pl.DataFrame, stat: Stat) -> pl.DataFrame:
    """From a ``value`` per fit to a row per scenario and method: value, se, reps, low and high."""
    finite = values.select(*CELL, pl.col("value").cast(pl.Float64)).filter(pl.col("value").is_finite())
    codes = (
        pl.col(key).cast(pl.Enum([info.label for info in infos])).to_physical()
        for key, infos in (("scenario", study.scenarios), ("method", study.methods))
    )
    cells = finite.group_by(*CELL).agg("value").sort(*codes)
    reps = cells["value"].list.len().to_numpy().astype(np.int64)
    centre, se = np.full((2, len(cells)), np.nan)
    for n in np.unique(reps).tolist():
        centre[reps == n], se[reps == n] = estimates(
            cells["value"].filter(reps == n).list.to_array(n).to_numpy(), stat
        )
    overlaps = {scenario.label: scenario.overlap for scenario in study.scenarios}
    se *= overlap_factor(reps, [overlaps[label] for label in cells["scenario"]])
    figures = pl.DataFrame({"value": centre, "se": se, "reps": reps}, nan_to_null=True)
    return with_interval(cells.select(*CELL).cast(pl.String).hstack(figures))

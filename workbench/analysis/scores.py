"""Scores arranged for pairing, and their summary."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from workbench.analysis.uncertainty import estimate
from workbench.contracts.arrays import FloatArray
from workbench.records import CELL, Records, StudyInfo

KEYS = {**CELL, "metric": pl.String()}
FINISHED = ("ok", "unconverged")
SUMMARY = (
    KEYS | dict.fromkeys(("mean", "mean_se", "median", "median_se"), pl.Float64()) | {"reps": pl.Int64()}
)


@dataclass(frozen=True, eq=False)
class Sample:
    """One metric in one scenario."""

    methods: list[str]
    values: FloatArray
    """Methods x replications; NaN where a fit is missing or the metric is undefined."""
    overlap: float = 0.0

    def row(self, method: str) -> FloatArray:
        row: FloatArray = self.values[self.methods.index(method)]
        return row

    def defined(self, method: str) -> FloatArray:
        row = self.row(method)
        return row[~np.isnan(row)]


Samples = dict[tuple[str, str], Sample]
"""By scenario and metric, for every pair of them in the study."""


def samples(study: StudyInfo, scores: pl.LazyFrame) -> Samples:
    labels = {
        "scenario": [scenario.label for scenario in study.scenarios],
        "method": [method.label for method in study.methods],
        "metric": [metric.label for metric in study.metrics],
    }
    codes = (pl.col(key).cast(pl.Enum(names), strict=False).to_physical() for key, names in labels.items())
    coded = scores.select(*codes, "rep", "value").drop_nulls().filter(pl.col("value").is_finite())
    parts = coded.collect(engine="streaming").partition_by("scenario", "metric", as_dict=True)
    found = {}
    for i, scenario in enumerate(study.scenarios):
        for j, metric in enumerate(labels["metric"]):
            values = np.empty((len(study.methods), 0))
            if (part := parts.get((i, j))) is not None:
                reps = part["rep"].to_numpy()
                values = np.full((len(study.methods), reps.max() + 1), np.nan)
                values[part["method"].to_numpy(), reps] = part["value"].to_numpy()
            found[scenario.label, metric] = Sample(labels["method"], values, scenario.overlap)
    return found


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


def summarise(study: StudyInfo, found: Samples, counts: pl.DataFrame) -> pl.DataFrame:
    """A row for every scenario, method and metric. ``reps`` counts the values behind its figures."""
    rows = []
    for scenario in study.scenarios:
        for method in study.methods:
            for metric in study.metrics:
                values = found[scenario.label, metric.label].defined(method.label)
                mean, median = (estimate(values, stat, scenario.overlap) for stat in ("mean", "median"))
                rows.append((scenario.label, method.label, metric.label, *mean, *median, len(values)))
    trouble = counts.select(*CELL, "failed", "skipped", "unconverged")
    figures = pl.DataFrame(rows, SUMMARY, orient="row").fill_nan(None)
    return figures.join(trouble, list(CELL), "left", maintain_order="left")

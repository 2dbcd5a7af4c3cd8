"""Scores arranged for pairing, and their summary."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from workbench.analysis.records import CELL, Records, Stat, StudyInfo
from workbench.analysis.uncertainty import estimate, resampled_medians, with_interval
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
    parts = coded.collect(engine="streaming").partition_by("scenario", "metric", as_dict=True)
    found = {}
    for i, scenario in enumerate(study.scenarios):
        for j, metric in enumerate(labels["metric"]):
            values = np.empty((len(study.methods), 0))
            if (part := parts.get((i, j))) is not None:
                reps = part["rep"].to_numpy()
                values = np.full((len(study.methods), reps.max() + 1), np.nan)
                values[part["method"].to_numpy(), reps] = part["value"].to_numpy()
            found[scenario.label, metric] = ScoreMatrix(labels["method"], values, scenario.overlap)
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


def summarise(study: StudyInfo, matrices: ScoreMatrices, counts: pl.DataFrame) -> pl.DataFrame:
    """A row for every scenario, method and metric. ``reps`` counts the values behind its figures."""
    rows = []
    for scenario in study.scenarios:
        for method in study.methods:
            for metric in study.metrics:
                values = matrices[scenario.label, metric.label].defined(method.label)
                mean, median = (estimate(values, stat, scenario.overlap) for stat in ("mean", "median"))
                rows.append((scenario.label, method.label, metric.label, *mean, *median, len(values)))
    problems = counts.select(*CELL, "failed", "skipped", "unconverged")
    figures = pl.DataFrame(rows, SUMMARY, orient="row").fill_nan(None)
    return figures.join(problems, list(CELL), "left", maintain_order="left")


def summarise_values(study: StudyInfo, values: pl.DataFrame, stat: Stat) -> pl.DataFrame:
    """From a ``value`` per fit to a row per scenario and method: value, se, reps, low and high."""
    finite = values.select(*CELL, pl.col("value").cast(pl.Float64)).filter(pl.col("value").is_finite())
    cells = finite.partition_by(*CELL, as_dict=True)
    rows = [
        (scenario.label, method.label, *estimate(cell["value"].to_numpy(), stat, scenario.overlap), len(cell))
        for scenario in study.scenarios
        for method in study.methods
        if (cell := cells.get((scenario.label, method.label))) is not None
    ]
    schema = {**CELL, "value": pl.Float64(), "se": pl.Float64(), "reps": pl.Int64()}
    return with_interval(pl.DataFrame(rows, schema, orient="row").fill_nan(None))

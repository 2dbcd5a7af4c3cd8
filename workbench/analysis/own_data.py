"""Sizes, stability and agreement of the selected models, for data whose truth is unknown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from workbench.analysis.records import SELECTS, SPARSE, SUPPORT, Records, ScenarioInfo
from workbench.analysis.scores import FINISHED
from workbench.analysis.uncertainty import overlap_factor
from workbench.arrays import FloatArray
from workbench.tables import leaks

DENSE = 0.95
"""A method that always keeps this share of the variables, as ridge does, is not selecting."""


def leak_caution(scenario: ScenarioInfo) -> str | None:
    """The sentence that names any column which gives the outcome away."""
    return leaks.caution(str(scenario.facts[leaks.FACT])) if leaks.FACT in scenario.facts else None


def stability_index(chosen: sparse.csr_array, overlap: float = 0.0) -> tuple[float, float]:
    """Nogueira's index of a splits x variables matrix of 0 and 1, and its jackknife standard error.

    It is 1 if every split selects the same, and 0 on average if they select at random. NaN where undefined.
    """
    reps, p = chosen.shape
    times, sizes = chosen.sum(axis=0), chosen.sum(axis=1)

    def index(count: int, total: FloatArray, squares: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = (total - squares / count) / (count - 1)
            return np.asarray(1 - variance / (total / count * (1 - total / (count * p))))

    total, squares = np.asarray(times.sum(), dtype=float), np.asarray(times @ times, dtype=float)
    if reps < 2 or total in (0, reps * p):
        return np.nan, np.nan
    others = index(reps - 1, total - sizes, squares - 2 * (chosen @ times) + sizes)
    se = (
        np.sqrt((reps - 1) * others.var()) * overlap_factor(reps, overlap)
        if np.isfinite(others).all()
        else np.nan
    )
    return float(index(reps, total, squares)), float(se)


@dataclass(frozen=True)
class Selections:
    """One scenario's selections. Columns that are always kept are left out of every statistic."""

    records: Records
    scenario: ScenarioInfo

    @cached_property
    def _fits(self) -> pl.DataFrame:
        finished = self.records.fits.filter(pl.col("status").is_in(FINISHED), scenario=self.scenario.label)
        return finished.filter(SELECTS).select("method", "rep", columns=SUPPORT).sort("rep").collect()

    @property
    def kept(self) -> list[int]:
        return self.scenario.kept or []

    @cached_property
    def _matrices(self) -> dict[str, tuple[list[int], sparse.csr_array]]:
        """By method: its finished splits, and which of the free columns each selected."""
        free = np.delete(np.arange(self.scenario.p), self.kept)
        matrices = {}
        for method in self.records.study.methods:
            fits = self._fits.filter(method=method.label)
            if method.role == "contestant" and len(fits):
                columns = fits["columns"].explode().drop_nulls().to_numpy().astype(np.intp)
                ends = np.append(0, fits["columns"].list.len().cum_sum().to_numpy().astype(np.intp))
                matrix = sparse.csr_array(
                    (np.ones(len(columns)), columns, ends), shape=(len(fits), self.scenario.p)
                )
                matrices[method.label] = fits["rep"].to_list(), matrix[:, free]
        return matrices

    @cached_property
    def selecting(self) -> list[str]:
        return [
            method
            for method, (_, matrix) in self._matrices.items()
            if matrix.sum(axis=1).min() < DENSE * matrix.shape[1]
        ]

    def sizes(self) -> pl.DataFrame:
        """A row per method: fewest, median and most variables, the share of empty models, and stability."""
        rows = []
        for method, (_, matrix) in self._matrices.items():
            sizes = matrix.sum(axis=1)
            stability = (
                stability_index(matrix, self.scenario.overlap)
                if method in self.selecting
                else (np.nan, np.nan)
            )
            rows.append((method, sizes.min(), np.median(sizes), sizes.max(), (sizes == 0).mean(), *stability))
        figures = ("fewest", "median", "most", "empty", "stability", "stability_se")
        schema = {"method": pl.String(), **dict.fromkeys(figures, pl.Float64())}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def agreement(self) -> pl.DataFrame:
        """method, other, value: the mean over splits of the Jaccard index, unless both selected nothing."""
        rows = []
        for method in self.selecting:
            for other in self.selecting:
                (reps, mine), (other_reps, theirs) = self._matrices[method], self._matrices[other]
                _, here, there = np.intersect1d(reps, other_reps, return_indices=True)
                both = mine[here].multiply(theirs[there]).sum(axis=1)
                either = mine[here].sum(axis=1) + theirs[there].sum(axis=1) - both
                shares = both[either > 0] / either[either > 0]
                rows.append((method, other, float(shares.mean()) if len(shares) else None))
        return pl.DataFrame(
            rows, {"method": pl.String, "other": pl.String, "value": pl.Float64}, orient="row"
        )

    def mean_shares(self) -> pl.DataFrame:
        """Free columns by their ``mean`` share over the selecting methods. ``most``: what over half reach."""
        free = np.delete(np.arange(self.scenario.p), self.kept)
        matrices = [self._matrices[method][1] for method in self.selecting]
        shares = np.array(
            [matrix.sum(axis=0) / matrix.shape[0] for matrix in matrices] or [np.zeros(len(free))]
        )
        most = np.quantile(shares, 0.5, axis=0, method="lower")
        frame = pl.DataFrame({"column": free, "mean": shares.mean(axis=0).round(12), "most": most})
        return frame.sort("mean", "column", descending=[True, False])

    def finals(self) -> pl.DataFrame:
        """Each method's fit to all rows: its outcome, parameters, coefficients and support."""
        finals = self.records.finals.filter(scenario=self.scenario.label)
        return finals.select(
            "method", "status", "message", "notices", "params", "intercept", *SPARSE, support=SUPPORT
        ).collect()

"""Thresholding a first estimate, one coefficient at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.methods.columns import needs_least_squares, nested_fits
from workbench_plugins.methods.first_stage import Estimate, first_estimate, first_estimates, resting_on
from workbench_plugins.methods.ols import OLS


@dataclass(frozen=True)
class Thresholding(wb.LambdaMethod):
    """Implement ``threshold``, which must give 0 wherever ``|z| <= lam``."""

    supports = frozenset({"offset"})
    wide_init: wb.Method = field(default=wb.named("lasso"), kw_only=True)

    def threshold(self, z: wb.FloatArray, lam: float | wb.FloatArray) -> wb.FloatArray:
        raise NotImplementedError

    def refuses(self, data: wb.Data) -> str | None:
        return needs_least_squares(data)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        # The kind of first estimate travels with the grid, so that smaller folds do not switch to the other.
        if grid is not None and "first" in grid:
            kind = str(grid["first"][0])
        else:
            weights = wb.prepare(data, self.standardize).usable_weights(data.penalty_weights)
            kind = "ols" if 2 * np.isfinite(weights).sum() <= rows_in_use(data) else "wide_init"
        init = OLS() if kind == "ols" else self.wide_init
        return self._path(data, first_estimate(init, data, self.standardize, rng), kind, grid)

    def paths(
        self, datasets: Sequence[wb.Data], rng: np.random.Generator, grid: wb.Grid
    ) -> Iterator[wb.Path]:
        if "first" not in grid or grid["first"][0] == "ols":
            return super().paths(datasets, rng, grid)
        firsts = first_estimates(self.wide_init, datasets, self.standardize, rng)
        return map(partial(self._path, kind="wide_init", grid=grid), datasets, firsts)

    def _path(self, data: wb.Data, first: Estimate, kind: str, grid: wb.Grid | None) -> wb.Path:
        problem, (z, converged) = wb.prepare(data, self.standardize), first
        weights = problem.usable_weights(data.penalty_weights)
        weights = np.where((z == 0) & (weights > 0), np.inf, problem.after_kept(weights))

        with np.errstate(divide="ignore", invalid="ignore"):
            leaves_at = np.where(weights == 0, np.inf, np.abs(z) / weights * problem.y_scale)
        # Slightly above, so that the first candidate is empty whichever way the division was rounded.
        top = leaves_at[weights > 0].max(initial=0) * (1 + 1e-12)
        # After an empty first stage, the lasso's top still gives the folds a curve to report.
        lambdas = self.lambdas(grid, top or problem.gradient_scale * problem.y_scale, data)
        ranked = np.argsort(-leaves_at, kind="stable")[: np.count_nonzero(leaves_at > lambdas.min())]
        values = self.threshold(z[ranked], np.outer(lambdas / problem.y_scale, weights[ranked]))
        params = {"lam": lambdas, "first": np.full(len(lambdas), kind)}
        path = problem.to_path(*self.finish(problem, ranked, values), params, notices=problem.notices(data))
        path.measures["shortfall"] = self.shortfall(data, path, weights)
        return resting_on(path, converged)

    def finish(
        self, problem: wb.Problem, ranked: wb.IntArray, values: wb.FloatArray
    ) -> tuple[wb.IntArray, wb.FloatArray]:
        """The final columns and coefficients. ``ranked`` is in the order of passing the threshold."""
        return ranked, values


@dataclass(frozen=True)
class HardThreshold(Thresholding):
    """Keep the columns whose first estimate exceeds lambda, and refit them by least squares.

    The first estimate is least squares when p <= n/2, and otherwise ``wide_init``.
    ``refit=False`` keeps its values unchanged.
    """

    name = "hard_threshold"
    stream_parameters = frozenset()
    refit: bool = field(default=True, kw_only=True)

    def threshold(self, z: wb.FloatArray, lam: float | wb.FloatArray) -> wb.FloatArray:
        return np.where(np.abs(z) > lam, z, 0.0)

    def finish(
        self, problem: wb.Problem, ranked: wb.IntArray, values: wb.FloatArray
    ) -> tuple[wb.IntArray, wb.FloatArray]:
        if not self.refit:
            return ranked, values
        used, fits = nested_fits(problem, ranked[: np.count_nonzero(problem.weights) - 1])
        return ranked[used], fits[np.count_nonzero(values[:, used], axis=1)]


@dataclass(frozen=True)
class SoftThreshold(Thresholding):
    """Move every coefficient of a first estimate towards zero by lambda, stopping at zero.

    The first estimate is least squares when p <= n/2, and otherwise ``wide_init``.
    """

    name = "soft_threshold"

    def threshold(self, z: wb.FloatArray, lam: float | wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.sign(z) * np.maximum(np.abs(z) - lam, 0))

"""Thresholding a first estimate, one coefficient at a time."""

from dataclasses import dataclass, field

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.methods.columns import needs_least_squares
from workbench_plugins.methods.first_stage import first_estimate, resting_on
from workbench_plugins.methods.ols import OLS


@dataclass(frozen=True)
class Thresholding(wb.LambdaMethod):
    """Implement ``threshold``, which must give 0 wherever ``|z| <= lam``."""

    wide_init: wb.Method = field(default=wb.named("ridge(tune=gcv)"), kw_only=True)

    def threshold(self, z: wb.FloatArray, lam: float | wb.FloatArray) -> wb.FloatArray:
        raise NotImplementedError

    def refuses(self, data: wb.Data) -> str | None:
        return needs_least_squares(data)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        problem = wb.prepare(data, self.standardize)
        weights = problem.usable_weights(data.penalty_weights)
        # The kind of first estimate travels with the grid, so that smaller folds do not switch to the other.
        if grid is not None and "first" in grid:
            kind = str(grid["first"][0])
        else:
            kind = "ols" if 2 * np.isfinite(weights).sum() <= rows_in_use(data) else "wide_init"
        z, converged = first_estimate(OLS() if kind == "ols" else self.wide_init, data, problem, rng)
        weights = problem.after_kept(weights)

        with np.errstate(divide="ignore", invalid="ignore"):
            leaves_at = np.abs(z) / weights * problem.y_scale
        # Slightly above, so that the first candidate is empty whichever way the division was rounded.
        lambdas = self.lambdas(grid, leaves_at[weights > 0].max(initial=0) * (1 + 1e-12), data)
        columns = ((leaves_at > lambdas.min()) | (weights == 0)).nonzero()[0]
        values = self.threshold(z[columns], np.outer(lambdas / problem.y_scale, weights[columns]))
        params = {"lam": lambdas, "first": np.full(len(lambdas), kind)}
        return resting_on(problem.to_path(columns, values, params, notices=problem.notices(data)), converged)


@dataclass(frozen=True)
class HardThreshold(Thresholding):
    """Keep the coefficients of a first estimate that exceed lambda, unchanged.

    The first estimate is least squares when p <= n/2, and otherwise ``wide_init``.
    """

    name = "hard_threshold"

    def threshold(self, z: wb.FloatArray, lam: float | wb.FloatArray) -> wb.FloatArray:
        return np.where(np.abs(z) > lam, z, 0.0)


@dataclass(frozen=True)
class SoftThreshold(Thresholding):
    """Move every coefficient of a first estimate towards zero by lambda, stopping at zero.

    The first estimate is least squares when p <= n/2, and otherwise ``wide_init``.
    """

    name = "soft_threshold"

    def threshold(self, z: wb.FloatArray, lam: float | wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.sign(z) * np.maximum(np.abs(z) - lam, 0))

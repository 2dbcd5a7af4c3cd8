from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.methods.wald import with_naive_intervals


@dataclass(frozen=True)
class OLS(wb.Method):
    """Least squares on all columns, with no selection. Maximum likelihood for other families."""

    name = "ols"
    selects = False
    estimates_dispersion = True
    supports = frozenset({"loss", "positive", "no_intercept", "offset", "status", "entry", "strata"})

    @property
    def tunable(self) -> bool:
        return False

    def allowed(self, data: wb.Data) -> wb.FloatArray | None:
        """Penalty weights, with infinity for the columns to leave out."""
        return data.penalty_weights

    def columns(self, data: wb.Data) -> wb.IntArray:
        return np.isfinite(wb.prepare(data.merged()).usable_weights(self.allowed(data))).nonzero()[0]

    def refuses(self, data: wb.Data) -> str | None:
        n = rows_in_use(data)
        if data.p >= n and (count := len(self.columns(data))) >= n:
            return f"an unpenalised fit of {count} columns needs more than {n} rows"
        return None

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        # The textbook's intervals are those of a fit without constraints.
        return self.solve(data) if data.constraints else with_naive_intervals(self.solve(data), data)

    def solve(self, data: wb.Data) -> wb.Path:
        problem = wb.prepare(data.merged())
        columns, values, converged, intercepts = wb.refit(problem, self.columns(data))
        return problem.to_path(
            columns, values, intercepts=intercepts, converged=converged, notices=problem.notices(data)
        )

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.methods.first_stage import (
    Estimate,
    adaptive_weights,
    first_estimate,
    first_estimates,
    resting_on,
)
from workbench_plugins.methods.lasso_based import LassoBased


@dataclass(frozen=True)
class AdaptiveLasso(LassoBased):
    """Zou's adaptive lasso: each penalty is weighted by |b|^-gamma, for a first estimate b from ``init``.

    ``init`` is any method, tuned on its own; ``lasso``, ``ols`` and ``ridge`` are usual.
    A column that it leaves out stays out.
    """

    name = "adaptive_lasso"
    supports = frozenset({"loss", "positive", "no_intercept", "offset", "status", "entry", "strata"})
    default_order = 20
    gallery_weights = (3.0, 1.0)
    init: wb.Method = field(default=wb.named("lasso"))
    gamma: Annotated[float, wb.Range(gt=0, le=10)] = 1.0

    def refuses(self, data: wb.Data) -> str | None:
        if reason := self.init.obstacle(data):
            return f"its first stage cannot apply: {reason}"
        return super().refuses(data)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        first = first_estimate(self.init, data, self.standardize, rng)
        weighted = self._weighted(data, first)
        # The weights spread the lambdas at which columns enter, so the usual grid would stop too soon.
        depth = 1 + self.gamma
        path = self.lasso(self.usual_ratio(data) ** depth).path(weighted, rng, grid)
        if len(path) == 1:
            # After an empty first stage, the plain lasso's top still gives the folds a curve to report.
            problem = wb.prepare(data, self.standardize)
            lambdas = self.lambdas(grid, problem.gradient_scale * problem.y_scale, data, depth)
            if len(lambdas) > 1:
                path = self.lasso().path(weighted, rng, {"lam": lambdas})
        return resting_on(path, first.converged)

    @property
    def resumes(self) -> bool:
        return self.solver.resumes

    def stretches(self, datasets: Sequence[wb.Data], rng: np.random.Generator) -> wb.Stretches:
        firsts = first_estimates(self.init, datasets, self.standardize, rng)
        paths = self.lasso().stretches(list(map(self._weighted, datasets, firsts)), rng)
        converged = [first.converged for first in firsts]
        # Left as they are, the paths of small folds are scored at once.
        return paths if all(converged) else lambda grid: map(resting_on, paths(grid), converged)

    def _weighted(self, data: wb.Data, first: Estimate) -> wb.Data:
        return data.with_penalty_weights(adaptive_weights(first.z, self.gamma, data.penalty_weights))

    def threshold(self, z: wb.FloatArray, lam: float) -> wb.FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.sign(z) * np.fmax(np.abs(z) - lam / np.abs(z) ** self.gamma, 0))

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import Given, needs_least_squares
from workbench_plugins.methods.first_stage import (
    Estimate,
    adaptive_weights,
    first_estimate,
    first_estimates,
    resting_on,
)
from workbench_plugins.solvers.gram import path_on_gram
from workbench_plugins.solvers.kernels.descent import new_state
from workbench_plugins.solvers.kernels.pieces import Pieces

MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Garrote(wb.LambdaMethod):
    """Breiman's non-negative garrote: rescale a first estimate by factors c >= 0, penalising lam * sum(c).

    It is the adaptive lasso with gamma 1, except that no coefficient may change its first sign.
    """

    name = "garrote"
    supports = frozenset({"offset"})
    init: wb.Method = field(default=wb.named("ols"))

    def refuses(self, data: wb.Data) -> str | None:
        reason = self.init.refuses(data)
        return needs_least_squares(data) or (reason and f"its first stage cannot apply: {reason}")

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        return self._path(data, first_estimate(self.init, data, self.standardize, rng), grid)

    def paths(
        self, datasets: Sequence[wb.Data], rng: np.random.Generator, grid: wb.Grid
    ) -> Iterator[wb.Path]:
        firsts = first_estimates(self.init, datasets, self.standardize, rng)
        return map(partial(self._path, grid=grid), datasets, firsts)

    def _path(self, data: wb.Data, estimate: Estimate, grid: wb.Grid | None) -> wb.Path:
        problem, (first, converged) = wb.prepare(data, self.standardize), estimate
        weights = problem.usable_weights(adaptive_weights(first, 1.0, data.penalty_weights))
        weights = problem.after_kept(weights)
        kept, free = (weights == 0).nonzero()[0], ((weights > 0) & (weights < np.inf)).nonzero()[0]
        if len(free) > MOST_COLUMNS:
            raise wb.NotApplicable(
                f"it takes at most {MOST_COLUMNS} columns from its first stage, not {len(free)}"
            )
        given = Given.kept(problem, kept, free)
        # Columns of variance 1, turned so that every coefficient must be positive.
        turn = np.sign(first[free]) / problem.spread[free]
        neg_gradient, cost = given.correlations * turn, weights[free] / problem.spread[free]
        lambdas = self.lambdas(grid, (neg_gradient / cost).max(initial=0) * problem.y_scale, data, depth=2)
        y_spread = float(problem.weights @ np.square(problem.y)) ** 0.5
        sizes, solved = _non_negative(
            given.gram * np.outer(turn, turn), neg_gradient, cost, lambdas / problem.y_scale, y_spread
        )
        path = problem.to_path(
            np.concatenate([kept, free]),
            given.with_kept(sizes * turn),
            {"lam": lambdas},
            converged=solved,
            notices=problem.notices(data),
        )
        path.measures["shortfall"] = self.shortfall(data, path, weights)
        return resting_on(path, converged)

    def threshold(self, z: wb.FloatArray, lam: float) -> wb.FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(z * np.fmax(1 - lam / np.square(z), 0))


def _non_negative(
    gram: wb.FloatArray,
    neg_gradient: wb.FloatArray,
    cost: wb.FloatArray,
    lambdas: wb.FloatArray,
    bound: float,
) -> tuple[wb.FloatArray, wb.BoolArray]:
    """For each lambda, the b >= 0 that minimises b'Gb / 2 - (neg_gradient - lambda cost)'b, and convergence.

    It is a lasso with ``bound`` times ``|b| - b`` added. No gradient is as large, so no b is negative.
    """
    p, pieces = len(gram), np.array([[[0.0, bound, 0.0]], [[0.0, 1.0, 0.0]]])
    tolerance = wb.TOLERANCE * float(np.abs(neg_gradient).max(initial=0))
    return path_on_gram(
        Pieces(pieces), gram, neg_gradient + bound, np.zeros(p), cost, lambdas, tolerance, new_state(p)
    )

from dataclasses import dataclass, field

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import DEPENDENT, Given, needs_least_squares
from workbench_plugins.methods.first_stage import adaptive_weights, first_estimate, resting_on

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
        problem = wb.prepare(data, self.standardize)
        first, converged = first_estimate(self.init, data, problem, rng)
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
        sizes = _non_negative(
            given.gram * np.outer(turn, turn), neg_gradient, np.outer(lambdas / problem.y_scale, cost)
        )
        path = problem.to_path(
            np.concatenate([kept, free]),
            given.with_kept(sizes * turn),
            {"lam": lambdas},
            notices=problem.notices(data),
        )
        path.measures["shortfall"] = self.shortfall(data, path, weights)
        return resting_on(path, converged)

    def threshold(self, z: wb.FloatArray, lam: float) -> wb.FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(z * np.fmax(1 - lam / np.square(z), 0))

    def warm_up(self) -> None:
        _non_negative(np.eye(1), np.ones(1), np.zeros((1, 1)))


def _non_negative(gram: wb.FloatArray, neg_gradient: wb.FloatArray, costs: wb.FloatArray) -> wb.FloatArray:
    """The b >= 0 that minimises b'Gb / 2 - (neg_gradient - cost)'b, for each row of ``costs``."""
    from scipy.optimize import nnls

    sizes = np.zeros(costs.shape)
    # The margin keeps the model empty at the top of the grid, whichever way that was rounded.
    entered = np.flatnonzero((neg_gradient > costs * (1 + 1e-12)).any(axis=1))
    if len(entered):
        # With G = LL', this is non-negative least squares on L'. The trace of ridge admits collinear columns.
        factor = np.linalg.cholesky(gram + DEPENDENT * np.eye(len(gram)))
        # A column that costs more than any gradient never enters, and its full cost would swamp the others.
        targets = np.linalg.solve(
            factor, (neg_gradient - np.minimum(costs[entered], 1e6 * np.abs(neg_gradient).max())).T
        )
        for row, target in zip(entered, targets.T, strict=True):
            sizes[row] = nnls(factor.T, target, maxiter=30 * len(gram))[0]
    return sizes

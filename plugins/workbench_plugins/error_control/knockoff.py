import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

import workbench as wb
from workbench_plugins.error_control import constructions
from workbench_plugins.error_control.base import Level, OnCompleteRows
from workbench_plugins.error_control.nodewise import too_wide
from workbench_plugins.methods.columns import DEPENDENT, inverse_root, kept_and_free
from workbench_plugins.metrics.ranking import entry_scores
from workbench_plugins.tuners.criteria import AIC, GCV

WELL_POSED = 1e-7
FIXED_X = "Fixed-X knockoffs: the guarantee is for a linear model with independent errors."
MODEL_X = (
    "Model-X knockoffs: the guarantee is approximate, because each predictor is modelled by a sparse linear "
    "regression on the others."
)


@dataclass(frozen=True)
class Knockoff(OnCompleteRows):
    """The knockoff+ filter: a false discovery rate of ``q``, by racing each column against a fake copy.

    The copies are fixed-X for least squares with more than two rows per column, and otherwise model-X. A
    column's score is the size of its coefficient in ``then``, less that of its copy, each discounted if it
    rests on noisy rows. It selects no columns, or at least 1 / q. Barber and Candès's original has
    ``construction=equicorrelated`` and ``statistic=entry``, the order of entry on the path, which lose power
    where columns are correlated.
    """

    name = "knockoff"
    supports = frozenset({"loss", "offset", "status", "entry"})
    q: Level = 0.1
    construction: Literal["maximum_entropy", "equicorrelated"] = "maximum_entropy"
    statistic: Literal["coefficient", "entry"] = "coefficient"
    then: wb.Method = field(
        default=wb.named("lasso(n_lambdas=50, lambda_ratio=0.02, tune=gcv)"), kw_only=True
    )

    @property
    def guarantee(self) -> wb.Guarantee:
        return wb.Guarantee("fdr", self.q)

    @property
    def fewest(self) -> int:
        """The smallest selection, other than none, whose estimated false discovery rate can be q."""
        return math.ceil(round(1 / self.q, 9))

    def refuses(self, data: wb.Data) -> str | None:
        if data.p < self.fewest:
            return f"at this q it selects nothing from under {self.fewest} columns; raise q, or try bh"
        return too_wide(data) or super().refuses(data) or self.then.obstacle(data)

    def on_complete(self, data: wb.Data, rng: np.random.Generator) -> wb.Selection:
        problem = wb.prepare(data)
        kept, free = kept_and_free(problem, data)
        given = problem.columns(kept) @ inverse_root(problem.gram(kept))
        X = problem.columns(free)
        X -= given @ (given.T @ X / data.n)
        new = X.var(axis=0) > DEPENDENT
        free, X = free[new], X[:, new] / X[:, new].std(axis=0)
        scores, p_values, notices = np.full(data.p, np.nan), np.full(data.p, np.nan), problem.notices(data)
        if len(free):
            copies, assumption = self._copies(X, given, data, rng)
            scores[free] = self._contest(X, copies, given, data, free, rng)
            p_values[free], notices = q_values(scores[free]), (*notices, assumption)
        chosen = (p_values <= self.q).nonzero()[0]
        if not len(chosen):
            notices += (f"At this q, the filter selects nothing unless it finds {self.fewest} columns.",)
        return wb.Selection(support=np.r_[kept, chosen], scores=scores, p_values=p_values, notices=notices)

    def _copies(
        self, X: wb.FloatArray, given: wb.FloatArray, data: wb.Data, rng: np.random.Generator
    ) -> tuple[wb.FloatArray, str]:
        """Also what they assume. ``given`` spans the kept columns."""
        n, p = X.shape
        choose, spanned = getattr(constructions, self.construction), np.column_stack([np.ones(n), given, X])
        # Fixed-X copies need a statistic that sees y only through X'y.
        if data.family.is_least_squares and self.then.own_loss is None and n >= spanned.shape[1] + p:
            values, vectors = np.linalg.eigh(X.T @ X / n)
            if values[0] > WELL_POSED:
                theta, noise = vectors / values @ vectors.T, constructions.orthogonal_noise(spanned, p, rng)
                return constructions.copies(X, theta, choose(theta), noise), FIXED_X
        theta = constructions.sparse_precision(X)
        noise = constructions.shuffled_residuals(X, theta, rng)
        return constructions.copies(X, theta, choose(theta), noise), MODEL_X

    def _contest(
        self,
        X: wb.FloatArray,
        copies: wb.FloatArray,
        given: wb.FloatArray,
        data: wb.Data,
        free: wb.IntArray,
        rng: np.random.Generator,
    ) -> wb.FloatArray:
        # In a random order, so that no tie favours the real columns.
        order = rng.permutation(2 * len(free))
        weights = np.ones(len(free)) if data.penalty_weights is None else data.penalty_weights[free]
        both = wb.Data(
            np.hstack([np.hstack([X, copies])[:, order], given]),
            data.y,
            family=data.family,
            penalty_weights=np.r_[np.tile(weights, 2)[order], np.zeros(given.shape[1])],
            **data.beside_y,
        )
        scale = wb.prepare(both).x_scale
        if self.statistic == "coefficient":
            # A partial likelihood has a large constant, which makes GCV stop at the empty model.
            by_aic = data.status is not None and isinstance(self.then.tune, GCV)
            fit = (replace(self.then, tune=AIC()) if by_aic else self.then).fit(both, rng)
            sizes = np.abs(fit.coef * scale) / _excess_noise(both, fit)
            real, fake = sizes[order.argsort()].reshape(2, -1)
            return np.asarray(real - fake)
        real, fake = entry_scores(self.then.checked_path(both, rng), scale)[order.argsort()].reshape(2, -1)
        return np.asarray(np.maximum(real, fake) * np.sign(real - fake))


def _excess_noise(data: wb.Data, fit: wb.Fit) -> wb.FloatArray:
    """For each selected column, its sandwich error over the usual one; at least 1.

    A real column can mark noisy rows, and its copy cannot, so it would win with no effect on the mean.
    """
    squares = np.square(data.loss.neg_gradient(wb.linear_predictor(data.X, fit.coef, fit.intercept)))
    ratios = np.ones(data.p)
    if squares.any():
        ratios[fit.support] = squares @ np.square(wb.prepare(data).columns(fit.support)) / squares.sum()
    return np.sqrt(np.maximum(ratios, 1.0))


def q_values(scores: wb.FloatArray) -> wb.FloatArray:
    """For each column, the smallest q at which knockoff+ selects it."""
    thresholds, ordered = np.unique(scores[scores > 0]), np.sort(scores)
    above = len(scores) - ordered.searchsorted(thresholds)
    estimates = np.minimum.accumulate((1 + ordered.searchsorted(-thresholds, "right")) / above)
    return np.asarray(np.append(1.0, np.minimum(estimates, 1))[thresholds.searchsorted(scores, "right")])

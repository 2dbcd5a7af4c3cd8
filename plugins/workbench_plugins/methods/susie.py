"""The sum of single effects of Wang, Sarkar, Carbonetto and Stephens."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use
from workbench_plugins.families.exponential import exponentiate
from workbench_plugins.methods.columns import DEPENDENT, inverse_root, needs_least_squares

MOST_SWEEPS = 1000
SETTLED = 1e-3
"""The rise in the evidence lower bound at which the sweeps stop, as in susieR."""
LEAST_NOISE = 1e-4
"""As a share of y's variance."""
MOST_STEPS = 200
EVIDENCE = 3
"""The Bayes factor that a column needs for an effect to count towards selecting it. Ten effects that are
next to nothing, spread over ten columns, would otherwise give each a probability of 0.65."""
DENSE = "Predictions use the posterior mean of every column, whether it is selected or not."


@dataclass(frozen=True)
class Susie(wb.Method):
    """SuSiE: a Bayesian regression on a sum of up to ``effects`` effects, each of one column that is unknown.

    The scores are inclusion probabilities, and the coefficients the posterior mean. It selects the columns
    whose probability is at least ``pip``, leaving out effects too faint to point to them. With
    ``credible=0.95``, it selects those of susieR's credible sets instead: the sets whose columns all
    correlate by at least ``purity``.
    """

    name = "susie"
    supports = frozenset({"offset"})
    effects: Annotated[int, wb.Range(ge=1)] = 10
    pip: Annotated[float, wb.Range(gt=0, le=1)] = field(default=0.5, kw_only=True)
    credible: Annotated[float, wb.Range(gt=0, lt=1)] | None = field(default=None, kw_only=True)
    purity: Annotated[float, wb.Range(ge=0, le=1)] = field(default=0.5, kw_only=True)

    def __post_init__(self) -> None:
        if self.credible is not None and self.pip != Susie.pip:
            raise ValueError("give pip or credible, not both")
        if self.credible is None and self.purity != Susie.purity:
            raise ValueError("purity is of credible sets, so it needs credible=, such as 0.95")

    @property
    def tunable(self) -> bool:
        return False

    def refuses(self, data: wb.Data) -> str | None:
        return needs_least_squares(data)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        problem = wb.prepare(data)
        design = _Design(problem, data)
        effects, converged = _sweep(design, min(self.effects, len(design.free)))
        shares = np.array([each.shares for each in effects]).reshape(len(effects), len(design.free))
        probabilities = 1 - (1 - shares).prod(axis=0)
        if self.credible is None:
            least = EVIDENCE * np.exp([-each.log_factor for each in effects])
            clear = np.where(shares * len(design.free) >= least[:, None], shares, 0)
            # Two equal columns have half of a certain effect each, up to rounding.
            chosen = (1 - (1 - clear).prod(axis=0) >= self.pip - 1e-9).nonzero()[0]
        else:
            sets = (self._credible_set(each, self.credible, design) for each in shares)
            chosen = np.concatenate([np.arange(0), *sets])
        scores = np.zeros(data.p)
        scores[design.kept], scores[design.free] = 1.0, probabilities
        mean = sum((each.mean for each in effects), np.zeros(len(design.free)))
        path = problem.to_path(
            np.concatenate([design.kept, design.free]),
            design.coefficients(mean)[None],
            converged=np.array([converged]),
            notices=(*problem.notices(data), DENSE),
        )
        return path.replace(
            selections=wb.Selection(support=np.union1d(design.kept, design.free[chosen]), scores=scores)
        )

    def _credible_set(self, shares: wb.FloatArray, level: float, design: "_Design") -> wb.IntArray:
        """The fewest columns that hold the effect with probability ``level``, if they are pure."""
        order = np.argsort(-shares, kind="stable")
        members = order[: shares[order].cumsum().searchsorted(level) + 1]
        # A diffuse effect's set has most of the columns, and a few of them show that it is not pure.
        is_pure = all(
            np.abs(design.correlations_of(some)).min() >= self.purity - DEPENDENT
            for some in (members[:: len(members) // 20 + 1], members)
            if self.purity
        )
        return members if is_pure else members[:0]


class _Design:
    """The free columns and y, less what the kept columns explain, and then scaled to variance 1."""

    def __init__(self, problem: wb.Problem, data: wb.Data) -> None:
        self.problem = problem
        self.kept = (problem.usable_weights(data.penalty_weights) == 0).nonzero()[0]
        self.root = inverse_root(problem.gram(self.kept))
        self.n = rows_in_use(data) - self.root.shape[1]
        along = (
            problem.cross(problem.columns(self.kept) @ self.root) if len(self.kept) else np.empty((data.p, 0))
        )
        self.along_y = problem.correlations[self.kept] @ self.root
        left = problem.varies - np.vecdot(along, along)
        # Equal columns all stay, and share their effect's probability.
        weights = problem.after_kept(problem.usable_weights(data.penalty_weights, keep_twins=True))
        is_free = (weights > 0) & (weights < np.inf) & (left > DEPENDENT) & (problem.gradient_scale > 0)
        self.free = is_free.nonzero()[0]
        self.along, self.scale = along[self.free], np.sqrt(left[self.free])
        self.y_scale = math.sqrt(max(1 - self.along_y @ self.along_y, 1e-300))
        self.with_y = (problem.correlations[self.free] - self.along @ self.along_y) / (
            self.scale * self.y_scale
        )
        self._gram = problem.gram(self.free) if problem.has_full_gram else None
        self._columns = None if problem.has_full_gram else problem.columns(self.free)

    def times(self, coefs: wb.FloatArray) -> wb.FloatArray:
        """The columns' correlation matrix times these."""
        coefs = coefs / self.scale
        if self._columns is None:
            product = self._gram @ coefs
        else:
            product = (self.problem.weights * (self._columns @ coefs)) @ self._columns
        return np.asarray((product - self.along @ (coefs @ self.along)) / self.scale)

    def correlations_of(self, some: wb.IntArray) -> wb.FloatArray:
        along, scale = self.along[some], self.scale[some]
        return np.asarray((self.problem.gram(self.free[some]) - along @ along.T) / np.outer(scale, scale))

    def coefficients(self, coefs: wb.FloatArray) -> wb.FloatArray:
        """From the free columns' here, the kept and the free ones' on the problem's scale."""
        free = coefs * self.y_scale / self.scale
        return np.concatenate([self.root @ (self.along_y - free @ self.along), free])


class _Effect(NamedTuple):
    shares: wb.FloatArray
    """The probability that it is each column's."""
    mean: wb.FloatArray
    fitted: wb.FloatArray
    """Each column's covariance with the effect's mean prediction."""
    variance: float
    """Of its prediction about that mean."""
    divergence: float
    """Kullback and Leibler's, of its posterior from its prior."""
    log_factor: float
    """Of its Bayes factor against no effect, which is the mean of the columns' own."""


def _sweep(design: _Design, count: int) -> tuple[list[_Effect], bool]:
    """Fit each effect in turn to what the others leave. Those whose prior variance is 0 are not returned."""
    effects: list[_Effect | None] = [None] * count
    n, left, bound = design.n, design.with_y.copy(), -math.inf
    noise = n / max(n - 1, 1)
    for _ in range(MOST_SWEEPS):
        is_empty = False
        for place, old in enumerate(effects):
            # Nothing has changed since the last one found nothing.
            if old is None and is_empty:
                continue
            target = left if old is None else left + old.fitted
            new = effects[place] = _single_effect(target, noise / n, design.times)
            left, is_empty = target if new is None else target - new.fitted, new is None
        found = [each for each in effects if each is not None]
        error = 1 + sum(each.variance - each.mean @ (design.with_y + left) for each in found)
        before, bound = (
            bound,
            -n / 2 * (math.log(noise) + error / noise) - sum(each.divergence for each in found),
        )
        if bound - before < SETTLED:
            return found, True
        noise = max(error, LEAST_NOISE * n / max(n - 1, 1))
    return found, False


def _single_effect(
    slopes: wb.FloatArray, error: float, times: Callable[[wb.FloatArray], wb.FloatArray]
) -> _Effect | None:
    """From each column's own least-squares slope, and the variance of those. None if no effect fits best."""
    shares = np.empty(len(slopes))
    shrinkage, log_factor = _best_prior(np.square(slopes) / error, shares)
    if log_factor <= 0:
        return None
    mean = shrinkage * shares * slopes
    fitted, covariance = times(mean), float(mean @ slopes)
    square = shrinkage * (covariance + error)
    divergence = (covariance - square / 2) / error - log_factor
    return _Effect(shares, mean, fitted, square - float(mean @ fitted), divergence, log_factor)


@wb.kernel
def _best_prior(squares: wb.FloatArray, shares: wb.FloatArray) -> tuple[float, float]:
    """The shrinkage t under the likeliest prior variance, and the log of its Bayes factor. Fills ``shares``.

    With z^2 in ``squares``, a column's factor is sqrt(1 - t) exp(t z^2 / 2). Their mean has a maximum where
    1 / (1 - t) equals the mean of z^2 under the shares. That mean rises with t, so to iterate the equation
    from the largest z^2 is to descend to the last maximum.
    """
    top = mean = 0.0
    for each in squares:
        top = mean = max(top, each)
    shrinkage = total = 0.0
    for _ in range(MOST_STEPS):
        if mean <= 1:
            return 0.0, 0.0
        if abs(1 - 1 / mean - shrinkage) < 1e-7:
            break
        shrinkage, total, mean = 1 - 1 / mean, 0.0, 0.0
        for j in range(len(squares)):
            shares[j] = shrinkage * (squares[j] - top) / 2
        exponentiate(shares)
        for j in range(len(squares)):
            total, mean = total + shares[j], mean + shares[j] * squares[j]
        mean /= total
    for j in range(len(squares)):
        shares[j] /= total
    return shrinkage, (math.log(1 - shrinkage) + shrinkage * top) / 2 + math.log(total / len(squares))

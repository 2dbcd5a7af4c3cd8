import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.counts import sample_size
from workbench_plugins.error_control.base import Controlling, Level
from workbench_plugins.error_control.wald import needs_likelihood, wald
from workbench_plugins.methods.columns import kept_and_free
from workbench_plugins.methods.halves import halves

SMALLEST_QUANTILE = 0.05
FEWEST_ROWS = 12


@dataclass(frozen=True)
class MultiSplit(Controlling):
    """Multiple sample splitting: ``then`` selects on half of the rows, and the other half tests its choice.

    The p-values of ``splits`` random splits are combined as by Meinshausen, Meier and Bühlmann. That keeps
    the family-wise error rate at ``alpha``, as far as each half's selection holds the true variables.
    """

    name = "multi_split"
    supports = frozenset({"loss", "offset", "status"})
    then: wb.Method = field(default=wb.named("lasso(n_lambdas=50, tune=cv(folds=5))"))
    alpha: Level = 0.05
    splits: Annotated[int, wb.Range(ge=1, le=10_000)] = 50

    @property
    def guarantee(self) -> wb.Guarantee:
        return wb.Guarantee("fwer", self.alpha)

    def refuses(self, data: wb.Data) -> str | None:
        if data.n < FEWEST_ROWS:
            return f"it needs at least {FEWEST_ROWS} rows to halve"
        return super().refuses(data) or needs_likelihood(data) or self.then.obstacle(data)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Selection:
        problem = wb.prepare(data)
        kept, free = kept_and_free(problem, data)
        each = [
            self._split(first, second, kept, free, rng) for first, second in halves(data, self.splits, rng)
        ]
        p_values = np.full(data.p, np.nan)
        p_values[free] = combined(np.array(each)[:, free])
        return wb.Selection(
            support=np.concatenate([kept, (p_values <= self.alpha).nonzero()[0]]),
            p_values=p_values,
            notices=problem.notices(data),
        )

    def _split(
        self, first: wb.Data, second: wb.Data, kept: wb.IntArray, free: wb.IntArray, rng: np.random.Generator
    ) -> wb.FloatArray:
        """Bonferroni's p-values for the columns that the first half selects, and 1 for the others."""
        fit = self.then.fit(first, rng)
        chosen = np.intersect1d(fit.support, free)
        # The tests need rows to spare, so the smallest effects give way.
        effects = np.abs(fit.coef[chosen]) * wb.prepare(first).x_scale[chosen]
        chosen = chosen[
            np.argsort(-effects, kind="stable")[: max((sample_size(second) - len(kept)) // 2 - 1, 0)]
        ]
        p_values = np.ones(first.p)
        if len(chosen):
            columns = np.concatenate([chosen, kept])
            tests = wald(wb.prepare(second.select(columns)), np.arange(len(columns)))
            p_values[chosen] = np.fmin(tests.p_values[: len(chosen)] * len(chosen), 1.0)
        return p_values


def combined(p_values: wb.FloatArray) -> wb.FloatArray:
    """The smallest of the quantiles, each over its level, and charged for the search among levels."""
    count = len(p_values)
    first = math.ceil(SMALLEST_QUANTILE * count)
    levels = np.arange(first, count + 1) / count
    best = (np.sort(p_values, axis=0)[first - 1 :] / levels[:, None]).min(axis=0)
    return np.asarray(np.minimum(best * (1 - math.log(levels[0])), 1.0))

import math
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.error_control.base import FEWEST_ROWS, Controlling, Level
from workbench_plugins.error_control.splitting import Splitting
from workbench_plugins.methods.halves import DOUBT, Rounds, half_rows
from workbench_plugins.methods.wald import Tests, needs_likelihood

SMALLEST_QUANTILE = 0.05
COMPLETE = "Each test uses the rows that have no missing cell in its columns."


@dataclass(frozen=True)
class MultiSplit(Controlling):
    """Multiple sample splitting: ``then`` selects on half of the rows, and the other half tests its choice.

    The p-values of random splits are combined as by Meinshausen, Meier and Bühlmann. That keeps the
    family-wise error rate at ``alpha``, as far as each half's model holds the true variables. So a selected
    column is tested beside any correlate that would have fitted about as well. It draws ``splits`` at a time,
    until other splits would hardly select otherwise, or for ``rounds`` rounds: by default 4, and one more for
    each 100 columns, up to 12. ``tests`` is as for ``bh``.
    """

    name = "multi_split"
    supports = frozenset({"loss", "offset", "status", "entry", "strata"})
    stream_parameters = frozenset({"then", "alpha", "splits"})
    then: wb.Method = field(default=wb.named("lasso(n_lambdas=20, lambda_ratio=0.03, tune=bic)"))
    alpha: Level = 0.05
    splits: Annotated[int, wb.Range(ge=1, le=10_000)] = 50
    rounds: Rounds | None = field(default=None, kw_only=True)
    tests: Tests = field(default="robust", kw_only=True)

    @property
    def guarantee(self) -> wb.Guarantee:
        return wb.Guarantee("fwer", self.alpha)

    def refuses(self, data: wb.Data) -> str | None:
        if data.n < FEWEST_ROWS:
            return f"it needs at least {FEWEST_ROWS} rows to halve"
        return super().refuses(data) or needs_likelihood(data) or self.then.obstacle(data)

    def select(self, data: wb.Data, rng: np.random.Generator) -> wb.Selection:
        splitting = Splitting(data, self.then, self.tests)
        found: list[dict[int, float]] = []
        # Among more columns, what a half selects depends more on the split.
        for _ in range(self.rounds or min(4 + data.p // 100, 12)):
            pairs = half_rows(data, math.ceil(self.splits / 2), rng)
            both_ways = ((seed, rows) for seed, pair in pairs for rows in (pair, pair[::-1]))
            for seed, (first, second) in islice(both_ways, self.splits):
                found.append(splitting.p_values(first, second, seed, rng))
            tested = sorted(set().union(*found))
            each = np.array([[split.get(column, 1.0) for column in tested] for split in found])
            if np.array_equal(combined(each, -DOUBT) <= self.alpha, combined(each, DOUBT) <= self.alpha):
                break
        p_values = np.full(data.p, np.nan)
        p_values[splitting.free] = 1.0
        p_values[tested] = combined(each)
        return wb.Selection(
            support=np.concatenate([splitting.kept, (p_values <= self.alpha).nonzero()[0]]),
            p_values=p_values,
            notices=(*splitting.problem.notices(data), *([] if splitting.known.all() else [COMPLETE])),
        )


def combined(p_values: wb.FloatArray, shift: float = 0.0) -> wb.FloatArray:
    """The smallest of the quantiles, each over its level, and charged for the search among levels.

    ``shift`` moves each quantile by so many standard errors of its rank, towards what other splits may give.
    """
    count, width = p_values.shape
    ranks = np.arange(math.ceil(SMALLEST_QUANTILE * count), count + 1)
    levels = ranks / count
    shifted = np.rint(ranks + shift * np.sqrt(ranks * (1 - levels))).astype(np.intp).clip(0, count + 1)
    ordered = np.vstack([np.zeros(width), np.sort(p_values, axis=0), np.ones(width)])
    best = (ordered[shifted] / levels[:, None]).min(axis=0)
    return np.asarray(np.minimum(best * (1 - math.log(levels[0])), 1.0))

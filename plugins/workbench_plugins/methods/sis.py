from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.counts import screening_size
from workbench_plugins.methods.columns import kept_and_free
from workbench_plugins.methods.screening import best, screening_gains


@dataclass(frozen=True)
class SIS(wb.Method):
    """Sure independence screening: keep the columns most correlated with y, and run ``then`` on them.

    ``keep`` is n / ln n by default, counting events for survival times. Other families rank by marginal
    likelihood. Columns of penalty weight 0 come on top of ``keep``, and the others are ranked given them.
    """

    name = "sis"
    supports = frozenset({"loss", "positive", "no_intercept", "offset", "status", "entry", "strata"})
    default_order = 70
    then: wb.Method = field(default=wb.named("scad"))
    keep: Annotated[int, wb.Range(ge=0)] | None = None

    @classmethod
    def is_default_for(cls, replicate: wb.Replicate) -> bool:
        return replicate.train.p > replicate.train.n

    @property
    def tunable(self) -> bool:
        return self.then.tunable

    @property
    def continues_with(self) -> wb.Method:
        return self.then

    def refuses(self, data: wb.Data) -> str | None:
        if self.then.guarantee and data.p > self.room(data):
            return (
                f"{self.then.name} cannot keep its promise on columns that the same rows have screened; "
                f"multi_split(then={self.name}) screens and tests on different rows"
            )
        # What `then` says of all the columns is beside the point, as it will see only a few.
        return (
            None
            if data.family.is_least_squares and not data.features
            else self.then.obstacle(data.select(np.arange(0)))
        )

    def room(self, data: wb.Data) -> int:
        return screening_size(data) if self.keep is None else self.keep

    def screen(self, data: wb.Data, rng: np.random.Generator) -> wb.IntArray:
        """The columns that go on, in their original order."""
        problem, room = wb.prepare(data), self.room(data)
        kept, free = kept_and_free(problem, data)
        if len(free) > room:
            free = best(screening_gains(data, kept), free, room)
        return np.sort(np.concatenate([kept, free]))

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        columns = self.screen(data, rng)
        path = self.then.checked_path(data.select(columns), rng, grid)
        if len(columns) < data.p and any(each and each.bound is not None for each in path.selections or ()):
            # It would count only the noise columns that were screened in, as if they were a fair sample.
            path = path.replace(
                selections=[each and replace(each, bound=None) for each in path.selections or ()]
            )
        notices = dict.fromkeys(wb.prepare(data).notices(data) + path.notices)
        return path.widen(columns, data.p).replace(notices=tuple(notices))

    @property
    def resumes(self) -> bool:
        return self.then.resumes

    def stretches(self, datasets: Sequence[wb.Data], rng: np.random.Generator) -> wb.Stretches:
        screened = [self.screen(data, rng) for data in datasets]
        paths = self.then.stretches(list(map(wb.Data.select, datasets, screened)), rng)
        return lambda grid: map(wb.Path.widen, paths(grid), screened, [data.p for data in datasets])

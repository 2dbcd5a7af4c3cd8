"""What the methods with a guarantee have in common."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np

import workbench as wb
from workbench_plugins.error_control.wald import Estimates
from workbench_plugins.methods.columns import kept_and_free

Level = Annotated[float, wb.Range(gt=0, lt=1)]


@dataclass(frozen=True)
class Controlling(wb.Method):
    """Makes one selection, whose guarantee rests on independent rows of equal weight."""

    @property
    def tunable(self) -> bool:
        return False

    def refuses(self, data: wb.Data) -> str | None:
        if data.groups is not None or data.time is not None:
            return "its guarantee needs independent rows, and these have groups or times"
        if data.weights is not None and np.ptp(data.weights):
            return "its guarantee needs rows of equal weight"
        return None


@dataclass(frozen=True)
class Testing(Controlling):
    """Tests each coefficient of the full model. Implement ``estimate``, ``adjust`` and ``guarantee``."""

    confidence: Level = field(default=0.95, kw_only=True)
    coef: Literal["refit", "dense"] = field(default="refit", kw_only=True)

    def estimate(self, data: wb.Data, columns: wb.IntArray, rng: np.random.Generator) -> Estimates:
        raise NotImplementedError

    def adjust(self, p_values: wb.FloatArray) -> wb.FloatArray:
        raise NotImplementedError

    def warm_up(self) -> None:
        self.adjust(Estimates(np.ones(2), np.ones(2), 1).p_values)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Selection:
        assert self.guarantee is not None
        problem = wb.prepare(data)
        kept, free = kept_and_free(problem, data)
        columns = np.concatenate([kept, free])
        found = self.estimate(data, columns, rng)
        units = problem.y_scale * problem.inverse_scale[columns]
        scores, p_values, coef = np.full(data.p, np.nan), np.full(data.p, np.nan), np.zeros(data.p)
        intervals = np.full((data.p, 2), np.nan)
        scores[columns], coef[columns] = np.abs(found.statistics), found.values * units
        intervals[columns] = found.intervals(self.confidence) * units[:, None]
        plain = found.p_values[len(kept) :]
        if (tested := ~np.isnan(plain)).any():
            p_values[free[tested]] = self.adjust(plain[tested])
        return wb.Selection(
            support=np.concatenate([kept, (p_values <= self.guarantee.level).nonzero()[0]]),
            scores=scores,
            p_values=p_values,
            intervals=intervals,
            coef=coef if self.coef == "dense" else None,
            notices=(*problem.notices(data), *found.notices),
        )

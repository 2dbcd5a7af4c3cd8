"""What the methods with a guarantee have in common."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.cells import complete_rows
from workbench_plugins.methods.columns import kept_and_free

Level = Annotated[float, wb.Range(gt=0, lt=1)]

FEWEST_ROWS = 12
SMALLEST_P = 1e-300
UNTESTED = "Some columns have no test: they are too rare, combinations of others, or separate the outcomes."


@dataclass(frozen=True)
class Controlling(wb.Method):
    """Implement ``select``: one selection, whose guarantee rests on independent rows of equal weight."""

    # A dispersion from all the rows and columns would reach the stages that must not see them.
    estimates_dispersion = True

    def select(self, data: wb.Data, rng: np.random.Generator) -> wb.Selection:
        raise NotImplementedError

    def path(
        self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None
    ) -> wb.Path | wb.Selection:
        found = self.select(data, rng)
        if not data.rows.incomplete:
            return found
        # Refitted on filled cells, a coefficient could contradict its own test.
        rows = complete_rows(data.select(found.support) if found.coef is None else data)
        return wb.selection_path(found, data.subset(rows), rng) if rows.sum() > len(found.support) else found

    @property
    def tunable(self) -> bool:
        return False

    def refuses(self, data: wb.Data) -> str | None:
        if data.groups is not None or data.time is not None:
            return "its guarantee needs independent rows, and these have groups or times; try stability"
        if data.weights is not None and np.ptp(data.weights):
            return "its guarantee needs rows of equal weight; try stability"
        return None


@dataclass(frozen=True)
class OnCompleteRows(Controlling):
    """Implement ``on_complete``. What a filled cell misses of an effect would go to correlated columns."""

    def on_complete(self, data: wb.Data, rng: np.random.Generator) -> wb.Selection:
        raise NotImplementedError

    def fewest_rows(self, data: wb.Data) -> int:
        """The complete rows that it needs, if some are not."""
        return FEWEST_ROWS

    def refuses(self, data: wb.Data) -> str | None:
        count = int(complete_rows(data).sum())
        if not (reason := super().refuses(data)) and count < data.n and count < self.fewest_rows(data):
            return (
                f"its guarantee needs rows with no missing cell, and {count:,} of {data.n:,} are too few; "
                "try multi_split, or drop the columns that miss most"
            )
        return reason

    def select(self, data: wb.Data, rng: np.random.Generator) -> wb.Selection:
        complete = complete_rows(data)
        if complete.all():
            return self.on_complete(data, rng)
        found = self.on_complete(data.subset(complete), rng)
        notice = f"The evidence is from the {complete.sum():,} of {data.n:,} rows that have no missing cell."
        if 2 * complete.sum() < data.n:
            notice += " multi_split needs only the cells of the columns that it tests, and may find more."
        return replace(found, notices=(notice, *found.notices))


class Tested(NamedTuple):
    estimates: wb.Estimates
    why_no_intervals: str | None = None
    """Where they would fall short of large effects, though the tests of 0 hold."""


@dataclass(frozen=True)
class Testing(OnCompleteRows):
    """Tests each coefficient of the full model. Implement ``estimate``, ``adjust`` and ``guarantee``."""

    confidence: Level = field(default=0.95, kw_only=True)
    coef: Literal["refit", "dense"] = field(default="refit", kw_only=True)

    def estimate(self, data: wb.Data, columns: wb.IntArray, rng: np.random.Generator) -> Tested:
        raise NotImplementedError

    def adjust(self, p_values: wb.FloatArray) -> wb.FloatArray:
        raise NotImplementedError

    def warm_up(self) -> None:
        self.adjust(wb.Estimates.classical(np.ones(2), np.ones(2)).p_values)

    def on_complete(self, data: wb.Data, rng: np.random.Generator) -> wb.Selection:
        from scipy.special import ndtri

        assert self.guarantee is not None
        problem = wb.prepare(data)
        kept, free = kept_and_free(problem, data)
        columns = np.concatenate([kept, free])
        found, reason = self.estimate(data, columns, rng)
        units = problem.y_scale * problem.inverse_scale[columns]
        plain, p_values, coef = np.full(data.p, np.nan), np.full(data.p, np.nan), np.zeros(data.p)
        intervals = np.full((data.p, 2), np.nan)
        plain[columns], coef[columns] = found.p_values, found.values * units
        intervals[columns] = found.intervals(self.confidence) * units[:, None]
        if len(tested := free[~np.isnan(plain[free])]):
            p_values[tested] = self.adjust(plain[tested])
        notices = list(problem.notices(data))
        if np.isnan(plain[columns]).any():
            notices.append(UNTESTED)
        if reason := reason or _separation(data, columns):
            notices.append(
                f"There are no intervals: {reason}. Try --intervals, or wb.infer, on fewer variables."
            )
        return wb.Selection(
            support=np.concatenate([kept, (p_values <= self.guarantee.level).nonzero()[0]]),
            scores=np.abs(ndtri(np.maximum(plain, SMALLEST_P) / 2)),
            p_values=p_values,
            intervals=None if reason else intervals,
            coef=coef if self.coef == "dense" else None,
            notices=notices,
        )


def _separation(data: wb.Data, columns: wb.IntArray) -> str | None:
    if data.family.is_binary and np.ptp(data.y):
        problem = wb.prepare(data)
        eta = data.loss.with_offset(wb.refit(problem, columns).linear_predictor(problem)[0])
        if eta[data.y == 1].min() > eta[data.y == 0].max():
            return "the columns separate the classes, so the rows put no limit on the effects"
    return None

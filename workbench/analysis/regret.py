"""Which method to use where, and what it costs against the best method of each scenario."""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from workbench.analysis import rules
from workbench.analysis.contest import CHOOSING, MEASURING, Contest
from workbench.analysis.rules import Condition, conditions_on
from workbench.analysis.settings import groups
from workbench.analysis.uncertainty import margin
from workbench.arrays import BoolArray, FloatArray, IntArray

EVERYWHERE, OTHERWISE = "everywhere", "otherwise"
WORST_SHARE = 0.01
FIGURES = dict.fromkeys(("regret", "se", "low", "high"), pl.Float64())
WINNERS = {
    "where": pl.String(),
    "method": pl.String(),
    "scenarios": pl.Int64(),
    **FIGURES,
    **dict.fromkeys(("gain", "gain_se"), pl.Float64()),
    "missed": pl.Int64(),
}
REGRETS = {
    "method": pl.String(),
    "scenarios": pl.Int64(),
    **FIGURES,
    **dict.fromkeys(("worst", "worst_se"), pl.Float64()),
    "worst_scenario": pl.String(),
    "missed": pl.Int64(),
}


class Regrets:
    """``settings`` has a row for each of the contest's scenarios, and the columns that rules may use."""

    def __init__(self, contest: Contest, settings: pl.DataFrame) -> None:
        self.contest, self._settings = contest, settings
        self._rows = np.arange(len(contest.labels))
        # Other splits of a table have the same rows, so they can confirm nothing.
        self._suggested = rules.suggested(contest, pl.DataFrame() if contest.overlap else settings)
        self._confirmed = rules.shortened(rules.confirmed(contest, self._suggested), settings)
        self._choosing, self._measuring = contest.losses(CHOOSING), contest.losses(MEASURING)
        self.leader, self.close = contest.leader(contest.everywhere)
        """The method of least mean regret, and those that are not clearly behind it."""

    @cached_property
    def rules(self) -> list[rules.Rule]:
        return self._confirmed if len(self._confirmed) > 1 else [rules.Rule((), self.leader)]

    @cached_property
    def policy(self) -> IntArray:
        return rules.policy(self.rules, len(self._rows))

    @cached_property
    def winners(self) -> pl.DataFrame:
        """A row per rule."""
        first, rows = rules.applied(self.rules, len(self._rows)), []
        for number, rule in enumerate(self.rules):
            inside = first == number
            where = OTHERWISE if number else EVERYWHERE
            if rule.conditions:
                where = rules.wording(rule, self._settings.filter(inside))
            missed = int(self.contest.missed[inside, rule.method].sum())
            figures = *self.regret(self.policy, inside), *self.gain(inside)
            rows.append((where, self.contest.methods[rule.method], int(inside.sum()), *figures, missed))
        return pl.DataFrame(rows, WINNERS, orient="row").fill_nan(None)

    @cached_property
    def by_method(self) -> pl.DataFrame:
        """A row per method, over the scenarios that it has scores in; the least mean regret first."""
        contest, rows = self.contest, []
        for m in contest.barred(contest.overall).sum(axis=0).argsort(kind="stable").tolist():
            present, own = ~contest.absent[:, m], contest.always(m)
            lag, errors = self._lag(self._choosing, own)
            variance = (errors**2).sum(axis=1)
            # Less its error, or one wild fit would pass for a bad scenario and hide the real ones.
            order = np.argsort(np.where(present, np.sqrt(variance) - lag, np.inf))
            worst = np.isin(self._rows, order[: int(np.ceil(WORST_SHARE * present.sum()))])
            mean = self.regret(own, present)
            # Noise can hide the worst scenarios, but they are at least as bad as any group's mean.
            group = self._worst_group(lag, variance, present)
            extreme = max(self.regret(own, worst), self.regret(own, group), mean)[:2]
            missed = int(contest.missed[:, m].sum())
            rows.append(
                (contest.methods[m], int(present.sum()), *mean, *extreme, contest.labels[order[0]], missed)
            )
        return pl.DataFrame(rows, REGRETS, orient="row").fill_nan(None)

    def _worst_group(self, lag: FloatArray, variance: FloatArray, present: BoolArray) -> BoolArray:
        """The scenarios that meet one condition or two, and whose mean lag is most clearly large."""
        holds = np.array([present, *(each.holds & present for each in self._conditions)], dtype=float)
        sizes, sums, variances = ((holds * values) @ holds.T for values in (1.0, lag, variance))
        at_least = np.where(sizes > 0, (sums - 2 * np.sqrt(variances)) / sizes.clip(1), -np.inf)
        first, second = np.unravel_index(at_least.argmax(), at_least.shape)
        return np.asarray(holds[first] * holds[second] > 0)

    @cached_property
    def _conditions(self) -> list[Condition]:
        return list(conditions_on(self._settings))

    def regret(self, policy: IntArray, inside: BoolArray) -> tuple[float, float, float, float]:
        """A policy's mean regret in these scenarios, its standard error, and its 95% interval.

        The other half may miss a scenario's best method, which understates regret. So the interval reaches
        further up than down.
        """
        contest, natural = self.contest, self.contest.natural
        lag, errors = self._lag(self._measuring, policy)
        se, df = contest.standard_error(errors, inside)
        regret, reach = max(0.0, round((lag + self._shortfall)[inside].mean(), 14)), float(margin(se, df))
        high = max(regret, self._most_regret[self._rows, policy][inside].mean()) + reach
        slope = 1 + natural(regret) if contest.ratio else 1
        return natural(regret), se * slope, natural(np.maximum(0, lag[inside].mean() - reach)), natural(high)

    def gain(self, inside: BoolArray) -> tuple[float, float]:
        """How far the best single method falls behind the rules in these scenarios, with its error."""
        lag, errors = (part[:, self.leader] - part[self._rows, self.policy] for part in self._measuring)
        gain, se = self.contest.natural(lag[inside].mean()), self.contest.standard_error(errors, inside)[0]
        return gain, se * (1 + gain if self.contest.ratio else 1)

    def _lag(self, half: tuple[FloatArray, FloatArray], policy: IntArray) -> tuple[FloatArray, FloatArray]:
        losses, errors = (part[self._rows, policy] - part[self._rows, self._best] for part in half)
        return losses, errors

    @cached_property
    def _shortfall(self) -> FloatArray:
        """How far the picks of the best fall behind their rule's method, which the true best cannot."""
        first = rules.applied(self._confirmed, len(self._rows))
        lag = self._lag(self._measuring, rules.policy(self._confirmed, len(self._rows)))[0]
        return np.asarray(np.maximum(0, -np.bincount(first, lag) / np.bincount(first))[first])

    def _trend(self, losses: FloatArray) -> FloatArray:
        by_rule = np.eye(len(self._suggested))[rules.applied(self._suggested, len(self._rows))]
        return _smoothed(losses, np.hstack([by_rule, *_quadratic(self._settings)]))

    @cached_property
    def _best(self) -> IntArray:
        """Each scenario's best on the choosing half, with noisy leads shrunk to the settings' trend."""
        losses, errors = (part - part[:, [self._suggested[-1].method]] for part in self._choosing)
        trend = self._trend(losses)
        noise, spread = (errors**2).sum(axis=2).mean(axis=0), (losses - trend).var(axis=0)
        trust = 1 - np.divide(noise, spread, out=np.ones_like(noise), where=spread > noise)
        return np.asarray(self.contest.barred(trend + trust * (losses - trend)).argmin(axis=1))

    @cached_property
    def _most_regret(self) -> FloatArray:
        """Regrets if the methods scatter about their trends as much as the two halves' agreement allows."""
        halves = [half - half.mean(axis=1, keepdims=True) for half, _ in (self._choosing, self._measuring)]
        first, second = (half - self._trend(half) for half in halves)
        products, scatter = first * second, (first + second) / 2
        real = products.mean(axis=0).clip(0) + 2 * products.std(axis=0) / np.sqrt(len(products))
        seen = (scatter**2).mean(axis=0)
        kept = np.sqrt(np.divide(real, seen, out=np.ones_like(seen), where=seen > real))
        losses = np.mean(halves, axis=0) - (1 - kept) * scatter
        return np.asarray(losses - self.contest.barred(losses).min(axis=1, keepdims=True))


def _quadratic(settings: pl.DataFrame) -> list[FloatArray]:
    """Blocks of columns for a second-order surface in the settings' ranks, with a level for each text."""
    numbers = [
        column.rank("dense").fill_null(0).to_numpy() for column in settings if column.dtype != pl.String
    ]
    ranks = [2 * (own / max(own.max(), 1) - 0.5)[:, None] for own in numbers]
    kinds = [column.to_dummies().to_numpy() for column in settings if column.dtype == pl.String]
    return [*kinds, *ranks, *(first * second for first, second in combinations_with_replacement(ranks, 2))]


def _smoothed(values: FloatArray, features: FloatArray) -> FloatArray:
    """Ridge regression of each column of values, tuned by generalised cross-validation."""
    basis, singular, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    kept = singular**2 / (singular**2 + np.geomspace(1e-3, 1e3, 13)[:, None] * len(values) ** 0.5)
    fits = values.mean(axis=0) + basis @ (kept[..., None] * (basis.T @ values))
    scores = ((values - fits) ** 2).sum(axis=1) / (len(values) - 1.4 * kept.sum(axis=1, keepdims=True)).clip(
        1e-6
    ) ** 2
    return np.asarray(np.take_along_axis(fits, scores.argmin(axis=0)[None, None], axis=0)[0])


def leaders(contest: Contest, settings: pl.DataFrame) -> pl.DataFrame:
    """For each combination of the settings: the ``method`` of least mean regret, and its ``close`` rivals."""
    cells, rows = groups(*settings), []
    for cell in range(cells.max() + 1):
        best, close = contest.leader(cells == cell)
        rows.append((contest.methods[best], [contest.methods[m] for m in close], int((cells == cell).sum())))
    schema = {"method": pl.String(), "close": pl.List(pl.String), "scenarios": pl.Int64()}
    return pl.DataFrame(rows, schema, orient="row")

"""Which method to use where, and what it costs against the best method of each scenario."""

from functools import cached_property

import numpy as np
import polars as pl

from workbench.analysis import rules
from workbench.analysis.contest import CHOOSING, MEASURING, Contest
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
            figures = self.regret(self.policy, inside)
            rows.append((where, self.contest.methods[rule.method], int(inside.sum()), *figures, missed))
        return pl.DataFrame(rows, WINNERS, orient="row").fill_nan(None)

    @cached_property
    def by_method(self) -> pl.DataFrame:
        """A row per method, over the scenarios that it has scores in; the least mean regret first."""
        contest, rows = self.contest, []
        for m in contest.barred(contest.overall).sum(axis=0).argsort(kind="stable").tolist():
            present, own = ~contest.absent[:, m], contest.always(m)
            lag, errors = self._lag(self._choosing, own)
            # Less its error, or one wild fit would pass for a bad scenario and hide the real ones.
            order = np.argsort(np.where(present, np.sqrt((errors**2).sum(axis=1)) - lag, np.inf))
            worst = np.isin(self._rows, order[: int(np.ceil(WORST_SHARE * present.sum()))])
            mean = self.regret(own, present)
            # Noise can put the scenarios that looked worst below the mean, where the worst cannot be.
            extreme = max(self.regret(own, worst), mean)[:2]
            missed = int(contest.missed[:, m].sum())
            rows.append(
                (contest.methods[m], int(present.sum()), *mean, *extreme, contest.labels[order[0]], missed)
            )
        return pl.DataFrame(rows, REGRETS, orient="row").fill_nan(None)

    def regret(self, policy: IntArray, inside: BoolArray) -> tuple[float, float, float, float]:
        """A policy's mean regret in these scenarios, its standard error, and its 95% interval.

        The other half may miss a scenario's best method, which understates regret, while the least of noisy
        means overstates it. The estimate is the first, and the interval reaches to beyond the second.
        """
        contest, natural = self.contest, self.contest.natural
        lag, errors = self._lag(self._measuring, policy)
        se, df = contest.standard_error(errors, inside)
        regret, reach = max(0.0, (lag + self._shortfall)[inside].mean()), float(margin(se, df))
        against_least = contest.overall[self._rows, policy] - contest.barred(contest.overall).min(axis=1)
        high = max(regret, against_least[inside].mean()) + reach
        slope = 1 + natural(regret) if contest.ratio else 1
        return natural(regret), se * slope, natural(np.maximum(0, lag[inside].mean() - reach)), natural(high)

    def _lag(self, half: tuple[FloatArray, FloatArray], policy: IntArray) -> tuple[FloatArray, FloatArray]:
        losses, errors = (part[self._rows, policy] - part[self._rows, self._best] for part in half)
        return losses, errors

    @cached_property
    def _shortfall(self) -> FloatArray:
        """How far the picks of the best fall behind the rule that governs them, which the true best cannot."""
        first = rules.applied(self._confirmed, len(self._rows))
        lag = self._lag(self._measuring, rules.policy(self._confirmed, len(self._rows)))[0]
        return np.asarray(np.maximum(0, -np.bincount(first, lag) / np.bincount(first))[first])

    @cached_property
    def _best(self) -> IntArray:
        """Each scenario's best on the choosing half, with noisy leads shrunk to the mean under its rule."""
        (losses, errors), first = self._choosing, rules.applied(self._suggested, len(self._rows))
        expected = np.zeros_like(losses)
        for number in np.unique(first):
            inside, method = first == number, self._suggested[number].method
            lags = losses[inside] - losses[inside][:, [method]]
            noise = ((errors[inside] - errors[inside][:, [method]]) ** 2).sum(axis=2).mean(axis=0)
            trust = np.clip(
                1 - noise / np.maximum(lags.var(axis=0), np.finfo(float).eps * noise + 1e-300), 0, 1
            )
            expected[inside] = lags.mean(axis=0) + trust * (lags - lags.mean(axis=0))
        return np.asarray(self.contest.barred(expected).argmin(axis=1))


def leaders(contest: Contest, settings: pl.DataFrame) -> pl.DataFrame:
    """For each combination of the settings: the ``method`` of least mean regret, and its ``close`` rivals."""
    cells, rows = groups(*settings), []
    for cell in range(cells.max() + 1):
        best, close = contest.leader(cells == cell)
        rows.append((contest.methods[best], [contest.methods[m] for m in close], int((cells == cell).sum())))
    schema = {"method": pl.String(), "close": pl.List(pl.String), "scenarios": pl.Int64()}
    return pl.DataFrame(rows, schema, orient="row")

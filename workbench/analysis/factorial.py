"""A study read as a factorial experiment: the winners and the effects, each computed when first asked for."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from workbench.analysis.contest import Contest
from workbench.analysis.effects import effects
from workbench.analysis.regret import Regrets
from workbench.analysis.settings import SettingTable
from workbench.analysis.study import Analysis
from workbench.errors import UsageError


class Factorial:
    """Of some scenarios and contestants, and with some settings; by default all."""

    def __init__(
        self,
        analysis: Analysis,
        table: SettingTable,
        scenarios: Sequence[str] = (),
        methods: Sequence[str] = (),
        settings: Sequence[str] = (),
    ) -> None:
        self._analysis, self._table, self._settings = analysis, table, settings
        self._scenarios, self._methods = scenarios or table.labels, methods or analysis.contestants
        if others := [method for method in methods if method not in analysis.contestants]:
            raise UsageError(f"{others[0]} is a {analysis.roles[others[0]]}, and does not compete")
        self.contest, self.regrets = cache(self._contest), cache(self._regrets)
        self.effects = cache(self._effects)

    def why_not(self, metric: str, *, ranking: bool = True) -> str | None:
        """Why the methods cannot be ranked by this metric, or else why they cannot even be compared."""
        if ranking and not self._analysis.signs[metric]:
            return f"neither lower nor higher {metric} is better, so no method wins by it"
        if ranking and self._analysis.metrics[metric].side:
            return (
                f"{metric} is one side of a trade-off, which a method can win by selecting all or nothing. "
                "Use a metric that weighs both sides"
            )
        if len(self.contest(metric).methods) < 2:
            return f"this needs two methods with values of {metric}, and two replications"
        return None

    def require(self, metric: str, *, ranking: bool = True) -> None:
        if reason := self.why_not(metric, ranking=ranking):
            raise UsageError(reason)

    def settings(self, metric: str, names: Sequence[str]) -> pl.DataFrame:
        """A row for each scenario of the metric's contest."""
        frame, used = self._table.frame(names), set(self.contest(metric).labels)
        return frame.filter([label in used for label in self._table.labels]) if names else frame

    def _contest(self, metric: str) -> Contest:
        return Contest(self._analysis, metric, self._scenarios, self._methods)

    def _regrets(self, metric: str) -> Regrets:
        self.require(metric)
        names = self._settings or self._table.usual(derived=True)
        return Regrets(self.contest(metric), self.settings(metric, names))

    def _effects(self, metric: str) -> pl.DataFrame:
        self.require(metric, ranking=False)
        return effects(self.contest(metric), self.settings(metric, self._settings or self._table.usual()))

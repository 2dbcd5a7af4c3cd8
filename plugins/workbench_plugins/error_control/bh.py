from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.error_control.base import Level, Testing
from workbench_plugins.error_control.wald import Estimates, needs_likelihood, wald
from workbench_plugins.methods.ols import OLS


@dataclass(frozen=True)
class BH(Testing):
    """Benjamini and Hochberg's rule on the tests of an unpenalised fit: a false discovery rate of ``q``.

    It needs more rows than columns. The p-values are adjusted; the intervals, at ``confidence``, are each
    for one coefficient of the full model. ``coef=dense`` predicts by that model, and not by a refit.
    """

    name = "bh"
    supports = frozenset({"loss", "offset", "status"})
    q: Level = 0.1

    @property
    def guarantee(self) -> wb.Guarantee:
        return wb.Guarantee("fdr", self.q)

    def refuses(self, data: wb.Data) -> str | None:
        if data.p >= data.n - 1 and (count := len(OLS().columns(data))) >= data.n - 1:
            return f"tests of {count} columns need more than {count + 1} rows; try multi_split or knockoff"
        return super().refuses(data) or needs_likelihood(data)

    def adjust(self, p_values: wb.FloatArray) -> wb.FloatArray:
        from statsmodels.stats.multitest import fdrcorrection

        return np.asarray(fdrcorrection(p_values)[1])

    def estimate(self, data: wb.Data, columns: wb.IntArray, rng: np.random.Generator) -> Estimates:
        return wald(wb.prepare(data), columns)

from dataclasses import dataclass, field

import numpy as np

import workbench as wb
from workbench_plugins.error_control.base import Level, Tested, Testing
from workbench_plugins.methods.ols import OLS
from workbench_plugins.methods.wald import Tests, needs_likelihood, wald


@dataclass(frozen=True)
class BH(Testing):
    """Benjamini and Hochberg's rule on the tests of an unpenalised fit: a false discovery rate of ``q``.

    It needs more complete rows than columns. The tests allow for skewed outcomes, rare columns and unequal
    variances; ``tests=classical`` gives the t and Wald tests of textbooks. The p-values are adjusted. The
    intervals, at ``confidence``, are not: each is for one coefficient of the full model. ``coef=dense``
    predicts by that model, and not by a refit.
    """

    name = "bh"
    supports = frozenset({"loss", "offset", "status", "entry", "strata"})
    stream_parameters = frozenset({"q"})
    q: Level = 0.1
    tests: Tests = field(default="robust", kw_only=True)

    @property
    def guarantee(self) -> wb.Guarantee:
        return wb.Guarantee("fdr", self.q)

    def fewest_rows(self, data: wb.Data) -> int:
        return data.p + 2 - (0 if data.penalty_weights is None else int(np.isinf(data.penalty_weights).sum()))

    def refuses(self, data: wb.Data) -> str | None:
        if data.p >= data.n - 1 and (count := len(OLS().columns(data))) >= data.n - 1:
            return f"tests of {count} columns need more than {count + 1} rows; try multi_split or knockoff"
        return super().refuses(data) or needs_likelihood(data)

    def adjust(self, p_values: wb.FloatArray) -> wb.FloatArray:
        from statsmodels.stats.multitest import fdrcorrection

        return np.asarray(fdrcorrection(p_values)[1])

    def estimate(self, data: wb.Data, columns: wb.IntArray, rng: np.random.Generator) -> Tested:
        return Tested(wald(wb.prepare(data), columns, self.tests))

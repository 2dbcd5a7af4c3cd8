from dataclasses import dataclass, field

import numpy as np

import workbench as wb
from workbench_plugins.error_control.base import Level, Testing
from workbench_plugins.error_control.nodewise import nodewise, too_wide
from workbench_plugins.error_control.wald import Estimates, dispersion, wald


@dataclass(frozen=True)
class DebiasedLasso(Testing):
    """The debiased lasso: a test and an interval for every coefficient, even with more columns than rows.

    The estimate of ``init`` is corrected along the residual of each column's lasso on the others (Zhang and
    Zhang; van de Geer et al.). With at least two rows per column those need no penalty, which gives the
    unpenalised fit. Holm's adjustment aims at a family-wise error rate of ``alpha``, if few variables are
    true. ``coef=dense`` predicts by the debiased estimates, and not by a refit of the selected columns.
    """

    name = "debiased_lasso"
    supports = frozenset({"offset"})
    alpha: Level = 0.05
    init: wb.Method = field(default=wb.named("lasso"))

    @property
    def guarantee(self) -> wb.Guarantee:
        return wb.Guarantee("fwer", self.alpha)

    def refuses(self, data: wb.Data) -> str | None:
        return too_wide(data) or super().refuses(data) or self.init.obstacle(data)

    def adjust(self, p_values: wb.FloatArray) -> wb.FloatArray:
        return wb.holm(p_values)

    def estimate(self, data: wb.Data, columns: wb.IntArray, rng: np.random.Generator) -> Estimates:
        problem = wb.prepare(data)
        if 2 * len(columns) < data.n:
            return wald(problem, columns)
        fit = self.init.fit(data, rng)
        start = (fit.coef * problem.x_scale / problem.y_scale)[columns]
        Z = problem.columns(columns)
        eta = Z @ start
        if not problem.family.is_least_squares:
            eta += fit.intercept + problem.x_mean @ fit.coef
        curvature, df = problem.curvature(eta), max(data.n - 1 - len(fit.support), 1)
        root = np.sqrt(curvature)
        weighted = (Z - curvature @ Z / curvature.sum()) * root[:, None]
        unit = weighted / np.linalg.norm(weighted, axis=0)
        directions = unit - (nodewise(unit.T @ unit, data.n) @ unit.T).T
        along = (directions * weighted).sum(axis=0)
        # Bellec and Zhang's adjustment for the degrees of freedom, without which true effects stay shrunken.
        inflation = (data.n - 1) / df
        values = start + inflation * (problem.neg_gradient(eta) / root) @ directions / along
        errors = np.sqrt(inflation * dispersion(problem, eta, df) * np.square(directions).sum(axis=0)) / along
        return Estimates(values, errors, df if problem.family.is_least_squares else np.inf)

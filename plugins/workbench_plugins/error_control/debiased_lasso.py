from dataclasses import dataclass, field

import numpy as np

import workbench as wb
from workbench_plugins.error_control.base import Level, Tested, Testing
from workbench_plugins.error_control.nodewise import nodewise, too_wide
from workbench_plugins.methods.columns import kept_and_free
from workbench_plugins.methods.wald import least_dispersion, wald

MOST_LEAKAGE = 1.2
FALL_SHORT = "they would fall short of large effects"


@dataclass(frozen=True)
class DebiasedLasso(Testing):
    """The debiased lasso: a test and an interval for every coefficient, even with more columns than rows.

    The estimate of ``init`` is corrected along the residual of each column's lasso on the others (Zhang and
    Zhang; van de Geer et al.). With at least two rows per column those need no penalty, which gives the
    tests of ``bh``. Holm's adjustment keeps a family-wise error rate of ``alpha``. The intervals are not
    adjusted. ``coef=dense`` predicts by the debiased estimates, and not by a refit of the selected columns.
    """

    name = "debiased_lasso"
    supports = frozenset({"offset"})
    alpha: Level = 0.05
    init: wb.Method = field(default=wb.named("lasso"))

    @property
    def guarantee(self) -> wb.Guarantee:
        return wb.Guarantee("fwer", self.alpha)

    def refuses(self, data: wb.Data) -> str | None:
        if reason := self.unsupported(data.features):
            return f"{reason}; try bh or multi_split"
        return too_wide(data) or super().refuses(data) or self.init.obstacle(data)

    def adjust(self, p_values: wb.FloatArray) -> wb.FloatArray:
        return wb.holm(p_values)

    def estimate(self, data: wb.Data, columns: wb.IntArray, rng: np.random.Generator) -> Tested:
        problem = wb.prepare(data)
        if not _is_wide(data):
            return Tested(wald(problem, columns))
        fit = self.init.fit(data, rng)
        start = (fit.coef * problem.x_scale / problem.y_scale)[columns]
        Z = problem.columns(columns)
        eta = Z @ start
        if not problem.family.is_least_squares:
            eta += fit.intercept + problem.x_mean @ fit.coef
        curvature = problem.curvature(eta)
        root = np.sqrt(curvature)[:, None]
        weighted = (Z - curvature @ Z / curvature.sum()) * root
        unit = weighted / np.linalg.norm(weighted, axis=0)
        directions = _unexplained(unit)
        # Bellec and Zhang's adjustment for the degrees of freedom, without which true effects stay shrunken.
        inflation = (data.n - 1) / max(data.n - 1 - len(fit.support), 1)
        influence = directions / root * (inflation / np.einsum("ij,ij->j", directions, weighted))
        residuals = problem.neg_gradient(eta)
        estimates = wb.Estimates.robust(
            start + residuals @ influence,
            curvature @ np.square(influence),
            influence,
            residuals,
            curvature,
            np.full(data.n, 1 / data.n),
            least_dispersion=least_dispersion(problem),
        )
        if data.family.is_binary:
            return Tested(estimates, f"for a yes/no outcome and so many columns, {FALL_SHORT}")
        if _leakage(directions, unit) > MOST_LEAKAGE:
            return Tested(estimates, f"the columns share too many factors to be told apart, so {FALL_SHORT}")
        return Tested(estimates)


def _leakage(directions: wb.FloatArray, unit: wb.FloatArray) -> float:
    """The mean squared correlation of a column's direction with the other columns, over that of chance.

    Each such correlation passes some of the initial estimate's error on to the debiased one.
    """
    n, p = unit.shape
    scaled = directions / np.linalg.norm(directions, axis=0)
    squares = np.vdot(scaled @ scaled.T, unit @ unit.T) - np.square(np.vecdot(scaled.T, unit.T)).sum()
    return float(n * squares / max(p * (p - 1), 1))


def _is_wide(data: wb.Data) -> bool:
    return 2 * sum(map(len, kept_and_free(wb.prepare(data), data))) >= data.n


def _unexplained(unit: wb.FloatArray) -> wb.FloatArray:
    """Each column's residual on its lasso's fit to the others, which is first scaled up by least squares.

    Left shrunken, the fit leaves in every residual a part of what correlated columns share. The errors of the
    initial estimate then add up along it, and pass for effects.
    """
    n, p = unit.shape
    gram = unit.T @ unit
    fitted = (nodewise(gram, n) @ unit.T).T
    along, lengths = (np.einsum("ij,ij->j", fitted, other) for other in (unit, fitted))
    shrinkage = along / np.where(lengths > 0, lengths, 1.0) - 1
    # Restoring a fit to chance correlations only costs power. From twice their mean square, all is restored.
    beyond_chance = n * (np.vecdot(gram, gram) - 1) / max(p - 1, 1) - 1
    return np.asarray(unit - fitted * (1 + shrinkage * beyond_chance.clip(0, 1)))

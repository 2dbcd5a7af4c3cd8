"""Estimates with standard errors, and those of an unpenalised fit."""

from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import DEPENDENT, EXACT_FIT

MOST_STEPS = 100
LONGEST_MOVE = 5.0
COLLINEAR = "Some columns have no test: they are combinations of others, or separate the outcomes."


class Estimates(NamedTuple):
    """On the problem's scale. A coefficient that cannot be estimated has the error NaN."""

    values: wb.FloatArray
    errors: wb.FloatArray
    df: float
    """Of the t distribution; infinite for the normal."""
    notices: tuple[str, ...] = ()

    @property
    def statistics(self) -> wb.FloatArray:
        return self.values / self.errors

    @property
    def p_values(self) -> wb.FloatArray:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.df, -np.abs(self.statistics)))

    def intervals(self, confidence: float) -> wb.FloatArray:
        from scipy.special import stdtrit

        margins = stdtrit(self.df, (1 + confidence) / 2) * self.errors
        return np.column_stack([self.values - margins, self.values + margins])


def wald(problem: wb.Problem, columns: wb.IntArray) -> Estimates:
    """Least squares with t tests. Otherwise Wald tests, of Firth's fit if the link is canonical."""
    if not problem.family.is_canonical:
        fit = wb.refit(problem, columns)
        design = np.column_stack([np.ones(problem.n), problem.columns(columns)])
        inverse, estimable, _ = _inverse(
            problem.n * problem.hessian(fit.linear_predictor(problem)[0], design)
        )
        return _estimates(fit.values[0], inverse.diagonal()[1:], estimable[1:], np.inf)
    if not problem.family.is_least_squares:
        return _firth(problem, columns)
    inverse, estimable, rank = _inverse(problem.gram(columns))
    values = inverse @ problem.correlations[columns]
    eta = problem.columns(columns) @ values
    df = problem.n - 1 - rank
    return _estimates(values, dispersion(problem, eta, df) * inverse.diagonal() / problem.n, estimable, df)


def _estimates(
    values: wb.FloatArray, variances: wb.FloatArray, estimable: wb.BoolArray, df: float
) -> Estimates:
    errors = np.sqrt(np.where(estimable, variances, np.nan))
    return Estimates(values, errors, df, () if estimable.all() else (COLLINEAR,))


def needs_likelihood(data: wb.Data) -> str | None:
    if isinstance(data.family, wb.Family) or data.family.is_censored:
        return None
    return f"its tests need a likelihood, and {data.family.name} is only a loss"


def dispersion(problem: wb.Problem, eta: wb.FloatArray, df: float) -> float:
    """Pearson's estimate of the rows' variance over what the family says it is."""
    if problem.family.is_binary:
        return 1.0
    pearson = float((np.square(problem.neg_gradient(eta)) / problem.curvature(eta)).sum()) / df
    # Real counts mostly vary more than a Poisson's, and tests that ignored it would find too much.
    return max(pearson, EXACT_FIT if problem.family.is_least_squares else 1.0)


def _inverse(gram: wb.FloatArray) -> tuple[wb.FloatArray, wb.BoolArray, int]:
    """The pseudo-inverse, which coefficients are estimable, and the rank."""
    values, vectors = np.linalg.eigh(gram)
    spanned = values > DEPENDENT * values.max(initial=0)
    basis = vectors[:, spanned]
    return basis / values[spanned] @ basis.T, np.square(basis).sum(axis=1) > 1 - 1e-8, int(spanned.sum())


def _firth(problem: wb.Problem, columns: wb.IntArray) -> Estimates:
    """Maximum likelihood is infinite where classes separate, and too large where columns are many."""
    design = np.column_stack([np.ones(problem.n), problem.columns(columns)])
    coefs = np.r_[problem.null_intercept, np.zeros(len(columns))]
    for _ in range(MOST_STEPS):
        eta = design @ coefs
        below, curvature, above = problem.curvature(eta + np.array([[-1e-4], [0], [1e-4]]))
        inverse, estimable, rank = _inverse((design.T * curvature) @ design)
        leverage = curvature * np.vecdot(design @ inverse, design)
        step = inverse @ ((problem.neg_gradient(eta) + leverage * np.log(above / below) / 4e-4) @ design)
        move = np.abs(design @ step).max()
        coefs += step * min(1.0, LONGEST_MOVE / max(move, 1e-300))
        if move < 1e-6:
            break
    variances = dispersion(problem, eta, problem.n - rank) * inverse.diagonal()
    return _estimates(coefs[1:], variances[1:], estimable[1:], np.inf)

"""An unpenalised fit, and the tests of its coefficients."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import DEPENDENT, EXACT_FIT

Tests = Literal["robust", "classical"]

MOST_STEPS = 100
LONGEST_MOVE = 5.0
LEAST_INFORMATION = 1e-14


class Inverse(NamedTuple):
    """The pseudo-inverse of an information matrix."""

    matrix: wb.FloatArray
    estimable: wb.BoolArray
    rank: int

    @property
    def variances(self) -> wb.FloatArray:
        """Of the slopes, or NaN for one that the rows do not determine."""
        return np.where(self.estimable, self.matrix.diagonal(), np.nan)[1:]

    @staticmethod
    def of(information: wb.FloatArray) -> "Inverse":
        values, vectors = np.linalg.eigh(information)
        spanned = values > DEPENDENT * values.max(initial=0)
        basis = vectors[:, spanned]
        estimable = np.square(basis).sum(axis=1) > 1 - 1e-8
        return Inverse(basis / values[spanned] @ basis.T, estimable, int(spanned.sum()))


def wald(problem: wb.Problem, columns: wb.IntArray, tests: Tests = "robust") -> wb.Estimates:
    """On the problem's scale: least squares, Firth's fit if the link is canonical, or maximum likelihood."""
    design = np.column_stack([np.ones(problem.n), problem.columns(columns)])
    if problem.family.is_least_squares:
        coefs, inverse = _least_squares(problem, columns)
    elif problem.family.is_canonical:
        coefs, inverse = _firth(problem, design)
    else:
        coefs, inverse = _maximum_likelihood(problem, columns, design)
    eta, variances = design @ coefs, inverse.variances
    residuals, curvature = problem.neg_gradient(eta), _information(problem, eta)
    if tests == "classical":
        family, df = problem.family, problem.n - inverse.rank
        dispersion = family.deviance_scale
        if _estimates_scale(family) or (family.is_canonical and not family.is_binary):
            dispersion = max((np.square(residuals) / curvature).sum() / df, least_dispersion(problem))
        errors = np.sqrt(dispersion * variances)
        return wb.Estimates.classical(coefs[1:], errors, df if _estimates_scale(family) else np.inf)
    contrasts = problem.bound_loss.contrasts(eta, design)
    directions = contrasts @ inverse.matrix
    leverage = np.minimum(curvature * np.vecdot(directions, contrasts), 1.0)
    return wb.Estimates.robust(
        coefs[1:],
        variances,
        directions[:, 1:],
        residuals,
        curvature,
        leverage,
        least_dispersion=least_dispersion(problem),
    )


def textbook(problem: wb.Problem, columns: wb.IntArray) -> wb.Estimates:
    """As lm, glm and coxph give them: no correction of bias, and Pearson's dispersion if it is free.

    Weights count as if their mean over the rows in use were 1.
    """
    design = np.column_stack([np.ones(problem.n), problem.columns(columns)])
    rows = int(np.count_nonzero(problem.weights))
    if problem.family.is_least_squares:
        coefs, inverse = _least_squares(problem, columns)
    else:
        coefs, inverse = _maximum_likelihood(problem, columns, design)
    df, dispersion = np.inf, problem.family.deviance_scale
    if _estimates_scale(problem.family):
        eta, df = design @ coefs, rows - inverse.rank or np.nan
        pearson = np.square(problem.neg_gradient(eta)) / _information(problem, eta)
        dispersion = float(problem.weights @ pearson) * rows / df
    return wb.Estimates.classical(coefs[1:], np.sqrt(dispersion * inverse.variances * problem.n / rows), df)


def with_naive_intervals(path: wb.Path, data: wb.Data, p_values: wb.FloatArray | None = None) -> wb.Path:
    """Each unpenalised fit gets the 95% intervals that would be right if y had had no say in its columns."""

    def intervals(index: int) -> wb.FloatArray:
        problem, limits = wb.prepare(data), np.full((data.p, 2), np.nan)
        columns = path.columns[path.values[index] != 0]
        units = problem.y_scale * problem.inverse_scale[columns]
        limits[columns] = textbook(problem, columns).intervals(0.95) * units[:, None]
        return limits

    return path.replace(
        selections=[
            wb.Selection(p_values=p_values, naive_intervals=partial(intervals, each))
            for each in range(len(path))
        ]
    )


def needs_likelihood(data: wb.Data) -> str | None:
    if isinstance(data.family, wb.Family) or data.family.is_censored:
        return None
    return f"its tests need a likelihood, and {data.family.name} is only a loss; try knockoff"


def least_dispersion(problem: wb.Problem) -> float:
    """Outcomes that seem to vary less than their family says have mostly been overfitted."""
    return EXACT_FIT if _estimates_scale(problem.family) else float(problem.family.deviance_scale)


def _estimates_scale(family: wb.Loss) -> bool:
    return family.is_least_squares or (family.has_free_scale and not family.is_settled)


def _information(problem: wb.Problem, eta: wb.FloatArray) -> wb.FloatArray:
    return np.maximum(problem.bound_loss.expected_curvature(eta), LEAST_INFORMATION)


def _least_squares(problem: wb.Problem, columns: wb.IntArray) -> tuple[wb.FloatArray, Inverse]:
    gram = np.eye(1 + len(columns))
    gram[1:, 1:] = problem.gram(columns)
    inverse = Inverse.of(problem.n * gram)
    return inverse.matrix[:, 1:] @ (problem.n * problem.correlations[columns]), inverse


def _maximum_likelihood(
    problem: wb.Problem, columns: wb.IntArray, design: wb.FloatArray
) -> tuple[wb.FloatArray, Inverse]:
    fit = wb.refit(problem, columns)
    coefs = np.append(0.0 if fit.intercepts is None else fit.intercepts, fit.values)
    if isinstance(problem.family, wb.DispersedFamily):
        weights = problem.n * problem.weights * _information(problem, design @ coefs)
        return coefs, Inverse.of((design.T * weights) @ design)
    return coefs, Inverse.of(problem.n * problem.hessian(design @ coefs, design))


def _firth(problem: wb.Problem, design: wb.FloatArray) -> tuple[wb.FloatArray, Inverse]:
    """Maximum likelihood is infinite where classes separate, and too large where columns are many."""
    coefs = np.r_[problem.null_intercept, np.zeros(design.shape[1] - 1)]
    for _ in range(MOST_STEPS):
        eta = design @ coefs
        below, curvature, above = problem.curvature(eta + np.array([[-1e-4], [0], [1e-4]]))
        inverse = Inverse.of((design.T * curvature) @ design)
        leverage = curvature * np.vecdot(design @ inverse.matrix, design)
        score = (problem.neg_gradient(eta) + leverage * np.log(above / below) / 4e-4) @ design
        step = inverse.matrix @ score
        move = np.abs(design @ step).max()
        coefs += step * min(1.0, LONGEST_MOVE / max(move, 1e-300))
        if move < 1e-6:
            break
    return coefs, inverse

from dataclasses import dataclass
from importlib import import_module
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_ecosystem.limits import beyond

LOSSES = {"gaussian": "quadratic", "binomial": "logistic", "poisson": "poisson"}
LEAD_IN, MOST_ITERATIONS = 10, 1000
SLACK = 1.1
"""How far a converged fit's gradient may exceed what lambda holds back. The library stops roughly."""
DIGITS = 8
"""Coefficients of one cluster agree to this many decimals, on the standardised scale."""


@dataclass(frozen=True)
class Slope(wb.LambdaMethod):
    """Sorted L-one penalised estimation, from the package sortedl1: larger coefficients pay higher rates.

    The rates are lambda times the normal quantiles of Benjamini and Hochberg's rule at ``q``. Lambda is
    tuned for prediction, so the false discovery rate is not held to ``q``.
    """

    name = "slope"
    q: Annotated[float, wb.Range(gt=0, lt=1)] = 0.1

    def warm_up(self) -> None:
        import_module("sortedl1")

    def refuses(self, data: wb.Data) -> str | None:
        return beyond("sortedl1", data, LOSSES, weights=False)

    @property
    def resumes(self) -> bool:
        return True

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        from scipy.special import ndtri

        problem, columns = wb.prepare(data, self.standardize), np.arange(data.p)
        rates = np.asarray(-ndtri(self.q * (columns + 1) / (2 * data.p)), dtype=np.float64)
        top = float(_dual_norm(problem.correlations, rates))
        lambdas = self.lambdas(grid, top * problem.y_scale, data)
        scaled, Z = np.asarray(lambdas / problem.y_scale, float), problem.columns(columns)
        values, intercepts = np.zeros((len(lambdas), data.p)), np.full(len(lambdas), problem.null_intercept)
        if (inside := scaled < top * (1 - 1e-12)).any():
            values[inside], intercepts[inside] = _fits(Z, problem, rates, top, scaled[inside])
        # The library does not say whether it converged.
        gradients = problem.cross(problem.neg_gradient(values @ Z.T + intercepts[:, None]).T).T
        converged = _dual_norm(gradients, rates) <= SLACK * scaled + wb.TOLERANCE * top
        # Coefficients that are fused to one size spend one degree of freedom.
        df = np.array([len(np.union1d(np.abs(row).round(DIGITS), 0)) for row in values], dtype=float)
        return problem.to_path(
            columns, values, {"lam": lambdas}, intercepts=intercepts, converged=converged, measures={"df": df}
        )


def _dual_norm(gradients: wb.FloatArray, rates: wb.FloatArray) -> wb.FloatArray:
    """The smallest lambda that holds back each of these gradients."""
    return np.asarray((-np.sort(-np.abs(gradients)).cumsum(axis=-1) / rates.cumsum()).max(axis=-1))


def _fits(
    Z: wb.FloatArray, problem: wb.Problem, rates: wb.FloatArray, top: float, lambdas: wb.FloatArray
) -> tuple[wb.FloatArray, wb.FloatArray]:
    import sortedl1

    # Its Poisson fits diverge on large counts, or if they start far from the empty model.
    unit = problem.y.max() if problem.family.name == "poisson" else 1.0
    lead_in = np.geomspace(top, max(lambdas.max(), top * 1e-4), LEAD_IN)
    negated, places = np.unique(-np.append(lambdas, lead_in), return_inverse=True)
    model = sortedl1.Slope(lam=rates, loss=LOSSES[problem.family.name], max_iter=MOST_ITERATIONS)
    fits, wanted = model.path(Z, problem.y / unit, alphas=-negated / unit), places[:-LEAD_IN]
    return fits.coefs[:, 0, wanted].T, fits.intercepts[0, wanted] + np.log(unit)

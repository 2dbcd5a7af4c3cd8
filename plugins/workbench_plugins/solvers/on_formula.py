"""Fits in Python, on a penalty's own formula: those that the kernels do not take, or do not finish."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.pieces import Pieces
from workbench_plugins.solvers.tabulation import disagreeing
from workbench_plugins.solvers.uncompiled.descent import FINISHING_PATIENCE, PATIENCE, descend
from workbench_plugins.solvers.uncompiled.objective import Design, mean_squares
from workbench_plugins.solvers.variables import Fits, Variables
from workbench_plugins.solvers.working_set import WorkingSet

MOST_RESCALED = 40
"""Coefficients."""
MOST_FAILURES = 3
"""In a row. The fits after those are left as the kernel gave them."""


class FormulaSet(WorkingSet):
    def __init__(self, variables: Variables, penalty: wb.Penalty) -> None:
        super().__init__(variables)
        self._penalty = penalty

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray, earlier: Fits) -> Fits:
        fits = Fits(lambdas, np.empty((len(lambdas), self.starts[-1])), np.empty(len(lambdas), bool))
        coefs = self.padded(earlier)[-1]
        for row, lam in enumerate(lambdas):
            coefs, fits.converged[row] = _descend(self._penalty, self, lam, coefs, PATIENCE)
            fits.values[row] = coefs
        return fits


def finished(penalty: wb.Penalty, form: Form, working: WorkingSet, fits: Fits, earlier: Fits) -> Fits:
    """Go on with the fits at which a kernel stalled, or at which its table differs from the formula."""
    if isinstance(form, Pieces) and fits.converged.all():
        return fits
    # On a large fit with a rescaled penalty or a scaled loss, NumPy takes far longer, and seldom does better.
    is_hard = working.variables.task.by_curvature or isinstance(working.problem.family, wb.ScaledLoss)
    is_hopeless = ~fits.converged & (is_hard or working.is_sparse)
    is_hopeless[is_hopeless] = np.count_nonzero(fits.values[is_hopeless], axis=1) > MOST_RESCALED
    if not isinstance(form, Pieces):
        sizes = np.sqrt(np.add.reduceat(np.square(fits.values), working.starts[:-1], axis=1))
        if working.variables.task.by_curvature:
            problem, rows = working.problem, working.rows
            curvatures = problem.weights * problem.curvature(fits.values @ rows)
            sizes *= curvatures @ mean_squares(rows, working.starts, problem.weights).T
        limits = working.tolerance, working.strictness
        fits.converged[disagreeing(penalty, form, sizes, fits.lambdas, working.weights, *limits)] = False
        if fits.converged.all():
            return fits
    values, failures = np.vstack([working.padded(earlier)[-1:], fits.values]), 0
    for row in np.flatnonzero(~fits.converged & ~is_hopeless):
        last, start = values[row : row + 2]
        found = _descend(penalty, working, fits.lambdas[row], start, FINISHING_PATIENCE, last)
        values[row + 1], fits.converged[row] = found
        failures = 0 if fits.converged[row] else failures + 1
        if failures == MOST_FAILURES:
            break
    return fits._replace(values=values[1:], residuals=None)


def _descend(
    penalty: wb.Penalty,
    working: WorkingSet,
    lam: float,
    start: wb.FloatArray,
    patience: int,
    last: wb.FloatArray | None = None,
) -> tuple[wb.FloatArray, bool]:
    # An intercept that the set holds at zero is left out.
    first, rescaled = int(working.weights[0] > 0), working.variables.task.by_curvature
    if first == len(start):
        return start, True
    lams, own = np.append(0.0, lam * working.weights[1:]), slice(first, None)
    cells = working.rows[own], working.starts[own] - first
    design = Design(working.problem, *cells, rescaled, working.strictness[own], working.floors[own])
    last, tolerance = None if last is None else last[own], 0.9 * working.tolerance
    coefs, converged = descend(penalty, design, lams[own], start[own], tolerance, patience, last)
    return np.append(np.zeros(first), coefs), converged

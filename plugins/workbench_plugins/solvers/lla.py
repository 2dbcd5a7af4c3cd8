from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.solvers.base import PathSolver
from workbench_plugins.solvers.kernels.pieces import LASSO
from workbench_plugins.solvers.on_formula import FormulaSet
from workbench_plugins.solvers.routes import Route, compiled_set
from workbench_plugins.solvers.variables import Fits, Variables
from workbench_plugins.solvers.working_set import WorkingSet

UNIT_LAMBDA = np.ones(1)


@dataclass(frozen=True)
class Lla(PathSolver):
    """Local linear approximation (Zou and Li 2008): repeated weighted lassos, on the compiled kernel."""

    name = "lla"
    default_order = 30
    max_iter: Annotated[int, wb.Range(ge=1)] = 2000

    def refuses(self, penalty: wb.Penalty) -> str | None:
        if not penalty.shape.finite_slope:
            return "its slope at zero is infinite, so the approximation would never leave zero"
        return None if penalty.shape.concave else "it is not concave, so a tangent does not lie above it"

    def is_default_for(self, penalty: wb.Penalty) -> bool:
        # Tangents cannot cross to a better minimum, which a discontinuous threshold calls for.
        return not penalty.shape.jumps and super().is_default_for(penalty)

    def route(self, penalty: wb.Penalty, task: wb.Task, start: wb.Solution | None) -> Route:
        if task.by_curvature:
            return Route(penalty, None, FormulaSet(Variables(task), penalty))
        working = compiled_set(Variables(task), LASSO)
        # The lassos and the tangents each get half of the tolerance.
        working.tolerance /= 2
        return Route(
            penalty, None, working, lambda lambdas, earlier: self._path(penalty, working, lambdas, earlier)
        )

    def _path(self, penalty: wb.Penalty, working: WorkingSet, lambdas: wb.FloatArray, earlier: Fits) -> Fits:
        coefs, fits = working.padded(earlier)[-1], []
        for lam in lambdas:
            slopes = _tangents(penalty, working, lam, coefs)
            for _ in range(self.max_iter):
                fit = working.solve(UNIT_LAMBDA, np.append(working.weights[0], slopes), Fits.start(coefs))
                coefs, before = fit.values[0], slopes
                slopes = _tangents(penalty, working, lam, coefs)
                change = np.abs(slopes - before) * working.strictness[1:]
                settled = bool((change <= working.tolerance).all())
                if settled or np.isnan(change).any():
                    break
            fits.append(Fits(np.array([lam]), fit.values, fit.converged & settled))
        return Fits.join(fits)


@np.errstate(all="ignore")
def _tangents(penalty: wb.Penalty, working: WorkingSet, lam: float, coefs: wb.FloatArray) -> wb.FloatArray:
    lams = lam * working.weights[1:]
    return np.where(lams > 0, penalty.derivative(np.maximum(np.abs(coefs[1:]), 1e-300), lams), 0.0)

"""The general solver on a working set: any smooth loss, on columns or blocks."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.forms import rates_of
from workbench_plugins.solvers.kernels.block_model import new_block_model
from workbench_plugins.solvers.kernels.column_model import new_column_model
from workbench_plugins.solvers.kernels.fit import Objective
from workbench_plugins.solvers.kernels.members import new_members
from workbench_plugins.solvers.kernels.newton import NO_HESSIAN, Memory, Model, Path, newton_path
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.pieces import LASSO
from workbench_plugins.solvers.kernels.steps import new_work
from workbench_plugins.solvers.losses import kernel_loss
from workbench_plugins.solvers.variables import Fits, Variables, times_weights
from workbench_plugins.solvers.working_set import WorkingSet

# A path is extrapolated by a polynomial in this power of lambda, through this many fits. A lasso's is nearly
# linear in lambda on tall data, and in its logarithm where classes separate. A ridge's has no kinks.
KINKED_PATH, SEPARATING_PATH, SMOOTH_PATH = (0.5, 4), (0.01, 3), (0.01, 6)


def suits_newton(form: Form, task: wb.Task) -> bool:
    """Tangents select, and cannot stop at a kink that moves with the curvature. Only rescaled ones jump."""
    if form.convex or task.problem.family.is_least_squares:
        return True
    return form.sparse and (form.continuous if task.by_curvature else not form.jumps)


class NewtonSet(WorkingSet):
    """It keeps the kernel's Hessian from one call to the next."""

    is_screened = False
    """If so, ``solve`` keeps the residuals, and may give only the first few fits."""

    def __init__(self, variables: Variables, form: Form) -> None:
        super().__init__(variables)
        self._raised: list[BaseException] = []
        self._loss = kernel_loss(self.problem, self._raised)
        self._form, self._by_tangents = form, not (form.convex or self._loss.is_quadratic)
        rates = rates_of(form)
        self._power, self._history = SMOOTH_PATH if rates and not rates.intercept else KINKED_PATH
        if not form.convex:
            # Where the model is exact, a start carried too far could end in another local minimum.
            self._power, self._history = SEPARATING_PATH if self._by_tangents else (1, 1)
        self._memory: Memory | None = None

    def _new_model(self, form: Form, n: int) -> Model:
        if self.variables.are_blocks:
            return new_block_model(form, self.capacity, n, self._loss.is_diagonal, self._by_tangents)
        return new_column_model(form, self.capacity, n)

    @np.errstate(all="ignore")
    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray, earlier: Fits) -> Fits:
        """``weights`` may have a row for each lambda, if no variable in use is ever removed."""
        if self._memory is None or len(self._memory.members.variables) < self.capacity:
            model = self._new_model(LASSO if self._by_tangents else self._form, len(self._loss.fixed))
            self._memory = Memory(model, new_members(self.capacity), np.array(NO_HESSIAN))
        # A little inside the tolerance, so that a check with other rounding agrees.
        rescaled, tolerance = self.variables.task.by_curvature, 0.9 * self.tolerance
        objective = Objective(self.design, self._form, rescaled, self._by_tangents, tolerance)
        path = self._path(lambdas, weights, earlier.rows(slice(-self._history, None)))
        work = new_work(path.values.shape[1], len(self._loss.fixed), self._history)
        try:
            done = newton_path(objective, self._loss, self._memory, work, path)
        except InterruptedError:
            raise self._raised.pop() from None
        new = slice(path.given, done)
        residuals = path.residuals[new] if self.is_screened else None
        return Fits(lambdas[: done - path.given], path.values[new], path.converged[new], residuals)

    def _path(self, lambdas: wb.FloatArray, weights: wb.FloatArray, earlier: Fits) -> Path:
        given, total = len(earlier.values), len(earlier.values) + len(lambdas)
        lams, values = np.empty((total, weights.shape[-1])), np.zeros((total, self.starts[-1]))
        lams[given:] = times_weights(lambdas, weights)
        lams[:given], values[:given, : earlier.values.shape[1]] = lams[given], earlier.values
        abscissae = np.concatenate([earlier.lambdas, lambdas]) ** self._power
        residuals = np.empty((total * self.is_screened, self.problem.n))
        return Path(lams, abscissae, values, given, np.empty(total, bool), residuals)

"""Accelerator for Huber's loss and the quantile loss, with the lasso or a concave penalty.

Only the rows inside the loss's zone have curvature. Where those are hardly more than the selected columns,
the general solver's Hessian is singular, or out of date after every step.
"""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.pieces import Pieces
from workbench_plugins.solvers.kernels.zone import Zone, new_state, zone_path
from workbench_plugins.solvers.losses import zone_of
from workbench_plugins.solvers.variables import Fits, Variables, times_weights
from workbench_plugins.solvers.working_set import WorkingSet


def suits_zone(penalty: wb.Penalty, form: Form, variables: Variables) -> bool:
    if variables.are_blocks or zone_of(variables.problem.family) is None:
        return False
    is_smooth = isinstance(form, Pieces) and form.continuous and not form.jumps
    return is_smooth and form.sparse and penalty.shape.concave


class ZoneSet(WorkingSet):
    def __init__(self, variables: Variables, form: Form) -> None:
        super().__init__(variables)
        limits = zone_of(self.problem.family)
        assert limits is not None
        low, high, curvature = limits
        self._form, self._zone = form, Zone(self.problem.y, curvature * self.problem.weights, low, high)

    def solve(self, lambdas: wb.FloatArray, weights: wb.FloatArray, earlier: Fits) -> Fits:
        state = new_state(self.padded(earlier.rows(slice(-1, None)))[0], self.problem.n)
        fits = Fits(lambdas, np.empty((len(lambdas), self.starts[-1])), np.empty(len(lambdas), bool))
        # A little inside the tolerance, so that a check with other rounding agrees.
        lams, tolerance = times_weights(lambdas, weights), 0.9 * self.tolerance
        zone_path(self.design, self._form, self._zone, state, lams, tolerance, fits.values, fits.converged)
        return fits

from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.solvers.rescaled_sweeps import RescaledSweeps
from workbench_plugins.solvers.stacking import stack
from workbench_plugins.solvers.sweeps import Sweeps

FINISHING_SWEEPS = 4


@dataclass(frozen=True)
class CoordinateDescent(wb.Solver):
    """Any penalty and family. Thresholding decides which coefficients are non-zero; Newton steps finish."""

    name = "coordinate_descent"
    default_order = 40
    supports = frozenset({"by_curvature", "loss", "offset", "status"})

    def takes_family(self, family: wb.Loss) -> bool:
        return True

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        descent = (RescaledSweeps if task.by_curvature else Sweeps)(penalty, task)
        # A formula may divide by zero at t = 0 or lam = 0; those entries are never used.
        with np.errstate(all="ignore"):
            solution = stack([descent.solve(lam) for lam in task.lambdas])
        return solution._replace(converged=wb.stationarity(penalty, task, solution) <= wb.TOLERANCE)


def finish(penalty: wb.Penalty, task: wb.Task, solution: wb.Solution) -> wb.Solution:
    """Go on with a kernel's unconverged fits, on the formula itself. That is slower, and stalls less."""
    sweeps, parts = (RescaledSweeps if task.by_curvature else Sweeps)(penalty, task), []
    intercepts = np.zeros(len(task.lambdas)) if solution.intercepts is None else solution.intercepts
    for row, lam in enumerate(task.lambdas):
        sweeps.start_from(solution.columns, solution.values[row], intercepts[row])
        with np.errstate(all="ignore"):
            parts.append(
                sweeps.solution() if solution.converged[row] else sweeps.solve(lam, FINISHING_SWEEPS)
            )
    finished = stack(parts)
    return finished._replace(converged=wb.stationarity(penalty, task, finished) <= wb.TOLERANCE)

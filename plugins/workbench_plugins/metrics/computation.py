"""What the fit cost, and how well the solver did."""

from dataclasses import dataclass

import workbench as wb


@dataclass(frozen=True)
class Seconds(wb.Metric):
    """Seconds to fit and tune, with any shared preparation that the method uses, but without compiling."""

    name = "seconds"
    title = "time in seconds"
    default_order = 60
    measures = "time"
    bounds = (0, None)
    better = "lower"

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        return fit.seconds


@dataclass(frozen=True)
class Objective(wb.Metric):
    """The penalised objective, averaged over the path. It compares solvers of one penalty, not penalties."""

    name = "objective"
    title = "penalised objective"
    measures = "objective"
    better = "lower"
    needs = frozenset({"path"})

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        objective = None if fit.path is None else fit.path.measure("objective")
        return None if objective is None else float(objective.mean())

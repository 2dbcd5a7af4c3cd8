from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.metrics.prediction import HeldOutMetric

FLAT = 1e-5
"""With less than this share of its curvature at a slope of 0, a likelihood has no maximum."""


@dataclass(frozen=True)
class CalibrationSlope(HeldOutMetric):
    """The slope of the test outcomes on the fit's linear predictor, in a model of their family. Best at 1.

    Below 1 the predictions are too extreme, and above it they are shrunk too far. Any offset stays an offset.
    It is undefined for a fit that predicts the same for all, or that separates the test outcomes.
    """

    name = "calibration_slope"
    title = "calibration slope"

    def of(self, eta: wb.FloatArray, test: wb.Data) -> float | None:
        own = eta if test.offset is None else eta - test.offset
        # Taking the offset out again leaves rounding errors, which have a slope of their own.
        if np.ptp(own[test.loss.weights > 0]) <= 1e-12 * max(np.abs(eta).max(), np.abs(own).max()):
            return None
        rows = wb.Data(own[:, None], test.y, family=test.family, weights=test.weights, **test.beside_y)
        problem, column = wb.prepare(rows), np.arange(1)
        fit = wb.refit(problem, column)
        if not test.family.has_free_scale:
            design = np.column_stack([np.ones(test.n), problem.columns(column)])
            fitted, empty = (
                np.linalg.det(problem.hessian(each, design))
                for each in (fit.linear_predictor(problem)[0], problem.null_eta)
            )
            if not (fitted > FLAT * empty > 0 and problem.gradient_scale):
                return None
        slope = fit.values.item() * problem.y_scale * problem.inverse_scale.item()
        return float(slope) if fit.converged.all() else None

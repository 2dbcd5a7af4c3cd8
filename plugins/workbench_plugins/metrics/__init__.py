"""Numbers computed from each fit."""

import workbench as wb
from workbench_plugins.metrics import computation, estimation, prediction, selection, survival


@wb.hookimpl
def workbench_metrics() -> list[type[wb.Metric]]:
    return [
        selection.Sensitivity,
        selection.Specificity,
        selection.FDR,
        selection.F1,
        selection.MCC,
        selection.ModelSize,
        selection.ExactSupport,
        selection.CoversSupport,
        selection.PathHasSupport,
        selection.CorrectZeros,
        selection.IncorrectZeros,
        estimation.ModelError,
        estimation.RPE,
        estimation.RelativeModelError,
        estimation.L2Error,
        estimation.Shrinkage,
        prediction.TestMSE,
        prediction.Deviance,
        prediction.Misclassification,
        prediction.AUC,
        prediction.Brier,
        survival.Concordance,
        computation.Seconds,
        computation.Objective,
    ]

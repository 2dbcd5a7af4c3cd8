"""Numbers computed from each fit."""

import workbench as wb
from workbench_plugins.metrics import (
    brier,
    calibration,
    computation,
    estimation,
    intervals,
    prediction,
    ranking,
    selection,
    survival,
)


@wb.hookimpl
def workbench_metrics() -> list[type[wb.Metric]]:
    return [
        selection.Sensitivity,
        selection.Specificity,
        selection.FDR,
        selection.PPV,
        selection.FWER,
        selection.FalseSelections,
        selection.F1,
        selection.MCC,
        selection.ModelSize,
        selection.ExactSupport,
        selection.CoversSupport,
        selection.PathHasSupport,
        selection.CorrectZeros,
        selection.IncorrectZeros,
        ranking.RankingAUC,
        ranking.PartialAUC,
        ranking.AveragePrecision,
        intervals.Coverage,
        intervals.IntervalLength,
        estimation.ModelError,
        estimation.RPE,
        estimation.RelativeRisk,
        estimation.RelativeModelError,
        estimation.L2Error,
        estimation.Shrinkage,
        prediction.TestMSE,
        prediction.TestRMSE,
        prediction.PVE,
        prediction.Deviance,
        prediction.Misclassification,
        prediction.AUC,
        brier.Brier,
        survival.Concordance,
        calibration.CalibrationSlope,
        computation.Seconds,
        computation.Objective,
    ]

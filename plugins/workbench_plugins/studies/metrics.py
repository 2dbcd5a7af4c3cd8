"""Metrics as a bundled study's source defines them, so that its figures can be compared."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.metrics.prediction import TestMSE
from workbench_plugins.metrics.ranking import RankingAUC
from workbench_plugins.metrics.selection import Counting


@dataclass(frozen=True)
class TestRMSE(wb.Metric):
    """The square root of ``test_mse``, which has the units of y."""

    name = "test_rmse"
    title = "test RMSE"
    measures = "prediction"
    bounds = (0, None)
    better = "lower"
    needs, families, supports = TestMSE.needs, TestMSE.families, TestMSE.supports

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        error = TestMSE().score(fit, replicate)
        return None if error is None else math.sqrt(error)


@dataclass(frozen=True)
class PartialAUC(Counting):
    """Mean sensitivity of the ranking, up to ``max_false`` noise variables, as in Wang and others (2020).

    On a path, variables rank by their last entry, and one that has left by the end ranks last. Otherwise they
    rank as for ``ranking_auc``.
    """

    name = "partial_auc"
    title = "partial AUC of the ranking"
    measures = "selection"
    bounds = (0, 1)
    better = "higher"
    needs = RankingAUC.needs
    max_false: Annotated[int, wb.Range(ge=1)] = 50

    def reads_path(self, fit: wb.Fit) -> bool:
        return RankingAUC().reads_path(fit)

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        assert replicate.truth is not None
        if self.reads_path(fit) and fit.path is not None:
            branch = fit.path.take(fit.path.branch(fit.choice.index if fit.choice else 0))
            stay = np.logical_and.accumulate(branch.supports[::-1]).sum(axis=0)
            # Ridge's columns all enter at once.
            if len(np.unique(stay[stay > 0])) > 1:
                fit = replace(fit, selection=wb.Selection(scores=stay.astype(float)))
        noise = int((~self.among(replicate.truth.support, replicate)).sum())
        limit = self.max_false / max(noise, self.max_false)
        return RankingAUC(max_fpr=limit, count=self.count).score(fit, replicate)

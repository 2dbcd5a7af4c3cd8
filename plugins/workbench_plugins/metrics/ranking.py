"""How well a method orders the variables, wherever it then cuts."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.metrics.selection import Counting


@dataclass(frozen=True)
class RankingMetric(Counting):
    """Implement ``of``."""

    measures = "selection"
    bounds = (0, 1)
    better = "higher"
    needs = frozenset({"truth", "path"})

    def of(self, found: wb.FloatArray, false: wb.FloatArray) -> float:
        """From how many true and noise variables there are down to each rank, from 0. Ties share one."""
        raise NotImplementedError

    def reads_path(self, fit: wb.Fit) -> bool:
        return fit.scores is None and fit.p_values is None

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        assert replicate.truth is not None
        is_true = self.among(replicate.truth.support, replicate)
        scores = _scores(fit, replicate.train)
        if scores is None or is_true.all() or not is_true.any():
            return None
        rank = 1 + np.unique(-self.counted(scores, replicate), return_inverse=True)[1]
        return self.of(np.bincount(rank, is_true).cumsum(), np.bincount(rank, ~is_true).cumsum())


@dataclass(frozen=True)
class RankingAUC(RankingMetric):
    """The chance that a true variable outranks a noise one, ties being half.

    Variables are ranked by the method's scores, or else its p-values, or else their order of entry on its
    path. Where there is no such order, as for ridge or a single fit, they go by the size of the fit's
    standardised coefficients. With ``max_fpr``, it is the mean sensitivity over false-positive rates up to
    that limit.
    """

    name = "ranking_auc"
    title = "AUC of the ranking"
    max_fpr: Annotated[float, wb.Range(gt=0, le=1)] = 1.0

    def of(self, found: wb.FloatArray, false: wb.FloatArray) -> float:
        sensitivity, rate = found / found[-1], false / false[-1]
        # The ROC curve's segments, each cut off at the limit.
        width = np.diff(np.minimum(rate, self.max_fpr))
        share = np.divide(width, np.diff(rate), out=np.zeros(len(width)), where=width > 0)
        return float(width @ (sensitivity[:-1] + share * np.diff(sensitivity) / 2) / self.max_fpr)


@dataclass(frozen=True)
class PartialAUC(RankingMetric):
    """Mean sensitivity of the ranking, up to ``max_false`` noise variables, as in Wang and others (2020).

    On a path, variables rank by their last entry, and one that has left by the end ranks last. Otherwise they
    rank as for ``ranking_auc``.
    """

    name = "partial_auc"
    title = "partial AUC of the ranking"
    max_false: Annotated[int, wb.Range(ge=1)] = 50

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


@dataclass(frozen=True)
class AveragePrecision(RankingMetric):
    """For a true variable, the share of true ones among those that rank as high or higher; then the mean.

    Variables are ranked as for ``ranking_auc``. Tied ones are taken together, so their order does not matter,
    and a method that ties them all scores the share that are true.
    """

    name = "average_precision"
    title = "average precision"

    def of(self, found: wb.FloatArray, false: wb.FloatArray) -> float:
        return float(np.diff(found) @ (found[1:] / (found + false)[1:]) / found[-1])


def _scores(fit: wb.Fit, data: wb.Data) -> wb.FloatArray | None:
    if fit.scores is not None:
        return fit.scores
    if fit.p_values is not None:
        return -np.nan_to_num(fit.p_values, nan=np.inf)
    scale = wb.prepare(data).x_scale
    if fit.path is not None:
        branch = fit.path.take(fit.path.branch(fit.choice.index if fit.choice else 0))
        if _enter_in_turn(branch, data):
            return entry_scores(branch, scale)
    # The coefficients of a method that only names its columns are our refit's, and not its own ranking.
    return np.abs(fit.coef) * scale if fit.selection is None or fit.selection.support is None else None


def _enter_in_turn(path: wb.Path, data: wb.Data) -> bool:
    """Columns that all enter at once are at that point ordered by marginal correlation, not by the method."""
    selected = path.supports if data.penalty_weights is None else path.supports[:, data.penalty_weights > 0]
    return len(np.unique(selected.argmax(axis=0)[selected.any(axis=0)])) > 1


def entry_scores(path: wb.Path, scale: wb.FloatArray) -> wb.FloatArray:
    """Higher for a column that enters the path sooner, and 0 if it never does.

    Those that enter at the same candidate go by the size of their coefficient there, times ``scale``.
    """
    selected = path.supports
    first = selected.argmax(axis=0)
    size = np.zeros(path.p)
    if path.is_linear:
        size[path.columns] = np.abs(path.values[first[path.columns], np.arange(len(path.columns))])
    size *= scale
    return np.where(selected.any(axis=0), len(path) - first + size / (2 * size.max() or 1.0), 0.0)

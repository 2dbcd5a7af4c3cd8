from dataclasses import dataclass
from typing import Literal

import numpy as np

import workbench as wb
from workbench_plugins.counts import by_variable
from workbench_plugins.tuners.scoring import lowest

FOLDS = 10
TITLES = {"model_error": "model error", "l2_error": "L2 error", "selection": "selection errors"}


@dataclass(frozen=True)
class OracleTuned(wb.Tuner):
    """The candidate closest to the truth: the best that any tuner could do with this path.

    ``target`` is the model error, the l2 error, or the number of wrong selections and omissions.
    Where the population covariance is not known, model error uses that of the training rows.
    For a fit that is not linear, it is the variance of held-out predictions about the true ones.
    """

    name = "oracle_tuned"
    supports = frozenset({"offset", "status", "entry", "strata"})
    needs = frozenset({"truth"})
    target: Literal["model_error", "l2_error", "selection"] = "model_error"

    def choose(self, method: wb.Method, data: wb.Data, path: wb.Path, rng: np.random.Generator) -> wb.Choice:
        truth = data.truth
        assert truth is not None
        if self.target == "selection":
            true = by_variable(np.isin(np.arange(data.p), truth.support), data)
            score = np.sum(by_variable(path.supports, data) != true, axis=1, dtype=float)
        elif self.target == "l2_error":
            score = np.linalg.norm(path.coefs - truth.beta, axis=1)
        elif not path.is_linear:
            score = _held_out_model_error(method, data, truth, path.params, rng)
        elif truth.covariance is None:
            score = np.var(data.matrix @ (path.coefs - truth.beta).T, axis=0)
        else:
            score = truth.covariance.quadratic(path.coefs - truth.beta)
        return wb.Choice(lowest(score), score, title=TITLES[self.target])


def _held_out_model_error(
    method: wb.Method, data: wb.Data, truth: wb.Truth, grid: wb.Grid, rng: np.random.Generator
) -> wb.FloatArray:
    """A flexible fit errs less on its own rows than on new ones, so each row is predicted from the others."""
    if not truth.is_whole:
        raise wb.NotApplicable("the model error of a fit that is not linear in X needs an exact truth")
    folds = data.folds(FOLDS)
    refits = method.paths([fold.train for fold in folds], rng, grid)
    errors = [
        refit.linear_predictor(fold.X) - np.asarray(truth.eta(fold.X))[:, None]
        for fold, refit in zip(folds, refits, strict=True)
    ]
    return np.asarray(np.vstack(errors).var(axis=0))

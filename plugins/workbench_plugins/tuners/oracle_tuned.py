from dataclasses import dataclass
from typing import Literal

import numpy as np

import workbench as wb
from workbench_plugins.counts import by_variable
from workbench_plugins.tuners.scoring import lowest


@dataclass(frozen=True)
class OracleTuned(wb.Tuner):
    """The candidate closest to the truth: the best that any tuner could do with this path.

    ``target`` is the model error, the l2 error, or the number of wrong selections and omissions.
    Where the population covariance is not known, model error uses that of the training rows.
    """

    name = "oracle_tuned"
    supports = frozenset({"offset", "status"})
    needs = frozenset({"truth"})
    target: Literal["model_error", "l2_error", "selection"] = "model_error"

    def choose(self, method: wb.Method, data: wb.Data, path: wb.Path, rng: np.random.Generator) -> wb.Choice:
        truth = data.truth
        assert truth is not None
        errors = path.coefs - truth.beta
        if self.target == "selection":
            true = by_variable(np.isin(np.arange(data.p), truth.support), data)
            score = np.sum(by_variable(path.supports, data) != true, axis=1, dtype=float)
        elif self.target == "l2_error":
            score = np.linalg.norm(errors, axis=1)
        elif truth.covariance is None:
            score = np.var(data.X @ errors.T, axis=0)
        else:
            score = truth.covariance.quadratic(errors)
        return wb.Choice(lowest(score), score)

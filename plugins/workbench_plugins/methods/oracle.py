from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.methods.ols import OLS


@dataclass(frozen=True)
class Oracle(OLS):
    """Least squares (or maximum likelihood) on the true variables: what perfect selection would give."""

    name = "oracle"
    default_order = 80
    role = "reference"
    needs = frozenset({"truth"})

    def allowed(self, data: wb.Data) -> wb.FloatArray:
        assert data.truth is not None
        weights = np.ones(data.p) if data.penalty_weights is None else data.penalty_weights
        is_true = np.isin(np.arange(data.p), data.truth.support)
        return np.where(is_true | (weights == 0), weights, np.inf)

    def refuses(self, data: wb.Data) -> str | None:
        return "needs the true coefficients" if data.truth is None else super().refuses(data)

"""What a method has to beat before its selection is worth anything."""

from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.methods.ols import OLS


@dataclass(frozen=True)
class MeanOnly(OLS):
    """The mean of the training outcomes, using no column at all."""

    name = "mean_only"
    default_order = 90
    role = "baseline"

    @classmethod
    def is_default_for(cls, replicate: wb.Replicate) -> bool:
        return replicate.truth is None

    def allowed(self, data: wb.Data) -> wb.FloatArray:
        return np.full(data.p, np.inf)


@dataclass(frozen=True)
class KeptOnly(OLS):
    """An unpenalised fit of only the columns that are always kept: those of penalty weight 0."""

    name = "kept_only"
    default_order = 100
    role = "baseline"

    @classmethod
    def is_default_for(cls, replicate: wb.Replicate) -> bool:
        weights = replicate.train.penalty_weights
        return replicate.truth is None and weights is not None and not weights.all()

    def allowed(self, data: wb.Data) -> wb.FloatArray:
        if data.penalty_weights is None:
            return np.full(data.p, np.inf)
        return np.where(data.penalty_weights == 0, 0.0, np.inf)

"""Predictors that are not normal. Each is a function of a standard normal one, with mean 0 and variance 1."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Design


@dataclass(frozen=True)
class Lognormal(wb.Component):
    """The exponential of a standard normal variable, standardised."""

    name = "lognormal"

    def of(self, z: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.expm1(z - 0.5) / math.sqrt(math.e - 1))

    def correlation(self, rho: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.expm1(rho) / (math.e - 1))


@dataclass(frozen=True)
class Binary(wb.Component):
    """Whether a normal variable is in its highest ``share``, standardised."""

    name = "binary"
    share: Annotated[float, wb.Range(gt=0, lt=1)] = 0.5

    @property
    def _cut(self) -> float:
        return -NormalDist().inv_cdf(self.share)

    def of(self, z: wb.FloatArray) -> wb.FloatArray:
        return ((z > self._cut) - self.share) / math.sqrt(self.share * (1 - self.share))

    def correlation(self, rho: wb.FloatArray) -> wb.FloatArray:
        from scipy.special import owens_t

        # The chance that one of the two is above the cut, and the other below.
        apart = 2 * owens_t(self._cut, np.sqrt(np.maximum(1 - rho, 0) / (1 + rho)))
        return np.asarray(1 - apart / (self.share * (1 - self.share)))


Margins = Lognormal | Binary
"""``of`` transforms normals, and ``correlation`` says what becomes of a correlation between two."""


@dataclass(frozen=True, eq=False)
class Copula(Design):
    """Correlated normal columns of variance 1, each then given other margins."""

    normal: Design
    margins: Margins
    p: int

    @cached_property
    def _covariance(self) -> wb.Covariance:
        return self.normal.mapped(self.margins.correlation, self.p)

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return self._covariance.times(vectors)

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        return self.margins.of(self.normal.correlate(z))

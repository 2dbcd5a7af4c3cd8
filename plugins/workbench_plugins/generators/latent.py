"""Predictors that share a few latent factors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Design, Elementwise

PATTERNS = 256
"""Loadings repeat after so many columns, so that no margins call for a p x p matrix."""


@dataclass(frozen=True)
class Latent(wb.Component):
    """Independent ``factors`` give each column a ``share`` of its variance.

    A column's loadings point in a random direction, which is the same in every replicate and study.
    """

    name = "latent"
    factors: Annotated[int, wb.Range(ge=1, le=100)]
    share: Annotated[float, wb.Range(ge=0, lt=1)] = 0.5

    def design(self, p: int) -> Design:
        directions = np.random.default_rng(0).standard_normal((self.factors, PATTERNS)).T
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return Factors(np.sqrt(self.share) * directions[np.arange(p) % PATTERNS], 1 - self.share)


@dataclass(frozen=True, eq=False)
class Factors(Design):
    """The covariance ``loadings @ loadings.T``, plus ``own`` on the diagonal."""

    loadings: wb.FloatArray
    own: float

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return self.own * vectors + vectors @ self.loadings @ self.loadings.T

    @cached_property
    def _root(self) -> tuple[wb.FloatArray, wb.FloatArray]:
        axes, lengths, _ = np.linalg.svd(self.loadings, full_matrices=False)
        return axes, np.sqrt(self.own + lengths**2) - np.sqrt(self.own)

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        # The symmetric square root draws no factors, so it takes the same random numbers as other designs.
        axes, gains = self._root
        scores = z @ axes * gains
        z *= np.sqrt(self.own)
        z += scores @ axes.T
        return z

    def mapped(self, function: Elementwise, p: int) -> wb.Covariance:
        distinct = self.loadings[:PATTERNS]
        return Periodic(function(distinct @ distinct.T))


@dataclass(frozen=True, eq=False)
class Periodic(wb.Covariance):
    """A small matrix repeated down and across, with 1 on the diagonal."""

    tile: wb.FloatArray

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        p, period = vectors.shape[-1], len(self.tile)
        padded = np.zeros((*vectors.shape[:-1], p + -p % period))
        padded[..., :p] = vectors
        sums = padded.reshape(*vectors.shape[:-1], -1, period).sum(axis=-2)
        place = np.arange(p) % period
        return np.asarray((sums @ self.tile)[..., place] + (1 - self.tile.diagonal())[place] * vectors)

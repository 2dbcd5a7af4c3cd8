import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

import workbench as wb
from workbench_plugins.generators.coefficients import Coefficients
from workbench_plugins.generators.covariances import Autoregressive, Design, Source, Tails
from workbench_plugins.generators.simulation import Simulation

NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class Indicators(Design):
    """Autoregressive normals, each cut into equally likely levels. The lowest level is the reference."""

    levels: int
    rho: float

    @property
    def tails(self) -> Tails:
        return "bounded"

    @property
    def is_symmetric(self) -> bool:
        return False

    @cached_property
    def cuts(self) -> wb.FloatArray:
        return np.array([NormalDist().inv_cdf(level / self.levels) for level in range(1, self.levels)])

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        """``z`` has one column for each factor."""
        codes = self.cuts.searchsorted(Autoregressive(self.rho).correlate(z))
        return np.asarray(codes[:, :, None] == np.arange(1, self.levels), dtype=float).reshape(len(z), -1)

    def scales(self) -> float:
        return math.sqrt(self.levels - 1) / self.levels

    def source(self, column: int) -> Source:
        factor, level = divmod(column, self.levels - 1)
        return Source(
            factor,
            lambda z: np.asarray(self.cuts.searchsorted(z) == level + 1, dtype=float),
            tuple(self.cuts[level : level + 2]),
        )

    def source_correlations(self, column: int, p: int) -> wb.FloatArray:
        factors = np.arange(p) // (self.levels - 1)
        return np.asarray(self.rho ** np.abs(factors - factors[column]))

    @cached_property
    def _hermite_coefficients(self) -> wb.FloatArray:
        """Of each indicator, in the orthonormal Hermite polynomials from degree 1 on."""
        degrees = math.ceil(math.log(NEGLIGIBLE) / math.log(abs(self.rho))) if self.rho else 0
        density = np.exp(-np.square(self.cuts) / 2) / math.sqrt(2 * math.pi)
        above, before, polynomial = np.zeros((degrees, self.levels)), 0 * density, np.ones_like(density)
        for k in range(1, degrees + 1):
            above[k - 1, :-1] = density * polynomial / math.sqrt(k)
            before, polynomial = (
                polynomial,
                (self.cuts * polynomial - math.sqrt(k - 1) * before) / math.sqrt(k),
            )
        return -np.diff(above)

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        by_factor = vectors.reshape(*vectors.shape[:-1], -1, self.levels - 1)
        product = (by_factor - by_factor.sum(axis=-1, keepdims=True) / self.levels) / self.levels
        # Mehler's formula: between factors, the terms of degree k are autoregressive with rho ** k.
        for degree, coefficients in enumerate(self._hermite_coefficients, start=1):
            terms = by_factor @ coefficients
            product += (Autoregressive(self.rho**degree).times(terms) - terms)[..., None] * coefficients
        return np.asarray(product.reshape(vectors.shape))


@dataclass(frozen=True)
class Categorical(Simulation):
    """Factors of equally likely ``levels``, cut from normals of correlation rho^|i-j|. Each is a block.

    ``beta`` runs through the factors in turn, with a coefficient for every level but the first.
    """

    name = "categorical"
    stream_parameters = frozenset({"factors", "levels", "rho"})
    _: KW_ONLY
    factors: Annotated[int, wb.Range(ge=1)] = 15
    levels: Annotated[int, wb.Range(ge=2, le=1000)] = 3
    rho: Annotated[float, wb.Range(ge=-0.95, le=0.95)] = 0.5
    beta: Coefficients = (1.0, 2.0, 0.0, 0.0, 1.5, 0.5, 0.0, 0.0, -1.0, 0.5)

    def __post_init__(self) -> None:
        width = self.factors * (self.levels - 1)
        if self.p not in (None, width) or self.columns_per_block != 1:
            raise ValueError("the columns and their blocks follow from factors and levels")
        object.__setattr__(self, "p", width)
        super().__post_init__()

    def cluster_size(self) -> int:
        return self.levels - 1

    def build_design(self) -> Design:
        return Indicators(self.levels, self.rho)

    def predictors(self, n: int, rng: np.random.Generator) -> wb.FloatArray:
        return self.design.correlate(rng.standard_normal((n, self.factors)))

    def blocks(self) -> ArrayLike:
        return np.repeat([f"factor {number + 1}" for number in range(self.factors)], self.levels - 1)

    def x_mean(self) -> wb.FloatArray:
        return np.full(self.width, 1 / self.levels)

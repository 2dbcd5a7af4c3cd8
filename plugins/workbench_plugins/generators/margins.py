"""Predictors that are not normal. Each is a function of a standard normal one, with mean 0 and variance 1."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from statistics import NormalDist
from typing import Annotated, ClassVar

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Design, Source, Tails

REACH, STEPS = 12, 1024
"""A table covers normal values up to this size, in so many steps to the unit."""
DEGREES = 41
"""Of a Hermite series. For t with 3 degrees of freedom, its terms halve with each."""


@dataclass(frozen=True)
class Margins(wb.Component):
    tails: ClassVar[Tails] = "heavy"
    is_symmetric: ClassVar[bool] = False

    @property
    def cuts(self) -> tuple[float, ...]:
        """Where it jumps, if it is a step function."""
        return ()

    def of(self, z: wb.FloatArray) -> wb.FloatArray:
        raise NotImplementedError

    def correlation(self, rho: wb.FloatArray) -> wb.FloatArray:
        """What becomes of a correlation between two normal variables."""
        raise NotImplementedError


@dataclass(frozen=True)
class StudentT(Margins):
    """Student's t with ``df`` degrees of freedom, standardised."""

    name = "t"
    is_symmetric = True
    df: Annotated[float, wb.Range(ge=3, le=1000)] = 5.0

    def of(self, z: wb.FloatArray) -> wb.FloatArray:
        values = np.array(z, dtype=float, order="C")
        _interpolate(values.reshape(-1), _t_quantiles(self.df))
        return values

    def correlation(self, rho: wb.FloatArray) -> wb.FloatArray:
        # Mehler's formula: a power series, whose coefficients are the squares of the Hermite ones.
        z = np.linspace(-REACH, REACH, 32 * REACH + 1)
        moments = (self.of(z) * np.exp(-(z**2) / 2)) @ np.polynomial.hermite_e.hermevander(z, DEGREES)
        squares = (moments**2 / [float(math.factorial(k)) for k in range(DEGREES + 1)])[1::2]
        return np.asarray(rho * np.polynomial.polynomial.polyval(rho**2, squares / squares.sum()))


@lru_cache(maxsize=16)
def _t_quantiles(df: float) -> wb.FloatArray:
    """At normal values from 0 up. Inverting the distribution function for each cell would be far slower."""
    from scipy.special import betaincinv, ndtr

    share = betaincinv(df / 2, 0.5, 2 * ndtr(-np.arange(REACH * STEPS + 2) / STEPS))
    return np.asarray(np.sqrt((df - 2) * (1 - share) / share))


@wb.kernel
def _interpolate(z: wb.FloatArray, table: wb.FloatArray) -> None:
    for i in range(len(z)):
        place = min(abs(z[i]), REACH) * STEPS
        below = int(place)
        z[i] = math.copysign(table[below] + (place - below) * (table[below + 1] - table[below]), z[i])


@dataclass(frozen=True)
class Lognormal(Margins):
    """The exponential of a standard normal variable, standardised."""

    name = "lognormal"

    def of(self, z: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.expm1(z - 0.5) / math.sqrt(math.e - 1))

    def correlation(self, rho: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.expm1(rho) / (math.e - 1))


@dataclass(frozen=True)
class Count(Margins):
    """How many of some cuts a normal variable is above, standardised."""

    tails = "bounded"

    @property
    def shares(self) -> tuple[float, ...]:
        """The chance of being above each cut."""
        raise NotImplementedError

    @property
    def cuts(self) -> tuple[float, ...]:
        return tuple(-NormalDist().inv_cdf(share) for share in self.shares)

    @property
    def _variance(self) -> float:
        return sum(min(pair) * (1 - max(pair)) for pair in product(self.shares, repeat=2))

    def of(self, z: wb.FloatArray) -> wb.FloatArray:
        counts = sum((z > cut).view(np.int8) for cut in self.cuts)
        return np.asarray((counts - sum(self.shares)) / math.sqrt(self._variance))

    def correlation(self, rho: wb.FloatArray) -> wb.FloatArray:
        # Half the mean squared difference of two counts, by Owen's formula for normal orthants.
        apart = sum(
            _owen(h, k, rho) - abs(a - b) / 4
            for (h, a), (k, b) in product(zip(self.cuts, self.shares, strict=True), repeat=2)
        )
        return np.asarray(1 - 2 * apart / self._variance)


def _owen(h: float, k: float, rho: wb.FloatArray) -> wb.FloatArray:
    """With its mirror image in h and k, half the chance that just one of two normals is above its cut."""
    from scipy.special import owens_t

    with np.errstate(divide="ignore"):
        if h == k:
            return np.asarray(owens_t(h, np.sqrt(np.maximum(1 - rho, 0) / (1 + rho))))
        slope = (k - rho * h) / (abs(h) * np.sqrt(np.maximum(1 - rho**2, 0)))
    return np.asarray(owens_t(h, -slope if h < 0 else slope) + ((h < 0) != (k < 0)) / 4)


@dataclass(frozen=True)
class Binary(Count):
    """Whether a normal variable is in its highest ``share``, standardised."""

    name = "binary"
    share: Annotated[float, wb.Range(gt=0, lt=1)] = 0.5

    @property
    def shares(self) -> tuple[float, ...]:
        return (self.share,)


@dataclass(frozen=True)
class Genotype(Count):
    """0, 1 or 2 copies of an allele of frequency ``maf``, in Hardy-Weinberg proportions, standardised."""

    name = "genotype"
    maf: Annotated[float, wb.Range(ge=1e-6, le=0.5)] = 0.3

    @property
    def shares(self) -> tuple[float, ...]:
        return (self.maf * (2 - self.maf), self.maf**2)


def check_margins(margins: Margins | str, has_terms: bool) -> None:
    if has_terms and isinstance(margins, StudentT) and margins.df < 5:
        raise ValueError("terms need t margins of 5 degrees of freedom or more, to be sure of a variance")


@dataclass(frozen=True, eq=False)
class Copula(Design):
    """Correlated normal columns of variance 1, each then given other margins."""

    normal: Design
    margins: Margins
    p: int

    @property
    def tails(self) -> Tails:
        return self.margins.tails

    @property
    def is_symmetric(self) -> bool:
        return self.margins.is_symmetric

    @cached_property
    def _covariance(self) -> wb.Covariance:
        return self.normal.mapped(self.margins.correlation, self.p)

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return self._covariance.times(vectors)

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        return self.margins.of(self.normal.correlate(z))

    def source(self, column: int) -> Source:
        return Source(column, self.margins.of, self.margins.cuts)

    def source_correlations(self, column: int, p: int) -> wb.FloatArray:
        return self.normal.source_correlations(column, p)

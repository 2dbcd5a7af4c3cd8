"""Interactions and curvature: a truth that a linear model misses."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Annotated, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Design, solve
from workbench_plugins.generators.moments import Moments

Column = Annotated[int, wb.Range(ge=1)]
Coefficient = Annotated[float, wb.Range(ge=-1e6, le=1e6)]
NEGLIGIBLE = 1e-7
"""Relative to the terms' own size. Quadrature is not much more precise."""


@dataclass(frozen=True)
class Product(wb.Component):
    """Adds ``coefficient`` times the product of two columns, counted from 1."""

    name = "product"
    first: Column
    second: Column
    coefficient: Coefficient = 1.0

    @property
    def pair(self) -> tuple[int, int]:
        return min(self.first, self.second) - 1, max(self.first, self.second) - 1


@dataclass(frozen=True)
class Square(wb.Component):
    """Adds ``coefficient`` times the square of a column, counted from 1."""

    name = "square"
    column: Column
    coefficient: Coefficient = 1.0

    @property
    def pair(self) -> tuple[int, int]:
        return self.column - 1, self.column - 1


Terms = Annotated[tuple[Product | Square, ...], wb.Range(max_length=50)]


@dataclass(eq=False)
class Quadratic(wb.Predictor):
    """A weighted sum of products. ``pairs`` has a row of two columns for each, which are first rescaled."""

    pairs: wb.IntArray
    coefficients: wb.FloatArray
    centres: wb.FloatArray | float = 0.0
    scales: wb.FloatArray | float = 1.0

    def products(self, X: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(((X[:, self.pairs] - self.centres) / self.scales).prod(axis=-1))

    def eta(self, X: wb.FloatArray) -> wb.FloatArray:
        return self.products(X) @ self.coefficients


@dataclass(eq=False)
class Sum(wb.Predictor):
    parts: tuple[wb.Predictor, ...]

    def eta(self, X: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(sum(part.eta(X) for part in self.parts))


class Projection(NamedTuple):
    """The least-squares regression of the terms on all columns, in the population."""

    terms: Quadratic
    mean: float
    slopes: wb.FloatArray
    misfit: float
    """The variance that it leaves."""

    @staticmethod
    def of(
        terms: Quadratic, mean: float, variance: float, slopes: wb.FloatArray, explained: float
    ) -> "Projection":
        misfit = variance - explained
        return Projection(terms, mean, slopes, misfit if misfit > NEGLIGIBLE * variance else 0.0)


def refuse_constant(variances: wb.FloatArray, means: wb.FloatArray) -> None:
    """Its columns would count as true, and have no effect."""
    if (variances <= NEGLIGIBLE * means**2).any():
        raise wb.UsageError(
            "one of the terms is constant, as is the square of a column with two equally likely values, "
            "or the product of two levels of a factor"
        )


def project(terms: Quadratic, design: Design, p: int) -> Projection:
    pairs, weights = terms.pairs.tolist(), terms.coefficients
    moments = Moments(design, p, np.unique(pairs).tolist())
    means = np.array([moments.mean(pair) for pair in pairs])
    among = np.zeros((len(pairs), len(pairs)))
    for a, b in combinations_with_replacement(range(len(pairs)), 2):
        if not moments.are_independent(pairs[a], pairs[b]):
            among[a, b] = among[b, a] = moments.mean(pairs[a] + pairs[b]) - means[a] * means[b]
    refuse_constant(among.diagonal(), means)
    variance = float(weights @ among @ weights)
    with_columns = weights @ [moments.covariances(*pair) for pair in pairs]
    if (slopes := solve(design.times, with_columns)) is None:
        raise wb.UsageError("the columns are too nearly collinear to find the best linear coefficients")
    slopes[np.abs(slopes) < NEGLIGIBLE * np.sqrt(variance)] = 0
    return Projection.of(terms, float(weights @ means), variance, slopes, float(design.quadratic(slopes)))


def has_exponential_mean(terms: Quadratic, design: Design, p: int) -> bool:
    """For normal columns of covariance S, exp(x'Ax) has a mean if all eigenvalues of AS are below 1/2."""
    columns, places = np.unique(terms.pairs, return_inverse=True)
    A = np.zeros((len(columns), len(columns)))
    np.add.at(A, tuple(places.reshape(-1, 2).T), terms.coefficients / 2)
    S = design.times(np.asarray(columns[:, None] == np.arange(p), dtype=float))[:, columns]
    return bool(np.linalg.eigvals((A + A.T) @ S).real.max() < 0.5 - NEGLIGIBLE)

"""Tests of coefficients, and the intervals that agree with them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray, IntArray

FULL_LEVERAGE = 1e-7
SKEWNESS_RANGE = (1e-6, 5.0)
"""Where Wilson and Hilferty's cube root can be computed, and follows a gamma variable's tail."""
SIDES = np.array([[1.0], [-1.0]])


class TTest(NamedTuple):
    """Of each coefficient. With ``skewness``, a tail is lengthened as a gamma's is beyond a normal's."""

    errors: FloatArray
    df: FloatArray | float
    skewness: FloatArray | None = None
    """A row for the statistic's upper tail, and one for its lower tail."""

    def p_values(self, values: FloatArray) -> FloatArray:
        from scipy.special import ndtr, ndtri, stdtr

        tail = stdtr(self.df, -np.abs(values) / np.maximum(self.errors, 1e-150))
        if self.skewness is not None:
            skewness = np.where(values > 0, *self.skewness.clip(*SKEWNESS_RANGE))
            deviates = 6 / skewness * (np.cbrt(1 - skewness * ndtri(tail) / 2) - 1) + skewness / 6
            tail = np.maximum(tail, ndtr(-deviates))
        return np.asarray(2 * tail)

    def margins(self, confidence: float) -> FloatArray:
        """Rows of how far an estimate may lie above its coefficient, and how far below."""
        from scipy.special import ndtr, ndtri, stdtrit

        tail = np.full((2, 1), (1 - confidence) / 2)
        if self.skewness is not None:
            skewness = self.skewness.clip(*SKEWNESS_RANGE)
            deviates = 2 / skewness * ((1 - skewness * (ndtri(tail) + skewness / 6) / 6) ** 3 - 1)
            tail = np.minimum(tail, ndtr(-deviates))
        return np.asarray(-stdtrit(self.df, tail) * self.errors)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Coefficients with p-values and intervals that agree. ``classical`` or ``robust`` makes them.

    Args:
        values: the estimates.
        tests: a value is rejected only if all of these reject it.

    Example:
        >>> found = wb.Estimates.classical(np.array([1.0, 0.1]), np.array([0.2, 0.2]), df=30)
        >>> found.p_values, found.intervals(0.95)
    """

    values: FloatArray
    tests: tuple[TTest, ...]

    @staticmethod
    def classical(values: FloatArray, errors: FloatArray, df: float = np.inf) -> Estimates:
        """With t tests. An error of NaN is for a coefficient that has no test."""
        return Estimates(values, (TTest(errors, df),))

    @staticmethod
    def robust(
        values: FloatArray,
        variances: FloatArray,
        directions: FloatArray,
        residuals: FloatArray,
        curvature: FloatArray,
        leverage: FloatArray,
        *,
        least_dispersion: float = 0.0,
        clusters: IntArray | None = None,
        errors: FloatArray | None = None,
    ) -> Estimates:
        """With two t tests, each of which holds where the other fails.

        The first pools the rows' variances, and has the tail that permuting the residuals would give. It
        holds for a rare column and a skewed outcome, and with many columns. The second takes each row's
        variance from its own residual, and holds where those differ.

        Args:
            values: the estimates.
            variances: theirs under the model, at a dispersion of 1. NaN for one that has no test.
            directions: n x p. An estimate errs by a multiple of its column times the rows' noise.
            residuals: the loss's ``neg_gradient`` at the fit.
            curvature: the loss's at the fit: each row's variance under the model.
            leverage: the share of that variance which the fit takes from each row's residual.
            least_dispersion: a floor on the estimate of the dispersion.
            clusters: for each row, its number from 0. The rows of one may be correlated.
            errors: standard errors for the second test, which clusters need. By default, sandwich errors.
        """
        n, left = len(residuals), curvature * (1 - leverage)
        df = max(n - leverage.sum(), 1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            dispersion = max(float(residuals @ residuals / left.sum()), least_dispersion)
            squares = np.square(directions)
            total, unfitted, observed = np.array([curvature, left, np.square(residuals)]) @ squares
            # A coefficient that rests on rows which are fitted exactly has no measure of its noise.
            variances = np.where(unfitted > FULL_LEVERAGE * total, variances, np.nan)
            pooled = dispersion * variances
            if errors is None:
                errors = np.sqrt(variances * observed / unfitted)
            shares = np.multiply(squares, curvature[:, None], out=squares)
            if clusters is not None:
                pooled *= _design_effects(directions, residuals, curvature, clusters)
                shares = _totals(shares, clusters)
            # Satterthwaite's: a rare column's variance rests on a few rows.
            effective = np.square(total) / np.einsum("ij,ij->j", shares, shares)
            own_df = 1 / (1 / np.maximum(effective - 1, 1) + 1 / df - 1 / n)
            # The residuals of the model without each column, after one Newton step.
            without = np.multiply(directions, values / np.sqrt(variances * total), out=squares)
            without *= curvature[:, None]
            without += residuals[:, None]
            restricted = _shape(without, scratch=without)
            shape = _shape(directions, scratch=without)
            skewness, kurtosis = shape * restricted / [[np.sqrt(n)], [n]]
            noise_skewness = shape[0] * _shape(residuals[:, None])[0] / np.sqrt(n)
        # A gamma's excess kurtosis is 1.5 times its squared skewness.
        permuted = np.maximum(SIDES * skewness, np.sqrt(np.maximum(kurtosis, 0) / 1.5))
        # A sum over its own standard error is skewed twice as much as the sum, the other way (Hall).
        studentised = -2 * SIDES * noise_skewness
        return Estimates(values, (TTest(np.sqrt(pooled), df, permuted), TTest(errors, own_df, studentised)))

    @property
    def p_values(self) -> FloatArray:
        """Two-sided, and not adjusted for their number."""
        return np.asarray(np.max([test.p_values(self.values) for test in self.tests], axis=0))

    def intervals(self, confidence: float) -> FloatArray:
        """A row of limits for each. It excludes 0 just if the p-value is below 1 - ``confidence``."""
        above, below = np.max([test.margins(confidence) for test in self.tests], axis=0)
        return np.column_stack([self.values - above, self.values + below])


def _shape(columns: FloatArray, scratch: FloatArray | None = None) -> FloatArray:
    """Rows of each column's skewness and excess kurtosis, or of 0 for a constant."""
    # On tall data, products sum far faster than mean() does.
    shares = np.full(len(columns), 1 / len(columns))
    centred = np.subtract(columns, shares @ columns, out=scratch)
    squares = np.square(centred)
    variance = shares @ squares
    third, fourth = (np.einsum("ij,ij->j", squares, other) / len(columns) for other in (centred, squares))
    return np.where(variance > 0, [third / variance**1.5, fourth / variance**2 - 3], 0.0)


def _totals(rows: FloatArray, clusters: IntArray) -> FloatArray:
    totals = np.zeros((clusters.max() + 1, rows.shape[1]))
    np.add.at(totals, clusters, rows)
    return totals


def _design_effects(
    directions: FloatArray, residuals: FloatArray, curvature: FloatArray, clusters: IntArray
) -> FloatArray:
    """The factor on each estimate's variance if any two rows of a cluster are equally correlated."""
    spread = np.sqrt(curvature)
    columns = np.column_stack([residuals, spread, directions * spread[:, None]])
    excess = np.square(_totals(columns, clusters)).sum(axis=0) / np.square(columns).sum(axis=0) - 1
    correlation = np.clip(np.nan_to_num(excess[0] / excess[1]), 0, 1)
    return np.asarray(1 + correlation * excess[2:])

"""Families with a dispersion, and the likelihood in which it is estimated along with the coefficients."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.family import Family
from workbench.contracts.loss import BoundLoss

# In the logarithm of the parameter.
DIFFERENCE, NEAR, SOLVED = 1e-3, 0.7, 1e-4
MOST_STEPS = 60


@dataclass(frozen=True)
class DispersedFamily(Family):
    """A family with one more positive parameter, which is estimated if its field is None.

    Name that field in ``parameter``, and implement ``saturated`` too. Formulas read the field as ``setting``.
    That may be an array, with a value for each fit, so they must broadcast over it.

    Example:
        >>> @dataclass(frozen=True)
        ... class Normal(wb.DispersedFamily):
        ...     name, link_name, parameter = "normal", "identity", "sd"
        ...     sd: float | None = None
        ...     deviance_scale = property(lambda self: self.setting**2)
        ...     def mean(self, eta): return eta
        ...     def link(self, mean): return mean
        ...     def variance(self, mean): return np.ones_like(mean)
        ...     def deviance(self, y, eta): return (y - eta) ** 2
        ...     def saturated(self, y): return 2 * np.log(self.setting)
        >>> wb.fit(X, y, "ols", family=Normal()).family.sd > 0
        True
    """

    is_adapted = True
    parameter: ClassVar[str]
    limits: ClassVar[tuple[float, float]] = (1e-8, 1e8)
    """Of its estimate."""

    def saturated(self, y: FloatArray) -> FloatArray:
        """Minus twice the log-likelihood of each row at a perfect fit, less any term in y alone."""
        raise NotImplementedError

    @property
    def setting(self) -> Any:
        """The parameter's value; 1 while it has none."""
        return getattr(self, self.parameter) if self.is_settled else 1.0

    def at(self, setting: FloatArray | float | None) -> Self:
        """The same family with this value of the parameter; with None, it is to be estimated."""
        changes: dict[str, Any] = {self.parameter: setting}
        return replace(self, **changes)

    @property
    def is_settled(self) -> bool:
        return getattr(self, self.parameter) is not None

    @property
    def has_free_scale(self) -> bool:
        return type(self).deviance_scale is not Family.deviance_scale

    @property
    def is_canonical(self) -> bool:
        # It may be so at a limit, but which methods apply must not depend on an estimate.
        return False

    def expected_curvature(self, y: FloatArray, eta: FloatArray, weights: FloatArray) -> FloatArray:
        # A generalised linear model's curvature is linear in y.
        return self.curvature(self.mean(eta), eta, weights)

    def bind(
        self, y: FloatArray, weights: FloatArray, status: FloatArray | None, offset: FloatArray | None
    ) -> BoundLoss:
        return (BoundLoss if self.is_settled else ProfileLikelihood)(self, y, weights, offset)

    @property
    def _is_sum_over_rows(self) -> bool:
        kind = type(self)
        return self.is_settled and kind.held_out is Family.held_out and kind.bind is DispersedFamily.bind


class ProfileLikelihood(BoundLoss):
    """Minus the log-likelihood of each fit, at the value of the parameter that suits that fit best.

    Its minimum is the joint maximum of the likelihood. Its gradient is that with the parameter held still,
    and so nearly is its curvature: a mean and a dispersion are orthogonal.
    """

    family: DispersedFamily
    _latest: tuple[FloatArray, DispersedFamily] | None = None

    def most_likely(self, eta: FloatArray) -> DispersedFamily:
        """The family at its estimate for one fit, or at a column of estimates for several."""
        # Newton's method asks for a value, a gradient and a curvature at the same fit.
        if (latest := self._latest) is None or not np.array_equal(latest[0], eta):
            found = self._search(self.with_offset(eta).reshape(-1, len(self.y)))
            setting = found.item() if eta.ndim == 1 else found.reshape(*eta.shape[:-1], 1)
            self._latest = latest = eta.copy(), self.family.at(setting)
        return latest[1]

    def deviance(self, eta: FloatArray) -> FloatArray:
        family = self.most_likely(eta)
        excess = self._misfit(family, self._mean_deviance(family, self.with_offset(eta))) - self._least_misfit
        return np.asarray(np.maximum(excess, 0.0))

    def value(self, eta: FloatArray) -> FloatArray:
        return self.deviance(eta) / 2

    def neg_gradient(self, eta: FloatArray) -> FloatArray:
        family = self.most_likely(eta)
        return self._scaled(family, family.neg_gradient, eta)

    def curvature(self, eta: FloatArray) -> FloatArray:
        family = self.most_likely(eta)
        return self._scaled(family, family.curvature, eta)

    def expected_curvature(self, eta: FloatArray) -> FloatArray:
        family = self.most_likely(eta)
        return self._scaled(family, family.expected_curvature, eta)

    def _scaled(self, family: Family, derivative: Callable[..., FloatArray], eta: FloatArray) -> FloatArray:
        return np.asarray(derivative(self.y, self.with_offset(eta), self.weights) / family.deviance_scale)

    def null_intercept(self) -> float:
        # In turns with the parameter, which then has to be sought only a few times.
        level, family = np.inf, self.family
        for _ in range(MOST_STEPS):
            last, level = level, BoundLoss(family, self.y, self.weights, self.offset).null_intercept()
            if abs(level - last) <= 1e-11 * (1 + abs(level)):
                break
            family = self.most_likely(np.full(len(self.y), level))
        return level

    @cached_property
    def _distinct(self) -> tuple[FloatArray, FloatArray]:
        """The values of y, of which counts have few, and their shares."""
        values, places = np.unique(self.y, return_inverse=True)
        return values, np.asarray(np.bincount(places, self.weights), dtype=float)

    @cached_property
    def _least_misfit(self) -> float:
        return min(float(self._misfit(self.family.at(limit), np.zeros(1))) for limit in self.family.limits)

    def _mean_deviance(self, family: DispersedFamily, eta: FloatArray) -> FloatArray:
        return np.asarray(family.deviance(self.y, eta) @ self.weights)[..., None]

    def _misfit(self, family: DispersedFamily, deviance: FloatArray) -> FloatArray:
        """Minus twice the mean log-likelihood, from a column of mean deviances."""
        values, shares = self._distinct
        saturated = np.atleast_1d(family.saturated(values))
        mean = saturated[..., 0] if saturated.shape[-1] == 1 else saturated @ shares
        return np.asarray((deviance / family.deviance_scale)[..., 0] + mean)

    @np.errstate(all="ignore")
    def _search(self, eta: FloatArray) -> FloatArray:
        """For each row of eta. Ever longer strides bracket the logarithm, and Newton's steps then find it."""
        family, count = self.family, len(eta)
        least, most = np.log(family.limits)
        now = np.zeros(count).clip(least, most)
        low, high, live = np.full(count, -np.inf), np.full(count, np.inf), np.arange(count)
        fixed = self._mean_deviance(family, eta) if family.has_free_scale else None
        for stride in 2.0 ** np.arange(MOST_STEPS):
            at = now[live]
            around = family.at(np.exp(at + DIFFERENCE * np.arange(-1, 2)[:, None])[..., None])
            deviance = self._mean_deviance(around, eta[live]) if fixed is None else fixed[live]
            below, here, above = self._misfit(around, deviance)
            rises, bend = above > below, below + above - 2 * here
            low[live], high[live] = np.where(rises, low[live], at), np.where(rises, at, high[live])
            newton, middle = at - DIFFERENCE / 2 * (above - below) / bend, (low[live] + high[live]) / 2
            is_safe = (np.abs(newton - at) < NEAR) & (low[live] <= newton) & (newton <= high[live])
            otherwise = np.where(np.isfinite(middle), middle, at + np.where(rises, -stride, stride))
            now[live] = np.where(is_safe, newton, otherwise).clip(least, most)
            if not len(live := live[np.abs(now[live] - at) > SOLVED]):
                break
        return np.where(now == most, family.limits[1], np.where(now == least, family.limits[0], np.exp(now)))

"""Penalties, and all that can be derived from their formula."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.component import Component
from workbench.errors import ContractError

Lam = float | FloatArray
T = TypeVar("T")

NEAR_ZERO = 1e-300
# Where the shape of a penalty is probed, on the standardised scale.
PROBE_SIZES = np.geomspace(1e-6, 1e2, 161)
PROBE_LAMBDAS = np.array([[1e-3], [0.03], [0.3], [1.0]])
# Fractions of |z| between which a derived threshold looks for minima: dense near zero, even elsewhere.
SEARCH_FRACTIONS = np.concatenate([[1e-200], np.geomspace(1e-12, 0.012, 24), np.linspace(1 / 64, 1, 64)])
ZOOM = np.linspace(0, 1, 33)
ZOOM_ROUNDS = 7
TABLE_POINTS = np.geomspace(1e-15, 1e15, 601)


def _elementwise(formula: Any) -> Callable[..., FloatArray]:
    """Let a formula that ignores an argument, such as ``return lam``, still give one number per element."""

    @wraps(formula)
    def broadcasting(penalty: "Penalty", t: FloatArray, lam: Lam) -> FloatArray:
        bound = formula.__get__(penalty, type(penalty)) if hasattr(formula, "__get__") else formula
        result, shape = np.asarray(bound(t, lam), dtype=float), np.broadcast(t, lam).shape
        return result if result.shape == shape else np.broadcast_to(result, shape).copy()

    return broadcasting


@lru_cache(maxsize=64)
def _derived_from(formula: Hashable) -> dict[Hashable, Any]:
    return {}


class Shape(NamedTuple):
    """What solvers and grids need to know of a penalty, found by probing its formula."""

    convex: bool
    concave: bool
    """In ``t``. The lasso is both."""
    strictly_convex: bool
    """It has a ridge term, so equal columns share their effect."""
    finite_slope: bool
    """At zero. False also where the value itself jumps there."""
    sparse: bool
    jumps: bool
    """The threshold is discontinuous, so a stationary point need not be a coordinate's best value."""


@dataclass(frozen=True)
class Penalty(Component):
    """A penalty ``p(t; lam)`` on ``t = |b|``. Implement ``value`` and ``derivative``.

    Both work elementwise on arrays ``t >= 0``; ``lam`` is a number or an array that broadcasts with ``t``.

    Example:
        >>> class Log(wb.Penalty):
        ...     name = "log"
        ...     def value(self, t, lam): return lam * np.log1p(t)
        ...     def derivative(self, t, lam): return lam / (1 + t)
        >>> Log().shape.convex
        False
    """

    kind = "penalty"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for formula in ("value", "derivative"):
            owner = next(base for base in cls.__mro__ if formula in vars(base))
            if owner is cls or not issubclass(owner, Penalty):
                setattr(cls, formula, _elementwise(vars(owner)[formula]))

    def value(self, t: FloatArray, lam: Lam) -> FloatArray:
        raise NotImplementedError

    def derivative(self, t: FloatArray, lam: Lam) -> FloatArray:
        raise NotImplementedError

    def threshold(self, z: FloatArray, lam: Lam, step: Lam = 1.0) -> FloatArray:
        """The global minimiser of ``(b - z)^2 / 2 + step * p(|b|)``. Override with any closed form."""
        z, lam, step = np.broadcast_arrays(np.asarray(z, dtype=float), lam, step)
        size, lam, step = (np.ravel(array)[:, None] for array in (np.abs(z), lam, step))
        best = np.zeros(z.size)
        with np.errstate(all="ignore"):
            # Each minimum lies where the objective's slope turns from falling to rising.
            t = size * SEARCH_FRACTIONS
            rising = t - size + step * self.derivative(t, lam) >= 0
            rising[:, -1] = True
            rising |= size == 0
            rows, left = (~rising[:, :-1] & rising[:, 1:]).nonzero()
            size, lam, step = size[rows], lam[rows], step[rows]
            found = self._refine(t[rows, left], t[rows, left + 1], size, lam, step)[:, None]
            rise = self.value(found, lam) - self.value(np.zeros_like(found), lam)
            gain = (found * (size - found / 2) - step * rise)[:, 0]
        order = np.argsort(gain)
        order = order[gain[order] > 0]
        best[rows[order]] = found[order, 0]
        return np.asarray(np.sign(z) * best.reshape(z.shape))

    def _refine(
        self, low: FloatArray, high: FloatArray, size: FloatArray, lam: FloatArray, step: FloatArray
    ) -> FloatArray:
        rows = np.arange(len(low))
        for _ in range(ZOOM_ROUNDS):
            t = low[:, None] * (high / low)[:, None] ** ZOOM
            rising = t - size + step * self.derivative(t, lam) >= 0
            rising[:, 0], rising[:, -1] = False, True
            first = rising.argmax(axis=1)
            low, high = t[rows, first - 1], t[rows, first]
        return high

    def slope_at_zero(self, lam: Lam) -> FloatArray:
        """The largest gradient that leaves a coefficient stationary at zero. May be infinite."""
        lam = np.asarray(lam, dtype=float)
        if not self.shape.finite_slope:
            return np.where(lam > 0, np.inf, 0.0)
        with np.errstate(all="ignore"):
            return np.where(lam > 0, self.derivative(np.full(lam.shape, NEAR_ZERO), lam), 0.0)

    def inflation(self, lam: FloatArray) -> FloatArray | None:
        """A factor to multiply solved coefficients by, as in the rescaled elastic net. None for no change."""
        return None

    @cached_property
    def entry_rate(self) -> float | None:
        """r, if a coefficient leaves zero exactly when its gradient passes ``r * lam``."""
        return self.derived(Penalty._probe_entry_rate)

    def _probe_entry_rate(self) -> float | None:
        lam = np.geomspace(1e-6, 1e3, 10)
        rates = self.slope_at_zero(lam) / lam
        proportional = self.shape.sparse and not self.shape.jumps and np.allclose(rates, rates[6], rtol=1e-10)
        return float(rates[6]) if proportional else None

    def entry_levels(self, curvature: float = 1.0) -> tuple[FloatArray, FloatArray]:
        """Rising lambdas, and for each a gradient just below the least that moves a coefficient off zero."""
        # Rounded down, which errs on the safe side and lets similar problems share a table.
        rounded = 2.0 ** np.floor(np.log2(curvature) + 1e-6) if self.shape.jumps else 1.0
        return TABLE_POINTS, self.derived(Penalty._entry_table, rounded)

    def _entry_table(self, curvature: float) -> FloatArray:
        t, lam = TABLE_POINTS[:, None], TABLE_POINTS
        levels = self.slope_at_zero(lam)
        if self.shape.jumps:
            with np.errstate(all="ignore"):
                rise = self.value(t + 0 * lam, lam) - self.value(0 * lam, lam)
            levels = np.fmin(levels, np.fmin.reduce(curvature * t / 2 + rise / t, axis=0))
        return np.asarray(0.995 * np.maximum.accumulate(np.maximum(levels, NEAR_ZERO)))

    def derived(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """``compute(self, *arguments)``, remembered for this penalty and its copies."""
        known, key = _derived_from(self._formula_key), (compute, arguments)
        if key not in known:
            known[key] = compute(self, *arguments)
        return cast(T, known[key])

    @cached_property
    def _formula_key(self) -> Hashable:
        # Equal parameters are not enough, for a formula may read a global variable.
        with np.errstate(all="ignore"):
            values = self.value(PROBE_SIZES * np.ones_like(PROBE_LAMBDAS), PROBE_LAMBDAS)
        key: tuple[Any, ...] = type(self), repr(self), values.tobytes()
        return key

    @cached_property
    def shape(self) -> Shape:
        return self.derived(Penalty._probe_shape)

    def _probe_shape(self) -> Shape:
        t = PROBE_SIZES * np.ones_like(PROBE_LAMBDAS)
        zero = np.zeros_like(PROBE_LAMBDAS)
        with np.errstate(all="ignore"):
            slopes = self.derivative(t, PROBE_LAMBDAS)
            at_zero = self.derivative(zero + NEAR_ZERO, PROBE_LAMBDAS)
            near_zero = self.derivative(zero + 1e-150, PROBE_LAMBDAS)
            gap = self.value(zero + NEAR_ZERO, PROBE_LAMBDAS) - self.value(zero, PROBE_LAMBDAS)
            values = self.value(t, PROBE_LAMBDAS)
        for formula, found in (("derivative", slopes), ("value", values)):
            if np.isnan(found).any():
                row, column = np.argwhere(np.isnan(found))[0]
                where = f"t={t[row, column]:.3g}, lam={PROBE_LAMBDAS[row, 0]:g}"
                raise ContractError(f"penalty {self.name!r} has a {formula} of nan at {where}")
        finite_slope = bool(np.all(at_zero <= near_zero * 1.001 + 1e-9) and np.all(gap < 1e-12))
        change = np.diff(slopes, axis=1)
        noise = 1e-12 * np.abs(slopes[:, 1:])
        convex = finite_slope and bool(np.all(change >= -noise))
        return Shape(
            convex=convex,
            concave=bool(np.all(change <= noise)),
            strictly_convex=convex and bool(np.all(change > 0)),
            finite_slope=finite_slope,
            sparse=not finite_slope or bool(np.any(at_zero > 1e-9)),
            jumps=not finite_slope or bool(np.any(change < -(1 + 1e-6) * np.diff(t, axis=1))),
        )

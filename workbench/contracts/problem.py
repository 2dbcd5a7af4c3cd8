"""The standardised problem that solvers and methods are given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.data import Data
from workbench.contracts.loss import SMALLEST_CURVATURE, BoundLoss, Loss
from workbench.contracts.path import Grid, Measure, Path
from workbench.sparse import SparseColumns


class Problem:
    """Centred, scaled columns Z and outcome y, with row weights W that sum to 1. Treat it as read-only.

    ``wb.prepare`` makes one. Constant columns read as 0. For least squares the loss is
    ``sum(W (y - Z b)^2) / 2``; any offset is already taken from y. Other losses keep y as it is, and
    ``loss``, ``neg_gradient``, ``curvature`` and ``hessian`` see to each row's status and offset.
    Only code that ``supports`` the data's constraints meets one that is ``positive``, or not centred.

    Example:
        >>> problem = wb.prepare(data)
        >>> strongest = np.argsort(-np.abs(problem.correlations))[:3]
        >>> problem.gram(strongest).shape
        (3, 3)
    """

    family: Loss
    positive: bool = False
    """Whether no coefficient may be negative. The intercept may."""
    is_centred: bool = True
    """False under "no_intercept". The means of X and y then count as 0, and only zeros are constant."""
    n: int
    p: int
    observations: int
    """How many rows of positive weight there are, or were before ``Data.merged``."""
    weights: FloatArray
    y_mean: float
    y_scale: float
    y_variance: float
    """For least squares, that of y on this problem's scale."""
    x_mean: FloatArray
    x_scale: FloatArray
    inverse_scale: FloatArray
    """One over ``x_scale``, or 0 for a constant column."""
    spread: FloatArray
    """The root mean square of each column of Z."""
    deviation: FloatArray
    """Their standard deviations: the same, if they are centred."""
    twin: IntArray
    """For each column, the first that equals it up to scale, and any location and sign that do not matter."""
    correlations: FloatArray
    """Minus the gradient of the loss at the empty model."""
    gradient_scale: float
    """The largest of those in size, to which tolerances are relative."""
    strictness: FloatArray
    """A factor on each column's violation, so that a column in small units is solved as well as any."""
    intercept_strictness: float
    has_full_gram: bool
    """Whether the Gram matrix of all columns is worth computing and keeping."""
    index: IntArray
    """Where these rows lie in ``whole``."""
    source: FloatArray
    """The shared matrix, for kernels. Z is ``(source[index] - x_mean) * inverse_scale``.

    Of sparse X it is a dense copy, made on first use."""
    is_sparse: bool = False
    """Whether X is held sparse. ``matrix``, ``gram`` and ``cross`` then read only its non-zeros."""

    @property
    def has_intercept(self) -> bool:
        """Whether fits have one."""
        return self.is_centred and self.family.has_intercept

    def loss(self, eta: FloatArray) -> FloatArray:
        """The loss of each fit. ``eta`` has the rows along its last axis."""
        return self.bound_loss.value(eta)

    def neg_gradient(self, eta: FloatArray) -> FloatArray:
        """Each row's residual. ``cross`` turns these into minus the gradient in the coefficients."""
        return self.bound_loss.neg_gradient(eta)

    def curvature(self, eta: FloatArray) -> FloatArray:
        """Each row's curvature, kept above zero so that Newton steps stay finite."""
        return np.maximum(self.bound_loss.curvature(eta), SMALLEST_CURVATURE)

    def hessian(self, eta: FloatArray, design: FloatArray) -> FloatArray:
        """Of the loss at one fit, in the coefficients of columns of Z and perhaps a column of ones."""
        hessian = self.bound_loss.hessian(eta, design)
        if self.family.has_intercept:
            return hessian
        # The loss is flat along the ones. This holds their coefficient still, and is 0 for centred columns.
        means = self.weights @ design
        return hessian + np.outer(means, means)

    @cached_property
    def bound_loss(self) -> BoundLoss:
        """The loss on these rows, on this problem's scale."""
        raise NotImplementedError

    @cached_property
    def null_intercept(self) -> float:
        """The intercept of the empty model, on this problem's scale."""
        is_zero = self.family.is_least_squares or not self.is_centred
        return 0.0 if is_zero else self.bound_loss.null_intercept()

    @cached_property
    def varies(self) -> BoolArray:
        """Which columns are not constant."""
        return self.spread > 0

    @cached_property
    def y(self) -> FloatArray:
        """The outcome, on this problem's scale."""
        raise NotImplementedError

    @property
    def single_precision(self) -> NDArray[np.float32]:
        """Every row of the shared matrix, standardised as here, in float32: a quick filter for solvers."""
        raise NotImplementedError

    @property
    def eta_origin(self) -> float:
        """A linear predictor on this problem's scale is measured from here, in units of ``y_scale``."""
        raise NotImplementedError

    @property
    def null_eta(self) -> FloatArray:
        """The linear predictor of the empty model."""
        return np.full(self.n, self.null_intercept)

    @property
    def whole(self) -> Problem:
        """The problem on all rows of the shared matrix, if this is one of its folds; otherwise itself."""
        raise NotImplementedError

    @property
    def full_gram(self) -> FloatArray:
        """Z'WZ."""
        raise NotImplementedError

    def columns(self, columns: IntArray) -> FloatArray:
        """Z[:, columns]."""
        raise NotImplementedError

    def matrix(self, columns: IntArray) -> FloatArray | SparseColumns:
        """``columns``, for products alone: sparse X stays sparse."""
        return self.columns(columns)

    def gram(self, columns: IntArray) -> FloatArray:
        """Z'WZ over some columns."""
        raise NotImplementedError

    def cross(self, residuals: FloatArray) -> FloatArray:
        """Z'W times a vector, or times an n x k matrix."""
        raise NotImplementedError

    def usable_weights(self, penalty_weights: FloatArray | None, keep_twins: bool = False) -> FloatArray:
        """Penalty weights, with infinity for constant columns and all but the cheapest of equal ones."""
        raise NotImplementedError

    def after_kept(self, weights: FloatArray) -> FloatArray:
        """Usable weights, with infinity for all but the kept columns if those leave nothing to explain.

        What enters after that would be chosen by rounding errors.
        """
        raise NotImplementedError

    def notices(self, data: Data) -> tuple[str, ...]:
        """What a user should be told of constant, equal and kept columns, and of a constant outcome."""
        raise NotImplementedError

    def to_path(
        self,
        columns: IntArray,
        values: FloatArray,
        params: Grid | None = None,
        *,
        intercepts: FloatArray | None = None,
        converged: BoolArray | None = None,
        measures: Mapping[str, Measure] | None = None,
        notices: Sequence[str] = (),
    ) -> Path:
        """Coefficients on this scale, a row per candidate over ``columns``, as a path in original units."""
        raise NotImplementedError

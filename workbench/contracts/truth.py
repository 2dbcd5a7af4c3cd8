"""What a simulation knows of the model that its rows are drawn from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.predictor import LinearPredictor, Predictor


class Covariance:
    """The population covariance of a row of X, as an operator: p may be too large for a matrix.

    Example:
        >>> class Independent(wb.Covariance):
        ...     def times(self, vectors): return vectors
        >>> float(Independent().quadratic(np.array([3.0, 4.0])))
        25.0
    """

    def times(self, vectors: FloatArray) -> FloatArray:
        """Sigma v for each v along the last axis."""
        raise NotImplementedError

    def quadratic(self, vectors: FloatArray) -> FloatArray:
        """v' Sigma v for each v along the last axis."""
        return np.asarray(np.vecdot(vectors, self.times(vectors)))


@dataclass(frozen=True, eq=False)
class Truth:
    """The model that the rows are drawn from.

    Args:
        beta: the true coefficients.
        covariance: that of a row of X, if it is known. The model error needs it.
        sigma: the standard deviation of additive noise; None for other families.
        intercept: the true constant term.
        x_mean: the population mean of a row of X, where it is not zero.
        is_true: which columns count as true, if small coefficients do not. By default, all that are not 0.
        finite_variance: False for noise such as Cauchy's, of which ``sigma`` is only the scale; and for
            counts whose mean is infinite.
        is_exact: vouches that this is the whole model of new rows: their linear predictor is exactly
            ``intercept + X @ beta``, any noise has mean 0 and variance ``sigma**2``, and X has this mean and
            covariance. Only then do prediction errors come from a formula, and not from test rows.
        predictor: vouches for the same, but gives the linear predictor, which need not be linear in X.
            ``intercept`` and ``beta`` must then be its least-squares approximation in the population.
        misfit: the variance that this approximation leaves.
        is_estimand: False if a linear fit does not aim at ``beta``, so that distances to it mean nothing.
        is_mismeasured: whether the training rows' X has errors that this model leaves out.

    Example:
        >>> wb.Truth(np.array([3.0, 0.0, 1.5]), sigma=1.0).support
        array([0, 2])
    """

    beta: FloatArray
    covariance: Covariance | None = None
    sigma: float | None = None
    intercept: float = 0.0
    x_mean: FloatArray | None = None
    is_true: BoolArray | None = None
    finite_variance: bool = True
    is_exact: bool = False
    predictor: Predictor | None = None
    misfit: float = 0.0
    is_estimand: bool = True
    is_mismeasured: bool = False

    @cached_property
    def support(self) -> IntArray:
        """The columns that count as true."""
        return (self.beta if self.is_true is None else self.is_true).nonzero()[0]

    @property
    def is_whole(self) -> bool:
        """Whether ``is_exact`` or a ``predictor`` vouches for the linear predictor of new rows."""
        return self.is_exact or self.predictor is not None

    @property
    def knows_error(self) -> bool:
        """Whether a fit's prediction error follows from this, with no test rows."""
        return self.is_whole and self.covariance is not None and self.sigma is not None

    def eta(self, X: FloatArray) -> FloatArray | None:
        """The true linear predictor of new rows, without any offset; None if nothing vouches for it.

        Args:
            X: an array with all the columns, and no missing cell.

        Example:
            >>> wb.Truth(np.array([2.0, 0.0]), intercept=1.0, is_exact=True).eta(np.eye(2))
            array([3., 1.])
        """
        if self.predictor is not None:
            return self.predictor.eta(X)
        return LinearPredictor(self.beta, self.intercept).eta(X) if self.is_exact else None

    def select(self, columns: IntArray) -> Truth:
        """What can be said of some columns alone. Errors are only defined over all of them."""
        is_true = None if self.is_true is None else self.is_true[columns]
        beta = self.beta[columns]
        return replace(self, beta=beta, covariance=None, x_mean=None, is_true=is_true, predictor=None)

"""How one fit predicts new rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.arrays import FloatArray, IntArray, is_finite, linear_predictor
from workbench.errors import ContractError
from workbench.sparse import Matrix, dense, take_columns

NO_COEFFICIENTS = "this needs coefficients, and the fit is not linear"
SPARSE = 8
"""With this many columns to each one in use, picking them out is quicker than the whole product."""


class Predictor:
    """A fitted model. A method that is not linear in X gives its path one for each candidate.

    Example:
        >>> class Step(wb.Predictor):
        ...     def eta(self, X): return np.where(X[:, 0] > 0, 1.0, -1.0)
        >>> wb.Path(predictors=[Step()], p=8).linear_predictor(X).shape
        (60, 1)
    """

    def eta(self, X: FloatArray) -> FloatArray:
        """A finite prediction for each row, on the scale of the family's link and without any offset.

        Args:
            X: an array with all the columns that the method was given, and no missing cell.

        Example:
            >>> residuals = y - fit.predictor.eta(X)
        """
        raise NotImplementedError


@dataclass(eq=False)
class LinearPredictor(Predictor):
    """The predictor of a fit that brings none. A subclass may add to it, but must keep ``eta``.

    Args:
        coef: a coefficient for each column.
        intercept: the constant term.

    Example:
        >>> wb.LinearPredictor(np.array([2.0, 0.0]), 1.0).eta(np.eye(2))
        array([3., 1.])
    """

    coef: FloatArray
    intercept: float

    def eta(self, X: Matrix) -> FloatArray:
        used = self.coef.nonzero()[0]
        if SPARSE * len(used) < len(self.coef):
            return linear_predictor(take_columns(X, used), self.coef[used], self.intercept)
        return linear_predictor(X, self.coef, self.intercept)


@dataclass(eq=False)
class OnColumns(Predictor):
    """A predictor that was fitted to some of the columns."""

    narrow: Predictor
    columns: IntArray

    def eta(self, X: Matrix) -> FloatArray:
        return checked_eta(self.narrow, take_columns(X, self.columns))


def checked_eta(predictor: Predictor, X: Matrix) -> FloatArray:
    """Its predictions, with an error that names it if they are unusable."""
    cells: Any = X if type(predictor).eta in (LinearPredictor.eta, OnColumns.eta) else dense(X)
    eta, name = np.asarray(predictor.eta(cells), dtype=np.float64), type(predictor).__name__
    if eta.shape != X.shape[:1]:
        raise ContractError(f"predictor {name} returned shape {eta.shape} for {X.shape[0]} rows")
    if not is_finite(eta):
        raise ContractError(f"predictor {name} returned NaN or infinite values")
    return eta

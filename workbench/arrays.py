"""Array types, and small operations on arrays, used throughout."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]

AnyArray = TypeVar("AnyArray", bound=NDArray[Any])


def read_only(array: AnyArray) -> AnyArray:
    """A view that cannot be written to. The array itself stays as its owner had it."""
    view = array.view()
    view.setflags(write=False)
    return view


@lru_cache(maxsize=8)
def ones(length: int) -> FloatArray:
    return read_only(np.ones(length))


@lru_cache(maxsize=8)
def indices(length: int) -> IntArray:
    return read_only(np.arange(length))


def are_ones(values: FloatArray) -> bool:
    """Bytes are compared several times as fast as a short vector."""
    return values.tobytes() == ones(values.size).tobytes()


def largest(values: FloatArray) -> float:
    """``values.max()``, which takes three times as long on a short vector. 0 if there are none."""
    return values.item(values.argmax()) if values.size else 0.0


def is_finite(values: FloatArray) -> bool:
    """One product nearly always settles it, with no temporary array."""
    return bool(np.vdot(values, values) < np.inf or np.isfinite(values).all())


def is_falling(values: FloatArray) -> bool:
    return not np.count_nonzero(values[1:] >= values[:-1])


def stacked_over(columns: IntArray, parts: Sequence[tuple[IntArray, FloatArray]]) -> FloatArray:
    """Each part is some of the sorted ``columns``, and rows of values for them. The other cells are 0."""
    stacked, start = np.zeros((sum(len(values) for _, values in parts), len(columns))), 0
    for own, values in parts:
        stacked[start : start + len(values), np.searchsorted(columns, own)] = values
        start += len(values)
    return stacked


def linear_predictor(X: Any, coefs: FloatArray, intercepts: FloatArray | float) -> FloatArray:
    """The intercept plus X times the coefficients: a vector, or a row for each row of ``coefs``.

    Args:
        X: the predictors, n x p: an array, a sparse matrix, or ``wb.SparseColumns``.
        coefs: p coefficients, or a row of them for each fit.
        intercepts: one intercept, or one for each fit.

    Example:
        >>> wb.linear_predictor(X, path.coefs, path.intercepts).shape == (len(path), len(X))
        True
    """
    eta: FloatArray = X.dot(coefs.T)
    eta += intercepts
    return eta.T

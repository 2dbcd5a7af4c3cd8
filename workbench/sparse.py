"""Matrices that are held sparse. SciPy's module for them is imported only once a caller has passed one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from workbench.arrays import FloatArray, IntArray, read_only
from workbench.errors import NotApplicable

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

Matrix: TypeAlias = "FloatArray | csr_array[np.float64]"


class Sparse(Protocol):
    def tocsr(self) -> Any: ...


MatrixLike: TypeAlias = ArrayLike | Sparse

FEW_CELLS, MOST_FILLED = 100_000, 0.25
"""A matrix that is smaller, or has a greater share of non-zeros, is better off dense."""
UNCHECKED_BYTES = 10_000_000
COPIES = 4
"""Of a dense matrix, that a method may come to hold."""


def is_sparse(X: object) -> TypeGuard[csr_array[np.float64]]:
    return hasattr(X, "tocsr")


def as_held(X: Any) -> Any:
    """A ``Matrix`` in the form that suits it."""
    if not is_sparse(X):
        return read_only(np.ascontiguousarray(X))
    cells = X.shape[0] * X.shape[1]
    return X if cells > max(FEW_CELLS, X.nnz / MOST_FILLED) else read_only(X.toarray(order="C"))


def dense(X: Any) -> FloatArray:
    """An array as it is, or a dense copy of a sparse matrix. ``NotApplicable`` if there is no room for that.

    Args:
        X: an array, or a SciPy sparse matrix.

    Example:
        >>> wb.dense(data.matrix[:5]).shape
        (5, 8)
    """
    if not is_sparse(X):
        return X  # type: ignore[no-any-return]
    size = 8 * math.prod(X.shape)
    if size > UNCHECKED_BYTES:
        from workbench.system import memory

        if COPIES * size > (available := memory.available()):
            shape = " x ".join(f"{length:,}" for length in X.shape)
            raise NotApplicable(
                f"this needs a dense copy of {shape} cells of the sparse X: {size / 1e9:.1f} GB, and "
                f"several times as much to work on, but {available / 1e9:.1f} GB of memory is available. "
                "Use a penalty, or screen the columns first with sis(then=...)"
            )
    return X.toarray(order="C")


def as_arrays(X: Any) -> list[Any]:
    """All that a ``Matrix`` stores, for a digest."""
    return [X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)] if is_sparse(X) else [X]


def take_columns(X: Any, columns: IntArray) -> Any:
    return X.tocsr()[:, columns] if is_sparse(X) else X.take(columns, axis=1)


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """Centred columns of a sparse X, which take ``@`` on either side, as an array would.

    Args:
        cells: the columns before they are centred, in SciPy's CSC format.
        shifts: what is taken from every cell of each column.

    Example:
        >>> from scipy.sparse import csc_array
        >>> wb.SparseColumns(csc_array(np.eye(2)), np.full(2, 0.5)) @ np.array([1.0, 0.0])
        array([ 0.5, -0.5])
    """

    cells: csc_array[np.float64]
    shifts: FloatArray
    # NumPy then leaves ``array @ columns`` to this class.
    __array_ufunc__ = None

    def __matmul__(self, coefs: FloatArray) -> FloatArray:
        return np.asarray(self.cells @ coefs - self.shifts @ coefs)

    dot = __matmul__

    def __rmatmul__(self, vectors: FloatArray) -> FloatArray:
        return np.asarray(
            vectors @ self.cells - np.multiply.outer(vectors.sum(axis=-1, dtype=float), self.shifts)
        )

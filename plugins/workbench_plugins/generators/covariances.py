"""Covariances of the predictors. Each works in time and memory proportional to p, except a given matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import workbench as wb

Elementwise = Callable[[wb.FloatArray], wb.FloatArray]


class Design(wb.Covariance):
    """A covariance that rows can be drawn from."""

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        """Give rows of independent standard normals this covariance. May overwrite ``z``."""
        raise NotImplementedError

    def scales(self) -> wb.FloatArray | float:
        """The standard deviation of each column."""
        return 1.0

    def mapped(self, function: Elementwise, p: int) -> wb.Covariance:
        """Of p columns of variance 1: each correlation put through a function that keeps 0 and 1."""
        raise NotImplementedError


@dataclass(frozen=True)
class Independent(Design):
    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return vectors

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        return z

    def mapped(self, function: Elementwise, p: int) -> wb.Covariance:
        return self


@dataclass(frozen=True, eq=False)
class Toeplitz(wb.Covariance):
    by_distance: wb.FloatArray

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        from scipy.linalg import matmul_toeplitz

        columns = vectors.reshape(-1, vectors.shape[-1]).T
        return np.asarray(matmul_toeplitz(self.by_distance, columns)).T.reshape(vectors.shape)


@dataclass(frozen=True)
class Autoregressive(Design):
    """Correlation ``rho ** |i - j|``."""

    rho: float

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        product = np.array(vectors, dtype=float, order="C")
        _sum_neighbours(product.reshape(-1, product.shape[-1]), float(self.rho))
        return product

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        _chain(z, float(self.rho))
        return z

    def mapped(self, function: Elementwise, p: int) -> wb.Covariance:
        return Toeplitz(function(self.rho ** np.arange(p, dtype=float)))


@wb.kernel
def _chain(rows: wb.FloatArray, rho: float) -> None:
    fresh = (1 - rho * rho) ** 0.5
    for i in range(rows.shape[0]):
        for j in range(1, rows.shape[1]):
            rows[i, j] = rho * rows[i, j - 1] + fresh * rows[i, j]


@wb.kernel
def _sum_neighbours(rows: wb.FloatArray, rho: float) -> None:
    """Multiply by L' and then by L, where L is the lower-triangular factor that ``_chain`` applies."""
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1] - 2, -1, -1):
            rows[i, j] += rho * rows[i, j + 1]
        for j in range(1, rows.shape[1]):
            rows[i, j] = rho * rows[i, j - 1] + (1 - rho * rho) * rows[i, j]


@dataclass(frozen=True, eq=False)
class Blocks(Design):
    """Independent blocks of columns. In each, the covariance is ``shared``, plus ``own`` on the diagonal.

    ``shared`` may be negative. All three arrays have an entry per block.
    """

    sizes: wb.IntArray
    shared: wb.FloatArray
    own: wb.FloatArray

    @staticmethod
    def equal(p: int, size: int, rho: float) -> "Blocks":
        """Correlation ``rho`` inside blocks of ``size``. The last block takes what is left."""
        sizes = np.diff(np.append(np.arange(0, p, size), p))
        return Blocks(sizes, np.full(len(sizes), rho), np.full(len(sizes), 1 - rho))

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return self._mix(np.array(vectors, dtype=float), self.own, self.shared)

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        # The symmetric square root, which has the same form and exists for negative correlation too.
        own = np.sqrt(self.own)
        shared = (np.sqrt(self.own + self.sizes * self.shared) - own) / self.sizes
        for rows in np.array_split(z, min(len(z), 1 + z.size // 2**17)):
            self._mix(rows, own, shared)
        return z

    def scales(self) -> wb.FloatArray:
        return np.asarray(np.sqrt(self.own + self.shared).repeat(self.sizes))

    def mapped(self, function: Elementwise, p: int) -> wb.Covariance:
        return Blocks(self.sizes, function(self.shared), 1 - function(self.shared))

    def _mix(self, vectors: wb.FloatArray, own: wb.FloatArray, shared: wb.FloatArray) -> wb.FloatArray:
        sums = np.add.reduceat(vectors, self.sizes.cumsum() - self.sizes, axis=-1)
        vectors *= own.repeat(self.sizes)
        vectors += (shared * sums).repeat(self.sizes, axis=-1)
        return vectors


@dataclass(frozen=True, eq=False)
class Matrix(Design):
    matrix: wb.FloatArray

    @cached_property
    def factor(self) -> wb.FloatArray:
        return np.asarray(np.linalg.cholesky(self.matrix))

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return vectors @ self.matrix

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        return z @ self.factor.T

    def mapped(self, function: Elementwise, p: int) -> wb.Covariance:
        return Matrix(function(self.matrix))

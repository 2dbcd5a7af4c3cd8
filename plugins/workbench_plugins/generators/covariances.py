"""Covariances of the predictors. Each works in time and memory proportional to p, except a given matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

import workbench as wb

Elementwise = Callable[[wb.FloatArray], wb.FloatArray]
Tails = Literal["bounded", "normal", "heavy"]


class Source(NamedTuple):
    """A column as a function of one standard normal variable, which has a number."""

    normal: int
    of: Elementwise
    cuts: tuple[float, ...] = ()
    """Where it jumps, if it is a step function."""


class Design(wb.Covariance):
    """A covariance that rows can be drawn from. They are normal, unless a subclass says otherwise."""

    @property
    def tails(self) -> Tails:
        return "normal"

    @property
    def is_symmetric(self) -> bool:
        """Whether -x is distributed as x is."""
        return True

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        """Give rows of independent standard normals this covariance. May overwrite ``z``."""
        raise NotImplementedError

    def scales(self) -> wb.FloatArray | float:
        """The standard deviation of each column."""
        return 1.0

    def mapped(self, function: Elementwise, p: int) -> wb.Covariance:
        """Of p columns of variance 1: each correlation put through a function that keeps 0 and 1."""
        raise NotImplementedError

    def source(self, column: int) -> Source:
        scales = self.scales()
        scale = scales[column] if isinstance(scales, np.ndarray) else scales
        return Source(column, lambda z: scale * z)

    def source_correlations(self, column: int, p: int) -> wb.FloatArray:
        """Those of the normal variable behind this column with the one behind each column."""
        return self.times(np.eye(1, p, column)[0] / self.scales()) / self.scales()


def solve(times: Elementwise, vector: wb.FloatArray) -> wb.FloatArray | None:
    """Invert a covariance by conjugate gradients, which need only its products. None if they fail."""
    from scipy.sparse.linalg import LinearOperator, cg

    system = LinearOperator((len(vector), len(vector)), matvec=times, dtype=np.float64)
    with np.errstate(all="ignore"):
        solution, failed = cg(system, vector, rtol=1e-11, maxiter=5000)
    return None if failed else solution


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
        p = len(self.by_distance)
        return np.fft.irfft(np.fft.rfft(vectors, 2 * (len(self._spectrum) - 1)) * self._spectrum)[..., :p]

    @cached_property
    def _spectrum(self) -> wb.FloatArray:
        """Of a circulant matrix that has this one in its corner, and whose size is a power of two."""
        p = len(self.by_distance)
        half = np.pad(self.by_distance, (0, 2 ** (p - 1).bit_length() + 1 - p))
        return np.fft.hfft(half)[: len(half)]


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

"""Knockoff copies of standardised columns X, whose precision matrix is Theta.

For a diagonal S they are ``X (I - Theta S) + N C``, where ``C'C = 2 S - S Theta S``. The noise N is
orthogonal to X for fixed-X knockoffs, and independent of it for model-X ones.
"""

from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import workbench as wb
from workbench_plugins.error_control.nodewise import nodewise

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array

Precision: TypeAlias = "wb.FloatArray | coo_array | csr_array"
"""Sparse only beyond ``MOST_OPTIMISED`` columns."""

MOST_STEPS = 50
MOST_OPTIMISED = 1000
INSIDE = 1 - 1e-6
"""On the constraint itself, rounding could leave C'C without a Cholesky factor."""


def copies(X: wb.FloatArray, theta: Precision, s: wb.FloatArray, noise: wb.FloatArray) -> wb.FloatArray:
    from scipy.linalg import blas, cholesky

    root = np.sqrt(s)
    scaled = theta * root[:, None] * -root
    middle = scaled if isinstance(scaled, np.ndarray) else scaled.toarray("C")
    middle[np.diag_indices(len(s))] += 2
    # Transposed, it is factorised in place.
    upper = cholesky(middle.T, overwrite_a=True, check_finite=False)
    return np.asarray(X - X @ theta * s + blas.dtrmm(1.0, upper, noise, side=1) * root)


def orthogonal_noise(spanned: wb.FloatArray, p: int, rng: np.random.Generator) -> wb.FloatArray:
    """p random columns of mean square 1, orthogonal to one another and to those of ``spanned``."""
    n, count = spanned.shape
    basis = np.linalg.qr(np.hstack([spanned, rng.standard_normal((n, p))]))[0]
    return np.asarray(basis[:, count:] * np.sqrt(n))


def shuffled_residuals(X: wb.FloatArray, theta: Precision, rng: np.random.Generator) -> wb.FloatArray:
    """Each column's on the others, standardised and in an order of its own.

    Normal noise would tell a rare or skewed column from its copy: only the real one could fit an outlier.
    """
    residuals = np.asarray(X @ theta)
    return rng.permuted(residuals / residuals.std(axis=0), axis=0)


def sparse_precision(X: wb.FloatArray) -> Precision:
    """From the regression of each column on those before it that a lasso picks: always positive definite."""
    from scipy.sparse import csr_array

    n = len(X)
    gram = X.T @ X
    gram /= n
    lassos = nodewise(gram, n, earlier_only=True)
    columns, values = [], []
    for j, (start, end) in enumerate(pairwise(lassos.indptr)):
        used = lassos.indices[start + np.argsort(-np.abs(lassos.data[start:end]))[: n // 2]]
        slopes = np.linalg.lstsq(gram[used[:, None], used], gram[j, used])[0]
        variance = max(gram[j, j] - slopes @ gram[j, used], 1e-6) * n / max(n - len(used), 1)
        columns.append(np.append(used, j))
        values.append(np.append(-slopes, 1.0) / np.sqrt(variance))
    ends = np.cumsum([0, *map(len, columns)])
    factor = csr_array((np.concatenate(values), np.concatenate(columns), ends), shape=gram.shape)
    theta = csr_array(factor.T @ factor)
    return theta if len(gram) > MOST_OPTIMISED else np.asarray(theta.toarray("C"))


def equicorrelated(theta: Precision) -> wb.FloatArray:
    return np.full(theta.shape[0], min(2 * INSIDE / _largest_eigenvalue(theta), 1.0))


def maximum_entropy(theta: Precision) -> wb.FloatArray:
    """The s that maximises log det(2 Sigma - S) + sum(log s), by damped Newton steps.

    Any s inside the constraints gives valid knockoffs, so a rough maximum will do, and with very many
    columns so will the starting point: a share of each column's conditional variance.
    """
    s = 1 / theta.diagonal()
    s *= min(1.0, 1.8 / _largest_eigenvalue(theta * np.sqrt(s)[:, None] * np.sqrt(s)))
    if len(s) > MOST_OPTIMISED:
        return np.asarray(s)
    identity = np.eye(len(s))
    for _ in range(MOST_STEPS):
        # In units of s, so that nearly collinear columns do not spoil the conditioning.
        inverse = 2 * np.linalg.inv(2 * identity - theta * np.sqrt(np.outer(s, s))) - identity
        gradient = 1 - inverse.diagonal()
        step = np.linalg.solve(np.square(inverse) + identity, gradient)
        if step @ gradient < 1e-2 * len(s):
            break
        # The whole step may leave the constraints; so much of it as this cannot.
        factor = np.linalg.cholesky((inverse + inverse.T) / 2 + 1e-9 * identity)
        s *= 1 + step / max(1.0, -1.5 * step.min(), 1.5 * _largest_eigenvalue(factor.T * step @ factor))
    return np.asarray(s)


def _largest_eigenvalue(matrix: Precision) -> float:
    if isinstance(matrix, np.ndarray) and len(matrix) <= MOST_OPTIMISED:
        return float(np.linalg.eigvalsh(matrix)[-1])
    from scipy.sparse.linalg import eigsh

    start = np.cos(np.arange(matrix.shape[0]) ** 2)
    return float(eigsh(matrix, 1, which="LA", v0=start, tol=1e-9, return_eigenvectors=False)[0])

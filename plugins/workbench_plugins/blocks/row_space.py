"""When a group lasso is solved in the space of the rows, and the inverse that its steps need."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.kernels.row_space import STALENESS, Inverse, row_space_path
from workbench_plugins.blocks.kernels.vectors import Single
from workbench_plugins.blocks.steps import Design

CROWDED = 1.0
"""From this many selected columns for each row, sweeps converge too slowly."""
FEWEST_COLUMNS = 64
MOST_ROWS = 320
"""Beyond this, keeping the inverse costs more than the sweeps that it saves."""
STEPS_PER_INVERSE = 40
LARGEST_STEP = 0.7
"""From one lambda to the next. Newton's method needs a start that is close."""


class RowSpace:
    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._inverse: Inverse | None = None

    def extend(
        self, design: Design, weights: wb.FloatArray, lambdas: wb.FloatArray, values: wb.FloatArray, done: int
    ) -> int:
        """Fill the rows of ``values`` that it suits, after the first ``done``. Returns how many are right."""
        problem, rows, starts, _ = design
        crowded = np.count_nonzero(values[done - 1]) > max(CROWDED * problem.n, FEWEST_COLUMNS)
        if not (crowded and problem.n <= MOST_ROWS and weights[1:].all()):
            return done
        if not ((lambdas[1:] > LARGEST_STEP * lambdas[:-1]) & (lambdas[1:] < lambdas[:-1])).all():
            return done
        # A row of weight 0 has no cells, so with y = 0 its residual stays 0.
        present = problem.weights > 0
        y, inverse_weights = problem.y * present, 1 / np.where(present, problem.weights, 1 / problem.n)
        inverse = self._inverse
        if inverse is None or inverse.counts[STALENESS] > STEPS_PER_INVERSE:
            inverse = _invert(rows, inverse_weights, starts, lambdas[done - 1] * weights, values[done - 1])
        if inverse is not None:
            path = starts, weights, lambdas, inverse, self._tolerance
            done = row_space_path(rows, y, inverse_weights, *path, values, done)
        self._inverse = inverse if done == len(lambdas) else None
        values[done:] = 0
        return done


def _invert(
    rows: wb.FloatArray,
    inverse_weights: wb.FloatArray,
    starts: wb.IntArray,
    lams: wb.FloatArray,
    coefs: wb.FloatArray,
) -> Inverse | None:
    """At this fit. None if its blocks' columns of A depend on each other."""
    n, sizes, counts = len(inverse_weights), lengths(coefs, starts), np.diff(starts)
    blocks = sizes[1:].nonzero()[0] + 1
    owners, size = np.zeros(2 * n, dtype=np.intp), n + len(blocks)
    if size >= len(owners):
        return None
    members = np.isin(np.arange(len(sizes)), blocks).repeat(counts)
    own = np.arange(len(blocks)).repeat(counts[blocks])
    Q, gammas = rows[members].astype(np.float32), (sizes[blocks] / lams[blocks])[own]
    directions = np.zeros((len(blocks), len(Q)), np.float32)
    directions[own, np.arange(len(Q))] = coefs[members] / sizes[blocks][own]
    A = directions @ Q
    Q *= np.sqrt(gammas, dtype=np.float32)[:, None]
    M = Q.T @ Q
    M.flat[:: n + 1] += inverse_weights
    if (of_M := _inverse_root(M)) is None:
        return None
    B = A @ of_M.T
    if (of_schur := _inverse_root(B @ B.T)) is None:
        return None
    E = np.hstack([of_schur @ B @ of_M, -of_schur])
    K = np.empty((len(owners), len(owners)), np.float32)
    K[:size, :size] = -(E.T @ E)
    K[:n, :n] += of_M.T @ of_M
    owners[n:size] = blocks
    return Inverse(K, owners, np.array([size, 0]), 1 + float(gammas.sum()) / n)


def _inverse_root(matrix: Single) -> Single | None:
    """The inverse of its lower Cholesky factor, if it has one."""
    from scipy.linalg import lapack

    factor, failed = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)
    return None if failed else np.asarray(lapack.strtri(factor, lower=True, overwrite_c=True)[0])

"""When a group lasso is solved in the space of the rows, and the factors that its steps need."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.factors import Factors, jacobian
from workbench_plugins.blocks.kernels.model import ALWAYS_GRAM
from workbench_plugins.blocks.kernels.row_space import row_space_path
from workbench_plugins.blocks.kernels.vectors import aligned
from workbench_plugins.blocks.working_set import KEPT_FITS, BlockSet

FEWEST_COLUMNS = 64
"""Sweeps converge too slowly once the selected columns are this many, and within so many of the rows."""
MOST_ROWS = 3200
LARGEST_STEP = 0.7
"""From one lambda to the next. Newton's method needs a start that is close."""
PATIENCE = 30
"""New factors cost about so many steps."""
AHEAD = 4
"""Factors are made for so many lambdas further on, which is nearer to most of those that they serve."""


def crowded_above(blocks: BlockSet, lambdas: wb.FloatArray) -> int:
    """The most coefficients that a lasso's sweeps should deal with. The first two lambdas are equal."""
    problem, later, earlier = blocks.problem, lambdas[2:], lambdas[1:-1]
    suits = (
        problem.n <= MOST_ROWS and problem.p > max(problem.n, ALWAYS_GRAM) and blocks.task.bases.weights.all()
    )
    if suits and ((later > LARGEST_STEP * earlier) & (later < earlier)).all():
        return max(problem.n - FEWEST_COLUMNS, FEWEST_COLUMNS)
    return len(blocks.rows)


class RowSpace:
    def __init__(self, blocks: BlockSet, tolerance: float) -> None:
        self._blocks, self._tolerance, problem = blocks, tolerance, blocks.problem
        # A row of weight 0 has no cells, so with y = 0 its residual stays 0.
        present = problem.weights > 0
        self._loss = problem.y * present, 1 / np.where(present, problem.weights, 1 / problem.n)
        # One allocation, since fresh memory is slow. M's roots take turns with the copy of the rows.
        n, width = problem.n, -(-problem.n // 8) * 8
        room = aligned(len(blocks.rows) + 3 * n, width, np.float32)
        self._single = room[3 * n :]
        parts = room[:n], room[n : 2 * n], room[2 * n : 3 * n], self._single
        self._matrices = [part.ravel()[: len(part) * n].reshape(-1, n) for part in parts]

    def extend(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> int:
        """Fill the rows of ``values`` after the first ``done``, and return how many are then right."""
        blocks, before = self._blocks, KEPT_FITS
        while before < done < len(lambdas):
            before, since = done, done - KEPT_FITS
            if factors := self._factorise(lambdas[since : done + AHEAD], values[since:done]):
                done = since + row_space_path(
                    *(blocks.rows, self._single, *self._loss, blocks.starts, blocks.weights, lambdas[since:]),
                    factors,
                    self._tolerance,
                    blocks.outside_from(since),
                    values[since:],
                    KEPT_FITS,
                )
        return done

    def _factorise(self, lambdas: wb.FloatArray, fits: wb.FloatArray) -> Factors | None:
        """None if the selected blocks' rows of A depend on each other."""
        from scipy.linalg import blas, lapack

        blocks, n = self._blocks, self._blocks.problem.n
        starts, owners = blocks.starts[: blocks.size + 1], np.zeros(n, np.intp)
        M, B, S, roots = self._matrices
        count, places, trace = jacobian(blocks.rows, starts, blocks.weights, lambdas, fits, B, owners, roots)
        if not 0 < count < n:
            return None
        M, A = np.matmul(roots[:places].T, roots[:places], out=M), B[:count]
        M.ravel()[:: n + 1] += self._loss[1]
        # To LAPACK, a transpose is the same matrix in its own order, and a lower triangle our upper one.
        L, failed = lapack.spotrf(M.T, lower=True, overwrite_a=True, clean=False)
        blas.strsm(1.0, L, A.T, lower=True, overwrite_b=True)
        schur, singular = lapack.spotrf((A @ A.T).T, lower=True, overwrite_a=True, clean=False)
        S[:count, :count] = schur.T
        return None if failed or singular else Factors(L.T, B, S, owners, np.array([count, PATIENCE]), trace)

"""When a group lasso is solved in the space of the rows, and the factors that its steps need."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.kernels.row_space import Factors, jacobian, row_space_path
from workbench_plugins.blocks.working_set import KEPT_FITS, BlockSet, aligned

CROWDED = 1.0
"""From this many selected columns for each row, sweeps converge too slowly."""
FEWEST_COLUMNS = 64
MOST_ROWS = 3200
LARGEST_STEP = 0.7
"""From one lambda to the next. Newton's method needs a start that is close."""
FEWEST_STEPS, ROWS_PER_STEP = 10, 8
"""New factors cost about so many steps, and one more for so many rows."""
AHEAD = 4


def suits_row_space(blocks: BlockSet, lambdas: wb.FloatArray) -> bool:
    """The first two lambdas are equal."""
    problem, later, earlier = blocks.problem, lambdas[2:], lambdas[1:-1]
    if problem.n > MOST_ROWS or problem.p <= max(CROWDED * problem.n, FEWEST_COLUMNS):
        return False
    return bool(blocks.task.bases.weights.all() and ((later > LARGEST_STEP * earlier) & (later < earlier)).all())


class RowSpace:
    def __init__(self, blocks: BlockSet, tolerance: float) -> None:
        self._blocks, self._tolerance, problem = blocks, tolerance, blocks.problem
        self.crowd = max(int(CROWDED * problem.n), FEWEST_COLUMNS)
        # A row of weight 0 has no cells, so with y = 0 its residual stays 0.
        present = problem.weights > 0
        self._y, self._inverse_weights = problem.y * present, 1 / np.where(present, problem.weights, 1 / problem.n)
        self._single = aligned(len(blocks.rows), -(-problem.n // 8) * 8, np.float32)

    def extend(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> int:
        """Fill the rows of ``values`` after the first ``done``, and return how many are then right."""
        blocks, before = self._blocks, 0
        count = blocks.starts[blocks.size]
        self._single[:count, : len(self._y)] = blocks.rows[:count]
        while KEPT_FITS < done < len(lambdas) and before < done and (factors := self._factorise(lambdas, values, done)):
            before, since = done, done - KEPT_FITS
            path = blocks.starts, blocks.weights, lambdas[since:], factors, self._tolerance, blocks.outside_from(since)
            done = since + row_space_path(blocks.rows, self._single, self._y, self._inverse_weights, *path, values[since:], KEPT_FITS)
        return done

    def _factorise(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> Factors | None:
        """Near the last fit. None if its blocks' rows of A depend on each other."""
        from scipy.linalg import blas, lapack

        blocks, n = self._blocks, len(self._y)
        starts = blocks.starts[: blocks.size + 1]
        fits = values[done - 2 : done, : starts[-1]]
        earlier, sizes = both = lengths(fits, starts)
        selected = sizes[1:].nonzero()[0] + 1
        if not 0 < len(selected) < n:
            return None
        ahead = min(done - 1 + AHEAD, len(lambdas) - 1)
        onward = (lambdas[ahead] - lambdas[done - 1]) / (lambdas[done - 1] - lambdas[done - 2])
        directions = fits / np.where(both > 0, both, 1).repeat(np.diff(starts), axis=1)
        coefs = directions[1] + onward * (directions[1] - directions[0])
        sizes = np.maximum(sizes + onward * (sizes - earlier), 0)
        gammas = sizes[selected] / (lambdas[ahead] * blocks.weights[selected])
        counts = starts[selected + 1] - starts[selected]
        B, S, roots = (np.empty((rows, n), np.float32) for rows in (n, n, counts.sum()))
        A = B[: len(selected)]
        jacobian(self._single, starts, selected, gammas, coefs, A, roots)
        # To BLAS, a transpose is the same matrix in its own order, and these lower triangles our upper ones.
        M = blas.ssyrk(1.0, roots.T, lower=True)
        M.T.flat[:: n + 1] += self._inverse_weights
        L, failed = lapack.spotrf(M, lower=True, overwrite_a=True, clean=False)
        blas.strsm(1.0, L, A.T, lower=True, overwrite_b=True)
        schur, singular = lapack.spotrf(blas.ssyrk(1.0, A.T, trans=True, lower=True), lower=True, overwrite_a=True, clean=False)
        if failed or singular:
            return None
        S[: len(A), : len(A)], owners = schur.T, np.zeros(n, np.intp)
        owners[: len(A)] = selected
        return Factors(L.T, B, S, owners, np.array([len(A), FEWEST_STEPS + n // ROWS_PER_STEP]), 1 + float(gammas @ counts) / n)

"""Accelerator for a least-squares group lasso that selects nearly as many columns as there are rows."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.factors import PATIENCE, Factors, jacobian
from workbench_plugins.blocks.kernels.row_space import GroupLasso, new_work, row_space_path
from workbench_plugins.solvers.forms import rates_of
from workbench_plugins.solvers.kernels.block_model import ALWAYS_GRAM
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.padding import padded_matrix
from workbench_plugins.solvers.variables import Fits
from workbench_plugins.solvers.working_set import WorkingSet

FEWEST_COLUMNS = 64
"""Sweeps converge too slowly once the selected columns are this many, and within so many of the rows."""
MOST_ROWS = 3200
LARGEST_STEP = 0.7
"""From one lambda to the next. Newton's method needs a start that is close."""
STEPS_PER_FACTORISATION = 20
AHEAD = 4
"""Factors are made for so many lambdas further on, which is nearer to most of those that they serve."""
EARLIER_FITS = 3


class RowSpace:
    """It keeps its factors, and a single-precision copy of the set, from one call to the next."""

    def __init__(self, form: Form | None, working: WorkingSet) -> None:
        self._working, problem, lambdas = working, working.problem, working.variables.task.lambdas
        is_lasso = form is not None and rates_of(form) == wb.Piece(0, 1) and working.variables.weights.all()
        is_wide = problem.n <= MOST_ROWS and not working.is_sparse and problem.p > max(problem.n, ALWAYS_GRAM)
        has_small_steps = (lambdas[1:] > LARGEST_STEP * lambdas[:-1]).all()
        self._suits = is_lasso and is_wide and has_small_steps and problem.family.is_least_squares
        self._factors: Factors | None = None
        self._single, self._copied = np.zeros((0, 0), np.float32), 0

    def __call__(self, lambdas: wb.FloatArray, earlier: Fits) -> Fits | None:
        crowd = max(self._working.problem.n - FEWEST_COLUMNS, FEWEST_COLUMNS)
        if not self._suits or len(earlier.values) < 2 or np.count_nonzero(earlier.values[-1]) <= crowd:
            return None
        working, earlier = self._working, earlier.rows(slice(-EARLIER_FITS, None))
        problem, lambdas = self._problem(), np.concatenate([earlier.lambdas, lambdas])
        values, given = np.zeros((len(lambdas), working.starts[-1])), len(earlier.values)
        values[:given], done, work = working.padded(earlier), given, new_work(problem)
        residuals = np.empty((len(lambdas), len(problem.y)))
        residuals[:given] = working.residuals(earlier)
        while done < len(lambdas):
            is_fresh = self._factors is None or self._factors.counts[PATIENCE] < 0
            if is_fresh:
                self._factors = _factorise(problem, lambdas[done - 2 : done + AHEAD], values[done - 2 : done])
            if self._factors is None:
                break
            since, before = max(done - EARLIER_FITS, 0), done
            done = since + row_space_path(
                problem, self._factors, work, lambdas[since:], values[since:], residuals[since:], done - since
            )
            if done < len(lambdas):
                self._factors = None
            if done == before and is_fresh:
                break
        if done == given:
            return None
        return Fits(
            lambdas[given:done], values[given:done], np.ones(done - given, bool), residuals[given:done]
        )

    def _problem(self) -> GroupLasso:
        working, problem, rows = self._working, self._working.problem, self._working.design.rows
        if len(self._single) < len(rows):
            self._single, self._copied = padded_matrix(working.capacity, problem.n, np.float32), 0
        new = slice(self._copied, len(rows))
        width, self._copied = rows.shape[1], len(rows)
        self._single[new, :width], self._single[new, width:] = rows[new], 0
        # A row of weight 0 has no cells, so with y = 0 its residual stays 0.
        present = problem.weights > 0
        y, row_weights = problem.y * present, np.where(present, problem.weights, 1 / problem.n)
        # A little inside the tolerance, so that a check with other rounding agrees.
        return GroupLasso(
            rows, self._single, y, row_weights, working.starts, working.weights, 0.95 * working.tolerance
        )


def _factorise(problem: GroupLasso, lambdas: wb.FloatArray, fits: wb.FloatArray) -> Factors | None:
    """None if the selected blocks' rows of A depend on each other."""
    from scipy.linalg import blas, lapack

    n = len(problem.y)
    (M, B, S), roots = np.empty((3, n, n), np.float32), np.empty((len(problem.rows), n), np.float32)
    owners = np.zeros(n, np.intp)
    count, places, trace = jacobian(
        problem.rows, problem.starts, problem.weights, lambdas, fits, B, owners, roots
    )
    if not 0 < count < n:
        return None
    M, A = np.matmul(roots[:places].T, roots[:places], out=M), B[:count]
    M.ravel()[:: n + 1] += 1 / problem.row_weights
    # To LAPACK, a transpose is the same matrix in its own order, and a lower triangle our upper one.
    L, failed = lapack.spotrf(M.T, lower=True, overwrite_a=True, clean=False)
    blas.strsm(1.0, L, A.T, lower=True, overwrite_b=True)
    schur, singular = lapack.spotrf((A @ A.T).T, lower=True, overwrite_a=True, clean=False)
    S[:count, :count] = schur.T
    counts = np.array([count, STEPS_PER_FACTORISATION])
    return None if failed or singular else Factors(L.T, B, S, owners, counts, trace)

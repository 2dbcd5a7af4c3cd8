"""Likelihood paths of data that are too large to copy in double precision."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.anchored import Anchor
from workbench_plugins.solvers.kernels.likelihood import CHUNK, PRODUCTS_AT_ONCE
from workbench_plugins.solvers.kernels.shared_rows import SharedRows
from workbench_plugins.solvers.screening import SINGLE_EPSILON
from workbench_plugins.solvers.working_set import NewtonSet

COPIED_UP_TO = 150_000
"""Cells."""
COX_SINGLE_UP_TO = 700_000
"""Each fold of a Cox fit keeps its risk sets, which leaves no room for a larger copy of any precision."""
# X is read as it is and centred afterwards, which costs as many digits as a mean has beyond its spread.
LARGEST_MEAN, WIDEST_SPREAD = 1e4, 1e10


def fixed_set(problem: wb.Problem, pieces: wb.FloatArray, columns: wb.IntArray) -> NewtonSet:
    """A set of just these columns, for a penalty that is not rescaled."""
    if _is_large(problem, columns):
        return LargeSet(problem, pieces, columns)
    working = NewtonSet(problem, pieces)
    working.admit(columns)
    return working


def _is_large(problem: wb.Problem, columns: wb.IntArray) -> bool:
    if problem.n * len(columns) <= COPIED_UP_TO:
        return False
    spread = problem.spread[columns]
    near_zero = np.abs(problem.x_mean[columns]) <= LARGEST_MEAN * spread * problem.x_scale[columns]
    in_range = (spread < WIDEST_SPREAD) & (spread > 1 / WIDEST_SPREAD)
    # Exact passes read every column of X, used or not.
    return 4 * len(columns) > problem.p and bool((near_zero & in_range).all())


class LargeSet(NewtonSet):
    """Its columns are fixed, and ``rows`` only holds a few observations at a time."""

    def __init__(self, problem: wb.Problem, pieces: wb.FloatArray, columns: wb.IntArray) -> None:
        super().__init__(problem, pieces)
        self._add(columns, problem.strictness[columns])
        m, n = len(columns) + 1, problem.n
        # An odd number of cache lines apart, so that the rows do not compete for the same ones.
        self.rows = np.empty((m, CHUNK + 8))
        cox = self._loss[-1]
        if cox is None:
            single = np.empty((m, n), np.float32)
        else:
            held = min(m, COX_SINGLE_UP_TO // n)
            products = np.empty((PRODUCTS_AT_ONCE + 1 + (held + 1) // 2, n))
            single = products[PRODUCTS_AT_ONCE + 1 :].view(np.float32).reshape(-1, n)[:held]
            self._loss = *self._loss[:-1], cox._replace(products=products)
        self._shared = SharedRows(
            *self._source,
            np.append(problem.p, columns),
            single,
            np.append(np.full(m, -1), 0),
            np.ones(1, bool),
            np.arange(m),
            np.empty(m + 1, np.intp),
            np.empty(problem.p),
            np.empty((3, 3 * CHUNK), np.float32),
        )
        spread, weights = np.append(1, problem.spread[columns]), problem.weights
        rounding = SINGLE_EPSILON * (spread * self.strictness).max() / self.tolerance
        curvature = weights @ problem.curvature(problem.null_eta)
        self._anchor = Anchor(
            np.full((4, m), np.nan),
            np.empty((3, n)),
            rounding / np.sqrt(np.where(weights > 0, weights, np.inf)),
            rounding * curvature * spread,
            np.empty(m, np.intp),
        )

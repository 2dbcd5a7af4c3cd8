from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb

MOST_COLUMNS = 300
MOST_SWEEPS = 50
STEADYING = 1e-10


@dataclass(frozen=True)
class Lqa(wb.Solver):
    """Local quadratic approximation (Fan and Li 2001): repeated ridge fits, starting from least squares.

    A standardised coefficient that falls below the cutoff is removed for good, so some fits end short of
    stationarity, and are recorded as unconverged. The iteration crawls for a coefficient right at its
    threshold, so fits still unsettled after max_iter end with thresholding sweeps over the coefficients
    that remain. It is here for comparison. At most 300 columns.
    """

    name = "lqa"
    supports = frozenset({"no_intercept", "offset"})
    cutoff: Annotated[float, wb.Range(gt=0, lt=1)] = 1e-6
    max_iter: Annotated[int, wb.Range(ge=1)] = 2000

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        problem = task.problem
        columns = (task.weights < np.inf).nonzero()[0]
        if len(columns) > MOST_COLUMNS:
            raise wb.NotApplicable(f"solver 'lqa' takes at most {MOST_COLUMNS} columns, not {len(columns)}")
        gram, neg_gradient = problem.gram(columns), problem.correlations[columns]
        lams = task.lambdas[:, None] * task.weights[columns]
        values = np.repeat(wb.refit(problem, columns).values, len(lams), axis=0)
        identity = np.eye(len(columns))
        going = np.arange(len(lams))
        for _ in range(self.max_iter):
            b, lam = values[going], lams[going]
            size = np.where(b == 0, 1.0, np.abs(b))
            with np.errstate(all="ignore"):
                slope = np.where(lam > 0, penalty.derivative(size, lam), 0.0)
            left = (
                np.abs(neg_gradient - b @ gram - np.sign(b) * slope) * (b != 0) * problem.strictness[columns]
            )
            unsettled = left.max(axis=1, initial=0) > wb.TOLERANCE * problem.gradient_scale / 2
            going, b, ridge = going[unsettled], b[unsettled], (slope / size)[unsettled]
            if not len(going):
                break
            kept = b != 0
            # A trace of ridge, centred on the last iterate, keeps p > n solvable and moves no fixed point.
            system = (
                gram * (kept[:, None] & kept[:, :, None]) + identity * (ridge + ~kept + STEADYING)[:, None]
            )
            new = np.linalg.solve(system, ((neg_gradient + STEADYING * b) * kept)[..., None])[..., 0]
            drops = (np.abs(new) < self.cutoff) & (lams[going] > 0) & penalty.shape.sparse
            values[going] = np.where(drops, 0.0, new)
        if len(going):
            values[going] = _finish(penalty, gram, neg_gradient, lams[going], values[going])
        solution = wb.Solution(columns, values, np.ones(len(lams), dtype=bool))
        return solution._replace(converged=wb.stationarity(penalty, task, solution) <= wb.TOLERANCE)


def _finish(
    penalty: wb.Penalty,
    gram: wb.FloatArray,
    neg_gradient: wb.FloatArray,
    lams: wb.FloatArray,
    b: wb.FloatArray,
) -> wb.FloatArray:
    """Coordinate descent on each row's non-zero coefficients."""
    kept = b != 0
    for _ in range(MOST_SWEEPS):
        before = b.copy()
        for j in kept.any(axis=0).nonzero()[0]:
            z = b[:, j] + (neg_gradient[j] - b @ gram[j]) / gram[j, j]
            shrunk = np.where(lams[:, j] > 0, penalty.threshold(z, lams[:, j], 1 / gram[j, j]), z)
            b[:, j] = np.where(kept[:, j], shrunk, 0.0)
        if np.allclose(b, before, rtol=1e-9, atol=0):
            break
    return b

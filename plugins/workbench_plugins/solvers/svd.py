from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import workbench as wb

RANK_CUTOFF = 1e-12


class Spectrum(NamedTuple):
    """The decomposition of the penalised columns, after the unpenalised ones are projected out."""

    eigenvalues: wb.FloatArray
    directions: wb.FloatArray  # components x columns: the coefficients that one unit of each stands for
    pulls: wb.FloatArray  # each component's covariance with y


@dataclass(frozen=True)
class Svd(wb.Solver):
    """A whole ridge path from one decomposition."""

    name = "svd"

    def refuses(self, penalty: wb.Penalty) -> str | None:
        pieces = penalty.affine_pieces if isinstance(penalty, wb.PiecewisePenalty) else None
        if pieces is None or pieces.shape[1] > 1 or pieces[0].any() or pieces[1, 0, 1] or pieces[1, 0, 2] <= 0:
            return "it takes only a pure ridge penalty"
        return None

    def solve(self, penalty: wb.Penalty, task: wb.Task) -> wb.Solution:
        problem, weights = task.problem, task.weights
        ridge = penalty.derivative(np.ones(1), 1.0) * task.lambdas
        columns = (weights < np.inf).nonzero()[0]
        Z = problem.columns(columns) * np.sqrt(problem.weights)[:, None] / np.sqrt(weights[columns])
        u, s, vt = np.linalg.svd(Z, full_matrices=False)
        keep = s > 1e-10 * s.max(initial=0)
        values = ((s * (u.T @ (problem.y * np.sqrt(problem.weights))))[keep] / (s[keep] ** 2 + ridge[:, None])) @ vt[keep]
        return wb.Solution(columns, values / np.sqrt(weights[columns]), np.ones(len(ridge), bool))
